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
#include "access/xloginsert.h"
#include "catalog/storage.h"
#include "catalog/storage_xlog.h"
#include "storage/predicate.h"

#include "relfile/renew.h"
#include "relfile/sketch.h"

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
 * A sketch's TOAST table may be one too.
 */
List *
parts_open(Relation table)
{
	Oid toast_oid = table->rd_rel->reltoastrelid;
	Relation toast = NULL;
	List *parts;

	if (OidIsValid(toast_oid))
		toast = is_sketch(table) ? sketch_open(toast_oid, AccessExclusiveLock)
								 : table_open(toast_oid, AccessExclusiveLock);
	parts = append_indexes(list_make1(table), table);
	return toast == NULL ? parts : append_indexes(lappend(parts, toast), toast);
}

/* The locks stay, and the table itself stays open. */
void
parts_close(List *parts)
{
	ListCell *cell;

	for_each_from(cell, parts, 1)
		sketch_close(lfirst(cell));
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

static void
store_estimates(Form_pg_class form, Estimates estimates)
{
	form->relpages = estimates.pages;
	form->reltuples = estimates.tuples;
	ClassAllFrozen(form) = estimates.all_frozen;
	form->relallvisible = estimates.all_visible;
}

/*
 * Write a new version of a pg_class row, as RelationSetNewRelfilenumber() does, but
 * leave the relation its file.  A heap must hold no row of another transaction,
 * since its horizons advance.  The caller makes the row visible.
 */
void
renew_catalog_row(RowWriter *writer, Oid relid, Estimates estimates)
{
	HeapTuple row;
	ItemPointerData place;
	Form_pg_class form;

	if (writer->catalog == NULL)
	{
		writer->oldest_multi = GetOldestMultiXactId();
		writer->catalog = table_open(RelationRelationId, RowExclusiveLock);
		writer->indexes = CatalogOpenIndexes(writer->catalog);
	}
	row = SearchSysCacheLockedCopy1(RELOID, ObjectIdGetDatum(relid));
	if (!HeapTupleIsValid(row))
		elog(ERROR, "could not find tuple for relation %u", relid);
	place = row->t_self;
	form = (Form_pg_class) GETSTRUCT(row);
	if (form->relkind != RELKIND_SEQUENCE)
		store_estimates(form, estimates);
	if (RELKIND_HAS_TABLE_AM(form->relkind))
	{
		form->relfrozenxid = RecentXmin;
		form->relminmxid = writer->oldest_multi;
	}
	CatalogTupleUpdateWithInfo(writer->catalog, &place, row, writer->indexes);
	UnlockTuple(writer->catalog, &place, InplaceUpdateTupleLock);
	heap_freetuple(row);
}

/* The writer can be used again afterwards. */
void
renew_close_writer(RowWriter *writer)
{
	if (writer->catalog == NULL)
		return;
	CatalogCloseIndexes(writer->indexes);
	table_close(writer->catalog, RowExclusiveLock);
	writer->catalog = NULL;
}

/* As FlushRelationBuffers(), which would read the whole pool for a page or two. */
static void
flush_pages(Relation rel)
{
	if (RelationUsesLocalBuffers(rel))
	{
		FlushRelationBuffers(rel);
		return;
	}
	for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
	{
		BlockNumber nblocks =
			smgrexists(RelationGetSmgr(rel), fork) ? smgrnblocks(RelationGetSmgr(rel), fork) : 0;

		for (BlockNumber block = 0; block < nblocks; block++)
		{
			Buffer buffer = ReadBufferWithoutRelcache(rel->rd_locator, fork, block, RBM_NORMAL,
													  NULL, RelationIsPermanent(rel));

			LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
			FlushOneBuffer(buffer);
			UnlockReleaseBuffer(buffer);
		}
	}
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

	/* Under wal_level = minimal the copy writes no WAL, and no commit syncs an unlogged file. */
	if (fork == INIT_FORKNUM && !XLogIsNeeded())
		log_newpage_range(rel, fork, 0, smgrnblocks(RelationGetSmgr(rel), fork), false);
}

/*
 * Move one part to a new file, with its contents and its estimates.  A heap must
 * hold no row of another transaction, since its horizons advance.
 */
void
renew_file(Relation rel)
{
	RelFileLocator old = rel->rd_locator;
	Estimates estimates = estimates_of(rel);

	flush_pages(rel);
	RelationSetNewRelfilenumber(rel, rel->rd_rel->relpersistence);
	for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
		copy_fork(rel, old, fork);
	if (!estimates_equal(estimates, estimates_unknown()))
	{
		RowWriter writer = {0};

		renew_catalog_row(&writer, RelationGetRelid(rel), estimates);
		renew_close_writer(&writer);
		CommandCounterIncrement();
	}
}
