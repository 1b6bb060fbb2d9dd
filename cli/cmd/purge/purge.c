/*
 * purge.c
 *		The "purge" command: its options, and what they ask to have removed for good.
 */
#include "postgres_fe.h"

#include "cmd/commands.h"
#include "cmd/purge/orphans.h"
#include "trash/purge.h"

static PipelineSettings settings = DEFAULT_PIPELINE_SETTINGS;
static Selection selection;
static bool orphans;

static const Option age_table[] = {
	{"older-than", "INTERVAL", set_text, offsetof(Selection, older_than),
	 "what has been in the trash this long, such as \"7 days\""},
	{0},
};

static const OptionGroup age_options = {"Purging", age_table};

static const Option orphan_table[] = {
	{"orphans", NULL, set_flag, 0, "not the trash, but day-old files that no relation owns"},
	{0},
};

static const OptionGroup orphan_options = {"Orphan files", orphan_table};

static const OptionUse options[] = {
	{&pattern_options, &selection.patterns},
	{&run_choice_options, &selection},
	{&age_options, &selection},
	{&orphan_options, &orphans},
	PIPELINE_OPTIONS(settings),
	{0},
};

static ExitCode
run_purge(void)
{
	if (orphans && (selection.run != NULL || selection_has_patterns(&selection) ||
					selection.patterns.excludes.head != NULL || settings.plan.cascade))
		usage_error("orphan files have no names or runs, so --orphans takes only --older-than");
	if (orphans)
		return purge_orphans(&settings.common, &settings.guards, selection.older_than);

	if (selection.older_than == NULL && selection.run == NULL &&
		!selection_has_patterns(&selection))
		usage_error("nothing chosen: give --older-than, --run, --schema, --table or --orphans");
	if (settings.plan.cascade)
		usage_error("purge drops only what is in the trash, so it cannot be used with --cascade");
	return purge_trash(&settings, &selection);
}

const Command purge_command = {"purge", "drop for good what is in the trash", &settings.common,
							   options, run_purge};
