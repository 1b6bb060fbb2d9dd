/*
 * local.c
 *		Discarding pages from this session's buffers for temporary relations.
 *
 * The only way into the server's mapping table is PrefetchLocalBuffer(), which
 * on a miss opens the file and raises an error if it cannot.  So we look up
 * only blocks in segments that the caller has just found it can open.  With
 * that, nothing here raises an error.
 */
#include "postgres.h"

#include "buffers/internal.h"

static SMgrRelation
open_storage(const PageRanges *rel)
{
	return smgropen(rel->locator, ProcNumberForTempRelations());
}

/* The index of the buffer that is tagged with a page, or -1. */
static int
find_buffer(SMgrRelation storage, ForkNumber fork, BlockNumber block)
{
	Buffer buffer = PrefetchLocalBuffer(storage, fork, block).recent_buffer;

	return buffer == InvalidBuffer ? -1 : -buffer - 1;
}

static BufferState
buffer_state(int index)
{
	return compat_buffer_state(&LocalBufferDescriptors[index]);
}

static bool
invalidate(DiscardBatch *batch, int index, BufferTag *tag)
{
	BufferState state;

	(void) compat_wait_for_async_io(&LocalBufferDescriptors[index], true);
	state = buffer_state(index);
	if ((state & BM_TAG_VALID) == 0)
		return true;
	if (LocalRefCount[index] != 0 || BUF_STATE_GET_REFCOUNT(state) != 0)
		return false;

	compat_invalidate_local_buffer(index);
	if (state & BM_VALID)
		batch->discarded++;
	return true;
}

/*
 * Probe the first block past the end of a fork.  Only a valid page counts here.
 * A failed extension leaves zeroes and no flag that a later file could inherit,
 * and before 18 our own discards leave tags in the same state.
 */
PastEnd
local_look_past_end(const PageRanges *rel, ForkNumber fork)
{
	BlockNumber end = rel->end[fork];
	int index;

	/* A miss in a segment that does not exist would be an error. */
	if (!BlockNumberIsValid(end) || (end > 0 && end % RELSEG_SIZE == 0))
		return PAST_END_NOTHING;
	index = find_buffer(open_storage(rel), fork, end);
	return index >= 0 && (buffer_state(index) & BM_VALID) != 0 ? PAST_END_PAGE : PAST_END_NOTHING;
}

/*
 * Discard by lookups.  Every miss makes the kernel read a page that is about to
 * go, so once the misses have cost as much as a pass we clear by_lookup and
 * stop.  Returns false on a pinned buffer.
 */
static bool
look_up_all(DiscardBatch *batch)
{
	int misses_left = NLocBuffer / COST_LOCAL_MISS + batch->nrels;

	for (int i = 0; i < batch->nrels; i++)
	{
		const PageRanges *rel = &batch->rels[i];
		SMgrRelation storage = open_storage(rel);

		for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
		{
			for (BlockNumber block = rel->first[fork]; block < range_end(rel, fork); block++)
			{
				int index = find_buffer(storage, fork, block);

				if (index >= 0 && !invalidate(batch, index, NULL))
					return false;
				if (index < 0 && --misses_left < 0)
				{
					batch->by_lookup = false;
					return true;
				}
			}
		}
	}
	return true;
}

/* Stop once clearing the pages seen so far would cost more than the server's passes. */
static bool
count_page_to_zero(DiscardBatch *batch, int index, BufferTag *tag)
{
	batch->discarded++;
	return batch->discarded * COST_ZERO_PAGE <= (int64) batch->nrels * NLocBuffer;
}

/* The server can unmap a page where we have to clear it, which wins when there are many. */
static bool
zeroing_costs_too_much(const DiscardBatch *batch)
{
	DiscardBatch counter = *batch;

	if (!LOCAL_DISCARD_ZEROES_PAGE)
		return false;
	if (batch->by_lookup)
		return discard_block_count(batch) * COST_ZERO_PAGE > (uint64) batch->nrels * NLocBuffer;
	counter.discarded = 0;
	return !pass_run(&counter, local_pool(), count_page_to_zero);
}

/* Discard a prepared batch from the local pool.  Lookups may give way to a pass. */
const char *
local_discard(DiscardBatch *batch)
{
	if (zeroing_costs_too_much(batch))
		return REASON_ZEROING;
	if (batch->by_lookup && !look_up_all(batch))
		return REASON_PINNED;
	if (!batch->by_lookup && !pass_run(batch, local_pool(), invalidate))
		return REASON_PINNED;
	return NULL;
}
