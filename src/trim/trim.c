/*
 * trim.c
 *		Giving back one heap's empty tail, in short steps.
 *
 * A step is one hold of the exclusive lock.  Within a step the file is cut in
 * slices, and the step ends as soon as somebody is waiting who could get in, so
 * such a waiter is held up by one slice at most.
 *
 * A standby does not hear of a lock's release, only of the end of the
 * transaction that took it.  That suits us, because each time that it takes the
 * lock anew it may cancel queries.  So the steps share a subtransaction, which is
 * rolled back at the end, or after fastdrop.trim_standby_lock_time.  A rollback
 * undoes neither a cut nor an update in place, and waits for no standby.
 *
 * What tail.c learned stays true only while the caller's transaction holds
 * ShareUpdateExclusiveLock, so all of this happens within that transaction.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/standby.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "compat/process.h"
#include "probe.h"
#include "trim/tail.h"
#include "trim/trim.h"

/* We give up on a lock when lazy_truncate_heap() would, but look for a gap more often. */
#define LOCK_PATIENCE_MS 5000
#define LOCK_RETRY_MS 2

#define FIRST_SLICE_BLOCKS 128
#define SLICES_PER_STEP 16
#define MAX_SLICE_GROWTH 4

/* After a step that held nobody up, the table stays free for this fraction of its length. */
#define REST_FRACTION 10

#define STOP_LOCKED "the table stayed locked by other sessions"
#define STOP_ROWS "rows were written to the tail meanwhile"

#define REASON_DAMAGED_TAIL "a page near the end of a table is damaged"

typedef struct Trim
{
	Relation rel;
	const TrimOptions *options;
	TrimResult *result;
	Tail tail;
	TrimProgress progress;
	Tally tally;
	bool done;

	BlockNumber slice_blocks;
	double quickest_slice; /* milliseconds; close to the fixed cost of a cut */
	double rest;		   /* milliseconds to leave the table free before the next step */

	bool waiting; /* for the next step's lock */
	instr_time waiting_since;

	bool standby_locked;
	instr_time standby_locked_at;
} Trim;

static void
pause_for(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 WAIT_EVENT_VACUUM_TRUNCATE);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static bool
standby_is_due(const Trim *trim)
{
	return trim->standby_locked &&
		   milliseconds_since(trim->standby_locked_at) >= fastdrop_trim_standby_lock_time;
}

/*
 * Take the exclusive lock without joining its queue, where all who came later
 * would wait behind us.  Returns false on giving up, or to let the standby go.
 */
