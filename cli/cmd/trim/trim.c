/*
 * trim.c
 *		The "trim" command: calls fastdrop.trim_report() for each chosen table.
 *
 * A partitioned table is replaced by its partitions here, so that each is
 * trimmed once, exclusions apply to them and jobs can share them.  Tables are
 * passed by OID.
 *
 * fastdrop.trim_preview() serves a dry run, and says why a table gave nothing
 * back.  Version 1.0 of the extension lacks it, and then we do without both.
 */
#include "postgres_fe.h"

#include "choose/choose.h"
#include "cmd/commands.h"
#include "report/json.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/progress.h"
#include "util/session.h"
#include "util/text.h"

/* Ordinary and partitioned tables, and materialized views. */
#define TRIM_RELKINDS "rpm"

typedef enum TrimStatus
{
	TRIM_PLANNED,
	TRIM_TRIMMED,
	TRIM_UNCHANGED,
	TRIM_ABSENT,
	TRIM_STOPPED, /* this and the following leave work undone */
	TRIM_SKIPPED,
	TRIM_FAILED
} TrimStatus;

/* Part of the JSON format. */
static const char *const statuses[] = {"planned", "trimmed", "unchanged", "absent",
									   "stopped", "skipped", "failed"};

/* The columns that fastdrop.trim_report() returns. */
enum ReportColumn
{
	REPORT_PAGES_BEFORE,
	REPORT_PAGES_AFTER,
	REPORT_STEPS,
	REPORT_LOCK_TIME,
	REPORT_LONGEST_LOCK_TIME,
	REPORT_STOP_REASON
};

typedef struct Table
{
	Oid oid;
	char *name;
	TrimStatus status;
	const char *reason;
	char *detail;
	int64 bytes_before; /* -1 unless the server reported on it */
	int64 bytes_after;
	int64 bytes_to_free; /* -1 unless a dry run measured it */
	char *explanation;	 /* of why there is nothing to give back, or no measurement */
	int64 steps;
	double lock_ms;
	double longest_lock_ms;
} Table;

static Settings settings = DEFAULT_SETTINGS;
static ChoiceSettings choice_settings;

static Table *tables;
static uint32 table_count;
static uint32 table_capacity;
static int64 block_size;
static bool can_preview;
static PGconn *monitor; /* NULL if we may not read fastdrop.progress */

/* Under the jobs' mutex. */
static uint32 next_table;
static uint32 tables_done;
static int64 bytes_freed;
static int64 bytes_to_free;
static Vector job_pids;

/* Ends the program unless trimming can work.  May we watch its progress? */
static bool
check_extension(PGconn *conn, const Database *database)
{
	PGresult *result =
		run_query(conn,
				  "SELECT EXISTS (SELECT FROM pg_settings WHERE name = 'fastdrop.enabled'),"
				  " EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_fastdrop'),"
				  " pg_has_role('pg_monitor', 'USAGE'), current_setting('block_size'),"
				  " EXISTS (SELECT FROM pg_proc WHERE proname = 'trim_preview'"
				  " AND pronamespace = to_regnamespace('fastdrop'))"
				  " AND NOT pg_is_in_recovery()"
				  " AND NOT current_setting('default_transaction_read_only')::bool",
				  NULL);
	bool may_watch = field_bool(result, 0, 2);

	if (!field_bool(result, 0, 0))
		pg_fatal("trim needs pg_fastdrop in the server's shared_preload_libraries");
	if (!field_bool(result, 0, 1))
		pg_fatal("trim needs CREATE EXTENSION pg_fastdrop in database \"%s\"",
				 printable(database->name));
	block_size = field_int(result, 0, 3);
	can_preview = field_bool(result, 0, 4);
	PQclear(result);
	return may_watch;
}

static void
add_table(const PGresult *row, void *context)
{
	const Choice *choice = context;
	Oid oid = field_int(row, 0, CANDIDATE_OID);

	if (!PQgetisnull(row, 0, CANDIDATE_OBJECTION) || sorted_vector_has(&choice->excluded, oid))
		return;
	GROW_ARRAY(tables, table_count, table_capacity);
	tables[table_count++] = (Table){.oid = oid,
									.name = pg_strdup(PQgetvalue(row, 0, CANDIDATE_NAME)),
									.bytes_before = -1,
									.bytes_after = -1,
									.bytes_to_free = -1};
}

