/*
 * drop.c
 *		The "drop" command: its options, and the action that it gives the pipeline.
 */
#include "postgres_fe.h"

#include "cmd/commands.h"
#include "cmd/drop/database.h"
#include "pipeline/pipeline.h"
#include "trash/put.h"

#define FIELD(name) offsetof(ChoiceSettings, name)

static PipelineSettings settings = DEFAULT_PIPELINE_SETTINGS;
static bool to_trash;
static bool force;

/* Adds the kinds in a list to those that earlier --kind options gave. */
static void
add_kinds(const Option *option, void *field, const char *list)
{
	static const struct
	{
		const char *name;
		const char *relkinds;
	} kinds[] = {{"table", TABLE_RELKINDS}, {"view", "v"},	 {"matview", "m"},
				 {"sequence", "S"},			{"index", "iI"}, {"database", KIND_DATABASE}};
	static char relkinds[16];
	char *copy = pg_strdup(list);
	char *rest = NULL;

	for (const char *word = strtok_r(copy, ", ", &rest); word != NULL;
		 word = strtok_r(NULL, ", ", &rest))
	{
		size_t i = 0;

		while (i < lengthof(kinds) && strcmp(word, kinds[i].name) != 0)
			i++;
		if (i == lengthof(kinds))
			pg_fatal(
				"invalid kind \"%s\": --kind takes table, view, matview, sequence and index, or database",
				word);
		if (strstr(relkinds, kinds[i].relkinds) == NULL)
			strlcat(relkinds, kinds[i].relkinds, sizeof(relkinds));
	}
	pg_free(copy);
	if (relkinds[0] == '\0')
		usage_error("--kind must not be empty");
	*(const char **) field = relkinds;
	settings.common.chooses_databases = strstr(relkinds, KIND_DATABASE) != NULL;
}

static const Option kind_table[] = {
	{"kind", "LIST", add_kinds, FIELD(relkinds),
	 "of table (the default), view, matview, sequence, index"},
	{"drop-schema", NULL, set_flag, FIELD(drop_schema),
	 "also drop the schemas, with all that they hold"},
	{0},
};

static const OptionGroup kind_options = {"Choosing other objects", kind_table};

static const Option trash_table[] = {
	{"trash", NULL, set_flag, 0, "move the tables to the trash, where restore finds them"},
	{0},
};

static const OptionGroup trash_options = {"Undoing", trash_table};

static const OptionUse options[] = {
	{&pattern_options, &settings.choice},
	{&source_options, &settings.choice},
	{&partition_options, &settings.choice},
	{&kind_options, &settings.choice},
	{&trash_options, &to_trash},
	{&database_options, &force},
	PIPELINE_OPTIONS(settings),
	{0},
};

static ExitCode
run_drop(void)
{
	Pipeline pipeline = {.command = "drop", .settings = &settings, .action = &drop_action};

	if (is_sweep_of_databases(&settings, force))
		return sweep_databases(&settings, force);
	require_one_way(&settings.choice);
	settings.plan.mends = !to_trash;
	return to_trash ? drop_to_trash(&settings) : pipeline_run(&pipeline);
}

const Command drop_command = {"drop", "drop the chosen tables", &settings.common, options,
							  run_drop};
