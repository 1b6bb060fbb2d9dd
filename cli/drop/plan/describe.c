/*
 * describe.c
 *		Looks up the names, rights and sizes of the items in the plan.
 *
 * The names of relations come from the snapshot that chose them, so a table
 * renamed even an instant later no longer matches its item.
 */
#include "postgres_fe.h"

#include "cli.h"
#include "common/session.h"
#include "drop/plan/plan.h"

#define SIZES_PER_QUERY 500

/* A backend keeps a cache entry for each relation that it has measured. */
#define SIZES_PER_CONNECTION 5000

/* All that a schema can hold, as pg_identify_object() and DROP name it. */
static const struct
{
	const char *type;
	const char *keyword;
} object_types[] = {
	{"table", "TABLE"},
	{"foreign table", "FOREIGN TABLE"},
	{"view", "VIEW"},
	{"materialized view", "MATERIALIZED VIEW"},
	{"sequence", "SEQUENCE"},
	{"function", "ROUTINE"},
	{"procedure", "ROUTINE"},
	{"aggregate", "ROUTINE"},
	{"type", "TYPE"},
	{"collation", "COLLATION"},
	{"conversion", "CONVERSION"},
	{"operator", "OPERATOR"},
	{"operator class", "OPERATOR CLASS"},
	{"operator family", "OPERATOR FAMILY"},
	{"statistics object", "STATISTICS"},
	{"text search configuration", "TEXT SEARCH CONFIGURATION"},
	{"text search dictionary", "TEXT SEARCH DICTIONARY"},
	{"text search parser", "TEXT SEARCH PARSER"},
	{"text search template", "TEXT SEARCH TEMPLATE"},
	{"schema", "SCHEMA"},
};

enum DescriptionColumn
{
	COLUMN_ITEM,
	COLUMN_TYPE,
	COLUMN_NAME,
	COLUMN_PARENTS,
	COLUMN_LOCKABLE,
	COLUMN_FORBIDDEN
};

static const char relations_sql[] =
	"SELECT item, CASE WHEN relkind IN ('r', 'p') THEN 'table'"
	" ELSE (pg_identify_object(c.tableoid, c.oid, 0)).type END," SQL_RELATION_NAME "," SQL_PARENTS(
		"c.oid") ","
				 " relkind IN ('r', 'p') AND has_schema_privilege(n.oid, 'USAGE')"
				 "  AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE'),"
				 " NOT (pg_has_role(relowner, 'USAGE') OR pg_has_role(nspowner, 'USAGE')) "
				 "FROM unnest($1::int[], $2::oid[]) AS wanted (item, oid)"
				 " JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace";

static const char others_sql[] =
	"SELECT item, type, identity, 0, false, false "
	"FROM unnest($1::int[], $2::oid[], $3::oid[], $4::int[]) AS wanted (item, oid, catalog, col),"
	" pg_identify_object(catalog, oid, col)";

/* Returns NULL for a kind of object that this program does not know. */
const char *
drop_keyword(const Item *item)
{
	for (size_t i = 0; i < lengthof(object_types); i++)
		if (strcmp(item->type, object_types[i].type) == 0)
			return object_types[i].keyword;
	return NULL;
}

static void
store_description(const PGresult *row, void *context)
{
	Item *item = &plan.items[field_int(row, 0, COLUMN_ITEM)];
	const char *type = PQgetvalue(row, 0, COLUMN_TYPE);

	item->type = strcmp(type, "table") == 0 ? "table" : pg_strdup(type);
	item->name = pg_strdup(PQgetvalue(row, 0, COLUMN_NAME));
	item->parents = field_int(row, 0, COLUMN_PARENTS);
	item->lockable = field_bool(row, 0, COLUMN_LOCKABLE);

	if (item->name[0] == '\0' || item->type[0] == '\0')
		item_stop(item, REASON_CHANGED, 0, "was dropped while the plan was being made");
	else if (field_bool(row, 0, COLUMN_FORBIDDEN))
		item_stop(item, REASON_PERMISSION, 0, "you own neither it nor its schema");
	else if (drop_keyword(item) == NULL)
		item_stop(item, REASON_ERROR, 0, "is a kind of object that this program cannot drop");
}

static void
describe(PGconn *conn, bool relations)
{
	Vector columns[4] = {0};
	char *params[lengthof(columns) + 1] = {0};

	foreach_item(item)
	{
		if (node_is_relation(item->node) != relations)
			continue;
		vector_push(&columns[0], item - plan.items);
		vector_push(&columns[1], nodes[item->node].oid);
		vector_push(&columns[2], node_catalog(item->node));
		vector_push(&columns[3], nodes[item->node].column);
	}
	for (int i = 0; i < (relations ? 2 : 4); i++)
		params[i] = vector_literal(&columns[i]);
	for_each_row(conn, relations ? relations_sql : others_sql, (const char *const *) params,
				 store_description, NULL);
	for (size_t i = 0; i < lengthof(columns); i++)
	{
		pg_free(params[i]);
		vector_free(&columns[i]);
	}
}

void
describe_items(PGconn *conn)
{
	describe(conn, true);
	describe(conn, false);
}

/*
 * Measuring needs a lock, so where someone holds or awaits an exclusive one we
 * settle for the planner's figure.  An index is counted with its table.
 */
static void
measure_some(PGconn *conn, const uint32 *items, uint32 count)
{
	static const char sql[] =
		"SELECT CASE WHEN relkind = 'i' THEN NULL"
		" WHEN $2 AND oid NOT IN (SELECT relation FROM" SQL_LOCKS_HERE
		"  AND locktype = 'relation' AND mode = 'AccessExclusiveLock')"
		" THEN pg_total_relation_size(oid)"
		" ELSE greatest(relpages, 0) * current_setting('block_size')::int8 END "
		"FROM unnest($1::oid[]) WITH ORDINALITY AS wanted (oid, position)"
		" LEFT JOIN pg_class USING (oid) ORDER BY position";
	Vector oids = {0};
	PGresult *result;
	char *literal;

	for (uint32 i = 0; i < count; i++)
		vector_push(&oids, nodes[plan.items[items[i]].node].oid);
	literal = vector_literal(&oids);
	result = try_query(conn, sql, PARAMS(literal, "true"));
	if (result_is_lock_failure(result))
	{
		PQclear(result);
		result = try_query(conn, sql, PARAMS(literal, "false"));
	}
	require_ok(conn, result);
	for (int row = 0; row < PQntuples(result); row++)
		if (!PQgetisnull(result, row, 0))
			plan.items[items[row]].bytes = field_int(result, row, 0);
	PQclear(result);
	pg_free(literal);
	vector_free(&oids);
}

/* Finds the size of each relation that is to go. */
void
measure_items(void)
{
	Vector items = {0};

	foreach_item(item)
	{
		if (item->role != ROLE_BYSTANDER && item->status == STATUS_PLANNED &&
			node_is_relation(item->node))
			vector_push(&items, item - plan.items);
	}
	for (uint32 start = 0; start < items.count; start += SIZES_PER_CONNECTION)
	{
		uint32 end = Min(start + SIZES_PER_CONNECTION, items.count);
		PGconn *conn = session_open();

		/* A preview must not cancel autovacuum, as session_limit_lock_waits() would allow. */
		run_command(conn, "SET lock_timeout = '100ms'");
		for (uint32 i = start; i < end; i += SIZES_PER_QUERY)
			measure_some(conn, items.values + i, Min(SIZES_PER_QUERY, end - i));
		session_close(conn);
	}
	vector_free(&items);
}
