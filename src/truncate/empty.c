/*
 * empty.c
 *		Leaving alone the files of a TRUNCATE's tables and sequences that hold nothing.
 *
 * A table keeps its files only if each of its parts is as good as new, and
 * rebuilding its indexes would change nothing and raise no error.  It keeps all
 * of them or none.  The rest of what replacing them involves is still done: the
 * locks, the conflicts of serializable transactions, the rows of pg_class and the
 * count of scans.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/partition.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/resowner.h"

#include "relfile/relfile.h"
#include "relfile/renew.h"
#include "truncate/empty.h"
#include "truncate/kept.h"
#include "truncate/run.h"
#include "truncate/running.h"
#include "truncate/watch.h"

#define REASON_USED_FILES "an empty table has files that are not as good as new"

/* A built-in one counts too if someone has changed who may execute it. */
static bool
is_user_function(Oid function, void *context)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool is_plain;

	if (!HeapTupleIsValid(row))
		return true;
	is_plain = function < FirstNormalObjectId && heap_attisnull(row, Anum_pg_proc_proacl, NULL);
	ReleaseSysCache(row);
	return !is_plain;
}

/* A domain's constraints can call anything. */
static bool
calls_user_function(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_user_function, NULL) ||
			expression_tree_walker(node, calls_user_function, NULL));
}

/*
 * A rebuild simplifies the index's expressions, which can run the functions in
 * them or fail.  We read them as stored, since the cached form is simplified too.
 */
static bool
rebuild_runs_user_code(Relation index)
{
	const AttrNumber columns[] = {Anum_pg_index_indexprs, Anum_pg_index_indpred};

	for (size_t i = 0; i < lengthof(columns); i++)
	{
		bool is_null;
		Datum tree = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, columns[i], &is_null);

		if (!is_null && calls_user_function(stringToNode(TextDatumGetCString(tree)), NULL))
			return true;
	}
	return false;
}

/* Has its library changed since the collation was made?  The first use in a session warns. */
static bool
collation_has_changed(Oid collation)
{
	LOCAL_FCINFO(call, 1);
	HeapTuple row = SearchSysCache1(COLLOID, ObjectIdGetDatum(collation));
	Datum recorded;
	Datum actual;
	bool is_null;
	bool changed = false;

	if (!HeapTupleIsValid(row))
		return true;
	recorded = SysCacheGetAttr(COLLOID, row, Anum_pg_collation_collversion, &is_null);
	if (!is_null)
	{
		InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
		call->args[0] = (NullableDatum){.value = ObjectIdGetDatum(collation)};
		actual = pg_collation_actual_version(call);
		changed =
			call->isnull || strcmp(TextDatumGetCString(recorded), TextDatumGetCString(actual)) != 0;
	}
	ReleaseSysCache(row);
	return changed;
}

/* Besides emptying the index, would reindex_index() do anything or fail? */
static const char *
check_rebuild(Relation index)
{
	const FormData_pg_index *form = index->rd_index;

	if (!form->indisvalid || !form->indisready || form->indcheckxmin)
		return "an empty table has an index that is not usable by all";
	if (index->rd_refcnt != 1)
		return "an empty table has an index that is in use";
	if (rebuild_runs_user_code(index))
		return "an empty table has an index that calls a user's function";
	for (int i = 0; i < form->indnkeyatts; i++)
	{
		if (OidIsValid(index->rd_indcollation[i]) &&
			collation_has_changed(index->rd_indcollation[i]))
			return "an empty table has an index whose collation has changed";
	}
	return NULL;
}

/* Why must a part of a table with an empty heap be emptied?  NULL if it need not. */
static const char *
check_part(Relation part, bool in_place)
{
	bool is_index = part->rd_rel->relkind == RELKIND_INDEX;
	BlockNumber nblocks = 0;

	if (is_index && !vacant_index(part, &nblocks))
		return "an empty table has an index that is not known to be empty";
	if (part->rd_rel->relkind == RELKIND_TOASTVALUE && !vacant_heap(part))
		return REASON_USED_FILES;

	/* In place the maps stay, no expression is looked at and pg_index is not written. */
	if (in_place)
		return truncate_would_keep_estimates(part, nblocks) ? NULL : REASON_USED_FILES;
	if (!vacant_other_forks(part))
		return REASON_USED_FILES;
	return is_index ? check_rebuild(part) : NULL;
}

/* A query or COPY that has begun could route rows to it, unseen. */
static bool
ancestor_is_in_use(Relation partition)
{
	List *ancestors = get_partition_ancestors(RelationGetRelid(partition));
	ListCell *cell;
	bool in_use = false;

	foreach(cell, ancestors)
	{
		Relation ancestor;

		if (!CheckRelationOidLockedByMe(lfirst_oid(cell), RowExclusiveLock, true))
			continue;
		ancestor = relation_open(lfirst_oid(cell), NoLock);
		in_use = in_use || running_table_has_other_use(ancestor);
		relation_close(ancestor, NoLock);
	}
	list_free(ancestors);
	return in_use;
}

