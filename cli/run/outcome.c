/*
 * outcome.c
 *		Records what a batch did, and decides what follows when it failed.
 *
 * A batch that fails without showing whose fault it was is halved until the
 * culprit is alone.  Every failure thus settles an item, sets a group aside, or
 * changes how it is tried next.
 */
#include "postgres_fe.h"

#include "plan/detach.h"
#include "report/log.h"
#include "run/action.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/progress.h"
#include "util/text.h"

/* A detach that is done within this time had nobody to wait for. */
#define IDLE_DETACH_MS 100

static const char lock_table_full[] =
	"the server's lock table is too small for it; raise max_locks_per_transaction, or drop what depends on it first";

void
set_aside(Run *run, GroupId group, Reason reason, ItemId blocker)
{
	GroupState *state = &run->groups[group];

	state->phase = PHASE_ASIDE;
	state->reason = reason;
	state->blocker = blocker;
	state->refusal = NULL;
}

static void
stop_group(Plan *plan, GroupId group, Reason reason, ItemId cause, const char *detail)
{
	foreach_member(item, plan, group)
		item_stop(plan, item, reason, cause != item_id(plan, item) ? cause : 0, detail);
}

/* Aims to hold a table of the application's for no longer than we would wait for it. */
static void
pace_intrusion(const Batch *batch)
{
	Run *run = batch->run;
	double fitting =
		(double) batch->targets * batch->run->settings->lock_timeout_ms / Max(batch->held_ms, 1);

	run->intrusive_limit = (uint32) Max(Min(fitting * 0.75, run->intrusive_limit * 2.0), 1);
	run->intrusive_limit = Min(run->intrusive_limit, batch->plan->batch_locks + 1);
}

/* Then the application has it to itself for as long as we held it. */
static void
rest_bystanders(const Batch *batch)
{
	for (uint32 i = 0; i < batch->claim_count; i++)
	{
		const Item *item = node_item(batch->plan, batch->claims[i].node);

		if (item != NULL && !batch_deletes(batch, item->node) && !is_planned_target(item))
			batch->run->bystanders[item_id(batch->plan, item)].rest_until =
				clock_ms() + batch->held_ms;
	}
}

/* Notes what went in the log, and in the plan unless the commit is in doubt. */
static void
record_deletions(const Batch *batch)
{
	for (uint32 i = 0; i < batch->deleted.count; i++)
	{
		Item *item = node_item(batch->plan, batch->deleted.values[i]);

		if (item != NULL && item->role != ROLE_BYSTANDER)
			log_item(batch->plan, item,
					 batch->in_doubt ? "in_doubt" : batch->run->action->words.done, batch->xid);
		if (batch->in_doubt)
			continue;
		batch->plan->graph.nodes[batch->deleted.values[i]].gone = true;
		if (item != NULL)
			item_settle(batch->plan, item, STATUS_DROPPED);
	}
	if (!log_flush())
		jobs_stop();
}

static void
record_success(const Batch *batch, Outcome outcome)
{
	Run *run = batch->run;

	if (outcome == OUTCOME_COMMITTED)
	{
		record_deletions(batch);
		batch->plan->transactions++;
		run->commits++;
	}
	else
	{
		/* A parent that has fallen idle can lose its partitions a batch at a time again. */
		run->bystanders[batch->concurrent->former_parent].contended &=
			batch->held_ms > IDLE_DETACH_MS;
		run->bystanders[batch->concurrent->former_parent].busy_round = 0;
	}
	if (batch->intrusive)
		pace_intrusion(batch);
	run->last_success = clock_ms();
	run->pause_ms = FIRST_PAUSE_MS;
}

/*
 * The first round never waits for a table that is to be dropped.  Later ones do,
 * with that table alone in its batch, for it may be in constant but brief use.
 */
static void
postpone(const Batch *batch, GroupId group, ItemId blocker)
{
	GroupState *state = &batch->run->groups[group];

	set_aside(batch->run, group, REASON_BUSY, blocker);
	if (batch->run->round > 1 && !batch->waits && batch->concurrent == NULL)
	{
		state->phase = PHASE_WAITING;
		state->waits = true;
		note_refusal(batch->run, blocker);
	}
}

/* Spares the application a second wait for a table in this round. */
static void
note_busy_bystander(const Batch *batch, const Item *table)
{
	Bystander *bystander = &batch->run->bystanders[item_id(batch->plan, table)];
	const char *why_not =
		table->loses_partitions ? why_no_concurrent_detach(batch->plan, table) : NULL;

	/* After a stall, see first whether the table has become free. */
	if (batch->concurrent != NULL)
	{
		bystander->stalled_round = bystander->busy_round = batch->run->round;
		bystander->contended = false;
		return;
	}
	if (why_not != NULL && bystander->busy_round == 0 && !batch->run->settings->quiet)
	{
		progress_clear();
		pg_log_info("table %s is busy; using short locks, not a concurrent detach, because %s",
					printable(table->name), why_not);
	}
	bystander->busy_round = batch->run->round;
	bystander->contended = true;
}

