/*
 * schedule.c
 *		Fills batches with groups, and hands them to the jobs.
 *
 * The work goes in rounds.  A group that is busy is set aside for the next
 * round, with all that wait for it.  outcome.c sees to it that every failure
 * settles an item, sets a group aside or changes how it is tried, so a round ends.
 *
 * Except while a batch runs, everything here is under the jobs' mutex.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "plan/detach.h"
#include "run/action.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/progress.h"

/* How many groups that cannot go yet a job passes before it stops looking. */
#define LOOKAHEAD 1000

#define FIRST_INTRUSIVE_LIMIT 8
#define POLL_MS 10
#define LONGEST_PAUSE_MS 2000

typedef enum Fit
{
	FIT_YES,
	FIT_LATER, /* in this round */
	FIT_NEXT_ROUND,
	FIT_FULL /* in another batch */
} Fit;

static uint32
count_planned(const Plan *plan, GroupId group)
{
	uint32 count = 0;

	foreach_member(item, plan, group)
		count += item->status == STATUS_PLANNED;
	return count;
}

static bool
retry_time_is_up(const Run *run)
{
	return clock_ms() - run->last_success >= run->plan->settings->retry_time_ms;
}

/* What a group waits for must be gone, or earlier in the same batch. */
static Fit
check_order(const Batch *batch, GroupId group)
{
	foreach_member(item, batch->plan, group)
	{
		foreach_link_before(link, batch->plan, item)
		{
			const Item *before = &batch->plan->items[link->before];
			const GroupState *state = &batch->run->groups[before->group];

			if (link->cut || before->group == group || before->status != STATUS_PLANNED)
				continue;
			if (state->phase == PHASE_ASIDE)
				return FIT_NEXT_ROUND;
			if (state->phase != PHASE_RUNNING || state->job != batch->job)
				return FIT_LATER;
		}
	}
	return FIT_YES;
}

/* Returns the partition to detach concurrently before a target is dropped, or NULL. */
static Item *
find_detach(const Run *run, Item *item)
{
	const Plan *plan = run->plan;
	Item *root = detach_root(plan, item);
	const Item *parent = root != NULL ? partition_parent(plan, root) : NULL;
	bool contended = false;

	if (parent == NULL || why_no_concurrent_detach(plan, parent) != NULL)
		return NULL;

	/* A pending detach can be finished in no other way. */
	if (root->detach_pending && needs_detach(item))
		return root;
	for (const Item *below = item; below != parent; below = partition_parent(plan, below))
		contended |= run->bystanders[item_id(plan, partition_parent(plan, below))].contended;

	/*
	 * Under a foreign key we prefer a concurrent detach, which lets readers in while the server
	 * looks for referring rows; but only a transaction can lock several tables in a safe way.
	 * Do not begin what there is no time left to finish, unless nothing else is allowed.
	 */
	if (plan->why_always_detach == NULL &&
		(!(contended || (needs_detach(item) && !detach_is_entangled(plan, root))) ||
		 retry_time_is_up(run)))
		return NULL;

	/* The server allows one pending detach at a time. */
	return OidIsValid(parent->pending_partition) ? pending_partition(plan, parent) : root;
}

/* Returns what Batch.concurrent should be for a group. */
static Item *
find_concurrent_step(const Run *run, GroupId group)
{
	const Plan *plan = run->plan;

	foreach_member(item, plan, group)
	{
		Item *partition = item->status == STATUS_PLANNED ? find_detach(run, item) : NULL;

		if (partition != NULL)
			return partition;

		/* The server allows neither a partitioned index nor CASCADE. */
		if (run->action->drops_indexes && item->relkind == RELKIND_INDEX && !item->cascades &&
			plan->groups[group].count == 1 &&
			!node_home(plan, enclosing_relation(&plan->graph, item->node))->no_concurrency)
			return item;
	}
	return NULL;
}

/* Looks at the tables that the claims from "first" on will lock but not drop. */
static Fit
check_bystanders(const Batch *batch, uint32 first, bool concurrent, bool *intrusive,
				 ItemId *blocker)
{
	const Run *run = batch->run;

	for (uint32 i = first; i < batch->claim_count; i++)
	{
		const Item *item = node_item(batch->plan, batch->claims[i].node);
		const Bystander *bystander;

		if (item == NULL || batch_deletes(batch, item->node))
			continue;
		bystander = &run->bystanders[item_id(batch->plan, item)];
		if ((concurrent ? bystander->stalled_round : bystander->busy_round) == run->round)
		{
			*blocker = item_id(batch->plan, item);
			return FIT_NEXT_ROUND;
		}
		if (!concurrent && bystander->rest_until > clock_ms())
			return FIT_LATER;
		*intrusive |= !concurrent && !is_planned_target(item);
	}
	return FIT_YES;
}

