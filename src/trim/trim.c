/*
 * trim.c
 *		Giving back one heap's empty tail, in short steps.
 *
 * A step is one hold of the exclusive lock, and a transaction of its own
 * because a standby releases the lock only when the transaction ends.  Within
 * a step the file is cut in slices, and the step ends as soon as somebody is
 * waiting, so a waiter is held up by one slice at most.
 *
 * What tail.c learned stays true only while we hold ShareUpdateExclusiveLock,
 * so we take that for the session.  An abort releases it, and loses the Tail.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "compat/process.h"
#include "probe.h"
#include "trim/tail.h"
#include "trim/trim.h"
#include "storage/truncate.h"

/* VACUUM truncates when it can free this many pages, or this fraction of the table. */
#define WORTHWHILE_PAGES 1000
#define WORTHWHILE_FRACTION 16

/* We give up on a lock when VACUUM would, but look for a gap more often. */
#define LOCK_PATIENCE_MS 5000
#define LOCK_RETRY_MS 2

#define FIRST_SLICE_BLOCKS 128
#define SLICES_PER_STEP 16
#define MAX_SLICE_GROWTH 4

#define STOP_LOCKED "the table stayed locked by other sessions"
#define STOP_ROWS "rows were written to the tail meanwhile"

typedef struct Trim
{
	Oid relid;
	const TrimOptions *options;
	TrimResult *result;
	MemoryContext memory; /* outlives the transactions */
	BufferAccessStrategy ring;
	Tail tail;
	TrimProgress progress;
	Tally tally;
	bool done;

	BlockNumber slice_blocks;
	double quickest_slice; /* milliseconds; close to the fixed cost of a cut */
} Trim;

static void
pause_for(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 WAIT_EVENT_VACUUM_TRUNCATE);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* Take the exclusive lock without joining its queue, where all who came later would wait behind us. */
static bool
lock_when_free(Oid relid)
{
	instr_time started;

	INSTR_TIME_SET_CURRENT(started);
	while (!ConditionalLockRelationOid(relid, AccessExclusiveLock))
	{
		if (milliseconds_since(started) >= LOCK_PATIENCE_MS)
			return false;
		pause_for(LOCK_RETRY_MS);
	}
	return true;
}

static void
set_phase(Trim *trim, TrimPhase phase)
{
	trim->progress.phase = phase;
	progress_publish(&trim->progress);
}

/*
 * How long a slice should take.  Each one flushes the WAL, so where that is
 * slow, slices must be longer for the work not to be all overhead.
 */
static double
slice_time(const Trim *trim)
{
	double lock_time = fastdrop_trim_lock_time;

	return Min(lock_time, Max(lock_time / SLICES_PER_STEP, 3 * trim->quickest_slice));
}

static void
resize_slice(Trim *trim, BlockNumber blocks, double elapsed)
{
	double next;

	if (trim->quickest_slice == 0 || elapsed < trim->quickest_slice)
		trim->quickest_slice = elapsed;
	next = blocks * Min(slice_time(trim) / Max(elapsed, 0.001), MAX_SLICE_GROWTH);
	trim->slice_blocks = (BlockNumber) Min(Max(next, FIRST_SLICE_BLOCKS), MaxBlockNumber);
}

static void
cut_slice(Trim *trim, Relation rel)
{
	BlockNumber size = RelationGetNumberOfBlocks(rel);
	BlockNumber goal = Min(trim->tail.start, size);
	BlockNumber cut;
	bool met_rows = false;
	instr_time started;

	INSTR_TIME_SET_CURRENT(started);
	if (fastdrop_trim_lock_time > 0 && size - goal > trim->slice_blocks)
		goal = size - trim->slice_blocks;

	cut = tail_recheck(&trim->tail, rel, trim->ring, size, goal, slice_time(trim), &met_rows);
	if (cut < size)
	{
		truncate_relation(rel, cut, &trim->tally);
		trim->progress.pages_trimmed += size - cut;
		progress_publish(&trim->progress);
		resize_slice(trim, size - cut, milliseconds_since(started));
	}

	trim->tail.known_end = Min(trim->tail.known_end, cut);
	trim->result->pages_after = cut;
	trim->done = met_rows || cut <= trim->tail.start;
	if (met_rows)
		trim->result->stop_reason = STOP_ROWS;
}

/* Cut slices under the exclusive lock, and release it.  Returns how long others may have waited. */
static double
cut_slices(Trim *trim, Relation rel)
{
	instr_time locked_at;
	bool waiters;
	double held;

	INSTR_TIME_SET_CURRENT(locked_at);
	trim->progress.steps = ++trim->result->steps;
	set_phase(trim, PHASE_TRUNCATING);
	probe("trim-locked");
	do
	{
		CHECK_FOR_INTERRUPTS();
		cut_slice(trim, rel);
		waiters = LockHasWaitersRelation(rel, AccessExclusiveLock);
		held = milliseconds_since(locked_at);
	} while (!trim->done && !waiters && held + slice_time(trim) < fastdrop_trim_lock_time);

	/* Not at commit, which may have to wait for a synchronous standby. */
	UnlockRelationOid(trim->relid, AccessExclusiveLock);

	trim->result->lock_time += held;
	trim->result->longest_lock_time = Max(trim->result->longest_lock_time, held);
	return waiters ? held : 0;
}

