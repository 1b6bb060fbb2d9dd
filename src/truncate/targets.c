/*
 * targets.c
 *		Finding, locking and checking what a TRUNCATE covers.
 *
 * This is the first half of ExecuteTruncate() and ExecuteTruncateGuts().  The
 * locks, the calls of the object access hook, the notices and the errors must
 * be the server's, in the server's order, so no table is looked at early.  The
 * messages must match the server's to the letter: clients see them, and they
 * are translated from its catalog.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "foreign/fdwapi.h"
#include "utils/lsyscache.h"

#include "truncate/internal.h"

/* The server's search for foreign keys takes time by the square of the number of tables. */
#define MANY_TABLES 256

/* May this kind of relation be truncated?  Then announce it.  As truncate_check_rel(). */
static void
check_kind(Oid relid, Form_pg_class form)
{
	const char *name = NameStr(form->relname);

	switch (form->relkind)
	{
		case RELKIND_RELATION:
		case RELKIND_PARTITIONED_TABLE:
			break;

		case RELKIND_FOREIGN_TABLE:
			if (GetFdwRoutineByRelId(relid)->ExecForeignTruncate == NULL)
				ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot truncate foreign table \"%s\"", name));
			break;

		default:
			ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("\"%s\" is not a table", name));
	}

	/* The server's exception for pg_upgrade is not needed, since we are passive then. */
	if (IsSystemClass(relid, form) && !allowSystemTableMods)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied: \"%s\" is a system catalog", name));
	InvokeObjectTruncateHook(relid);
}

/* As truncate_check_perms(). */
static void
check_rights(Oid relid, Form_pg_class form)
{
	AclResult verdict = pg_class_aclcheck(relid, GetUserId(), ACL_TRUNCATE);

	if (verdict != ACLCHECK_OK)
		aclcheck_error(verdict, get_relkind_objtype(form->relkind), NameStr(form->relname));
}

/* Nobody may wait for a lock that they have no right to.  As RangeVarCallbackForTruncate(). */
static void
check_before_lock(const RangeVar *name, Oid relid, Oid previous, void *arg)
{
	HeapTuple row;

	if (!OidIsValid(relid))
		return;
	row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	check_kind(relid, (Form_pg_class) GETSTRUCT(row));
	check_rights(relid, (Form_pg_class) GETSTRUCT(row));
	ReleaseSysCache(row);
}

static bool
is_target(const Targets *targets, Oid relid)
{
	return hash_search(targets->seen, &relid, HASH_FIND, NULL) != NULL;
}

/* Add an open table, after the checks of truncate_check_activity(). */
static void
add_table(Targets *targets, Relation table)
{
	Oid relid = RelationGetRelid(table);
	const TriggerDesc *triggers = table->trigdesc;

	if (RELATION_IS_OTHER_TEMP(table))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot truncate temporary tables of other sessions"));
	CheckTableNotInUse(table, "TRUNCATE");

	(void) hash_search(targets->seen, &relid, HASH_ENTER, NULL);
	targets->tables = lappend(targets->tables, table);
	targets->relids = lappend_oid(targets->relids, relid);
	if (RelationIsLogicallyLogged(table))
		targets->logged = lappend_oid(targets->logged, relid);
	if (table->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
		targets->has_foreign_table = true;
	if (triggers != NULL &&
		(triggers->trig_truncate_before_statement || triggers->trig_truncate_after_statement))
		targets->has_triggers = true;
}

/* The right to truncate a parent covers its children. */
static void
add_descendants(Targets *targets, Oid parent)
{
	List *family;
	ListCell *cell;

	if (!has_subclass(parent))
		return;
	family = find_all_inheritors(parent, AccessExclusiveLock, NULL);
	foreach(cell, family)
	{
		Relation child;

		if (is_target(targets, lfirst_oid(cell)))
			continue;
		child = table_open(lfirst_oid(cell), NoLock);
		if (RELATION_IS_OTHER_TEMP(child))
			table_close(child, AccessExclusiveLock);
		else
		{
			check_kind(lfirst_oid(cell), child->rd_rel);
			add_table(targets, child);
		}
	}
	list_free(family);
}

/* Set up the targets with the tables that a statement names, and their children. */
void
targets_open(Targets *targets, const List *names)
{
	HASHCTL spec = {.keysize = sizeof(Oid), .entrysize = sizeof(Oid), .hcxt = CurrentMemoryContext};
	ListCell *cell;

	*targets = (Targets){0};
	targets->seen = hash_create("pg_fastdrop truncate", list_length(names), &spec,
								HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, names)
	{
		const RangeVar *name = lfirst(cell);
		Oid relid = RangeVarGetRelidExtended(name, AccessExclusiveLock, 0, check_before_lock, NULL);

		/* The server does not expand a table that it has met before. */
		if (is_target(targets, relid))
			continue;
		add_table(targets, table_open(relid, NoLock));
		if (name->inh)
			add_descendants(targets, relid);
		else if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
			ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("cannot truncate only a partitioned table"),
					errhint("Do not specify the ONLY keyword, or use TRUNCATE ONLY on the "
							"partitions directly."));
	}
}

