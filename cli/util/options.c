/*
 * options.c
 *		Checks and stores the values of options.
 */
#include "postgres_fe.h"

#include "fe_utils/option_utils.h"

#include "cli.h"
#include "util/options.h"

/* Ends the program after an error in the command line. */
void
exit_with_hint(void)
{
	pg_log_error_hint("Try \"%s --help\" for more information.", PROGRAM_NAME);
	exit(EXIT_CANNOT_RUN);
}

/*
 * Ends the program if an option is given that is not among those that apply to a mode of a
 * command; NULL ends that list.  To ignore one that is meant to limit the damage would be worse.
 */
void
refuse_other_options(const SimpleStringList *given, const char *const *that_apply, const char *mode)
{
	for (const SimpleStringListCell *cell = given->head; cell != NULL; cell = cell->next)
	{
		const char *const *name = that_apply;

		while (*name != NULL && strcmp(*name, cell->val) != 0)
			name++;
		if (*name == NULL)
			usage_error("--%s cannot be used with %s", cell->val, mode);
	}
}

/* Returns milliseconds.  A bare number counts in "bare_unit" milliseconds. */
static int
parse_time(const char *text, const Option *option, int bare_unit)
{
	const struct
	{
		const char *suffix;
		int ms;
	} units[] = {{"", bare_unit}, {"ms", 1}, {"s", 1000}, {"min", 60000}, {"h", 3600000}};
	char *suffix;
	long number = strtol(text, &suffix, 10);

	for (size_t i = 0; i < lengthof(units) && suffix != text; i++)
	{
		if (strcmp(suffix, units[i].suffix) != 0)
			continue;
		if (number < option->minimum || number > 24 * 3600000 / units[i].ms)
			pg_fatal("--%s must be between %dms and 24h", option->name, option->minimum);
		return (int) number * units[i].ms;
	}
	pg_log_error("invalid value \"%s\" for option --%s", text, option->name);
	pg_log_error_hint("Give a whole number and one of the units ms, s, min and h.");
	exit(EXIT_CANNOT_RUN);
}

/* An empty value is most often an unset shell variable. */
static const char *
not_empty(const char *text, const Option *option)
{
	if (text[0] == '\0')
		usage_error("--%s must not be empty", option->name);
	return text;
}

/* Turns a flag on. */
void
set_flag(const Option *option, void *field, const char *value)
{
	*(bool *) field = true;
}

/* Stores a text that is not empty, and that can be given only once. */
void
set_text(const Option *option, void *field, const char *value)
{
	const char **text = field;

	if (*text != NULL)
		usage_error("--%s can be given only once", option->name);
	*text = not_empty(value, option);
}

/* Adds a text that is not empty to a list. */
void
set_list(const Option *option, void *field, const char *value)
{
	simple_string_list_append(field, not_empty(value, option));
}

/* Stores a whole number within the option's limits. */
void
set_count(const Option *option, void *field, const char *value)
{
	char *name = psprintf("--%s", option->name);

	if (!option_parse_int(value, name, option->minimum,
						  option->maximum != 0 ? option->maximum : PG_INT32_MAX, field))
		exit(EXIT_CANNOT_RUN);
	pg_free(name);
}

/* Stores a time in milliseconds, which is also the unit of a bare number. */
void
set_millis(const Option *option, void *field, const char *value)
{
	*(int *) field = parse_time(value, option, 1);
}

/* Stores a time in milliseconds, and takes a bare number for seconds. */
void
set_seconds(const Option *option, void *field, const char *value)
{
	*(int *) field = parse_time(value, option, 1000);
}
