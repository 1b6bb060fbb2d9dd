/*
 * options.h
 *		Tables of command-line options, from which both the parser and --help work.
 */
#ifndef OPTIONS_H
#define OPTIONS_H

#include "fe_utils/simple_list.h"

typedef struct Option Option;

/* Stores the value of an option in "field", or ends the program.  A flag's value is NULL. */
typedef void (*OptionSetter)(const Option *option, void *field, const char *value);

struct Option
{
	const char *name;	  /* without the dashes; NULL ends a table */
	const char *argument; /* as --help shows it; NULL for a flag */
	OptionSetter set;
	size_t offset; /* of its field, in the structure that its group fills */
	const char *help;
	char letter; /* options that can destroy more than the default have none */
	int minimum; /* of a count or a time */
	int maximum; /* of a count; 0 for no limit */
};

/* Options that fill one structure, and that a command takes all or none of. */
typedef struct OptionGroup
{
	const char *heading;
	const Option *options;
	void (*check)(const void *settings); /* refuses bad combinations; may be NULL */
} OptionGroup;

/* A group, and the structure that it fills for one command. */
typedef struct OptionUse
{
	const OptionGroup *group; /* NULL ends a list */
	void *settings;
} OptionUse;

/* The setters, with the type of their field. */
extern void set_flag(const Option *option, void *field, const char *value);	  /* bool */
extern void set_text(const Option *option, void *field, const char *value);	  /* const char * */
extern void set_list(const Option *option, void *field, const char *value);	  /* SimpleStringList */
extern void set_count(const Option *option, void *field, const char *value);  /* int */
extern void set_millis(const Option *option, void *field, const char *value); /* int */
extern void set_seconds(const Option *option, void *field, const char *value); /* int, in ms too */

extern void exit_with_hint(void);
extern void refuse_other_options(const SimpleStringList *given, const char *const *that_apply,
								 const char *mode);

#define usage_error(...) (pg_log_error(__VA_ARGS__), exit_with_hint())

#endif /* OPTIONS_H */