static bool
lock_when_free(Trim *trim)
{
	while (!ConditionalLockRelation(trim->rel, AccessExclusiveLock))
	{
		if (milliseconds_since(trim->waiting_since) >= LOCK_PATIENCE_MS)
		{
			trim->result->stop_reason = STOP_LOCKED;
			trim->result->locked_out = trim->done = true;
		}
		if (trim->done || standby_is_due(trim))
			return false;
		pause_for(LOCK_RETRY_MS);
	}
	if (!trim->standby_locked)
		INSTR_TIME_SET_CURRENT(trim->standby_locked_at);
	trim->standby_locked = true;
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
cut_slice(Trim *trim)
{
	BlockNumber size = RelationGetNumberOfBlocks(trim->rel);
	BlockNumber goal = Min(trim->tail.start, size);
	BlockNumber cut;
	bool met_rows = false;
	instr_time started;

	INSTR_TIME_SET_CURRENT(started);
	if (fastdrop_trim_lock_time > 0 && size - goal > trim->slice_blocks)
		goal = size - trim->slice_blocks;

	cut = tail_recheck(&trim->tail, size, goal, slice_time(trim), &met_rows);
	if (cut < size)
	{
		tail_cut(&trim->tail, cut, &trim->tally);
		trim->progress.pages_trimmed += size - cut;
		progress_publish(&trim->progress);
		resize_slice(trim, size - cut, milliseconds_since(started));
	}

	trim->result->pages_after = cut;
	trim->done = met_rows || cut <= trim->tail.start;
	if (met_rows)
		trim->result->stop_reason = STOP_ROWS;
}

static bool
step_goes_on(const Trim *trim, Waiters waiters, double held)
{
	if (trim->done || waiters == WAITERS_READY)
		return false;

	/* Letting go would help nobody, and these waiters would keep us from the lock for good. */
	if (waiters == WAITERS_SHUT_OUT && !LOCK_REQUESTS_PASS_WAITERS)
		return true;
	return held + slice_time(trim) < fastdrop_trim_lock_time;
}

/* Cut slices under the exclusive lock, and release it. */
static void
cut_slices(Trim *trim)
{
	instr_time locked_at;
	Waiters waiters;
	double held;

	INSTR_TIME_SET_CURRENT(locked_at);
	trim->progress.steps = ++trim->result->steps;
	set_phase(trim, PHASE_TRUNCATING);
	probe("trim-locked");
	do
	{
		CHECK_FOR_INTERRUPTS();
		cut_slice(trim);
		waiters = locks_waiters(trim->rel);
		held = milliseconds_since(locked_at);
	} while (step_goes_on(trim, waiters, held));
	UnlockRelation(trim->rel, AccessExclusiveLock);

	trim->result->lock_time += held;
	trim->result->longest_lock_time = Max(trim->result->longest_lock_time, held);

	/* Those whom we held up get the table for as long as we had it. */
	trim->rest = Min(held, fastdrop_trim_lock_time);
	if (waiters != WAITERS_READY)
		trim->rest /= REST_FRACTION;
}

/* Leave the table to others after a step, and start the clock on the wait for the next. */
static void
rest_before_step(Trim *trim)
{
	if (trim->result->steps > 0)
		probe("trim-after-step");
	if (trim->rest >= 1)
		pause_for((long) trim->rest);

	/* A cut flushes the WAL, so flush the backlog while nobody is kept waiting. */
	if (RelationNeedsWAL(trim->rel))
	{
		XLogRecPtr written = GetXLogWriteRecPtr();

		XLogFlush(Max(written, XactLastRecEnd));
	}
	set_phase(trim, PHASE_WAITING);
	probe("trim-before-lock");
	INSTR_TIME_SET_CURRENT(trim->waiting_since);
	trim->waiting = true;
}

/* The steps that a standby sees as one hold of the lock. */
static void
take_steps(Trim *trim)
{
	trim->standby_locked = false;
	while (!trim->done && !standby_is_due(trim))
	{
		if (!trim->waiting)
			rest_before_step(trim);
		if (!lock_when_free(trim))
			return;
		trim->waiting = false;
		cut_slices(trim);

		/* Otherwise the planner would apply the old density of rows to the new size. */
		compat_update_page_counts(trim->rel, trim->result->pages_after);
	}
}

/*
 * Run "work" in a subtransaction and roll that back, whatever happens.  Returns
 * its error, if any.  An error must not leave by itself: the server would abort
 * only the subtransaction, and it is in the middle of a commit.
 */
static ErrorData *
run_and_roll_back(void (*work)(Trim *), Trim *trim)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		work(trim);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	return error;
}

/*
 * Tell other sessions and standbys now what this transaction has written to
 * pg_class.  It was written in place and stays if we are cancelled, but older
 * minor releases would send the invalidations only at a commit.
 */
static void
announce_statistics(void)
{
	SharedInvalidationMessage *messages;
	bool init_file;
	int count;

	/* A subtransaction cannot begin work while some are unprocessed. */
	CommandCounterIncrement();
	count = xactGetCommittedInvalidationMessages(&messages, &init_file);
	if (count > 0)
	{
		if (XLogStandbyInfoActive())
			LogStandbyInvalidations(count, messages, init_file);
		if (init_file)
			RelationCacheInitFilePreInvalidate();
		SendSharedInvalidMessages(messages, count);
		if (init_file)
			RelationCacheInitFilePostInvalidate();
	}

	/* Our own copy must be current too, since the steps write most of it back. */
	AcceptInvalidationMessages();
}

/* The rollback discarded any such invalidations for the steps' page counts. */
static void
announce_page_counts(Relation rel)
{
	Relation catalog = RelationIdGetRelation(RelationRelationId);
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(RelationGetRelid(rel)));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", RelationGetRelid(rel));
	CacheInvalidateHeapTuple(catalog, tuple, NULL);
	ReleaseSysCache(tuple);
	RelationClose(catalog);
	announce_statistics();
}

/* Tell others what the steps did, once their subtransaction has been rolled back. */
static void
announce_steps(const Trim *trim)
{
	announce_page_counts(trim->rel);

	/* The standby stays locked until the rollback's record reaches it. */
	if (XLogStandbyInfoActive() && RelationNeedsWAL(trim->rel))
		XLogFlush(XactLastRecEnd);
}

static void
store_page_counts(Trim *trim)
{
	compat_update_page_counts(trim->rel, RelationGetNumberOfBlocks(trim->rel));
}

/*
 * Raise the error that ended the steps, after putting pg_class right if that
 * takes no waiting.  A cancel or a timeout comes only once, and it may have come
 * in the wait for that very catalog, so no wait may follow it.  What cannot be
 * done now is left to the next VACUUM or ANALYZE.
 */
