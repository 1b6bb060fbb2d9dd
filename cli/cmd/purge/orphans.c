/*
 * orphans.c
 *		"purge --orphans": previews the files that no relation owns, and has them removed.
 *
 * The server alone decides what is an orphan, and proves it again when it removes
 * one.  We only narrow that to the files that the preview showed.
 */
#include "postgres_fe.h"

#include "choose/age.h"
#include "cmd/purge/orphans.h"
#include "report/json.h"
#include "report/log.h"
#include "report/prompt.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/signals.h"
#include "util/text.h"
#include "util/vector.h"

#define DEFAULT_AGE "1 day"
#define SAMPLE_SIZE 10

typedef enum Fate
{
	FATE_PLANNED,
	FATE_REMOVED,
	FATE_TOO_YOUNG,
	FATE_SKIPPED,
	FATE_FAILED,
	NUM_FATES
} Fate;

static const char *const fate_names[NUM_FATES] = {"planned", "removed", "too_young", "skipped",
												  "failed"};

typedef struct Orphan
{
	const Database *database;
	char *path;
	bool shared; /* it belongs to the whole server */
	int64 bytes;
	char *modified;
	Fate fate;
	const char *reason; /* if it is skipped or has failed */
} Orphan;

typedef struct Purge
{
	const char *older_than;
	int wait_ms; /* for open transactions; 0 leaves it to the extension */
	DatabaseList databases;
	Database *current;
	Orphan *orphans;
	uint32 count;
	uint32 capacity;
} Purge;

static const Wording words = {"remove", "removing", "removed",
							  "Remove them? This cannot be undone."};

/* clang-format off */
static const char *const options_that_apply[] = {
	"dbname", "host", "port", "username", "no-password", "password", "role", "all",
	"exclude-database", "maintenance-db", "orphans", "older-than", "dry-run", "lock-timeout", "yes",
	"log", "max-tables", "max-size", "require-complete", "json", "quiet", "verbose", NULL,
};
/* clang-format on */

/* The extension takes lock_timeout as the bound of its wait for open transactions. */
static void
limit_waits(PGconn *conn, const Purge *purge)
{
	char *sql = psprintf("SET lock_timeout = %d; RESET deadlock_timeout", purge->wait_ms);

	/* If the connection is lost, the next query says so. */
	PQclear(try_command(conn, sql));
	pg_free(sql);
}

static uint32
count_fate(const Purge *purge, Fate fate, int64 *bytes)
{
	uint32 count = 0;

	*bytes = 0;
	for (uint32 i = 0; i < purge->count; i++)
	{
		if (purge->orphans[i].fate == fate)
		{
			count++;
			*bytes += purge->orphans[i].bytes;
		}
	}
	return count;
}

/* Prints a heading and at most "limit" orphans of one fate, or nothing if there are none. */
static void
print_fate(FILE *out, const Purge *purge, Fate fate, const char *opening, uint32 limit)
{
	int64 bytes;
	uint32 count = count_fate(purge, fate, &bytes);
	uint32 shown = 0;

	if (count == 0)
		return;
	fprintf(out, "%s %u orphan%s, %s:\n", opening, count, PLURAL(count), pretty_size(bytes));
	for (uint32 i = 0; i < purge->count && shown < limit; i++)
	{
		const Orphan *orphan = &purge->orphans[i];

		if (orphan->fate != fate)
			continue;
		fprintf(out, "  %-28s %9s  last written %s", orphan->path, pretty_size(orphan->bytes),
				orphan->modified);
		if (purge->databases.settings->all && !orphan->shared)
			fprintf(out, ", in database %s", printable(orphan->database->name));
		if (orphan->reason != NULL)
			fprintf(out, ": %s", printable(orphan->reason));
		fputc('\n', out);
		shown++;
	}
	if (shown < count)
		fprintf(out, "  and %u more\n", count - shown);
}

/* Ends the program if it cannot be done, but with --all passes over a database that lacks us. */
static bool
can_purge(PGconn *conn, const Database *database)
{
	PGresult *result = run_query(conn,
								 "SELECT current_setting('is_superuser')::bool,"
								 " EXISTS (SELECT FROM pg_proc p JOIN pg_extension"
								 " ON extnamespace = pronamespace AND extname = 'pg_fastdrop'"
								 " WHERE proname = 'purge_orphans')",
								 NULL);
	bool has_extension = field_bool(result, 0, 1);

	if (!field_bool(result, 0, 0))
		pg_fatal("only a superuser can purge orphan files");
	if (!has_extension && !database->settings->all)
	{
		pg_log_error("--orphans needs version 1.2 of the extension in database \"%s\"",
					 printable(database->name));
		pg_log_error_hint("Run CREATE EXTENSION pg_fastdrop there, or ALTER EXTENSION pg_fastdrop "
						  "UPDATE.");
		exit(EXIT_CANNOT_RUN);
	}
	if (!has_extension)
		pg_log_warning("passing over this database, which lacks version 1.2 of the extension");
	if (!database->settings->dry_run)
		session_require_writable(conn);
	PQclear(result);
	return has_extension;
}

