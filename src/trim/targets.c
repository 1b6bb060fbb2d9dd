/*
 * targets.c
 *		What the catalog says about a relation that may be vacuumed or trimmed.
 *
 * No lock is taken, so the answer can be out of date.  Whatever bears on safety
 * or on rights is checked again under the lock.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "utils/syscache.h"

#include "compat/vacuum.h"
#include "trim/trim.h"

/* Fill in *target from a relation's row in pg_class.  Returns false if there is none. */
bool
target_describe(Oid relid, Target *target)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class form;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_class) GETSTRUCT(tuple);
	*target = (Target){
		.relid = relid,
		.toast = form->reltoastrelid,
		.name = form->relname,
		.relkind = form->relkind,
		.permitted = compat_may_vacuum(relid, form->relisshared),
		.other_temp = form->relpersistence == RELPERSISTENCE_TEMP &&
					  !isTempOrTempToastNamespace(form->relnamespace),
		.foreign_am = RELKIND_HAS_TABLE_AM(form->relkind) && form->relam != HEAP_TABLE_AM_OID,
		.visible_pages = form->relallvisible,
		.frozen_xid = form->relfrozenxid,
		.min_multixact = form->relminmxid,
	};
	ReleaseSysCache(tuple);
	return true;
}

static List *
all_tables(void)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	List *relids = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

		if (form->relkind == RELKIND_RELATION || form->relkind == RELKIND_MATVIEW)
			relids = lappend_oid(relids, form->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	return relids;
}

/*
 * The tables that a VACUUM may come to, without their TOAST tables.  This is
 * only a forecast: the server makes its own list, and ours may err either way.
 */
List *
targets_of_vacuum(const VacuumStmt *stmt)
{
	List *relids = NIL;
	ListCell *cell;

	if (stmt->rels == NIL)
		return all_tables();
	foreach(cell, stmt->rels)
	{
		const VacuumRelation *named = lfirst_node(VacuumRelation, cell);
		Oid relid =
			OidIsValid(named->oid) ? named->oid : RangeVarGetRelid(named->relation, NoLock, true);

		if (OidIsValid(relid))
			relids = list_concat(relids, find_all_inheritors(relid, NoLock, NULL));
	}
	return relids;
}
