/*
 * discard.c
 *		Choosing, by cost, how to discard a batch of pages.
 *
 * The invariant is that no buffer keeps the tag of a doomed block, even with no
 * page in it: the server would hand it, with its old flags, to the next file of
 * that number.  A pass finds every such tag.  Lookups find those below the end
 * of a file, so they are used only if there is none just past it; sweep.c sees
 * to any that lie further out.
 *
 * The work comes in two halves.  discard_prepare() may allocate and changes
 * nothing.  discard_run() is fit for a critical section.  Neither raises an
 * error, and after either fails the server's own pass can finish the job.
 */
#include "postgres.h"

#include "buffers/internal.h"

static Pool
batch_pool(const DiscardBatch *batch)
{
	return batch->local ? local_pool() : shared_pool();
}

/* Could lookups win by enough to be worth finding out the sizes of so many relations? */
bool
discard_sizes_would_pay(int nrels, bool local)
{
	return (int64) nrels * COST_SIZING < (local ? NLocBuffer : NBuffers);
}

/* The number of doomed blocks on disk in a sized batch. */
uint64
discard_block_count(const DiscardBatch *batch)
{
	uint64 blocks = 0;

	for (int i = 0; i < batch->nrels; i++)
	{
		const PageRanges *rel = &batch->rels[i];

		for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
		{
			if (rel->first[fork] < range_end(rel, fork))
				blocks += range_end(rel, fork) - rel->first[fork];
		}
	}
	return blocks;
}

/* The worst that lies past the end of any doomed fork in a sized batch. */
static PastEnd
look_past_ends(const DiscardBatch *batch)
{
	PastEnd worst = PAST_END_NOTHING;

	Assert(batch->sized);
	for (int i = 0; i < batch->nrels; i++)
	{
		const PageRanges *rel = &batch->rels[i];

		for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
		{
			PastEnd found;

			if (!BlockNumberIsValid(rel->first[fork]))
				continue;
			found = batch->local ? local_look_past_end(rel, fork) : shared_look_past_end(rel, fork);
			worst = Max(worst, found);
		}
	}
	return worst;
}

/* Look for signs that the sizes of a sized batch do not bound what is cached. */
const char *
discard_check_sizes(const DiscardBatch *batch)
{
	return look_past_ends(batch) == PAST_END_NOTHING ? NULL : REASON_PAST_END;
}

static bool
lookups_are_cheaper(const DiscardBatch *batch)
{
	uint64 cost = discard_block_count(batch) * COST_LOOKUP;

	/* The probe past the end of a local fork is always a miss. */
	if (batch->local)
		cost += (uint64) batch->nrels * COST_LOCAL_MISS;
	return cost < (uint64) batch_pool(batch).size;
}

/*
 * Choose between lookups and a pass, and get the memory for either.  Nothing is
 * discarded yet.  Call discard_release() whatever the result.
 */
const char *
discard_prepare(DiscardBatch *batch)
{
	PastEnd past_end;

	Assert(batch->nrels > 0 && batch->filter == NULL);
	Assert(CritSectionCount == 0);

	batch->discarded = 0;
	batch->waits = 0;
	batch->by_lookup =
		batch->sized && lookups_are_cheaper(batch) && (batch->local || !sweep_would_be_late(batch));
	if (!pass_prepare(batch))
		return REASON_NO_MEMORY;
	if (!batch->by_lookup)
		return NULL;

	past_end = look_past_ends(batch);
	batch->by_lookup = past_end == PAST_END_NOTHING;
	return past_end == PAST_END_PAGE ? REASON_PAST_END : NULL;
}

/* For fastdrop.verify: the plainest pass there is, sharing no loop with the one it checks. */
static bool
pages_are_left(const DiscardBatch *batch)
{
	Pool pool = batch_pool(batch);

	/* A local buffer may keep its tag; see compat_invalidate_local_buffer(). */
	BufferState in_use = batch->local ? BM_VALID | BM_DIRTY : BM_TAG_VALID;

	for (int index = 0; index < pool.size; index++)
	{
		BufferDesc *desc = pool_descriptor(pool, index);
		BufferTag tag = desc->tag;
		BufferState state;

		if (!pass_contains(batch, &tag))
			continue;
		if (batch->local)
			state = compat_buffer_state(desc);
		else
		{
			state = LockBufHdr(desc);
			tag = desc->tag;
			compat_unlock_header(desc, state, 0, 0);
		}
		if ((state & in_use) != 0 && pass_contains(batch, &tag))
		{
			ereport(WARNING,
					(errcode(ERRCODE_INTERNAL_ERROR),
					 errmsg("pg_fastdrop left behind block %u in fork %d of relation file %u",
							tag.blockNum, BufTagGetForkNum(&tag), BufTagGetRelNumber(&tag))));
			return true;
		}
	}
	return false;
}

/* Discard the pages of a prepared batch.  A failure may leave some of them discarded. */
const char *
discard_run(DiscardBatch *batch, Tally *tally)
{
	const char *doubt;

	Assert(batch->filter != NULL);
	Assert(!INTERRUPTS_CAN_BE_PROCESSED());

	doubt = batch->local ? local_discard(batch) : shared_discard(batch);
	tally->counts.buffers += batch->discarded;
	if (doubt != NULL)
		return doubt;
	if (fastdrop_verify && pages_are_left(batch))
		return REASON_LEFT_BEHIND;

	if (batch->by_lookup && !batch->local)
		discard_schedule_sweep(batch);
	if (batch->by_lookup)
		tally->counts.by_lookup++;
	else
		tally->counts.by_pass++;
	return NULL;
}

/*
 * Check a shared batch that the server has discarded.  It will not look again,
 * so whatever is left we take out ourselves.
 */
void
discard_verify_done(DiscardBatch *batch, Tally *tally)
{
	Assert(!batch->local);

	batch->sized = false;
	if (discard_prepare(batch) == NULL && pages_are_left(batch))
	{
		tally_fallback(tally, REASON_LEFT_BEHIND);
		(void) shared_discard(batch);
	}
}

/* Free what discard_prepare() allocated, if anything. */
void
discard_release(DiscardBatch *batch)
{
	if (batch->filter != NULL)
		pfree(batch->filter);
	batch->filter = NULL;
}
