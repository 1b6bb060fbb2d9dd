/*
 * on_commit.c
 *		Emptying ON COMMIT DELETE ROWS tables.
 *
 * The server truncates all such tables, and rebuilds their indexes, at every
 * commit that touched anything temporary.  We do that just before it would,
 * pass over the tables that are clean, and clear the flag that prompts it.
 *
 * A table is clean if emptying it again would change nothing.  Its heap must
 * have no blocks, but that does not make its indexes empty.  An index entry
 * needs a heap page, so the two part only if the heap then loses its pages
 * alone, and there are three ways:
 *
 * - An emptying fails between the heap and the last index.
 * - VACUUM cuts off the pages of rows that were rolled back.
 * - The heap gets a new file while an index has its old one, and a rollback
 *   brings back the old heap.  SET TABLESPACE leaves a table so, and an index
 *   expression sees it so in the middle of a TRUNCATE or a rewrite.
 *
 * Each of these clears the table's "rebuilt" flag.  It is never set while the
 * table has an index whose build can have different outcomes: a hash index, for
 * one, is sized from the planner's guess, which follows columns and children.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/heap.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "storage/sinval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "relfile/relfile.h"
#include "temp/internal.h"

#define TABLE_AT(iter) dlist_container(TempTable, link, (iter).cur)

/* Have the next commit empty every ON COMMIT DELETE ROWS table, however clean it looks. */
void
on_commit_distrust_all(void)
{
	dlist_iter iter;

	dlist_foreach(iter, &temp_tables)
		TABLE_AT(iter)->rebuilt = false;
}

/*
 * Called when a relation is altered or truncated.  Any change of a table, its TOAST
 * table or an index calls for a rebuild, committed or not.
 */
void
on_commit_note_alter(Oid relid)
{
	TempTable *table;
	char relkind;

	if (dlist_is_empty(&temp_tables))
		return;
	relkind = get_rel_relkind(relid);
	table = temp_tables_find(relkind == RELKIND_INDEX ? IndexGetRelation(relid, true) : relid);
	if (table != NULL)
		table->rebuilt = false;
	else if (relkind != '\0' && isTempToastNamespace(get_rel_namespace(relid)))
		on_commit_distrust_all();
}

/* Called before a relation is dropped.  A table that loses an index, maybe its last, is rebuilt. */
void
on_commit_note_drop(Oid relid)
{
	TempTable *table;

	if (dlist_is_empty(&temp_tables) || get_rel_relkind(relid) != RELKIND_INDEX)
		return;
	table = temp_tables_find(IndexGetRelation(relid, true));
	if (table != NULL)
		table->rebuilt = false;
}

/*
 * Called for each new temporary relation.  An index whose builds can differ has all
 * tables rebuilt: its row in pg_index, which names its own, is not there yet.
 */
void
on_commit_note_create(Relation rel)
{
	if (rel->rd_rel->relkind == RELKIND_INDEX && !vacant_form_is_fixed(rel->rd_rel->relam))
		on_commit_distrust_all();
}

/*
 * Is the heap surely empty?  We ask the file system, which no way of writing
 * can bypass.  Opening the table would cost more, and its exclusive lock would
 * assign an XID and write WAL.
 */
static bool
heap_is_empty(Oid relid, FormData_pg_class *form)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	BlockNumber nblocks;

	if (!HeapTupleIsValid(tuple))
		return false;
	memcpy(form, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
	ReleaseSysCache(tuple);
	return form->relkind == RELKIND_PARTITIONED_TABLE ||
		   (form->relam == HEAP_TABLE_AM_OID &&
			files_fork_size(files_locator(form), ProcNumberForTempRelations(), MAIN_FORKNUM,
							&nblocks) &&
			nblocks == 0);
}

