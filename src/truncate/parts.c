/*
 * parts.c
 *		A table's parts: their locks, their files and their rows in pg_class.
 *
 * The parts are the relations that TRUNCATE empties for a table: the heap, its
 * indexes, its TOAST table and that one's indexes.  A rollback undoes all that
 * is done here.  The caller holds the table's AccessExclusiveLock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "commands/vacuum.h"
#include "postmaster/autovacuum.h"
#include "storage/predicate.h"

#include "drop/drop.h"
#include "truncate/internal.h"

/*
 * Open and lock a table's parts, of which the table is the first.  Returns NIL,
 * with no new lock, if that would have to wait.
 */
List *
parts_try_open(Relation table, LOCKMODE mode)
{
	List *parts = list_make1(table);

	Assert(CheckRelationLockedByMe(table, AccessExclusiveLock, false));
	for (int i = 0; i < list_length(parts); i++)
	{
		Relation part = list_nth(parts, i);
		List *relids = part->rd_index == NULL ? RelationGetIndexList(part) : NIL;
		ListCell *cell;

		if (OidIsValid(part->rd_rel->reltoastrelid))
			relids = lappend_oid(relids, part->rd_rel->reltoastrelid);
		foreach(cell, relids)
		{
			if (!ConditionalLockRelationOid(lfirst_oid(cell), mode))
			{
				parts_close(parts, mode);
				return NIL;
			}
			parts = lappend(parts, relation_open(lfirst_oid(cell), NoLock));
		}
		list_free(relids);
	}
	return parts;
}

/* Close all parts but the table itself, and release their locks unless given NoLock. */
void
parts_close(List *parts, LOCKMODE release)
{
	ListCell *cell;

	for_each_from(cell, parts, 1)
		relation_close(lfirst(cell), release);
	list_free(parts);
}

/* Give every part an empty file, as ExecuteTruncateGuts() does for an old table. */
void
parts_renew(Relation table)
{
	ReindexParams defaults = {0};
	int files = 1 + list_length(RelationGetIndexList(table));

	Assert(CheckRelationLockedByMe(table, AccessExclusiveLock, false));
	CheckTableForSerializableConflictIn(table);
	RelationSetNewRelfilenumber(table, table->rd_rel->relpersistence);
	if (OidIsValid(table->rd_rel->reltoastrelid))
	{
		Relation toast = table_open(table->rd_rel->reltoastrelid, AccessExclusiveLock);

		RelationSetNewRelfilenumber(toast, toast->rd_rel->relpersistence);
		table_close(toast, NoLock);
		files += 2;
	}
	(void) reindex_relation(NULL, RelationGetRelid(table), REINDEX_REL_PROCESS_TOAST, &defaults);
	drop_note_scheduled(2 * files);
}

/* Does pg_class tell the planner anything but "unknown", as it does for a new file? */
bool
part_has_estimates(Relation part)
{
	const FormData_pg_class *form = part->rd_rel;

	return form->reltuples >= 0 || form->relpages != 0 || ClassHasMapCounts(form);
}

/* Is a horizon older than VACUUM would leave it?  Nothing vacuums a temporary table. */
static bool
has_old_horizons(const FormData_pg_class *form)
{
	return TransactionIdIsNormal(form->relfrozenxid) &&
		   ((int32) (RecentXmin - form->relfrozenxid) >
				Min(vacuum_freeze_min_age, autovacuum_freeze_max_age / 2) ||
			(int32) (ReadNextMultiXactId() - form->relminmxid) >
				Min(vacuum_multixact_freeze_min_age, autovacuum_multixact_freeze_max_age / 2));
}

/*
 * If a part's row in pg_class is stale, write it as RelationSetNewRelfilenumber()
 * does, but for the file.  A heap must have no rows, or be about to lose them, since
 * its horizons advance.  The caller makes the row visible.
 */
void
part_refresh_row(Relation part)
{
	Relation catalog;
	HeapTuple row;
	ItemPointerData place;
	Form_pg_class form;

	if (!part_has_estimates(part) && !has_old_horizons(part->rd_rel))
		return;

	catalog = table_open(RelationRelationId, RowExclusiveLock);
	row = SearchSysCacheLockedCopy1(RELOID, ObjectIdGetDatum(RelationGetRelid(part)));
	if (!HeapTupleIsValid(row))
		elog(ERROR, "could not find tuple for relation %u", RelationGetRelid(part));
	place = row->t_self;
	form = (Form_pg_class) GETSTRUCT(row);
	form->relpages = 0;
	form->reltuples = -1;
	form->relallvisible = 0;
	ClassAllFrozen(form) = 0;
	if (RELKIND_HAS_TABLE_AM(form->relkind))
	{
		form->relfrozenxid = RecentXmin;
		form->relminmxid = GetOldestMultiXactId();
	}
	CatalogTupleUpdate(catalog, &place, row);
	UnlockTuple(catalog, &place, InplaceUpdateTupleLock);
	heap_freetuple(row);
	table_close(catalog, RowExclusiveLock);
}
