/*
 * database.c
 *		Takes a sweep of databases through its steps: choose, check, ask, run, report.
 *
 * Nothing is changed before the guards and the user have seen the whole list.
 */
#include "postgres_fe.h"

#include "cmd/drop/database.h"
#include "report/log.h"
#include "report/prompt.h"
#include "util/clock.h"
#include "util/signals.h"
#include "util/text.h"
#include "util/warnings.h"

static const Option database_table[] = {
	{"force", NULL, set_flag, 0, "also one that has sessions or replication slots"},
	{0},
};

const OptionGroup database_options = {
	"With --kind database, where --table and the rest choose databases", database_table};

/* clang-format off */
static const char *const options_that_apply[] = {
	"dbname", "host", "port", "username", "no-password", "password", "role",
	"kind", "force", "table", "exclude-table", "exclude-database", "strict-names", "query",
	"from-file", "if-exists", "owner", "dry-run", "jobs", "lock-timeout", "retry-time", "yes",
	"log", "max-tables", "max-size", "require-complete", "json", "quiet", "verbose", NULL,
};
/* clang-format on */

/* Does --kind ask for databases?  Ends the program if the options half say so. */
bool
is_sweep_of_databases(const PipelineSettings *settings, bool force)
{
	bool asked = settings->common.chooses_databases;

	if (asked && strcmp(settings->choice.relkinds, KIND_DATABASE) != 0)
		usage_error("--kind database cannot be combined with other kinds");
	if (force && !asked)
		usage_error("--force needs --kind database");
	return asked;
}

/* Ends the program unless the options make sense for databases. */
static void
check_options(const PipelineSettings *settings)
{
	const ChoiceSettings *choice = &settings->choice;
	SimpleStringList given = settings->common.given;
	int ways =
		(choice->tables.head != NULL) + (choice->query != NULL) + (choice->list_file != NULL);

	refuse_other_options(&given, options_that_apply, "--kind database");

	/* As with dropdb, a bare name would seem to be the one that goes. */
	if (settings->common.connection.dbname != NULL && !simple_string_list_member(&given, "dbname"))
		usage_error("with --kind database a bare name is ambiguous: give --table to drop that "
					"database, or --dbname to connect to it");
	if (ways == 0 && choice->owners.head == NULL)
		usage_error("no databases chosen: give --table, --query, --from-file or --owner");
	if (ways > 1)
		usage_error("choose databases in one way: by --table, by --query or by --from-file");
	if (choice->if_exists && choice->query == NULL && choice->list_file == NULL)
		usage_error("--if-exists applies only to --from-file and --query");
}

/* Ends the program if a guard objects. */
static void
check_guards(const Sweep *sweep, PGconn *conn)
{
	const GuardSettings *guards = &sweep->settings->guards;
	Totals totals = sweep_add_up(sweep);

	guard_count(guards, totals.by_status[STATUS_PLANNED], "database");
	if (guards->max_size != NULL)
	{
		guard_size(guards, totals.bytes, read_max_size(guards, conn));
		for (const Swept *item = sweep->items; item < sweep->items + sweep->count; item++)
			if (item->status == STATUS_PLANNED && item->bytes < 0)
				pg_fatal("the size of database %s is not known, and --max-size needs it; nothing "
						 "was changed",
						 printable(item->quoted_name));
	}
	if (guards->require_complete)
		sweep_print_obstacles(sweep);
	guard_completeness(guards, count_remaining(&totals));
}

/* Fills the sweep.  Returns only if the guards accept it. */
static void
prepare(Sweep *sweep)
{
	const PipelineSettings *settings = sweep->settings;
	NameList list = {0};
	PGconn *conn;

	if (settings->choice.list_file != NULL)
		list_read(&list, settings->choice.list_file);
	sweep->connection = databases_list(&settings->common);
	conn = session_open(&sweep->connection.items[0]);
	if (!settings->common.dry_run)
		session_require_writable(conn);

	run_command(conn, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY");
	sweep_choose(sweep, conn, &list);
	sweep_inspect(sweep, conn);
	run_command(conn, "COMMIT");
	list_free(&list);

	check_guards(sweep, conn);
	session_close(conn);
}

/* Does all of the command's work, and returns its exit code.  Call it once. */
ExitCode
sweep_databases(const PipelineSettings *settings, bool force)
{
	static Sweep sweep;
	const GuardSettings *guards = &settings->guards;
	bool dry_run = settings->common.dry_run;
	FILE *terminal = NULL;
	double started = clock_ms();

	check_options(settings);
	if (!guards->yes && !dry_run)
		terminal = prompt_open(&drop_action.words, list_is_on_stdin(&settings->choice));
	if (terminal != NULL || (dry_run && !settings->common.json))
		warnings_hold();
	if (guards->log_file != NULL && !dry_run)
		log_open(guards->log_file);
	sweep = (Sweep){.settings = settings,
					.force = force,
					.measured = terminal != NULL || dry_run || guards->max_size != NULL};
	prepare(&sweep);

	if (terminal != NULL && sweep_add_up(&sweep).by_status[STATUS_PLANNED] > 0)
	{
		prompt_forget_input(terminal);
		sweep_print_preview(stderr, &sweep, "About to");
		prompt_confirm(terminal, &drop_action.words);
		started = clock_ms();
	}
	if (!dry_run)
	{
		warnings_release();
		guard_exit_code(true);
		sweep_run(&sweep);
		guard_exit_code(false);
	}
	return sweep_report(&sweep, (clock_ms() - started) / 1000) && log_is_whole() ? EXIT_DONE
																				 : EXIT_INCOMPLETE;
}
