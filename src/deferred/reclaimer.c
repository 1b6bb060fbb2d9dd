/*
 * reclaimer.c
 *		The background worker that frees, slowly, the files that were set aside.
 *
 * Freeing gigabytes at once keeps the file system and the disk from everyone
 * else.  So this cuts a little off a file, and pauses for as long as
 * fastdrop.free_rate requires.
 *
 * It is a process apart from the worker that takes drops, which must answer at
 * once however slow a cut is.  It has no database connection, so it also runs in
 * crash recovery and on a standby that takes no queries.  Nothing ever waits for
 * it, and it may exit at any point.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/memutils.h"

#include "compat/process.h"
#include "deferred/backlog.h"
#include "deferred/launch.h"
#include "probe.h"
#include "stats.h"

#define STEPS_A_SECOND 32
#define LARGEST_STEP ((int64) 16 * 1024 * 1024)

/* However low the rate, look at the free space this often. */
#define LONGEST_PAUSE_MS 1000

/* Under a stream of drops, spend at most one part in so many on listing folders. */
#define LISTING_SHARE 10

PGDLLEXPORT void fastdrop_reclaimer_main(Datum arg);

typedef struct Plan
{
	List *todo; /* of Remains, with the next one last */
	uint64 additions;
	instr_time listed_at;
	double listing_ms;
} Plan;

static int
larger_first(const ListCell *a, const ListCell *b)
{
	int64 first = ((const Remains *) lfirst(a))->bytes;
	int64 second = ((const Remains *) lfirst(b))->bytes;

	return (first < second) - (first > second);
}

/* The smallest goes next, so that no drop waits behind a larger one. */
static void
make_plan(Plan *plan)
{
	MemoryContextReset(CurrentMemoryContext);
	INSTR_TIME_SET_CURRENT(plan->listed_at);
	plan->additions = backlog_additions();
	plan->todo = backlog_list(InvalidOid);
	list_sort(plan->todo, larger_first);
	plan->listing_ms = milliseconds_since(plan->listed_at);
}

static bool
needs_new_plan(const Plan *plan)
{
	return plan->additions != backlog_additions() &&
		   (plan->todo == NIL ||
			milliseconds_since(plan->listed_at) >= LISTING_SHARE * plan->listing_ms);
}

/* A tablespace whose files cannot wait, or InvalidOid. */
static Oid
find_full_tablespace(const Plan *plan)
{
	List *seen = NIL;
	Oid full = InvalidOid;

	for (int i = 0; i < list_length(plan->todo) && !OidIsValid(full); i++)
	{
		const Remains *remains = list_nth(plan->todo, i);
		Oid tablespace = LocatorTablespace(remains->dropped.locator);

		if (list_member_oid(seen, tablespace))
			continue;
		seen = lappend_oid(seen, tablespace);
		if (backlog_disk_is_nearly_full(tablespace))
			full = tablespace;
	}
	list_free(seen);
	return full;
}

/* Free about "limit" bytes in a tablespace, or in any for InvalidOid.  Returns how many. */
static int64
take_step(Plan *plan, Oid tablespace, int64 limit)
{
	int64 freed = 0;

	for (int i = list_length(plan->todo) - 1; i >= 0 && freed < limit; i--)
	{
		Remains *remains = list_nth(plan->todo, i);

		if (OidIsValid(tablespace) && LocatorTablespace(remains->dropped.locator) != tablespace)
			continue;
		backlog_set_current(&remains->dropped);
		freed += backlog_shrink(remains, limit - freed);
		if (remains->paths == NIL)
			plan->todo = list_delete_nth_cell(plan->todo, i);
	}
	return freed;
}

static int64
step_size(void)
{
	if (fastdrop_free_rate == 0)
		return LARGEST_STEP;
	return Min((int64) fastdrop_free_rate * 1024 / STEPS_A_SECOND, LARGEST_STEP);
}

/* The milliseconds that are still to pass after a step, at the present rate. */
static double
pause_left(instr_time started, int64 freed)
{
	if (fastdrop_free_rate == 0)
		return 0;
	return 1000 * (double) freed / (1024.0 * fastdrop_free_rate) - milliseconds_since(started);
}

static void
reclaimer_exit(int code, Datum arg)
{
	backlog_set_current(NULL);
}

/* The reclaimer's entry point: free what is in the backlog, and sleep when that is empty. */
void
fastdrop_reclaimer_main(Datum arg)
{
	Plan plan;
	instr_time step_started;
	int64 step_freed = 0;

	launch_set_signals();
	launch_attach(WORKER_RECLAIMER);
	before_shmem_exit(reclaimer_exit, 0);
	MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "pg_fastdrop plan", ALLOCSET_DEFAULT_SIZES));

	/* Files may be waiting from before a crash, or from an earlier reclaimer. */
	make_plan(&plan);
	INSTR_TIME_SET_CURRENT(step_started);
	for (;;)
	{
		Oid full;
		double pause;

		ResetLatch(MyLatch);
		launch_obey_signals();
		if (needs_new_plan(&plan))
			make_plan(&plan);
		full = find_full_tablespace(&plan);
		pause = pause_left(step_started, step_freed);

		if (plan.todo == NIL)
		{
			backlog_set_current(NULL);
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, PG_WAIT_EXTENSION);
		}
		else if (OidIsValid(full))
			(void) take_step(&plan, full, LARGEST_STEP);
		else if (pause > 0)
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							 (long) Min(pause + 1, LONGEST_PAUSE_MS), PG_WAIT_EXTENSION);
		else
		{
			probe("reclaim-before-step");
			INSTR_TIME_SET_CURRENT(step_started);
			step_freed = take_step(&plan, InvalidOid, step_size());
		}
	}
}
