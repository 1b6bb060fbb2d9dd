/*
 * tablespace.c
 *		Clearing our files out of a tablespace that is being dropped.
 *
 * DROP TABLESPACE fails if pgsql_tmp holds a file, and its replay leaves the
 * folder behind.  So before either looks, we free what was set aside there, and
 * until it is done nothing more is.  Drops that are still queued need no care:
 * the command's checkpoint waits for the worker, which frees them in place.
 *
 * No setting turns this off, since the files may be older than the setting.
 */
#include "postgres.h"

#include "commands/tablespace.h"

#include "deferred/deferred.h"
#include "drop/drop.h"

static bool barring = false;

/*
 * Free what was set aside in a tablespace that is being dropped, and keep more out.
 * DropTableSpace() announces the drop after its checks of rights, and before it
 * takes its lock.
 */
void
drop_note_tablespace(Oid tablespace)
{
	if (!barring)
	{
		barring = true;
		backlog_bar_tablespaces();
	}
	backlog_free_now(tablespace);
}

/* Let files be set aside again, when the transaction that dropped a tablespace has ended. */
void
drop_forget_tablespaces(void)
{
	if (barring)
	{
		barring = false;
		backlog_unbar_tablespaces();
	}
}

/* Replay any tablespace record.  Only this process sets files aside, so there is nobody to bar. */
void
drop_redo_tablespace(XLogReaderState *record, RedoFunction server_redo)
{
	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) == XLOG_TBLSPC_DROP)
		backlog_free_now(((const xl_tblspc_drop_rec *) XLogRecGetData(record))->ts_id);
	server_redo(record);
}
