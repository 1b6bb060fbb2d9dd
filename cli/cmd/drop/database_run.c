/*
 * database_run.c
 *		Finds what stands in the way of dropping each database, and drops it.
 *
 * DROP DATABASE takes a name and runs in no transaction.  So just before it, a job
 * checks that the name still belongs to the database that was previewed.
 *
 * A database that is in use is not tried again: a sweep is for those that were
 * left behind, and must not lie in wait for a gap between someone's connections.
 * A replication slot is a use too.  The server would silently drop one whose reader
 * happens to be away, and that reader could never resume.
 */
#include "postgres_fe.h"

#include "cmd/drop/database.h"
#include "report/log.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/progress.h"
#include "util/text.h"

#define SQLSTATE_OBJECT_IN_USE "55006"
#define SQLSTATE_UNDEFINED_DATABASE "3D000"

/*
 * The state of database $1, and whether any has its name $2.  One that the extension
 * has marked is gone.  Autovacuum has no user, and the server ends it by itself.
 */
static const char state_sql[] =
	"SELECT d.oid, datname = $2::text, EXISTS (SELECT FROM pg_database WHERE datname = $2::text),"
	" datdba, pg_has_role(datdba, 'USAGE'), CASE"
	"  WHEN EXISTS (SELECT FROM pg_subscription WHERE subdbid = d.oid) THEN 'has a subscription'"
	"  WHEN EXISTS (SELECT FROM pg_replication_slots WHERE datoid = d.oid AND active)"
	"   THEN 'has an active replication slot'"
	"  WHEN EXISTS (SELECT FROM pg_prepared_xacts WHERE database = datname)"
	"   THEN 'has a prepared transaction' END, sessions, pid,"
	" (SELECT string_agg(slot_name, ', ' ORDER BY slot_name) FROM pg_replication_slots"
	"  WHERE datoid = d.oid),"
	" CASE WHEN $3::bool AND (has_database_privilege(d.oid, 'CONNECT')"
	"  OR pg_has_role('pg_read_all_stats', 'USAGE')) THEN pg_database_size(d.oid) END "
	"FROM (SELECT count(*) AS sessions, min(pid) AS pid FROM pg_stat_activity"
	" WHERE datid = $1::oid AND usesysid IS NOT NULL) s LEFT JOIN pg_database d"
	" ON d.oid = $1::oid AND (datname = $2::text OR NOT " SQL_DATABASE_IS_MARKED ")";

enum StateColumn
{
	STATE_OID,
	STATE_SAME_NAME,
	STATE_NAME_TAKEN,
	STATE_OWNER,
	STATE_MAY_DROP,
	STATE_OBSTACLE, /* what FORCE cannot remove */
	STATE_SESSIONS,
	STATE_PID,
	STATE_SLOTS,
	STATE_BYTES
};

/* The jobs' mutex guards the counts.  An item belongs to the job that took it. */
typedef struct SweepRun
{
	Sweep *sweep;
	uint32 next; /* the first item that no job has taken */
	uint32 done;
} SweepRun;

static void
stop(Swept *item, Reason reason, const char *detail)
{
	item->status = reason == REASON_ERROR ? STATUS_FAILED : STATUS_SKIPPED;
	item->reason = reason;
	item->detail = detail;
}

static PGresult *
query_state(PGconn *conn, const Swept *item, bool with_size)
{
	char oid[16];

	snprintf(oid, sizeof(oid), "%u", item->oid);
	return try_query(conn, state_sql, PARAMS(oid, item->name, with_size ? "t" : "f"));
}

/* Leaves the item planned only if nothing in the result of query_state() is against that. */
static void
judge_state(const Sweep *sweep, Swept *item, const PGresult *state)
{
	bool gone = PQgetisnull(state, 0, STATE_OID);

	item->sessions = (int) field_int(state, 0, STATE_SESSIONS);
	item->slots =
		PQgetisnull(state, 0, STATE_SLOTS) ? NULL : pg_strdup(PQgetvalue(state, 0, STATE_SLOTS));
	if (gone && field_bool(state, 0, STATE_NAME_TAKEN))
		stop(item, REASON_REPLACED, "was dropped, and another database has its name");
	else if (gone)
		item->status = STATUS_ABSENT;
	else if (!field_bool(state, 0, STATE_SAME_NAME))
		stop(item, REASON_RENAMED, "has been renamed");
	else if (field_int(state, 0, STATE_OWNER) != item->owner)
		stop(item, REASON_CHANGED, "has a new owner");
	else if (!field_bool(state, 0, STATE_MAY_DROP))
		stop(item, REASON_PERMISSION, "you do not own it");
	else if (!PQgetisnull(state, 0, STATE_OBSTACLE))
		stop(item, REASON_BUSY, pg_strdup(PQgetvalue(state, 0, STATE_OBSTACLE)));
	else if (item->sessions > 0 && !sweep->force)
	{
		item->blocking_pid = (int) field_int(state, 0, STATE_PID);
		stop(item, REASON_BUSY,
			 psprintf("is in use by %d session%s, which --force would end", item->sessions,
					  PLURAL(item->sessions)));
	}
	else if (item->slots != NULL && !sweep->force)
		stop(item, REASON_BUSY,
			 psprintf("has replication slots (%s), which --force would drop", item->slots));
}

