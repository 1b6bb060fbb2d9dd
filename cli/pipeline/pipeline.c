/*
 * pipeline.c
 *		Takes an action through its steps: choose, plan, check, ask, run, report.
 *
 * Every database is planned before any is changed.  No transaction is open and
 * no lock is held while we wait for an answer.
 */
#include "postgres_fe.h"

#include "pipeline/pipeline.h"
#include "report/log.h"
#include "report/prompt.h"
#include "util/clock.h"
#include "util/signals.h"
#include "util/warnings.h"

#define SAMPLE_SIZE 10

/* Ends the program if a guard objects. */
static void
check_guards(const GuardSettings *guards, const Work *work, int64 max_size)
{
	Totals totals = add_up(work->tasks, work->count);

	guard_count(guards, totals.tables + totals.chosen_others,
				totals.chosen_others > 0 ? "object" : "table");
	guard_size(guards, totals.bytes, max_size);
	if (guards->require_complete)
		print_obstacles(work);
	guard_completeness(guards, count_remaining(&totals));
}

/* Makes a plan for each database.  Returns only if the guards accept them. */
static void
plan_tasks(const Pipeline *pipeline, Work *work)
{
	const PipelineSettings *settings = pipeline->settings;
	const char *relkinds = settings->choice.relkinds;
	int64 max_size = 0;

	work->databases = databases_list(&settings->common);
	work->count = work->databases.count;
	work->tasks = pg_malloc0(work->count * sizeof(Task));
	foreach_database(database, &work->databases)
	{
		Task *task = &work->tasks[database->number];
		PGconn *conn = choose_tables(&task->choice, database, &settings->choice,
									 relkinds != NULL ? relkinds : TABLE_RELKINDS);

		task->database = database;
		if (settings->guards.max_size != NULL)
			max_size = read_max_size(&settings->guards, conn);
		plan_build(&task->plan, conn, &task->choice, &settings->plan, pipeline->action->review);
		run_command(conn, "COMMIT");
		session_close(conn);
		if (work->measured)
			measure_items(&task->plan, settings->guards.max_size != NULL);
	}
	if (settings->common.all)
		choose_finish(&settings->choice);
	check_guards(&settings->guards, work, max_size);
}

static void
run_tasks(const Pipeline *pipeline, Work *work)
{
	guard_exit_code(true);
	foreach_database(database, &work->databases)
	{
		Task *task = &work->tasks[database->number];

		if (task->plan.targets_left == 0 || (pipeline->begin != NULL && !pipeline->begin(task)))
			continue;
		run_plan(&task->plan, pipeline->action);
		if (pipeline->end != NULL)
			pipeline->end(task);
	}
	guard_exit_code(false);
}

/* Does all of a command's work, and returns its exit code.  Call it once. */
ExitCode
pipeline_run(const Pipeline *pipeline)
{
	static Work work;
	const Settings *settings = &pipeline->settings->common;
	const GuardSettings *guards = &pipeline->settings->guards;
	const Wording *words = &pipeline->action->words;
	FILE *terminal = NULL;
	double started = clock_ms();
	bool complete;

	if (!guards->yes && !settings->dry_run)
		terminal = prompt_open(words, list_is_on_stdin(&pipeline->settings->choice));
	if (terminal != NULL || (settings->dry_run && !settings->json))
		warnings_hold();
	if (guards->log_file != NULL && !settings->dry_run)
		log_open(guards->log_file);
	work = (Work){.command = pipeline->command,
				  .words = words,
				  .settings = settings,
				  .measured = terminal != NULL || settings->dry_run || guards->max_size != NULL};
	plan_tasks(pipeline, &work);

	if (terminal != NULL && add_up(work.tasks, work.count).by_status[STATUS_PLANNED] > 0)
	{
		prompt_forget_input(terminal);
		print_preview(stderr, &work, "About to", SAMPLE_SIZE);
		prompt_confirm(terminal, words);
		started = clock_ms();
	}
	if (terminal == NULL && !settings->dry_run)
	{
		foreach_database(database, &work.databases)
			print_cautions(NULL, &work.tasks[database->number].plan, SAMPLE_SIZE);
	}
	if (!settings->dry_run)
	{
		warnings_release();
		run_tasks(pipeline, &work);
	}
	complete = report_result(&work, (clock_ms() - started) / 1000, pipeline->report_extra);
	return complete && log_is_whole() ? EXIT_DONE : EXIT_INCOMPLETE;
}
