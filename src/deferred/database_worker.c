/*
 * database_worker.c
 *		The background worker that removes marked databases, many for one checkpoint.
 *
 * It does the second half of dropdb(), in that function's order.  The invariant is
 * that it touches a database only while it holds the database's lock and has seen
 * the mark under that lock.  Every step can be repeated, so it may fail or be
 * stopped anywhere.
 *
 * It is a process apart from the worker for relations because it waits for
 * checkpoints, which that one holds off.  It is connected to no database, which
 * would keep that one from being copied or dropped.  So pg_database and
 * pg_subscription are the only catalogs that it may open, and no index of theirs.
 */
#include "postgres.h"

#include <signal.h>

#include "access/table.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/indexing.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_tablespace_d.h"
#include "commands/dbcommands_xlog.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "replication/slot.h"
#include "storage/ipc.h"
#include "storage/procarray.h"
#include "storage/procsignal.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat/databases.h"
#include "compat/process.h"
#include "deferred/database.h"
#include "deferred/launch.h"
#include "probe.h"

/* How long a database waits for others to share its checkpoint. */
#define GATHER_MS 3000

/* The pause after a failure.  Each attempt can cost the cluster a checkpoint. */
#define RETRY_MS 10000

/* The pause before another try for a database that someone has locked. */
#define LOCKED_MS 100

/* In place of a number of milliseconds until the next look. */
#define NOTHING_LEFT (-1L)
#define FAILED (-2L)
#define LOCKED (-3L)

/* Why databases were passed over. */
typedef struct Obstacles
{
	bool locked;
	bool in_use;
} Obstacles;

PGDLLEXPORT void fastdrop_database_worker_main(Datum arg);

/* The Marked whose pages this process has discarded.  Nobody can read them in again. */
static List *discarded = NIL;

static void
forget_discarded(void)
{
	list_free_deep(discarded);
	discarded = NIL;
}

/* TerminateOtherDBBackends() raises an error if the database has a prepared transaction. */
static void
terminate_sessions(Oid oid)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const PGPROC *proc = GetPGProcByNumber(i);
		int pid = proc->pid;

		/* An unused entry can keep the values of a process that has gone. */
		if (BackendPidGetProc(pid) == proc && proc->databaseId == oid)
			(void) kill(pid, SIGTERM);
	}
}

/*
 * A standby lets its sessions stay in a marked database, and they outlive its
 * promotion.  End them, as replay would have.  Returns false, with a warning, if
 * they have left something that dropdb() would refuse to remove.
 */
static bool
end_all_use(Oid oid)
{
	int sessions;
	int prepared;

	if (CountDBBackends(oid) > 0)
		terminate_sessions(oid);
	if (CountOtherDBBackends(oid, &sessions, &prepared) || CountDBSubscriptions(oid) > 0)
	{
		ereport(WARNING,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("could not remove dropped database with OID %u", oid),
				 errdetail("It has a session, a prepared transaction or a subscription.")));
		return false;
	}
	ReplicationSlotsDropDBSlots(oid);
	return true;
}

/* Spare the cluster writing and syncing the pages of a database that is locked and unused. */
static void
discard_pages(const Marked *database)
{
	MemoryContext caller;
	Tally tally;

	if (marked_is_among(database, discarded))
		return;
	probe("database-before-discard");
	tally_begin(&tally);
	DropDatabaseBuffers(database->oid);
	ForgetDatabaseSyncRequests(database->oid);
	tally.counts.by_pass = 1;
	tally_publish(&tally, PATH_DATABASE);

	caller = MemoryContextSwitchTo(TopMemoryContext);
	discarded = lappend(discarded, memcpy(palloc(sizeof(Marked)), database, sizeof(Marked)));
	MemoryContextSwitchTo(caller);
	probe("database-discarded");
}

/*
 * Lock a database until the transaction ends, and do all that comes before the
 * checkpoint.  Returns its row, or NULL if it is not ours to remove.  Any role can
 * hold its lock, so to wait for that would let one database hold up the rest.
 */
