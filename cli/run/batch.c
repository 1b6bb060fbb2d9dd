/*
 * batch.c
 *		Runs one batch in one transaction: lock, verify, act, check, commit.
 *
 * The application queues behind every lock that we hold.  So all but the COMMIT
 * goes to the server in one message, and we read the checks from its results: the
 * locks are held for the server's work and one round trip.  The action has then run
 * before we know that the names were right, but nothing is committed unless they were.
 *
 * Functions here that return a result return the server's error, or NULL.
 */
#include "postgres_fe.h"

#include "run/action.h"
#include "util/clock.h"
#include "util/jobs.h"

/* How often a batch begins again with the table that refused, before it counts as busy. */
#define MAX_ATTEMPTS 12

/* So many of those never wait for a second table; see locks.c. */
#define STRICT_ATTEMPTS 8

/* One try at a batch, up to the commit. */
typedef struct Attempt
{
	int number; /* from 1 */
	LockOrder order;
	double locked_at;  /* when the first lock was granted, by clock_ms() */
	bool worth_repeat; /* a table other than the first refused */
} Attempt;

/* Returns false if another job has meanwhile found a reason to keep a target. */
static bool
write_message(const Batch *batch, Attempt *attempt, PQExpBuffer sql)
{
	uint32 planned = 0;

	jobs_lock();
	script_locks(batch, attempt->number > STRICT_ATTEMPTS, &attempt->order, sql);
	script_names(batch, sql);
	batch->run->action->write(batch, sql);
	appendPQExpBufferStr(sql, "SELECT" SQL_CLOCK ", pg_catalog.pg_current_xact_id()");
	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		foreach_member(item, batch->plan, batch->groups.values[i])
			planned += item->status == STATUS_PLANNED;
	}
	jobs_unlock();
	return planned == batch->targets;
}

/* Reads the results of a message that has succeeded: locks, names, the action's, and our last. */
static PGresult *
check_results(Batch *batch, Attempt *attempt, const ResultList *results)
{
	uint32 names = attempt->order.count + 1;
	const PGresult *last = results->items[results->count - 1];
	PGresult *error = NULL;

	Assert(results->count >= names + 2);
	if (attempt->order.count > 0)
		attempt->locked_at =
			clock_ms() - (double) (field_int(last, 0, 0) - field_int(results->items[0], 0, 0));
	batch->xid = field_int(last, 0, 1);
	check_names(batch, results->items[names]);
	if (!batch->stale)
		error = batch->run->action->check(batch, results->items + names + 1,
										  (int) (results->count - names - 2));
	vector_sort_unique(&batch->deleted);
	return error;
}

/* Notes that the lock at a position of the attempt's order was not granted. */
static void
note_failed_lock(Batch *batch, Attempt *attempt, uint32 position)
{
	const Item *table = attempt->order.locks[position].item;

	jobs_lock();
	note_refusal(batch->run, item_id(batch->plan, table));
	jobs_unlock();
	vector_push(&batch->busy, table->node);
	attempt->worth_repeat = position > 0;
}

/* Does all before the commit, or stops at the first sign of trouble. */
static PGresult *
make_attempt(Batch *batch, Attempt *attempt)
{
	const Action *action = batch->run->action;
	ResultList results = {0};
	PQExpBufferData sql;
	PGresult *error = NULL;

	attempt->number++;
	attempt->worth_repeat = false;
	batch->busy.count = 0;
	initPQExpBuffer(&sql);
	if (action->prepare == NULL)
		appendPQExpBufferStr(&sql, "BEGIN;");
	else if ((error = try_command(batch->conn, "BEGIN")) == NULL)
		error = action->prepare(batch);
	if (error == NULL && !batch->stale)
		batch->stale = !write_message(batch, attempt, &sql);

	attempt->locked_at = clock_ms();
	if (error == NULL && !batch->stale)
	{
		error = try_script(batch->conn, sql.data, &results);
		if (error == NULL)
			error = check_results(batch, attempt, &results);
		else if (result_is_lock_failure(error) && results.count < attempt->order.count)
			note_failed_lock(batch, attempt, results.count);
	}
	results_free(&results);
	termPQExpBuffer(&sql);
	return error;
}

/*
 * Makes attempts until one has all its locks, or has queued in vain.  The server frees our
 * locks at an error, and the application then gets as much time as the attempt took.
 */
static PGresult *
make_attempts(Batch *batch, Attempt *attempt)
{
	for (;;)
	{
		PGresult *error = make_attempt(batch, attempt);
		double rest_ms = Min(clock_ms() - attempt->locked_at, brief_wait_ms(batch));

		if (!attempt->worth_repeat || attempt->number == MAX_ATTEMPTS || jobs_stopping())
			return error;
		PQclear(error);
		if ((error = try_command(batch->conn, "ROLLBACK")) != NULL)
			return error;
		pg_usleep((long) (rest_ms * 1000));
	}
}

