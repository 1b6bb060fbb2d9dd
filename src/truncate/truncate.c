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
#include "catalog/pg_namespace.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "utils/inval.h"

#include "drop/drop.h"
#include "truncate/internal.h"

/* A guess for the server's list: an old and a new file for a table, a key, TOAST and its index. */
#define ENTRIES_PER_TABLE 8

/*
 * The server's TRUNCATE sends three to five invalidation messages for each part.  At about
 * this many they overflow its queue of 4096, which empties all caches of every session.
 */
#define PARTS_THAT_RESET_CACHES 1024

/* The tables and sequences that a statement left as they were. */
typedef struct Untouched
{
	List *relids;
	int nparts;
} Untouched;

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
empty_in_place(Relation table)
{
	Tally tally;
	const char *doubt;

	if (!path_is_active(PATH_TRUNCATE))
	{
		heap_truncate_one_rel(table);
		return;
	}

	tally_begin(&tally);
	doubt = check_in_place(table);

	/* An error in an earlier attempt would have taken these files away with its subtransaction. */
	if (doubt == NULL)
		truncate_table(table, path_is_active(PATH_EMPTY), &tally);
	else
		tally_fallback(&tally, doubt);
	tally_publish(&tally, PATH_TRUNCATE);
	if (doubt != NULL)
		heap_truncate_one_rel(table);
}

/* Empty a table in the cheapest way.  Returns its number of parts if it was kept, or else 0. */
static int
empty_table(Relation table, const Statement *statement)
{
	int nparts = 0;

	if (path_is_active(PATH_EMPTY))
		nparts = empty_keep_table(table, statement->inside_alter_table);

	/* Rows of pg_class may have been written, and what follows may write them again. */
	CommandCounterIncrement();
	if (nparts == 0 && has_new_file(table))
		empty_in_place(table);
	else if (nparts == 0)
		parts_renew(table);
	pgstat_count_truncate(table);
	return nparts;
}

static void
add_untouched(Untouched *untouched, Oid relid, int nparts)
{
	if (nparts > 0)
		untouched->relids = lappend_oid(untouched->relids, relid);
	untouched->nparts += nparts;
}

/*
 * Have every session plan anew for these relations, as new files would: a plan that was
 * made for an empty table can be very slow once that is loaded.  Where the server would
 * reset all caches, we discard just the plans, all of them, as CREATE SCHEMA does.
 */
static void
discard_plans(Untouched untouched)
{
	ListCell *cell;

	if (untouched.nparts >= PARTS_THAT_RESET_CACHES)
	{
		/* A command that has no ID is taken to have no invalidations. */
		(void) GetCurrentCommandId(true);
		CacheInvalidateCatalog(NamespaceRelationId);
	}
	else
	{
		foreach(cell, untouched.relids)
			CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
	}
	list_free(untouched.relids);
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

/* What happens between the BEFORE and the AFTER triggers, but for discard_plans(). */
static Untouched
execute(const Targets *targets, const TruncateStmt *stmt, const Statement *statement)
{
	Untouched untouched = {0};
	ListCell *cell;
	ListCell *owner;

	foreach(cell, targets->tables)
	{
		Relation table = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
			add_untouched(&untouched, RelationGetRelid(table), empty_table(table, statement));
	}
	forboth(cell, targets->sequences, owner, targets->owners)
	{
		kept_uncount(lfirst_oid(cell));
		if (path_is_active(PATH_EMPTY) && empty_keep_sequence(lfirst_oid(cell), lfirst_oid(owner)))
			add_untouched(&untouched, lfirst_oid(cell), 1);
		else
			sequence_restart(lfirst_oid(cell));
	}
	log_for_decoding(targets->logged, stmt);
	return untouched;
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
	Untouched untouched = {0};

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
			untouched = execute(&targets, stmt, statement);
	}

	/*
	 * An open table's cache entry would be rebuilt now, and once more after the commit.
	 * This also advances the command counter, as standard_ProcessUtility() does.
	 */
	targets_close(&targets);
	discard_plans(untouched);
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
	{
		statement->missed_because = REASON_NOT_FIRST;
		return false;
	}

	/* Without an XID the transaction has no new files to empty in place. */
	if (!path_is_active(PATH_EMPTY) &&
		!(path_is_active(PATH_TRUNCATE) && TransactionIdIsValid(GetTopTransactionIdIfAny())))
		return false;

	run_statement(castNode(TruncateStmt, call->pstmt->utilityStmt), statement);
	return true;
}
