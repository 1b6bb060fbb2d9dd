/*
 * schedule.c
 *		Fills batches with groups, and decides what follows when one fails.
 *
 * The work goes in rounds.  A group that is busy is set aside for the next
 * round, with all that wait for it.  A batch that fails without showing whose
 * fault it was is halved until the culprit is alone.  Every failure thus
 * settles an item, sets a group aside or makes a batch smaller, so a round ends.
 *
 * Except for batch_run(), everything here runs under the jobs' mutex.
 */
#include "postgres_fe.h"

#include "cli.h"
#include "common/clock.h"
#include "common/jobs.h"
#include "common/progress.h"
#include "common/text.h"
#include "drop/run/batch.h"

/* How many groups that cannot go yet a job passes before it stops looking. */
#define LOOKAHEAD 1000

#define FIRST_INTRUSIVE_LIMIT 8
#define POLL_MS 10
#define FIRST_PAUSE_MS 200
#define LONGEST_PAUSE_MS 2000

typedef enum Phase
{
	PHASE_WAITING,
	PHASE_RUNNING,
	PHASE_ASIDE,
	PHASE_DONE
} Phase;

typedef struct GroupState
{
	uint32 limit;	/* the most groups in a batch with it, or 0 */
	ItemId blocker; /* whose lock it did not get */
	uint8 phase;
	uint8 job;
	uint8 reason; /* why it was last set aside, unless for another group's sake */
	bool patient;
} GroupState;

typedef enum Fit
{
	FIT_YES,
	FIT_LATER, /* in this round */
	FIT_NEXT_ROUND,
	FIT_FULL /* in another batch */
} Fit;

static GroupState *states;
static GroupId first_waiting;
static uint32 running_batches;
static uint32 running_locks;
static uint32 aside_count;
static uint32 total_targets;

static uint32 round_number = 1;
static double round_starts;
static double pause_ms = FIRST_PAUSE_MS;
static double last_success;
static bool finished;

/* The most targets in a batch that locks a table of the application's. */
static uint32 intrusive_limit = FIRST_INTRUSIVE_LIMIT;

static uint32
count_planned(GroupId group)
{
	uint32 count = 0;

	foreach_member(item, group)
		count += item->status == STATUS_PLANNED;
	return count;
}

static void
set_aside(GroupId group, Reason reason, ItemId blocker)
{
	states[group].phase = PHASE_ASIDE;
	states[group].reason = reason;
	states[group].blocker = blocker;
	aside_count++;
}

static bool
retry_time_is_up(void)
{
	return clock_ms() - last_success >= options.retry_time_ms;
}

/* What a group waits for must be gone, or earlier in the same batch. */
static Fit
check_order(const Batch *batch, GroupId group)
{
	foreach_member(item, group)
	{
		for (LinkId id = item->first_before; id != 0; id = plan.links[id].next_before)
		{
			const Item *before = &plan.items[plan.links[id].before];
			const GroupState *state = &states[before->group];

			if (plan.links[id].cut || before->group == group || before->status != STATUS_PLANNED)
				continue;
			if (state->phase == PHASE_ASIDE)
				return FIT_NEXT_ROUND;
			if (state->phase != PHASE_RUNNING || state->job != batch->job)
				return FIT_LATER;
		}
	}
	return FIT_YES;
}

/* Looks at the tables that the claims from "first" on will lock but not drop. */
static Fit
check_bystanders(const Batch *batch, uint32 first, bool *intrusive, ItemId *blocker)
{
	for (uint32 i = first; i < batch->claims.count; i++)
	{
		NodeId node = claimed_node(batch, i);
		const Item *item = node_item(node);

		if (item == NULL || !nodes[node].surviving)
			continue;
		if (item->busy_round == round_number)
		{
			*blocker = item - plan.items;
			return FIT_NEXT_ROUND;
		}
		if (item->rest_until > clock_ms())
			return FIT_LATER;
		*intrusive |= !is_planned_target(item);
	}
	return FIT_YES;
}

/* The first group of a batch is never too large for it. */
static Fit
try_add(Batch *batch, GroupId group, uint32 targets)
{
	GroupState *state = &states[group];
	uint32 first = batch->claims.count;
	bool intrusive = batch->intrusive;
	ItemId blocker = 0;
	Fit fit = check_order(batch, group);

	if (fit == FIT_YES && !claim_group(batch, group))
		fit = FIT_LATER;
	if (fit == FIT_YES)
		fit = check_bystanders(batch, first, &intrusive, &blocker);
	if (fit == FIT_YES && batch->groups.count > 0 &&
		(state->patient || batch->locks > plan.batch_locks ||
		 (state->limit != 0 && batch->groups.count >= state->limit) ||
		 batch->targets + targets > (uint32) options.batch_size ||
		 (intrusive && batch->targets + targets > intrusive_limit)))
		fit = FIT_FULL;

	/* A group that is over the budget must not meet another in the lock table. */
	if (fit == FIT_YES && running_batches > 0 && running_locks + batch->locks > plan.free_locks / 2)
		fit = batch->groups.count > 0 ? FIT_FULL : FIT_LATER;

	if (fit != FIT_YES)
	{
		release_claims(batch, first);
		if (fit == FIT_NEXT_ROUND)
			set_aside(group, blocker != 0 ? REASON_BUSY : REASON_NONE, blocker);
		return fit;
	}
	vector_push(&batch->groups, group);
	vector_push(&batch->claim_ends, batch->claims.count);
	batch->targets += targets;
	batch->intrusive = intrusive;
	batch->patient = state->patient;
	state->phase = PHASE_RUNNING;
	state->job = batch->job;
	return FIT_YES;
}

