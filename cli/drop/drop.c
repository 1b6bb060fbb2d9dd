/*
 * drop.c
 *		The "drop" command: choose, plan, ask, drop, report.
 *
 * No transaction is open and no lock is held while we wait for an answer.
 */
#include "postgres_fe.h"

#include <termios.h>
#include <unistd.h>

#include "common/string.h"

#include "cli.h"
#include "common/clock.h"
#include "common/session.h"
#include "drop/run/batch.h"

/* Ordinary, partitioned and foreign tables. */
#define DROP_RELKINDS "rpf"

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
confirm(FILE *terminal)
{
	char *answer;

	/* What was typed before the preview appeared is no answer to it. */
	tcflush(fileno(terminal), TCIFLUSH);
	report_preview();
	fputs("Drop them? This cannot be undone. [y/N] ", stderr);
	fflush(stderr);
	answer = pg_get_line(terminal, NULL);
	if (answer != NULL)
		pg_strip_crlf(answer);
	if (answer == NULL || (pg_strcasecmp(answer, "y") != 0 && pg_strcasecmp(answer, "yes") != 0))
		pg_fatal("not confirmed; nothing was changed");
	pg_free(answer);
}

ExitCode
drop_command(void)
{
	FILE *terminal = options.yes || options.dry_run ? NULL : open_terminal();
	double started = clock_ms();
	Choice choice;
	PGconn *conn = choose_tables(&choice, DROP_RELKINDS);

	plan_build(conn, &choice);
	run_command(conn, "COMMIT");
	session_close(conn);

	if (options.dry_run || terminal != NULL)
		measure_items();
	if (!options.dry_run && plan.targets_left > 0)
	{
		if (terminal != NULL)
		{
			confirm(terminal);
			started = clock_ms();
		}
		schedule_run();
	}
	return report_result((clock_ms() - started) / 1000) ? EXIT_DONE : EXIT_INCOMPLETE;
}
