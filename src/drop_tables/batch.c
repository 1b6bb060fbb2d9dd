/*
 * batch.c
 *		Drops groups of tables, in transactions that fit the lock table.
 *
 * The dropping is done by plain DROP TABLE statements, so rights, event
 * triggers and other extensions' hooks apply as they always do.  A statement
 * takes names, though, and we were given identities.  So we lock each table by
 * its OID, check that it still has its name, and look again before committing.
 *
 * We never wait for a table while we hold another, so those waits cannot be part
 * of a deadlock.  The first round waits for no table, and in later ones only the
 * first group of a batch does.  A batch that fails is rolled back and halved, until
 * the error can be laid at one group's door.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "drop_tables/drop_tables.h"

/* The server's work for one statement grows with the square of its objects. */
#define MAX_BATCH_GROUPS 100

/* The size of the first batch that locks a table that stays.  Its duration sizes the next. */
#define FIRST_INTRUSIVE_LIMIT 8

/* Between rounds, unless lock_timeout is less. */
#define ROUND_PAUSE_MS 100

/* A batch may take one part in this many of the lock table's free room. */
#define LOCK_TABLE_SHARE 4

typedef struct Run
{
	List *groups;
	const DropPatience *patience;
	MemoryContext context; /* outlives the transactions */
	TimestampTz last_success;
	int deadlock_ms;	 /* deadlock_timeout, as other sessions presumably have it */
	int batch_limit;	 /* in groups */
	int intrusive_limit; /* the same, for a batch that locks a table that stays */
	long rest_ms;		 /* to be left to others before the next batch */

	/* The round. */
	bool retrying;
	int lock_budget;
	int next;	/* the position of the next group to look at */
	List *busy; /* OIDs of tables that were waited for in vain */

	/* The batch. */
	List *batch; /* its tables */
	int batch_groups;
	bool intrusive;
	List *checked;	 /* the chosen tables above its partitions that have been checked */
	Oid awaited;	 /* the table that we are waiting for */
	bool in_the_way; /* someone has had to wait for it */
	TimestampTz locked_at;
} Run;

/* Returns about how many entries of the lock table a group needs. */
static int
count_locks(List *group)
{
	ListCell *cell;
	int locks = 0;

	foreach(cell, group)
		locks += ((ChosenTable *) lfirst(cell))->locks;
	return locks;
}

/* Does dropping the group lock a table that is expected to stay? */
static bool
is_intrusive(List *group)
{
	ListCell *cell;

	foreach(cell, group)
		if (((ChosenTable *) lfirst(cell))->intrusive)
			return true;
	return false;
}

/* Sets a timeout for the rest of the transaction. */
static void
set_milliseconds(const char *name, long milliseconds)
{
	(void) set_config_option(name, psprintf("%ld", Max(milliseconds, 1)), PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
}

/*
 * Bounds each wait for a lock.  A waiter cancels autovacuum only when its
 * deadlock_timeout expires, so for a lone group that must come first.  A larger batch
 * should fail and be halved: the worker would move on to its next table, and the
 * waits would add up.
 */
static void
limit_waits(const Run *run, long milliseconds)
{
	set_milliseconds("lock_timeout", milliseconds);
	set_milliseconds("deadlock_timeout", run->batch_groups == 1
											 ? Min(run->deadlock_ms, milliseconds / 2)
											 : run->deadlock_ms);
}

/* Locks a table, or raises an error at the deadline. */
static void
wait_for_table(Run *run, Oid relid, TimestampTz deadline)
{
	Assert(run->batch_groups == 1);
	limit_waits(run, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline));
	run->awaited = relid;
	LockRelationOid(relid, AccessExclusiveLock);
	run->awaited = InvalidOid;
}

/* Gives up one exclusive lock on each of the tables. */
static void
unlock_tables(List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
		UnlockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
}

/* Locks all of the tables without waiting, or else none, and returns the one that refused. */
static Oid
try_lock_tables(List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		if (!ConditionalLockRelationOid(lfirst_oid(cell), AccessExclusiveLock))
		{
			unlock_tables(list_truncate(list_copy(relids), foreach_current_index(cell)));
			return lfirst_oid(cell);
		}
	}
	return InvalidOid;
}

/* Is anyone queued for a table on which we hold an exclusive lock? */
static bool
has_waiters(Oid relid)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	return LockHasWaiters(&tag, AccessExclusiveLock, false);
}

/* Returns the "detail" of a group that could not lock this table. */
static const char *
describe_busy(const Run *run, Oid relid)
{
	const ChosenTable *busy = chosen_table_describe(relid);

	return MemoryContextStrdup(run->context,
							   psprintf("%s is in use", busy != NULL ? busy->name : "a table"));
}

