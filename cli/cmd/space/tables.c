/*
 * tables.c
 *		Goes through the tables that are in use, and describes those that are large enough.
 *
 * Most tables of a large schema are small, and cost only a look at their sizes.  Those come
 * from the files, since the planner's figures know nothing of what was loaded lately.
 */
#include "postgres_fe.h"

#include "catalog/pg_am_d.h"

#include "choose/choose.h"
#include "cmd/space/sources.h"
#include "cmd/space/table.h"
#include "util/progress.h"

#define TABLES_PER_QUERY 500
#define TABLES_PER_CONNECTION 5000

/*
 * Returns those of some tables that are locked, or that may have a megabyte to give back.  An
 * index can be a few times larger than its table, or much larger once VACUUM has measured it.
 */
static const char screen_sql[] =
	"WITH" SQL_LOCKED ", batch AS MATERIALIZED (SELECT c.oid, reltoastrelid," SQL_IS_LOCKED
	"AS is_locked FROM pg_class c WHERE c.oid = ANY ($1::oid[]) AND relam = " CppAsString2(
		HEAP_TABLE_AM_OID) ") "
						   "SELECT oid, is_locked FROM batch WHERE CASE WHEN is_locked THEN true"
						   " ELSE pg_relation_size(oid) >= 256 * 1024"
						   " OR pg_relation_size(nullif(reltoastrelid, 0)) >= 1024 * 1024"
						   " OR (SELECT max(relpages) FROM pg_index JOIN pg_class i ON i.oid = indexrelid"
						   "  WHERE indrelid = batch.oid) >= 1024 * 1024 / current_setting('block_size')::int END";

enum HeapColumn
{
	HEAP_OID,
	HEAP_NAME,
	HEAP_PAGES,
	HEAP_FILLFACTOR,
	HEAP_ROW_SIZE,
	HEAP_LIVE_ROWS,
	HEAP_DEAD_ROWS,
	HEAP_VACUUMED,
	HEAP_CHANGED_PAGES,
	HEAP_REMOVED_ROWS,
	HEAP_AS_LITERALS,
	HEAP_HAS_CHILDREN,
	HEAP_HAS_KEY,
	HEAP_HAS_DROPPED_COLUMNS,
	HEAP_IS_CATALOG,
	HEAP_CHOOSABLE
};

#define SQL_OPTION(name, otherwise)                                                                \
	" coalesce((SELECT option_value::numeric::int FROM pg_options_to_table(c.reloptions)"          \
	" WHERE option_name = '" name "'), " otherwise ") "

/*
 * An expression for the size that a rewrite would give row "t" of "c".  ROW() lays values out
 * as a table does, but would fetch those that are in the TOAST table.  So a value too large to
 * be anywhere else is left out, and counts as a pointer of 18 bytes.  Smaller ones may be there
 * too, but the server moves them out until the row is short enough, or until only those that it
 * cannot move are left, with at most 24 bytes for each of the others.
 */
/* clang-format off */
#define SQL_ROW_SIZE \
	" (SELECT format('least(pg_column_size(ROW(%s))%s, greatest(%s, %s%s))', string_agg(CASE" \
	"  WHEN is_absent THEN 'NULL::int' WHEN attstorage = 'p' THEN format('t.%I', attname)" \
	"  ELSE format('CASE WHEN pg_column_size(t.%I) <= %s THEN t.%1$I END', attname, largest) END," \
	"  ', ' ORDER BY attnum)," \
	"  string_agg(format(' + CASE WHEN pg_column_size(t.%I) > %s THEN 18 ELSE 0 END', attname," \
	"   largest), '') FILTER (WHERE attstorage <> 'p' AND NOT is_absent)," \
	"  target, 32 + count(*) * 25 + coalesce(sum(attlen) FILTER (WHERE attlen > 0), 0)," \
	"  string_agg(format(' + coalesce(pg_column_size(t.%I), 0)', attname), '')" \
	"   FILTER (WHERE attlen < 0 AND attstorage IN ('p', 'm') AND NOT is_absent))" \
	" FROM (SELECT CASE WHEN c.reltoastrelid = 0 THEN block_size" \
	"  ELSE greatest(block_size / 4," SQL_OPTION("toast_tuple_target", "0") ") END) AS r (target)" \
	" LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0," \
	" LATERAL (SELECT CASE attstorage WHEN 'm' THEN block_size ELSE target END," \
	"  attnum IS NULL OR attisdropped OR attgenerated = 'v') AS l (largest, is_absent)" \
	" GROUP BY target) "
/* clang-format on */

/*
 * A row for table $1 and one for its TOAST table; $2 says that it is locked.  The counters of
 * rows start anew after a crash and stay at zero on a standby, so until VACUUM or ANALYZE has
 * set them we go by the density that the planner knows.  Failing that, we trust them if they
 * have seen enough inserts to fill the pages.
 */
