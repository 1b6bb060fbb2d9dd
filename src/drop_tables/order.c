/*
 * order.c
 *		Learns from the catalogs what each chosen table takes, and which go first.
 *
 * A table's "parts" are the objects that go with it: its indexes, types,
 * constraints, sequences and the partitions that were not chosen themselves.
 * The server locks each, so their number sizes the batches.  If a part of one
 * table depends on a part of another, the first must go first.
 *
 * We read without locking any table, and follow only the outline of the
 * server's findDependentObjects().  So all that is found here is advice: DROP
 * TABLE decides what goes, and a mistake costs a retry or leaves a table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "drop_tables/drop_tables.h"

typedef struct PartKey
{
	Oid class_id;
	Oid object_id;
} PartKey;

typedef struct Part
{
	PartKey key;
	ChosenTable *table;

	/* For the chosen table itself, while the groups are formed. */
	int visit; /* from 1, in the order of the search */
	bool grouped;
} Part;

/* An object that stops DROP TABLE unless it goes too. */
typedef struct Dependent
{
	ObjectAddress object;
	ChosenTable *table;
	bool on_partition; /* it depends on one that was not chosen, not on the table itself */
} Dependent;

typedef struct Survey
{
	Relation pg_depend;
	HTAB *parts;
	List *dependents;

	int visits;
	List *ungrouped; /* a stack of Parts */
	List *groups;
} Survey;

/* Returns a partition's parent.  Unlike get_partition_parent(), it allows for a detach just now. */
static Oid
find_parent(Oid relid)
{
	List *ancestors = get_partition_ancestors(relid);

	return ancestors != NIL ? linitial_oid(ancestors) : InvalidOid;
}

/*
 * Returns the sorted OIDs of all partitions below a table.  Unlike
 * find_all_inheritors(), it includes those whose detach is pending, as DROP does.
 */
static List *
find_partitions(Oid relid)
{
	List *family = list_make1_oid(relid);

	for (int i = 0; i < list_length(family); i++)
		family = list_concat(family, find_inheritance_children_extended(list_nth_oid(family, i),
																		false, NoLock, NULL, NULL));
	family = list_delete_first(family);
	list_sort(family, list_oid_cmp);
	return family;
}

/* Returns the partition bound in a row of pg_class as it is stored, or an empty string. */
static char *
read_bound(HeapTuple tuple)
{
	bool is_null;
	Datum bound = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relpartbound, &is_null);

	return is_null ? pstrdup("") : TextDatumGetCString(bound);
}

/* Describes a relation as it is now, without a lock.  Returns NULL if there is none. */
ChosenTable *
chosen_table_describe(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	ChosenTable *table = NULL;
	Form_pg_class form;
	char *schema;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	form = (Form_pg_class) GETSTRUCT(tuple);
	schema = get_namespace_name(form->relnamespace);
	if (schema != NULL)
	{
		table = palloc0(sizeof(ChosenTable));
		table->relid = relid;
		table->parent = form->relispartition ? find_parent(relid) : InvalidOid;
		table->bound = read_bound(tuple);
		if (form->relkind == RELKIND_PARTITIONED_TABLE)
			table->partitions = find_partitions(relid);
		table->relkind = form->relkind;
		table->name = quote_qualified_identifier(schema, NameStr(form->relname));
	}
	ReleaseSysCache(tuple);
	return table;
}

/*
 * Do we have the rights that LookupExplicitNamespace() and
 * RangeVarCallbackForDropRelation() ask for?  The server checks them again, but
 * we must not lock without them.
 */
bool
chosen_table_is_permitted(Oid relid)
{
	HeapTuple table = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	HeapTuple schema;
	Form_pg_class form;
	bool permitted = false;

	if (!HeapTupleIsValid(table))
		return false;
	form = (Form_pg_class) GETSTRUCT(table);
	schema = SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(form->relnamespace));
	if (HeapTupleIsValid(schema))
	{
		permitted =
			(has_privs_of_role(GetUserId(), form->relowner) ||
			 has_privs_of_role(GetUserId(), ((Form_pg_namespace) GETSTRUCT(schema))->nspowner)) &&
			DatumGetBool(DirectFunctionCall2(has_schema_privilege_id,
											 ObjectIdGetDatum(form->relnamespace),
											 CStringGetTextDatum("USAGE")));
		ReleaseSysCache(schema);
	}
	ReleaseSysCache(table);
	return permitted;
}

