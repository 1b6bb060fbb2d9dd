/*
 * redo.c
 *		The server's redo functions that we replace.
 *
 * Recovery has no hook, but it looks up each record's function in RmgrTable,
 * which is exported and writable.  Each replacement hands every record on to
 * the function that it replaced, so recovery never depends on us.
 */
#include "postgres.h"

#include "access/xlog_internal.h"

#include "drop/drop.h"
#include "redo.h"
#include "trim/trim.h"

static RedoFunction prev_xact_redo = NULL;
static RedoFunction prev_storage_redo = NULL;
static RedoFunction prev_tablespace_redo = NULL;

static void
redo_transaction(XLogReaderState *record)
{
	drop_redo_transaction(record, prev_xact_redo);
}

static void
redo_storage(XLogReaderState *record)
{
	trim_redo_storage(record, prev_storage_redo);
}

static void
redo_tablespace(XLogReaderState *record)
{
	drop_redo_tablespace(record, prev_tablespace_redo);
}

/* Called once, while the library is being preloaded. */
void
redo_install(void)
{
	prev_xact_redo = RmgrTable[RM_XACT_ID].rm_redo;
	RmgrTable[RM_XACT_ID].rm_redo = redo_transaction;
	prev_storage_redo = RmgrTable[RM_SMGR_ID].rm_redo;
	RmgrTable[RM_SMGR_ID].rm_redo = redo_storage;
	prev_tablespace_redo = RmgrTable[RM_TBLSPC_ID].rm_redo;
	RmgrTable[RM_TBLSPC_ID].rm_redo = redo_tablespace;
}
