/*
 * drop.c
 *		Removing this session's temporary relations' files at commit.
 *
 * The server does not show us its pending temporary files, so we keep a list
 * of our own.  Missing one costs a pass.  Listing one wrongly would delete live
 * data, so a file is listed only in the two cases where it is sure to go: its
 * relation was dropped by a statement that never keeps the file, or a TRUNCATE
 * that succeeded left the relation with another.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/storage.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "drop/drop.h"
#include "ledger.h"
#include "relfile/relfile.h"
#include "temp/internal.h"

/*
 * A step along the server's list, in descriptors read.  A long list is spread
 * over the heap, where the descriptors are an array: it measures about 5.
 */
#define COST_LIST_ENTRY 8

/* A relation that a TRUNCATE in progress has named, and the file it had then. */
typedef struct FileBefore
{
	Oid relid;
	RelFileLocator locator;
} FileBefore;

/* The RelFileLocators to remove at commit. */
static Ledger doomed = {.entry_size = sizeof(RelFileLocator)};

static void
doom(RelFileLocator locator)
{
	*(RelFileLocator *) ledger_append(&doomed) = locator;
}

/*
 * Find the current file of one of this session's temporary relations.  Those of
 * other sessions, and those left by a crash, are not in our namespace.
 */
static bool
find_own_file(Oid relid, RelFileLocator *locator)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class form;
	bool found;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_class) GETSTRUCT(tuple);
	found = form->relpersistence == RELPERSISTENCE_TEMP && RELKIND_HAS_STORAGE(form->relkind) &&
			OidIsValid(form->relfilenode) && isTempOrTempToastNamespace(form->relnamespace);
	if (found)
		*locator = files_locator(form);
	ReleaseSysCache(tuple);
	return found;
}

/* Called before a relation is dropped for good.  If it is ours, its file goes at commit. */
void
temp_drop_note_drop(Oid relid)
{
	RelFileLocator locator;

	if (find_own_file(relid, &locator))
		doom(locator);
}

/*
 * Called for each new temporary relation, which may have taken over a doomed file.
 * ALTER TABLE can drop an index and give its file to a new one.  We ignore its
 * drops, but an extension can do the same without a statement that we see.
 */
void
temp_drop_note_create(Relation rel)
{
	const RelFileLocator *locators = doomed.entries;

	Assert(rel->rd_islocaltemp);

	/* A new file is numbered after its relation. */
	if (LocatorNumber(rel->rd_locator) == RelationGetRelid(rel) ||
		!RELKIND_HAS_STORAGE(rel->rd_rel->relkind))
		return;

	for (int i = doomed.count - 1; i >= 0; i--)
	{
		if (RelFileLocatorEquals(locators[i], rel->rd_locator))
			ledger_remove(&doomed, i);
	}
}

static bool
remember_file(Oid relid, Statement *statement)
{
	FileBefore before = {.relid = relid};
	MemoryContext caller;

	if (!find_own_file(relid, &before.locator))
		return false;
	caller = MemoryContextSwitchTo(CurTransactionContext);
	statement->truncating =
		lappend(statement->truncating, memcpy(palloc(sizeof(before)), &before, sizeof(before)));
	MemoryContextSwitchTo(caller);
	return true;
}

/*
 * Remember a heap's file and those of its indexes.  Returns its TOAST table, if it is ours.
 *
 * The user's right is yet to be checked, so we read the catalogs and leave the
 * table alone.  Opening it would lock it, and would bar the transaction from
 * PREPARE even after a rollback to a savepoint.
 */
static Oid
remember_files(Oid relid, Statement *statement)
{
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	Oid toast = InvalidOid;

	if (!OidIsValid(relid) || !remember_file(relid, statement))
		return InvalidOid;

	catalog = table_open(IndexRelationId, AccessShareLock);
	ScanKeyInit(&key, Anum_pg_index_indrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, IndexIndrelidIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		(void) remember_file(((Form_pg_index) GETSTRUCT(tuple))->indexrelid, statement);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	if (HeapTupleIsValid(tuple))
	{
		toast = ((Form_pg_class) GETSTRUCT(tuple))->reltoastrelid;
		ReleaseSysCache(tuple);
	}
	return toast;
}

/*
 * Remember the files of a table that a TRUNCATE announces.  That comes before its lock
 * and its checks, and whether or not the table will get new files.
 */
void
temp_drop_note_truncate(Oid relid, Statement *statement)
{
	/* An invalidation that arrives during the name lookup makes the server announce it again. */
	if (relid == statement->last_truncated)
		return;
	statement->last_truncated = relid;

	if (path_is_active(PATH_TEMP) && !statement->inside_alter_table)
		(void) remember_files(remember_files(relid, statement), statement);
}

/* After a TRUNCATE has succeeded, the files that it replaced go at commit. */
void
temp_drop_after_truncate(Statement *statement)
{
	ListCell *cell;

	Assert(statement->is_truncate);
	foreach(cell, statement->truncating)
	{
		const FileBefore *before = lfirst(cell);
		RelFileLocator now;

		if (find_own_file(before->relid, &now) && !RelFileLocatorEquals(now, before->locator))
			doom(before->locator);
	}
	list_free_deep(statement->truncating);
	statement->truncating = NIL;
}

/* Spare the files that a subtransaction doomed, as it is rolled back. */
void
temp_drop_forget_since(SubTransactionId subid)
{
	ledger_undo_since(&doomed, subid);
}

static const char *
check_takeover(const RelFileLocator *locators, int count)
{
	/* For each file we walk the server's list where it would walk the buffers. */
	if (drop_list_length() * COST_LIST_ENTRY > NLocBuffer)
		return REASON_LONG_LIST;

	/* An entry is found by its number alone, which a permanent relation can share. */
	for (int i = 0; i < count; i++)
	{
		if (files_may_exist(locators[i], INVALID_PROC_NUMBER))
			return REASON_SAME_NUMBER;
	}
	return NULL;
}

/* Remove the doomed files after a commit, with the locks released.  Raises no error. */
void
temp_drop_finish_pending(void)
{
	const RelFileLocator *locators = doomed.entries;
	int count = doomed.count;
	DiscardBatch batch;
	Tally tally;
	const char *doubt;

	Assert(!INTERRUPTS_CAN_BE_PROCESSED());
	ledger_clear(&doomed);

	/* Until a temporary page is first used there are no buffers for the server to read. */
	if (count == 0 || NLocBuffer == 0 || !path_is_active(PATH_TEMP))
		return;

	tally_begin(&tally);
	doubt = removal_begin(&batch, locators, count, true);
	if (doubt == NULL)
		doubt = check_takeover(locators, count);
	if (doubt == NULL)
		doubt = removal_discard(&batch, &tally);

	if (doubt != NULL)
		tally_fallback(&tally, doubt);
	else
	{
		for (int i = 0; i < count; i++)
			RelationPreserveStorage(locators[i], true);
		removal_unlink(&batch);
		tally.counts.relations = count;
	}
	removal_end(&batch);
	tally_publish(&tally, PATH_TEMP);
}