static void
fill_batch(Batch *batch)
{
	uint32 limit = PG_UINT32_MAX;
	uint32 passed = 0;

	batch->groups.count = batch->claim_ends.count = batch->targets = 0;
	batch->intrusive = batch->patient = false;

	for (GroupId group = first_waiting; group < plan.group_count; group++)
	{
		GroupState *state = &states[group];
		uint32 targets;
		Fit fit;

		if (state->phase != PHASE_WAITING)
			continue;
		targets = count_planned(group);
		if (targets == 0)
		{
			state->phase = PHASE_DONE;
			continue;
		}
		if (state->patient && retry_time_is_up())
		{
			set_aside(group, REASON_BUSY, state->blocker);
			continue;
		}

		fit = try_add(batch, group, targets);
		if (fit == FIT_YES && state->limit != 0)
			limit = Min(limit, state->limit);
		if (fit == FIT_FULL || batch->patient || batch->groups.count >= limit ||
			(fit == FIT_LATER && ++passed == LOOKAHEAD))
			break;
	}
	while (first_waiting < plan.group_count && states[first_waiting].phase != PHASE_WAITING)
		first_waiting++;
}

/* Starts another round after a pause, or ends the work. */
static void
end_round(void)
{
	if (round_number == 1)
		last_success = clock_ms();
	if (aside_count == 0 || retry_time_is_up())
	{
		finished = true;
		return;
	}
	for (GroupId group = 1; group < plan.group_count; group++)
	{
		if (states[group].phase == PHASE_ASIDE)
			states[group].phase = PHASE_WAITING;
		states[group].patient = false;
	}
	first_waiting = 1;
	aside_count = 0;
	round_number++;

	/* Leave time for the round itself. */
	round_starts = clock_ms() +
				   Min(pause_ms, (last_success + options.retry_time_ms - clock_ms()) / 2 + POLL_MS);
	pause_ms = Min(pause_ms * 2, LONGEST_PAUSE_MS);
}

/* Returns false when there is nothing more to do. */
static bool
next_batch(Batch *batch)
{
	while (!finished && !jobs_stopping())
	{
		if (clock_ms() >= round_starts)
		{
			fill_batch(batch);
			if (batch->groups.count > 0)
			{
				running_batches++;
				running_locks += batch->locks;
				return true;
			}
			if (running_batches == 0 && first_waiting == plan.group_count)
			{
				end_round();
				continue;
			}
		}
		jobs_wait(POLL_MS);
	}
	return false;
}

/* Aims to hold a table of the application's for no longer than we would wait for it. */
static void
pace_intrusion(const Batch *batch)
{
	double fitting = (double) batch->targets * options.lock_timeout_ms / Max(batch->held_ms, 1);

	intrusive_limit = (uint32) Max(Min(fitting * 0.75, intrusive_limit * 2.0), 1);
	intrusive_limit = Min(intrusive_limit, plan.batch_locks + 1);
}

/* Then the application has it to itself for as long as we held it. */
static void
rest_bystanders(const Batch *batch)
{
	for (uint32 i = 0; i < batch->claims.count; i++)
	{
		Item *item = node_item(claimed_node(batch, i));

		if (item != NULL && nodes[item->node].surviving && !is_planned_target(item))
			item->rest_until = clock_ms() + batch->held_ms;
	}
}

static void
record_commit(const Batch *batch)
{
	for (uint32 i = 0; i < batch->deleted.count; i++)
	{
		Item *item = node_item(batch->deleted.values[i]);

		nodes[batch->deleted.values[i]].gone = true;
		if (item != NULL)
			item_settle(item, STATUS_DROPPED);
	}
	if (batch->intrusive)
		pace_intrusion(batch);
	plan.transactions++;
	last_success = clock_ms();
	pause_ms = FIRST_PAUSE_MS;
}

/*
 * The first round never waits for a table that is to be dropped.  Later ones do,
 * with that table alone in its batch, for it may be in constant but brief use.
 */
static void
postpone(const Batch *batch, GroupId group, ItemId blocker)
{
	if (round_number > 1 && !batch->patient)
	{
		states[group].patient = true;
		states[group].reason = REASON_BUSY;
		states[group].blocker = blocker;
	}
	else
		set_aside(group, REASON_BUSY, blocker);
}

