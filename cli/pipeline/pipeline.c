/*
 * pipeline.c
 *		The "drop" command: choose, plan, check, ask, drop, report.
 *
 * Every database is planned before any is changed.  No transaction is open and
 * no lock is held while we wait for an answer.
 */
#include "postgres_fe.h"

#include <termios.h>
#include <unistd.h>

#include "common/string.h"

#include "util/clock.h"
#include "util/signals.h"
#include "util/warnings.h"
#include "report/work.h"
#include "plan/plan.h"
#include "report/log.h"
#include "run/run.h"

#define SAMPLE_SIZE 10

static bool jobs_are_running;

/* Returns where the answer will come from. */
static FILE *
open_terminal(void)
{
	bool list_on_stdin = options.list_file != NULL && strcmp(options.list_file, "-") == 0;
	FILE *terminal = NULL;

	if (isatty(STDERR_FILENO) && list_on_stdin)
		terminal = fopen("/dev/tty", "r");
	else if (isatty(STDERR_FILENO) && isatty(STDIN_FILENO))
		terminal = stdin;
	if (terminal == NULL)
	{
		pg_log_error("there is no terminal to ask for confirmation on");
		pg_log_error_hint("Use --dry-run to see what would be dropped, and --yes to drop it.");
		exit(EXIT_CANNOT_RUN);
	}
	return terminal;
}

static void
confirm(const Work *work, FILE *terminal)
{
	char *answer;

	/* What was typed before the preview appeared is no answer to it. */
	tcflush(fileno(terminal), TCIFLUSH);
	print_preview(stderr, work, "About to drop", SAMPLE_SIZE);
	fputs("Drop them? This cannot be undone. [y/N] ", stderr);
	fflush(stderr);
	answer = pg_get_line(terminal, NULL);
	if (answer != NULL)
		pg_strip_crlf(answer);
	if (answer == NULL || (pg_strcasecmp(answer, "y") != 0 && pg_strcasecmp(answer, "yes") != 0))
		pg_fatal("not confirmed; nothing was changed");
	pg_free(answer);
}

static void
list_tasks(Work *work)
{
	Database *databases;

	work->count = 1;
	databases = options.all ? session_list_databases(&work->count) : pg_malloc0(sizeof(Database));
	work->tasks = pg_malloc0(work->count * sizeof(Task));
	for (int i = 0; i < work->count; i++)
		work->tasks[i].database = &databases[i];
}

/* Back to no database in particular, where there are several. */
static void
leave_databases(void)
{
	if (options.all)
		session_use_database(NULL);
}

/* Returns only if the guards accept the plans. */
static void
plan_tasks(Work *work)
{
	int64 max_size = 0;

	for (Task *task = work->tasks; task < work->tasks + work->count; task++)
	{
		PGconn *conn;

		session_use_database(task->database);
		conn = choose_tables(&task->choice,
							 options.relkinds != NULL ? options.relkinds : TABLE_RELKINDS);
		if (options.max_size != NULL)
			max_size = read_max_size(conn);
		plan_build(&task->plan, conn, &task->choice);
		run_command(conn, "COMMIT");
		session_close(conn);
		if (work->measured)
			measure_items(&task->plan, options.max_size != NULL);
	}
	leave_databases();
	if (options.all)
		choose_finish();
	check_guards(work, max_size);
}

/* pg_fatal() exits with the code that says nothing was changed, which may no longer be true. */
static void
correct_exit_code(void)
{
	if (jobs_are_running && changes_have_begun())
		_exit(EXIT_INCOMPLETE);
}

static void
run_tasks(Work *work)
{
	jobs_are_running = atexit(correct_exit_code) == 0;
	for (Task *task = work->tasks; task < work->tasks + work->count; task++)
	{
		session_use_database(task->database);
		if (task->plan.targets_left > 0)
			run_plan(&task->plan);
	}
	leave_databases();
	jobs_are_running = false;
}

ExitCode
drop_command(void)
{
	static Work work;
	FILE *terminal = options.yes || options.dry_run ? NULL : open_terminal();
	double started = clock_ms();
	bool complete;

	if (terminal != NULL || (options.dry_run && !options.json))
		warnings_hold();
	if (options.log_file != NULL && !options.dry_run)
		record_open(options.log_file);
	work.measured = terminal != NULL || options.dry_run || options.max_size != NULL;
	list_tasks(&work);
	plan_tasks(&work);

	if (terminal != NULL && add_up(work.tasks, work.count).by_status[STATUS_PLANNED] > 0)
	{
		confirm(&work, terminal);
		started = clock_ms();
	}
	if (!options.dry_run)
	{
		warnings_release();
		run_tasks(&work);
	}
	complete = report_result(&work, (clock_ms() - started) / 1000);
	return complete && record_is_whole() ? EXIT_DONE : EXIT_INCOMPLETE;
}
