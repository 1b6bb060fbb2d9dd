/*
 * measure.c
 *		Times the server's pass over its buffer pool, and estimates the time saved.
 *
 * Whatever we create is in a transaction that never commits, so nothing is left
 * however the program ends, and no other session can see it or wait for it.
 */
#include "postgres_fe.h"

#include "cli.h"
#include "cmd/status/measure.h"
#include "util/clock.h"
#include "util/session.h"

/* Below this, the gain is lost in the rest of a drop's cost. */
#define NOTICEABLE_SAVING_MS 1.0

/* A temporary table would not do, since its pages are not in the shared pool. */
typedef struct Probe
{
	char *create_table;
	char *create_view;
	char *truncate;
} Probe;

/* Returns how to begin a transaction, and the name to create in it.  Prefers a schema of our own. */
static const char place_sql[] =
	"SELECT CASE WHEN nspname IS NULL THEN format('BEGIN; CREATE SCHEMA %I', name) ELSE 'BEGIN' END,"
	" format('%I.%I', coalesce(nspname, name), name) "
	"FROM concat('fastdrop_probe_', pg_backend_pid()) AS name LEFT JOIN"
	" (SELECT nspname FROM pg_namespace WHERE has_schema_privilege(oid, 'CREATE')"
	"  AND has_schema_privilege(oid, 'USAGE') AND nspname !~ '^pg_'"
	"  AND nspname NOT IN ('information_schema', 'fastdrop')"
	"  ORDER BY nspname = current_user DESC, nspname = 'public' DESC, nspname LIMIT 1) AS n ON true "
	"WHERE nspname IS NOT NULL OR has_database_privilege(current_database(), 'CREATE')";

static Probe
prepare_probe(PGconn *conn)
{
	PGresult *place = run_query(conn, place_sql, NULL);
	const char *begin;
	const char *name;
	Probe probe;

	if (PQntuples(place) == 0)
		pg_fatal("--measure needs the right to create a table in some schema of this database");
	begin = PQgetvalue(place, 0, 0);
	name = PQgetvalue(place, 0, 1);
	probe = (Probe){.create_table = psprintf("%s; CREATE TABLE %s (a int)", begin, name),
					.create_view = psprintf("%s; CREATE VIEW %s AS SELECT 1 AS a", begin, name),
					.truncate = psprintf("TRUNCATE %s", name)};
	PQclear(place);
	return probe;
}

/* The pass is a fixed amount of work, and a busy server only adds waits to it. */
static void
keep_fastest(PGconn *conn, const char *sql, double *fastest_ms)
{
	double start = clock_ms();
	double elapsed;

	run_command(conn, sql);
	elapsed = clock_ms() - start;
	if (*fastest_ms <= 0 || elapsed < *fastest_ms)
		*fastest_ms = elapsed;
}

static void
take_sample(PGconn *conn, const Probe *probe, Timings *timings)
{
	run_command(conn, probe->create_table);
	keep_fastest(conn, probe->truncate, &timings->truncate_ms);
	keep_fastest(conn, "ROLLBACK", &timings->rollback_ms);
	timings->taken = true;
}

static bool
may_switch_off(PGconn *conn)
{
	PGresult *result =
		run_query(conn, "SELECT has_parameter_privilege('fastdrop.enabled', 'SET')", NULL);
	bool permitted = field_bool(result, 0, 0);

	PQclear(result);
	return permitted;
}

/* Where the extension is working and the role may switch it off, the two take turns. */
void
measure_server(PGconn *conn, const Findings *findings, Measurement *measurement)
{
	bool both = findings->working && may_switch_off(conn);
	Probe probe;

	session_require_writable(conn);
	probe = prepare_probe(conn);
	*measurement = (Measurement){0};
	for (int round = 0; round < MEASURE_ROUNDS; round++)
	{
		run_command(conn, probe.create_view);
		keep_fastest(conn, "ROLLBACK", &measurement->floor_ms);
		take_sample(conn, &probe, findings->working ? &measurement->ours : &measurement->stock);
		if (!both)
			continue;
		run_command(conn, "SET fastdrop.enabled = off");
		take_sample(conn, &probe, &measurement->stock);
		run_command(conn, "RESET fastdrop.enabled");
	}
	pg_free(probe.create_table);
	pg_free(probe.create_view);
	pg_free(probe.truncate);

	if (!measurement->stock.taken)
		return;

	/* The extension's own work is not free, so where we have timed it, that counts against it. */
	measurement->pass_ms = Max(measurement->stock.rollback_ms - measurement->floor_ms, 0);
	measurement->saving_ms = measurement->pass_ms;
	if (measurement->ours.taken)
		measurement->saving_ms =
			Min(measurement->pass_ms,
				Max(measurement->stock.rollback_ms - measurement->ours.rollback_ms, 0));
}

/* Was the saving on a small drop measured, and too small to be a reason for the extension? */
bool
gains_little(const Measurement *measurement)
{
	return measurement->stock.taken && measurement->saving_ms < NOTICEABLE_SAVING_MS;
}

/*
 * Each discard by lookups spared the server one pass, but a relation that is
 * trimmed in many slices would have cost it only one.  The pool of temporary
 * tables has another size in each session, so that path is left out.
 */
static int64
count_passes(const PGresult *paths, int row)
{
	int64 lookups = field_int(paths, row, PQfnumber(paths, "by_lookup"));
	int64 relations = field_int(paths, row, PQfnumber(paths, "relations"));

	return named_field_is(paths, row, "path", "temp") ? 0 : Min(lookups, relations);
}

/* Returns false if we cannot see the counters.  "measurement" may be NULL. */
bool
estimate_saving(const Findings *findings, const Measurement *measurement, Saving *saving)
{
	bool measured = measurement != NULL && measurement->stock.taken;

	if (findings->paths == NULL)
		return false;

	*saving =
		(Saving){.measured = measured, .since = named_field(findings->paths, 0, "stats_reset")};
	saving->pass_ms =
		measured ? measurement->pass_ms
				 : TYPICAL_PASS_MS_PER_GB * (double) findings->pool_bytes / (1024 * 1024 * 1024);
	for (int row = 0; row < PQntuples(findings->paths); row++)
		saving->passes += count_passes(findings->paths, row);
	saving->seconds = (double) saving->passes * saving->pass_ms / 1000;
	return true;
}
