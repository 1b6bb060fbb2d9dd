/*
 * settings.c
 *		The fastdrop.* settings, but for those that list paths.
 */
#include "postgres.h"

#include <limits.h>

#include "compat/process.h"
#include "settings.h"

bool fastdrop_enabled = true;
bool fastdrop_verify = false;
bool fastdrop_defer_databases = false;
int fastdrop_trim_lock_time = 100;
int fastdrop_trim_standby_lock_time = 5000;
int fastdrop_defer_threshold = -1;
int fastdrop_free_rate = 256 * 1024;
const char *fastdrop_passive_reason = NULL;
const char *fastdrop_library_path = NULL;
bool fastdrop_loaded_first = false;

static bool preloaded = false;

static const char *
show_passive_reason(void)
{
	return fastdrop_passive_reason != NULL ? fastdrop_passive_reason : "";
}

/* These tell anyone how the library stands, in databases without the extension too. */
static void
define_read_only_settings(void)
{
	static char *unused = NULL;
	static int checked_release = NEWEST_CHECKED_RELEASE;

	DefineCustomStringVariable("fastdrop.passive_reason",
							   "Shows why pg_fastdrop leaves all work to this server, if it does.",
							   NULL, &unused, "", PGC_INTERNAL, READ_ONLY_SETTING, NULL, NULL,
							   show_passive_reason);
	DefineCustomIntVariable(
		"fastdrop.checked_release",
		"Shows the newest release of this major version that pg_fastdrop was checked against.",
		NULL, &checked_release, NEWEST_CHECKED_RELEASE, NEWEST_CHECKED_RELEASE,
		NEWEST_CHECKED_RELEASE, PGC_INTERNAL, READ_ONLY_SETTING, NULL, NULL, NULL);
}

/* Define the settings and reserve their prefix.  Call this once, while being preloaded. */
void
settings_define(void)
{
	DefineCustomBoolVariable("fastdrop.enabled", "Lets pg_fastdrop take work over from the server.",
							 NULL, &fastdrop_enabled, true, PGC_SUSET, 0, NULL, NULL, NULL);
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
	DefineCustomIntVariable(
		"fastdrop.trim_standby_lock_time",
		"Sets how long a trim lets a standby keep the table's lock before it is taken anew.",
		"0 releases it there after every step.", &fastdrop_trim_standby_lock_time, 5000, 0, INT_MAX,
		PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("fastdrop.free_rate",
							"Sets how much of the files of deferred drops is freed each second.",
							"0 sets no limit.", &fastdrop_free_rate, 256 * 1024, 0, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomBoolVariable("fastdrop.defer_databases",
							 "Lets DROP DATABASE return before its checkpoint.",
							 "A background worker then removes the files.",
							 &fastdrop_defer_databases, false, PGC_SUSET, 0, NULL, NULL, NULL);
	define_read_only_settings();
	MarkGUCPrefixReserved("fastdrop");
	preloaded = true;
}

/* Leave all work to the server from now on, and log why.  Only at start-up. */
void
settings_stay_passive(const char *reason)
{
	fastdrop_passive_reason = reason;
	ereport(LOG, (errmsg("pg_fastdrop is passive because %s", reason)));
}

/* Raise an error unless this very library was preloaded.  Every SQL-callable function does so. */
void
require_preloaded(void)
{
	if (preloaded)
		return;
	if (GetConfigOption("fastdrop.checked_release", true, false) != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "another copy of pg_fastdrop was preloaded than the one that the extension uses"),
			 errhint(
				 "List pg_fastdrop without a path in \"shared_preload_libraries\" and restart the server.")));
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("pg_fastdrop must be loaded via \"shared_preload_libraries\""),
			 errhint("Add pg_fastdrop to \"shared_preload_libraries\" and restart the server.")));
}
