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

#include "access/xlog_internal.h"
#include "access/xlogreader.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_tablespace_d.h"
#include "commands/tablespace.h"

#include "deferred/backlog.h"
#include "drop/tablespace.h"

static object_access_hook_type prev_object_access = NULL;
static void (*prev_tablespace_redo)(XLogReaderState *record) = NULL;

static bool callback_registered = false;
static bool barring = false;

static void
transaction_event(XactEvent event, void *arg)
{
	if (barring &&
		(event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE))
	{
		barring = false;
		backlog_unbar_tablespaces();
	}
}

/* DropTableSpace() announces the drop after its checks of rights, and before it takes its lock. */
static void
object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (prev_object_access != NULL)
		prev_object_access(access, class_id, object_id, sub_id, arg);
	if (access != OAT_DROP || class_id != TableSpaceRelationId)
		return;

	if (!callback_registered)
	{
		RegisterXactCallback(transaction_event, NULL);
		callback_registered = true;
	}
	if (!barring)
	{
		barring = true;
		backlog_bar_tablespaces();
	}
	backlog_free_now(object_id);
}

/* In recovery only this process sets files aside, so there is nobody to bar. */
static void
redo_tablespace(XLogReaderState *record)
{
	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) == XLOG_TBLSPC_DROP)
		backlog_free_now(((const xl_tblspc_drop_rec *) XLogRecGetData(record))->ts_id);
	prev_tablespace_redo(record);
}

void
tablespace_install(void)
{
	prev_object_access = object_access_hook;
	object_access_hook = object_access;
	prev_tablespace_redo = RmgrTable[RM_TBLSPC_ID].rm_redo;
	RmgrTable[RM_TBLSPC_ID].rm_redo = redo_tablespace;
}
