/*
 * batch.c
 *		Drops groups of tables, in transactions that fit the lock table.
 *
 * The dropping is done by plain DROP TABLE statements, so rights, event
 * triggers and other extensions' hooks apply as they always do.  A statement
 * takes names, though, and we were given identities.  So we lock each table by
 * its OID, check that it still has its name, and look again before committing.
 *
 * The first round over the tables waits for no lock.  In later rounds only the
 * first group of a batch waits, so that no other table is kept locked
 * meanwhile.  A batch that fails is rolled back and halved, until the error can
 * be laid at one group's door.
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

/* A batch may take one part in this many of the lock table's free room. */
#define LOCK_TABLE_SHARE 4

typedef struct Run
{
	List *groups;
	const DropPatience *patience;
	MemoryContext context; /* outlives the transactions */
	TimestampTz last_success;
	int batch_limit; /* in groups */

	/* The round. */
	bool retrying;
	int lock_budget;
	int next;	/* the position of the next group to look at */
	List *busy; /* OIDs of tables that were waited for in vain */

	/* The batch. */
	List *batch; /* its tables */
	int batch_groups;
	Oid awaited; /* the table that we are waiting for */
} Run;

static void
settle(List *tables, TableFate fate, const char *reason, const char *detail)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		ChosenTable *table = lfirst(cell);

		if (table->fate != FATE_OPEN && table->fate != FATE_BATCHED)
			continue;
		table->fate = fate;
		table->reason = reason;
		table->detail = detail;
	}
}

static bool
is_open(List *group)
{
	ListCell *cell;

	foreach(cell, group)
		if (((ChosenTable *) lfirst(cell))->fate == FATE_OPEN)
			return true;
	return false;
}

/* Settles a table that is gone, is no longer what was chosen, or is not ours to drop. */
static void
check_table(ChosenTable *table)
{
	const ChosenTable *now = chosen_table_describe(table->relid);

	if (now == NULL)
		settle(list_make1(table), FATE_ABSENT, NULL, NULL);
	else if (strcmp(now->name, table->name) != 0)
		settle(list_make1(table), FATE_STAYS, "renamed", "it was renamed after it was chosen");
	else if (now->parent != table->parent || strcmp(now->bound, table->bound) != 0)
		settle(list_make1(table), FATE_STAYS, "changed",
			   "it was attached or detached after it was chosen");
	else if (list_difference_oid(now->partitions, table->partitions) != NIL)
		settle(list_make1(table), FATE_STAYS, "changed",
			   "it gained a partition after it was chosen");
	else if (!chosen_table_is_permitted(table->relid))
		settle(list_make1(table), FATE_STAYS, "permission",
			   "you must own it or its schema, and have USAGE on the schema");
}

/* Can the group go now, for all we know?  If not, its tables are told why. */
static bool
check_group(List *group, MemoryContext context)
{
	ListCell *cell;
	ListCell *other;

	foreach(cell, group)
		check_table(lfirst(cell));
	foreach(cell, group)
	{
		const ChosenTable *table = lfirst(cell);

		foreach(other, table->after)
		{
			const ChosenTable *first = lfirst(other);

			if (table->fate == FATE_OPEN &&
				(first->fate == FATE_STAYS ||
				 (first->fate == FATE_OPEN && !list_member_ptr(group, first))))
			{
				settle(group, first->fate, "held",
					   MemoryContextStrdup(context,
										   psprintf("it cannot go while %s stays", first->name)));
				return false;
			}
		}
	}
	return is_open(group);
}

static const char *
find_obstacle(List *group)
{
	ListCell *cell;

	foreach(cell, group)
		if (((ChosenTable *) lfirst(cell))->obstacle != NULL)
			return ((ChosenTable *) lfirst(cell))->obstacle;
	return NULL;
}

static int
count_locks(List *group)
{
	ListCell *cell;
	int locks = 0;

	foreach(cell, group)
		locks += ((ChosenTable *) lfirst(cell))->locks;
	return locks;
}

