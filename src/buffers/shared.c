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

#include "buffers/internal.h"
#include "probe.h"

/*
 * How many blocks past the end of a fork we look at.  No healthy relation has
 * a valid page there; one shows that the file was shortened or removed behind
 * the server's back, and that its size is no bound on what is cached.
 */
#define BLOCKS_PROBED_PAST_END 4

/*
 * A pin with no I/O behind it is normally gone within microseconds, but it may
 * be our own, which we cannot tell.  So give up after about a second.
 */
#define PIN_WAIT_MICROSECONDS 200
#define PIN_WAIT_LIMIT 5000

/*
 * The position of the mapping locks and the size of a descriptor are compiled
 * in.  On a server built differently we would take the wrong lock unawares.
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
static void
wait_for_io(BufferDesc *desc)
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

/* Empty the buffer if it still holds the page.  Returns false if it is pinned. */
static bool
try_invalidate(DiscardBatch *batch, BufferDesc *desc, BufferTag *tag)
{
	uint32 hash = BufTableHashCode(tag);
	LWLock *partition = BufMappingPartitionLock(hash);
	BufferState state;
	bool holds_page;

	LWLockAcquire(partition, LW_EXCLUSIVE);
	state = LockBufHdr(desc);
	holds_page = BufferTagsEqual(&desc->tag, tag);
	if (!holds_page || BUF_STATE_GET_REFCOUNT(state) != 0)
	{
		compat_unlock_header(desc, state, 0, 0);
		LWLockRelease(partition);
		return !holds_page;
	}

	ClearBufferTag(&desc->tag);
	compat_unlock_header(desc, state, 0, BUF_FLAG_MASK | BUF_USAGECOUNT_MASK);
	if (state & BM_TAG_VALID)
		BufTableDelete(tag, hash);
	LWLockRelease(partition);

	compat_free_buffer(desc);
	batch->discarded++;
	return true;
}

static bool
invalidate(DiscardBatch *batch, int index, BufferTag *tag)
{
	BufferDesc *desc = GetBufferDescriptor(index);
	int waits = 0;

	while (!try_invalidate(batch, desc, tag))
	{
		probe("discard-buffer-busy");
		if (io_in_progress(desc))
			wait_for_io(desc);
		else if (++waits > PIN_WAIT_LIMIT)
			return false;
		else
			pg_usleep(PIN_WAIT_MICROSECONDS);
	}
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

bool
shared_has_page_past_end(const PageRanges *rel, ForkNumber fork)
{
	for (BlockNumber i = 0; i < BLOCKS_PROBED_PAST_END; i++)
	{
		BufferTag tag;
		int index;

		if (i > MaxBlockNumber - range_end(rel, fork))
			break;
		InitBufferTag(&tag, &rel->locator, fork, range_end(rel, fork) + i);
		index = find_buffer(&tag);

		/* A failed extension leaves tags without pages, which are never written. */
		if (index >= 0 && (compat_buffer_state(GetBufferDescriptor(index)) & BM_VALID) != 0)
			return true;
	}
	return false;
}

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

	(void) look_up_all(&counter, count_buffer);
	return counter.discarded;
}
