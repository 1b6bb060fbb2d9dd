/*
 * restore.c
 *		The "restore" command: choose, plan, ask, bring back, report.
 *
 * Every database is planned before any is changed.  No transaction is open and
 * no lock is held while we wait for an answer.
 */
#include "postgres_fe.h"

#include "cmd/commands.h"
#include "cmd/restore/report.h"
#include "pipeline/guards.h"
#include "report/log.h"
#include "report/prompt.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/signals.h"
#include "util/warnings.h"

#define FIELD(name) offsetof(RestoreSettings, name)
#define SAMPLE_SIZE 10

/* A move takes a lock for the table and one for each of its sequences. */
static RestoreSettings settings = {
	.common = DEFAULT_SETTINGS, .batch_size = 500, .retry_time_ms = 10000};
static GuardSettings guards = DEFAULT_GUARD_SETTINGS;

static const Wording words = {"restore", "restoring", "restored", "Restore them?"};

static const Option restore_table[] = {
	{"last", NULL, set_flag, FIELD(selection.last), "what the latest run put in the trash"},
	{"into", "SCHEMA", set_text, FIELD(into), "put the objects in this schema, not their old ones"},
	{"dry-run", NULL, set_flag, FIELD(common.dry_run), "list everything and change nothing"},
	{"lock-timeout", "TIME", set_millis, FIELD(common.lock_timeout_ms),
	 "longest wait for a lock (default: 100ms)", .minimum = 1},
	{"retry-time", "TIME", set_seconds, FIELD(retry_time_ms),
	 "how long to retry busy tables (default: 10s)"},
	{"batch-size", "NUM", set_count, FIELD(batch_size),
	 "most tables in a transaction (default: 500)", .minimum = 1},
	{0},
};

static void
check_restore(const void *argument)
{
	const Selection *selection = &((const RestoreSettings *) argument)->selection;

	if (selection->last && selection->run != NULL)
		usage_error("--last and --run cannot be used together");
	if (!selection->last && selection->run == NULL && !selection_has_patterns(selection))
		usage_error("nothing chosen: give --last, --run, --schema or --table");
}

static const OptionGroup restore_options = {"Restoring", restore_table, check_restore};

static const OptionUse options[] = {
	{&pattern_options, &settings.selection.patterns},
	{&run_choice_options, &settings.selection},
	{&restore_options, &settings},
	{&all_options, &settings.common},
	{&consent_options, &guards},
	{&verbosity_options, &settings.common},
	{0},
};

/* With --all, the latest run is the latest in any database, and may have touched only one. */
static void
settle_last_run(const DatabaseList *databases)
{
	const char *last = "";

	foreach_database(database, databases)
	{
		PGconn *conn = session_open(database);
		Trash trash;

		run_command(conn, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY");
		trash_read(&trash, conn);
		session_close(conn);
		if (strcmp(trash_last_run(&trash), last) > 0)
			last = trash_last_run(&trash);
	}
	settings.selection.last = last[0] == '\0';
	settings.selection.run = last[0] != '\0' ? last : NULL;
}

static void
plan_restores(Restores *all)
{
	all->databases = databases_list(&settings.common);
	all->items = pg_malloc0(all->databases.count * sizeof(Restore));
	if (settings.common.all && settings.selection.last)
		settle_last_run(&all->databases);
	foreach_database(database, &all->databases)
	{
		Restore *restore = &all->items[database->number];
		PGconn *conn = session_open(database);

		*restore = (Restore){.settings = &settings, .database = database};
		if (!settings.common.dry_run)
			session_require_writable(conn);
		run_command(conn, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY");
		restore_plan(restore, conn);
		run_command(conn, "COMMIT");
		if (all->measured)
			trash_measure(&restore->trash, conn);
		session_close(conn);
	}
	trash_select_finish(&settings.selection);
}

static ExitCode
run_restore(void)
{
	static Restores all = {.settings = &settings};
	bool dry_run = settings.common.dry_run;
	FILE *terminal = guards.yes || dry_run ? NULL : prompt_open(&words, false);
	double started = clock_ms();

	if (terminal != NULL || (dry_run && !settings.common.json))
		warnings_hold();
	if (guards.log_file != NULL && !dry_run)
		log_open(guards.log_file);
	all.measured = terminal != NULL || dry_run;
	plan_restores(&all);

	if (terminal != NULL &&
		add_up_restores(all.items, all.databases.count).totals.by_status[STATUS_PLANNED] > 0)
	{
		prompt_forget_input(terminal);
		print_restore_preview(stderr, &all, "About to", SAMPLE_SIZE);
		prompt_confirm(terminal, &words);
		started = clock_ms();
	}
	if (!dry_run)
	{
		warnings_release();
		guard_exit_code(true);
		foreach_database(database, &all.databases)
			restore_run(&all.items[database->number]);
		guard_exit_code(false);
	}
	print_restore_result(&all, (clock_ms() - started) / 1000);
	return add_up_restores(all.items, all.databases.count).flaws == 0 && log_is_whole() &&
				   !jobs_stopping()
			   ? EXIT_DONE
			   : EXIT_INCOMPLETE;
}

const Command restore_command = {"restore", "bring tables back from the trash", &settings.common,
								 options, run_restore};
