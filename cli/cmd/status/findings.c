/*
 * findings.c
 *		Asks the server how the extension stands.
 *
 * We learn as much as we may.  The library may not be loaded, the extension may
 * not be created in this database, either may be of an older release, and the role
 * may lack pg_monitor; each of those is a finding, not an error.
 */
#include "postgres_fe.h"

#include "choose/leftover.h"
#include "cli.h"
#include "cmd/status/findings.h"
#include "util/session.h"

/* Each column is a key of the JSON.  pg_settings hides the libraries from ordinary roles. */
static const char server_sql[] =
	"SELECT current_setting('server_version') AS server_version,"
	" pg_is_in_recovery() AS standby,"
	" current_setting('shared_buffers') AS shared_buffers,"
	" (SELECT setting FROM pg_settings WHERE name = 'shared_preload_libraries')"
	"  AS shared_preload_libraries,"
	" (SELECT extversion FROM pg_extension WHERE extname = 'pg_fastdrop') AS extension_version,"
	" (SELECT default_version FROM pg_available_extensions WHERE name = 'pg_fastdrop')"
	"  AS newest_extension_version";

/* A setting that no loaded library has defined is not in pg_settings. */
static const char settings_sql[] =
	"SELECT name, current_setting(name) FROM pg_settings WHERE name LIKE 'fastdrop.%' ORDER BY 1";

static const char surroundings_sql[] =
	"SELECT pg_size_bytes(current_setting('shared_buffers')),"
	" EXISTS (SELECT FROM pg_settings WHERE name = 'citus.version')";

static const char status_sql[] =
	"SELECT version AS library_version, passive_reason, loaded_first, worker_pid "
	"FROM fastdrop.status()";

#define SQL_PATHS(reason)                                                                          \
	"SELECT path, active, " reason " AS inactive_reason, relations, skipped, buffers_discarded,"   \
	" by_lookup, by_pass, fallbacks, last_fallback_reason,"                                        \
	" round(total_time::numeric, 3) AS total_ms, to_json(stats_reset) #>> '{}' AS stats_reset "    \
	"FROM fastdrop.stats s"

/* A row without a file number is a whole database, to which fastdrop.free_rate does not apply. */
static const char queue_sql[] =
	"SELECT count(relfilenode) AS relations,"
	" coalesce(sum(bytes) FILTER (WHERE relfilenode IS NOT NULL), 0) AS bytes,"
	" count(relfilenode) FILTER (WHERE in_progress) AS in_progress,"
	" round(extract(epoch FROM clock_timestamp() - min(queued_at)"
	"  FILTER (WHERE relfilenode IS NOT NULL)), 3) AS oldest_seconds,"
	" round(sum(bytes) FILTER (WHERE relfilenode IS NOT NULL) / (SELECT nullif(setting::numeric, 0)"
	"  * 1024 FROM pg_settings WHERE name = 'fastdrop.free_rate'), 3) AS seconds_to_free,"
	" count(*) - count(relfilenode) AS databases,"
	" coalesce(sum(bytes) FILTER (WHERE relfilenode IS NULL), 0) AS database_bytes "
	"FROM fastdrop.pending";

static const char pending_detaches_sql[] =
	"SELECT name, parent, bound FROM" SQL_PENDING_DETACHES "AS pending ORDER BY oid";

/* Returns NULL for a null value, and where there is no result. */
const char *
named_field(const PGresult *result, int row, const char *name)
{
	int column = PQfnumber(result, name);

	if (row >= PQntuples(result) || PQgetisnull(result, row, column))
		return NULL;
	return PQgetvalue(result, row, column);
}

bool
named_field_is(const PGresult *result, int row, const char *name, const char *value)
{
	const char *actual = named_field(result, row, name);

	return actual != NULL && strcmp(actual, value) == 0;
}

/* Returns NULL for a setting that the library does not have. */
static const char *
find_setting(const Findings *findings, const char *name)
{
	for (int row = 0; row < PQntuples(findings->settings); row++)
		if (named_field_is(findings->settings, row, "name", name))
			return PQgetvalue(findings->settings, row, 1);
	return NULL;
}

/* Returns an empty string for a setting that is not there. */
const char *
findings_setting(const Findings *findings, const char *name)
{
	const char *value = find_setting(findings, name);

	return value != NULL ? value : "";
}

/*
 * Returns the place of a name in a setting's list, from 0, or -1.  A library may
 * be listed with a directory and a suffix.
 */
static int
list_position(const char *list, const char *name)
{
	size_t length = strlen(name);

	for (int position = 0; list != NULL; position++)
	{
		const char *end = list + strcspn(list, ",");
		const char *start = list + strspn(list, " \t\n\"");

		for (const char *c = start; c < end; c++)
			if (*c == '/')
				start = c + 1;
		if (pg_strncasecmp(start, name, length) == 0 && strchr(",. \t\n\"", start[length]) != NULL)
			return position;
		list = *end == ',' ? end + 1 : NULL;
	}
	return -1;
}

