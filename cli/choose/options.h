/*
 * options.h
 *		The options that say which objects are meant.
 */
#ifndef CHOOSE_OPTIONS_H
#define CHOOSE_OPTIONS_H

#include "util/settings.h"

struct Choice;

/* All zeroes are the defaults. */
typedef struct ChoiceSettings
{
	SimpleStringList schemas;
	SimpleStringList tables;
	SimpleStringList excludes;
	bool strict_names;

	const char *query;
	const char *list_file;
	bool if_exists;
	SimpleStringList owners;

	SimpleStringList partitions_of;
	const char *older_than;
	const char *before;
	int limit; /* 0 for none */
	int keep;
	const char *relkinds; /* from --kind, as in pg_class; NULL without it */
	bool drop_schema;

	/*
	 * A command's own way of choosing, in place of all others.  It adds to the tables and schemas
	 * of the choice, in its read-only snapshot.  Exclusions and --owner still apply.
	 */
	void (*choose)(PGconn *conn, struct Choice *choice);
	void (*finish)(void); /* optional; after the last database, to complain of what none had */
} ChoiceSettings;

/* Each fills a ChoiceSettings. */
extern const OptionGroup pattern_options;	/* --schema, --table, --exclude-table, --strict-names */
extern const OptionGroup source_options;	/* --query, --from-file, --if-exists, --owner */
extern const OptionGroup partition_options; /* --partitions-of, --older-than, --before */

extern void require_one_way(const ChoiceSettings *settings);
extern bool list_is_on_stdin(const ChoiceSettings *settings);

#endif /* CHOOSE_OPTIONS_H */
