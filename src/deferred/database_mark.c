/*
 * database_mark.c
 *		The mark on a database that waits to be removed, and that database's folders.
 *
 * The row in pg_database is the only record.  A marked one is invalid in the
 * server's sense, belongs to the bootstrap superuser, and has a name made of its
 * own OID and the time of the drop.  Only DROP DATABASE makes a database invalid,
 * so the invariant is that no name alone can get a database removed.
 *
 * The worker is connected to no database, so rows are read by heap scan.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/heapam.h"
#include "access/tableam.h"
#include "catalog/indexing.h"
#include "catalog/pg_authid_d.h"
#include "catalog/pg_tablespace_d.h"
#include "storage/fd.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat/databases.h"
#include "deferred/database.h"

#define NAME_PREFIX "pg_fastdrop_dropped_"

static void
make_name(const Marked *database, Name name)
{
	memset(name, 0, sizeof(NameData));
	snprintf(NameStr(*name), NAMEDATALEN, NAME_PREFIX "%u_%lld", database->oid,
			 (long long) database->at);
}

/*
 * Is this row as database_mark() leaves one?  If so, say which it is.  A new
 * owner or a grant has rows in pg_shdepend, which the worker could not delete.
 */
static bool
read_mark(HeapTuple row, Marked *database)
{
	Form_pg_database form = (Form_pg_database) GETSTRUCT(row);
	const char *time = strrchr(NameStr(form->datname), '_');
	NameData expected;

	if (!database_is_invalid_form(form) || form->datdba != BOOTSTRAP_SUPERUSERID ||
		!heap_attisnull(row, Anum_pg_database_datacl, NULL) || HeapTupleHasExternal(row) ||
		time == NULL)
		return false;
	*database = (Marked){form->oid, strtoi64(time + 1, NULL, 10)};
	make_name(database, &expected);
	return strcmp(NameStr(form->datname), NameStr(expected)) == 0;
}

/*
 * Mark a database in the current transaction.  The caller holds its lock, has seen
 * its sessions out, and must remove its rows from the other shared catalogs.
 */
void
database_mark(Relation catalog, Oid oid)
{
	HeapTuple old = SearchSysCacheLockedCopy1(DATABASEOID, ObjectIdGetDatum(oid));
	Marked database = {oid, GetCurrentTimestamp()};
	int column = Anum_pg_database_datacl;
	Datum value = 0;
	bool null = true;
	HeapTuple row;
	Form_pg_database form;

	if (!HeapTupleIsValid(old))
		elog(ERROR, "cache lookup failed for database %u", oid);
	row = heap_modify_tuple_by_cols(old, RelationGetDescr(catalog), 1, &column, &value, &null);
	form = (Form_pg_database) GETSTRUCT(row);
	make_name(&database, &form->datname);
	form->datconnlimit = DATCONNLIMIT_INVALID_DB;
	form->datdba = BOOTSTRAP_SUPERUSERID;

	/* Many scripts and monitors know only this way to pass over a database. */
	form->datallowconn = false;

	CatalogTupleUpdate(catalog, &old->t_self, row);
	UnlockTuple(catalog, &old->t_self, InplaceUpdateTupleLock);

	/* Nobody may discard a page for a mark that a crash could still undo. */
	ForceSyncCommit();
}

/* Is there such a database, and is it marked?  This is for sessions that have a database. */
bool
database_is_marked(Oid oid)
{
	HeapTuple row = SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(oid));
	Marked database;

	return HeapTupleIsValid(row) && read_mark(row, &database);
}

/* A Marked for each database whose mark is committed by now. */
List *
marked_list(void)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan;
	HeapTuple row;
	List *databases = NIL;

	InvalidateCatalogSnapshot();
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Marked database;

		if (read_mark(row, &database))
			databases =
				lappend(databases, memcpy(palloc(sizeof(Marked)), &database, sizeof(Marked)));
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	return databases;
}

/* A copy of the database's row, or NULL if it is gone or no longer bears this mark. */
HeapTuple
marked_row(const Marked *database)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	HeapTuple row;

	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Marked found;

		if (read_mark(row, &found) && found.oid == database->oid && found.at == database->at)
			break;
	}
	row = heap_copytuple(row);
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	return row;
}

/* Does a list of Marked have this one? */
bool
marked_is_among(const Marked *database, const List *databases)
{
	for (int i = 0; i < list_length(databases); i++)
	{
		const Marked *other = list_nth(databases, i);

		if (other->oid == database->oid && other->at == database->at)
			return true;
	}
	return false;
}

/* Has the database a folder in the tablespace, of the kind that DROP DATABASE removes? */
bool
database_has_folder(Oid oid, Oid tablespace)
{
	struct stat status;

	return lstat(GetDatabasePath(oid, tablespace), &status) == 0 && S_ISDIR(status.st_mode);
}

/* The OIDs of the tablespaces, but for the default one, in which the database has a folder. */
List *
database_other_tablespaces(Oid oid)
{
	DIR *dir = AllocateDir("pg_tblspc");
	const struct dirent *entry;
	List *tablespaces = NIL;

	while ((entry = ReadDir(dir, "pg_tblspc")) != NULL)
	{
		Oid tablespace = atooid(entry->d_name);

		if (tablespace >= FirstNormalObjectId && database_has_folder(oid, tablespace))
			tablespaces = lappend_oid(tablespaces, tablespace);
	}
	FreeDir(dir);
	return tablespaces;
}

/* The size of the database's folder in the default tablespace, which may be going. */
int64
database_folder_bytes(Oid oid)
{
	const char *folder = GetDatabasePath(oid, DEFAULTTABLESPACE_OID);
	DIR *dir = AllocateDir(folder);
	const struct dirent *entry;
	int64 bytes = 0;

	if (dir == NULL && errno == ENOENT)
		return 0;
	while ((entry = ReadDir(dir, folder)) != NULL)
	{
		char path[MAXPGPATH];
		struct stat status;

		join_path_components(path, folder, entry->d_name);
		if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
			bytes += status.st_size;
	}
	FreeDir(dir);
	return bytes;
}