/* Has retry_time gone by without a success? */
static bool
out_of_patience(const Run *run)
{
	return TimestampDifferenceExceeds(run->last_success, GetCurrentTimestamp(),
									  run->patience->retry_time_ms);
}

/* A table that has cost a whole lock_timeout is not waited for again in this round. */
static void
note_vain_wait(Run *run, Oid relid)
{
	MemoryContext old = MemoryContextSwitchTo(run->context);

	run->busy = lappend_oid(run->busy, relid);
	run->rest_ms = run->patience->lock_timeout_ms;
	MemoryContextSwitchTo(old);
}

/*
 * Locks all of the tables, or else none, and returns the one that refused.
 *
 * An INSERT locks a referring table and then the one that it refers to, a DELETE
 * does the reverse, and a transaction may do anything, so no order of waiting is
 * safe.  We wait for the table that refused and try the others without waiting.
 * If one of those refuses, we let go of everything and wait for that one.
 */
static Oid
lock_tables(Run *run, List *relids, bool may_wait)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), run->patience->lock_timeout_ms);
	Oid refused = try_lock_tables(relids);

	while (OidIsValid(refused) && may_wait && !list_member_oid(run->busy, refused))
	{
		Oid granted = refused;

		wait_for_table(run, granted, deadline);
		refused = try_lock_tables(relids);
		run->in_the_way |= has_waiters(granted);
		UnlockRelationOid(granted, AccessExclusiveLock);
		if (OidIsValid(refused) && GetCurrentTimestamp() >= deadline)
			note_vain_wait(run, refused);
	}
	return refused;
}

/* A change to a chosen table must be seen before its partitions go.  Once a batch will do. */
static void
check_ancestors(Run *run, const ChosenTable *table)
{
	for (ChosenTable *above = table->ancestor; above != NULL; above = above->ancestor)
	{
		if (list_member_ptr(run->checked, above))
			continue;
		chosen_table_check(above);
		run->checked = lappend(run->checked, above);
	}
}

/* Takes all of a group's table locks and returns true, or keeps none. */
static bool
lock_group(Run *run, List *group)
{
	List *relids = NIL;
	ListCell *cell;
	Oid refused;

	foreach(cell, group)
		if (((ChosenTable *) lfirst(cell))->fate == FATE_OPEN)
			relids = list_concat(relids, ((ChosenTable *) lfirst(cell))->relations);
	refused =
		lock_tables(run, relids, run->retrying && run->batch_groups == 1 && !out_of_patience(run));
	if (OidIsValid(refused))
	{
		group_settle(group, FATE_OPEN, "busy", describe_busy(run, refused));
		return false;
	}

	/* What we saw before we had the locks may have changed. */
	foreach(cell, group)
		check_ancestors(run, lfirst(cell));
	if (group_check(group, run->context))
		return true;
	unlock_tables(relids);
	return false;
}

/* Adds a group to the batch, if it can be locked. */
static bool
join_batch(Run *run, List *group)
{
	int length = list_length(run->batch);
	MemoryContext old = MemoryContextSwitchTo(run->context);

	/* It joins first, so that an error in locking it is its own. */
	run->batch = list_concat(run->batch, group);
	run->batch_groups++;
	MemoryContextSwitchTo(old);

	if (!lock_group(run, group))
	{
		run->batch = list_truncate(run->batch, length);
		run->batch_groups--;
		return false;
	}
	if (!run->intrusive && is_intrusive(group))
	{
		run->intrusive = true;
		run->locked_at = GetCurrentTimestamp();
	}
	group_settle(group, FATE_BATCHED, NULL, NULL);
	return true;
}

/*
 * Locks the next groups that can go, until the batch is full or a rest is due.  A
 * group that the server will probably refuse goes alone, to spare the others a
 * rollback.
 */
static void
fill_batch(Run *run)
{
	int locks = 0;

	while (run->next < list_length(run->groups) && run->batch_groups < run->batch_limit &&
		   run->rest_ms == 0)
	{
		List *group = list_nth(run->groups, run->next);
		int needed = group_has_obstacle(group) ? run->lock_budget : count_locks(group);
		bool ready = group_is_open(group) && group_check(group, run->context);

		CHECK_FOR_INTERRUPTS();
		if (ready && run->batch != NIL && locks + needed > run->lock_budget)
			break;
		if (ready && (run->intrusive || is_intrusive(group)) &&
			run->batch_groups >= run->intrusive_limit)
			break;
		run->next++;
		if (ready && join_batch(run, group))
			locks += needed;
	}
}