static void
fail_after_steps(Trim *trim, ErrorData *error)
{
	MemoryContext memory = CurrentMemoryContext;

	PG_TRY();
	{
		(void) set_config_option("lock_timeout", "1ms", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_LOCAL, true, 0, false);

		/* A cancel can come between a cut and the end of its step. */
		if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
			(void) run_and_roll_back(store_page_counts, trim);
		announce_steps(trim);
	}
	PG_CATCH();
	{
		/* The first error aborts the transaction just as well, and is the one to report. */
		MemoryContextSwitchTo(memory);
		FlushErrorState();
	}
	PG_END_TRY();
	ReThrowError(error);
}

/* Take steps until the tail is gone or there is a reason to stop. */
static void
cut_tail(Trim *trim)
{
	probe("trim-after-scan");
	while (!trim->done)
	{
		ErrorData *error = run_and_roll_back(take_steps, trim);

		if (error != NULL && trim->standby_locked)
			fail_after_steps(trim, error);
		else if (error != NULL)
			ReThrowError(error);
		else if (trim->standby_locked)
			announce_steps(trim);
	}
	probe("trim-after-step");
}

static bool
tail_is_worthwhile(const Trim *trim)
{
	BlockNumber pages = tail_length(&trim->tail);

	return pages > 0 &&
		   (!trim->options->in_vacuum || trim->tail.start <= trim->options->skipped_to ||
			pages >= skips_worthwhile_pages(trim->tail.scanned_end));
}

static void
scan(Trim *trim)
{
	tail_find(&trim->tail, &trim->progress);
}

static void
find_and_cut(Trim *trim)
{
	ErrorData *error;

	announce_statistics();
	tail_begin(&trim->tail, trim->rel);
	trim->progress.pages_total = trim->tail.scanned_end;
	set_phase(trim, PHASE_SCANNING);
	if (!trim->options->in_vacuum)
		compat_start_cost_delay();
	error = run_and_roll_back(scan, trim);

	/* The server does not go through a tail that is too short, so it may not meet this damage. */
	if (error != NULL && error->sqlerrcode == ERRCODE_DATA_CORRUPTED && trim->options->in_vacuum &&
		!tail_is_worthwhile(trim))
		tally_fallback(&trim->tally, REASON_DAMAGED_TAIL);
	else if (error != NULL)
		ReThrowError(error);

	trim->result->pages_before = trim->result->pages_after = trim->tail.scanned_end;
	trim->result->empty_pages = tail_length(&trim->tail);
	if (tail_is_worthwhile(trim))
		cut_tail(trim);
	tail_end(&trim->tail);
}

/* This also runs on an error and when the process is terminated. */
static void
finish(int code, Datum arg)
{
	const Trim *trim = (const Trim *) DatumGetPointer(arg);

	if (!trim->options->in_vacuum)
		VacuumCostActive = false;
	progress_clear();
}

/*
 * Trim a plain heap.  The caller holds its ShareUpdateExclusiveLock, at the top
 * level of a transaction that is marked as a VACUUM's and has no snapshot.
 */
void
trim_heap(Relation rel, const TrimOptions *options, TrimResult *result)
{
	Trim trim = {
		.rel = rel,
		.options = options,
		.result = result,
		.progress = {.relid = RelationGetRelid(rel)},
		.slice_blocks = FIRST_SLICE_BLOCKS,
	};
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);

	Assert(CheckRelationLockedByMe(rel, ShareUpdateExclusiveLock, false));
	Assert((MyProc->statusFlags & PROC_IN_VACUUM) != 0);
	Assert(!IsSubTransaction());

	*result = (TrimResult){.pages_before = nblocks, .pages_after = nblocks};
	tally_begin(&trim.tally);
	if (nblocks > 0 && tail_page_is_empty(rel, nblocks - 1))
	{
		PG_ENSURE_ERROR_CLEANUP(finish, PointerGetDatum(&trim));
		find_and_cut(&trim);
		PG_END_ENSURE_ERROR_CLEANUP(finish, PointerGetDatum(&trim));
		finish(0, PointerGetDatum(&trim));
	}

	if (trim.progress.pages_trimmed > 0)
		trim.tally.counts.relations++;
	else
		trim.tally.counts.skipped++;
	tally_publish(&trim.tally, options->path);
}

/* In an ereport(), add a detail on how long a trim held the exclusive lock, if it did. */
int
trim_errdetail_locks(const TrimResult *result)
{
	if (result->steps == 0)
		return 0;
	return errdetail_plural("Locked for %.1f ms, at most %.1f ms at a time, in %d step.",
							"Locked for %.1f ms, at most %.1f ms at a time, in %d steps.",
							result->steps, result->lock_time, result->longest_lock_time,
							result->steps);
}
