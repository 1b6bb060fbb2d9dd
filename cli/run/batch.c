/*
 * batch.c
 *		Runs one batch in one transaction: lock, verify, act, check, commit.
 *
 * The application queues behind every lock that we hold or wait for.  So we
 * wait only at the start, for the tables that others are likely to be using,
 * and for one --lock-timeout in all.  The batch's own tables, which should be
 * idle, are taken without waiting.  Parents come before their partitions, which
 * is the order in which queries lock them.
 *
 * Functions here that return a result return the server's error, or NULL.
 */
#include "postgres_fe.h"

#include "plan/detach.h"
#include "run/action.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/session.h"

/* The longest that we queue for a parent when a concurrent detach can do without. */
#define PARENT_WAIT_MS 100

typedef struct TableLock
{
	const Item *item;
	int depth;
	int wait_ms; /* at most; 0 for no wait */
} TableLock;

static int
compare_locks(const void *a, const void *b)
{
	const TableLock *left = a;
	const TableLock *right = b;

	if ((left->wait_ms > 0) != (right->wait_ms > 0))
		return left->wait_ms > 0 ? -1 : 1;
	if (left->depth != right->depth)
		return left->depth - right->depth;
	return (left->item > right->item) - (left->item < right->item);
}

static uint32
list_locks(const Batch *batch, TableLock *locks)
{
	const Graph *graph = &batch->plan->graph;
	uint32 count = 0;

	jobs_lock();
	for (uint32 i = 0; i < batch->claim_count; i++)
	{
		NodeId node = batch->claims[i].node;
		TableLock lock = {.item = node_item(batch->plan, node)};

		if (lock.item == NULL || !lock.item->lockable || batch->claims[i].upgrade)
			continue;
		if (lock.item->loses_partitions && why_no_concurrent_detach(batch->plan, lock.item) == NULL)
			lock.wait_ms = Min(batch->run->settings->lock_timeout_ms, PARENT_WAIT_MS);
		else if (batch->waits || !batch_deletes(batch, node))
			lock.wait_ms = batch->run->settings->lock_timeout_ms;
		while ((node = enclosing_relation(graph, node)) != 0)
			lock.depth++;
		locks[count++] = lock;
	}
	jobs_unlock();
	qsort(locks, count, sizeof(TableLock), compare_locks);
	return count;
}

/* Tables that LOCK does not accept are left for DROP to lock. */
static PGresult *
lock_tables(Batch *batch, double *first_granted)
{
	TableLock *locks = pg_malloc(batch->claim_count * sizeof(TableLock));
	uint32 count = list_locks(batch, locks);
	double deadline = clock_ms() + batch->run->settings->lock_timeout_ms;
	PGresult *error = NULL;
	PQExpBufferData sql;
	uint32 i = 0;

	initPQExpBuffer(&sql);
	for (; i < count && locks[i].wait_ms > 0 && error == NULL; i++)
	{
		int left_ms = (int) (deadline - clock_ms());

		printfPQExpBuffer(&sql,
						  "SET LOCAL lock_timeout = %d; LOCK TABLE ONLY %s; "
						  "SET LOCAL lock_timeout = %d",
						  Max(Min(left_ms, locks[i].wait_ms), 1), locks[i].item->name,
						  batch->run->settings->lock_timeout_ms);
		error = try_command(batch->conn, sql.data);
		if (result_is_lock_failure(error))
			vector_push(&batch->busy, locks[i].item->node);
		if (i == 0)
			*first_granted = clock_ms();
	}
	if (i < count && error == NULL)
	{
		printfPQExpBuffer(&sql, "LOCK TABLE ONLY %s", locks[i].item->name);
		while (++i < count)
			appendPQExpBuffer(&sql, ", ONLY %s", locks[i].item->name);
		appendPQExpBufferStr(&sql, " NOWAIT");
		error = try_command(batch->conn, sql.data);
	}
	termPQExpBuffer(&sql);
	pg_free(locks);
	return error;
}

/*
 * Does all between the locks and the commit, or stops at the first sign of trouble.
 * Sets Batch.stale if another job has meanwhile found a reason to keep a target.
 */
static PGresult *
act(Batch *batch)
{
	const Action *action = batch->run->action;
	PGresult *error = verify_names(batch);
	ResultList results = {0};
	PQExpBufferData script;
	uint32 planned = 0;

	if (error != NULL || batch->stale)
		return error;
	initPQExpBuffer(&script);
	jobs_lock();
	action->write(batch, &script);
	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		foreach_member(item, batch->plan, batch->groups.values[i])
			planned += item->status == STATUS_PLANNED;
	}
	jobs_unlock();

	batch->stale = planned != batch->targets;
	if (!batch->stale)
		error = try_script(batch->conn, script.data, &results);
	if (!batch->stale && error == NULL)
		error = action->check(batch, results.items, (int) results.count);
	vector_sort_unique(&batch->deleted);
	results_free(&results);
	termPQExpBuffer(&script);
	return error;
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
		if (batch->busy.count == 0 && batch->concurrent == NULL)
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

Outcome
batch_run(Batch *batch)
{
	double first_granted = clock_ms();
	PGresult *error = try_command(batch->conn, "BEGIN");
	bool sound;

	if (error == NULL && batch->run->action->prepare != NULL)
		error = batch->run->action->prepare(batch);
	if (error == NULL)
		error = lock_tables(batch, &first_granted);
	if (error == NULL)
		error = act(batch);
	sound = error == NULL && !batch->stale && !OidIsValid(batch->unplanned.oid) &&
			all_targets_deleted(batch);
	if (sound)
		error = try_command(batch->conn, "COMMIT");
	batch->held_ms = clock_ms() - first_granted;
	if (sound && error == NULL)
		return OUTCOME_COMMITTED;

	batch->in_doubt = sound && PQstatus(batch->conn) != CONNECTION_OK;
	return batch_conclude(batch, error);
}