static void
list_tables(PGconn *conn, Choice *choice)
{
	char *oids = vector_literal(&choice->tables);

	for_each_row(conn,
				 "WITH RECURSIVE chosen (oid) AS (SELECT unnest($2::oid[])" SQL_WITH_PARTITIONS(
					 "chosen") ") " SQL_CANDIDATES SQL_CANDIDATES_FROM
							   "JOIN chosen ON chosen.oid = c.oid ORDER BY c.oid",
				 PARAMS("rm", oids), add_table, choice);
	pg_free(oids);
}

static void
record_report(Table *table, const PGresult *result)
{
	table->bytes_before = field_int(result, 0, REPORT_PAGES_BEFORE) * block_size;
	table->bytes_after = field_int(result, 0, REPORT_PAGES_AFTER) * block_size;
	table->steps = field_int(result, 0, REPORT_STEPS);
	table->lock_ms = strtod(PQgetvalue(result, 0, REPORT_LOCK_TIME), NULL);
	table->longest_lock_ms = strtod(PQgetvalue(result, 0, REPORT_LONGEST_LOCK_TIME), NULL);
	table->status = table->bytes_after < table->bytes_before ? TRIM_TRIMMED : TRIM_UNCHANGED;
	if (!PQgetisnull(result, 0, REPORT_STOP_REASON))
	{
		table->status = TRIM_STOPPED;
		table->reason = "stopped";
		table->detail = pg_strdup(PQgetvalue(result, 0, REPORT_STOP_REASON));
	}
}

static bool
table_is_gone(PGconn *conn, const char *oid)
{
	PGresult *result = try_query(conn, "SELECT FROM pg_class WHERE oid = $1", PARAMS(oid));
	bool gone = result_ok(result) && PQntuples(result) == 0;

	PQclear(result);
	return gone;
}

static void
record_error(Table *table, PGconn *conn, const PGresult *result, const char *oid)
{
	char *message = result_message(conn, result);
	bool gone = table_is_gone(conn, oid);

	if (gone)
		table->status = TRIM_ABSENT;
	if (gone || !jobs_check_connection(conn, message) || jobs_stopping())
	{
		pg_free(message);
		return;
	}
	table->detail = message;
	table->status = TRIM_SKIPPED;
	if (result_is_lock_failure(result))
		table->reason = "busy";
	else if (result_has_state(result, SQLSTATE_NO_PRIVILEGE))
		table->reason = "permission";
	else
	{
		table->status = TRIM_FAILED;
		table->reason = "error";
	}
}

/* The explanation is that of the table's largest heap.  A failure changes no status. */
static void
preview_table(Table *table, PGconn *conn, const char *oid)
{
	PGresult *result = try_query(
		conn,
		"SELECT sum(empty_pages) OVER (),"
		" CASE WHEN heap <> $1::oid THEN 'in its TOAST table, ' ELSE '' END || explanation "
		"FROM fastdrop.trim_preview($1::oid::regclass) ORDER BY pages DESC, heap <> $1::oid LIMIT 1",
		PARAMS(oid));

	if (!result_ok(result))
	{
		table->explanation = result_message(conn, result);
		(void) jobs_check_connection(conn, table->explanation);
	}
	else if (PQntuples(result) == 1)
	{
		int64 bytes = field_int(result, 0, 0) * block_size;

		if (settings.dry_run)
			table->bytes_to_free = bytes;
		if (bytes == 0)
			table->explanation = pg_strdup(PQgetvalue(result, 0, 1));
	}
	PQclear(result);
}

static void
trim_table(Table *table, PGconn *conn, const char *oid)
{
	PGresult *result = try_query(conn, "CALL fastdrop.trim_report($1::oid::regclass)", PARAMS(oid));

	if (result_ok(result) && PQntuples(result) == 1)
		record_report(table, result);
	else
		record_error(table, conn, result, oid);
	PQclear(result);
	if (table->status == TRIM_UNCHANGED && can_preview)
		preview_table(table, conn, oid);
}

