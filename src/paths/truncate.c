/*
 * truncate.c
 *		TRUNCATE of tables whose files are new in this subtransaction.
 *
 * The server empties such tables in place, since a rollback removes their
 * files anyway, and reads the whole pool for each file.  There is no hook
 * inside, so we run the statement ourselves.
 *
 * We do so only if every table is one that ExecuteTruncate() would empty in
 * place without an error, a trigger or a cascade.  The checks change nothing,
 * and they lock no table that this transaction has not locked already, so the
 * server can still take any statement from the start and raise its own errors.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam_xlog.h"
#include "access/relation.h"
#include "access/xloginsert.h"
#include "catalog/catalog.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "pgstat.h"
#include "utils/acl.h"

#include "paths/truncate.h"
#include "storage/truncate.h"

#define REASON_OLD_FILES "not every file is new in this subtransaction"

typedef struct Truncation
{
	List *tables; /* open, without duplicates, in the server's order */
	HTAB *seen;
	bool any_in_place; /* would the server empty at least one of them in place? */
} Truncation;

static bool
has_new_file(Relation rel)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	return rel->rd_createSubid == current || rel->rd_newRelfilelocatorSubid == current;
}

/*
 * The server asks only about the heap.  But ALTER TABLE SET TABLESPACE gives
 * the heap a new file and leaves the indexes theirs, and a rollback could not
 * restore those.  We stay out of that.
 */
static bool
indexes_have_new_files(Relation heap)
{
	List *indexes = RelationGetIndexList(heap);
	ListCell *cell;
	bool all_new = true;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessExclusiveLock);

		all_new = all_new && has_new_file(index);
		index_close(index, NoLock);
	}
	list_free(indexes);
	return all_new;
}

static bool
all_files_are_new(Relation table)
{
	bool all_new = has_new_file(table) && indexes_have_new_files(table);

	if (all_new && OidIsValid(table->rd_rel->reltoastrelid))
	{
		Relation toast = relation_open(table->rd_rel->reltoastrelid, AccessExclusiveLock);

		all_new = has_new_file(toast) && indexes_have_new_files(toast);
		relation_close(toast, NoLock);
	}
	return all_new;
}

/* Why must this table be left to the server?  NULL if it need not. */
static const char *
check_table(Relation table, bool with_children)
{
	Oid relid = RelationGetRelid(table);
	bool partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	const TriggerDesc *triggers = table->trigdesc;

	if ((partitioned ? !with_children : table->rd_rel->relkind != RELKIND_RELATION) ||
		IsSystemRelation(table) || RELATION_IS_OTHER_TEMP(table))
		return "a relation is not an ordinary table";
	if (pg_class_aclcheck(relid, GetUserId(), ACL_TRUNCATE) != ACLCHECK_OK)
		return "the user may not truncate a table";
	if (table->rd_refcnt != 1 || AfterTriggerPendingOnRel(relid))
		return "a table is in use";
	if (triggers != NULL &&
		(triggers->trig_truncate_before_statement || triggers->trig_truncate_after_statement))
		return "a table has TRUNCATE triggers";
	if (partitioned)
		return NULL;
	if (!is_plain_heap(table))
		return REASON_NOT_HEAP;
	return all_files_are_new(table) ? NULL : REASON_OLD_FILES;
}

static const char *
add_table(Truncation *truncation, Oid relid, bool with_children)
{
	Relation table;
	bool duplicate;

	/* Whoever gave it a new file holds this lock. */
	if (!OidIsValid(relid) || !CheckRelationOidLockedByMe(relid, AccessExclusiveLock, false))
		return REASON_OLD_FILES;
	(void) hash_search(truncation->seen, &relid, HASH_ENTER, &duplicate);
	if (duplicate)
		return NULL;

	table = relation_open(relid, NoLock);
	truncation->tables = lappend(truncation->tables, table);
	truncation->any_in_place |= table->rd_rel->relkind == RELKIND_RELATION && has_new_file(table);
	return check_table(table, with_children);
}

/* Stops at the first doubt, so that an error in looking up a name comes when the server's would. */
static const char *
add_named_tables(Truncation *truncation, const TruncateStmt *stmt)
{
	ListCell *cell;

	foreach(cell, stmt->relations)
	{
		const RangeVar *name = lfirst(cell);
		Oid relid = RangeVarGetRelid(name, NoLock, true);
		int known = list_length(truncation->tables);
		const char *doubt = add_table(truncation, relid, name->inh);
		List *family;
		ListCell *member;

		if (doubt != NULL)
			return doubt;

		/* The server does not expand a table that it has met before. */
		if (!name->inh || list_length(truncation->tables) == known || !has_subclass(relid))
			continue;
		family = find_all_inheritors(relid, NoLock, NULL);
		foreach(member, family)
		{
			doubt = add_table(truncation, lfirst_oid(member), true);
			if (doubt != NULL)
				return doubt;
		}
		list_free(family);
	}
	return NULL;
}