/* Is there a reason, whatever its files hold, to give an old table new ones? */
static const char *
check_circumstances(Relation table)
{
	if (IsSystemRelation(table))
		return "an empty table is a system catalog";
	if (has_file_from_this_transaction(table) || kept_at_any_level(table))
		return "an empty table has files from an outer subtransaction";
	if (compat_rebuild_sets_checkxmin())
		return "old_snapshot_threshold is set";
	if (table->rd_rel->relispartition && ancestor_is_in_use(table))
		return "an empty partition's parent is in use";
	return run_is_open() ? NULL : watch_blind_spot();
}

/*
 * A commit that removes files is flushed whatever synchronous_commit says, and
 * even if the transaction wrote no other WAL.
 */
static void
commit_as_if_replaced(const FormData_pg_class *form)
{
	if (form->relpersistence != RELPERSISTENCE_TEMP)
		ForceSyncCommit();
}

/*
 * What renew_table() does before it locks any other part, but for the file.  We may
 * have to wait for the row, and must then hold no more than the server would.  If
 * the table gets new files after all, that only does this again.
 */
static void
begin_as_if_renewing(Relation table, RowWriter *rows)
{
	/* Even a table that holds nothing can have been read. */
	CheckTableForSerializableConflictIn(table);
	renew_catalog_row(rows, RelationGetRelid(table), estimates_unknown());
}

/* The rest of it. */
static void
act_as_if_renewed(Relation table, const List *parts, RowWriter *rows)
{
	ListCell *cell;

	commit_as_if_replaced(table->rd_rel);
	kept_remember(table);
	if (watch_blind_spot() != NULL)
		run_put_off_tables();

	foreach(cell, parts)
	{
		Relation part = lfirst(cell);
		bool is_heap = part->rd_rel->relkind != RELKIND_INDEX;

		if (is_heap)
			LockRelationOid(RelationGetRelid(part), ShareLock);
		else
			TransferPredicateLocksToHeapRelation(part);

		/* An index has no horizons to advance, and no rights whose GRANT would wait for its row. */
		if (is_heap ? part != table : !estimates_equal(estimates_of(part), estimates_unknown()))
			renew_catalog_row(rows, RelationGetRelid(part), estimates_unknown());
	}
}

/* Each index build would have scanned its heap. */
static void
count_scans(const List *parts)
{
	Relation heap = linitial(parts);
	ListCell *cell;

	foreach(cell, parts)
	{
		Relation part = lfirst(cell);

		if (part->rd_rel->relkind != RELKIND_INDEX)
			heap = part;
		else
			pgstat_count_heap_scan(heap);
	}
}

/*
 * Truncate a table by leaving it as it is, or return false.  in_place says that the
 * server would reuse its files, and not replace them.  Either way it may have a new
 * row in pg_class, which the caller makes visible.
 */
bool
empty_keep_table(Relation table, bool in_place, RowWriter *rows, Tally *tally)
{
	const char *doubt;
	List *parts = NIL;
	ListCell *cell;

	if (!vacant_heap(table))
		return false;

	doubt = in_place ? NULL : check_circumstances(table);
	if (doubt == NULL)
	{
		if (!in_place)
			begin_as_if_renewing(table, rows);
		parts = parts_open(table);
	}
	foreach(cell, parts)
	{
		doubt = check_part(lfirst(cell), in_place);
		if (doubt != NULL)
			break;
	}

	if (doubt == NULL)
	{
		/* Either way, every session discards its plans. */
		if (in_place)
			CacheInvalidateRelcache(table);
		else
			act_as_if_renewed(table, parts, rows);
		count_scans(parts);
		tally->counts.skipped++;
		tally->counts.relations += list_length(parts);
	}
	else if (!in_place)
		tally_fallback(tally, doubt);
	parts_close(parts);
	return doubt == NULL;
}

/* A new file comes with a new pg_class row, so most sequences need not be opened to tell. */
static bool
sequence_has_new_file(HeapTuple row)
{
	Relation sequence;
	bool is_new;

	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)))
		return false;
	sequence = relation_open(((Form_pg_class) GETSTRUCT(row))->oid, NoLock);
	is_new = has_new_file(sequence);
	relation_close(sequence, NoLock);
	return is_new;
}

/* As lock_and_open_sequence(), whose lock outlives a rollback to a savepoint. */
static void
lock_as_if_restarted(Oid sequence)
{
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = TopTransactionResourceOwner;
	LockRelationOid(sequence, RowExclusiveLock);
	CurrentResourceOwner = owner;
}

/*
 * Restart a sequence by leaving it as it is, or return false.  A rollback must
 * undo the nextval() calls that follow, so its file must be new already, or
 * become so before any can.
 */
bool
empty_keep_sequence(Oid relid, RowWriter *rows, Tally *tally)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	const FormData_pg_class *form;
	bool is_new;
	bool keep;

	if (!HeapTupleIsValid(row))
		return false;
	form = (Form_pg_class) GETSTRUCT(row);
	is_new = sequence_has_new_file(row);
	keep = (is_new || run_is_open()) && vacant_sequence(form);
	if (keep)
	{
		commit_as_if_replaced(form);
		if (!is_new)
			run_put_off_restart(relid);
		lock_as_if_restarted(relid);
		renew_catalog_row(rows, relid, estimates_unknown());
		tally->counts.relations++;
	}
	ReleaseSysCache(row);
	return keep;
}
