/*
 * settings.c
 *		The fastdrop.* settings, and which paths they leave switched on.
 *
 * Any setting may change between two statements, so no path relies on having
 * been active earlier.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"
#include "utils/varlena.h"

#include "compat/process.h"
#include "settings.h"

const char *const fastdrop_path_names[NUM_PATHS] = {
	[PATH_DROP] = "drop", [PATH_TRUNCATE] = "truncate", [PATH_TEMP] = "temp",
	[PATH_TRIM] = "trim", [PATH_REPLAY] = "replay",		[PATH_DEFERRED] = "deferred",
};

bool fastdrop_verify = false;
int fastdrop_trim_lock_time = 100;
int fastdrop_defer_threshold = -1;
const char *fastdrop_passive_reason = NULL;
bool fastdrop_loaded_first = false;

static bool preloaded = false;
static bool enabled = true;
static char *disabled_paths = NULL;
static uint32 disabled_mask = 0;

/* Turn a list of path names into a bit mask, or explain what is wrong with it. */
static bool
parse_paths(char *text, uint32 *mask)
{
	List *names;
	ListCell *cell;

	if (!SplitIdentifierString(text, ',', &names))
	{
		GUC_check_errdetail("List syntax is invalid.");
		return false;
	}
	foreach(cell, names)
	{
		const char *name = lfirst(cell);
		int path = 0;

		while (path < NUM_PATHS && strcmp(name, fastdrop_path_names[path]) != 0)
			path++;
		if (path == NUM_PATHS)
		{
			GUC_check_errdetail("There is no path named \"%s\".", name);
			GUC_check_errhint("The paths are drop, truncate, temp, trim, replay and deferred.");
			return false;
		}
		*mask |= 1U << path;
	}
	list_free(names);
	return true;
}

static bool
check_disabled_paths(char **newval, void **extra, GucSource source)
{
	char *text = pstrdup(*newval);
	uint32 mask = 0;
	bool valid = parse_paths(text, &mask);

	pfree(text);
	if (!valid)
		return false;
	*extra = compat_guc_malloc(sizeof(uint32));
	if (*extra == NULL)
		return false;
	*(uint32 *) *extra = mask;
	return true;
}

static void
assign_disabled_paths(const char *newval, void *extra)
{
	disabled_mask = *(uint32 *) extra;
}

/* Called once, while the library is being preloaded. */
void
settings_define(void)
{
	DefineCustomBoolVariable("fastdrop.enabled", "Lets pg_fastdrop take work over from the server.",
							 NULL, &enabled, true, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable(
		"fastdrop.disabled_paths", "Lists the paths that are left to the server.",
		"The paths are drop, truncate, temp, trim, replay and deferred.", &disabled_paths, "",
		PGC_SUSET, GUC_LIST_INPUT, check_disabled_paths, assign_disabled_paths, NULL);
	DefineCustomBoolVariable("fastdrop.verify",
							 "Checks with a full pass that each discard left no page behind.",
							 "This gives up the gain in speed, and is meant for testing.",
							 &fastdrop_verify, false, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("fastdrop.trim_lock_time",
							"Sets how long one trimming step aims to hold the exclusive lock.",
							"0 trims in a single step.", &fastdrop_trim_lock_time, 100, 0, INT_MAX,
							PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("fastdrop.defer_threshold",
							"Sets the size from which drops are finished in the background.",
							"-1 defers no drop, and 0 defers every drop.",
							&fastdrop_defer_threshold, -1, -1, INT_MAX, PGC_SUSET, GUC_UNIT_KB,
							NULL, NULL, NULL);
	MarkGUCPrefixReserved("fastdrop");
	preloaded = true;
}

bool
path_is_active(FastPath path)
{
	if (!enabled || fastdrop_passive_reason != NULL || (disabled_mask & (1U << path)) != 0)
		return false;

	if (path == PATH_DEFERRED)
		return fastdrop_defer_threshold >= 0 && (disabled_mask & (1U << PATH_DROP)) == 0;
	return true;
}

/* Every SQL-callable function starts with this. */
void
require_preloaded(void)
{
	if (!preloaded)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("pg_fastdrop must be loaded via \"shared_preload_libraries\""),
			 errhint(
				 "List pg_fastdrop first in \"shared_preload_libraries\" and restart the server.")));
}