/* Every database lists "global" and the stray folders. */
static bool
is_listed_already(const Purge *purge, const char *path)
{
	for (uint32 i = 0; i < purge->count; i++)
		if (strcmp(purge->orphans[i].path, path) == 0)
			return true;
	return false;
}

static void
add_orphan(const PGresult *row, void *context)
{
	Purge *purge = context;
	Orphan orphan = {.database = purge->current,
					 .shared = field_bool(row, 0, 5),
					 .bytes = field_int(row, 0, 1),
					 .fate = field_bool(row, 0, 3) ? FATE_PLANNED : FATE_TOO_YOUNG};

	if (orphan.shared && is_listed_already(purge, PQgetvalue(row, 0, 0)))
		return;
	orphan.path = pg_strdup(PQgetvalue(row, 0, 0));
	orphan.modified = pg_strdup(PQgetvalue(row, 0, 2));
	if (orphan.fate == FATE_PLANNED && !PQgetisnull(row, 0, 4))
	{
		orphan.fate = FATE_SKIPPED;
		orphan.reason = pg_strdup(PQgetvalue(row, 0, 4));
	}
	GROW_ARRAY(purge->orphans, purge->count, purge->capacity);
	purge->orphans[purge->count++] = orphan;
}

/* Lists the orphans of every database.  Returns only if the guards accept them. */
static void
plan_purge(Purge *purge, const GuardSettings *guards)
{
	int64 max_size = 0;
	int64 bytes;
	int searched = 0;

	foreach_database(database, &purge->databases)
	{
		PGconn *conn = session_open(database);

		purge->current = database;
		(void) require_age(conn, purge->older_than);
		if (guards->max_size != NULL)
			max_size = read_max_size(guards, conn);
		if (can_purge(conn, database))
		{
			limit_waits(conn, purge);
			for_each_row(conn,
						 "SELECT path, bytes,"
						 " to_char(modified AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"'),"
						 " modified <= now() - $1::interval, reason,"
						 " relfilenode IS NULL OR path LIKE 'global/%' "
						 "FROM fastdrop.orphans() ORDER BY bytes DESC, path",
						 PARAMS(purge->older_than), add_orphan, purge);
			searched++;
		}
		session_close(conn);
	}
	if (searched == 0)
		pg_fatal("no database has version 1.2 of the extension");

	if (guards->require_complete)
		print_fate(stderr, purge, FATE_SKIPPED, "Would leave", SAMPLE_SIZE);
	guard_completeness(guards, count_fate(purge, FATE_SKIPPED, &bytes));
	guard_count(guards, count_fate(purge, FATE_PLANNED, &bytes), "orphan");
	guard_size(guards, bytes, max_size);
}

static bool
is_planned_in(const Orphan *orphan, const Database *database)
{
	return orphan->fate == FATE_PLANNED && orphan->database == database;
}

/* A path has no comma or brace, so an array of them is plain to write and to search. */
static void
remove_in_database(PGconn *conn, int number, void *context)
{
	Purge *purge = context;
	PQExpBuffer paths = createPQExpBuffer();
	PGresult *result;
	char *removed = NULL;
	char *error = NULL;

	for (uint32 i = 0; i < purge->count; i++)
		if (is_planned_in(&purge->orphans[i], purge->current))
			appendPQExpBuffer(paths, "%c%s", paths->len == 0 ? '{' : ',', purge->orphans[i].path);
	appendPQExpBufferChar(paths, '}');

	limit_waits(conn, purge);
	result = try_query(conn, "CALL fastdrop.purge_orphans($1::interval, $2::text[])",
					   PARAMS(purge->older_than, paths->data));
	if (result_ok(result))
	{
		removed = pg_strdup(PQgetvalue(result, 0, 0));
		removed[0] = removed[strlen(removed) - 1] = ',';
	}
	else
	{
		error = result_message(conn, result);
		(void) jobs_check_connection(conn, error);
	}

	jobs_lock();
	for (uint32 i = 0; i < purge->count; i++)
	{
		Orphan *orphan = &purge->orphans[i];

		if (!is_planned_in(orphan, purge->current))
			continue;
		printfPQExpBuffer(paths, ",%s,", orphan->path);
		if (removed != NULL && strstr(removed, paths->data) != NULL)
		{
			orphan->fate = FATE_REMOVED;
			log_entry(&(LogEntry){.database = orphan->database->name,
								  .type = "orphan file",
								  .name = orphan->path,
								  .origin = "chosen",
								  .status = words.done,
								  .bytes = orphan->bytes});
		}
		else
		{
			orphan->fate = error != NULL ? FATE_FAILED : FATE_SKIPPED;
			orphan->reason = error != NULL ? error : "it changed after the preview";
		}
	}
	if (!log_flush())
		jobs_stop();
	jobs_unlock();

	pg_free(removed);
	PQclear(result);
	destroyPQExpBuffer(paths);
}

