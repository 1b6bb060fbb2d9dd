/*
 * files.c
 *		Finds the files that belong to no relation in use: invalid databases, deferred drops
 *		and orphans.
 *
 * Most of them belong to the whole server, and are reported from the first database in which
 * they can be seen.
 */
#include "postgres_fe.h"

#include "cmd/space/remedy.h"
#include "cmd/space/sources.h"
#include "util/text.h"

#define DRAIN_REMEDY                                                                               \
	(Remedy)                                                                                       \
	{                                                                                              \
		.command = "SELECT fastdrop.drain();", .locks = "nothing"                                  \
	}

/* The name, the size if we may know it, and whether it waits for the extension's worker. */
static const char databases_sql[] =
	"SELECT quote_ident(datname), CASE WHEN has_database_privilege(oid, 'CONNECT')"
	" OR pg_has_role('pg_read_all_stats', 'USAGE') THEN coalesce(pg_database_size(oid), 0) END,"
	" datname ~ ('^pg_fastdrop_dropped_' || oid || '_[0-9]+$') "
	"FROM pg_database WHERE datconnlimit = -2";

/* A row without a file number is a database, which the query above has found. */
static const char deferred_sql[] =
	"SELECT count(*), sum(bytes) FROM fastdrop.pending WHERE relfilenode IS NOT NULL";

enum OrphanColumn
{
	ORPHAN_IS_SHARED,
	ORPHAN_REASON,
	ORPHAN_IS_RECENT,
	ORPHAN_COUNT,
	ORPHAN_BYTES,
	ORPHAN_LARGEST
};

/* One row for the files that one command removes, or that one reason keeps. */
static const char orphans_sql[] =
	"SELECT path LIKE 'global/%' OR relfilenode IS NULL, CASE WHEN NOT removable THEN reason END,"
	" bool_or(modified > now() - interval '1 day'), count(*), sum(bytes),"
	" (array_agg(path ORDER BY bytes DESC))[1] "
	"FROM fastdrop.orphans(wait => false) GROUP BY 1, 2";

static void
survey_databases(const Survey *survey)
{
	PGresult *result = survey_try(survey, "invalid databases", databases_sql, NULL);

	for (int row = 0; row < PQntuples(result); row++)
	{
		const char *name = PQgetvalue(result, row, 0);
		Waste waste = {.kind = WASTE_INVALID_DATABASE,
					   .name = psprintf("database %s", name),
					   .bytes = field_int(result, row, 1),
					   .why = "a DROP DATABASE was interrupted",
					   .remedy = {.command = psprintf("DROP DATABASE %s;", name),
								  .locks = "only that database, but it waits for a checkpoint"}};

		if (field_bool(result, row, 2) && survey->loaded)
		{
			waste.kind = WASTE_DEFERRED;
			waste.why = "it was dropped, and waits for a checkpoint in the background";
			waste.remedy = survey->has_extension ? DRAIN_REMEDY : waste.remedy;
		}
		if (PQgetisnull(result, row, 1))
			add_gap(survey->report,
					(Gap){.code = "invalid_database",
						  .text = "the size of an invalid database takes pg_read_all_stats",
						  .example = name});
		add_waste(survey->report, waste);
	}
	PQclear(result);
}

/* Returns false if the role may not look. */
static bool
survey_deferred(const Survey *survey)
{
	PGresult *result = try_query(survey->conn, deferred_sql, NULL);
	bool permitted = !result_has_state(result, SQLSTATE_NO_PRIVILEGE);
	int64 count = permitted ? field_int(require_ok(survey->conn, result), 0, 0) : 0;

	if (count > 0)
		add_waste(survey->report,
				  (Waste){.kind = WASTE_DEFERRED,
						  .name = "deferred drops",
						  .bytes = field_int(result, 0, 1),
						  .why = psprintf("the files of " INT64_FORMAT
										  " dropped relation%s are being freed in the background",
										  count, PLURAL(count)),
						  .remedy = DRAIN_REMEDY});
	PQclear(result);
	return permitted;
}

static Waste
describe_orphans(const Survey *survey, const PGresult *result, int row)
{
	const char *locks = "no table, but it waits for open transactions and a checkpoint";
	const char *largest = PQgetvalue(result, row, ORPHAN_LARGEST);
	int64 others = field_int(result, row, ORPHAN_COUNT) - 1;
	Waste waste = {.kind = WASTE_ORPHANS,
				   .database =
					   field_bool(result, row, ORPHAN_IS_SHARED) ? NULL : survey->database->name,
				   .name = others > 0 ? psprintf("%s and " INT64_FORMAT " more", largest, others)
									  : pg_strdup(largest),
				   .bytes = field_int(result, row, ORPHAN_BYTES),
				   .why = "files that no relation owns, as a crash leaves them"};

	if (!PQgetisnull(result, row, ORPHAN_REASON))
		waste.why = psprintf("files that no relation owns, and that \"purge\" would leave: %s",
							 PQgetvalue(result, row, ORPHAN_REASON));
	else if (field_bool(result, row, ORPHAN_IS_RECENT))
	{
		waste.why = "files that no relation owns; without --older-than, \"purge\" leaves those "
					"that are not yet a day old";
		waste.remedy =
			program_remedy(survey, PARAMS("purge", "--orphans", "--older-than", "0 s"), locks);
	}
	else
		waste.remedy = program_remedy(survey, PARAMS("purge", "--orphans"), locks);
	return waste;
}

static void
survey_orphans(const Survey *survey, ServerFiles *seen)
{
	PGresult *result;

	if (!survey->superuser || !survey->lists_orphans)
	{
		survey_gap(survey, "orphans",
				   "orphan files are seen only by a superuser, with version 1.2 of the extension",
				   NULL);
		return;
	}
	result = survey_try(survey, "orphan files", orphans_sql, NULL);
	for (int row = 0; row < PQntuples(result); row++)
		if (!seen->saw_shared_orphans || !field_bool(result, row, ORPHAN_IS_SHARED))
			add_waste(survey->report, describe_orphans(survey, result, row));
	seen->saw_shared_orphans = seen->saw_shared_orphans || result != NULL;
	PQclear(result);
}

/* Reports this database's orphan files, and what of the server's files is not yet "seen". */
void
survey_files(Survey *survey, ServerFiles *seen)
{
	if (!seen->saw_databases)
		survey_databases(survey);
	seen->saw_databases = true;
	if (!seen->saw_deferred)
		seen->saw_deferred = !survey->loaded || (survey->has_extension && survey_deferred(survey));
	survey_orphans(survey, seen);
}
