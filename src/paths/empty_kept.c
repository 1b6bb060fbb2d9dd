/*
 * empty_kept.c
 *		The tables that kept their files in a TRUNCATE of this transaction.
 *
 * On the stock server such a table would now have files and pg_class rows that
 * a rollback removes, and some later statements rely on that.  So just before
 * one of them runs we make up for what was left out:
 *
 * - COPY FROM gets new files, with a copy of any rows that were added meanwhile.
 * - So does SET TABLESPACE.  It moves only the heap, and after a rollback the old
 *   indexes would point to rows that the old heap never had.
 * - A TRUNCATE that empties in place gets new files to empty.
 * - A query that lets a COPY run while it has the table open gets new files first.
 * - So does a table that is still empty at a SAVEPOINT, since files that a COPY
 *   got below it would go with a rollback to it.
 * - Statements that overwrite pg_class in place, such as ANALYZE, get new rows.
 *
 * A file that outlives a rollback is never marked as new, and a table's parts
 * get their new files together.  The server looks only at the heap before it
 * cuts all of them, and a crash would leave an old index without its metapage.
 *
 * A "level" is a subtransaction together with its committed children.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "paths/drop.h"
#include "paths/empty_kept.h"
#include "paths/ledger.h"
#include "storage/renew.h"
#include "storage/vacant.h"

typedef struct KeptTable
{
	Oid relid;
	SubTransactionId kept_in; /* the last time; invalid if all were rolled back */
} KeptTable;

static void restore_previous(void *entry);
static void watch_queries(void);

/* The present state of each table, and for rollbacks the states that it replaced. */
static HTAB *kept = NULL;
static Ledger history = {.entry_size = sizeof(KeptTable), .undo = restore_previous};

/* How many of the history's tables have new pg_class rows, and where the last got them. */
static int rows_renewed = 0;
static SubTransactionId rows_renewed_in = InvalidSubTransactionId;

/* The tables that the running TRUNCATE has open, while its triggers may run anything. */
static const List *open_tables = NIL;

static ExecutorStart_hook_type next_executor_start = NULL;

static KeptTable *
find(Oid relid)
{
	return kept == NULL ? NULL : hash_search(kept, &relid, HASH_FIND, NULL);
}

static void
restore_previous(void *entry)
{
	const KeptTable *previous = entry;

	find(previous->relid)->kept_in = previous->kept_in;
}

static bool
was_kept(Oid relid)
{
	const KeptTable *table = find(relid);

	return table != NULL && table->kept_in != InvalidSubTransactionId;
}

/* Would the stock server regard the table's files as new in this subtransaction? */
bool
kept_at_this_level(Relation table)
{
	const KeptTable *entry = find(RelationGetRelid(table));

	/* IDs only rise, so a higher one that was not rolled back is a committed child's. */
	return entry != NULL && entry->kept_in >= GetCurrentSubTransactionId();
}