/* Returns NULL unless the object is a chosen table or goes with one. */
static Part *
find_part(const Survey *survey, Oid class_id, Oid object_id)
{
	PartKey key = {class_id, object_id};

	return hash_search(survey->parts, &key, HASH_FIND, NULL);
}

/* Records that an object goes with a table. */
static void
add_part(Survey *survey, ChosenTable *table, Oid class_id, Oid object_id)
{
	PartKey key = {class_id, object_id};
	Part *part = hash_search(survey->parts, &key, HASH_ENTER, NULL);

	*part = (Part){.key = key, .table = table};
	table->locks++;
}

/* Notes a relation that dropping the table locks, if there is one. */
static void
add_relation(ChosenTable *table, Oid relid)
{
	if (OidIsValid(relid))
		table->relations = lappend_oid(table->relations, relid);
}

/* Is a part of a table one of its partitions, as opposed to an index, say? */
static bool
is_partition(const ChosenTable *table, Oid class_id, Oid object_id)
{
	char relkind;

	if (class_id != RelationRelationId || table->relkind != RELKIND_PARTITIONED_TABLE)
		return false;
	relkind = get_rel_relkind(object_id);
	return relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE ||
		   relkind == RELKIND_FOREIGN_TABLE;
}

/*
 * Notes what dropping this part locks, where others can hold that without the
 * table: a partition, a sequence, its TOAST table (as autovacuum does), or the table
 * that a foreign key refers to.
 *
 * Its partitions' TOAST tables are left to DROP TABLE.  If we let go of the partitions
 * to wait for one, the cancelled worker would move on to the next, again and again.
 */
static void
add_relation_of_part(ChosenTable *table, Oid class_id, Oid object_id)
{
	if (class_id == RelationRelationId)
	{
		char relkind = get_rel_relkind(object_id);

		if (relkind == RELKIND_SEQUENCE || is_partition(table, class_id, object_id) ||
			(relkind == RELKIND_TOASTVALUE && table->relkind == RELKIND_RELATION))
			add_relation(table, object_id);
	}
	else if (class_id == ConstraintRelationId)
	{
		HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(object_id));

		if (!HeapTupleIsValid(tuple))
			return;
		add_relation(table, ((Form_pg_constraint) GETSTRUCT(tuple))->confrelid);
		ReleaseSysCache(tuple);
	}
}

/* Adds the parts that hang on one object of a table, and notes what else depends on them. */
static void
collect_parts(Survey *survey, ChosenTable *table, Oid class_id, Oid object_id, bool in_partition)
{
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(class_id));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object_id));
	scan = systable_beginscan(survey->pg_depend, DependReferenceIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend row = (Form_pg_depend) GETSTRUCT(tuple);
		const Part *known = find_part(survey, row->classid, row->objid);

		/* A partition's copy of an index or a constraint is reached through the partition. */
		if (row->deptype == DEPENDENCY_PARTITION_PRI || (known != NULL && known->table == table))
			continue;
		if (row->deptype == DEPENDENCY_NORMAL || known != NULL)
		{
			Dependent *dependent = palloc(sizeof(Dependent));

			*dependent =
				(Dependent){{row->classid, row->objid, row->objsubid}, table, in_partition};
			survey->dependents = lappend(survey->dependents, dependent);
			continue;
		}
		add_part(survey, table, row->classid, row->objid);
		add_relation_of_part(table, row->classid, row->objid);
		collect_parts(survey, table, row->classid, row->objid,
					  in_partition || is_partition(table, row->classid, row->objid));
	}
	systable_endscan(scan);
}

/* Finds a table's parts, its dependents and the relations that its drop locks. */
static void
survey_table(Survey *survey, ChosenTable *table)
{
	Oid extension = getExtensionOfObject(RelationRelationId, table->relid);

	if (OidIsValid(extension))
		table->obstacle = psprintf("it belongs to extension %s", get_extension_name(extension));
	table->has_own_reason = OidIsValid(extension);

	/* As in heap_drop_with_catalog(): the parent, its default partition, then the table. */
	add_relation(table, table->parent);
	if (OidIsValid(table->parent))
		add_relation(table, get_default_partition_oid(table->parent));
	add_relation(table, table->relid);
	collect_parts(survey, table, RelationRelationId, table->relid, false);
	table->locks += list_length(table->relations) - 1;
}

