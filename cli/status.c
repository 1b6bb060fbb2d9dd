/*
 * status.c
 *		The "status" command: is the extension working, and what should change?
 *
 * It reports as much as it can see.  The library may not be loaded, the
 * extension may not be created in this database, and the role may lack
 * pg_monitor; each of those is a finding, not an error.
 */
#include "postgres_fe.h"

#include "catalog/pg_type_d.h"

#include "cli.h"
#include "common/json.h"
#include "common/session.h"
#include "common/text.h"
#include "common/vector.h"

typedef struct Advice
{
	const char *code; /* part of the JSON format */
	char *text;
} Advice;

/* A result is NULL where we could not look. */
typedef struct Findings
{
	PGresult *server;
	PGresult *settings;
	PGresult *status;
	PGresult *paths;
	PGresult *queue;
	bool loaded;
	bool enabled;
	bool working;
	Advice *advice;
	uint32 advice_count;
	uint32 advice_capacity;
} Findings;

/* pg_settings hides shared_preload_libraries from ordinary roles. */
static const char server_sql[] =
	"SELECT current_setting('server_version') AS server_version,"
	" current_setting('shared_buffers') AS shared_buffers,"
	" (SELECT setting FROM pg_settings WHERE name = 'shared_preload_libraries')"
	"  AS shared_preload_libraries,"
	" (SELECT extversion FROM pg_extension WHERE extname = 'pg_fastdrop') AS extension_version,"
	" (SELECT default_version FROM pg_available_extensions WHERE name = 'pg_fastdrop')"
	"  AS newest_extension_version";

/* A setting that no loaded library has defined is not in pg_settings. */
static const char settings_sql[] =
	"SELECT name, current_setting(name) FROM pg_settings WHERE name LIKE 'fastdrop.%' ORDER BY 1";

static const char status_sql[] =
	"SELECT version AS library_version, passive_reason, loaded_first, worker_pid "
	"FROM fastdrop.status()";

static const char paths_sql[] =
	"SELECT path, active, relations, skipped, buffers_discarded, by_lookup, by_pass, fallbacks,"
	" last_fallback_reason, round(total_time::numeric, 3) AS total_ms,"
	" to_json(stats_reset) #>> '{}' AS stats_reset FROM fastdrop.stats";

static const char queue_sql[] =
	"SELECT count(*) AS relations, coalesce(sum(bytes), 0) AS bytes,"
	" count(*) FILTER (WHERE in_progress) AS in_progress,"
	" round(extract(epoch FROM clock_timestamp() - min(queued_at)), 3) AS oldest_seconds "
	"FROM fastdrop.pending";

/* Returns NULL for a null value, and where there is no result. */
static const char *
field(const PGresult *result, int row, const char *name)
{
	int column = PQfnumber(result, name);

	if (row >= PQntuples(result) || PQgetisnull(result, row, column))
		return NULL;
	return PQgetvalue(result, row, column);
}

static bool
field_is(const PGresult *result, int row, const char *name, const char *value)
{
	const char *actual = field(result, row, name);

	return actual != NULL && strcmp(actual, value) == 0;
}

/* Returns an empty string for a setting that is not there. */
static const char *
setting(const Findings *findings, const char *name)
{
	for (int row = 0; row < PQntuples(findings->settings); row++)
		if (field_is(findings->settings, row, "name", name))
			return PQgetvalue(findings->settings, row, 1);
	return "";
}

