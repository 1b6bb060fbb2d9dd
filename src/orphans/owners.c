/*
 * owners.c
 *		Clearing the listed files that the catalogs know.
 *
 * The catalogs are read by heap scan, and the relation maps from their files.
 * RelidByRelfilenumber() would trust an index, and remembers its misses.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_database.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "compat/relmap.h"
#include "orphans/internal.h"
#include "relfile/relfile.h"

typedef struct Search
{
	const Listing *listing;
	HTAB *relations; /* the OIDs seen in pg_class, when we look for damage */
	const char *doubt;
} Search;

typedef void (*RowVisitor)(Search *search, HeapTuple row);

/* Visit the rows that a snapshot sees, or without one, all that anyone may see now or later. */
static void
scan_catalog(Search *search, Oid relid, Snapshot snapshot, RowVisitor visit)
{
	Relation catalog = table_open(relid, AccessShareLock);
	SnapshotData not_dead = {0};
	SysScanDesc scan;
	HeapTuple row;

	InitNonVacuumableSnapshot(not_dead, GlobalVisTestFor(catalog));
	scan = systable_beginscan(catalog, InvalidOid, false, snapshot != NULL ? snapshot : &not_dead,
							  0, NULL);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		visit(search, row);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* Where a row of pg_class has its files, as this transaction sees the relation maps. */
static RelFileLocator
locator_of(const FormData_pg_class *form)
{
	RelFileLocator locator = files_locator(form);

	if (!OidIsValid(form->relfilenode))
		LocatorNumber(locator) = RelationMapOidToFilenumber(form->oid, form->relisshared);
	return locator;
}

/*
 * Clear a relation's files.  Two tablespaces that lead to one folder would show each
 * other's files as orphans, so a number that is in use anywhere is removed nowhere.
 */
static void
clear_files(const Search *search, const FormData_pg_class *form, RelFileLocator locator)
{
	SuspectKind kind =
		form->relpersistence == RELPERSISTENCE_TEMP ? SUSPECT_TEMP_RELATION : SUSPECT_RELATION;
	ListCell *cell;

	foreach(cell, search->listing->tablespaces)
	{
		Suspect *suspect =
			listing_find(search->listing, kind, lfirst_oid(cell), LocatorNumber(locator));

		if (suspect == NULL)
			continue;
		if (lfirst_oid(cell) == LocatorTablespace(locator))
			suspect->cleared = true;
		else
			suspect->reason = "a relation in another tablespace has its number";
	}
}

/*
 * Clear every file that a version of a row of pg_class may stand for.  If our own
 * transaction has rebuilt a mapped catalog, only the map's file names the old one.
 */
static void
clear_relation(Search *search, HeapTuple row)
{
	const FormData_pg_class *form = (Form_pg_class) GETSTRUCT(row);
	RelFileLocator locator = locator_of(form);

	clear_files(search, form, locator);
	if (RELKIND_HAS_STORAGE(form->relkind) && !OidIsValid(form->relfilenode))
	{
		LocatorNumber(locator) = RelationMapOidToFilenumberForDatabase(
			GetDatabasePath(LocatorDatabase(locator), LocatorTablespace(locator)), form->oid);
		clear_files(search, form, locator);
	}
}

/* Clear the folders of a row of pg_database. */
static void
clear_database(Search *search, HeapTuple row)
{
	ListCell *cell;

	foreach(cell, search->listing->tablespaces)
	{
		Suspect *suspect = listing_find(search->listing, SUSPECT_DATABASE, lfirst_oid(cell),
										((Form_pg_database) GETSTRUCT(row))->oid);

		if (suspect != NULL)
			suspect->cleared = true;
	}
}

/*
 * Clear the files of a committed row of pg_class, and doubt the catalog if it has
 * none.  A crash takes a temporary table's files and leaves its row: that is no damage.
 */
static void
check_relation(Search *search, HeapTuple row)
{
	const FormData_pg_class *form = (Form_pg_class) GETSTRUCT(row);
	RelFileLocator locator = locator_of(form);
	const Suspect *files = listing_find(search->listing, SUSPECT_RELATION,
										LocatorTablespace(locator), LocatorNumber(locator));

	clear_files(search, form, locator);
	(void) hash_search(search->relations, &form->oid, HASH_ENTER, NULL);

	if (!RELKIND_HAS_STORAGE(form->relkind) || form->relpersistence == RELPERSISTENCE_TEMP)
		return;
	if (files != NULL && files->segments[MAIN_FORKNUM] > 0 &&
		files->segments[MAIN_FORKNUM] == files->segments_end[MAIN_FORKNUM])
		return;
	if (search->doubt == NULL && !files_may_exist(locator, INVALID_PROC_NUMBER))
		search->doubt =
			psprintf("relation \"%s\" (OID %u) lacks its file", NameStr(form->relname), form->oid);
}

/* Doubt the catalog if a row of pg_attribute has no relation. */
static void
check_column(Search *search, HeapTuple row)
{
	const FormData_pg_attribute *form = (Form_pg_attribute) GETSTRUCT(row);

	if (search->doubt == NULL &&
		hash_search(search->relations, &form->attrelid, HASH_FIND, NULL) == NULL)
		search->doubt = psprintf("relation %u has columns but no row in pg_class", form->attrelid);
}

/*
 * Clear what any row names, be it uncommitted, prepared or lately deleted.  This
 * proves nothing about the rest, since a file is made before its row.
 */
void
owners_clear_possible(const Listing *listing)
{
	Search search = {listing};

	PushActiveSnapshot(GetLatestSnapshot());
	RelationMapInvalidateAll();
	scan_catalog(&search, RelationRelationId, NULL, clear_relation);
	scan_catalog(&search, DatabaseRelationId, NULL, clear_database);
	PopActiveSnapshot();
}

/* Clear and check by the catalogs under one new snapshot.  Returns a doubt, or NULL. */
static const char *
read_committed_rows(const Listing *listing)
{
	HASHCTL layout = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Oid), .hcxt = CurrentMemoryContext};
	Search search = {listing, hash_create("pg_fastdrop relations", 1024, &layout,
										  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

	RelationMapInvalidateAll();
	scan_catalog(&search, RelationRelationId, snapshot, check_relation);
	scan_catalog(&search, AttributeRelationId, snapshot, check_column);
	scan_catalog(&search, DatabaseRelationId, snapshot, clear_database);
	UnregisterSnapshot(snapshot);
	hash_destroy(search.relations);
	return search.doubt;
}

/*
 * Clear what is named by the rows that are committed by now.  Returns a doubt if
 * the catalog looks damaged, for then an orphan may be the only copy of a table.
 */
const char *
owners_clear_committed(const Listing *listing)
{
	/* A standby has no file for an unlogged relation. */
	Assert(!RecoveryInProgress());

	/* A relation that is dropped during the scan can lack its file too, but not twice. */
	return read_committed_rows(listing) == NULL ? NULL : read_committed_rows(listing);
}
