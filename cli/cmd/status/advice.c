/*
 * advice.c
 *		Turns the findings into advice.
 *
 * Following it must do no harm.  Citus stops a server in which it is not the
 * first to hook statements, so beside it we never advise going first.
 */
#include "postgres_fe.h"

#include "cmd/status/advice.h"
#include "util/vector.h"

static void advise(AdviceList *advice, const char *code, const char *format, ...)
	pg_attribute_printf(3, 4);

static void
advise(AdviceList *advice, const char *code, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	GROW_ARRAY(advice->items, advice->count, advice->capacity);
	advice->items[advice->count++] = (Advice){code, pg_strdup(text)};
}

/* Says what the library leaves to the server unless it is first.  From 1.2 it tells us itself. */
static char *
describe_needs_first(const Findings *findings)
{
	const char *paths = findings_setting(findings, "fastdrop.paths_needing_first");

	if (*paths == '\0')
		return pg_strdup("some statements, such as TRUNCATE, are left to the server");
	return psprintf("ON COMMIT DELETE ROWS and these paths are left to the server: %s", paths);
}

static void
advise_on_setup(const Findings *findings, AdviceList *advice)
{
	const char *version = named_field(findings->server, 0, "extension_version");
	const char *newest = named_field(findings->server, 0, "newest_extension_version");

	if (!findings->loaded && newest == NULL)
		advise(advice, "install",
			   "Install pg_fastdrop on the server. \"pg_fastdrop drop\" also works without it.");
	if (!findings->loaded)
		advise(advice, "preload", "%s",
			   findings->with_citus
				   ? "Add pg_fastdrop to shared_preload_libraries, after citus, and restart the "
					 "server."
				   : "Put pg_fastdrop first in shared_preload_libraries and restart the server.");
	if (findings->old_library && newest != NULL && strcmp(newest, "1.0") != 0)
		advise(advice, "restart", "Restart the server to load the release that is installed.");
	if (version == NULL)
		advise(advice, "create_extension",
			   "Run CREATE EXTENSION pg_fastdrop in this database for the counters and for trim. "
			   "The speed-ups do not need it.");
	else if (newest != NULL && strcmp(version, newest) != 0)
		advise(advice, "update_extension", "Run ALTER EXTENSION pg_fastdrop UPDATE.");
	if (findings->loaded && version != NULL && findings->paths == NULL)
		advise(advice, "grant_monitor",
			   "Connect as a member of pg_monitor to see the paths, the counters and the queue.");
}

static void
advise_on_settings(const Findings *findings, const char *needs_first, AdviceList *advice)
{
	if (findings->passive_reason != NULL)
		advise(advice, "passive",
			   "The extension leaves all work to the server. Remove the cause and restart.");
	if (findings->listed_first == ANSWER_NO && !findings->with_citus)
		advise(advice, "list_first",
			   "Move pg_fastdrop to the front of shared_preload_libraries and restart. Until "
			   "then, %s.",
			   needs_first);
	if (!findings->enabled)
		advise(advice, "enable", "Set fastdrop.enabled to on.");
	if (*findings_setting(findings, "fastdrop.disabled_paths") != '\0')
		advise(advice, "disabled_paths",
			   "Empty fastdrop.disabled_paths, unless those paths are meant to be off.");
	if (strcmp(findings_setting(findings, "fastdrop.verify"), "on") == 0)
		advise(advice, "verify",
			   "Set fastdrop.verify to off. It reads the whole buffer pool after every discard.");
	if (*findings->paths_without_worker != '\0')
		advise(advice, "no_worker",
			   "These paths are on but lack a background worker, so their drops wait as on any "
			   "server: %s. Check max_worker_processes and the server log.",
			   findings->paths_without_worker);
}

/* Fills a list with advice.  "measurement" is NULL without --measure. */
void
advice_give(const Findings *findings, const Measurement *measurement, AdviceList *advice)
{
	char *needs_first = describe_needs_first(findings);

	if (!findings->loaded && measurement != NULL && gains_little(measurement))
		advise(advice, "little_gain",
			   "Small drops are no reason to install pg_fastdrop here: each would gain less than a "
			   "millisecond. If one of its other features is, run \"status\" without --measure for "
			   "the steps.");
	else
		advise_on_setup(findings, advice);
	if (findings->loaded)
		advise_on_settings(findings, needs_first, advice);
	if (findings->with_citus)
		advise(advice, "citus",
			   "Keep citus first in shared_preload_libraries. Beside it, %s. So are the shards "
			   "that a worker drops or truncates by two-phase commit.",
			   needs_first);
	if (findings->release_checked == ANSWER_NO)
		advise(advice, "unchecked_release",
			   "This server is newer than %d.%d, the last release whose source pg_fastdrop was "
			   "checked against. That switches nothing off, but look for a newer pg_fastdrop.",
			   findings->checked_release / 10000, findings->checked_release % 10000);
	pg_free(needs_first);
}