/* Would a group, whose claims have been added, make a batch that has others too large? */
static bool
overfills(const Batch *batch, const GroupState *state, uint32 targets, bool intrusive)
{
	return state->waits || batch->locks > batch->plan->batch_locks ||
		   (state->limit != 0 && batch->groups.count >= state->limit) ||
		   batch->targets + targets > (uint32) batch->plan->settings->batch_size ||
		   (intrusive && batch->targets + targets > batch->run->intrusive_limit);
}

/* The first group of a batch is never too large for it. */
static Fit
try_add(Batch *batch, GroupId group, uint32 targets)
{
	Run *run = batch->run;
	GroupState *state = &run->groups[group];
	Item *concurrent = find_concurrent_step(run, group);
	uint32 first = batch->claim_count;
	bool intrusive = batch->intrusive;
	ItemId blocker = 0;
	Fit fit = check_order(batch, group);

	if (fit == FIT_YES && concurrent != NULL && batch->groups.count > 0)
		return FIT_FULL;
	if (fit == FIT_YES && !claim_group(batch, group))
		fit = FIT_LATER;
	if (fit == FIT_YES && concurrent != NULL && concurrent->relkind != RELKIND_INDEX &&
		!claim_for_detach(batch, concurrent))
		fit = FIT_LATER;
	if (fit == FIT_YES)
		fit = check_bystanders(batch, first, concurrent != NULL, &intrusive, &blocker);
	if (fit == FIT_YES && batch->groups.count > 0 && overfills(batch, state, targets, intrusive))
		fit = FIT_FULL;

	/* A group that is over the budget must not meet another in the lock table. */
	if (fit == FIT_YES && run->running_batches > 0 &&
		run->running_locks + batch->locks > batch->plan->free_locks / 2)
		fit = batch->groups.count > 0 ? FIT_FULL : FIT_LATER;

	if (fit != FIT_YES)
	{
		release_claims(batch, first);
		if (fit == FIT_NEXT_ROUND)
			set_aside(run, group, blocker != 0 ? REASON_BUSY : REASON_NONE, blocker);
		return fit;
	}
	vector_push(&batch->groups, group);
	vector_push(&batch->claim_ends, batch->claim_count);
	batch->targets += targets;
	batch->intrusive = intrusive;
	batch->concurrent = concurrent;
	batch->waits = state->waits;
	batch->if_exists |= state->if_exists;
	state->phase = PHASE_RUNNING;
	state->job = batch->job;
	return FIT_YES;
}

static void
reset_batch(Batch *batch)
{
	batch->groups.count = batch->claim_ends.count = batch->deleted.count = batch->busy.count = 0;
	batch->intrusive = batch->waits = batch->if_exists = batch->stale = batch->in_doubt = false;
	batch->unnoticed = false;
	batch->targets = 0;
	batch->held_ms = 0;
	batch->xid = 0;
	batch->commits_before = batch->run->commits;
	batch->concurrent = NULL;
	batch->unplanned = (Address){0};
	pg_free(batch->message);
	batch->message = NULL;
}

/* Moves a waiting group on if it is not to be tried in this round.  Returns true if it is. */
static bool
is_worth_trying(Run *run, GroupId group)
{
	GroupState *state = &run->groups[group];

	if (count_planned(run->plan, group) == 0)
		state->phase = PHASE_DONE;
	else if (state->refusal != NULL && state->refused_at == run->commits)
		state->phase = PHASE_ASIDE;
	else if (state->waits && retry_time_is_up(run))
		set_aside(run, group, REASON_BUSY, state->blocker);
	return state->phase == PHASE_WAITING;
}

static void
fill_batch(Batch *batch)
{
	Run *run = batch->run;
	uint32 limit = PG_UINT32_MAX;
	uint32 passed = 0;

	reset_batch(batch);
	for (GroupId group = run->first_waiting; group < run->plan->group_count; group++)
	{
		const GroupState *state = &run->groups[group];
		Fit fit;

		if (state->phase != PHASE_WAITING || !is_worth_trying(run, group))
			continue;
		fit = try_add(batch, group, count_planned(run->plan, group));
		if (fit == FIT_YES && state->limit != 0)
			limit = Min(limit, state->limit);
		if (fit == FIT_FULL || batch->waits || batch->concurrent != NULL ||
			batch->groups.count >= limit || (fit == FIT_LATER && ++passed == LOOKAHEAD))
			break;
	}
	while (run->first_waiting < run->plan->group_count &&
		   run->groups[run->first_waiting].phase != PHASE_WAITING)
		run->first_waiting++;
}

