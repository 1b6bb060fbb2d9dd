/*
 * batch.c
 *		Drops one batch in one transaction: lock, verify, drop, verify, commit.
 *
 * The application queues behind every lock that we hold or wait for.  So we
 * wait only at the start, for the tables that others are likely to be using,
 * and for one --lock-timeout in all.  The batch's own tables, which should be
 * idle, are taken without waiting.  Parents come before their partitions, which
 * is the order in which queries lock them.
 */
#include "postgres_fe.h"

#include "cli.h"
#include "common/clock.h"
#include "common/jobs.h"
#include "common/session.h"
#include "drop/run/batch.h"

/* The server's work on a DROP grows with the square of the objects in it. */
#define NAMES_PER_DROP 16

typedef struct TableLock
{
	const Item *item;
	int depth;
	bool wait;
} TableLock;

/* Runs statements.  Returns the error, or NULL. */
static PGresult *
execute(const Batch *batch, const char *sql)
{
	PGresult *result = try_query(batch->conn, sql, NULL);

	if (!result_ok(result))
		return result;
	PQclear(result);
	return NULL;
}

static int
compare_locks(const void *a, const void *b)
{
	const TableLock *left = a;
	const TableLock *right = b;

	if (left->wait != right->wait)
		return left->wait ? -1 : 1;
	if (left->depth != right->depth)
		return left->depth - right->depth;
	return (left->item > right->item) - (left->item < right->item);
}

static uint32
list_locks(const Batch *batch, TableLock *locks)
{
	uint32 count = 0;

	jobs_lock();
	for (uint32 i = 0; i < batch->claims.count; i++)
	{
		NodeId node = claimed_node(batch, i);
		TableLock lock = {node_item(node), 0, batch->patient || nodes[node].surviving};

		if (lock.item == NULL || !lock.item->lockable || claim_is_repeat(batch, i))
			continue;
		for (NodeId parent = node_host(node); parent != 0; parent = node_host(parent))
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
	TableLock *locks = pg_malloc(batch->claims.count * sizeof(TableLock));
	uint32 count = list_locks(batch, locks);
	double deadline = clock_ms() + options.lock_timeout_ms;
	PGresult *error = NULL;
	PQExpBufferData sql;
	uint32 i = 0;

	initPQExpBuffer(&sql);
	for (; i < count && locks[i].wait && error == NULL; i++)
	{
		printfPQExpBuffer(&sql,
						  "SET LOCAL lock_timeout = %d; LOCK TABLE ONLY %s; "
						  "SET LOCAL lock_timeout = %d",
						  (int) Max(deadline - clock_ms(), 1), locks[i].item->name,
						  options.lock_timeout_ms);
		error = execute(batch, sql.data);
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
		error = execute(batch, sql.data);
	}
	termPQExpBuffer(&sql);
	pg_free(locks);
	return error;
}

/* The DROP statements of a batch, while they are being written. */
typedef struct Script
{
	PQExpBufferData sql;
	const char *keyword; /* of the open statement, if any */
	bool cascade;
	int names;
} Script;

static void
end_statement(Script *script)
{
	if (script->keyword != NULL)
		appendPQExpBufferStr(&script->sql, script->cascade ? " CASCADE;" : ";");
	script->keyword = NULL;
	script->names = 0;
}

/*
 * A cycle of objects of one kind goes in one statement.  A mixed cycle needs
 * CASCADE, after which its later statements may find nothing left to drop.
 */
static void
script_group(Script *script, GroupId group)
{
	const char *first_keyword = drop_keyword(member_of(group, 0));
	bool mixed = false;
	bool cascade = false;

	foreach_member(item, group)
	{
		mixed |= strcmp(drop_keyword(item), first_keyword) != 0;
		cascade |= item->cascades || mixed;
	}
	if (mixed || cascade != script->cascade || script->names >= NAMES_PER_DROP)
		end_statement(script);
	script->cascade = cascade;

	foreach_member(item, group)
	{
		const char *keyword = drop_keyword(item);

		if (item->status != STATUS_PLANNED)
			continue;

		/* DROP OPERATOR CLASS and DROP OPERATOR FAMILY take only one name. */
		if (script->keyword != NULL && strcmp(keyword, script->keyword) == 0 &&
			strstr(keyword, "OPERATOR ") == NULL)
			appendPQExpBuffer(&script->sql, ", %s", item->name);
		else
		{
			end_statement(script);
			appendPQExpBuffer(&script->sql, "DROP %s %s%s", keyword, mixed ? "IF EXISTS " : "",
							  item->name);
			script->keyword = keyword;
		}
		script->names++;
	}
	if (mixed)
		end_statement(script);
}

/* Sets "stale" instead if another job has meanwhile found a reason to keep a target. */
static PGresult *
drop_targets(const Batch *batch, bool *stale)
{
	Script script = {0};
	PGresult *error = NULL;
	uint32 planned = 0;

	/* Our names are qualified, but those in the user's event triggers may not be. */
	initPQExpBuffer(&script.sql);
	appendPQExpBufferStr(&script.sql, "SET LOCAL search_path TO DEFAULT;");
	jobs_lock();
	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		script_group(&script, batch->groups.values[i]);
		foreach_member(item, batch->groups.values[i])
			planned += item->status == STATUS_PLANNED;
	}
	jobs_unlock();
	end_statement(&script);
	appendPQExpBufferStr(&script.sql, "SET LOCAL search_path = ''");

	*stale = planned != batch->targets;
	if (!*stale)
		error = execute(batch, script.sql.data);
	termPQExpBuffer(&script.sql);
	return error;
}

