/*
 * targets.c
 *		What the catalog says about a relation that may be vacuumed or trimmed.
 *
 * No lock is taken, so the answer can be out of date.  Whatever bears on safety
 * or on rights is checked again by trim_relation(), under its lock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "utils/syscache.h"

#include "compat/vacuum.h"
#include "paths/targets.h"

/* Returns false if the relation does not exist. */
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
		.pages = Max(form->relpages, 0),
		.permitted = compat_may_vacuum(relid, form->relisshared),
		.other_temp = form->relpersistence == RELPERSISTENCE_TEMP &&
					  !isTempOrTempToastNamespace(form->relnamespace),
		.foreign_am = RELKIND_HAS_TABLE_AM(form->relkind) && form->relam != HEAP_TABLE_AM_OID,
		.failsafe = TransactionIdIsNormal(form->relfrozenxid) &&
					MultiXactIdIsValid(form->relminmxid) &&
					compat_failsafe_applies(form->relfrozenxid, form->relminmxid),
	};
	ReleaseSysCache(tuple);
	return true;
}