static void
take_step(Trim *trim)
{
	Relation rel = relation_open(trim->relid, ShareUpdateExclusiveLock);
	double obstructed = 0;

	/* A cut flushes the WAL, so flush the backlog while nobody is kept waiting. */
	if (RelationNeedsWAL(rel))
		XLogFlush(GetXLogWriteRecPtr());

	set_phase(trim, PHASE_WAITING);
	probe("trim-before-lock");
	if (lock_when_free(trim->relid))
	{
		obstructed = cut_slices(trim, rel);

		/* Otherwise the planner would apply the old density of rows to the new size. */
		compat_update_page_counts(rel, trim->result->pages_after);
	}
	else
	{
		trim->result->stop_reason = STOP_LOCKED;
		trim->done = true;
	}
	relation_close(rel, NoLock);

	trim->options->next_transaction();
	probe("trim-after-step");

	/* Leave the table to those whom we held up for as long as we had it. */
	if (!trim->done && obstructed >= 1)
		pause_for((long) obstructed);
}

static bool
tail_is_worthwhile(const Tail *tail)
{
	BlockNumber pages = tail->scanned_end - tail->start;

	return pages >= WORTHWHILE_PAGES || pages >= tail->scanned_end / WORTHWHILE_FRACTION;
}

/* Find the tail of an open heap, and return whether to cut it. */
static bool
scan(Trim *trim, Relation rel)
{
	MemoryContext caller = MemoryContextSwitchTo(trim->memory);

	trim->ring = GetAccessStrategy(BAS_VACUUM);
	compat_start_cost_delay();
	tail_find(&trim->tail, rel, trim->ring, &trim->progress);
	VacuumCostActive = false;
	MemoryContextSwitchTo(caller);

	trim->result->found = true;
	trim->result->name = rel->rd_rel->relname;
	trim->result->pages_before = trim->result->pages_after = trim->tail.scanned_end;
	return trim->tail.start < trim->tail.scanned_end &&
		   (!trim->options->only_if_worthwhile || tail_is_worthwhile(&trim->tail));
}

static void
scan_and_cut(Trim *trim, Relation rel)
{
	LockRelId lock = rel->rd_lockInfo.lockRelId;
	bool worth_cutting = scan(trim, rel);

	relation_close(rel, NoLock);
	if (!worth_cutting)
		return;

	LockRelationIdForSession(&lock, ShareUpdateExclusiveLock);
	trim->options->next_transaction();
	probe("trim-after-scan");
	while (!trim->done)
		take_step(trim);
	UnlockRelationIdForSession(&lock, ShareUpdateExclusiveLock);
}

static bool
may_have_tail(Oid relid)
{
	Relation rel;
	bool possible;

	/* Whoever keeps even readers out is rewriting, emptying or dropping the table. */
	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return false;
	rel = try_relation_open(relid, NoLock);
	possible =
		rel != NULL && is_plain_heap(rel) && !RELATION_IS_OTHER_TEMP(rel) && tail_is_possible(rel);
	if (rel != NULL)
		relation_close(rel, NoLock);
	UnlockRelationOid(relid, AccessShareLock);
	return possible;
}

/* Lock and open the relation, or return NULL if it is busy, gone or not for us to trim. */
static Relation
open_for_trim(const Trim *trim, Oid rights_relid)
{
	TrimPatience patience = trim->options->patience;
	Relation rel;

	/* Queueing for this lock holds up no reader or writer, and makes an autovacuum give way. */
	if (!ConditionalLockRelationOid(trim->relid, ShareUpdateExclusiveLock))
	{
		if (patience == PATIENCE_NONE ||
			(patience == PATIENCE_IF_TAIL && !may_have_tail(trim->relid)))
			return NULL;

		/*
		 * The holder may be a CREATE INDEX CONCURRENTLY, which waits for every
		 * transaction that it has seen with a snapshot, even a catalog snapshot.
		 * So we wait in one that has never had any.
		 */
		trim->options->next_transaction();
		LockRelationOid(trim->relid, ShareUpdateExclusiveLock);
	}

	/* The caller checked all this, but without the lock. */
	rel = try_relation_open(trim->relid, NoLock);
	if (rel == NULL)
		return NULL;
	if (is_plain_heap(rel) && !RELATION_IS_OTHER_TEMP(rel) &&
		compat_may_vacuum(rights_relid, rel->rd_rel->relisshared) &&
		(!trim->options->obey_vacuum_truncate || compat_vacuum_truncates(rel)))
		return rel;
	relation_close(rel, NoLock);
	return NULL;
}

static void
clean_up(int code, Datum arg)
{
	VacuumCostActive = false;
	progress_clear();
}

/*
 * Trim one heap, on the strength of the user's rights to rights_relid, which
 * differs for a TOAST table.  The caller's transaction must hold nothing that
 * it needs, because this returns in a new one.
 */
void
trim_relation(Oid relid, Oid rights_relid, const TrimOptions *options, TrimResult *result)
{
	Trim trim = {
		.relid = relid,
		.options = options,
		.result = result,
		.progress = {.relid = relid, .phase = PHASE_SCANNING},
		.slice_blocks = FIRST_SLICE_BLOCKS,
	};
	Relation rel;

	*result = (TrimResult){0};
	tally_begin(&trim.tally);
	rel = open_for_trim(&trim, rights_relid);
	if (rel != NULL)
	{
		trim.memory =
			AllocSetContextCreate(PortalContext, "pg_fastdrop trim", ALLOCSET_SMALL_SIZES);
		PG_ENSURE_ERROR_CLEANUP(clean_up, 0);
		scan_and_cut(&trim, rel);
		PG_END_ENSURE_ERROR_CLEANUP(clean_up, 0);
		clean_up(0, 0);
		MemoryContextDelete(trim.memory);

		if (trim.progress.pages_trimmed > 0)
			trim.tally.counts.relations++;
		else
			trim.tally.counts.skipped++;
		tally_publish(&trim.tally, PATH_TRIM);
	}
	options->next_transaction();
}
