/*
 * describe.c
 *		Looks up the names of the items in a plan, and our rights on them.
 *
 * The names of relations come from the snapshot that chose them, so a table
 * renamed even an instant later no longer matches its item.
 */
#include "postgres_fe.h"

#include "plan/plan.h"
#include "util/session.h"

enum DescriptionColumn
{
	COLUMN_ITEM,
	COLUMN_TYPE,
	COLUMN_NAME,
	COLUMN_RELKIND, /* this and the following are for relations only */
	COLUMN_PARENTS,
	COLUMN_DETACH_PENDING,
	COLUMN_LOCKABLE,
	COLUMN_OWNED,
	COLUMN_FORBIDDEN,
	COLUMN_HAS_DEFAULT,
	COLUMN_PENDING_PARTITION
};

#define SQL_PARENTS_OF_C SQL_PARENTS("c.oid")

static const char relations_sql[] =
	"SELECT item, CASE WHEN relkind IN ('r', 'p') THEN 'table'"
	" ELSE (pg_identify_object(c.tableoid, c.oid, 0)).type END," SQL_RELATION_NAME ","
	" relkind, parents, pending,"
	" relkind IN ('r', 'p') AND has_schema_privilege(n.oid, 'USAGE')"
	"  AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE'),"
	" pg_has_role(relowner, 'USAGE') AND has_schema_privilege(n.oid, 'USAGE'),"
	" NOT (pg_has_role(relowner, 'USAGE') OR pg_has_role(nspowner, 'USAGE')), partdefid <> 0,"
	" CASE WHEN relkind = 'p' THEN"
	"  (SELECT max(inhrelid) FROM pg_inherits WHERE inhparent = c.oid AND inhdetachpending) END "
	"FROM unnest($1::int[], $2::oid[]) AS wanted (item, oid)"
	" JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace"
	" LEFT JOIN pg_partitioned_table ON partrelid = c.oid, LATERAL" SQL_PARENTS_OF_C "present";

static const char others_sql[] =
	"SELECT item, type, identity "
	"FROM unnest($1::int[], $2::oid[], $3::oid[], $4::int[]) AS wanted (item, oid, catalog, col),"
	" pg_identify_object(catalog, oid, col)";

static void
store_description(const PGresult *row, void *context)
{
	Plan *plan = context;
	Item *item = &plan->items[field_int(row, 0, COLUMN_ITEM)];
	const char *type = PQgetvalue(row, 0, COLUMN_TYPE);
	bool is_relation = PQnfields(row) > COLUMN_RELKIND;

	item->type = strcmp(type, "table") == 0 ? "table" : pg_strdup(type);
	item->name = pg_strdup(PQgetvalue(row, 0, COLUMN_NAME));
	if (is_relation)
	{
		item->relkind = PQgetvalue(row, 0, COLUMN_RELKIND)[0];
		item->parents = field_int(row, 0, COLUMN_PARENTS);
		item->detach_pending = field_bool(row, 0, COLUMN_DETACH_PENDING);
		item->lockable = field_bool(row, 0, COLUMN_LOCKABLE);
		item->owned = field_bool(row, 0, COLUMN_OWNED);
		item->has_default = field_bool(row, 0, COLUMN_HAS_DEFAULT);
		item->pending_partition = field_int(row, 0, COLUMN_PENDING_PARTITION);
	}

	if (item->name[0] == '\0' || item->type[0] == '\0')
		item_stop(plan, item, REASON_CHANGED, 0, "was dropped while the plan was being made");
	else if (is_relation && field_bool(row, 0, COLUMN_FORBIDDEN))
		item_stop(plan, item, REASON_PERMISSION, 0, "you own neither it nor its schema");
	else if (drop_keyword(item) == NULL)
		item_stop(plan, item, REASON_ERROR, 0, "is a kind of object that this program cannot drop");
}

static void
describe(Plan *plan, PGconn *conn, bool relations)
{
	Vector columns[4] = {0};
	char *params[lengthof(columns) + 1] = {0};

	foreach_item(item, plan)
	{
		if (node_is_relation(&plan->graph, item->node) != relations)
			continue;
		vector_push(&columns[0], item_id(plan, item));
		vector_push(&columns[1], item_oid(plan, item));
		vector_push(&columns[2], node_catalog(&plan->graph, item->node));
		vector_push(&columns[3], plan->graph.nodes[item->node].column);
	}
	for (int i = 0; i < (relations ? 2 : 4); i++)
		params[i] = vector_literal(&columns[i]);
	for_each_row(conn, relations ? relations_sql : others_sql, (const char *const *) params,
				 store_description, plan);
	for (size_t i = 0; i < lengthof(columns); i++)
	{
		pg_free(params[i]);
		vector_free(&columns[i]);
	}
}

void
describe_items(Plan *plan, PGconn *conn)
{
	describe(plan, conn, true);
	describe(plan, conn, false);
}
