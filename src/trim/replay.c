/*
 * replay.c
 *		Replaying the many truncations of one trim.
 *
 * A trim writes a record for each slice.  After a crash the file may be as the
 * last of them left it, and for each earlier one smgr_redo() then finds it too
 * short to cut.  It still asks for the pages to be discarded, their number comes
 * out negative, and so the whole pool is read.
 *
 * Recovery extends a file before it uses a page, so nothing is cached past the
 * end; the server's own lookups in recovery rely on the same.  For such a record
 * we therefore do the one thing that matters to the main fork, and have the
 * server replay the rest.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "access/xlogutils.h"
#include "catalog/storage_xlog.h"

#include "compat/files.h"
#include "stats.h"
#include "trim/trim.h"

static bool
file_is_already_shorter(const xl_smgr_truncate *truncation)
{
	SMgrRelation storage = smgropen(LocatorField(*truncation), INVALID_PROC_NUMBER);

	return (truncation->flags & SMGR_TRUNCATE_HEAP) != 0 && storage->smgr_which == 0 &&
		   smgrexists(storage, MAIN_FORKNUM) &&
		   smgrnblocks(storage, MAIN_FORKNUM) < truncation->blkno;
}

/* Replay any storage record, sparing server_redo a main fork that is already too short. */
void
trim_redo_storage(XLogReaderState *record, RedoFunction server_redo)
{
	xl_smgr_truncate *truncation = (xl_smgr_truncate *) XLogRecGetData(record);
	Tally tally;

	Assert(XLogRecGetRmid(record) == RM_SMGR_ID);

	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) != XLOG_SMGR_TRUNCATE ||
		!path_is_active(PATH_REPLAY) || !file_is_already_shorter(truncation))
	{
		server_redo(record);
		return;
	}

	tally_begin(&tally);

	/* Earlier records that named pages beyond the cut are no longer a sign of damage. */
	XLogTruncateRelation(LocatorField(*truncation), MAIN_FORKNUM, truncation->blkno);

	/* This is the decoded copy in our own memory. */
	truncation->flags &= ~SMGR_TRUNCATE_HEAP;
	server_redo(record);
	truncation->flags |= SMGR_TRUNCATE_HEAP;

	tally.counts.skipped++;
	tally_publish(&tally, PATH_REPLAY);
}