/* Runs the statement, if it has been begun. */
static void
flush_statement(StringInfo statement)
{
	if (statement->len > 0 && SPI_execute(statement->data, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "SPI_execute failed: %s", statement->data);
	resetStringInfo(statement);
}

/* Drops the tables of a batch.  Foreign tables need a statement of their own kind. */
static void
drop_batch(List *batch)
{
	StringInfoData statement;
	bool foreign = false;
	ListCell *cell;

	initStringInfo(&statement);
	foreach(cell, batch)
	{
		const ChosenTable *table = lfirst(cell);

		if (table->fate != FATE_BATCHED)
			continue;
		if (foreign != (table->relkind == RELKIND_FOREIGN_TABLE))
			flush_statement(&statement);
		foreign = table->relkind == RELKIND_FOREIGN_TABLE;
		if (statement.len > 0)
			appendStringInfo(&statement, ", %s", table->name);
		else
			appendStringInfo(&statement, "DROP %sTABLE %s", foreign ? "FOREIGN " : "", table->name);
	}
	flush_statement(&statement);
}

/*
 * Our locks stop neither the renaming of a schema nor an event trigger.  If a
 * name has led the server to another table, the one that we meant is still there.
 */
static void
verify_batch(List *batch)
{
	ListCell *cell;

	CommandCounterIncrement();
	foreach(cell, batch)
	{
		const ChosenTable *table = lfirst(cell);

		if (table->fate == FATE_BATCHED &&
			SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table->relid)))
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("the name %s no longer leads to the chosen table", table->name)));
	}
}

/* Is anyone queued for a table that the batch has locked for the sake of a table that it drops? */
static bool
batch_has_waiters(List *batch)
{
	ListCell *cell;
	ListCell *relation;

	foreach(cell, batch)
	{
		const ChosenTable *table = lfirst(cell);

		if (table->fate != FATE_BATCHED || !table->intrusive)
			continue;
		foreach(relation, table->relations)
			if (has_waiters(lfirst_oid(relation)))
				return true;
	}
	return false;
}

/*
 * DROP TABLE may yet meet a lock that we did not foresee, such as an event trigger's or
 * autovacuum's on a partition's TOAST table.  That wait must be over long before others look
 * for a deadlock, and they may have been queued behind us since the batch was started.
 */
static long
unforeseen_wait_ms(const Run *run, TimestampTz started)
{
	long left =
		run->deadlock_ms / 2 - TimestampDifferenceMilliseconds(started, GetCurrentTimestamp());
	int usual = Min(run->patience->lock_timeout_ms, run->deadlock_ms / 10);

	return Min(usual, left);
}

/* Fills a batch and drops it in a subtransaction.  Returns the error that undid it, or NULL. */
static ErrorData *
attempt_batch(Run *run)
{
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	TimestampTz started = GetCurrentTimestamp();

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		fill_batch(run);
		limit_waits(run, unforeseen_wait_ms(run, started));
		drop_batch(run->batch);
		verify_batch(run->batch);
		run->in_the_way |= batch_has_waiters(run->batch);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(TopTransactionContext);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(TopTransactionContext);
	CurrentResourceOwner = owner;
	return error;
}

/*
 * Commits a batch.  Returns the error that undid it, or NULL; either way we are in
 * a new transaction.  An event trigger may have left work for now, such as a NOTIFY
 * or a deferred trigger, which can fail or run into our lock_timeout.
 */
static ErrorData *
commit_batch(const Run *run)
{
	ErrorData *volatile error = NULL;

	MemoryContextSwitchTo(run->context);
	PG_TRY();
	{
		SPI_commit();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(TopTransactionContext);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

/* Records the error that a batch of one group has met. */
static void
blame_batch(Run *run, const ErrorData *error)
{
	TableFate fate = FATE_STAYS;
	const char *reason = "error";
	MemoryContext old = MemoryContextSwitchTo(run->context);
	const char *detail = error->detail != NULL ? psprintf("%s: %s", error->message, error->detail)
											   : pstrdup(error->message);

	switch (error->sqlerrcode)
	{
		case ERRCODE_LOCK_NOT_AVAILABLE:
		case ERRCODE_T_R_DEADLOCK_DETECTED:
			fate = FATE_OPEN;
			reason = "busy";
			if (OidIsValid(run->awaited))
			{
				note_vain_wait(run, run->awaited);
				detail = describe_busy(run, run->awaited);
			}
			break;
		case ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST:
			group_refuse(run->batch, detail, run->context);
			break;
		case ERRCODE_INSUFFICIENT_PRIVILEGE:
			reason = "permission";
			break;
		case ERRCODE_OUT_OF_MEMORY:
			if (error->hint != NULL && strstr(error->hint, "max_locks_per_transaction") != NULL)
				reason = "too_many_locks";
			break;
		default:
			break;
	}
	group_settle(run->batch, fate, reason, detail);
	MemoryContextSwitchTo(old);
}

/* Leaves the tables to their users for as long as is due. */
static void
stand_back(Run *run)
{
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), run->rest_ms);

	while ((run->rest_ms = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end)) > 0)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, run->rest_ms,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* Sizes the next batch that locks a table that stays, so that it lasts about one lock_timeout. */