static bool
all_targets_deleted(const Batch *batch)
{
	uint32 deleted = 0;

	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		foreach_member(item, batch->groups.values[i])
			deleted += sorted_vector_has(&batch->deleted, item->node);
	}
	return deleted == batch->targets;
}

/* After the rollback the object exists again, and can be named. */
static char *
describe_stranger(const Batch *batch, const Address *stranger)
{
	char sql[128];
	PGresult *result;
	char *message;

	snprintf(sql, sizeof(sql), "SELECT type || ' ' || identity FROM pg_identify_object(%u, %u, %d)",
			 stranger->catalog, stranger->oid, stranger->column);
	result = try_query(batch->conn, sql, NULL);
	message =
		psprintf("would take along %s, which the preview did not include",
				 PQntuples(result) == 1 && !PQgetisnull(result, 0, 0) ? PQgetvalue(result, 0, 0)
																	  : "an object");
	PQclear(result);
	return message;
}

/* Decides what an error means.  The transaction has been rolled back. */
static Outcome
diagnose(Batch *batch, const PGresult *error)
{
	bool stale = false;

	if (result_has_state(error, SQLSTATE_OUT_OF_MEMORY))
		return OUTCOME_LOCKS_FULL;

	/* A name that has gone, or now means a table in use, explains many errors. */
	PQclear(verify_names(batch, &stale));
	if (stale)
		return OUTCOME_STALE;

	if (result_is_lock_failure(error))
	{
		if (batch->busy.count == 0)
			find_busy_nodes(batch);
		return OUTCOME_BUSY;
	}
	if (result_has_state(error, SQLSTATE_DEPENDENT_OBJECTS))
		batch->reason = REASON_DEPENDENT;
	else if (result_has_state(error, SQLSTATE_NO_PRIVILEGE))
		batch->reason = REASON_PERMISSION;
	return OUTCOME_REFUSED;
}

Outcome
batch_run(Batch *batch)
{
	double first_granted = clock_ms();
	Address stranger = {0};
	bool stale = false;
	bool committing = false;
	Outcome outcome;
	PGresult *error;

	batch->deleted.count = batch->busy.count = 0;
	batch->reason = REASON_ERROR;
	pg_free(batch->message);
	batch->message = NULL;

	error = execute(batch, "BEGIN");
	if (error == NULL)
		error = lock_tables(batch, &first_granted);
	if (error == NULL)
		error = verify_names(batch, &stale);
	if (error == NULL && !stale)
		error = drop_targets(batch, &stale);
	if (error == NULL && !stale)
		error = verify_deletions(batch, &stranger);
	if (error == NULL && !stale && !OidIsValid(stranger.oid) && all_targets_deleted(batch))
	{
		committing = true;
		error = execute(batch, "COMMIT");
	}
	batch->held_ms = clock_ms() - first_granted;
	if (committing && error == NULL)
		return OUTCOME_COMMITTED;

	if (error != NULL)
		batch->message = result_message(batch->conn, error);

	/* A cancel request may hit the ROLLBACK too.  Then we are about to disconnect. */
	if (PQtransactionStatus(batch->conn) != PQTRANS_IDLE)
		PQclear(execute(batch, "ROLLBACK"));

	if (!jobs_check_connection(batch->conn, error != NULL ? batch->message : "during a rollback"))
	{
		batch->in_doubt = committing;
		outcome = OUTCOME_STOPPED;
	}
	else if (jobs_stopping())
		outcome = OUTCOME_STOPPED;
	else if (error != NULL)
		outcome = diagnose(batch, error);
	else if (stale)
		outcome = OUTCOME_STALE;
	else
	{
		batch->reason = REASON_CHANGED;
		batch->message = OidIsValid(stranger.oid) ? describe_stranger(batch, &stranger)
												  : pg_strdup("changed while it was being dropped");
		outcome = OUTCOME_REFUSED;
	}
	PQclear(error);
	return outcome;
}
