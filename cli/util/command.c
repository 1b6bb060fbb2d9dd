/*
 * command.c
 *		Finds the command that the first argument names, and runs it.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/command.h"
#include "util/signals.h"

/*
 * A connection would take the number of a standard stream that is closed, and
 * get our messages.  Opened the wrong way round, the stand-in fails as that would.
 */
static void
occupy_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
	{
		int mode = fd == STDIN_FILENO ? O_WRONLY : O_RDONLY;
		int occupant = fcntl(fd, F_GETFD) < 0 ? open(DEVNULL, mode) : fd;

		if (occupant != fd)
			exit(EXIT_CANNOT_RUN);
	}
}

/* Ends the program if the argument asks for help, on "commands", or for the version. */
static void
answer_help_or_version(const Command *const *commands, const char *argument)
{
	if (strcmp(argument, "--help") == 0 || strcmp(argument, "-?") == 0)
		print_help(commands);
	else if (strcmp(argument, "--version") == 0 || strcmp(argument, "-V") == 0)
		puts(PROGRAM_NAME " " FASTDROP_VERSION);
	else
		return;
	exit(EXIT_DONE);
}

/* Returns the command of a name, or ends the program. */
static const Command *
find_command(const Command *const *commands, const char *name)
{
	PQExpBufferData names;

	for (int i = 0; commands[i] != NULL; i++)
		if (strcmp(name, commands[i]->name) == 0)
			return commands[i];

	initPQExpBuffer(&names);
	for (int i = 0; commands[i] != NULL; i++)
	{
		if (i > 0)
			appendPQExpBufferStr(&names, commands[i + 1] != NULL ? ", " : " or ");
		appendPQExpBufferStr(&names, commands[i]->name);
	}
	pg_log_error("the first argument must be %s, not \"%s\"", names.data, name);
	exit_with_hint();
	pg_unreachable();
}

/* All of main(), but for the table of commands. */
ExitCode
run_command_line(const Command *const *commands, int argc, char *argv[])
{
	const Command *command;
	ExitCode result;

	occupy_closed_streams();
	pg_logging_init(argv[0]);
	clock_start();
	if (argc < 2)
		usage_error("no command given");
	answer_help_or_version(commands, argv[1]);
	command = find_command(commands, argv[1]);
	if (argc > 2)
		answer_help_or_version((const Command *const[]){command, NULL}, argv[2]);

	/* Hide the command from getopt_long(), which names argv[0] in its messages. */
	argv[1] = argv[0];
	read_arguments(commands, command, argc - 1, argv + 1);

	catch_signals();
	result = command->run();
	if (fflush(stdout) != 0 || ferror(stdout))
	{
		pg_log_error("could not write to standard output: %m");
		return changes_have_begun() ? EXIT_INCOMPLETE : EXIT_CANNOT_RUN;
	}
	return result;
}