/* Returns false if no group could be blamed. */
static bool
blame_busy_groups(const Batch *batch)
{
	uint32 position = 0;
	bool blamed = false;

	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		GroupId group = batch->groups.values[i];

		for (; position < batch->claim_ends.values[i]; position++)
		{
			NodeId node = batch->claims[position].node;
			const Item *item = node_item(batch->plan, node);

			if (!sorted_vector_has(&batch->busy, node))
				continue;
			blamed = true;
			if (item != NULL && !batch_deletes(batch, node))
				note_busy_bystander(batch, item);
			else if (batch->run->groups[group].phase == PHASE_WAITING)
				postpone(batch, group, batch->plan->graph.nodes[node].item);
		}
	}
	return blamed;
}

/* The failure was this group's, for it was alone in its batch. */
static void
record_own_failure(const Batch *batch, Outcome outcome, GroupId group)
{
	Plan *plan = batch->plan;
	GroupState *state = &batch->run->groups[group];

	if (outcome == OUTCOME_BUSY)
		postpone(batch, group, 0);
	else if (outcome == OUTCOME_TOO_EARLY)
	{
		set_aside(batch->run, group, batch->reason, 0);
		state->refusal = pg_strdup(batch->message);
		state->refused_at = batch->commits_before;
	}
	else if (outcome == OUTCOME_LOCKS_FULL && batch->locks <= plan->free_locks)
		set_aside(batch->run, group, REASON_TOO_MANY_LOCKS, 0);
	else if (outcome == OUTCOME_LOCKS_FULL)
	{
		/* Each attempt fills the lock table for other sessions too, so one is enough. */
		stop_group(plan, group, REASON_TOO_MANY_LOCKS, 0, lock_table_full);
	}
	else if (batch->concurrent != NULL)
		item_stop(plan, batch->concurrent, batch->reason, 0, pg_strdup(batch->message));
	else
		stop_group(plan, group, batch->reason, 0, pg_strdup(batch->message));
}

static void
record_failure(const Batch *batch, Outcome outcome)
{
	if (outcome == OUTCOME_BUSY && blame_busy_groups(batch))
		return;
	if (outcome != OUTCOME_VANISHED && batch->groups.count == 1)
	{
		record_own_failure(batch, outcome, batch->groups.values[0]);
		return;
	}
	if (outcome == OUTCOME_LOCKS_FULL)
		batch->plan->batch_locks = Min(batch->plan->batch_locks, batch->locks / 2);
	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		GroupState *state = &batch->run->groups[batch->groups.values[i]];

		if (outcome == OUTCOME_VANISHED)
			state->if_exists = true;
		else
			state->limit = batch->groups.count / 2;
	}
}

static void
print_batch(const Batch *batch, Outcome outcome)
{
	const char *colon = batch->message != NULL ? ": " : "";
	const char *message = batch->message != NULL ? printable(batch->message) : "";
	bool committed = outcome == OUTCOME_COMMITTED;

	progress_clear();
	if (batch->concurrent != NULL)
		pg_log_info("job %u: %s %s, concurrently: %s%s%s", batch->job, batch->concurrent->type,
					printable(batch->concurrent->name),
					committed ? "dropped"
							  : (outcome == OUTCOME_DETACHED ? "detached" : "not finished"),
					colon, message);
	else
		pg_log_info("job %u: %u object%s, %u locks: %s%s%s", batch->job, batch->targets,
					PLURAL(batch->targets), batch->locks,
					committed ? "committed" : (batch->in_doubt ? "in doubt" : "rolled back"), colon,
					message);
}

/* Call before the batch's claims are released. */
void
finish_batch(Batch *batch, Outcome outcome)
{
	Run *run = batch->run;

	if (batch->run->settings->verbose)
		print_batch(batch, outcome);
	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		GroupId group = batch->groups.values[i];

		run->groups[group].phase = outcome == OUTCOME_COMMITTED ? PHASE_DONE : PHASE_WAITING;
		if (batch->in_doubt)
			stop_group(batch->plan, group, REASON_CONNECTION_LOST, 0,
					   psprintf("the connection was lost during COMMIT, so it may have been %s",
								run->action->words.done));
	}
	if (outcome != OUTCOME_COMMITTED)
		run->first_waiting = Min(run->first_waiting, batch->groups.values[0]);

	if (outcome == OUTCOME_COMMITTED || outcome == OUTCOME_DETACHED)
		record_success(batch, outcome);
	else if (batch->in_doubt)
		record_deletions(batch);
	else if (outcome != OUTCOME_STALE && outcome != OUTCOME_STOPPED)
		record_failure(batch, outcome);
	if (batch->concurrent == NULL && !batch->unnoticed)
		rest_bystanders(batch);
}

/* Gives a reason to every target that is left. */
void
settle_remaining(const Run *run)
{
	Plan *plan = run->plan;

	for (GroupId group = 1; group < plan->group_count; group++)
	{
		const GroupState *state = &run->groups[group];

		if (state->reason == REASON_BUSY && state->phase != PHASE_DONE)
			stop_busy_group(run, group);
		else if (state->reason != REASON_NONE && state->phase != PHASE_DONE)
			stop_group(plan, group, state->reason, state->blocker,
					   state->reason == REASON_TOO_MANY_LOCKS ? lock_table_full : state->refusal);
	}
	foreach_item(item, plan)
	{
		if (item->status != STATUS_PLANNED || item->role == ROLE_PART)
			continue;
		item_settle(plan, item, is_target(item) ? STATUS_SKIPPED : STATUS_SPARED);
		if (is_target(item))
			item->reason = jobs_lost_connection() ? REASON_CONNECTION_LOST : REASON_INTERRUPTED;
	}
}
