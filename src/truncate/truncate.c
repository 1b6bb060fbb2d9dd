/*
 * truncate.c
 *		The TRUNCATE statement.
 *
 * The server gives an old table new files even if it holds nothing, and it reads
 * the whole pool for each file of a new table, which it empties in place.  There
 * is no hook inside, so we run the statement ourselves, step for step as
 * ExecuteTruncateGuts() does.  Only the choice of how to empty each table is ours.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/xloginsert.h"
#include "catalog/catalog.h"
#include "catalog/heap.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "utils/inval.h"

#include "drop/drop.h"
#include "truncate/internal.h"

/* A guess for the server's list: an old and a new file for a table, a key, TOAST and its index. */
#define ENTRIES_PER_TABLE 8

/* The server compares each invalidation with all earlier ones of the same command. */
#define INVALIDATIONS_PER_COMMAND 128

/* A path's tally for one statement.  Its clock runs only while that path is at work. */
typedef struct Account
{
	FastPath path;
	Tally tally;
	instr_time spent;
} Account;

static void
account_resume(Account *account)
{
	INSTR_TIME_SET_CURRENT(account->tally.started);
	INSTR_TIME_SUBTRACT(account->tally.started, account->spent);
}

static void
account_pause(Account *account)
{
	INSTR_TIME_SET_CURRENT(account->spent);
	INSTR_TIME_SUBTRACT(account->spent, account->tally.started);
}

static void
account_publish(Account *account)
{
	if (INSTR_TIME_IS_ZERO(account->spent))
		return;
	account_resume(account);
	tally_publish(&account->tally, account->path);
}

/*
 * The server asks only about the heap.  But ALTER TABLE SET TABLESPACE gives
 * the heap a new file and leaves the indexes theirs, and a rollback could not
 * restore those.  We stay out of that.
 */
static const char *
check_in_place(Relation table)
{
	List *parts;
	ListCell *cell;
	bool all_new = true;

	if (IsSystemRelation(table))
		return REASON_CATALOG;
	if (!is_plain_heap(table))
		return REASON_NOT_HEAP;
	parts = parts_try_open(table, AccessExclusiveLock);
	if (parts == NIL)
		return REASON_PART_LOCKED;
	foreach(cell, parts)
		all_new = all_new && has_new_file(lfirst(cell));
	parts_close(parts, NoLock);
	return all_new ? NULL : REASON_OLD_PART;
}

static void
empty_in_place(Relation table, Account *account)
{
	const char *doubt;

	if (!path_is_active(PATH_TRUNCATE))
	{
		heap_truncate_one_rel(table);
		return;
	}

	account_resume(account);
	doubt = check_in_place(table);

	/* An error in an earlier attempt would have taken these files away with its subtransaction. */
	if (doubt == NULL)
		truncate_table(table, path_is_active(PATH_EMPTY), &account->tally);
	else
		tally_fallback(&account->tally, doubt);
	account_pause(account);
	if (doubt != NULL)
		heap_truncate_one_rel(table);
}

/* Empty each table in the cheapest way.  Returns the OIDs of those that were left as they are. */
static List *
empty_tables(const Targets *targets, const Statement *statement, Account *empty, Account *cut)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, targets->tables)
	{
		Relation table = lfirst(cell);
		bool done = false;

		if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
			continue;
		CHECK_FOR_INTERRUPTS();

		if (path_is_active(PATH_EMPTY))
		{
			account_resume(empty);
			done = empty_keep_table(table, statement->inside_alter_table, &empty->tally);
			account_pause(empty);
		}
		if (done)
			kept = lappend_oid(kept, RelationGetRelid(table));

		/* Rows of pg_class may have been written, and what follows may write them again. */
		CommandCounterIncrement();
		if (!done && has_new_file(table))
			empty_in_place(table, cut);
		else if (!done)
			parts_renew(table);
		pgstat_count_truncate(table);
	}
	return kept;
}

/* Restart the sequences.  Returns the OIDs of those that were left as they are. */
static List *
restart_sequences(const Targets *targets)
{
	List *kept = NIL;
	ListCell *cell;
	ListCell *owner;

	forboth(cell, targets->sequences, owner, targets->owners)
	{
		Oid relid = lfirst_oid(cell);

		kept_uncount(relid);
		if (path_is_active(PATH_EMPTY) && empty_keep_sequence(relid, lfirst_oid(owner)))
			kept = lappend_oid(kept, relid);
		else
			sequence_restart(relid);
	}
	return kept;
}

/*
 * Have every session plan anew for these relations, as new files would.  A plan that
 * was made for an empty table can be very slow once that is loaded.  Frees the list.
 */
static void
discard_plans(List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
		if ((foreach_current_index(cell) + 1) % INVALIDATIONS_PER_COMMAND == 0)
			CommandCounterIncrement();
	}
	list_free(relids);
	CommandCounterIncrement();
}

