/*
 * shared.c
 *		Discarding pages from the shared buffer pool.
 *
 * The caller guarantees that nobody can load a doomed page or wants its
 * contents.  Others may still pin one for a moment, to write it out or to
 * reuse its buffer, so we follow the locking protocol of InvalidateBuffer().
 *
 * Nothing here allocates memory or raises an error.
 */
#include "postgres.h"

#include "access/xlogutils.h"

#include "buffers/internal.h"
#include "probe.h"

/* How many blocks past the end of a fork we look at even where no extension can have failed. */
#define FEWEST_PROBES 4

/*
 * A pin with no I/O behind it is normally gone within microseconds, but it may
 * be a cursor's, or our own, which we cannot tell.  So a batch gives up after
 * about a second in all.
 */
#define PIN_WAIT_MICROSECONDS 200
#define PIN_WAIT_LIMIT 5000

/*
 * Is the shared pool laid out as our headers say?  The position of the mapping
 * locks and the size of a descriptor are compiled in, and on a server built
 * differently we would take the wrong lock unawares.
 */
bool
discard_layout_is_known(void)
{
	const LWLockPadded *locks = &MainLWLockArray[BUFFER_MAPPING_LWLOCK_OFFSET];

	for (int i = -1; i <= NUM_BUFFER_PARTITIONS; i++)
	{
		const char *name = GetLWLockIdentifier(PG_WAIT_LWLOCK, locks[i].lock.tranche);
		bool expected = i >= 0 && i < NUM_BUFFER_PARTITIONS;

		if ((name != NULL && strcmp(name, "BufferMapping") == 0) != expected)
			return false;
	}
	return GetBufferDescriptor(1)->buf_id == 1 &&
		   GetBufferDescriptor(NBuffers - 1)->buf_id == NBuffers - 1;
}

/* The index of the buffer that holds a page, or -1. */
static int
find_buffer(BufferTag *tag)
{
	uint32 hash = BufTableHashCode(tag);
	LWLock *partition = BufMappingPartitionLock(hash);
	int index;

	LWLockAcquire(partition, LW_SHARED);
	index = BufTableLookup(tag, hash);
	LWLockRelease(partition);
	return index;
}

static bool
io_in_progress(BufferDesc *desc)
{
	BufferState state = LockBufHdr(desc);

	compat_unlock_header(desc, state, 0, 0);
	return (state & BM_IO_IN_PROGRESS) != 0;
}

/* Wait out a read or write of the buffer, like WaitIO(). */
void
shared_wait_for_io(BufferDesc *desc)
{
	ConditionVariable *done = BufferDescriptorGetIOCV(desc);

	for (;;)
	{
		/* In the loop, because waiting for asynchronous I/O can cancel it. */
		ConditionVariablePrepareToSleep(done);
		if (!io_in_progress(desc))
			break;
		if (!compat_wait_for_async_io(desc, false))
			ConditionVariableSleep(done, WAIT_EVENT_BUFFER_IO);
	}
	ConditionVariableCancelSleep();
}

/*
 * Empty the buffer if it still holds the page, unless it is pinned or has one of
 * the flags in "spare".  This waits for nobody's pin or I/O.
 */
Invalidation
shared_try_invalidate(BufferDesc *desc, BufferTag *tag, BufferState spare)
{
	uint32 hash = BufTableHashCode(tag);
	LWLock *partition = BufMappingPartitionLock(hash);
	BufferState state;
	Invalidation result = BUFFER_EMPTIED;

	LWLockAcquire(partition, LW_EXCLUSIVE);
	state = LockBufHdr(desc);
	if (!BufferTagsEqual(&desc->tag, tag))
		result = BUFFER_REUSED;
	else if (BUF_STATE_GET_REFCOUNT(state) != 0 || (state & spare) != 0)
		result = BUFFER_BUSY;
	if (result != BUFFER_EMPTIED)
	{
		compat_unlock_header(desc, state, 0, 0);
		LWLockRelease(partition);
		return result;
	}

	ClearBufferTag(&desc->tag);
	compat_unlock_header(desc, state, 0, BUF_FLAG_MASK | BUF_USAGECOUNT_MASK);
	if (state & BM_TAG_VALID)
		BufTableDelete(tag, hash);
	LWLockRelease(partition);

	compat_free_buffer(desc);
	return BUFFER_EMPTIED;
}