void
kept_remember(Relation table)
{
	Oid relid = RelationGetRelid(table);
	KeptTable *entry;
	bool found;

	if (kept == NULL)
	{
		HASHCTL spec = {
			.keysize = sizeof(Oid), .entrysize = sizeof(KeptTable), .hcxt = TopTransactionContext};

		kept = hash_create("pg_fastdrop kept tables", 256, &spec,
						   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		watch_queries();
	}
	entry = hash_search(kept, &relid, HASH_ENTER, &found);
	if (!found)
		entry->kept_in = InvalidSubTransactionId;
	*(KeptTable *) ledger_append(&history) = *entry;
	entry->kept_in = GetCurrentSubTransactionId();
}

/* Returns the previous list, which the caller must put back even after an error. */
const List *
kept_set_open_tables(const List *tables)
{
	const List *previous = open_tables;

	open_tables = tables;
	return previous;
}

static void
renew_parts(Relation table, bool with_contents)
{
	SubTransactionId current = GetCurrentSubTransactionId();
	bool mark_as_new = has_new_file(table) || kept_at_this_level(table);
	List *parts = parts_open(table);
	ListCell *cell;

	foreach(cell, parts)
	{
		Relation part = lfirst(cell);

		if (has_new_file(part))
			continue;

		/* A file that a committed child gave it lacks only the mark. */
		if (part->rd_firstRelfilelocatorSubid != current)
		{
			renew_file(part, with_contents);
			drop_note_scheduled(2);
		}

		/*
		 * Below the level that truncated the table, COPY FREEZE must be refused and
		 * TRUNCATE must not work in place.  The server allows this mark to be lost.
		 */
		part->rd_newRelfilelocatorSubid = mark_as_new ? current : InvalidSubTransactionId;
	}
	parts_close(parts);
}

/* Make sure that no file which a rollback would bring back is cut. */
void
kept_before_emptying_in_place(Relation table)
{
	if (was_kept(RelationGetRelid(table)))
		renew_parts(table, false);
}

/* If the table kept its files and is still there, give it new ones with the same contents. */
static void
renew_if_kept(Oid relid)
{
	Relation table = was_kept(relid) ? try_relation_open(relid, NoLock) : NULL;
	bool in_use;

	if (table == NULL)
		return;

	/* A file cannot be replaced under a scan.  See before_query(). */
	in_use = table->rd_refcnt > (list_member_ptr(open_tables, table) ? 2 : 1);
	if (!in_use && (kept_at_this_level(table) || has_new_file(table) ||
					!has_file_from_this_transaction(table)))
		renew_parts(table, true);
	relation_close(table, NoLock);
}

static Oid
relid_in_history(int index)
{
	return ((const KeptTable *) history.entries)[index].relid;
}

/* Put the tables in the state that the stock server would have them in. */
void
kept_renew_all(bool only_permanent)
{
	for (int i = 0; i < history.count; i++)
	{
		Oid relid = relid_in_history(i);

		if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) &&
			(!only_permanent || get_rel_persistence(relid) == RELPERSISTENCE_PERMANENT))
			renew_if_kept(relid);
	}
}

/* Look a name up with no lock and no error, which are the statement's to take and raise. */
static Oid
peek_at_name(const RangeVar *name)
{
	if (name->schemaname == NULL)
		return RelnameGetRelid(name->relname);
	return get_relname_relid(name->relname, LookupNamespaceNoError(name->schemaname));
}

static void
before_copy_into(const RangeVar *name)
{
	Oid relid = peek_at_name(name);
	List *partitions;
	ListCell *cell;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
	{
		renew_if_kept(relid);
		return;
	}
	partitions = find_all_inheritors(relid, NoLock, NULL);
	foreach(cell, partitions)
		renew_if_kept(lfirst_oid(cell));
	list_free(partitions);
}

static bool
moves_table(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_SetTableSpace)
			return true;
	}
	return false;
}

static bool
has_user_triggers(Oid relid)
{
	Relation table = RelationIdGetRelation(relid);
	bool found = false;

	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		found = found || !table->trigdesc->triggers[i].tgisinternal;
	RelationClose(table);
	return found;
}

/* Is it a cursor's query, or does it call a user's function or trigger? */
static bool
lets_other_statements_run(const PlannedStmt *plan)
{
	ListCell *cell;

	if (ActivePortal != NULL && ActivePortal->status == PORTAL_DEFINED &&
		ActivePortal->name[0] != '\0')
		return true;

	/* A plan lists the functions that it depends on, except those that are built in. */
	if (plan->invalItems != NIL)
		return true;
	foreach(cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->rellockmode == RowExclusiveLock &&
			has_user_triggers(entry->relid))
			return true;
	}
	return false;
}

/* Was it kept at this level, and has it neither rows nor new files yet? */
static bool
is_untouched(Oid relid)
{
	Relation table = was_kept(relid) ? try_relation_open(relid, NoLock) : NULL;
	bool result;

	if (table == NULL)
		return false;
	result =
		kept_at_this_level(table) && !has_file_from_this_transaction(table) && vacant_heap(table);
	relation_close(table, NoLock);
	return result;
}

