/*
 * paths.c
 *		The one table of paths: their names, what each needs, and why one is off.
 *
 * Any setting may change between two statements, so no path relies on having
 * been active earlier.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"
#include "utils/varlena.h"

#include "compat/process.h"
#include "paths.h"

#define PATH_BIT(path) (1U << (path))

typedef struct PathInfo
{
	const char *name;
	uint32 needs_paths;	  /* others that must not be disabled, as bits */
	bool needs_threshold; /* fastdrop.defer_threshold must be set */
	bool needs_first;	  /* all of its work needs us to be the innermost utility hook */
} PathInfo;

static const PathInfo paths[NUM_PATHS] = {
	[PATH_DROP] = {"drop"},
	[PATH_TRUNCATE] = {"truncate", .needs_first = true},
	[PATH_TEMP] = {"temp"},
	[PATH_TRIM] = {"trim"},
	[PATH_REPLAY] = {"replay"},
	[PATH_DEFERRED] = {"deferred", .needs_paths = PATH_BIT(PATH_DROP), .needs_threshold = true},
	[PATH_AUTOVACUUM] = {"autovacuum"},
	[PATH_EMPTY] = {"empty", .needs_first = true},
	[PATH_DATABASE] = {"database", .needs_first = true},
};

static char *disabled_paths = NULL;
static uint32 disabled_mask = 0;

PG_FUNCTION_INFO_V1(fastdrop_paths);

/* A path's name, as settings and views spell it. */
const char *
path_name(FastPath path)
{
	return paths[path].name;
}

/* Which setting or state of the server turns the path off, or NULL. */
static const char *
why_switched_off(FastPath path)
{
	if (fastdrop_passive_reason != NULL)
		return fastdrop_passive_reason;
	if (!fastdrop_enabled)
		return "fastdrop.enabled is off";
	if ((disabled_mask & PATH_BIT(path)) != 0)
		return "it is listed in fastdrop.disabled_paths";
	if ((disabled_mask & paths[path].needs_paths) != 0)
		return "it needs a path that is listed in fastdrop.disabled_paths";
	if (paths[path].needs_threshold && fastdrop_defer_threshold < 0)
		return "fastdrop.defer_threshold is -1";
	if (path == PATH_DATABASE && !fastdrop_defer_databases)
		return "fastdrop.defer_databases is off";
	return NULL;
}

/*
 * Should the path look at its work?  One that needs us to be first does so even
 * when we are not, in order to count what it has to leave to the server.
 */
bool
path_is_active(FastPath path)
{
	return why_switched_off(path) == NULL;
}

/* Why the path can do nothing in this session, or NULL. */
const char *
path_off_reason(FastPath path)
{
	const char *reason = why_switched_off(path);

	if (reason == NULL && paths[path].needs_first && !fastdrop_loaded_first)
		return REASON_NOT_FIRST;
	return reason;
}

static bool
path_is_on(FastPath path)
{
	return path_off_reason(path) == NULL;
}

static bool
path_is_off(FastPath path)
{
	return !path_is_on(path);
}

static bool
path_needs_first(FastPath path)
{
	return paths[path].needs_first;
}

/* The names of the paths that pass a test, or of all if that is NULL. */
char *
list_paths(bool (*test)(FastPath path), const char *separator)
{
	StringInfoData list;

	initStringInfo(&list);
	for (FastPath path = 0; path < NUM_PATHS; path++)
	{
		if (test == NULL || test(path))
			appendStringInfo(&list, "%s%s", list.len > 0 ? separator : "", paths[path].name);
	}
	return list.data;
}

static const char *
show_active_paths(void)
{
	return list_paths(path_is_on, ",");
}

static const char *
show_inactive_paths(void)
{
	return list_paths(path_is_off, ",");
}

static const char *
show_paths_needing_first(void)
{
	return list_paths(path_needs_first, ",");
}

/* Define a read-only setting that lists paths.  Call this before settings_define(). */
void
paths_define_list(const char *name, const char *description, const char *(*show)(void) )
{
	char **unused = MemoryContextAllocZero(TopMemoryContext, sizeof(char *));

	DefineCustomStringVariable(name, description, NULL, unused, "", PGC_INTERNAL, READ_ONLY_SETTING,
							   NULL, NULL, show);
}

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

		while (path < NUM_PATHS && strcmp(name, paths[path].name) != 0)
			path++;
		if (path == NUM_PATHS)
		{
			GUC_check_errdetail("There is no path named \"%s\".", name);
			GUC_check_errhint("The paths are %s.", list_paths(NULL, ", "));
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

/* Define the settings that list paths.  Call this once, while the library is being preloaded. */
void
paths_define_settings(void)
{
	DefineCustomStringVariable("fastdrop.disabled_paths",
							   "Lists the paths that are left to the server.", NULL,
							   &disabled_paths, "", PGC_SUSET, GUC_LIST_INPUT, check_disabled_paths,
							   assign_disabled_paths, NULL);
	paths_define_list("fastdrop.active_paths", "Shows the paths that can work in this session.",
					  show_active_paths);
	paths_define_list("fastdrop.inactive_paths",
					  "Shows the paths that can do nothing in this session.", show_inactive_paths);
	paths_define_list("fastdrop.paths_needing_first",
					  "Shows the paths that work only if pg_fastdrop is the first library loaded.",
					  show_paths_needing_first);
}

/* fastdrop.paths(): for each path, whether it can work in this session, and if not, why. */
Datum
fastdrop_paths(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	require_preloaded();
	InitMaterializedSRF(fcinfo, 0);
	for (FastPath path = 0; path < NUM_PATHS; path++)
	{
		const char *reason = path_off_reason(path);
		Datum values[] = {CStringGetTextDatum(paths[path].name), BoolGetDatum(reason == NULL),
						  reason != NULL ? CStringGetTextDatum(reason) : (Datum) 0};
		bool nulls[] = {false, false, reason == NULL};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	PG_RETURN_VOID();
}
