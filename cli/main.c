/*
 * main.c
 *		The table of the commands of pg_fastdrop, in the order of --help.
 */
#include "postgres_fe.h"

#include "cmd/commands.h"

static const Command *const commands[] = {
	&drop_command, &trash_command, &restore_command, &purge_command,
	&trim_command, &space_command, &status_command,	 NULL,
};

int
main(int argc, char *argv[])
{
	return run_command_line(commands, argc, argv);
}