static HeapTuple
claim(const Marked *database, Obstacles *met)
{
	LOCKTAG tag;
	HeapTuple row;

	probe("database-before-lock");
	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database->oid, 0);
	if (LockAcquire(&tag, AccessExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
	{
		met->locked = true;
		return NULL;
	}

	/* Read the row as the lock's last holder left it. */
	AcceptInvalidationMessages();
	InvalidateCatalogSnapshot();
	row = marked_row(database);
	if (row != NULL && end_all_use(database->oid))
	{
		discard_pages(database);
		return row;
	}
	met->in_use |= row != NULL;
	UnlockSharedObject(DatabaseRelationId, database->oid, 0, AccessExclusiveLock);
	return NULL;
}

/*
 * As remove_dbtablespaces().  The record names the default tablespace even if the
 * folder is gone: an earlier attempt may have ended before it told the standbys.
 */
static void
remove_folders(Oid oid)
{
	List *tablespaces = lcons_oid(DEFAULTTABLESPACE_OID, database_other_tablespaces(oid));
	xl_dbase_drop_rec record = {.db_id = oid, .ntablespaces = list_length(tablespaces)};
	Oid *ids = palloc(record.ntablespaces * sizeof(Oid));

	for (int i = 0; i < record.ntablespaces; i++)
	{
		const char *folder;

		ids[i] = list_nth_oid(tablespaces, i);
		folder = GetDatabasePath(oid, ids[i]);
		if (database_has_folder(oid, ids[i]) && !rmtree(folder, true))
			ereport(WARNING,
					(errmsg("could not remove all of dropped database's folder \"%s\"", folder)));
	}
	probe("database-folder-removed");

	XLogBeginInsert();
	XLogRegisterData((char *) &record, MinSizeOfDbaseDropRec);
	XLogRegisterData((char *) ids, record.ntablespaces * sizeof(Oid));
	(void) XLogInsert(RM_DBASE_ID, XLOG_DBASE_DROP | XLR_SPECIAL_REL_UPDATE);
	probe("database-logged");
}

/* Remove claimed databases, given their rows.  The caller commits. */
static void
remove_claimed(Relation catalog, const List *rows)
{
	Tally tally;

	tally_begin(&tally);

	/* The checkpoint also waits for deferred drops of the databases' relations. */
	Assert(MyProc->delayChkptFlags == 0);
	probe("database-before-checkpoint");
	RequestCheckpoint(CHECKPOINT_FAST | CHECKPOINT_FORCE | CHECKPOINT_WAIT);
	probe("database-after-checkpoint");
	WaitForProcSignalBarrier(EmitProcSignalBarrier(PROCSIGNAL_BARRIER_SMGRRELEASE));
	probe("database-after-barrier");

	PushActiveSnapshot(GetTransactionSnapshot());
	for (int i = 0; i < list_length(rows); i++)
	{
		HeapTuple row = list_nth(rows, i);
		Oid oid = ((Form_pg_database) GETSTRUCT(row))->oid;

		CHECK_FOR_INTERRUPTS();
		CatalogTupleDelete(catalog, &row->t_self);
		pgstat_drop_database(oid);
		remove_folders(oid);
	}
	PopActiveSnapshot();
	ForceSyncCommit();
	probe("database-before-commit");
	tally_publish(&tally, PATH_DATABASE);
}

/* Remove the listed databases that are still marked, and can be claimed. */
static void
remove_databases(const List *databases, Obstacles *met)
{
	Relation catalog = table_open(DatabaseRelationId, RowExclusiveLock);
	TimestampTz newest = 0;
	List *rows = NIL;

	for (int i = 0; i < list_length(databases); i++)
	{
		const Marked *database = list_nth(databases, i);
		HeapTuple row = claim(database, met);

		if (row != NULL)
			rows = lappend(rows, row);
		newest = Max(newest, database->at);
	}
	databases_begin_round(newest);
	if (rows != NIL)
		remove_claimed(catalog, rows);
	table_close(catalog, NoLock);
}

/* The milliseconds for which these databases may still wait for others. */
static long
time_to_gather(const List *databases)
{
	TimestampTz now = GetCurrentTimestamp();
	long left = GATHER_MS;

	/* The other half of the room is for those that come during the checkpoint. */
	if (list_length(databases) >= MAX_WAITING_DATABASES / 2)
		return 0;
	for (int i = 0; i < list_length(databases); i++)
	{
		TimestampTz at = ((const Marked *) list_nth(databases, i))->at;

		/* A mark from the future was made by another clock. */
		if (at > now)
			return 0;
		left = Min(left, GATHER_MS - TimestampDifferenceMilliseconds(at, now));
	}
	return Max(left, 0);
}

/* Do what is due, in one transaction.  Returns when to look again. */
static long
look(bool hurry)
{
	DatabaseLoad load = databases_load();
	List *databases;
	Obstacles met = {0};
	long wait;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	pgstat_report_activity(STATE_RUNNING, "removing dropped databases");

	databases = marked_list();
	wait = databases == NIL || hurry ? 0 : time_to_gather(databases);
	if (wait == 0)
	{
		remove_databases(databases, &met);
		forget_discarded();
		databases_end_round(load);
		wait = NOTHING_LEFT;
	}
	else
	{
		for (int i = 0; i < list_length(databases); i++)
		{
			if (!marked_is_among(list_nth(databases, i), discarded))
				(void) claim(list_nth(databases, i), &met);
		}
	}

	CommitTransactionCommand();
	if (met.in_use)
		return FAILED;
	return met.locked ? LOCKED : wait;
}

/* As look(), but an error is logged and ends only the transaction. */
static long
try_to_look(bool hurry)
{
	volatile long wait = FAILED;

	PG_TRY();
	{
		wait = look(hurry);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(TopMemoryContext);
		EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		if (MyReplicationSlot != NULL)
			ReplicationSlotRelease();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();

	(void) pgstat_report_stat(true);
	pgstat_report_activity(STATE_IDLE, NULL);
	return wait;
}

/*
 * Sleep until at least so much is asked, or for so many milliseconds; for NOTHING_LEFT
 * without a limit.  Returns whether anyone is in a hurry.
 */
static bool
await_request(DatabaseRequest least, long timeout)
{
	instr_time started;

	INSTR_TIME_SET_CURRENT(started);
	for (;;)
	{
		long left = timeout - (long) milliseconds_since(started);
		int timed = timeout != NOTHING_LEFT ? WL_TIMEOUT : 0;
		DatabaseRequest request;

		ResetLatch(MyLatch);
		launch_obey_signals();
		if (catchupInterruptPending)
			ProcessCatchupInterrupt();

		request = databases_take_request();
		if (request >= least || (timed != 0 && left <= 0))
			return request == REQUEST_HURRY;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | timed, left,
						 PG_WAIT_EXTENSION);
	}
}

/* The entry point.  A worker that nobody has counted on exits once nothing is left. */
void
fastdrop_database_worker_main(Datum arg)
{
	bool hurry;

	/* Shutdown must be able to end a wait for a catalog's lock or a checkpoint. */
	launch_set_signals();
	pqsignal(SIGTERM, die);

	compat_disable_transaction_timeout();
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);

	/* A standby that misses our commit, and is promoted, does the work again. */
	SetConfigOption("synchronous_commit", "local", PGC_SUSET, PGC_S_OVERRIDE);

	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	launch_attach(WORKER_DATABASES);

	hurry = await_request(REQUEST_LOOK, 0);
	for (;;)
	{
		long wait = try_to_look(hurry);

		if (wait == FAILED)
			databases_note_failure();
		else if (wait == NOTHING_LEFT && databases_retire())
			proc_exit(0);

		/* After a failure or a lock, a new mark is no reason to try again sooner. */
		if (wait == FAILED)
			hurry = await_request(REQUEST_HURRY, RETRY_MS);
		else if (wait == LOCKED)
			hurry |= await_request(REQUEST_HURRY, LOCKED_MS);
		else
			hurry = await_request(REQUEST_LOOK, wait);
	}
}
