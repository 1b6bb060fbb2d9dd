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
#include "commands/sequence.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "pgstat.h"

#include "drop/drop.h"
#include "relfile/relfile.h"
#include "relfile/renew.h"
#include "relfile/sketch.h"
#include "truncate/empty.h"
#include "truncate/kept.h"
#include "truncate/missed.h"
#include "truncate/run.h"
#include "truncate/running.h"
#include "truncate/targets.h"
#include "truncate/truncate.h"
#include "truncate/watch.h"

/* A guess for the server's list: an old and a new file for a table, a key, TOAST and its index. */
#define ENTRIES_PER_TABLE 8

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
	if (account->tally.counts.relations == 0 && account->tally.counts.fallbacks == 0)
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
		return "a table is a system catalog";
	if (!is_plain_heap(table))
		return REASON_NOT_HEAP;
	parts = parts_open(table);
	foreach(cell, parts)
		all_new = all_new && has_new_file(lfirst(cell));
	parts_close(parts);
	return all_new ? NULL : "not every file is new in this subtransaction";
}

static void
empty_in_place(Relation table, Account *account)
{
	const char *doubt;

	kept_before_emptying_in_place(table);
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

static void
empty_tables(List *tables, Account *kept, Account *cut, RowWriter *rows)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		Relation table = lfirst(cell);
		bool in_place = has_new_file(table) || kept_at_this_level(table);
		bool done;

		if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
			continue;
		CHECK_FOR_INTERRUPTS();

		account_resume(kept);
		done = path_is_active(PATH_EMPTY) && empty_keep_table(table, in_place, rows, &kept->tally);
		account_pause(kept);
		if (!done)
		{
			/* What follows writes the table's row too, and may run a user's function. */
			renew_close_writer(rows);
			CommandCounterIncrement();
			table = lfirst(cell) = sketch_fill_in(table);
			if (in_place)
				empty_in_place(table, cut);
			else
				drop_note_scheduled(2 * renew_table(table));
		}
		pgstat_count_truncate(table);
	}
}

static void
restart_sequences(const List *sequences, Account *kept, RowWriter *rows)
{
	ListCell *cell;

	foreach(cell, sequences)
	{
		bool done;

		account_resume(kept);
		done =
			path_is_active(PATH_EMPTY) && empty_keep_sequence(lfirst_oid(cell), rows, &kept->tally);
		account_pause(kept);
		if (!done)
		{
			ResetSequence(lfirst_oid(cell));
			drop_note_scheduled(2);
		}
	}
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

/* What happens between the BEFORE and the AFTER triggers. */
static void
execute(const TruncateTargets *targets, const List *sequences, const TruncateStmt *stmt)
{
	Account kept = {.path = PATH_EMPTY};
	Account cut = {.path = PATH_TRUNCATE};
	RowWriter rows = {0};

	empty_tables(targets->tables, &kept, &cut, &rows);
	restart_sequences(sequences, &kept, &rows);
	renew_close_writer(&rows);

	log_for_decoding(targets->logged, stmt);
	account_publish(&kept);
	account_publish(&cut);
}

static void
execute_with_triggers(const TruncateTargets *targets, const List *sequences,
					  const TruncateStmt *stmt)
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
	execute(targets, sequences, stmt);

	/* The AFTER triggers must not use the plans that were just discarded. */
	CommandCounterIncrement();
	for (int i = 0; i < count; i++)
		ExecASTruncateTriggers(state, &results[i]);

	AfterTriggerEndQuery(state);
	FreeExecutorState(state);
}

/* The server is about to decide by itself which files are new, so they had better be. */
static void
make_way_for_server(void)
{
	run_end();
	kept_renew_all();
}

/* Go on from where the named tables are locked. */
static void
finish_statement(TruncateTargets *targets, const TruncateStmt *stmt)
{
	List *sequences;

	if (targets->has_foreign_table)
	{
		make_way_for_server();
		missed_expect("the statement has a foreign table", targets->relids);
		drop_note_scheduled(list_length(targets->tables) * ENTRIES_PER_TABLE);
		ExecuteTruncateGuts(targets->tables, list_copy(targets->relids), list_copy(targets->logged),
							stmt->behavior, stmt->restart_seqs, false);
		return;
	}

	truncate_targets_follow_keys(targets, stmt->behavior);
	sequences = stmt->restart_seqs ? truncate_targets_lock_sequences(targets) : NIL;
	if (targets->has_triggers)
	{
		run_end();
		execute_with_triggers(targets, sequences, stmt);
	}
	else
		execute(targets, sequences, stmt);
	list_free(sequences);
}

static void
run_statement(const TruncateStmt *stmt)
{
	TruncateTargets targets = {0};
	RunningTruncate running = {.tables = &targets.tables};

	running_push(&running);
	PG_TRY();
	{
		truncate_targets_open(&targets, stmt->relations);
		finish_statement(&targets, stmt);
	}
	PG_FINALLY();
	{
		running_pop();
	}
	PG_END_TRY();
	truncate_targets_close(&targets);

	/* As standard_ProcessUtility() does after every statement. */
	CommandCounterIncrement();
}

/* Without an XID the transaction has no new files to empty in place. */
static bool
may_have_work(void)
{
	return path_is_active(PATH_EMPTY) ||
		   (path_is_active(PATH_TRUNCATE) && TransactionIdIsValid(GetTopTransactionIdIfAny()));
}

/* Run the statement and return true, or return false to have it passed on. */
bool
truncate_statement(const UtilityCall *call, const Statement *statement)
{
	const TruncateStmt *stmt = castNode(TruncateStmt, call->pstmt->utilityStmt);

	missed_expect(NULL, NIL);

	/* standard_ProcessUtility() refuses TRUNCATE in these states. */
	if (XactReadOnly || IsInParallelMode() || RecoveryInProgress())
		return false;

	/* Libraries loaded before us would never see the statement. */
	if (!fastdrop_loaded_first || !may_have_work())
	{
		make_way_for_server();
		if (!fastdrop_loaded_first)
			missed_expect(REASON_NOT_FIRST, NIL);
		return false;
	}

	watch_before_truncate(statement->inside_unwatched);
	if (call->context == PROCESS_UTILITY_TOPLEVEL)
		run_begin();
	else
		run_end();
	run_statement(stmt);
	return true;
}

/* Called before every utility statement other than TRUNCATE. */
void
truncate_before_utility(const UtilityCall *call)
{
	watch_before_utility(call->pstmt->utilityStmt);
}

void
truncate_install(void)
{
	missed_install();
	watch_install();
}