/* clang-format off */
static const char heaps_sql[] =
	"SET plan_cache_mode = force_generic_plan; "
	"PREPARE heaps (oid, bool) AS SELECT c.oid," SQL_RELATION_NAME ", pages,"
	SQL_OPTION("fillfactor", "100") ","
	" CASE WHEN NOT $2 AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"
	"  AND NOT row_security_active(c.oid) THEN" SQL_ROW_SIZE "END,"
	" CASE WHEN vacuums + analyses > 0 THEN live WHEN c.reltuples >= 0 AND c.relpages > 0"
	"  THEN greatest(c.reltuples / c.relpages * pages - dead, live)"
	"  WHEN pg_stat_get_tuples_inserted(c.oid) > 4 * (pages - 1) THEN live ELSE -1 END,"
	" dead, vacuums > 0,"
	" greatest(pages - c.relallvisible, 0) + dead + pg_stat_get_ins_since_vacuum(c.oid),"
	" pg_stat_get_tuples_deleted(c.oid) + pg_stat_get_tuples_updated(c.oid)"
	"  - pg_stat_get_tuples_hot_updated(c.oid),"
	" format('%L, %L', nspname, c.relname), c.relhassubclass,"
	" c.relkind = 'r' AND c.relpersistence = 'p' AND NOT" SQL_SYSTEM_SCHEMA "AND EXISTS (SELECT FROM"
	"  pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate AND CASE c.relreplident"
	"  WHEN 'd' THEN indisprimary ELSE indisreplident END),"
	" EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attisdropped),"
	SQL_SYSTEM_SCHEMA ", NOT" SQL_SYSTEM_SCHEMA "AND NOT EXISTS (SELECT FROM pg_depend"
	"  WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e') "
	"FROM pg_class t JOIN pg_class c ON c.oid = ANY (ARRAY[t.oid, t.reltoastrelid])"
	" JOIN pg_namespace n ON n.oid = c.relnamespace,"
	" LATERAL (SELECT current_setting('block_size')::int, CASE WHEN $2 THEN c.relpages"
	"  ELSE pg_relation_size(c.oid) / current_setting('block_size')::int END,"
	"  pg_stat_get_live_tuples(c.oid), pg_stat_get_dead_tuples(c.oid),"
	"  pg_stat_get_vacuum_count(c.oid) + pg_stat_get_autovacuum_count(c.oid),"
	"  pg_stat_get_analyze_count(c.oid) + pg_stat_get_autoanalyze_count(c.oid) OFFSET 0)"
	"  AS s (block_size, pages, live, dead, vacuums, analyses) "
	"WHERE t.oid = $1 ORDER BY c.oid <> t.oid";
/* clang-format on */

static Heap
read_heap(const PGresult *result, int row, bool locked)
{
	return (Heap){.oid = field_int(result, row, HEAP_OID),
				  .name = PQgetvalue(result, row, HEAP_NAME),
				  .is_toast = row > 0,
				  .locked = locked,
				  .pages = field_int(result, row, HEAP_PAGES),
				  .fillfactor = (int) field_int(result, row, HEAP_FILLFACTOR),
				  .row_size = PQgetisnull(result, row, HEAP_ROW_SIZE)
								  ? NULL
								  : PQgetvalue(result, row, HEAP_ROW_SIZE),
				  .live_rows = field_double(result, row, HEAP_LIVE_ROWS),
				  .dead_rows = field_double(result, row, HEAP_DEAD_ROWS),
				  .vacuumed = field_bool(result, row, HEAP_VACUUMED),
				  .changed_pages = field_int(result, row, HEAP_CHANGED_PAGES)};
}

/* Returns no rows for a table that is gone.  Sets *locked if it has been locked meanwhile. */
static PGresult *
describe_heaps(const Survey *survey, Oid oid, bool *locked)
{
	for (;;)
	{
		char *sql = psprintf("EXECUTE heaps (%u, %s)", oid, *locked ? "true" : "false");
		PGresult *result = try_query(survey->conn, sql, NULL);

		pg_free(sql);
		if (*locked || !result_is_lock_failure(result))
			return require_ok(survey->conn, result);
		PQclear(result);
		*locked = true;
	}
}

static void
survey_table(Survey *survey, Oid oid, bool locked)
{
	PGresult *heaps = describe_heaps(survey, oid, &locked);
	Table table = {.heap_count = Min(PQntuples(heaps), (int) lengthof(table.heaps))};

	for (int row = 0; row < table.heap_count; row++)
		table.heaps[row] = read_heap(heaps, row, locked);
	if (table.heap_count > 0)
	{
		table.rewritable = (Rewritable){.name = table.heaps[0].name,
										.as_literals = PQgetvalue(heaps, 0, HEAP_AS_LITERALS),
										.has_children = field_bool(heaps, 0, HEAP_HAS_CHILDREN),
										.has_key = field_bool(heaps, 0, HEAP_HAS_KEY)};
		table.has_dropped_columns = field_bool(heaps, 0, HEAP_HAS_DROPPED_COLUMNS);
		table.is_catalog = field_bool(heaps, 0, HEAP_IS_CATALOG);
		table.choosable = field_bool(heaps, 0, HEAP_CHOOSABLE);
		table.removed_rows = field_double(heaps, 0, HEAP_REMOVED_ROWS);
		if (locked)
			survey_gap(survey, "locked", LOCKED_TEXT, table.heaps[0].name);
		else
			table.indexes = describe_indexes(survey, table.heaps[0].name, oid);
		examine_table(survey, &table);
		free_indexes(&table.indexes);
	}
	PQclear(heaps);
}

/* Reports the dead rows, empty tails and free space of some tables and of their indexes. */
void
survey_tables(Survey *survey, const Vector *tables)
{
	progress_start("looking", tables->count, false);
	for (uint32 start = 0; start < tables->count; start += TABLES_PER_QUERY)
	{
		uint32 count = Min(tables->count - start, TABLES_PER_QUERY);
		PGresult *large;

		if (start % TABLES_PER_CONNECTION == 0)
		{
			if (start > 0)
				survey_reconnect(survey);
			run_command(survey->conn, heaps_sql);
			prepare_index_query(survey);
		}
		large = query_around_locks(survey, screen_sql, tables->values + start, count);
		for (int row = 0; row < PQntuples(large); row++)
		{
			survey_table(survey, field_int(large, row, 0), field_bool(large, row, 1));
			progress_show(start + (double) count * row / PQntuples(large), "");
		}
		PQclear(large);
		progress_show(start + count, "");
	}
	progress_clear();
}