/* Returns false if no group could be blamed. */
static bool
blame_busy_groups(const Batch *batch)
{
	uint32 position = 0;

	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		GroupId group = batch->groups.values[i];

		for (; position < batch->claim_ends.values[i]; position++)
		{
			NodeId node = claimed_node(batch, position);

			if (!sorted_vector_has(&batch->busy, node))
				continue;
			if (nodes[node].surviving && node_item(node) != NULL)
			{
				/* Spare the application a second wait for it in this round. */
				node_item(node)->busy_round = round_number;
			}
			else if (states[group].phase == PHASE_WAITING)
				postpone(batch, group, nodes[node].item);
		}
	}
	return batch->busy.count > 0;
}

static void
stop_group(GroupId group, Reason reason, ItemId cause, const char *detail)
{
	foreach_member(item, group)
		item_stop(item, reason, cause != item - plan.items ? cause : 0, detail);
}

static void
record_failure(const Batch *batch, Outcome outcome)
{
	GroupId first = batch->groups.values[0];

	if (outcome == OUTCOME_BUSY && blame_busy_groups(batch))
		return;
	if (outcome == OUTCOME_LOCKS_FULL && batch->groups.count > 1)
		plan.batch_locks = Min(plan.batch_locks, batch->locks / 2);

	if (batch->groups.count > 1)
	{
		for (uint32 i = 0; i < batch->groups.count; i++)
			states[batch->groups.values[i]].limit = batch->groups.count / 2;
	}
	else if (outcome == OUTCOME_BUSY)
		postpone(batch, first, 0);
	else if (outcome == OUTCOME_LOCKS_FULL)
		set_aside(first, REASON_TOO_MANY_LOCKS, 0);
	else
		stop_group(first, batch->reason, 0, pg_strdup(batch->message));
}

static void
log_batch(const Batch *batch, Outcome outcome)
{
	const char *result = outcome == OUTCOME_COMMITTED ? "committed" : "rolled back";

	progress_clear();
	pg_log_info("job %u: %u object%s, %u locks: %s%s%s", batch->job, batch->targets,
				PLURAL(batch->targets), batch->locks, batch->in_doubt ? "in doubt" : result,
				batch->message != NULL ? ": " : "",
				batch->message != NULL ? printable(batch->message) : "");
}

static void
finish_batch(Batch *batch, Outcome outcome)
{
	if (options.verbose)
		log_batch(batch, outcome);
	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		GroupId group = batch->groups.values[i];

		states[group].phase = outcome == OUTCOME_COMMITTED ? PHASE_DONE : PHASE_WAITING;
		if (batch->in_doubt)
			stop_group(group, REASON_CONNECTION_LOST, 0,
					   "the connection was lost during COMMIT, so it may have been dropped");
	}
	if (outcome == OUTCOME_COMMITTED)
		record_commit(batch);
	else
		first_waiting = Min(first_waiting, batch->groups.values[0]);
	if (outcome == OUTCOME_BUSY || outcome == OUTCOME_LOCKS_FULL || outcome == OUTCOME_REFUSED)
		record_failure(batch, outcome);

	rest_bystanders(batch);
	running_locks -= batch->locks;
	release_claims(batch, 0);
	running_batches--;
	jobs_wake();
}

static void
drop_job(PGconn *conn, int number)
{
	Batch batch = {.conn = conn, .job = number};

	jobs_lock();
	while (next_batch(&batch))
	{
		Outcome outcome;

		jobs_unlock();
		outcome = batch_run(&batch);
		jobs_lock();
		finish_batch(&batch, outcome);
	}
	jobs_unlock();
}

static void
show_progress(void)
{
	jobs_lock();
	progress_show(total_targets - plan.targets_left,
				  round_number > 1 ? "retrying busy tables" : "");
	jobs_unlock();
}

/* Gives a reason to every target that is left. */
static void
settle_leftovers(void)
{
	for (GroupId group = 1; group < plan.group_count; group++)
	{
		const GroupState *state = &states[group];

		if (count_planned(group) == 0)
			continue;
		if (state->reason == REASON_TOO_MANY_LOCKS)
			stop_group(group, state->reason, 0,
					   "the server's lock table is full; raise max_locks_per_transaction");
		else if (state->reason == REASON_BUSY)
			stop_group(group, state->reason, state->blocker, NULL);
	}
	foreach_item(item)
	{
		if (item->status != STATUS_PLANNED)
			continue;
		item_settle(item, is_target(item) ? STATUS_SKIPPED : STATUS_SPARED);
		if (is_target(item))
			item->reason = jobs_lost_connection() ? REASON_CONNECTION_LOST : REASON_INTERRUPTED;
	}
}

void
schedule_run(void)
{
	states = pg_malloc0(plan.group_count * sizeof(GroupState));
	first_waiting = 1;
	total_targets = plan.targets_left;

	progress_start("dropping", total_targets);
	run_jobs((int) Min((uint32) options.jobs, total_targets), drop_job, show_progress);
	progress_finish(total_targets - plan.targets_left, "");
	settle_leftovers();
	pg_free(states);
}
