/*
 * renew.c
 *		Giving relations new files and new catalog rows, which a rollback takes away.
 *
 * Everything here is transactional: the old file is not written to, and goes
 * only at commit.  The caller holds the table's AccessExclusiveLock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/storage.h"
#include "catalog/storage_xlog.h"
#include "storage/predicate.h"

#include "storage/renew.h"
#include "storage/vacant.h"

static List *
append_indexes(List *parts, Relation heap)
{
	List *indexes = RelationGetIndexList(heap);
	ListCell *cell;

	foreach(cell, indexes)
		parts = lappend(parts, relation_open(lfirst_oid(cell), AccessExclusiveLock));
	list_free(indexes);
	return parts;
}

/*
 * A table's "parts" are the relations that TRUNCATE empties for it.  Open and
 * lock them, in this order: the table, its indexes, TOAST, TOAST's indexes.
 */
List *
parts_open(Relation table)
{
	Oid toast_oid = table->rd_rel->reltoastrelid;
	Relation toast = OidIsValid(toast_oid) ? table_open(toast_oid, AccessExclusiveLock) : NULL;
	List *parts = append_indexes(list_make1(table), table);

	return toast == NULL ? parts : append_indexes(lappend(parts, toast), toast);
}

/* The locks stay, and the table itself stays open. */
void
parts_close(List *parts)
{
	ListCell *cell;

	for_each_from(cell, parts, 1)
		relation_close(lfirst(cell), NoLock);
	list_free(parts);
}

/*
 * Give every part an empty file, as ExecuteTruncateGuts() does for an old table.
 * Returns about how many files were replaced.
 */
int
renew_table(Relation table)
{
	ReindexParams defaults = {0};
	int files = 1;

	CheckTableForSerializableConflictIn(table);
	RelationSetNewRelfilenumber(table, table->rd_rel->relpersistence);
	if (OidIsValid(table->rd_rel->reltoastrelid))
	{
		Relation toast = table_open(table->rd_rel->reltoastrelid, AccessExclusiveLock);

		RelationSetNewRelfilenumber(toast, toast->rd_rel->relpersistence);
		table_close(toast, NoLock);
		files += 2;
	}
	files += list_length(RelationGetIndexList(table));
	(void) reindex_relation(NULL, RelationGetRelid(table), REINDEX_REL_PROCESS_TOAST, &defaults);
	return files;
}

/*
 * Write a new version of a relation's pg_class row, as RelationSetNewRelfilenumber()
 * does, but leave it its file.  The horizons, relfrozenxid and relminmxid, may
 * advance only for an empty heap.  The caller makes the row visible.
 */
void
renew_catalog_row(Relation rel, Estimates estimates, bool advance_horizons)
{
	MultiXactId oldest_multi = advance_horizons ? GetOldestMultiXactId() : InvalidMultiXactId;
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheLockedCopy1(RELOID, ObjectIdGetDatum(RelationGetRelid(rel)));
	ItemPointerData place;
	Form_pg_class form;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", RelationGetRelid(rel));
	place = row->t_self;
	form = (Form_pg_class) GETSTRUCT(row);
	form->relpages = estimates.pages;
	form->reltuples = estimates.tuples;
	ClassAllFrozen(form) = estimates.all_frozen;
	form->relallvisible = estimates.all_visible;
	if (advance_horizons)
	{
		form->relfrozenxid = RecentXmin;
		form->relminmxid = oldest_multi;
	}
	CatalogTupleUpdate(catalog, &place, row);
	UnlockTuple(catalog, &place, InplaceUpdateTupleLock);
	heap_freetuple(row);
	table_close(catalog, RowExclusiveLock);
}

/* Flushing reads the whole pool, so it pays to know when the files are up to date. */
static bool
may_have_dirty_pages(Relation rel)
{
	BlockNumber nblocks;

	if (rel->rd_rel->relkind != RELKIND_INDEX)
		return !vacant_heap(rel);
	return rel->rd_rel->relam != BTREE_AM_OID || !vacant_index(rel, &nblocks);
}

/* Fill a fork of a relation's new file from the old one, by the protocol of index_copy_data(). */
static void
copy_fork(Relation rel, RelFileLocator old, ForkNumber fork)
{
	SMgrRelation source = smgropen(old, rel->rd_backend);

	if (!smgrexists(source, fork) || smgrnblocks(source, fork) == 0)
		return;
	if (fork != MAIN_FORKNUM)
	{
		smgrcreate(RelationGetSmgr(rel), fork, false);
		if (RelationIsPermanent(rel) || fork == INIT_FORKNUM)
			log_smgrcreate(&rel->rd_locator, fork);
	}
	RelationCopyStorage(source, RelationGetSmgr(rel), fork, rel->rd_rel->relpersistence);
}

/*
 * Move one part to a new file, and keep its estimates.  A heap must hold no row
 * of another transaction, since its horizons advance.
 *
 * Without its contents, the part must next be emptied in place.  It then takes
 * along only its free space map, of which that would leave a stump.
 */
void
renew_file(Relation rel, bool with_contents)
{
	RelFileLocator old = rel->rd_locator;
	Estimates estimates = estimates_of(rel);

	if (with_contents ? may_have_dirty_pages(rel) : smgrexists(RelationGetSmgr(rel), FSM_FORKNUM))
		FlushRelationBuffers(rel);
	RelationSetNewRelfilenumber(rel, rel->rd_rel->relpersistence);
	for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
	{
		if (with_contents || fork == FSM_FORKNUM)
			copy_fork(rel, old, fork);
	}
	if (!estimates_equal(estimates, estimates_unknown()))
	{
		renew_catalog_row(rel, estimates, false);
		CommandCounterIncrement();
	}
}