/*
 * Once a query has a table open it is too late for a COPY to get new files.  We make
 * them beforehand only where that costs no more than the server's TRUNCATE did: rows
 * would have to be copied, and a deeper level could lose the files over and over.
 */
static void
before_query(const PlannedStmt *plan)
{
	ListCell *cell;

	if (!lets_other_statements_run(plan))
		return;
	foreach(cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && is_untouched(entry->relid))
			renew_if_kept(entry->relid);
	}
}

static void
renew_untouched(void)
{
	for (int i = 0; i < history.count; i++)
	{
		if (is_untouched(relid_in_history(i)))
			renew_if_kept(relid_in_history(i));
	}
}

static void
executor_start(QueryDesc *query, int flags)
{
	if (history.count > 0 && !IsInParallelMode() && (flags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		before_query(query->plannedstmt);
	next_executor_start(query, flags);
}

/* Not at startup, so that only the sessions that truncate pay for the hook. */
static void
watch_queries(void)
{
	if (next_executor_start != NULL)
		return;
	next_executor_start = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = executor_start;
}

/* Give the kept tables pg_class rows that go away with a rollback. */
static void
renew_catalog_rows(void)
{
	for (; rows_renewed < history.count; rows_renewed++)
	{
		Oid relid = relid_in_history(rows_renewed);
		Relation table = try_relation_open(relid, NoLock);
		List *parts;
		ListCell *cell;

		if (table == NULL)
			continue;
		rows_renewed_in = GetCurrentSubTransactionId();
		parts = parts_open(table);
		foreach(cell, parts)
			renew_catalog_row(lfirst(cell), estimates_of(lfirst(cell)), false);
		parts_close(parts);
		relation_close(table, NoLock);
		CommandCounterIncrement();
	}
}

/* Test suites switch triggers off and on around their TRUNCATE, which builds no index. */
static bool
only_switches_triggers(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		switch (lfirst_node(AlterTableCmd, cell)->subtype)
		{
			case AT_EnableTrig:
			case AT_EnableTrigAll:
			case AT_EnableTrigUser:
			case AT_DisableTrig:
			case AT_DisableTrigAll:
			case AT_DisableTrigUser:
				break;
			default:
				return false;
		}
	}
	return true;
}

/* Can it reach vac_update_relstats() or index_update_stats() for a table that exists? */
static bool
may_overwrite_estimates(const Node *statement)
{
	if (IsA(statement, AlterTableStmt))
		return !only_switches_triggers((const AlterTableStmt *) statement);
	return IsA(statement, VacuumStmt) || IsA(statement, IndexStmt) || IsA(statement, ReindexStmt);
}

/* What ANALYZE overwrites after a savepoint outlives a rollback to it, if the row does. */
static bool
is_savepoint(const Node *statement)
{
	return IsA(statement, TransactionStmt) &&
		   ((const TransactionStmt *) statement)->kind == TRANS_STMT_SAVEPOINT;
}

void
kept_before_utility(const Node *statement)
{
	/* In parallel mode the server refuses all of these. */
	if (likely(history.count == 0) || IsInParallelMode())
		return;

	if (IsA(statement, CopyStmt) && ((const CopyStmt *) statement)->is_from)
		before_copy_into(((const CopyStmt *) statement)->relation);
	else if (IsA(statement, AlterTableMoveAllStmt))
		kept_renew_all(false);
	else if (IsA(statement, AlterTableStmt) && moves_table((const AlterTableStmt *) statement))
		renew_if_kept(peek_at_name(((const AlterTableStmt *) statement)->relation));
	else if (is_savepoint(statement))
		renew_untouched();

	if (may_overwrite_estimates(statement) || is_savepoint(statement))
		renew_catalog_rows();
}

static void
transaction_event(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	kept = NULL;
	ledger_clear(&history);
	rows_renewed = 0;
	rows_renewed_in = InvalidSubTransactionId;
}

static void
subtransaction_event(SubXactEvent event, SubTransactionId subid, SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	ledger_undo_since(&history, subid);
	rows_renewed = rows_renewed_in >= subid ? 0 : Min(rows_renewed, history.count);
}

void
kept_install(void)
{
	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
}
