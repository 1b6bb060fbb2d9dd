/*
 * sketch.c
 *		A cheap stand-in for the relation cache's entry of a plain heap.
 *
 * Every TRUNCATE invalidates the entries of its tables, so the next one would
 * rebuild them: columns, defaults, triggers and all.  That is a quarter of the cost
 * of finding that a table is empty, which needs only its pg_class row.
 *
 * A "sketch" is a Relation made from that row alone, as the server's fake entries
 * in recovery are.  It serves to look at the files, list the indexes, check foreign
 * keys and serializable conflicts, and count statistics.  Anything else needs it
 * filled in first.
 *
 * The server knows nothing of a sketch, so it is never refreshed and does not make
 * the table "in use".  The caller must know that the session has the table open
 * nowhere else, and fill the sketch in before anything can change or use the table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_trigger.h"
#include "utils/fmgroids.h"

#include "compat/truncate.h"
#include "relfile/relfile.h"
#include "relfile/sketch.h"

typedef struct Sketch
{
	RelationData rel;
	FormData_pg_class form;
} Sketch;

static bool
has_truncate_trigger(Oid relid)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
	while (!found && HeapTupleIsValid(row = systable_getnext(scan)))
		found = TRIGGER_FOR_TRUNCATE(((Form_pg_trigger) GETSTRUCT(row))->tgtype);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* Only the real entry knows whether a file is new, and a new file comes with a new row. */
static bool
row_says_it_all(HeapTuple row)
{
	const FormData_pg_class *form = (Form_pg_class) GETSTRUCT(row);

	return form->oid >= FirstNormalObjectId && form->relam == HEAP_TABLE_AM_OID &&
		   (form->relkind == RELKIND_RELATION || form->relkind == RELKIND_TOASTVALUE) &&
		   form->relpersistence != RELPERSISTENCE_TEMP &&
		   !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
		   !(form->relhastriggers && has_truncate_trigger(form->oid));
}

static Relation
draw(HeapTuple row)
{
	Sketch *sketch = palloc0(sizeof(Sketch));
	Relation rel = &sketch->rel;
	List *indexes;

	memcpy(&sketch->form, GETSTRUCT(row), CLASS_TUPLE_SIZE);
	rel->rd_rel = &sketch->form;
	rel->rd_id = sketch->form.oid;
	rel->rd_locator = files_locator(&sketch->form);
	rel->rd_backend = INVALID_PROC_NUMBER;
	rel->rd_tableam = GetHeapamTableAmRoutine();
	rel->rd_refcnt = 1;
	if (pgstat_track_counts)
		rel->pgstat_info = compat_pending_statistics(rel->rd_id);

	/* The server leaves its own copy in memory that an error would not free. */
	indexes = RelationGetIndexList(rel);
	list_free(rel->rd_indexlist);
	rel->rd_indexlist = indexes;
	return rel;
}

/* As table_open(), but with a sketch for a result where that will do. */
Relation
sketch_open(Oid relid, LOCKMODE mode)
{
	HeapTuple row;
	Relation rel = NULL;

	if (mode != NoLock)
		LockRelationOid(relid, mode);
	row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	if (HeapTupleIsValid(row))
	{
		if (row_says_it_all(row))
			rel = draw(row);
		ReleaseSysCache(row);
	}
	return rel != NULL ? rel : table_open(relid, NoLock);
}

/* Trade a sketch for the real entry.  A real one is returned as it is. */
Relation
sketch_fill_in(Relation rel)
{
	Oid relid = RelationGetRelid(rel);

	if (!is_sketch(rel))
		return rel;
	sketch_close(rel);
	return table_open(relid, NoLock);
}

/* Close a relation, sketch or not.  Its lock stays. */
void
sketch_close(Relation rel)
{
	if (is_sketch(rel))
	{
		list_free(rel->rd_indexlist);
		pfree(rel);
	}
	else
		relation_close(rel, NoLock);
}
