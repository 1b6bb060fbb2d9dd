/*
 * vacuum_tables.c
 *		Which tables a VACUUM statement covers.
 *
 * The list must be the server's own, in its order, because the server vacuums
 * only what we then name.  Nothing is said to the user until it is certain
 * that the statement will not be handed back.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/vacuum.h"
#include "path_table.h"
#include "paths/targets.h"
#include "paths/vacuum.h"
#include "storage/truncate.h"

/* Will the server vacuum it?  If not it skips the relation, mostly with a warning. */
static bool
will_be_vacuumed(Oid relid, Target *target)
{
	return target_describe(relid, target) && target_is_vacuumable(target) && target->permitted &&
		   !target->other_temp;
}

static void
add_table(Vacuum *vacuum, VacuumRelation *for_server, Oid relid, List *columns)
{
	VacuumTable *table = palloc(sizeof(VacuumTable));
	Target target;
	Target toast;

	*table = (VacuumTable){.for_server = for_server, .relid = relid, .columns = columns};
	vacuum->tables = lappend(vacuum->tables, table);
	if (!will_be_vacuumed(relid, &target))
		return;
	if (target.foreign_am)
		vacuum->doubt = REASON_NOT_HEAP;

	/* The failsafe is judged now, because vacuuming removes its cause. */
	table->pages = target.pages;
	table->trim_main =
		vacuum->process_main && target.relkind != RELKIND_PARTITIONED_TABLE && !target.failsafe;
	table->analyze = vacuum->analyze && target.relkind != RELKIND_TOASTVALUE;
	if (vacuum->process_toast && target_describe(target.toast, &toast))
	{
		table->pages += toast.pages;
		table->trim_toast = !toast.failsafe;
	}
}

/* Like expand_vacuum_rel(), and with its lock.  Returns false if the server will raise an error. */
static bool
add_named_table(Vacuum *vacuum, const VacuumRelation *named)
{
	Oid relid;
	Target target;
	List *family;
	ListCell *cell;
	bool partitioned;
	bool expand;
	bool by_name;

	if (named->relation == NULL || OidIsValid(named->oid) ||
		(named->va_cols != NIL && !vacuum->analyze))
		return false;
	relid = RangeVarGetRelidExtended(named->relation, AccessShareLock,
									 RVR_MISSING_OK | (vacuum->skip_locked ? RVR_SKIP_LOCKED : 0),
									 NULL, NULL);
	if (!OidIsValid(relid))
	{
		add_table(vacuum, makeVacuumRelation(named->relation, InvalidOid, NIL), InvalidOid, NIL);
		return OidIsValid(RangeVarGetRelid(named->relation, NoLock, true));
	}

	partitioned = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
	expand = VACUUM_INCLUDES_CHILDREN ? named->relation->inh : partitioned;
	family = expand ? find_all_inheritors(relid, NoLock, NULL) : list_make1_oid(relid);

	/* Where the server has a warning to give, let it look the name up itself. */
	by_name = !will_be_vacuumed(relid, &target) || (partitioned && !expand);
	add_table(vacuum, makeVacuumRelation(named->relation, by_name ? InvalidOid : relid, NIL), relid,
			  named->va_cols);
	for_each_from(cell, family, 1)
		add_table(vacuum, by_name ? NULL : makeVacuumRelation(NULL, lfirst_oid(cell), NIL),
				  lfirst_oid(cell), named->va_cols);
	list_free(family);
	UnlockRelationOid(relid, AccessShareLock);
	return true;
}

/* Like get_all_vacuum_rels().  Given by OID, a table would be locked before its rights are checked. */
static void
add_all_tables(Vacuum *vacuum)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

		if (form->relkind != RELKIND_RELATION && form->relkind != RELKIND_MATVIEW &&
			form->relkind != RELKIND_PARTITIONED_TABLE)
			continue;
		if (compat_may_vacuum(form->oid, form->relisshared))
			add_table(vacuum, makeVacuumRelation(NULL, form->oid, NIL), form->oid, NIL);
		else
			vacuum->refused = lappend_oid(vacuum->refused, form->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
warn_about_refused(const Vacuum *vacuum)
{
	ListCell *cell;

	foreach(cell, vacuum->refused)
	{
		HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (!HeapTupleIsValid(tuple))
			continue;
		(void) vacuum_is_permitted_for_relation(lfirst_oid(cell), (Form_pg_class) GETSTRUCT(tuple),
												VACOPT_VACUUM);
		ReleaseSysCache(tuple);
	}
}

/* Work out which tables the statement covers.  Returns false to leave it to the server. */
bool
vacuum_list_tables(Vacuum *vacuum, const VacuumStmt *stmt)
{
	ListCell *cell;

	/* A library loaded before us may turn the statement into work on tables of its own. */
	if (!fastdrop_loaded_first)
		vacuum->doubt = REASON_NOT_FIRST;
	else if (stmt->rels == NIL)
		add_all_tables(vacuum);

	foreach(cell, stmt->rels)
	{
		if (vacuum->doubt == NULL && !add_named_table(vacuum, lfirst_node(VacuumRelation, cell)))
			return false;
	}
	if (vacuum->doubt != NULL)
		count_fallback(PATH_TRIM, vacuum->doubt);
	if (vacuum->doubt != NULL || vacuum->tables == NIL)
		return false;
	warn_about_refused(vacuum);
	return true;
}
