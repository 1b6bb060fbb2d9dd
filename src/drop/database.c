/*
 * database.c
 *		DROP DATABASE, up to the point where the server would wait for a checkpoint.
 *
 * This is the first half of dropdb(): its checks in its order, and its changes to
 * the shared catalogs.  But the database's row is marked instead of deleted, and a
 * worker does the rest.  database.md has the reasons.
 *
 * The invariant is that we change only catalog rows, in the statement's own
 * transaction.  Unless that commits, the database is as it was.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_db_role_setting.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_tablespace_d.h"
#include "commands/comment.h"
#include "commands/seclabel.h"
#include "replication/slot.h"
#include "storage/procarray.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "compat/databases.h"
#include "deferred/deferred.h"
#include "drop/database.h"
#include "drop/drop.h"
#include "probe.h"

#define REASON_OTHER_TABLESPACE "the database has files outside the default tablespace"
#define REASON_HAS_SLOT "the database has a replication slot"
#define REASON_NO_FOLDER "the database has no folder in the default tablespace"
#define REASON_LONG_ROW "the database's row in pg_database is too long"
#define REASON_GRANTING "another transaction is granting or revoking on the database"

/* How long to watch closely for sessions that are just leaving: one sleep of the server's. */
#define CLOSE_WATCH_MS 100

/* The drop that this transaction has made, if any. */
static Oid marked = InvalidOid;
static int64 marked_bytes;
static Tally marked_tally;

/* Read the statement's options, as DropDatabase() does.  Returns false if one is unknown. */
static bool
read_options(const DropdbStmt *stmt, bool *force)
{
	*force = stmt->options != NIL;
	for (int i = 0; i < list_length(stmt->options); i++)
	{
		if (strcmp(list_nth_node(DefElem, stmt->options, i)->defname, "force") != 0)
			return false;
	}
	return true;
}

/*
 * Lock the database of this name against new sessions, copies and other drops, as
 * get_db_info() does.  Returns a copy of its row, or NULL if there is none.
 */
static HeapTuple
lock_database(const char *name)
{
	Oid oid;

	while (OidIsValid(oid = get_database_oid(name, true)))
	{
		HeapTuple row;

		LockSharedObject(DatabaseRelationId, oid, 0, AccessExclusiveLock);
		row = SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(oid));
		if (HeapTupleIsValid(row) &&
			strcmp(NameStr(((Form_pg_database) GETSTRUCT(row))->datname), name) == 0)
			return row;
		UnlockSharedObject(DatabaseRelationId, oid, 0, AccessExclusiveLock);
	}
	return NULL;
}

/* Would dropdb() raise an error before it looks for sessions? */
static bool
server_would_refuse(const FormData_pg_database *database)
{
	int slots;
	int active_slots;

	if (!compat_owns_database(database->oid, GetUserId()) || database->datistemplate ||
		database->oid == MyDatabaseId)
		return true;
	(void) ReplicationSlotsCountDBSlots(database->oid, &slots, &active_slots);
	return active_slots > 0 || CountDBSubscriptions(database->oid) > 0;
}

/* What the database has that cannot wait for the worker, or NULL.  Its sessions can add these. */
static const char *
find_attachment(Oid oid)
{
	int slots;
	int active_slots;

	/* DROP TABLESPACE may be the next statement. */
	if (database_other_tablespaces(oid) != NIL)
		return REASON_OTHER_TABLESPACE;

	/* No rollback brings a slot back, and its name must be free at once. */
	if (ReplicationSlotsCountDBSlots(oid, &slots, &active_slots))
		return REASON_HAS_SLOT;
	return NULL;
}

/* Returns NULL if the worker can take the database, and otherwise why not. */
static const char *
why_not_deferred(HeapTuple row, int64 *bytes)
{
	Oid oid = ((Form_pg_database) GETSTRUCT(row))->oid;
	const char *reason = find_attachment(oid);

	if (reason != NULL)
		return reason;
	if (!database_has_folder(oid, DEFAULTTABLESPACE_OID))
		return REASON_NO_FOLDER;

	/* The worker cannot open a TOAST table.  The cache has put all values in line. */
	if (row->t_len > TOAST_TUPLE_THRESHOLD)
		return REASON_LONG_ROW;
	*bytes = database_folder_bytes(oid);
	return databases_admit(*bytes);
}

/* The detail of the server's error for a database in use, for errdetail_busy_db() is static. */
static int
errdetail_users(int sessions, int prepared)
{
	if (prepared == 0)
		return errdetail_plural("There is %d other session using the database.",
								"There are %d other sessions using the database.", sessions,
								sessions);
	if (sessions == 0)
		return errdetail_plural("There is %d prepared transaction using the database.",
								"There are %d prepared transactions using the database.", prepared,
								prepared);
	return errdetail(
		"There are %d other session(s) and %d prepared transaction(s) using the database.",
		sessions, prepared);
}