/* For the rest of the transaction. */
static void
set_milliseconds(const char *name, long milliseconds)
{
	(void) set_config_option(name, psprintf("%ld", Max(milliseconds, 1)), PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
}

/*
 * Raises an error at the deadline.  A waiter cancels autovacuum only when its
 * deadlock_timeout expires, as a plain DROP TABLE's would, so that must come first.
 */
static void
wait_for_table(Run *run, Oid relid, TimestampTz deadline)
{
	long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

	set_milliseconds("lock_timeout", left);
	set_milliseconds("deadlock_timeout", Min(DeadlockTimeout, left / 2));
	run->awaited = relid;
	LockRelationOid(relid, AccessExclusiveLock);
	run->awaited = InvalidOid;
}

static void
unlock_tables(List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
		UnlockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
}

static const char *
describe_busy(const Run *run, Oid relid)
{
	const ChosenTable *busy = chosen_table_describe(relid);

	return MemoryContextStrdup(run->context,
							   psprintf("%s is in use", busy != NULL ? busy->name : "a table"));
}

static bool
out_of_patience(const Run *run)
{
	return TimestampDifferenceExceeds(run->last_success, GetCurrentTimestamp(),
									  run->patience->retry_time_ms);
}

/* Takes all of a group's table locks and returns true, or keeps none. */
static bool
lock_group(Run *run, List *group)
{
	bool may_wait = run->retrying && run->batch_groups == 1 && !out_of_patience(run);
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), run->patience->lock_timeout_ms);
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, group)
		if (((ChosenTable *) lfirst(cell))->fate == FATE_OPEN)
			relids = list_concat(relids, ((ChosenTable *) lfirst(cell))->relations);
	foreach(cell, relids)
	{
		Oid relid = lfirst_oid(cell);

		if (ConditionalLockRelationOid(relid, AccessExclusiveLock))
			continue;
		if (!may_wait || list_member_oid(run->busy, relid))
		{
			unlock_tables(list_truncate(relids, foreach_current_index(cell)));
			settle(group, FATE_OPEN, "busy", describe_busy(run, relid));
			return false;
		}
		wait_for_table(run, relid, deadline);
	}

	/* What we saw before we had the locks may have changed. */
	if (check_group(group, run->context))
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
	settle(group, FATE_BATCHED, NULL, NULL);
	return true;
}

/*
 * A group that the server will probably refuse goes alone, to spare the others
 * a rollback.  It is still tried, since another extension may clear the way.
 */
static void
fill_batch(Run *run)
{
	int locks = 0;

	while (run->next < list_length(run->groups) && run->batch_groups < run->batch_limit)
	{
		List *group = list_nth(run->groups, run->next);
		int needed = find_obstacle(group) != NULL ? run->lock_budget : count_locks(group);
		bool ready = is_open(group) && check_group(group, run->context);

		CHECK_FOR_INTERRUPTS();
		if (ready && run->batch != NIL && locks + needed > run->lock_budget)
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

/* Foreign tables need a statement of their own kind. */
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

/* Fills a batch and drops it in a subtransaction.  Returns the error that undid it, or NULL. */
static ErrorData *
attempt_batch(Run *run)
{
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		fill_batch(run);
		set_milliseconds("lock_timeout", run->patience->lock_timeout_ms);
		drop_batch(run->batch);
		verify_batch(run->batch);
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

	if (error != NULL && (error->sqlerrcode == ERRCODE_QUERY_CANCELED || run->batch == NIL))
		ReThrowError(error);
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
				run->busy = lappend_oid(run->busy, run->awaited);
				detail = describe_busy(run, run->awaited);
			}
			break;
		case ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST:
			reason = "dependent";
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
	settle(run->batch, fate, reason, detail);
	MemoryContextSwitchTo(old);
}

/* Leaves busy tables to their users for as long as we may have kept them waiting. */
static void
stand_back(const Run *run)
{
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 run->patience->lock_timeout_ms, PG_WAIT_EXTENSION);
}

/* One transaction. */
static void
run_batch(Run *run)
{
	int start = run->next;
	const ErrorData *error;

	run->batch = list_truncate(run->batch, 0);
	run->batch_groups = 0;
	run->awaited = InvalidOid;

	error = attempt_batch(run);
	if (error == NULL && run->batch != NIL)
	{
		settle(run->batch, FATE_DROPPED, NULL, NULL);
		run->batch_limit = Min(run->batch_limit * 2, MAX_BATCH_GROUPS);
		run->last_success = GetCurrentTimestamp();
	}
	else if (error != NULL && run->batch_groups == 1)
		blame_batch(run, error);
	else if (error != NULL)
	{
		settle(run->batch, FATE_OPEN, NULL, NULL);
		run->batch_limit = run->batch_groups / 2;
		run->next = start;
	}
	MemoryContextSwitchTo(run->context);
	SPI_commit();
	if (OidIsValid(run->awaited))
		stand_back(run);
}

/* The lock table's size is NLOCKENTS() in the server's lock.c. */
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
		if (is_open(lfirst(cell)))
			return true;
	return false;
}

/*
 * Drops what can be dropped, and gives each other table its reason.  The caller
 * is connected to SPI, may commit, and is in a memory context that survives that.
 */
void
drop_groups(List *groups, const DropPatience *patience)
{
	Run run = {.groups = groups,
			   .patience = patience,
			   .context = CurrentMemoryContext,
			   .batch_limit = MAX_BATCH_GROUPS};

	/* Shed the caller's snapshot and locks. */
	SPI_commit();
	if (!run_round(&run))
		return;

	run.retrying = true;
	run.last_success = GetCurrentTimestamp();
	while (!out_of_patience(&run) && run_round(&run))
		if (run.busy == NIL)
			stand_back(&run);
}

/* The dry run: gives each table the fate that the catalogs suggest, and locks none. */
void
foresee_groups(List *groups)
{
	ListCell *cell;

	foreach(cell, groups)
	{
		List *group = lfirst(cell);
		const char *obstacle = find_obstacle(group);

		if (!check_group(group, CurrentMemoryContext))
			continue;
		if (obstacle != NULL)
			settle(group, FATE_STAYS, "dependent", obstacle);
		else
			settle(group, FATE_DROPPED, NULL, NULL);
	}
}
