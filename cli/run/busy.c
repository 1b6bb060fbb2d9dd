/*
 * busy.c
 *		Finds who is in the way of a batch, and says what would help.
 */
#include "postgres_fe.h"

#include "run/run.h"
#include "util/jobs.h"

/* For each object that others have locked, the oldest transaction that we can see. */
static const char holders_sql[] =
	"SELECT DISTINCT ON (1, 2)" SQL_LOCKED_OBJECT ", pid, virtualtransaction,"
	" coalesce(nullif(application_name, ''), backend_type) "
	"FROM (SELECT * FROM" SQL_LOCKS_HERE "AND locktype IN ('relation', 'object') AND granted"
	" AND pid IS DISTINCT FROM pg_backend_pid()) held LEFT JOIN pg_stat_activity USING (pid) "
	"ORDER BY 1, 2, pid IS NOT NULL, xact_start, pid";

enum HolderColumn
{
	HOLDER_CATALOG,
	HOLDER_OID,
	HOLDER_PID,
	HOLDER_TRANSACTION,
	HOLDER_APPLICATION
};

static void
note_holder(Holder *holder, const PGresult *result, int row)
{
	Holder earlier = *holder;

	holder->pid = (int) field_int(result, row, HOLDER_PID);
	holder->application = pg_strdup(PQgetvalue(result, row, HOLDER_APPLICATION));
	holder->transaction = pg_strdup(PQgetvalue(result, row, HOLDER_TRANSACTION));
	holder->changed =
		earlier.transaction != NULL && strcmp(earlier.transaction, holder->transaction) != 0;
	pg_free(earlier.application);
	pg_free(earlier.transaction);
}

/*
 * After a rollback, notes who has locked the batch's claims.  If it is not yet known which
 * lock a transaction failed to get, fills Batch.busy with those that it may have been.
 */
void
find_busy_nodes(Batch *batch)
{
	PGresult *result = try_query(batch->conn, holders_sql, NULL);
	bool known = batch->busy.count > 0 || batch->concurrent != NULL;

	jobs_lock();
	for (int row = 0; row < PQntuples(result); row++)
	{
		NodeId node = graph_find(&batch->plan->graph, field_int(result, row, HOLDER_CATALOG),
								 field_int(result, row, HOLDER_OID), 0);
		ItemId home = batch->plan->graph.nodes[node].item;
		const Item *item = node_item(batch->plan, node);
		Hold hold = batch->run->holds[node];

		if (hold.job != batch->job)
			continue;

		/* Whoever uses a table locks its indexes too, and would count as a second holder. */
		if (item != NULL || (home != 0 && batch->run->bystanders[home].holder.transaction == NULL))
			note_holder(&batch->run->bystanders[home].holder, result, row);

		/* We got the bystanders that we asked for; it is normal for those to be in use. */
		if (!known && !(hold.surviving && item != NULL && item->lockable))
			vector_push(&batch->busy, node);
	}
	jobs_unlock();
	vector_sort_unique(&batch->busy);
	PQclear(result);
}

/* Returns why an item is busy.  "table" is the one that we could not lock, or NULL. */
static char *
explain_busy(const Item *item, const Item *table, const Holder *holder)
{
	PQExpBufferData text;

	initPQExpBuffer(&text);
	if (table != NULL && table != item)
		appendPQExpBuffer(&text, "%s %s ", table->type, table->name);
	appendPQExpBufferStr(&text, "is locked by another session; ");
	if (holder->pid != 0)
		appendPQExpBuffer(&text,
						  holder->application[0] != '\0' ? "it is process %d (%s); "
														 : "it is process %d%s; ",
						  holder->pid, holder->application);
	else if (holder->transaction != NULL)
		appendPQExpBufferStr(&text, "it is a prepared transaction, in pg_prepared_xacts; ");

	/* Transactions that overlap leave no gap to find, but each ends if we queue long enough. */
	if (holder->changed && !item->detach_pending && !item->invalidated)
		appendPQExpBufferStr(&text,
							 "the table is in constant use, so a longer --lock-timeout would help");
	else
		appendPQExpBufferStr(&text, "a longer --retry-time would wait for it");
	return text.data;
}

/* Gives up on a group that was last set aside as busy. */
void
stop_busy_group(const Run *run, GroupId group)
{
	Plan *plan = run->plan;
	ItemId blocker = run->groups[group].blocker;

	foreach_member(item, plan, group)
	{
		const Holder *holder =
			&run->bystanders[blocker != 0 ? blocker : item_id(plan, item)].holder;

		if (item->status != STATUS_PLANNED && item->reason != REASON_HELD)
			continue;
		item_stop(plan, item, REASON_BUSY, blocker != item_id(plan, item) ? blocker : 0,
				  explain_busy(item, blocker != 0 ? &plan->items[blocker] : NULL, holder));
		item->blocking_pid = holder->pid;
	}
}
