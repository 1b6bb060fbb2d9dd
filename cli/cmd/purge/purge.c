/*
 * purge.c
 *		The "purge" command: its options, and what they ask to have removed for good.
 */
#include "postgres_fe.h"

#include "cmd/commands.h"
#include "trash/purge.h"

static PipelineSettings settings = DEFAULT_PIPELINE_SETTINGS;
static Selection selection;

static const Option age_table[] = {
	{"older-than", "INTERVAL", set_text, offsetof(Selection, older_than),
	 "what has been in the trash this long, such as \"7 days\""},
	{0},
};

static const OptionGroup age_options = {"Purging", age_table};

static const OptionUse options[] = {
	{&pattern_options, &selection.patterns},
	{&run_choice_options, &selection},
	{&age_options, &selection},
	PIPELINE_OPTIONS(settings),
	{0},
};

static ExitCode
run_purge(void)
{
	if (selection.older_than == NULL && selection.run == NULL &&
		!selection_has_patterns(&selection))
		usage_error("nothing chosen: give --older-than, --run, --schema or --table");
	if (settings.plan.cascade)
		usage_error("purge drops only what is in the trash, so it cannot be used with --cascade");
	return purge_trash(&settings, &selection);
}

const Command purge_command = {"purge", "drop for good what is in the trash", &settings.common,
							   options, run_purge};
