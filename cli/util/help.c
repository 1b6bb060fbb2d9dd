/*
 * help.c
 *		Prints --help from the tables that the parser reads, so the two cannot differ.
 */
#include "postgres_fe.h"

#include "util/command.h"

/* The column in which the text of an option begins. */
#define TEXT_COLUMN 31

static bool
takes_group(const Command *command, const OptionGroup *group)
{
	for (const OptionUse *use = command->options; use->group != NULL; use++)
		if (use->group == group)
			return true;
	return false;
}

static void
print_options(const OptionGroup *group)
{
	for (const Option *option = group->options; option->name != NULL; option++)
	{
		int width = option->letter != 0 ? printf("  -%c, ", option->letter) : printf("      ");

		width += printf("--%s", option->name);
		if (option->argument != NULL)
			width += printf("=%s", option->argument);
		if (width > TEXT_COLUMN - 2)
			printf("\n%*s%s\n", TEXT_COLUMN, "", option->help);
		else
			printf("%*s%s\n", TEXT_COLUMN - width, "", option->help);
	}
}

/* Prints a group where commands[position] is the first to take it, and names all that do. */
static void
print_group_once(const Command *const *commands, int position, const OptionGroup *group)
{
	for (int i = 0; i < position; i++)
		if (takes_group(commands[i], group))
			return;
	printf("\n%s", group->heading);
	if (commands[1] != NULL)
	{
		for (int i = position; commands[i] != NULL; i++)
			if (takes_group(commands[i], group))
				printf("%s%s", i == position ? " (" : ", ", commands[i]->name);
		putchar(')');
	}
	puts(":");
	print_options(group);
}

/* Prints the help of one command, or of several. */
void
print_help(const Command *const *commands)
{
	int width = 0;

	for (int i = 0; commands[i] != NULL; i++)
		width = Max(width, (int) strlen(commands[i]->name));
	puts(PROGRAM_NAME " removes data from a live PostgreSQL server.\n\nUsage:");
	for (int i = 0; commands[i] != NULL; i++)
		printf("  %s %-*s [OPTION]... [DBNAME]   %s\n", PROGRAM_NAME, width, commands[i]->name,
			   commands[i]->summary);

	for (int i = 0; commands[i] != NULL; i++)
		for (const OptionUse *use = commands[i]->options; use->group != NULL; use++)
			print_group_once(commands, i, use->group);

	printf("\n%s:\n", general_options.heading);
	print_options(&general_options);
	puts("  -V, --version                output version information, then exit\n"
		 "  -?, --help                   show this help, or one command's, then exit");
	printf("\n%s:\n", connection_options.heading);
	print_options(&connection_options);
	puts("\nExit status: 0 all done, 1 could not run and changed nothing, 2 some work remains.");
}
