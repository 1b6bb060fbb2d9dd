/*
 * on_commit.c
 *		Emptying ON COMMIT DELETE ROWS tables.
 *
 * The server truncates all such tables, and rebuilds their indexes, at every
 * commit that touched anything temporary.  We do that just before it would,
 * pass over the tables that are clean, and clear the flag that prompts it.
 *
 * No catalog records a table's ON COMMIT action, so we learn it from the
 * statement that creates the table.  A table that we missed would keep its
 * rows.  Therefore every temporary table whose action we did not see is listed
 * as unknown, and while one exists the server does all the work.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/heap.h"
#include "catalog/pg_am.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "paths/on_commit.h"
#include "storage/files.h"
#include "storage/truncate.h"

typedef struct TempTable
{
	Oid relid;
	bool action_unknown;

	/*
	 * True if the last attempt to empty it ran to the end.  An error can leave
	 * an empty heap with a stale index, or with one that has no metapage.
	 */
	bool rebuilt;

	/* Set only for changes made by the current transaction. */
	SubTransactionId created_in;
	SubTransactionId dropped_in;
} TempTable;

/* In order of creation.  The server's list, and so its work, runs the other way. */
static TempTable *tables = NULL;
static int ntables = 0;
static int capacity = 0;
static bool changed_in_transaction = false;

void
on_commit_note_create(Relation table, Statement *statement)
{
	bool expected;

	if (table->rd_rel->relkind != RELKIND_RELATION &&
		table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return;

	expected = strcmp(NameStr(statement->new_table), RelationGetRelationName(table)) == 0;
	if (expected)
	{
		NameStr(statement->new_table)[0] = '\0';
		if (statement->on_commit != ONCOMMIT_DELETE_ROWS)
			return;
	}

	if (ntables == capacity)
	{
		Size size = sizeof(TempTable) * (capacity * 2 + 16);

		tables =
			tables == NULL ? MemoryContextAlloc(TopMemoryContext, size) : repalloc(tables, size);
		capacity = capacity * 2 + 16;
	}
	tables[ntables++] = (TempTable){
		.relid = RelationGetRelid(table),
		.action_unknown = !expected,
		.created_in = GetCurrentSubTransactionId(),
	};
	changed_in_transaction = true;
}

void
on_commit_note_drop(Oid relid)
{
	for (int i = ntables - 1; i >= 0; i--)
	{
		if (tables[i].relid == relid)
		{
			tables[i].dropped_in = GetCurrentSubTransactionId();
			changed_in_transaction = true;
			return;
		}
	}
}

/* Undo the changes of a subtransaction and its children, whose IDs are all at least its own. */
void
on_commit_undo_since(SubTransactionId subid)
{
	if (!changed_in_transaction)
		return;
	while (ntables > 0 && tables[ntables - 1].created_in >= subid)
		ntables--;
	for (int i = 0; i < ntables; i++)
	{
		if (tables[i].dropped_in >= subid)
			tables[i].dropped_in = InvalidSubTransactionId;
	}
	if (subid == TopSubTransactionId)
		changed_in_transaction = false;
}

/* The transaction has committed. */
void
on_commit_confirm(void)
{
	int kept = 0;

	if (likely(!changed_in_transaction))
		return;
	for (int i = 0; i < ntables; i++)
	{
		tables[i].created_in = InvalidSubTransactionId;
		if (tables[i].dropped_in == InvalidSubTransactionId)
			tables[kept++] = tables[i];
	}
	ntables = kept;
	changed_in_transaction = false;
}

void
on_commit_distrust_all(void)
{
	for (int i = 0; i < ntables; i++)
		tables[i].rebuilt = false;
}

/*
 * Is the heap surely empty?  We ask the file system, which no way of writing
 * can bypass.  Opening the table would cost more, and its exclusive lock would
 * assign an XID and write WAL.
 */
static bool
heap_is_empty(Oid relid, Oid *toast)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class form;
	BlockNumber nblocks;
	bool empty;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_class) GETSTRUCT(tuple);
	empty = form->relkind == RELKIND_PARTITIONED_TABLE ||
			(form->relam == HEAP_TABLE_AM_OID &&
			 files_fork_size(files_locator(form), ProcNumberForTempRelations(), MAIN_FORKNUM,
							 &nblocks) &&
			 nblocks == 0);
	*toast = form->reltoastrelid;
	ReleaseSysCache(tuple);
	return empty;
}

static bool
table_is_clean(const TempTable *table)
{
	Oid toast;

	/* A row that proves too big has been toasted by then, so the heap does not tell all. */
	return table->rebuilt && heap_is_empty(table->relid, &toast) &&
		   (!OidIsValid(toast) || heap_is_empty(toast, &toast));
}

/*
 * Raise the server's error if a table is referenced by one that keeps its rows,
 * which it does even when all are empty.  Returns why we cannot go on, or NULL.
 */
static const char *
check_tables(void)
{
	List *with_keys = NIL;
	ListCell *cell;
	const char *doubt = NULL;

	for (int i = ntables - 1; i >= 0 && doubt == NULL; i--)
	{
		HeapTuple tuple;
		Form_pg_class form;

		if (tables[i].dropped_in != InvalidSubTransactionId)
			continue;
		tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(tables[i].relid));
		if (!HeapTupleIsValid(tuple))
		{
			doubt = "another session dropped a temporary table";
			break;
		}
		form = (Form_pg_class) GETSTRUCT(tuple);
		if (tables[i].action_unknown)
			doubt = "the ON COMMIT action of a temporary table is unknown";
		else if (form->relhastriggers || form->relkind == RELKIND_PARTITIONED_TABLE)
			with_keys = lappend(with_keys, table_open(tables[i].relid, AccessShareLock));
		ReleaseSysCache(tuple);
	}

	if (doubt == NULL)
		heap_truncate_check_FKs(with_keys, true);
	foreach(cell, with_keys)
		table_close(lfirst(cell), NoLock);
	list_free(with_keys);
	return doubt;
}

static void
empty_unclean_tables(Tally *tally)
{
	for (int i = ntables - 1; i >= 0; i--)
	{
		bool sound = tables[i].rebuilt;
		Relation table;

		if (tables[i].dropped_in != InvalidSubTransactionId)
			continue;
		if (table_is_clean(&tables[i]))
		{
			tally->counts.skipped++;
			continue;
		}
		tables[i].rebuilt = false;
		table = table_open(tables[i].relid, AccessExclusiveLock);
		truncate_table(table, sound, tally);
		table_close(table, NoLock);
		tables[i].rebuilt = true;
	}
}

/*
 * Called before a commit that touched temporary objects, but never before
 * PREPARE: the flag that we clear is what forbids preparing such a transaction.
 * If later code sets it again the server repeats the work, which is harmless.
 */
void
on_commit_empty_tables(void)
{
	Tally tally;
	const char *doubt;

	if (ntables == 0 || !path_is_active(PATH_TEMP) || IsInParallelMode())
		return;

	tally_begin(&tally);

	/* The callbacks of libraries loaded before us run after ours, and may read the rows. */
	doubt = fastdrop_loaded_first ? check_tables() : REASON_NOT_FIRST;
	if (doubt != NULL)
		tally_fallback(&tally, doubt);
	else
	{
		empty_unclean_tables(&tally);
		MyXactFlags &= ~XACT_FLAGS_ACCESSEDTEMPNAMESPACE;
	}
	tally_publish(&tally, PATH_TEMP);
}
