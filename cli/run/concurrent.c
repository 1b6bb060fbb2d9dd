/*
 * concurrent.c
 *		Detaches a partition, or drops an index, without an exclusive lock on
 *		the table that stays.
 *
 * The server does either in several transactions of its own, so nothing can be
 * rolled back, and it can stop halfway.  We check all that we can beforehand, and
 * afterwards ask the catalog how far it got.  A partition is marked before its
 * detach begins (choose/leftover.c), so every state on the way is one that a later
 * run will finish: marked, pending, detached.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "choose/leftover.h"
#include "plan/detach.h"
#include "run/run.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/session.h"

/* How far the statement got.  The queries below return these numbers. */
typedef enum Progress
{
	NOT_BEGUN = 0,
	HALFWAY = 1,
	FINISHED = 2
} Progress;

static const char detach_progress_sql[] =
	"SELECT coalesce((SELECT inhdetachpending::int FROM pg_inherits WHERE inhrelid = $1), 2)";

static const char index_progress_sql[] =
	"SELECT coalesce((SELECT (NOT indisvalid)::int FROM pg_index WHERE indexrelid = $1), 2)";

typedef struct Step
{
	Batch *batch;
	Item *item;
	Item *table; /* the parent, or the index's table */
	Oid oid;
	bool is_index;
	bool was_pending;
	bool entangled; /* see detach_is_entangled() */
	bool lockable;	/* the table is */
} Step;

/* Checks, under the lock that the statement will take first, that it will do what was previewed. */
static PGresult *
prepare(const Step *step)
{
	Batch *batch = step->batch;
	PGresult *error = try_command(batch->conn, "BEGIN");

	if (error == NULL && step->lockable)
	{
		char *sql =
			psprintf("LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE", step->table->name);

		error = try_command(batch->conn, sql);
		if (result_is_lock_failure(error))
			vector_push(&batch->busy, step->table->node);
		pg_free(sql);
	}

	/* The mark locks the partition, and so comes before the checks. */
	if (error == NULL && !step->is_index)
		error = leftover_mark(batch->conn, batch->plan->choice, step->oid, true);
	if (error == NULL)
		error = verify_names(batch);
	if (error == NULL && !batch->stale && !step->was_pending)
		error = verify_dependents(batch, step->oid);
	return error;
}

/* Where the answer cannot be had, the report should warn of the worst. */
static Progress
read_progress(const Step *step, const PGresult *error)
{
	char oid[16];
	PGresult *result;
	Progress progress = error == NULL ? FINISHED : HALFWAY;

	snprintf(oid, sizeof(oid), "%u", step->oid);
	result = try_query(step->batch->conn, step->is_index ? index_progress_sql : detach_progress_sql,
					   PARAMS(oid));
	if (result_ok(result))
		progress = (Progress) field_int(result, 0, 0);
	PQclear(result);
	return progress;
}

/*
 * Did another session, such as a run that tired of waiting for its turn, finish our detach
 * while we waited between its halves?  The server then fails in the second half's first step.
 */
static bool
was_overtaken(Progress progress, const PGresult *error)
{
	return progress == FINISHED && result_came_from(error, "RemoveInheritance");
}

static void
record_progress(const Step *step, Progress progress, const PGresult *error)
{
	Batch *batch = step->batch;

	if (progress == NOT_BEGUN && !step->is_index)
	{
		PQclear(try_command(batch->conn, "BEGIN"));
		PQclear(leftover_mark(batch->conn, batch->plan->choice, step->oid, false));
		PQclear(try_command(batch->conn, "COMMIT"));
	}

	jobs_lock();
	if (step->is_index)
		step->item->invalidated = progress == HALFWAY;
	else if (progress == HALFWAY || was_overtaken(progress, error))
		note_detach_pending(batch->plan, step->item); /* verify_names() finds out the rest */
	else if (progress == FINISHED && error == NULL)
		note_detached(batch->plan, step->item);
	else if (progress == NOT_BEGUN && result_has_state(error, SQLSTATE_WRONG_STATE))
		step->table->no_concurrency = true; /* a new default partition, or another detach */
	jobs_unlock();
}

static char *
write_statement(const Step *step)
{
	if (step->is_index)
		return psprintf("DROP INDEX CONCURRENTLY %s", step->item->name);
	return psprintf("ALTER TABLE %s DETACH PARTITION %s %s", step->table->name, step->item->name,
					step->was_pending ? "FINALIZE" : "CONCURRENTLY");
}

static Outcome
perform(const Step *step)
{
	Batch *batch = step->batch;
	char *sql = write_statement(step);
	bool yielded = false;
	PGresult *error = run_watched(batch, sql, step->entangled, &yielded);
	Progress progress = read_progress(step, error);
	bool refused =
		progress == NOT_BEGUN && !step->is_index && result_has_state(error, SQLSTATE_WRONG_STATE);
	Outcome outcome;

	pg_free(sql);
	record_progress(step, progress, error);
	if (error == NULL && progress == FINISHED)
	{
		vector_push(&batch->deleted, step->item->node);
		return step->is_index ? OUTCOME_COMMITTED : OUTCOME_DETACHED;
	}
	if (error == NULL)
	{
		batch->reason = REASON_ERROR;
		batch->message = psprintf(
			"lost its name at the last moment, and the object that took the name was %s instead",
			step->is_index ? "dropped" : "detached");
		return OUTCOME_REFUSED;
	}

	/* Its siblings would wait for the same transactions. */
	if (progress == HALFWAY)
		vector_push(&batch->busy, step->table->node);
	outcome = batch_conclude(batch, error);
	if (outcome == OUTCOME_REFUSED && yielded)
	{
		find_busy_nodes(batch);
		return OUTCOME_BUSY;
	}
	return outcome == OUTCOME_REFUSED && refused ? OUTCOME_STALE : outcome;
}

/* Takes the concurrent step that Batch.concurrent names. */
Outcome
concurrent_run(Batch *batch)
{
	Step step = {.batch = batch, .item = batch->concurrent};
	double started = clock_ms();
	PGresult *error;
	Outcome outcome;

	if (batch->watcher == NULL || PQstatus(batch->watcher) != CONNECTION_OK)
	{
		PQfinish(batch->watcher);
		batch->watcher = session_open_beside(batch->conn);
	}

	jobs_lock();
	step.table = node_item(batch->plan, enclosing_relation(&batch->plan->graph, step.item->node));
	step.oid = item_oid(batch->plan, step.item);
	step.is_index = step.item->relkind == RELKIND_INDEX;
	step.was_pending = step.item->detach_pending;
	step.entangled = !step.is_index && detach_is_entangled(batch->plan, step.item);
	step.lockable = step.table->lockable;
	step.table->no_concurrency |= batch->watcher == NULL;
	jobs_unlock();
	if (batch->watcher == NULL)
		return OUTCOME_STALE;

	error = prepare(&step);
	if (error != NULL || batch->stale || OidIsValid(batch->unplanned.oid) || jobs_stopping() ||
		(error = try_command(batch->conn, "COMMIT")) != NULL)
		return batch_conclude(batch, error);
	outcome = perform(&step);
	batch->held_ms = clock_ms() - started;
	return outcome;
}
