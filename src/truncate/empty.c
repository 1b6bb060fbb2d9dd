/*
 * empty.c
 *		Leaving alone the files of a TRUNCATE's tables and sequences that hold nothing.
 *
 * A table keeps its files only if each of its parts is as good as new, and
 * rebuilding its indexes would change nothing and raise no error.  It keeps all
 * of them or none.  The rest of what replacing them involves is still done: the
 * conflicts of serializable transactions, a stale row of pg_class and the flush
 * of the commit.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/catalog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "storage/predicate.h"
#include "utils/builtins.h"
#include "utils/resowner.h"

#include "truncate/internal.h"

/* On a kept table's other parts.  README.md says why it is enough. */
#define PART_LOCK ShareUpdateExclusiveLock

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
		return REASON_INDEX_UNUSABLE;
	if (index->rd_refcnt != 1)
		return REASON_INDEX_IN_USE;
	if (rebuild_runs_user_code(index))
		return REASON_INDEX_FUNCTION;
	for (int i = 0; i < form->indnkeyatts; i++)
	{
		if (OidIsValid(index->rd_indcollation[i]) &&
			collation_has_changed(index->rd_indcollation[i]))
			return REASON_INDEX_COLLATION;
	}
	return NULL;
}

static bool
fork_has_size(Relation rel, ForkNumber fork, BlockNumber expected)
{
	BlockNumber nblocks;

	return files_fork_size(rel->rd_locator, rel->rd_backend, fork, &nblocks) && nblocks == expected;
}

/*
 * Is it without the maps that VACUUM or bulk loading leave behind?  And has an
 * unlogged heap the fork by which recovery knows to empty it?
 */
static bool
other_forks_are_as_new(Relation rel)
{
	/* A B-tree gets its map from VACUUM, after which only a temporary one is cut in place. */
	if (rel->rd_rel->relam == BTREE_AM_OID && !RelationUsesLocalBuffers(rel))
		return true;
	if (!fork_has_size(rel, FSM_FORKNUM, InvalidBlockNumber))
		return false;
	return rel->rd_rel->relkind == RELKIND_INDEX ||
		   (fork_has_size(rel, VISIBILITYMAP_FORKNUM, InvalidBlockNumber) &&
			(rel->rd_rel->relpersistence != RELPERSISTENCE_UNLOGGED ||
			 fork_has_size(rel, INIT_FORKNUM, 0)));
}

/* Why must a part of a table with an empty heap be emptied?  NULL if it need not. */
static const char *
check_part(Relation part, bool in_place)
{
	bool is_index = part->rd_rel->relkind == RELKIND_INDEX;
	BlockNumber nblocks = 0;

	if (is_index && !vacant_index(part, &nblocks))
		return REASON_INDEX_UNKNOWN;
	if (part->rd_rel->relkind == RELKIND_TOASTVALUE && !vacant_heap(part))
		return REASON_USED_FILES;

	/* In place the maps stay, no expression is looked at and pg_index is not written. */
	if (in_place)
		return truncate_would_keep_estimates(part, nblocks) ? NULL : REASON_USED_FILES;
	if (!other_forks_are_as_new(part))
		return REASON_USED_FILES;
	return is_index ? check_rebuild(part) : NULL;
}

/* Is there a reason, whatever its files hold, to give an old table new ones? */
static const char *
check_circumstances(Relation table, bool inside_alter_table)
{
	if (IsSystemRelation(table))
		return REASON_CATALOG;
	if (compat_rebuild_sets_checkxmin())
		return REASON_OLD_SNAPSHOT;

	/* In these two a move to another tablespace may leave a new heap with old indexes. */
	if (has_file_from_this_transaction(table))
		return REASON_OUTER_FILES;
	return inside_alter_table ? REASON_INSIDE_ALTER : NULL;
}

/*
 * Replacing a file takes an XID, which the record for logical decoding needs.  And
 * a commit that removes files is flushed whatever synchronous_commit says.
 */
static void
commit_as_if_replaced(const FormData_pg_class *form)
{
	(void) GetCurrentTransactionId();
	if (form->relpersistence != RELPERSISTENCE_TEMP)
		ForceSyncCommit();
}

/* Do for the table's other parts what parts_renew() would, but for the files. */
static void
keep_old_files(Relation table, const List *parts)
{
	ListCell *cell;

	for_each_from(cell, parts, 1)
	{
		Relation part = lfirst(cell);

		if (part->rd_rel->relkind == RELKIND_INDEX)
			TransferPredicateLocksToHeapRelation(part);
		part_refresh_row(part);
	}
	commit_as_if_replaced(table->rd_rel);
	kept_add_table(table, list_length(parts));
}

/*
 * Truncate a table by leaving it as it is and return its number of parts, or return 0.
 * Either way it may have a new row in pg_class, which the caller makes visible.  The
 * caller also has a kept table's plans discarded.
 */
int
empty_keep_table(Relation table, bool inside_alter_table)
{
	bool in_place = has_new_file(table);
	const char *doubt;
	List *parts = NIL;
	int nparts;
	Tally tally;

	Assert(CheckRelationLockedByMe(table, AccessExclusiveLock, false));
	tally_begin(&tally);
	if (!vacant_heap(table))
		return 0;

	doubt = in_place ? NULL : check_circumstances(table, inside_alter_table);
	if (doubt == NULL && !in_place)
	{
		/* Even a table that holds nothing can have been read. */
		CheckTableForSerializableConflictIn(table);

		/* This may wait, and like the server we have then locked no other part. */
		part_refresh_row(table);
	}
	if (doubt == NULL && (parts = parts_try_open(table, PART_LOCK)) == NIL)
		doubt = REASON_PART_LOCKED;
	for (int i = 0; doubt == NULL && i < list_length(parts); i++)
		doubt = check_part(list_nth(parts, i), in_place);

	nparts = doubt == NULL ? list_length(parts) : 0;
	if (doubt == NULL && in_place)
		tally.counts = (Counters){.skipped = 1, .relations = nparts};
	else if (doubt == NULL)
		keep_old_files(table, parts);
	else if (!in_place)
		tally_fallback(&tally, doubt);
	tally_publish(&tally, PATH_EMPTY);

	/* The server's way takes stronger locks, and must not be raising these. */
	parts_close(parts, doubt == NULL ? NoLock : PART_LOCK);
	return nparts;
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
 * Restart a sequence of the table "owner" by leaving it as it is, or return false.
 * The caller has a kept sequence's plans discarded.
 */
bool
empty_keep_sequence(Oid relid, Oid owner)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool keep;

	if (!HeapTupleIsValid(row))
		return false;
	keep = sequence_is_untouched((Form_pg_class) GETSTRUCT(row));
	if (keep)
	{
		commit_as_if_replaced((Form_pg_class) GETSTRUCT(row));
		lock_as_if_restarted(relid);
		kept_add_sequence(relid, owner);
	}
	ReleaseSysCache(row);
	return keep;
}