/* Is it certain that heap_truncate_check_FKs() and heap_truncate_find_FKs() would find nothing? */
static bool
keys_stay_inside(const Targets *targets)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple row;
	bool inside = true;

	while (inside && HeapTupleIsValid(row = systable_getnext(scan)))
	{
		const FormData_pg_constraint *key = (Form_pg_constraint) GETSTRUCT(row);

		if (key->contype == CONSTRAINT_FOREIGN && is_target(targets, key->confrelid))
			inside = is_target(targets, key->conrelid) && !OidIsValid(key->conparentid) &&
					 ConstraintIsEnforced(key);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return inside;
}

/*
 * Refuse, or with CASCADE add, the tables that refer to the targets.  The two
 * differ: the refusal overlooks tables that have no triggers, but CASCADE also
 * follows keys without any, such as those that are NOT ENFORCED.
 */
void
targets_follow_keys(Targets *targets, DropBehavior behavior)
{
	List *referring;
	ListCell *cell;

	if (list_length(targets->tables) > MANY_TABLES && keys_stay_inside(targets))
		return;
	if (behavior != DROP_CASCADE)
	{
		heap_truncate_check_FKs(targets->tables, false);
		return;
	}
	while ((referring = heap_truncate_find_FKs(targets->relids)) != NIL)
	{
		foreach(cell, referring)
		{
			Relation table = table_open(lfirst_oid(cell), AccessExclusiveLock);

			ereport(NOTICE,
					errmsg("truncate cascades to table \"%s\"", RelationGetRelationName(table)));
			check_kind(lfirst_oid(cell), table->rd_rel);
			check_rights(lfirst_oid(cell), table->rd_rel);
			add_table(targets, table);
		}
		list_free(referring);
	}

	/* A server with assertions checks again, and a key that is NOT ENFORCED can fail that. */
#ifdef USE_ASSERT_CHECKING
	heap_truncate_check_FKs(targets->tables, false);
#endif
}

/* For RESTART IDENTITY, add the targets' sequences, which the user must own. */
void
targets_lock_sequences(Targets *targets)
{
	ListCell *table;
	ListCell *cell;

	foreach(table, targets->relids)
	{
		List *owned = getOwnedSequences(lfirst_oid(table));

		foreach(cell, owned)
		{
			Oid relid = lfirst_oid(cell);

			/* As relation_open(), without the relcache entry that a kept sequence never needs. */
			LockRelationOid(relid, AccessExclusiveLock);
			if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)))
				elog(ERROR, "could not open relation with OID %u", relid);
			if (!compat_owns_relation(relid))
				aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_SEQUENCE, get_rel_name(relid));
			targets->sequences = lappend_oid(targets->sequences, relid);
			targets->owners = lappend_oid(targets->owners, lfirst_oid(table));
		}
		list_free(owned);
	}
}

/* Close the tables, which stay locked. */
void
targets_close(Targets *targets)
{
	ListCell *cell;

	foreach(cell, targets->tables)
		table_close(lfirst(cell), NoLock);
	list_free(targets->tables);
	list_free(targets->relids);
	list_free(targets->logged);
	list_free(targets->sequences);
	list_free(targets->owners);
	hash_destroy(targets->seen);
}
