/*
 * cautions.c
 *		Finds what else a plan would break, though no dependency says so.
 *
 * A caution only informs: it never changes what goes.  Nothing here locks a table.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "plan/detach.h"
#include "plan/plan.h"
#include "util/session.h"
#include "util/text.h"
#include "util/warnings.h"

/* Each query takes items and their OIDs, and returns an item, a code, a text and Caution.routine. */
#define SQL_WANTED " unnest($1::int[], $2::oid[]) AS wanted (item, oid) "

/* How far back a use counts as recent, where the server knows when it was. */
#define SQL_RECENTLY " now() - interval '7 days' "

#define SQL_MINUTE(time) " to_char(" time ", 'YYYY-MM-DD HH24:MI TZ') "

/* A publication also covers a table through its schema or a table above it. */
static const char publications_sql[] =
	"WITH RECURSIVE line (item, oid, own) AS ("
	" SELECT item, oid, true FROM" SQL_WANTED "WHERE EXISTS (SELECT FROM pg_publication) UNION ALL"
	" SELECT item, inhparent, false FROM line JOIN pg_inherits ON inhrelid = line.oid"
	"  JOIN pg_class c ON c.oid = line.oid AND relispartition),"
	" covered AS (SELECT item, prpubid AS oid, own FROM line JOIN pg_publication_rel ON prrelid = line.oid"
	"  UNION ALL SELECT item, pnpubid, false FROM line JOIN pg_class USING (oid)"
	"   JOIN pg_publication_namespace ON pnnspid = relnamespace AND relpersistence = 'p'"
	"  UNION ALL SELECT item, p.oid, false FROM line JOIN pg_class USING (oid), pg_publication p"
	"   WHERE own AND puballtables AND relpersistence = 'p' AND relkind IN ('r', 'p')) "
	"SELECT item, 'published', format('is in publication %s; subscribers keep their copy of its rows',"
	" string_agg(DISTINCT quote_ident(pubname), ', ')), NOT bool_or(own) "
	"FROM covered JOIN pg_publication USING (oid) GROUP BY item";

/* The apply worker fails at the next change to a table that it lacks.  Old partitions get none. */
static const char subscriptions_sql[] =
	"SELECT item, 'subscribed', format('is a target of subscription %s, which stops at the next change"
	" that is published for it', string_agg(quote_ident(subname), ', ' ORDER BY subname)), relispartition "
	"FROM" SQL_WANTED "JOIN pg_class USING (oid) JOIN pg_subscription_rel ON srrelid = wanted.oid"
	" JOIN pg_subscription s ON s.oid = srsubid GROUP BY item, relispartition";

/* The scans of a partitioned index, and a replica identity, are those of its partitions. */
#define SQL_INDEX_FAMILIES                                                                         \
	"WITH RECURSIVE family (item, oid) AS (SELECT * FROM" SQL_WANTED "UNION ALL"                   \
	" SELECT item, inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid) "

static const char indexes_sql[] = SQL_INDEX_FAMILIES
	"SELECT item, 'unique', format('is unique; without it %s accepts duplicates, and ON CONFLICT may fail',"
	" indrelid::regclass), false FROM" SQL_WANTED
	"JOIN pg_index ON indexrelid = oid WHERE indisunique "
	"UNION ALL SELECT item, 'replica_identity', format('is the replica identity of %s; without it"
	" UPDATE and DELETE fail wherever they are published', min(indrelid::regclass::text)), false "
	"FROM family JOIN pg_index ON indexrelid = oid WHERE indisreplident GROUP BY item";

/* Takes an expression for the time of the last scan of "oid". */
#define INDEX_USE_FORMAT                                                                           \
	SQL_INDEX_FAMILIES                                                                             \
	", use AS (SELECT item, sum(pg_stat_get_numscans(oid)) AS scans, max(%s) AS last,"             \
	" NULL::timestamptz AS analyzed FROM family GROUP BY item) "

/* The same.  To build an index scans its table once, which is no use of it. */
#define TABLE_USE_FORMAT                                                                                 \
	"WITH use AS (SELECT item, sum(scans) AS scans, max(last) AS last, max(analyzed) AS analyzed FROM (" \
	" SELECT item, pg_stat_get_numscans(oid) - is_index::int AS scans, %s AS last,"                      \
	"  CASE WHEN NOT is_index THEN pg_stat_get_last_autoanalyze_time(oid) END AS analyzed FROM ("        \
	"  SELECT item, oid, false AS is_index FROM" SQL_WANTED "UNION ALL"                                  \
	"  SELECT item, indexrelid, true FROM" SQL_WANTED                                                    \
	"JOIN pg_index ON indrelid = oid) part) counted GROUP BY item) "