/* Marks the databases that will have to stay, and measures all if the sweep asks for that. */
void
sweep_inspect(Sweep *sweep, PGconn *conn)
{
	for (Swept *item = sweep->items; item < sweep->items + sweep->count; item++)
	{
		PGresult *state = require_ok(conn, query_state(conn, item, sweep->measured));

		judge_state(sweep, item, state);
		if (!PQgetisnull(state, 0, STATE_BYTES))
			item->bytes = field_int(state, 0, STATE_BYTES);
		PQclear(state);
	}
}

/* "dropping" says that the error is from the DROP itself, which may have got part of the way. */
static void
judge_error(PGconn *conn, Swept *item, const PGresult *error, bool dropping)
{
	char *message = result_message(conn, error);

	if (!jobs_check_connection(conn, message))
		stop(item, REASON_CONNECTION_LOST,
			 dropping ? "the connection was lost during its drop, so it may be gone" : NULL);
	else if (result_has_state(error, SQLSTATE_QUERY_CANCELED) && jobs_stopping())
		stop(item, REASON_INTERRUPTED,
			 dropping ? "its drop was interrupted, which may have left it invalid" : NULL);
	else if (result_has_state(error, SQLSTATE_UNDEFINED_DATABASE))
		item->status = STATUS_ABSENT;
	else if (result_has_state(error, SQLSTATE_OBJECT_IN_USE))
		stop(item, REASON_BUSY, pg_strdup(message));
	else if (result_is_lock_failure(error))
		stop(item, REASON_BUSY, "is locked by another session");
	else if (result_has_state(error, SQLSTATE_NO_PRIVILEGE))
		stop(item, REASON_PERMISSION, pg_strdup(message));
	else
		stop(item, REASON_ERROR, pg_strdup(message));
	pg_free(message);
}

/* Settles the fate of one database.  Only a wait for its lock is repeated. */
static void
drop_database(PGconn *conn, const Sweep *sweep, Swept *item)
{
	double give_up_at = clock_ms() + sweep->settings->plan.retry_time_ms;
	char *sql = psprintf("DROP DATABASE %s%s", item->quoted_name, sweep->force ? " (FORCE)" : "");

	while (item->status == STATUS_PLANNED)
	{
		PGresult *result = query_state(conn, item, false);

		if (result_ok(result))
			judge_state(sweep, item, result);
		else
			judge_error(conn, item, result, false);
		PQclear(result);
		if (item->status != STATUS_PLANNED)
			break;

		result = try_command(conn, sql);
		if (result == NULL)
			item->status = STATUS_DROPPED;
		else if (!result_is_lock_failure(result) || clock_ms() >= give_up_at || jobs_stopping())
			judge_error(conn, item, result, true);
		PQclear(result);
	}
	pg_free(sql);
}

/* Keeps the log, and tells the user.  The caller holds the jobs' mutex. */
static void
record(const Sweep *sweep, const Swept *item)
{
	bool in_doubt = item->reason == REASON_CONNECTION_LOST && item->detail != NULL;

	if (item->status != STATUS_DROPPED && !in_doubt)
		return;
	log_entry(&(LogEntry){.database = item->name,
						  .type = "database",
						  .name = item->quoted_name,
						  .oid = item->oid,
						  .origin = "chosen",
						  .status = in_doubt ? "in_doubt" : drop_action.words.done,
						  .bytes = item->bytes});
	if (!log_flush())
		jobs_stop();
	if (sweep->settings->common.verbose && !in_doubt)
	{
		progress_clear();
		fprintf(stderr, "dropped database %s\n", printable(item->quoted_name));
	}
}

static void
run_job(PGconn *conn, int number, void *context)
{
	SweepRun *run = context;

	jobs_lock();
	while (run->next < run->sweep->count && !jobs_stopping())
	{
		Swept *item = &run->sweep->items[run->next++];

		if (item->status != STATUS_PLANNED)
			continue;
		jobs_unlock();
		drop_database(conn, run->sweep, item);
		jobs_lock();
		record(run->sweep, item);
		run->done++;
	}
	jobs_unlock();
}

static void
show_progress(void *context)
{
	jobs_lock();
	progress_show(((const SweepRun *) context)->done, "");
	jobs_unlock();
}

/* Drops the planned databases.  Afterwards none is planned. */
void
sweep_run(Sweep *sweep)
{
	const Settings *settings = &sweep->settings->common;
	uint32 planned = sweep_add_up(sweep).by_status[STATUS_PLANNED];
	SweepRun run = {.sweep = sweep};

	if (planned == 0)
		return;
	progress_start(drop_action.words.ongoing, planned, settings->quiet);
	run_jobs(&sweep->connection.items[0], (int) Min((uint32) settings->jobs, planned), run_job,
			 show_progress, &run);
	progress_finish(run.done, "");

	for (Swept *item = sweep->items; item < sweep->items + sweep->count; item++)
		if (item->status == STATUS_PLANNED)
			stop(item, jobs_lost_connection() ? REASON_CONNECTION_LOST : REASON_INTERRUPTED, NULL);
}