/* Returns NULL if the role may not look, or the library turns out not to be preloaded. */
static PGresult *
ask_extension(PGconn *conn, Findings *findings, const char *sql)
{
	PGresult *result = try_query(conn, sql, NULL);

	if (result_has_state(result, SQLSTATE_NOT_PRELOADED))
		findings->loaded = false;
	else if (!result_has_state(result, SQLSTATE_NO_PRIVILEGE))
		return require_ok(conn, result);
	PQclear(result);
	return NULL;
}

static void
gather_from_extension(PGconn *conn, Findings *findings)
{
	bool has_reasons =
		!findings->old_library && !named_field_is(findings->server, 0, "extension_version", "1.0");

	findings->status = ask_extension(conn, findings, status_sql);
	findings->paths = ask_extension(
		conn, findings,
		has_reasons ? SQL_PATHS("(SELECT reason FROM fastdrop.paths() p WHERE p.path = s.path)")
					: SQL_PATHS("NULL::text"));
	findings->queue = ask_extension(conn, findings, queue_sql);
}

static Answer
is_listed_first(const Findings *findings)
{
	int position =
		list_position(named_field(findings->server, 0, "shared_preload_libraries"), "pg_fastdrop");

	if (findings->status != NULL)
		return named_field_is(findings->status, 0, "loaded_first", "t") ? ANSWER_YES : ANSWER_NO;
	if (findings->loaded && findings->with_citus)
		return ANSWER_NO;
	if (!findings->loaded || position < 0)
		return ANSWER_UNKNOWN;
	return position == 0 ? ANSWER_YES : ANSWER_NO;
}

static bool
lists_all(const char *list, const char *const *names)
{
	for (; *names != NULL; names++)
		if (list_position(list, *names) < 0)
			return false;
	return true;
}

/*
 * For a library before 1.2, which names only the paths that are off.  Without the view we go by
 * the paths that those releases have.  "deferred" cannot work without "drop".
 */
static bool
is_every_old_path_off(const Findings *findings)
{
	const char *off = findings_setting(findings, findings->old_library ? "fastdrop.disabled_paths"
																	   : "fastdrop.inactive_paths");

	for (int row = 0; row < PQntuples(findings->paths); row++)
		if (named_field_is(findings->paths, row, "active", "t"))
			return false;
	if (findings->paths != NULL)
		return true;

	return lists_all(off, PARAMS("drop", "temp", "trim", "replay")) &&
		   (findings->listed_first == ANSWER_NO || lists_all(off, PARAMS("truncate"))) &&
		   (findings->old_library || lists_all(off, PARAMS("autovacuum", "empty")));
}

/*
 * The same for the paths that lack a worker.  One may start only with the first deferred
 * drop, so it is missing only if a drop has fallen back.
 */
static const char *
old_paths_without_worker(const Findings *findings)
{
	for (int row = 0; row < PQntuples(findings->paths); row++)
		if (named_field_is(findings->paths, row, "path", "deferred") &&
			named_field_is(findings->paths, row, "active", "t") &&
			!named_field_is(findings->paths, row, "fallbacks", "0") &&
			named_field(findings->status, 0, "worker_pid") == NULL)
			return "deferred";
	return "";
}

static void
draw_conclusions(Findings *findings)
{
	const char *passive = findings_setting(findings, "fastdrop.passive_reason");
	const char *active = find_setting(findings, "fastdrop.active_paths");
	const char *without_worker = find_setting(findings, "fastdrop.paths_without_worker");

	findings->enabled = strcmp(findings_setting(findings, "fastdrop.enabled"), "on") == 0;
	findings->passive_reason =
		*passive != '\0' ? passive : named_field(findings->status, 0, "passive_reason");
	findings->listed_first = is_listed_first(findings);
	findings->every_path_off = active != NULL ? *active == '\0' : is_every_old_path_off(findings);
	findings->paths_without_worker =
		without_worker != NULL ? without_worker : old_paths_without_worker(findings);
	findings->working = findings->loaded && findings->enabled && findings->passive_reason == NULL &&
						!findings->every_path_off;
	if (findings->checked_release > 0)
		findings->release_checked =
			findings->release <= findings->checked_release ? ANSWER_YES : ANSWER_NO;
}

void
findings_gather(PGconn *conn, Findings *findings)
{
	PGresult *surroundings = run_query(conn, surroundings_sql, NULL);

	findings->server = run_query(conn, server_sql, NULL);
	findings->settings = run_query(conn, settings_sql, NULL);
	findings->pending_detaches = run_query(conn, pending_detaches_sql, NULL);
	findings->pool_bytes = field_int(surroundings, 0, 0);
	findings->with_citus =
		field_bool(surroundings, 0, 1) ||
		list_position(named_field(findings->server, 0, "shared_preload_libraries"), "citus") >= 0;
	PQclear(surroundings);

	findings->release = PQserverVersion(conn);
	findings->checked_release =
		(int) strtol(findings_setting(findings, "fastdrop.checked_release"), NULL, 10);
	findings->loaded = *findings_setting(findings, "fastdrop.enabled") != '\0';
	findings->old_library = findings->loaded && findings->checked_release == 0;
	if (findings->loaded && named_field(findings->server, 0, "extension_version") != NULL)
		gather_from_extension(conn, findings);
	draw_conclusions(findings);
}