static int64
freed_from(const Table *table)
{
	return Max(table->bytes_before - table->bytes_after, 0);
}

static void
trim_job(PGconn *conn, int number, void *context)
{
	jobs_lock();
	vector_push(&job_pids, PQbackendPID(conn));
	while (next_table < table_count && !jobs_stopping())
	{
		Table *table = &tables[next_table++];
		char oid[16];

		jobs_unlock();
		snprintf(oid, sizeof(oid), "%u", table->oid);
		(settings.dry_run ? preview_table : trim_table)(table, conn, oid);
		jobs_lock();

		tables_done += settings.dry_run || table->status != TRIM_PLANNED;
		bytes_to_free += Max(table->bytes_to_free, 0);
		bytes_freed += freed_from(table);
		if (settings.verbose && table->status != TRIM_PLANNED)
		{
			progress_clear();
			pg_log_info("job %d: %s: %s, %s given back", number, printable(table->name),
						statuses[table->status], pretty_size(freed_from(table)));
		}
	}
	jobs_unlock();
}

/* Adds what the server says of the tables now being trimmed.  An error just reads as no rows. */
static void
show_progress(void *context)
{
	PGresult *live = NULL;
	double fraction = 0;
	int64 live_bytes = 0;
	char *text;

	jobs_lock();
	text = vector_literal(&job_pids);
	jobs_unlock();
	if (monitor != NULL)
		live = try_query(monitor,
						 "SELECT sum(least((pages_scanned + pages_trimmed) / 2.0 /"
						 " greatest(pages_total, 1), 0.99)), sum(pages_trimmed), min(phase) "
						 "FROM fastdrop.progress WHERE pid = ANY ($1::int[]) HAVING count(*) > 0",
						 PARAMS(text));
	pg_free(text);
	if (PQntuples(live) == 1)
	{
		fraction = strtod(PQgetvalue(live, 0, 0), NULL);
		live_bytes = field_int(live, 0, 1) * block_size;
	}

	jobs_lock();
	text = psprintf("%s freed%s%s", pretty_size(bytes_freed + live_bytes),
					PQntuples(live) == 1 ? ", " : "",
					PQntuples(live) == 1 ? PQgetvalue(live, 0, 2) : "");
	progress_show(Min(tables_done + fraction, table_count), text);
	jobs_unlock();
	pg_free(text);
	PQclear(live);
}

static void
show_preview_progress(void *context)
{
	jobs_lock();
	progress_show(tables_done, "");
	jobs_unlock();
}

static void
preview_tables(Database *database)
{
	progress_start("measuring", table_count, settings.quiet);
	run_jobs(database, (int) Min((uint32) settings.jobs, table_count), trim_job,
			 show_preview_progress, NULL);
	progress_finish(tables_done, "");
}

static void
trim_tables(Database *database)
{
	progress_start("trimming", table_count, settings.quiet);
	run_jobs(database, (int) Min((uint32) settings.jobs, table_count), trim_job, show_progress,
			 NULL);
	progress_finish(tables_done, "");

	for (Table *table = tables; table < tables + table_count; table++)
	{
		if (table->status != TRIM_PLANNED)
			continue;
		table->status = TRIM_SKIPPED;
		table->reason = jobs_outcome(false);
	}
}