/* Does a table outside the statement refer to one inside it? */
static bool
is_referenced_from_outside(List *tables, DropBehavior behavior)
{
	List *with_keys = NIL;
	ListCell *cell;

	/*
	 * heap_truncate_check_FKs() passes over tables without triggers.  CASCADE does
	 * not, and so it also follows keys that have none, such as NOT ENFORCED ones.
	 */
	foreach(cell, tables)
	{
		Relation table = lfirst(cell);

		if (behavior == DROP_CASCADE || table->rd_rel->relhastriggers ||
			table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
			with_keys = lappend_oid(with_keys, RelationGetRelid(table));
	}
	return with_keys != NIL && heap_truncate_find_FKs(with_keys) != NIL;
}

static const char *
check_statement(Truncation *truncation, const TruncateStmt *stmt)
{
	const char *doubt = add_named_tables(truncation, stmt);

	if (doubt != NULL)
		return doubt;

	/* Libraries loaded before us would never see the statement. */
	if (!fastdrop_loaded_first)
		return REASON_NOT_FIRST;
	if (stmt->restart_seqs)
		return "the statement has RESTART IDENTITY";
	if (is_referenced_from_outside(truncation->tables, stmt->behavior))
		return "a table is referenced by one that is not named";
	return NULL;
}

/* The record from which logical decoding learns of the statement. */
static void
log_for_decoding(List *tables, DropBehavior behavior)
{
	xl_heap_truncate record;
	Oid *relids = palloc(list_length(tables) * sizeof(Oid));
	ListCell *cell;

	memset(&record, 0, sizeof(record));
	record.dbId = MyDatabaseId;
	record.flags = behavior == DROP_CASCADE ? XLH_TRUNCATE_CASCADE : 0;
	foreach(cell, tables)
	{
		Relation table = lfirst(cell);

		if (RelationIsLogicallyLogged(table))
			relids[record.nrelids++] = RelationGetRelid(table);
	}
	if (record.nrelids > 0)
	{
		XLogBeginInsert();
		XLogRegisterData((char *) &record, SizeOfHeapTruncate);
		XLogRegisterData((char *) relids, record.nrelids * sizeof(Oid));
		XLogSetRecordFlags(XLOG_INCLUDE_ORIGIN);
		(void) XLogInsert(RM_HEAP_ID, XLOG_HEAP_TRUNCATE);
	}
	pfree(relids);
}

static void
execute(List *tables, DropBehavior behavior)
{
	ListCell *cell;
	Tally tally;

	/* A security module may still refuse, and must do so before anything is lost. */
	foreach(cell, tables)
		InvokeObjectTruncateHook(RelationGetRelid((Relation) lfirst(cell)));

	tally_begin(&tally);
	foreach(cell, tables)
	{
		Relation table = lfirst(cell);

		if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
			continue;
		truncate_table(table, false, &tally);
		pgstat_count_truncate(table);
	}
	log_for_decoding(tables, behavior);
	tally_publish(&tally, PATH_TRUNCATE);
}

/* Run the statement and return true, or return false having changed nothing. */
bool
truncate_statement(const UtilityCall *call)
{
	const TruncateStmt *stmt = castNode(TruncateStmt, call->pstmt->utilityStmt);
	HASHCTL spec = {.keysize = sizeof(Oid), .entrysize = sizeof(Oid), .hcxt = CurrentMemoryContext};
	Truncation truncation = {0};
	const char *doubt;
	ListCell *cell;

	/* standard_ProcessUtility() refuses TRUNCATE in these states. */
	if (!path_is_active(PATH_TRUNCATE) || XactReadOnly || IsInParallelMode() ||
		RecoveryInProgress())
		return false;

	truncation.seen = hash_create("pg_fastdrop truncate", list_length(stmt->relations), &spec,
								  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	doubt = check_statement(&truncation, stmt);
	hash_destroy(truncation.seen);

	if (doubt == NULL)
		execute(truncation.tables, stmt->behavior);
	else if (truncation.any_in_place)
		count_fallback(PATH_TRUNCATE, doubt);

	foreach(cell, truncation.tables)
		relation_close(lfirst(cell), NoLock);
	list_free(truncation.tables);

	if (doubt == NULL)
		CommandCounterIncrement();
	return doubt == NULL;
}

void
truncate_before_utility(const UtilityCall *call)
{
}

void
truncate_install(void)
{
}
