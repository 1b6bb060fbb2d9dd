/*
 * work.c
 *		Trims the tables of one database, or measures their tails, in parallel jobs.
 *
 * Tables are passed to fastdrop.trim_report() by OID.  fastdrop.trim_preview() serves a
 * dry run, and says why a table gave nothing back.  Version 1.0 of the extension lacks it,
 * and then we do without both.
 */
#include "postgres_fe.h"

#include "cmd/trim/trim.h"
#include "util/jobs.h"
#include "util/progress.h"
#include "util/text.h"
#include "util/vector.h"

/* The columns that fastdrop.trim_report() returns. */
enum ReportColumn
{
	REPORT_PAGES_BEFORE,
	REPORT_PAGES_AFTER,
	REPORT_STEPS,
	REPORT_LOCK_TIME,
	REPORT_LONGEST_LOCK_TIME,
	REPORT_STOP_REASON
};

/* What the jobs in one database share. */
typedef struct Trimming
{
	TrimWork *work;
	const TrimTask *task;
	const Settings *settings;
	PGconn *monitor; /* NULL if we do not read fastdrop.progress */

	/* Under the jobs' mutex. */
	uint32 next;
	Vector job_pids;
} Trimming;

static void
record_report(TrimTable *table, const PGresult *result, int64 block_size)
{
	table->bytes_before = field_int(result, 0, REPORT_PAGES_BEFORE) * block_size;
	table->bytes_after = field_int(result, 0, REPORT_PAGES_AFTER) * block_size;
	table->steps = field_int(result, 0, REPORT_STEPS);
	table->lock_ms = strtod(PQgetvalue(result, 0, REPORT_LOCK_TIME), NULL);
	table->longest_lock_ms = strtod(PQgetvalue(result, 0, REPORT_LONGEST_LOCK_TIME), NULL);
	table->status = table->bytes_after < table->bytes_before ? TRIM_TRIMMED : TRIM_UNCHANGED;
	if (!PQgetisnull(result, 0, REPORT_STOP_REASON))
	{
		table->status = TRIM_STOPPED;
		table->reason = "stopped";
		table->detail = pg_strdup(PQgetvalue(result, 0, REPORT_STOP_REASON));
	}
}

static bool
table_is_gone(PGconn *conn, const char *oid)
{
	PGresult *result = try_query(conn, "SELECT FROM pg_class WHERE oid = $1", PARAMS(oid));
	bool gone = result_ok(result) && PQntuples(result) == 0;

	PQclear(result);
	return gone;
}

static void
record_error(TrimTable *table, PGconn *conn, const PGresult *result, const char *oid)
{
	char *message = result_message(conn, result);
	bool gone = table_is_gone(conn, oid);

	if (gone)
		table->status = TRIM_ABSENT;
	if (gone || !jobs_check_connection(conn, message) || jobs_stopping())
	{
		pg_free(message);
		return;
	}
	table->detail = message;
	table->status = TRIM_SKIPPED;
	if (result_is_lock_failure(result))
		table->reason = "busy";
	else if (result_has_state(result, SQLSTATE_NO_PRIVILEGE))
		table->reason = "permission";
	else
	{
		table->status = TRIM_FAILED;
		table->reason = "error";
	}
}

/* The explanation is that of the table's largest heap.  A failure changes no status. */
static void
preview_table(const Trimming *trimming, TrimTable *table, PGconn *conn, const char *oid)
{
	PGresult *result = try_query(
		conn,
		"SELECT sum(empty_pages) OVER (),"
		" CASE WHEN heap <> $1::oid THEN 'in its TOAST table, ' ELSE '' END || explanation "
		"FROM fastdrop.trim_preview($1::oid::regclass) ORDER BY pages DESC, heap <> $1::oid LIMIT 1",
		PARAMS(oid));

	if (!result_ok(result))
	{
		table->explanation = result_message(conn, result);
		(void) jobs_check_connection(conn, table->explanation);
	}
	else if (PQntuples(result) == 1)
	{
		int64 bytes = field_int(result, 0, 0) * trimming->task->block_size;

		if (trimming->settings->dry_run)
			table->bytes_to_free = bytes;
		if (bytes == 0)
			table->explanation = pg_strdup(PQgetvalue(result, 0, 1));
	}
	PQclear(result);
}