/* The record from which logical decoding learns of the statement. */
static void
log_for_decoding(const List *logged, const TruncateStmt *stmt)
{
	xl_heap_truncate record;
	Oid *relids;
	ListCell *cell;

	if (logged == NIL)
		return;

	memset(&record, 0, sizeof(record));
	record.dbId = MyDatabaseId;
	record.flags = (stmt->behavior == DROP_CASCADE ? XLH_TRUNCATE_CASCADE : 0) |
				   (stmt->restart_seqs ? XLH_TRUNCATE_RESTART_SEQS : 0);
	relids = palloc(list_length(logged) * sizeof(Oid));
	foreach(cell, logged)
		relids[record.nrelids++] = lfirst_oid(cell);

	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfHeapTruncate);
	XLogRegisterData((char *) relids, record.nrelids * sizeof(Oid));
	XLogSetRecordFlags(XLOG_INCLUDE_ORIGIN);
	(void) XLogInsert(RM_HEAP_ID, XLOG_HEAP_TRUNCATE);
	pfree(relids);
}

/* What happens between the BEFORE and the AFTER triggers.  Returns a list for discard_plans(). */
static List *
execute(const Targets *targets, const TruncateStmt *stmt, const Statement *statement)
{
	Account empty = {.path = PATH_EMPTY};
	Account cut = {.path = PATH_TRUNCATE};
	List *kept = empty_tables(targets, statement, &empty, &cut);

	kept = list_concat(kept, restart_sequences(targets));
	log_for_decoding(targets->logged, stmt);
	account_publish(&empty);
	account_publish(&cut);
	return kept;
}

static void
execute_with_triggers(const Targets *targets, const TruncateStmt *stmt, const Statement *statement)
{
	int count = list_length(targets->tables);
	ResultRelInfo *results = palloc(count * sizeof(ResultRelInfo));
	EState *state = CreateExecutorState();

	AfterTriggerBeginQuery();
	for (int i = 0; i < count; i++)
	{
		/* The list is where the AFTER triggers look for their tables. */
		InitResultRelInfo(&results[i], list_nth(targets->tables, i), 0, NULL, 0);
		state->es_opened_result_relations = lappend(state->es_opened_result_relations, &results[i]);
	}

	for (int i = 0; i < count; i++)
		ExecBSTruncateTriggers(state, &results[i]);
	discard_plans(execute(targets, stmt, statement));
	for (int i = 0; i < count; i++)
		ExecASTruncateTriggers(state, &results[i]);

	AfterTriggerEndQuery(state);
	FreeExecutorState(state);
}

/* Have the server go on from where the named tables are locked. */
static void
finish_by_server(const Targets *targets, const TruncateStmt *stmt, Statement *statement)
{
	ListCell *cell;

	statement->missed_because = REASON_FOREIGN_TABLE;
	foreach(cell, targets->relids)
		truncate_note_table(lfirst_oid(cell), statement);
	drop_note_scheduled(list_length(targets->tables) * ENTRIES_PER_TABLE);
	ExecuteTruncateGuts(targets->tables, list_copy(targets->relids), list_copy(targets->logged),
						stmt->behavior, stmt->restart_seqs, false);
}

static void
run_statement(const TruncateStmt *stmt, Statement *statement)
{
	Targets targets;
	List *kept = NIL;

	targets_open(&targets, stmt->relations);
	if (targets.has_foreign_table)
		finish_by_server(&targets, stmt, statement);
	else
	{
		targets_follow_keys(&targets, stmt->behavior);
		if (stmt->restart_seqs)
			targets_lock_sequences(&targets);
		if (targets.has_triggers)
			execute_with_triggers(&targets, stmt, statement);
		else
			kept = execute(&targets, stmt, statement);
	}

	/*
	 * An open table's cache entry would be rebuilt now, and once more after the commit.
	 * This also advances the command counter, as standard_ProcessUtility() does.
	 */
	targets_close(&targets);
	discard_plans(kept);
}

/* Without an XID the transaction has no new files to empty in place. */
static bool
may_have_work(void)
{
	return path_is_active(PATH_EMPTY) ||
		   (path_is_active(PATH_TRUNCATE) && TransactionIdIsValid(GetTopTransactionIdIfAny()));
}

/* Run a TRUNCATE statement and return true, or return false to have it passed on. */
bool
truncate_statement(const UtilityCall *call, Statement *statement)
{
	/* standard_ProcessUtility() refuses TRUNCATE in these states. */
	if (XactReadOnly || IsInParallelMode() || RecoveryInProgress())
		return false;

	/* Libraries loaded before us would never see the statement. */
	if (!fastdrop_loaded_first)
		statement->missed_because = REASON_NOT_FIRST;
	if (!fastdrop_loaded_first || !may_have_work())
		return false;

	run_statement(castNode(TruncateStmt, call->pstmt->utilityStmt), statement);
	return true;
}
