/*
 * options.c
 *		The options that say which objects are meant, and which of them go together.
 */
#include "postgres_fe.h"

#include "choose/options.h"

#define FIELD(name) offsetof(ChoiceSettings, name)

static const Option pattern_table[] = {
	{"schema", "PATTERN", set_list, FIELD(schemas), "tables in the matching schemas",
	 .letter = 'n'},
	{"table", "PATTERN", set_list, FIELD(tables),
	 "matching tables; with --schema, only those in it", .letter = 't'},
	{"exclude-table", "PATTERN", set_list, FIELD(excludes),
	 "never these tables, nor their partitions", .letter = 'T'},
	{"strict-names", NULL, set_flag, FIELD(strict_names), "fail if a pattern matches nothing"},
	{0},
};

const OptionGroup pattern_options = {"Choosing tables by name", pattern_table};

static const Option source_table[] = {
	{"query", "SQL", set_text, FIELD(query), "tables that a read-only query returns as regclass"},
	{"from-file", "FILE", set_text, FIELD(list_file),
	 "tables named in FILE, one a line (- for stdin)", .letter = 'f'},
	{"if-exists", NULL, set_flag, FIELD(if_exists), "pass over listed tables that do not exist"},
	{"owner", "ROLE", set_list, FIELD(owners), "only those that ROLE owns"},
	{0},
};

const OptionGroup source_options = {"Choosing tables in other ways", source_table};

static const Option partition_table[] = {
	{"partitions-of", "TABLE", set_list, FIELD(partitions_of),
	 "its range partitions that lie wholly before a point:"},
	{"older-than", "INTERVAL", set_text, FIELD(older_than),
	 "  this long ago, such as \"30 days\", or"},
	{"before", "VALUE", set_text, FIELD(before), "  this value of the partition key"},
	{"limit", "NUM", set_count, FIELD(limit), "of those, only each table's oldest NUM",
	 .minimum = 1},
	{"keep", "NUM", set_count, FIELD(keep), "never a table's newest NUM partitions", .minimum = 1},
	{0},
};

const OptionGroup partition_options = {"Choosing old partitions", partition_table};

/* Ends the program unless the options choose tables in exactly one way. */
void
require_one_way(const ChoiceSettings *settings)
{
	bool patterns = settings->schemas.head != NULL || settings->tables.head != NULL;
	bool partitions = settings->partitions_of.head != NULL;
	int points = (settings->older_than != NULL) + (settings->before != NULL);
	int ways = patterns + partitions + (settings->query != NULL) + (settings->list_file != NULL);

	if (points != partitions)
		usage_error(partitions ? "--partitions-of needs either --older-than or --before"
							   : "--older-than and --before need --partitions-of");
	if (!partitions && (settings->limit > 0 || settings->keep > 0))
		usage_error("--limit and --keep need --partitions-of");
	if (ways == 0)
		usage_error("no tables chosen: give --schema, --table, --query or --from-file");
	if (ways > 1)
		usage_error(
			"choose tables in one way: by patterns, by --query, by --from-file or by --partitions-of");
	if (settings->drop_schema && (settings->schemas.head == NULL || settings->tables.head != NULL))
		usage_error("--drop-schema needs --schema, and cannot be used with --table");
	if (settings->drop_schema && (settings->relkinds != NULL || settings->owners.head != NULL))
		usage_error(
			"--drop-schema takes all that a schema holds, so it cannot be used with --kind or --owner");
	if (partitions && settings->relkinds != NULL && strcmp(settings->relkinds, TABLE_RELKINDS) != 0)
		usage_error("--partitions-of chooses only tables, so it cannot be used with --kind");
	if (settings->if_exists && (patterns || partitions))
		usage_error("--if-exists applies only to --from-file and --query");
}

/* Then the answer to a question cannot come from there. */
bool
list_is_on_stdin(const ChoiceSettings *settings)
{
	return settings->list_file != NULL && strcmp(settings->list_file, "-") == 0;
}
