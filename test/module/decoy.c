/*
 * decoy.c
 *		Shows whether the replay of a truncation reads the whole pool.
 *
 * Under fastdrop_test.decoy, each such record finds a page in the pool that lies
 * far past the end of its file.  No lookup asks for that page, so only a pass
 * discards it.  The log says which it was.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "catalog/storage_xlog.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"

#include "compat/files.h"
#include "decoy.h"

#define DECOY_BLOCK 100000

static bool plant_decoys = false;
static RedoFunction prev_storage_redo = NULL;

static void
redo_with_decoy(XLogReaderState *record)
{
	const xl_smgr_truncate *truncation = (xl_smgr_truncate *) XLogRecGetData(record);
	Buffer decoy;
	bool survived;

	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) != XLOG_SMGR_TRUNCATE)
	{
		prev_storage_redo(record);
		return;
	}
	decoy = ReadBufferWithoutRelcache(LocatorField(*truncation), MAIN_FORKNUM, DECOY_BLOCK,
									  RBM_ZERO_AND_LOCK, NULL, true);
	UnlockReleaseBuffer(decoy);
	prev_storage_redo(record);
	survived = ReadRecentBuffer(LocatorField(*truncation), MAIN_FORKNUM, DECOY_BLOCK, decoy);
	if (survived)
		ReleaseBuffer(decoy);
	elog(LOG, "the decoy %s", survived ? "survived" : "was discarded");
}

void
decoy_install(void)
{
	DefineCustomBoolVariable("fastdrop_test.decoy",
							 "Plants a page for each truncation, if on when the server starts.",
							 NULL, &plant_decoys, false, PGC_SIGHUP, 0, NULL, NULL, NULL);
	if (!plant_decoys)
		return;
	prev_storage_redo = RmgrTable[RM_SMGR_ID].rm_redo;
	RmgrTable[RM_SMGR_ID].rm_redo = redo_with_decoy;
}
