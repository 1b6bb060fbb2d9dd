/*
 * command.h
 *		What a command is, and how the command line leads to one.
 */
#ifndef COMMAND_H
#define COMMAND_H

#include "util/settings.h"

typedef struct Command
{
	const char *name;
	const char *summary;	  /* for --help: at most 34 columns, in lower case */
	Settings *settings;		  /* holds the defaults until the options are read */
	const OptionUse *options; /* besides connection_options and general_options */
	ExitCode (*run)(void);	  /* called with the options read and checked */
} Command;

/* Lists of commands end with NULL. */

/* command.c */
extern ExitCode run_command_line(const Command *const *commands, int argc, char *argv[]);

/* arguments.c */
extern void read_arguments(const Command *const *commands, const Command *command, int argc,
						   char *argv[]);

/* help.c */
extern void print_help(const Command *const *commands);

#endif /* COMMAND_H */