/* Would emptying the table change nothing?  If so, its pg_class row is left in "form". */
static bool
table_is_clean(const TempTable *table, FormData_pg_class *form)
{
	FormData_pg_class toast;

	if (!table->rebuilt || !heap_is_empty(table->relid, form))
		return false;

	/* A rebuild resets these. */
	if (form->relpages != table->relpages || form->reltuples != table->reltuples)
		return false;

	/* A row that proves too big has been toasted by then, so the heap does not tell all. */
	return !OidIsValid(form->reltoastrelid) || heap_is_empty(form->reltoastrelid, &toast);
}

/* Can a later emptying be left out?  forget_plans() must be able to go by relhasindex. */
static bool
rebuilds_are_alike(Relation table)
{
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;
	bool alike = indexes != NIL || !table->rd_rel->relhasindex;

	foreach(cell, indexes)
	{
		Relation index = RelationIdGetRelation(lfirst_oid(cell));

		alike = alike && vacant_form_is_fixed(index->rd_rel->relam);
		RelationClose(index);
	}
	list_free(indexes);
	return alike;
}

/*
 * Building an index ends in index_update_stats(), which has the session's plans
 * for the table made anew.  Without that, one made while the table was empty
 * would be kept for a full one.  No other session has such plans, and telling
 * them would write WAL.
 */
static void
forget_plans(const FormData_pg_class *form)
{
	SharedInvalidationMessage message = {
		.rc = {.id = SHAREDINVALRELCACHE_ID, .dbId = MyDatabaseId, .relId = form->oid}};

	if (form->relhasindex && form->relkind != RELKIND_PARTITIONED_TABLE)
		LocalExecuteInvalidationMessage(&message);
}

/* Called before VACUUM, which can take a heap's last pages and leave its indexes theirs. */
void
on_commit_before_vacuum(void)
{
	dlist_iter iter;
	FormData_pg_class form;

	dlist_foreach(iter, &temp_tables)
		TABLE_AT(iter)->rebuilt = table_is_clean(TABLE_AT(iter), &form);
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
	dlist_iter iter;
	const char *doubt = NULL;

	dlist_foreach(iter, &temp_tables)
	{
		const TempTable *table = TABLE_AT(iter);
		HeapTuple tuple;
		Form_pg_class form;

		if (table->dropped)
			continue;
		if (table->action_unknown)
		{
			doubt = REASON_ACTION_UNKNOWN;
			break;
		}
		tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table->relid));
		if (!HeapTupleIsValid(tuple))
		{
			doubt = REASON_DROPPED_BY_OTHER;
			break;
		}
		form = (Form_pg_class) GETSTRUCT(tuple);
		if (form->relhastriggers || form->relkind == RELKIND_PARTITIONED_TABLE)
			with_keys = lappend(with_keys, table_open(table->relid, AccessShareLock));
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
	dlist_iter iter;

	dlist_foreach(iter, &temp_tables)
	{
		TempTable *table = TABLE_AT(iter);
		bool sound = table->rebuilt;
		FormData_pg_class form;
		Relation rel;

		if (table->dropped)
			continue;
		if (table_is_clean(table, &form))
		{
			forget_plans(&form);
			tally->counts.skipped++;
			continue;
		}
		table->rebuilt = false;
		rel = table_open(table->relid, AccessExclusiveLock);
		table->relpages = rel->rd_rel->relpages;
		table->reltuples = rel->rd_rel->reltuples;
		truncate_table(rel, sound, tally);
		table->rebuilt = rebuilds_are_alike(rel);
		table_close(rel, NoLock);
	}
}

/*
 * Empty the ON COMMIT DELETE ROWS tables that need it, in the server's stead.
 *
 * Called before a commit that touched temporary objects, but never before
 * PREPARE: the flag that we clear is what forbids preparing such a transaction.
 * If later code sets it again the server repeats the work, which is harmless.
 */
void
on_commit_empty_tables(void)
{
	Tally tally;
	const char *doubt;

	Assert((MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE) != 0);
	if (dlist_is_empty(&temp_tables) || !path_is_active(PATH_TEMP) || IsInParallelMode())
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
