/*
 * trim.c
 *		The "trim" command: gives back the empty tails of the chosen tables.
 *
 * The tables of every database are chosen before any is trimmed.  A partitioned table is
 * replaced by its partitions here, so that each is trimmed once, exclusions apply to them
 * and jobs can share them.
 */
#include "postgres_fe.h"

#include "choose/choose.h"
#include "cmd/commands.h"
#include "cmd/trim/trim.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/progress.h"
#include "util/signals.h"
#include "util/text.h"
#include "util/warnings.h"

/* Ordinary and partitioned tables, and materialized views. */
#define TRIM_RELKINDS "rpm"

static Settings settings = DEFAULT_SETTINGS;
static ChoiceSettings choice_settings;

/*
 * Learns what the extension can do in a database.  Returns false if it is not created there,
 * which only --all forgives.
 */
static bool
check_extension(PGconn *conn, const Database *database, TrimTask *task)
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
	bool created = field_bool(result, 0, 1);

	if (!field_bool(result, 0, 0))
		pg_fatal("trim needs pg_fastdrop in the server's shared_preload_libraries");
	if (!created && !settings.all)
		pg_fatal("trim needs CREATE EXTENSION pg_fastdrop in database \"%s\"",
				 printable(database->name));
	task->may_watch = field_bool(result, 0, 2);
	task->block_size = field_int(result, 0, 3);
	task->can_preview = field_bool(result, 0, 4);
	PQclear(result);
	return created;
}

/* For --all by itself.  list_tables() leaves out those of the system and of extensions. */
static void
choose_every_table(PGconn *conn, Choice *choice)
{
	PGresult *result =
		run_query(conn, "SELECT oid FROM pg_class WHERE relkind IN ('r', 'm')", NULL);

	for (int row = 0; row < PQntuples(result); row++)
		vector_push(&choice->tables, field_int(result, row, 0));
	PQclear(result);
}

/* Adds the chosen tables of a database to the work, with partitions in place of their parents. */
static void
list_tables(TrimWork *work, PGconn *conn, const Choice *choice)
{
	char *oids = vector_literal(&choice->tables);
	PGresult *result =
		run_query(conn,
				  "WITH RECURSIVE chosen (oid) AS (SELECT unnest($2::oid[])" SQL_WITH_PARTITIONS(
					  "chosen") ") " SQL_CANDIDATES SQL_CANDIDATES_FROM
								"JOIN chosen ON chosen.oid = c.oid ORDER BY c.oid",
				  PARAMS("rm", oids));

	for (int row = 0; row < PQntuples(result); row++)
	{
		Oid oid = field_int(result, row, CANDIDATE_OID);

		if (!PQgetisnull(result, row, CANDIDATE_OBJECTION) ||
			sorted_vector_has(&choice->excluded, oid))
			continue;
		GROW_ARRAY(work->tables, work->count, work->capacity);
		work->tables[work->count++] =
			(TrimTable){.database = choice->database,
						.oid = oid,
						.name = pg_strdup(PQgetvalue(result, row, CANDIDATE_NAME)),
						.bytes_before = -1,
						.bytes_after = -1,
						.bytes_to_free = -1};
	}
	PQclear(result);
	pg_free(oids);
}

/* Gives a reason to those of some tables that are still planned. */
static void
skip_tables(TrimWork *work, uint32 first, const char *reason)
{
	for (uint32 i = first; i < work->count; i++)
	{
		if (work->tables[i].status != TRIM_PLANNED)
			continue;
		work->tables[i].status = TRIM_SKIPPED;
		work->tables[i].reason = reason;
	}
}

static TrimTask
plan_task(TrimWork *work, Database *database)
{
	TrimTask task = {.first = work->count};
	Choice choice;
	PGconn *conn = choose_tables(&choice, database, &choice_settings, TRIM_RELKINDS);
	bool has_extension = check_extension(conn, database, &task);

	list_tables(work, conn, &choice);
	run_command(conn, "COMMIT");
	session_close(conn);

	task.end = has_extension ? work->count : task.first;
	if (has_extension && !task.can_preview)
		work->all_can_preview = false;
	if (task.end < work->count)
	{
		warn_user("skipping %u table%s: trim needs CREATE EXTENSION pg_fastdrop in this database",
				  work->count - task.end, PLURAL(work->count - task.end));
		skip_tables(work, task.end, "no_extension");
		work->done += work->count - task.end;
	}
	return task;
}

static void
run_tasks(TrimWork *work, const TrimTask *tasks)
{
	bool started = false;

	guard_exit_code(true);
	foreach_database(database, &work->databases)
	{
		const TrimTask *task = &tasks[database->number];

		if (task->first == task->end || (settings.dry_run && !task->can_preview) || jobs_stopping())
			continue;
		if (!started)
			progress_start(settings.dry_run ? "measuring" : "trimming", work->count,
						   settings.quiet);
		started = true;
		trim_in_database(work, database, task);
	}
	guard_exit_code(false);
	if (started)
		progress_finish(work->done, "");
	if (!settings.dry_run)
		skip_tables(work, 0, jobs_outcome(false));
}

/* Has the command line anything to say about which tables to take? */
static bool
names_tables(const ChoiceSettings *choice)
{
	return choice->schemas.head != NULL || choice->tables.head != NULL || choice->query != NULL ||
		   choice->list_file != NULL || choice->if_exists;
}

static ExitCode
run_trim(void)
{
	static TrimWork work = {.all_can_preview = true};
	double started = clock_ms();
	TrimTask *tasks;

	if (settings.all && !names_tables(&choice_settings))
		choice_settings.choose = choose_every_table;
	else
		require_one_way(&choice_settings);

	work.databases = databases_list(&settings);
	tasks = pg_malloc0(work.databases.count * sizeof(TrimTask));
	foreach_database(database, &work.databases)
	{
		tasks[database->number] = plan_task(&work, database);
	}
	if (settings.all)
		choose_finish(&choice_settings);
	run_tasks(&work, tasks);
	pg_free(tasks);
	return trim_report(&work, (clock_ms() - started) / 1000) ? EXIT_DONE : EXIT_INCOMPLETE;
}

static const OptionUse options[] = {
	{&pattern_options, &choice_settings},
	{&source_options, &choice_settings},
	{&all_options, &settings},
	{&work_options, &settings},
	{&verbosity_options, &settings},
	{0},
};

const Command trim_command = {"trim", "give back their empty tails", &settings, options, run_trim};
