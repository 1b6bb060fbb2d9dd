/*
 * autovacuum.c
 *		Autovacuum, with our trim in place of its truncation.
 *
 * A worker passes through no hook, but it commits once between choosing a table
 * and opening it.  By then autovac_report_activity() has named the table in the
 * worker's activity string, so we can mask it, and trim it at the next commit.
 *
 * The string is only a hint.  What is trimmed is the heap that the worker has
 * locked, and only if that was masked.  Masking a wrong one changes nothing.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "utils/backend_status.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "vacuum/ahead.h"
#include "vacuum/autovacuum.h"
#include "vacuum/heap.h"

#define ACTIVITY_VACUUM "autovacuum: VACUUM "
#define ACTIVITY_ANALYZE "ANALYZE "
#define ACTIVITY_WRAPAROUND " (to prevent wraparound)"

#define REASON_NOT_TRACKED "track_activities is off"
#define REASON_NOT_FOUND "a table could not be found or locked before autovacuum opened it"

/* When the worker turned to its current table, and whether the path was on then. */
static TimestampTz table_chosen_at = 0;
static bool stepping_in = false;

/* Names are not quoted, so any dot may be the one between schema and table. */
static void
mask_every_reading(const char *text, size_t length)
{
	for (size_t dot = 0; dot < Min(length, NAMEDATALEN); dot++)
	{
		Target target;
		Oid schema;

		if (text[dot] != '.' || length - dot > NAMEDATALEN)
			continue;
		schema = get_namespace_oid(pnstrdup(text, dot), true);
		if (OidIsValid(schema) &&
			target_describe(get_relname_relid(pnstrdup(text + dot + 1, length - dot - 1), schema),
							&target))
			ahead_prepare(&target, true, SKIP_VISIBLE);
	}
}

/* What looks like a remark after the name may be part of it. */
static void
mask_name(const char *text)
{
	size_t length = strlen(text);
	size_t remark = strlen(ACTIVITY_WRAPAROUND);

	mask_every_reading(text, length);
	if (length > remark && strcmp(text + length - remark, ACTIVITY_WRAPAROUND) == 0)
		mask_every_reading(text, length - remark);
}

/* The rest of the text, or NULL if it starts otherwise. */
static const char *
after_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static void
mask_chosen_table(void)
{
	/* Only this process writes its string. */
	const char *rest = after_prefix(MyBEEntry->st_activity_raw, ACTIVITY_VACUUM);

	if (rest == NULL)
		return;
	mask_name(rest);
	rest = after_prefix(rest, ACTIVITY_ANALYZE);
	if (rest != NULL)
		mask_name(rest);
}

/* A heap's storage parameters, or NULL if it has none. */
static const StdRdOptions *
stored_options(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	const bytea *options = NULL;
	bool isnull;
	Datum stored;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	stored = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_reloptions, &isnull);
	if (!isnull)
		options = heap_reloptions(((Form_pg_class) GETSTRUCT(tuple))->relkind, stored, false);
	ReleaseSysCache(tuple);
	return (const StdRdOptions *) options;
}

/* As in table_recheck_autovac(), a TOAST table without parameters has its owner's. */
static int
log_threshold(Relation rel)
{
	const StdRdOptions *options = stored_options(RelationGetRelid(rel));
	Oid owner;
	int32 column;

	/* Despite its name, this function finds the owner of any relation. */
	if (options == NULL && rel->rd_rel->relkind == RELKIND_TOASTVALUE &&
		sequenceIsOwned(RelationGetRelid(rel), DEPENDENCY_INTERNAL, &owner, &column))
		options = stored_options(owner);
	return options != NULL && options->autovacuum.log_vacuum_min_duration >= 0
			   ? options->autovacuum.log_vacuum_min_duration
			   : Log_autovacuum_min_duration;
}

/* The trim counts towards the duration, as the server's truncation would. */
static void
log_trim(Relation rel, const TrimResult *result)
{
	int threshold = log_threshold(rel);

	if (threshold < 0 ||
		!TimestampDifferenceExceeds(table_chosen_at, GetCurrentTimestamp(), threshold))
		return;
	ereport(LOG,
			(errmsg("automatic trim of table \"%s.%s.%s\": truncated %u to %u pages%s%s",
					get_database_name(MyDatabaseId), get_namespace_name(RelationGetNamespace(rel)),
					RelationGetRelationName(rel), result->pages_before, result->pages_after,
					result->stop_reason != NULL ? ", and stopped because " : "",
					result->stop_reason != NULL ? result->stop_reason : ""),
			 trim_errdetail_locks(result)));
}

static void
finish_heap(void)
{
	VacuumRules rules = {
		.path = PATH_AUTOVACUUM,
		.unmasked_reason = pgstat_track_activities ? REASON_NOT_FOUND : REASON_NOT_TRACKED,
	};
	Relation rel = vacuum_heap_open(PATH_AUTOVACUUM, false);
	TrimResult result;

	if (rel == NULL)
		return;
	if (vacuum_heap_trim(rel, &rules, &result) && (result.steps > 0 || result.locked_out))
		log_trim(rel, &result);
	RelationClose(rel);
}

/*
 * Before each commit of an autovacuum worker: mask the table that it has chosen,
 * or, if "ends_vacuum" says that the commit is vacuum_rel()'s, trim that table.
 */
void
autovacuum_before_commit(bool ends_vacuum)
{
	Assert(AmAutoVacuumWorkerProcess());

	if (ends_vacuum && stepping_in)
		finish_heap();
	ahead_forget_all();

	/* The string outlasts the vacuum, but each new table gets a new statement time. */
	if (ends_vacuum || GetCurrentStatementStartTimestamp() == table_chosen_at)
		return;
	table_chosen_at = GetCurrentStatementStartTimestamp();
	stepping_in = path_is_active(PATH_AUTOVACUUM);
	if (stepping_in && pgstat_track_activities && MyBEEntry != NULL)
		mask_chosen_table();
}