static void
adjust_intrusive_limit(Run *run)
{
	long held_ms = TimestampDifferenceMilliseconds(run->locked_at, GetCurrentTimestamp());
	int64 fitting = (int64) run->batch_groups * run->patience->lock_timeout_ms / Max(held_ms, 1);

	run->intrusive_limit =
		(int) Max(Min(fitting, Min(run->intrusive_limit * 2, MAX_BATCH_GROUPS)), 1);
}

/* Tries the next groups in one transaction, and settles them or arranges another attempt. */
static void
run_batch(Run *run)
{
	int start = run->next;
	TimestampTz began;
	ErrorData *error;

	stand_back(run);
	began = GetCurrentTimestamp();
	run->batch = list_truncate(run->batch, 0);
	run->batch_groups = 0;
	run->intrusive = run->in_the_way = false;
	run->checked = NIL;
	run->awaited = InvalidOid;

	error = attempt_batch(run);
	if (error == NULL)
		error = commit_batch(run);
	if (error != NULL && (error->sqlerrcode == ERRCODE_QUERY_CANCELED || run->batch == NIL))
		ReThrowError(error);

	if (error == NULL && run->batch != NIL)
	{
		group_settle(run->batch, FATE_DROPPED, NULL, NULL);
		run->batch_limit = Min(run->batch_limit * 2, MAX_BATCH_GROUPS);
		run->last_success = GetCurrentTimestamp();
	}
	else if (error != NULL && run->batch_groups == 1)
		blame_batch(run, error);
	else if (error != NULL)
	{
		group_settle(run->batch, FATE_OPEN, NULL, NULL);
		run->batch_limit = run->batch_groups / 2;
		run->next = start;
	}

	MemoryContextSwitchTo(run->context);
	if (error != NULL)
		SPI_commit(); /* frees what the failed batch has left in memory */
	else if (run->intrusive)
		adjust_intrusive_limit(run);

	/* A failed batch has lost its locks, and with them the sight of who waited. */
	if (run->in_the_way || (error != NULL && run->intrusive))
		run->rest_ms =
			Max(run->rest_ms, TimestampDifferenceMilliseconds(began, GetCurrentTimestamp()));
}

/* Returns how many locks a batch may take.  The table's size is NLOCKENTS() in the server's lock.c. */
static int
find_lock_budget(void)
{
	int64 size = (int64) max_locks_per_xact * (MaxBackends + max_prepared_xacts);
	MemoryContext old = MemoryContextSwitchTo(TopTransactionContext);
	int64 room = size - GetLockStatusData()->nelements;

	MemoryContextSwitchTo(old);
	return (int) Min(Max(room / LOCK_TABLE_SHARE, 1), PG_INT32_MAX / 2);
}

/* Tries each open group once.  Returns whether any is still open. */
static bool
run_round(Run *run)
{
	ListCell *cell;

	run->lock_budget = find_lock_budget();
	run->next = 0;
	list_free(run->busy);
	run->busy = NIL;
	while (run->next < list_length(run->groups))
		run_batch(run);

	foreach(cell, run->groups)
		if (group_is_open(lfirst(cell)))
			return true;
	return false;
}

/*
 * Drops what can be dropped, and gives each other table its reason.  The caller
 * is connected to SPI, may commit, and is in a memory context that survives that.
 */
void
groups_drop(List *groups, const DropPatience *patience)
{
	Run run = {.groups = groups,
			   .patience = patience,
			   .context = CurrentMemoryContext,
			   .deadlock_ms = DeadlockTimeout,
			   .batch_limit = MAX_BATCH_GROUPS,
			   .intrusive_limit = FIRST_INTRUSIVE_LIMIT};

	groups_foresee(groups);
	groups_reopen(groups);

	/* Shed the caller's snapshot and locks. */
	SPI_commit();
	if (!run_round(&run))
		return;

	run.retrying = true;
	run.last_success = GetCurrentTimestamp();
	while (!out_of_patience(&run) && run_round(&run))
		run.rest_ms = Max(run.rest_ms, Min(patience->lock_timeout_ms, ROUND_PAUSE_MS));
}