static void
print_json(Json *json, const DatabaseList *databases, const uint32 *counts, bool complete,
		   double seconds)
{
	json_begin_run_report(json, "trim", databases, complete, seconds);
	json_count(json, "bytes_freed", bytes_freed);
	json_count(json, "bytes_to_free", settings.dry_run && can_preview ? bytes_to_free : -1);
	json_counts(json, statuses, counts, lengthof(statuses));
	json_open(json, "tables", '[');
	for (const Table *table = tables; table < tables + table_count; table++)
	{
		json_open(json, NULL, '{');
		json_string(json, "name", table->name);
		json_count(json, "oid", table->oid);
		json_string(json, "status", statuses[table->status]);
		json_string(json, "reason", table->reason);
		json_string(json, "detail", table->detail);
		json_count(json, "bytes_before", table->bytes_before);
		json_count(json, "bytes_after", table->bytes_after);
		json_count(json, "bytes_to_free", table->bytes_to_free);
		json_string(json, "explanation", table->explanation);
		json_count(json, "steps", table->steps);
		json_decimal(json, "lock_ms", table->lock_ms);
		json_decimal(json, "longest_lock_ms", table->longest_lock_ms);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void
print_forecast(const Table *table)
{
	printf("  %s", printable(table->name));
	if (table->bytes_to_free > 0)
		printf(": %s", pretty_size(table->bytes_to_free));
	else if (table->explanation != NULL)
		printf(": %s: %s", table->bytes_to_free == 0 ? "nothing" : "not measured",
			   printable(table->explanation));
	putchar('\n');
}

static void
print_text(const uint32 *counts, bool complete, double seconds)
{
	for (const Table *table = tables; table < tables + table_count; table++)
	{
		if (table->status == TRIM_PLANNED)
			print_forecast(table);
		else if (table->explanation != NULL && !settings.quiet)
			printf("  %s: unchanged: %s\n", printable(table->name), printable(table->explanation));
		if (freed_from(table) > 0 && !settings.quiet)
			printf("  %s: %s to %s, longest lock %.0f ms\n", printable(table->name),
				   pretty_size(table->bytes_before), pretty_size(table->bytes_after),
				   table->longest_lock_ms);
		if (table->detail != NULL)
			printf("  %s: %s: %s\n", printable(table->name), statuses[table->status],
				   printable(table->detail));
	}
	if (settings.dry_run && can_preview)
		printf("Would trim %u table%s, and give back %s.\n", table_count, PLURAL(table_count),
			   pretty_size(bytes_to_free));
	else if (settings.dry_run)
		printf(
			"Would trim %u table%s. Sizes need version 1.1 of the extension, on a writable server.\n",
			table_count, PLURAL(table_count));
	else if (!settings.quiet || !complete)
		printf("Gave back %s in %.1f s; %u trimmed, %u unchanged, %u stopped, %u skipped, "
			   "%u failed.\n",
			   pretty_size(bytes_freed), seconds, counts[TRIM_TRIMMED], counts[TRIM_UNCHANGED],
			   counts[TRIM_STOPPED], counts[TRIM_SKIPPED], counts[TRIM_FAILED]);
	if (!complete && jobs_stopping())
		puts("Stopped early. Run the command again to finish.");
}

static ExitCode
run_trim(void)
{
	double started = clock_ms();
	uint32 counts[lengthof(statuses)] = {0};
	DatabaseList databases = databases_list(&settings);
	Database *database = &databases.items[0];
	Choice choice;
	PGconn *conn;
	Json json;
	bool complete;

	require_one_way(&choice_settings);
	conn = choose_tables(&choice, database, &choice_settings, TRIM_RELKINDS);
	if (check_extension(conn, database) && !settings.quiet)
		monitor = conn;
	list_tables(conn, &choice);
	run_command(conn, "COMMIT");
	if (!settings.dry_run && table_count > 0)
		trim_tables(database);
	else if (can_preview && table_count > 0)
		preview_tables(database);
	session_close(conn);

	for (uint32 i = 0; i < table_count; i++)
		counts[tables[i].status]++;
	complete = counts[TRIM_STOPPED] + counts[TRIM_SKIPPED] + counts[TRIM_FAILED] == 0 &&
			   !(settings.dry_run && jobs_stopping());
	if (settings.json)
		print_json(&json, &databases, counts, complete, (clock_ms() - started) / 1000);
	else
		print_text(counts, complete, (clock_ms() - started) / 1000);
	return complete ? EXIT_DONE : EXIT_INCOMPLETE;
}

static const OptionUse options[] = {
	{&pattern_options, &choice_settings},
	{&source_options, &choice_settings},
	{&work_options, &settings},
	{&verbosity_options, &settings},
	{0},
};

const Command trim_command = {"trim", "give back their empty tails", &settings, options, run_trim};
