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

#define NEEDS_FIRST                                                                                \
	"TRUNCATE of empty tables, in-place TRUNCATE and ON COMMIT DELETE ROWS are left to the server"

static void
advise(AdviceList *advice, const char *code, const char *text)
{
	GROW_ARRAY(advice->items, advice->count, advice->capacity);
	advice->items[advice->count++] = (Advice){code, pg_strdup(text)};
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
		advise(advice, "preload",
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

/* A worker may start only with the first deferred drop, so wait for one to fall back. */
static bool
worker_is_missing(const Findings *findings)
{
	for (int row = 0; row < PQntuples(findings->paths); row++)
	{
		const char *reason = named_field(findings->paths, row, "last_fallback_reason");

		if (!named_field_is(findings->paths, row, "path", "deferred") ||
			!named_field_is(findings->paths, row, "active", "t") || reason == NULL)
			continue;

		/* worker_pid does not show a primary's second worker, which frees the files. */
		return strstr(reason, "reclaimer") != NULL ||
			   (strstr(reason, "worker") != NULL &&
				named_field(findings->status, 0, "worker_pid") == NULL);
	}
	return false;
}

static void
advise_on_settings(const Findings *findings, AdviceList *advice)
{
	if (findings->passive_reason != NULL)
		advise(advice, "passive",
			   "The extension leaves all work to the server. Remove the cause and restart.");
	if (findings->listed_first == ANSWER_NO && !findings->with_citus)
		advise(advice, "list_first",
			   "Move pg_fastdrop to the front of shared_preload_libraries and restart. Until "
			   "then " NEEDS_FIRST ".");
	if (!findings->enabled)
		advise(advice, "enable", "Set fastdrop.enabled to on.");
	if (*findings_setting(findings, "fastdrop.disabled_paths") != '\0')
		advise(advice, "disabled_paths",
			   "Empty fastdrop.disabled_paths, unless those paths are meant to be off.");
	if (strcmp(findings_setting(findings, "fastdrop.verify"), "on") == 0)
		advise(advice, "verify",
			   "Set fastdrop.verify to off. It reads the whole buffer pool after every discard.");
	if (worker_is_missing(findings))
		advise(advice, "no_worker",
			   "fastdrop.defer_threshold is set but a background worker is missing, so files are "
			   "freed at once. Check max_worker_processes and the server log.");
}

static void
advise_on_release(const Findings *findings, AdviceList *advice)
{
	int checked = findings->checked_release;
	char *text = psprintf(
		"This server is newer than %d.%d, the last release whose source pg_fastdrop was checked "
		"against. That switches nothing off, but look for a newer pg_fastdrop.",
		checked / 10000, checked % 10000);

	advise(advice, "unchecked_release", text);
	pg_free(text);
}

void
advice_give(const Findings *findings, AdviceList *advice)
{
	advise_on_setup(findings, advice);
	if (findings->loaded)
		advise_on_settings(findings, advice);
	if (findings->with_citus)
		advise(advice, "citus",
			   "Keep citus first in shared_preload_libraries. Beside it, " NEEDS_FIRST
			   ", and so are the shards that a worker drops or truncates by two-phase commit.");
	if (findings->release_checked == ANSWER_NO)
		advise_on_release(findings, advice);
}