static bool
invalidate(DiscardBatch *batch, int index, BufferTag *tag)
{
	BufferDesc *desc = GetBufferDescriptor(index);
	Invalidation result;

	while ((result = shared_try_invalidate(desc, tag, 0)) == BUFFER_BUSY)
	{
		probe("discard-buffer-busy");
		if (++batch->waits > PIN_WAIT_LIMIT)
			return false;
		if (io_in_progress(desc))
			shared_wait_for_io(desc);
		else
			pg_usleep(PIN_WAIT_MICROSECONDS);
	}
	if (result == BUFFER_EMPTIED)
		batch->discarded++;
	return true;
}

/* Visit every buffer that holds a doomed page below the end of its file. */
static bool
look_up_all(DiscardBatch *batch, DescriptorVisitor visit)
{
	for (int i = 0; i < batch->nrels; i++)
	{
		const PageRanges *rel = &batch->rels[i];

		for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
		{
			for (BlockNumber block = rel->first[fork]; block < range_end(rel, fork); block++)
			{
				BufferTag tag;
				int index;

				InitBufferTag(&tag, &rel->locator, fork, block);
				index = find_buffer(&tag);
				if (index >= 0 && !visit(batch, index, &tag))
					return false;
			}
		}
	}
	return true;
}

/*
 * Probe every block past the end of a fork that a failed extension can have
 * tagged.  A miss ends nothing, since the clock sweep takes such tags in any order.
 */
PastEnd
shared_look_past_end(const PageRanges *rel, ForkNumber fork)
{
	/* A fork gets its file before it is extended, and in replay a failure ends the server. */
	bool may_have_failed = BlockNumberIsValid(rel->end[fork]) && !InRecovery;
	BlockNumber probes = Max(may_have_failed ? LARGEST_EXTENSION : 0, FEWEST_PROBES);
	BlockNumber end = range_end(rel, fork);
	PastEnd found = PAST_END_NOTHING;

	for (BlockNumber i = 0; i < probes && i <= MaxBlockNumber - end; i++)
	{
		BufferTag tag;
		int index;

		InitBufferTag(&tag, &rel->locator, fork, end + i);
		index = find_buffer(&tag);
		if (index < 0)
			continue;
		if ((compat_buffer_state(GetBufferDescriptor(index)) & BM_VALID) != 0)
			return PAST_END_PAGE;
		found = PAST_END_TAG;
	}
	return found;
}

/* Discard a prepared batch from the shared pool, by the method chosen for it. */
const char *
shared_discard(DiscardBatch *batch)
{
	bool done = batch->by_lookup ? look_up_all(batch, invalidate)
								 : pass_run(batch, shared_pool(), invalidate);

	return done ? NULL : REASON_PINNED;
}

static bool
count_buffer(DiscardBatch *batch, int index, BufferTag *tag)
{
	batch->discarded++;
	return true;
}

/* How many of a sized batch's pages are in the shared pool? */
int64
discard_count_cached(const DiscardBatch *batch)
{
	DiscardBatch counter = {.rels = batch->rels, .nrels = batch->nrels};

	Assert(batch->sized && !batch->local);

	(void) look_up_all(&counter, count_buffer);
	return counter.discarded;
}

/*
 * Does anyone have a pin on what may be a sequence in this sized batch?  Only a
 * sequence loses its file under a lock that lets readers stay, and it has one block.
 */
bool
discard_would_meet_reader(const DiscardBatch *batch)
{
	Assert(batch->sized && !batch->local);

	for (int i = 0; i < batch->nrels; i++)
	{
		BufferTag tag;
		int index;

		if (batch->rels[i].end[MAIN_FORKNUM] != 1)
			continue;
		InitBufferTag(&tag, &batch->rels[i].locator, MAIN_FORKNUM, 0);
		index = find_buffer(&tag);
		if (index >= 0 &&
			BUF_STATE_GET_REFCOUNT(compat_buffer_state(GetBufferDescriptor(index))) != 0)
			return true;
	}
	return false;
}