/*
 * Return once a locked database has no session or prepared transaction.  This is
 * the one refusal that we raise ourselves, since the server would wait over again.
 */
static void
see_sessions_out(Oid oid, const char *name, bool force)
{
	instr_time started;
	int sessions;
	int prepared;

	if (force)
		TerminateOtherDBBackends(oid);

	INSTR_TIME_SET_CURRENT(started);
	while (CountDBBackends(oid) > 0 && milliseconds_since(started) < CLOSE_WATCH_MS)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(1000);
	}
	if (CountOtherDBBackends(oid, &sessions, &prepared))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("database \"%s\" is being accessed by other users", name),
						errdetail_users(sessions, prepared)));
}

/*
 * Return a copy of a locked database's row once no transaction is changing it.
 * ALTER DATABASE does that without the lock.  The in-place update of dropdb() waits
 * in this way, where an ordinary one would fail.
 */
static HeapTuple
await_row(Relation catalog, Oid oid)
{
	ScanKeyData key;
	HeapTuple row;
	void *update;

	ScanKeyInit(&key, Anum_pg_database_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(oid));
	systable_inplace_update_begin(catalog, DatabaseOidIndexId, true, NULL, 1, &key, &row, &update);
	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for database %u", oid);
	systable_inplace_update_cancel(update);
	return row;
}

/*
 * Drop the database of this name, but for the worker's part.  Returns false, with
 * nothing changed, if the server is to run the statement.  Any lock is kept for it.
 */
static bool
drop_by_marking(Relation catalog, const char *name, bool force)
{
	HeapTuple row = lock_database(name);
	const char *reason;
	Oid oid;

	if (row == NULL || server_would_refuse((Form_pg_database) GETSTRUCT(row)))
		return false;
	oid = ((Form_pg_database) GETSTRUCT(row))->oid;

	/* Whoever drops a waiting database by hand wants it gone now. */
	if (database_is_marked(oid))
		return false;

	tally_begin(&marked_tally);
	reason = why_not_deferred(row, &marked_bytes);
	if (reason == NULL)
	{
		InvokeObjectDropHook(DatabaseRelationId, oid, 0);
		probe("database-locked");
		see_sessions_out(oid, name, force);
		reason = find_attachment(oid);
	}
	if (reason == NULL)
	{
		/* It may have gained a subscription from a last session, or have become a template. */
		row = await_row(catalog, oid);
		if (server_would_refuse((Form_pg_database) GETSTRUCT(row)))
			return false;

		/* This comes last, since a transaction that we wait for may go on to a GRANT. */
		if (!guard_lock_out_grants(oid))
			reason = REASON_GRANTING;
	}
	if (reason != NULL)
	{
		count_fallback(PATH_DATABASE, reason);
		return false;
	}

	/* Statistics go with the row.  To drop them twice is an error after the commit point. */
	DeleteSharedComments(oid, DatabaseRelationId);
	DeleteSharedSecurityLabel(oid, DatabaseRelationId);
	DropSetting(oid, InvalidOid);
	dropDatabaseDependencies(oid);
	database_mark(catalog, oid);
	marked = oid;
	probe("database-marked");
	return true;
}

/* Run a DROP DATABASE statement.  Returns false if the caller is to pass it on. */
bool
drop_database_statement(const UtilityCall *call)
{
	const DropdbStmt *stmt = castNode(DropdbStmt, call->pstmt->utilityStmt);
	Relation catalog;
	bool force;
	bool done;

	if (!path_is_active(PATH_DATABASE) || XactReadOnly || IsInParallelMode() ||
		!read_options(stmt, &force))
		return false;
	if (!fastdrop_loaded_first)
	{
		count_fallback(PATH_DATABASE, REASON_NOT_FIRST);
		return false;
	}
	PreventInTransactionBlock(call->context == PROCESS_UTILITY_TOPLEVEL, "DROP DATABASE");

	catalog = table_open(DatabaseRelationId, RowExclusiveLock);
	done = drop_by_marking(catalog, stmt->dbname, force);
	table_close(catalog, NoLock);
	return done;
}

/*
 * Hand the worker the database that this transaction has marked, if it commits.
 * Call this at the end of every transaction.  It raises no error.
 */
void
drop_database_end_transaction(bool is_commit)
{
	if (is_commit)
		databases_search_once();
	if (is_commit && OidIsValid(marked))
	{
		/* The worker may be waiting for a checkpoint, which need not sync these files now. */
		ForgetDatabaseSyncRequests(marked);
		databases_submit(marked_bytes);
		marked_tally.counts.relations = 1;
		tally_publish(&marked_tally, PATH_DATABASE);
	}
	marked = InvalidOid;
}
