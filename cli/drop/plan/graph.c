/*
 * graph.c
 *		Holds a copy of pg_depend, from which we foresee what a DROP will
 *		remove and lock.
 *
 * One sequential read is far cheaper than following the dependencies of each
 * table in the server, and takes no lock on any table.  Safety does not rest on
 * the forecast: batch.c compares it with what the server really did.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "catalog/pg_extension_d.h"
#include "common/hashfn.h"

#include "cli.h"
#include "common/session.h"
#include "drop/plan/graph.h"

#define MAX_NODES (1 << 29)

Node *nodes;
Edge *edges;
uint32 node_count;

static uint32 node_capacity;
static uint32 edge_count;
static uint32 edge_capacity;
static Vector catalogs;

/* An open hash table of bare positions, a third the size of a simplehash.h one. */
static NodeId *slots;
static uint32 slot_count;

/*
 * The rows of pg_depend, and more in the same form with types of our own.
 * Everything depends on its schema, which matters only for those in $1.
 */
static const char dependencies_sql[] =
	"SELECT classid, objid, objsubid, refclassid, refobjid, refobjsubid, deptype::text"
	" FROM pg_depend WHERE objid >= 16384"
	" AND (refclassid <> 'pg_namespace'::regclass OR refobjid = ANY ($1::oid[])) "
	/* partitions and inheritance children */
	"UNION ALL SELECT c.tableoid, inhrelid, 0, c.tableoid, inhparent, 0,"
	" CASE WHEN relispartition THEN 'T' ELSE 'H' END"
	" FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE relkind IN ('r', 'p', 'f') "
	/* dropping a partition locks the default partition */
	"UNION ALL SELECT 'pg_class'::regclass::oid, partdefid, 0, 'pg_class'::regclass::oid,"
	" inhrelid, 0, 'L' FROM pg_partitioned_table JOIN pg_inherits ON inhparent = partrelid"
	" WHERE partdefid NOT IN (0, inhrelid) "
	/* dropping a foreign key locks both tables, by way of its triggers */
	"UNION ALL SELECT 'pg_class'::regclass::oid, tgrelid, 0, tableoid, oid, 0, 'L'"
	" FROM pg_trigger WHERE tgconstrrelid <> 0";

static uint8
catalog_number(Oid catalog)
{
	for (uint32 i = 0; i < catalogs.count; i++)
		if (catalogs.values[i] == catalog)
			return i;
	if (catalogs.count > PG_UINT8_MAX)
		pg_fatal("pg_depend refers to too many catalogs");
	vector_push(&catalogs, catalog);
	return catalogs.count - 1;
}

static NodeId *
find_slot(uint8 catalog, Oid oid, int column)
{
	for (uint32 position = murmurhash32(oid + ((uint32) column << 20));; position++)
	{
		NodeId *slot = &slots[position & (slot_count - 1)];
		const Node *node = &nodes[*slot];

		if (*slot == 0 || (node->oid == oid && node->catalog == catalog && node->column == column))
			return slot;
	}
}

static void
resize_slots(uint32 count)
{
	pg_free(slots);
	slot_count = count;
	slots = pg_malloc0(count * sizeof(NodeId));
	for (NodeId id = 1; id < node_count; id++)
		*find_slot(nodes[id].catalog, nodes[id].oid, nodes[id].column) = id;
}

static void
add_edge(NodeId from, NodeId to, EdgeKind kind)
{
	GROW_ARRAY(edges, edge_count, edge_capacity);
	edges[edge_count] = (Edge){.to = to, .kind = kind, .next = nodes[from].edges};
	nodes[from].edges = edge_count++;

	if (kind == EDGE_INTERNAL || (kind == EDGE_PART && nodes[to].owner == 0))
	{
		nodes[to].owner = from;
		nodes[to].internal = kind == EDGE_INTERNAL;
	}
}

NodeId
graph_find(Oid catalog, Oid oid, int column)
{
	return *find_slot(catalog_number(catalog), oid, column);
}

/* Finds or makes a node.  A column becomes a part of its table. */
NodeId
graph_add(Oid catalog, Oid oid, int column)
{
	uint8 number = catalog_number(catalog);
	NodeId *slot = find_slot(number, oid, column);
	NodeId id = *slot;

	if (id != 0)
		return id;
	if (node_count == MAX_NODES)
		pg_fatal("the database has too many objects");
	GROW_ARRAY(nodes, node_count, node_capacity);
	id = *slot = node_count++;
	nodes[id] = (Node){.oid = oid,
					   .column = (int16) column,
					   .catalog = number,
					   .extension = catalog == ExtensionRelationId};
	if (node_count > slot_count / 4 * 3)
		resize_slots(slot_count * 2);
	if (column != 0)
		add_edge(graph_add(catalog, oid, 0), id, EDGE_PART);
	return id;
}

static NodeId
node_from_row(const PGresult *row, int first_column)
{
	return graph_add(field_int(row, 0, first_column), field_int(row, 0, first_column + 1),
					 (int) field_int(row, 0, first_column + 2));
}

static void
add_dependency(const PGresult *row, void *context)
{
	NodeId dependent = node_from_row(row, 0);
	NodeId referenced = node_from_row(row, 3);
	EdgeKind kind;

	switch (PQgetvalue(row, 0, 6)[0])
	{
		case 'e':
			nodes[dependent].extension = true;
			return;
		case 'x':
			return; /* matters only when the extension is dropped */
		case 'a':
		case 'S':
			kind = EDGE_PART;
			break;
		case 'i':
			kind = EDGE_INTERNAL;
			break;
		case 'P':
			kind = EDGE_CLONE;
			break;
		case 'T':
			kind = EDGE_PARTITION;
			break;
		case 'H':
			kind = EDGE_HEIR;
			break;
		case 'L':
			kind = EDGE_LOCKS;
			break;
		default:
			kind = EDGE_NORMAL;
	}
	add_edge(referenced, dependent, kind);
}

/* "schemas" are those that will themselves be dropped. */
void
graph_load(PGconn *conn, const Vector *schemas)
{
	char *literal = vector_literal(schemas);

	GROW_ARRAY(nodes, node_count, node_capacity);
	GROW_ARRAY(edges, edge_count, edge_capacity);
	nodes[node_count++] = (Node){0};
	edges[edge_count++] = (Edge){0};
	resize_slots(1024);

	for_each_row(conn, dependencies_sql, PARAMS(literal), add_dependency, NULL);
	pg_free(literal);
}

Oid
node_catalog(NodeId node)
{
	return catalogs.values[nodes[node].catalog];
}

bool
node_is_relation(NodeId node)
{
	return node_catalog(node) == RelationRelationId && nodes[node].column == 0;
}

/* The object that users know a node by: the view, for the rule that defines it. */
NodeId
node_whole(NodeId node)
{
	while (nodes[node].internal)
		node = nodes[node].owner;
	return node;
}

/* The nearest relation that a node is a part or a partition of, or 0. */
NodeId
node_host(NodeId node)
{
	do
		node = nodes[node].owner;
	while (node != 0 && !node_is_relation(node));
	return node;
}
