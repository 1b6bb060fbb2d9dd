/*
 * prompt.c
 *		Asks the user whether to go on.  Only an answer typed at a terminal, after the
 *		preview, counts.
 */
#include "postgres_fe.h"

#include <termios.h>
#include <unistd.h>

#include "common/string.h"

#include "cli.h"
#include "report/prompt.h"

/* Returns where the answer will come from, or ends the program.  Call before any long work. */
FILE *
prompt_open(const Wording *words, bool stdin_is_taken)
{
	FILE *terminal = NULL;

	if (isatty(STDERR_FILENO) && stdin_is_taken)
		terminal = fopen("/dev/tty", "r");
	else if (isatty(STDERR_FILENO) && isatty(STDIN_FILENO))
		terminal = stdin;
	if (terminal == NULL)
	{
		pg_log_error("there is no terminal to ask for confirmation on");
		pg_log_error_hint("Use --dry-run to see what would be %s, and --yes to %s it.", words->done,
						  words->verb);
		exit(EXIT_CANNOT_RUN);
	}
	return terminal;
}

/* Call before the preview is printed: what was typed earlier is no answer to it. */
void
prompt_forget_input(FILE *terminal)
{
	tcflush(fileno(terminal), TCIFLUSH);
}

/* Asks the question, and returns only if the answer is yes. */
void
prompt_confirm(FILE *terminal, const Wording *words)
{
	char *answer;

	fprintf(stderr, "%s [y/N] ", words->question);
	fflush(stderr);
	answer = pg_get_line(terminal, NULL);
	if (answer != NULL)
		pg_strip_crlf(answer);
	if (answer == NULL || (pg_strcasecmp(answer, "y") != 0 && pg_strcasecmp(answer, "yes") != 0))
		pg_fatal("not confirmed; nothing was changed");
	pg_free(answer);
}
