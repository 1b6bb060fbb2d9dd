/*
 * locks.c
 *		Writes the statements with which a batch locks its tables.
 *
 * An INSERT locks a referring table and then the one that it refers to, a DELETE
 * goes the other way, and a transaction may do anything.  No order is safe, so we
 * queue for one table only, while we hold nothing, and take the others only if they
 * are free.  The one that refuses is the one to queue for next time.  A session that
 * holds nothing while it waits cannot be part of a deadlock.
 *
 * Two things make us wait while we hold a table: what LOCK TABLE does not accept, and
 * tables that are never free at the same moment.  Those waits are brief: they end long
 * before a session that waits for us looks for a deadlock.
 */
#include "postgres_fe.h"

#include "plan/detach.h"
#include "run/run.h"

/* The longest that we queue for a parent when a concurrent detach can do without. */
#define PARENT_WAIT_MS 100

/* The server's default, for when we cannot ask. */
#define USUAL_DEADLOCK_MS 1000

/* What a batch has to lock, besides the tables in its LockOrder. */
typedef struct Survey
{
	Vector idle;	  /* items that it drops, and that nobody should be using */
	uint32 relations; /* of any kind, whether or not we can lock them */
	bool holds_staying;
	bool misses_staying; /* a relation that stays is left for the action to lock */
} Survey;

/* Sets the two timeouts of a job.  On an error, its first batch will meet that too. */
void
read_deadlock_timeouts(Batch *batch)
{
	PGresult *result = try_query(
		batch->conn, "SELECT reset_val, setting FROM pg_settings WHERE name = 'deadlock_timeout'",
		NULL);
	bool known = PQntuples(result) == 1;

	batch->deadlock_ms = known ? (int) field_int(result, 0, 0) : USUAL_DEADLOCK_MS;
	batch->own_deadlock_ms = known ? (int) field_int(result, 0, 1) : USUAL_DEADLOCK_MS;
	PQclear(result);
}

/* How long we may wait while we hold a lock that others could be waiting for. */
int
brief_wait_ms(const Batch *batch)
{
	return Max(Min(batch->run->settings->lock_timeout_ms, batch->deadlock_ms / 4), 1);
}

/* Makes a table the one that batches queue for. */
void
note_refusal(Run *run, ItemId table)
{
	run->bystanders[table].refusal = ++run->refusals;
}

/* The latest to refuse comes first.  Otherwise parents do, as when a query locks them. */
static int
compare_locks(const void *a, const void *b)
{
	const TableLock *left = a;
	const TableLock *right = b;

	if (left->refusal != right->refusal)
		return left->refusal > right->refusal ? -1 : 1;
	if (left->depth != right->depth)
		return left->depth - right->depth;
	return (left->item > right->item) - (left->item < right->item);
}

static void
add_lock(const Batch *batch, LockOrder *order, const Item *item)
{
	const Plan *plan = batch->plan;
	TableLock lock = {.item = item,
					  .refusal = batch->run->bystanders[item_id(plan, item)].refusal,
					  .wait_ms = batch->run->settings->lock_timeout_ms};

	if (item->loses_partitions && why_no_concurrent_detach(plan, item) == NULL)
		lock.wait_ms = Min(lock.wait_ms, PARENT_WAIT_MS);
	for (NodeId node = item->node; (node = enclosing_relation(&plan->graph, node)) != 0;)
		lock.depth++;
	GROW_ARRAY(order->locks, order->count, order->capacity);
	order->locks[order->count++] = lock;
}

static Survey
survey_claims(const Batch *batch, LockOrder *order)
{
	Survey survey = {0};

	order->count = 0;
	for (uint32 i = 0; i < batch->claim_count; i++)
	{
		const Item *item = node_item(batch->plan, batch->claims[i].node);
		bool stays = !batch_deletes(batch, batch->claims[i].node);

		if (item == NULL || item->relkind == 0 || batch->claims[i].upgrade)
			continue;
		survey.relations++;
		if (stays && !is_planned_target(item))
			*(item->lockable ? &survey.holds_staying : &survey.misses_staying) = true;
		if (item->lockable && (stays || batch->waits))
			add_lock(batch, order, item);
		else if (item->lockable)
			vector_push(&survey.idle, item_id(batch->plan, item));
	}
	if (order->count > 1)
		qsort(order->locks, order->count, sizeof(TableLock), compare_locks);
	return survey;
}

/* The lock_timeout for whatever the action's statements still have to lock. */
static int
action_wait_ms(const Batch *batch, const LockOrder *order, const Survey *survey)
{
	bool misses_any = survey->relations > order->count + survey->idle.count;

	if (survey->holds_staying && !survey->misses_staying && !batch->waits)
		return 1;

	/* For a lone view or sequence, this is the one wait. */
	if (survey->holds_staying || (misses_any && survey->relations > 1))
		return brief_wait_ms(batch);
	return batch->run->settings->lock_timeout_ms;
}

/*
 * Appends the query that sets that timeout.  Whoever queued behind us for a table that stays
 * has been waiting since then, so the time that our own wait took counts against it.
 */
static void
script_action_wait(const Batch *batch, const LockOrder *order, const Survey *survey,
				   PQExpBuffer sql)
{
	appendPQExpBuffer(sql, "SELECT set_config('lock_timeout', least(%d",
					  action_wait_ms(batch, order, survey));
	if (survey->holds_staying)
		appendPQExpBuffer(sql,
						  ", greatest(1, %d - 1000 * date_part('epoch',"
						  " clock_timestamp() - statement_timestamp()))",
						  batch->deadlock_ms / 2);
	appendPQExpBufferStr(sql, ")::int::text, true);");
}

/*
 * Appends the statements that lock a batch's tables, and fills "order".  Each lock in that is
 * followed by a query for SQL_CLOCK, so the number of results shows which one failed.  One more
 * result follows.  With "brief_waits", all tables that have ever refused share one brief wait.
 */
void
script_locks(const Batch *batch, bool brief_waits, LockOrder *order, PQExpBuffer sql)
{
	Survey survey = survey_claims(batch, order);
	uint32 awaited = 1;
	int share_ms;

	while (brief_waits && awaited < order->count && order->locks[awaited].refusal != 0)
		awaited++;

	/* Nor is our own search for a deadlock to begin, or the server would log one. */
	share_ms = Max(Min(brief_wait_ms(batch) / (int) awaited, batch->own_deadlock_ms / 2), 1);

	for (uint32 i = 0; i < order->count; i++)
	{
		const TableLock *lock = &order->locks[i];

		if (i < awaited)
			appendPQExpBuffer(sql, "SET LOCAL lock_timeout = %d;",
							  awaited > 1 ? share_ms : lock->wait_ms);
		appendPQExpBuffer(sql, "LOCK TABLE ONLY %s%s; SELECT" SQL_CLOCK ";", lock->item->name,
						  i < awaited ? "" : " NOWAIT");
	}
	for (uint32 i = 0; i < survey.idle.count; i++)
		appendPQExpBuffer(sql, "%s ONLY %s%s", i == 0 ? "LOCK TABLE" : ",",
						  batch->plan->items[survey.idle.values[i]].name,
						  i + 1 == survey.idle.count ? " NOWAIT;" : "");
	script_action_wait(batch, order, &survey, sql);
	vector_free(&survey.idle);
}