static void
trim_table(const Trimming *trimming, TrimTable *table, PGconn *conn, const char *oid)
{
	PGresult *result = try_query(conn, "CALL fastdrop.trim_report($1::oid::regclass)", PARAMS(oid));

	if (result_ok(result) && PQntuples(result) == 1)
		record_report(table, result, trimming->task->block_size);
	else
		record_error(table, conn, result, oid);
	PQclear(result);
	if (table->status == TRIM_UNCHANGED && trimming->task->can_preview)
		preview_table(trimming, table, conn, oid);
}

static void
trim_job(PGconn *conn, int number, void *context)
{
	Trimming *trimming = context;
	TrimWork *work = trimming->work;
	const Settings *settings = trimming->settings;

	jobs_lock();
	vector_push(&trimming->job_pids, PQbackendPID(conn));
	while (trimming->next < trimming->task->end && !jobs_stopping())
	{
		TrimTable *table = &work->tables[trimming->next++];
		char oid[16];

		jobs_unlock();
		snprintf(oid, sizeof(oid), "%u", table->oid);
		(settings->dry_run ? preview_table : trim_table)(trimming, table, conn, oid);
		jobs_lock();

		work->done += settings->dry_run || table->status != TRIM_PLANNED;
		work->bytes_to_free += Max(table->bytes_to_free, 0);
		work->bytes_freed += bytes_freed_from(table);
		if (settings->verbose && table->status != TRIM_PLANNED)
		{
			progress_clear();
			pg_log_info("job %d: %s: %s, %s given back", number, printable(table->name),
						trim_status_name(table->status), pretty_size(bytes_freed_from(table)));
		}
	}
	jobs_unlock();
}

/* Adds what the server says of the tables now being trimmed.  An error just reads as no rows. */
static void
show_progress(void *context)
{
	const Trimming *trimming = context;
	const TrimWork *work = trimming->work;
	PGresult *live = NULL;
	double fraction = 0;
	int64 live_bytes = 0;
	char *text;

	jobs_lock();
	text = vector_literal(&trimming->job_pids);
	jobs_unlock();
	if (trimming->monitor != NULL)
		live = try_query(trimming->monitor,
						 "SELECT sum(least((pages_scanned + pages_trimmed) / 2.0 /"
						 " greatest(pages_total, 1), 0.99)), sum(pages_trimmed), min(phase) "
						 "FROM fastdrop.progress WHERE pid = ANY ($1::int[]) HAVING count(*) > 0",
						 PARAMS(text));
	pg_free(text);
	if (PQntuples(live) == 1)
	{
		fraction = strtod(PQgetvalue(live, 0, 0), NULL);
		live_bytes = field_int(live, 0, 1) * trimming->task->block_size;
	}

	jobs_lock();
	text = psprintf("%s freed%s%s", pretty_size(work->bytes_freed + live_bytes),
					PQntuples(live) == 1 ? ", " : "",
					PQntuples(live) == 1 ? PQgetvalue(live, 0, 2) : "");
	progress_show(Min(work->done + fraction, work->count), text);
	jobs_unlock();
	pg_free(text);
	PQclear(live);
}

static void
show_preview_progress(void *context)
{
	const Trimming *trimming = context;

	jobs_lock();
	progress_show(trimming->work->done, "");
	jobs_unlock();
}

/* Does a task, or for a dry run measures its tables.  Those not reached stay planned. */
void
trim_in_database(TrimWork *work, Database *database, const TrimTask *task)
{
	const Settings *settings = database->settings;
	Trimming trimming = {.work = work, .task = task, .settings = settings, .next = task->first};

	Assert(task->first < task->end && (task->can_preview || !settings->dry_run));
	if (task->may_watch && !settings->quiet && !settings->dry_run)
		trimming.monitor = session_open_if_possible(database);
	run_jobs(database, (int) Min((uint32) settings->jobs, task->end - task->first), trim_job,
			 settings->dry_run ? show_preview_progress : show_progress, &trimming);
	if (trimming.monitor != NULL)
		session_close(trimming.monitor);
	vector_free(&trimming.job_pids);
}