static void
advise(Findings *findings, const char *code, const char *text)
{
	GROW_ARRAY(findings->advice, findings->advice_count, findings->advice_capacity);
	findings->advice[findings->advice_count++] = (Advice){code, pg_strdup(text)};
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
gather(PGconn *conn, Findings *findings)
{
	findings->server = run_query(conn, server_sql, NULL);
	findings->settings = run_query(conn, settings_sql, NULL);
	findings->loaded = setting(findings, "fastdrop.enabled")[0] != '\0';
	findings->enabled = strcmp(setting(findings, "fastdrop.enabled"), "on") == 0;
	if (findings->loaded && field(findings->server, 0, "extension_version") != NULL)
	{
		findings->status = ask_extension(conn, findings, status_sql);
		findings->paths = ask_extension(conn, findings, paths_sql);
		findings->queue = ask_extension(conn, findings, queue_sql);
	}
	findings->working = findings->loaded && findings->enabled &&
						field(findings->status, 0, "passive_reason") == NULL;
}

/* Returns "t", "f", or NULL if we cannot tell. */
static const char *
listed_first(const Findings *findings)
{
	const char *libraries = field(findings->server, 0, "shared_preload_libraries");
	const char *ours = libraries != NULL ? strstr(libraries, "pg_fastdrop") : NULL;

	if (findings->status != NULL)
		return field(findings->status, 0, "loaded_first");
	if (!findings->loaded || ours == NULL)
		return NULL;
	return memchr(libraries, ',', ours - libraries) == NULL ? "t" : "f";
}

static void
advise_on_setup(Findings *findings)
{
	const char *version = field(findings->server, 0, "extension_version");
	const char *newest = field(findings->server, 0, "newest_extension_version");

	if (!findings->loaded)
	{
		if (newest == NULL)
			advise(
				findings, "install",
				"Install pg_fastdrop on the server. \"pg_fastdrop drop\" also works without it.");
		advise(findings, "preload",
			   "Put pg_fastdrop first in shared_preload_libraries and restart the server.");
	}
	if (version == NULL)
		advise(findings, "create_extension",
			   "Run CREATE EXTENSION pg_fastdrop in this database for the counters and for trim. "
			   "The speed-ups do not need it.");
	else if (newest != NULL && strcmp(version, newest) != 0)
		advise(findings, "update_extension", "Run ALTER EXTENSION pg_fastdrop UPDATE.");
	if (findings->loaded && version != NULL && findings->paths == NULL)
		advise(findings, "grant_monitor",
			   "Connect as a member of pg_monitor to see the paths, the counters and the queue.");
}

/* The worker may start only with the first deferred drop, so wait for one to fall back. */
static bool
worker_is_missing(const Findings *findings)
{
	if (field(findings->status, 0, "worker_pid") != NULL)
		return false;
	for (int row = 0; row < PQntuples(findings->paths); row++)
		if (field_is(findings->paths, row, "path", "deferred"))
			return field_is(findings->paths, row, "active", "t") &&
				   !field_is(findings->paths, row, "fallbacks", "0");
	return false;
}

static void
advise_on_settings(Findings *findings)
{
	const char *first = listed_first(findings);

	if (field(findings->status, 0, "passive_reason") != NULL)
		advise(findings, "passive",
			   "The extension leaves all work to the server. Remove the cause and restart.");
	if (first != NULL && first[0] == 'f')
		advise(findings, "list_first",
			   "Move pg_fastdrop to the front of shared_preload_libraries and restart. Until then "
			   "in-place TRUNCATE, ON COMMIT DELETE ROWS and VACUUM are left to the server.");
	if (!findings->enabled)
		advise(findings, "enable", "Set fastdrop.enabled to on.");
	if (setting(findings, "fastdrop.disabled_paths")[0] != '\0')
		advise(findings, "disabled_paths",
			   "Empty fastdrop.disabled_paths, unless those paths are meant to be off.");
	if (strcmp(setting(findings, "fastdrop.verify"), "on") == 0)
		advise(findings, "verify",
			   "Set fastdrop.verify to off. It reads the whole buffer pool after every discard.");
	if (worker_is_missing(findings))
		advise(findings, "no_worker",
			   "fastdrop.defer_threshold is set but no worker is running, so drops are finished "
			   "in place. On a primary, check max_worker_processes and the server log.");
}

/* Writes a column under its own name.  Every type but text and boolean is a number. */
static void
json_field(const PGresult *result, int row, const char *name)
{
	const char *value = field(result, row, name);
	Oid type = value != NULL ? PQftype(result, PQfnumber(result, name)) : TEXTOID;

	if (type == TEXTOID)
		json_string(name, value);
	else if (type == BOOLOID)
		json_bool(name, value[0] == 't');
	else
		json_literal(name, value);
}

static void
json_row(const char *key, const PGresult *result, int row)
{
	json_open(key, '{');
	for (int column = 0; column < PQnfields(result); column++)
		json_field(result, row, PQfname(result, column));
	json_close('}');
}

static void
print_json(const Findings *findings)
{
	const char *first = listed_first(findings);

	json_begin_report("status");
	json_bool("working", findings->working);
	json_bool("loaded", findings->loaded);
	if (first != NULL)
		json_bool("loaded_first", first[0] == 't');
	else
		json_literal("loaded_first", NULL);
	for (int column = 0; column < PQnfields(findings->server); column++)
		json_field(findings->server, 0, PQfname(findings->server, column));
	json_field(findings->status, 0, "library_version");
	json_field(findings->status, 0, "passive_reason");
	json_field(findings->status, 0, "worker_pid");

	json_open("settings", '{');
	for (int row = 0; row < PQntuples(findings->settings); row++)
		json_string(PQgetvalue(findings->settings, row, 0), PQgetvalue(findings->settings, row, 1));
	json_close('}');

	if (findings->paths != NULL)
	{
		json_open("paths", '[');
		for (int row = 0; row < PQntuples(findings->paths); row++)
			json_row(NULL, findings->paths, row);
		json_close(']');
	}
	else
		json_literal("paths", NULL);
	if (findings->queue != NULL)
		json_row("queue", findings->queue, 0);
	else
		json_literal("queue", NULL);

	json_open("advice", '[');
	for (uint32 i = 0; i < findings->advice_count; i++)
	{
		json_open(NULL, '{');
		json_string("code", findings->advice[i].code);
		json_string("text", findings->advice[i].text);
		json_close('}');
	}
	json_close(']');
	json_close('}');
}

static void
print_overview(const Findings *findings)
{
	const char *first = listed_first(findings);
	const char *passive = field(findings->status, 0, "passive_reason");
	const char *version = field(findings->server, 0, "extension_version");

	printf("Server:     PostgreSQL %s, shared_buffers = %s\n",
		   field(findings->server, 0, "server_version"),
		   field(findings->server, 0, "shared_buffers"));
	printf("Library:    %s", findings->loaded ? "loaded" : "not loaded");
	if (first != NULL)
		printf(", %s", first[0] == 't' ? "listed first" : "not listed first");
	if (findings->status != NULL)
		printf(", version %s", field(findings->status, 0, "library_version"));
	if (passive != NULL)
		printf(", passive: %s", passive);
	else if (findings->loaded && !findings->enabled)
		printf(", switched off");
	printf("\nExtension:  %s%s in database \"%s\"\n", version != NULL ? "version " : "not created",
		   version != NULL ? printable(version) : "", printable(session_database()));

	for (int row = 0; row < PQntuples(findings->settings); row++)
		printf("%-12s%s = '%s'\n", row == 0 ? "Settings:" : "",
			   PQgetvalue(findings->settings, row, 0), PQgetvalue(findings->settings, row, 1));
}

static void
print_queue(const Findings *findings)
{
	const char *worker = field(findings->status, 0, "worker_pid");
	int64 relations = field_int(findings->queue, 0, 0);

	if (relations == 0)
		printf("Queue:      empty");
	else
		printf("Queue:      " INT64_FORMAT " relation%s, %s, the oldest for %s s", relations,
			   PLURAL(relations), pretty_size(field_int(findings->queue, 0, 1)),
			   field(findings->queue, 0, "oldest_seconds"));
	printf("; %s%s\n", worker != NULL ? "worker is process " : "no worker",
		   worker != NULL ? worker : "");
}

static void
print_paths(const PGresult *paths)
{
	static const char *const counters[] = {"relations", "skipped", "buffers_discarded",
										   "by_lookup", "by_pass", "fallbacks",
										   "total_ms"};
	const char *heading = "\nFallbacks to the server:\n";

	printf("\n%-9s %-6s", "path", "active");
	for (size_t i = 0; i < lengthof(counters); i++)
		printf(" %10s", counters[i]);
	for (int row = 0; row < PQntuples(paths); row++)
	{
		printf("\n%-9s %-6s", field(paths, row, "path"),
			   field_is(paths, row, "active", "t") ? "yes" : "no");
		for (size_t i = 0; i < lengthof(counters); i++)
			printf(" %*s", (int) Max(strlen(counters[i]), 10), field(paths, row, counters[i]));
	}
	putchar('\n');

	for (int row = 0; row < PQntuples(paths); row++)
	{
		const char *reason = field(paths, row, "last_fallback_reason");

		if (reason == NULL)
			continue;
		printf("%s  %s: %s, most recently: %s\n", heading, field(paths, row, "path"),
			   field(paths, row, "fallbacks"), printable(reason));
		heading = "";
	}
}

static void
print_text(const Findings *findings)
{
	print_overview(findings);
	if (findings->queue != NULL)
		print_queue(findings);
	if (findings->paths != NULL)
		print_paths(findings->paths);
	puts(findings->advice_count > 0 ? "\nWhat to change:" : "\nNothing needs changing.");
	for (uint32 i = 0; i < findings->advice_count; i++)
		printf("  - %s\n", findings->advice[i].text);
}

ExitCode
status_command(void)
{
	static Findings findings;
	PGconn *conn = session_open();

	gather(conn, &findings);
	session_close(conn);
	advise_on_setup(&findings);
	if (findings.loaded)
		advise_on_settings(&findings);
	(options.json ? print_json : print_text)(&findings);
	return findings.working ? EXIT_DONE : EXIT_INCOMPLETE;
}
