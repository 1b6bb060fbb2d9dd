/*
 * arguments.c
 *		Reads the options of a command.
 *
 * An option that a command would ignore is an error, since whoever wrote it
 * expected it to limit what the command does.  An abbreviation that a release
 * accepted keeps its meaning, whatever options are added.
 */
#include "postgres_fe.h"

#include "getopt_long.h"

#include "util/command.h"
#include "util/vector.h"

/* getopt_long() returns this plus the position of a long option. */
#define FIRST_CODE 256

/* The options of each release, which ends with NULL.  Only ever append a release. */
/* clang-format off */
static const char *const released[] = {
	/* 1.0 */
	"batch-size", "cascade", "dbname", "drop-schema", "dry-run", "exclude-table", "from-file",
	"host", "if-exists", "jobs", "json", "lock-timeout", "no-password", "password", "port", "query",
	"quiet", "retry-time", "schema", "strict-names", "table", "username", "verbose", "yes", NULL,
	/* 1.1 */
	"all", "before", "kind", "log", "maintenance-db", "max-size", "max-tables", "measure",
	"no-detach", "older-than", "owner", "partitions-of", "require-complete", NULL,
	/* 1.2 */
	"always-detach", "exclude-database", "force", "into", "keep", "last", "limit", "orphans",
	"role", "run", "top", "trash", NULL,
};
/* clang-format on */

/* A way to write an option. */
typedef struct Spelling
{
	char *name;
	const Option *option;
	void *field; /* NULL if only other commands take it */
} Spelling;

typedef struct Spellings
{
	Spelling *items;
	uint32 count;
	uint32 capacity;
} Spellings;

static const Spelling *
find_spelling(const Spellings *spellings, const char *name)
{
	for (uint32 i = 0; i < spellings->count; i++)
		if (strcmp(spellings->items[i].name, name) == 0)
			return &spellings->items[i];
	return NULL;
}

/* Lets the first "length" letters stand for an option, unless they have a meaning already. */
static void
add_spelling(Spellings *spellings, const Option *option, size_t length, void *field)
{
	char *name = pnstrdup(option->name, length);

	if (find_spelling(spellings, name) != NULL)
	{
		pg_free(name);
		return;
	}
	GROW_ARRAY(spellings->items, spellings->count, spellings->capacity);
	spellings->items[spellings->count++] = (Spelling){name, option, field};
}

static void
add_group(Spellings *spellings, const OptionGroup *group, char *settings)
{
	for (const Option *option = group->options; option->name != NULL; option++)
		add_spelling(spellings, option, strlen(option->name),
					 settings != NULL ? settings + option->offset : NULL);
}

/* Did the first "length" letters of released[position] name no other option at its release? */
static bool
was_unambiguous(size_t position, size_t length)
{
	for (size_t i = 0; i < position || released[i] != NULL; i++)
		if (i != position && released[i] != NULL &&
			strncmp(released[i], released[position], length) == 0)
			return false;
	return true;
}

/* getopt_long() prefers an exact match, so each abbreviation becomes a name of its own. */
static void
add_released_abbreviations(Spellings *spellings)
{
	for (size_t i = 0; i < lengthof(released); i++)
	{
		const Spelling *found = released[i] != NULL ? find_spelling(spellings, released[i]) : NULL;
		Spelling full;

		if (found == NULL)
			continue;
		full = *found;
		for (size_t length = 1; length < strlen(released[i]); length++)
			if (was_unambiguous(i, length))
				add_spelling(spellings, full.option, length, full.field);
	}
}

/* The command's own options come first, and so win over another's of the same name or letter. */
static Spellings
list_spellings(const Command *const *commands, const Command *command)
{
	Spellings spellings = {0};

	add_group(&spellings, &connection_options, (char *) command->settings);
	add_group(&spellings, &general_options, (char *) command->settings);
	for (const OptionUse *use = command->options; use->group != NULL; use++)
		add_group(&spellings, use->group, use->settings);
	for (int i = 0; commands[i] != NULL; i++)
		for (const OptionUse *use = commands[i]->options; use->group != NULL; use++)
			add_group(&spellings, use->group, NULL);
	add_released_abbreviations(&spellings);
	return spellings;
}

/* Stores the option for which getopt_long() has returned "code". */
static void
apply_option(const Spellings *spellings, const Command *command, int code)
{
	for (uint32 i = 0; i < spellings->count; i++)
	{
		const Spelling *spelling = &spellings->items[i];

		if (code != FIRST_CODE + (int) i && code != spelling->option->letter)
			continue;
		if (spelling->field == NULL)
			usage_error("option --%s does not apply to \"%s\"", spelling->option->name,
						command->name);
		spelling->option->set(spelling->option, spelling->field, optarg);
		simple_string_list_append(&command->settings->given, spelling->option->name);
		return;
	}
	exit_with_hint();
}

/* Fills the settings of "command", or ends the program. */
void
read_arguments(const Command *const *commands, const Command *command, int argc, char *argv[])
{
	Spellings spellings = list_spellings(commands, command);
	struct option *long_options = pg_malloc0((spellings.count + 1) * sizeof(struct option));
	const char **database = &command->settings->connection.dbname;
	PQExpBufferData letters;
	int code;

	initPQExpBuffer(&letters);
	for (uint32 i = 0; i < spellings.count; i++)
	{
		const Option *option = spellings.items[i].option;

		long_options[i] = (struct option){
			spellings.items[i].name, option->argument != NULL ? required_argument : no_argument,
			NULL, FIRST_CODE + (int) i};
		if (option->letter != 0 && strchr(letters.data, option->letter) == NULL)
			appendPQExpBuffer(&letters, "%c%s", option->letter,
							  option->argument != NULL ? ":" : "");
	}
	while ((code = getopt_long(argc, argv, letters.data, long_options, NULL)) != -1)
		apply_option(&spellings, command, code);
	if (optind < argc && *database == NULL)
		set_database(NULL, database, argv[optind++]);
	if (optind < argc)
		usage_error("too many command-line arguments (first is \"%s\")", argv[optind]);

	for (const OptionUse *use = command->options; use->group != NULL; use++)
		if (use->group->check != NULL)
			use->group->check(use->settings);

	for (uint32 i = 0; i < spellings.count; i++)
		pg_free(spellings.items[i].name);
	pg_free(spellings.items);
	pg_free(long_options);
	termPQExpBuffer(&letters);
}