static bool
all_targets_deleted(const Batch *batch)
{
	uint32 deleted = 0;

	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		foreach_member(item, batch->plan, batch->groups.values[i])
			deleted += sorted_vector_has(&batch->deleted, item->node);
	}
	return deleted == batch->targets;
}

/* After the rollback the object exists again, and can be named. */
static Outcome
explain_unplanned(Batch *batch)
{
	const Address *object = &batch->unplanned;
	char sql[128];
	PGresult *result;
	bool goes_anyway;

	snprintf(sql, sizeof(sql), "SELECT type || ' ' || identity FROM pg_identify_object(%u, %u, %d)",
			 object->catalog, object->oid, object->column);
	result = try_query(batch->conn, sql, NULL);
	batch->message =
		psprintf("would take along %s, which the preview did not include",
				 PQntuples(result) == 1 && !PQgetisnull(result, 0, 0) ? PQgetvalue(result, 0, 0)
																	  : "an object");
	PQclear(result);

	/* An event trigger can take along another target.  Then that one should go first. */
	jobs_lock();
	goes_anyway = is_planned_target(
		node_home(batch->plan, graph_find(&batch->plan->graph, object->catalog, object->oid, 0)));
	jobs_unlock();
	return goes_anyway ? OUTCOME_TOO_EARLY : OUTCOME_REFUSED;
}

/* With row_security off, the server names the table with the policy, but not why we were reading it. */
static void
explain_row_security(Batch *batch, const PGresult *error)
{
	char *message = batch->message;

	if (!result_came_from(error, "check_enable_rls"))
		return;
	batch->message = psprintf(
		"row security could hide rows that refer to it, so it takes a role with BYPASSRLS: %s",
		message);
	pg_free(message);
}

/* Decides what an error means.  The transaction has been rolled back. */
static Outcome
diagnose(Batch *batch, const PGresult *error)
{
	if (result_has_state(error, SQLSTATE_OUT_OF_MEMORY))
		return OUTCOME_LOCKS_FULL;

	/* A name that has gone, or now means a table in use, explains many errors. */
	PQclear(verify_names(batch));
	if (batch->stale)
		return OUTCOME_STALE;

	if (result_is_lock_failure(error))
	{
		find_busy_nodes(batch);
		return OUTCOME_BUSY;
	}
	if (result_has_state(error, SQLSTATE_FOREIGN_KEY))
	{
		batch->reason = REASON_REFERENCED;
		return OUTCOME_TOO_EARLY;
	}
	if (result_has_state(error, SQLSTATE_UNDEFINED_TABLE) && !batch->if_exists)
		return OUTCOME_VANISHED;
	if (result_has_state(error, SQLSTATE_DEPENDENT_OBJECTS))
		batch->reason = REASON_DEPENDENT;
	else if (result_has_state(error, SQLSTATE_NO_PRIVILEGE))
		batch->reason = REASON_PERMISSION;
	explain_row_security(batch, error);
	return OUTCOME_REFUSED;
}

/* Rolls back a batch that has not succeeded, and says why not.  Frees "error", which may be NULL. */
Outcome
batch_conclude(Batch *batch, PGresult *error)
{
	Outcome outcome = OUTCOME_REFUSED;

	if (error != NULL)
		batch->message = result_message(batch->conn, error);

	/* A cancel request may hit the ROLLBACK too.  Then we are about to disconnect. */
	if (PQtransactionStatus(batch->conn) != PQTRANS_IDLE)
		PQclear(try_command(batch->conn, "ROLLBACK"));

	batch->reason = error != NULL ? REASON_ERROR : REASON_CHANGED;
	if (!jobs_check_connection(batch->conn, error != NULL ? batch->message : "during a rollback") ||
		jobs_stopping())
		outcome = OUTCOME_STOPPED;
	else if (error != NULL)
		outcome = diagnose(batch, error);
	else if (batch->stale)
		outcome = OUTCOME_STALE;
	else if (OidIsValid(batch->unplanned.oid))
		outcome = explain_unplanned(batch);
	else
		batch->message = psprintf("changed while it was being %s", batch->run->action->words.done);
	PQclear(error);
	return outcome;
}

/* Runs the transaction of a batch, and says how it ended. */
Outcome
batch_run(Batch *batch)
{
	Attempt attempt = {0};
	PGresult *error = verify_no_referrers(batch);
	bool sound;

	if (error != NULL || batch->stale)
		return batch_conclude(batch, error);
	error = make_attempts(batch, &attempt);
	pg_free(attempt.order.locks);
	sound = error == NULL && !batch->stale && !OidIsValid(batch->unplanned.oid) &&
			all_targets_deleted(batch);
	if (sound)
		error = try_command(batch->conn, "COMMIT");
	batch->held_ms = clock_ms() - attempt.locked_at;
	if (sound && error == NULL)
		return OUTCOME_COMMITTED;

	batch->in_doubt = sound && PQstatus(batch->conn) != CONNECTION_OK;
	return batch_conclude(batch, error);
}