/* Starts another round, or ends the work. */
static void
end_round(Run *run)
{
	bool any_busy = false;
	bool any_ripe = false; /* it came too early, and something has gone since */

	if (run->round == 1)
		run->last_success = clock_ms();
	for (GroupId group = 1; group < run->plan->group_count; group++)
	{
		GroupState *state = &run->groups[group];

		state->waits = false;
		if (state->phase != PHASE_ASIDE)
			continue;
		state->phase = PHASE_WAITING;
		if (count_planned(run->plan, group) == 0)
			continue;
		if (state->refusal != NULL)
			any_ripe |= state->refused_at != run->commits;
		else
			any_busy |= state->reason != REASON_NONE;
	}
	run->finished = !any_ripe && (!any_busy || retry_time_is_up(run));
	run->first_waiting = 1;
	run->round++;
	if (any_ripe)
		return;

	/* Leave time for the round itself. */
	run->round_starts =
		clock_ms() +
		Min(run->pause_ms,
			(run->last_success + run->plan->settings->retry_time_ms - clock_ms()) / 2 + POLL_MS);
	run->pause_ms = Min(run->pause_ms * 2, LONGEST_PAUSE_MS);
}

/* Returns false when there is nothing more to do. */
static bool
next_batch(Batch *batch)
{
	Run *run = batch->run;

	while (!run->finished && !jobs_stopping())
	{
		if (run->has_turn && clock_ms() >= run->round_starts)
		{
			fill_batch(batch);
			if (batch->groups.count > 0)
			{
				run->running_batches++;
				run->running_locks += batch->locks;
				return true;
			}
			if (run->running_batches == 0 && run->first_waiting == run->plan->group_count)
			{
				end_round(run);
				continue;
			}
		}
		jobs_wait(POLL_MS);
	}
	return false;
}

static void
run_job(PGconn *conn, int number, void *context)
{
	Run *run = context;
	Batch batch = {.run = run, .plan = run->plan, .conn = conn, .job = number};

	read_deadlock_timeouts(&batch);
	if (number == 1)
		take_turn(run, conn);

	jobs_lock();
	if (number == 1)
	{
		run->has_turn = true;
		run->last_success = clock_ms();
		jobs_wake();
	}
	while (next_batch(&batch))
	{
		Outcome outcome;

		jobs_unlock();
		outcome = batch.concurrent != NULL ? concurrent_run(&batch) : batch_run(&batch);
		jobs_lock();
		finish_batch(&batch, outcome);
		run->running_locks -= batch.locks;
		run->running_batches--;
		release_claims(&batch, 0);
		jobs_wake();
	}
	jobs_unlock();

	PQfinish(batch.watcher);
	vector_free(&batch.groups);
	vector_free(&batch.claim_ends);
	vector_free(&batch.deleted);
	vector_free(&batch.busy);
	pg_free(batch.claims);
	pg_free(batch.message);
}

static void
show_progress(void *context)
{
	const Run *run = context;

	jobs_lock();
	progress_show(run->total_targets - run->plan->targets_left,
				  run->round > 1 && !run->finished ? "retrying busy tables" : "");
	jobs_unlock();
}

/* Applies an action to all the targets that it can, and settles every item. */
void
run_plan(Plan *plan, const Action *action)
{
	Run run = {.plan = plan,
			   .action = action,
			   .settings = plan->database->settings,
			   .groups = pg_malloc0(plan->group_count * sizeof(GroupState)),
			   .bystanders = pg_malloc0(plan->item_count * sizeof(Bystander)),
			   .holds = pg_malloc0(plan->graph.node_count * sizeof(Hold)),
			   .item_walk = walk_create(plan->item_count),
			   .first_waiting = 1,
			   .total_targets = plan->targets_left,
			   .intrusive_limit = FIRST_INTRUSIVE_LIMIT,
			   .round = 1,
			   .pause_ms = FIRST_PAUSE_MS,
			   .last_success = clock_ms()};

	/* The server looks for rows that refer to a partition under its locks, so one at a time. */
	foreach_item(item, plan)
	{
		if (needs_detach(item))
			run.groups[item->group].limit = 1;
	}
	if (!jobs_stopping())
	{
		progress_start(action->words.ongoing, run.total_targets, run.settings->quiet);
		run_jobs(plan->database, (int) Min((uint32) run.settings->jobs, run.total_targets), run_job,
				 show_progress, &run);
		progress_finish(run.total_targets - plan->targets_left, "");
	}
	settle_remaining(&run);

	walk_free(&run.item_walk);
	for (ItemId id = 0; id < plan->item_count; id++)
	{
		pg_free(run.bystanders[id].holder.application);
		pg_free(run.bystanders[id].holder.transaction);
	}
	pg_free(run.holds);
	pg_free(run.bystanders);
	pg_free(run.groups);
}