/* Finds the chosen table above a table, and those that its drop locks.  All parts must be known. */
static void
place_table(const Survey *survey, ChosenTable *table)
{
	const Part *above = find_part(survey, RelationRelationId, table->parent);
	ListCell *cell;

	if (above != NULL)
	{
		table->ancestor = above->table;
		table->ancestor->is_ancestor = true;
	}
	foreach(cell, table->relations)
	{
		const Part *part = find_part(survey, RelationRelationId, lfirst_oid(cell));

		if (part == NULL)
			table->intrusive = true;
		else if (part->table != table)
			table->neighbours = lappend(table->neighbours, part->table);
	}
}

/* Is one chosen table a partition of another, at any depth? */
static bool
is_below(const ChosenTable *table, const ChosenTable *upper)
{
	while (table != NULL && table->ancestor != upper)
		table = table->ancestor;
	return table != NULL;
}

/* Makes of a dependent a table that must go first, or an obstacle.  All tables must be placed. */
static void
place_dependent(const Survey *survey, const Dependent *dependent)
{
	const Part *part = find_part(survey, dependent->object.classId, dependent->object.objectId);
	ChosenTable *table = dependent->table;

	if (part != NULL && part->table != table)
	{
		table->after = lappend(table->after, part->table);
		if (!dependent->on_partition && !is_below(part->table, table))
			table->holders = lappend(table->holders, part->table);
	}
	else if (part == NULL && !table->has_own_reason &&
			 (table->obstacle == NULL || !dependent->on_partition))
	{
		const char *description = getObjectDescription(&dependent->object, true);

		if (description == NULL)
			return;
		table->obstacle = psprintf("%s depends on %s", description,
								   dependent->on_partition ? "one of its partitions" : "it");
		table->has_own_reason = !dependent->on_partition;
	}
}

/*
 * Tarjan's search for strongly connected components, which finishes a group
 * only after those that it must follow.  Returns the earliest visit that the
 * table leads back to.
 */
static int
form_groups(Survey *survey, Part *part)
{
	int earliest = part->visit = ++survey->visits;
	List *group = NIL;
	ListCell *cell;

	check_stack_depth();
	survey->ungrouped = lappend(survey->ungrouped, part);
	foreach(cell, part->table->after)
	{
		Part *other = find_part(survey, RelationRelationId, ((ChosenTable *) lfirst(cell))->relid);
		int reached;

		if (other->grouped)
			continue;
		reached = other->visit != 0 ? other->visit : form_groups(survey, other);
		earliest = Min(earliest, reached);
	}
	if (earliest < part->visit)
		return earliest;

	while (!part->grouped)
	{
		Part *member = llast(survey->ungrouped);

		survey->ungrouped = list_delete_last(survey->ungrouped);
		member->grouped = true;
		group = lappend(group, member->table);
	}
	survey->groups = lappend(survey->groups, group);
	return earliest;
}

/* Completes the description of some distinct tables, and returns their groups in order. */
List *
chosen_tables_order(List *tables)
{
	HASHCTL control = {
		.keysize = sizeof(PartKey), .entrysize = sizeof(Part), .hcxt = CurrentMemoryContext};
	Survey survey = {
		.pg_depend = table_open(DependRelationId, AccessShareLock),
		.parts =
			hash_create("pg_fastdrop parts", 1024, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
	};
	ListCell *cell;

	foreach(cell, tables)
		add_part(&survey, lfirst(cell), RelationRelationId, ((ChosenTable *) lfirst(cell))->relid);
	foreach(cell, tables)
	{
		CHECK_FOR_INTERRUPTS();
		survey_table(&survey, lfirst(cell));
	}
	table_close(survey.pg_depend, AccessShareLock);

	foreach(cell, tables)
		place_table(&survey, lfirst(cell));
	foreach(cell, survey.dependents)
		place_dependent(&survey, lfirst(cell));
	foreach(cell, tables)
	{
		Part *part = find_part(&survey, RelationRelationId, ((ChosenTable *) lfirst(cell))->relid);

		if (!part->grouped)
			(void) form_groups(&survey, part);
	}
	list_free_deep(survey.dependents);
	hash_destroy(survey.parts);
	return survey.groups;
}