/* Follows either of those.  The only trace of when a table was written to is what autovacuum did next. */
static const char use_sql[] =
	"SELECT item, 'used', concat_ws(', and ', CASE WHEN scans > 0 AND last IS NULL"
	" THEN format('has had %s scan%s on this server, which does not record when', scans,"
	"  CASE WHEN scans > 1 THEN 's' END)"
	" WHEN scans > 0 AND last >" SQL_RECENTLY
	"THEN 'was last scanned on this server at ' ||" SQL_MINUTE(
		"last") "END,"
				" CASE WHEN analyzed >" SQL_RECENTLY
				"THEN 'had writes that made autovacuum analyze it at ' ||" SQL_MINUTE(
					"analyzed") "END), true "
								"FROM use WHERE (scans > 0 AND (last >" SQL_RECENTLY
								") IS NOT FALSE) OR analyzed >" SQL_RECENTLY;

/* Stores the cautions that a query finds.  A catalog that is closed to us must not stop the run. */
static void
gather_cautions(Plan *plan, PGconn *conn, const char *sql, const char *const *params)
{
	PGresult *result;

	run_command(conn, "SAVEPOINT cautions");
	result = try_query(conn, sql, params);
	if (!result_has_state(result, SQLSTATE_NO_PRIVILEGE))
		require_ok(conn, result);
	else if (!plan->database->settings->quiet)
		warn_user("cannot see all that may break: %s",
				  PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
	for (int row = 0; row < PQntuples(result); row++)
		item_caution(&plan->items[field_int(result, row, 0)], pg_strdup(PQgetvalue(result, row, 1)),
					 pg_strdup(PQgetvalue(result, row, 2)), field_bool(result, row, 3));
	PQclear(result);
	run_command(conn, "ROLLBACK TO cautions; RELEASE cautions");
}

/* Is the item a relation of one of these kinds that goes, other than as a part of a target? */
static bool
goes_as(const Item *item, const char *relkinds)
{
	return (is_target(item) || item->role == ROLE_CASCADED) && item->status == STATUS_PLANNED &&
		   item->relkind != 0 && strchr(relkinds, item->relkind) != NULL;
}

/* Runs the queries, up to a NULL, for the relations of some kinds that go. */
static void
ask_about(Plan *plan, PGconn *conn, const char *relkinds, const char *const *queries)
{
	Vector items = {0};
	Vector oids = {0};
	char *item_literal;
	char *oid_literal;

	foreach_item(item, plan)
	{
		if (!goes_as(item, relkinds))
			continue;
		vector_push(&items, item_id(plan, item));
		vector_push(&oids, item_oid(plan, item));
	}
	item_literal = vector_literal(&items);
	oid_literal = vector_literal(&oids);
	for (; *queries != NULL && items.count > 0; queries++)
		gather_cautions(plan, conn, *queries, PARAMS(item_literal, oid_literal));
	pg_free(item_literal);
	pg_free(oid_literal);
	vector_free(&items);
	vector_free(&oids);
}

/* Notes a partition that the user did not name, and that lies outside the schema of the table that they did. */
static void
check_schema(const Plan *plan, Item *item)
{
	bool by_bound = item->role == ROLE_CHOSEN && plan->choice->settings->partitions_of.head != NULL;
	const Item *named = partition_parent(plan, item);

	if (item->role != ROLE_PARTITION && !by_bound)
		return;
	while (named != NULL && named->role == ROLE_PARTITION)
		named = partition_parent(plan, named);
	if (named != NULL && strncmp(item->name, named->name, schema_length(item->name) + 1) != 0)
		item_caution(
			item, "other_schema",
			psprintf("lies in another schema than %s, and goes as its partition", named->name),
			by_bound);
}

/* Gives cautions to the items of a finished plan, in the transaction that made it. */
void
find_cautions(Plan *plan, PGconn *conn)
{
	const char *last_scan =
		PQserverVersion(conn) >= 160000 ? "pg_stat_get_lastscan(oid)" : "NULL::timestamptz";
	char *table_use = psprintf(TABLE_USE_FORMAT "%s", last_scan, use_sql);
	char *index_use = psprintf(INDEX_USE_FORMAT "%s", last_scan, use_sql);

	foreach_item(item, plan)
	{
		if (goes_as(item, TABLE_RELKINDS))
			check_schema(plan, item);
	}
	ask_about(plan, conn, "rpm", PARAMS(publications_sql, subscriptions_sql, table_use));
	ask_about(plan, conn, "iI", PARAMS(indexes_sql, index_use));
	pg_free(table_use);
	pg_free(index_use);
}