static void
remove_planned(Purge *purge)
{
	guard_exit_code(true);
	foreach_database(database, &purge->databases)
	{
		bool any = false;

		for (uint32 i = 0; i < purge->count; i++)
			any = any || is_planned_in(&purge->orphans[i], database);
		purge->current = database;
		if (any && !jobs_stopping())
			run_jobs(database, 1, remove_in_database, NULL, purge);
	}
	guard_exit_code(false);
}

/* Shows what the user is asked to agree to, and on which server. */
static void
print_preview(const Purge *purge, const Settings *settings)
{
	const Database *server = &purge->databases.items[0];
	uint32 limit = settings->verbose ? PG_UINT32_MAX : SAMPLE_SIZE;

	print_fate(stderr, purge, FATE_SKIPPED, "Would leave", limit);
	print_fate(stderr, purge, FATE_PLANNED, "About to remove", limit);
	fprintf(stderr, "This forces a checkpoint on host %s, port %s; standbys lose the files too.\n",
			printable(server->host), printable(server->port));
}

static void
print_report(const Purge *purge, const Settings *settings)
{
	uint32 limit = settings->dry_run || settings->verbose ? PG_UINT32_MAX : SAMPLE_SIZE;

	print_fate(stdout, purge, FATE_PLANNED, settings->dry_run ? "Would remove" : "Did not reach",
			   limit);
	if (!settings->quiet)
	{
		print_fate(stdout, purge, FATE_REMOVED, "Removed", limit);
		print_fate(stdout, purge, FATE_TOO_YOUNG, "Too young for --older-than:", limit);
	}
	print_fate(stdout, purge, FATE_SKIPPED, settings->dry_run ? "Would leave" : "Left", limit);
	print_fate(stdout, purge, FATE_FAILED, "Could not remove", limit);
	if (purge->count == 0 && !settings->quiet)
		printf("There are no orphan files.\n");
}

static void
print_json(const Purge *purge, const uint32 *counts, bool complete, double seconds)
{
	Json json;

	json_begin_run_report(&json, "purge", &purge->databases, complete, seconds);
	json_counts(&json, fate_names, counts, NUM_FATES);
	json_open(&json, "orphans", '[');
	for (uint32 i = 0; i < purge->count; i++)
	{
		const Orphan *orphan = &purge->orphans[i];

		json_open(&json, NULL, '{');
		json_string(&json, "database", orphan->database->name);
		json_string(&json, "path", orphan->path);
		json_count(&json, "bytes", orphan->bytes);
		json_string(&json, "modified", orphan->modified);
		json_string(&json, "status", fate_names[orphan->fate]);
		json_string(&json, "detail", orphan->reason);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

/* Does all of the command's work, and returns its exit code.  "older_than" may be NULL. */
ExitCode
purge_orphans(const Settings *settings, const GuardSettings *guards, const char *older_than)
{
	static Purge purge;
	SimpleStringList given = settings->given;
	FILE *terminal = NULL;
	double started = clock_ms();
	uint32 counts[NUM_FATES];
	int64 bytes;
	bool complete;

	refuse_other_options(&given, options_that_apply, "--orphans");
	if (!guards->yes && !settings->dry_run)
		terminal = prompt_open(&words, false);
	if (guards->log_file != NULL && !settings->dry_run)
		log_open(guards->log_file);
	purge = (Purge){.older_than = older_than != NULL ? older_than : DEFAULT_AGE,
					.databases = databases_list(settings)};

	/* The option's default suits a table's lock, and is far too short for this. */
	if (simple_string_list_member(&given, "lock-timeout"))
		purge.wait_ms = settings->lock_timeout_ms;
	plan_purge(&purge, guards);

	if (terminal != NULL && count_fate(&purge, FATE_PLANNED, &bytes) > 0)
	{
		prompt_forget_input(terminal);
		print_preview(&purge, settings);
		prompt_confirm(terminal, &words);
		started = clock_ms();
	}
	if (!settings->dry_run)
		remove_planned(&purge);

	for (Fate fate = 0; fate < NUM_FATES; fate++)
		counts[fate] = count_fate(&purge, fate, &bytes);
	complete = counts[FATE_SKIPPED] + counts[FATE_FAILED] == 0 &&
			   (settings->dry_run || counts[FATE_PLANNED] == 0);
	if (settings->json)
		print_json(&purge, counts, complete, (clock_ms() - started) / 1000);
	else
		print_report(&purge, settings);
	return complete && log_is_whole() ? EXIT_DONE : EXIT_INCOMPLETE;
}
