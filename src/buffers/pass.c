/*
 * pass.c
 *		One pass over a pool's descriptors for a whole batch.
 *
 * The work for each descriptor is one load and one bit test, however many
 * relations the batch holds.  Only a descriptor that passes the filter is looked
 * up in the batch's hash table.  That leaves the pass bound by memory bandwidth:
 * prefetching and reading several stretches at once measure no faster.
 *
 * Tags are read without a lock, as in DropRelationsAllBuffers().  Nobody can
 * load a doomed page any more, so a tag that changes under us is changing to
 * one that we do not want.  Visitors recheck what they are handed.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"

#include "buffers/internal.h"

/* At least 4kB of filter, with at most one bit in 64 set. */
#define MIN_FILTER_BITS 32768
#define FILTER_BITS_PER_RELATION 64
#define MAX_FILTER_BITS (1U << 26)

/* Build a batch's filter and hash table of relations.  Returns false if memory is short. */
bool
pass_prepare(DiscardBatch *batch)
{
	uint64 wanted_bits = Max((uint64) batch->nrels * FILTER_BITS_PER_RELATION, MIN_FILTER_BITS);
	uint32 nbits = pg_nextpower2_32((uint32) Min(wanted_bits, MAX_FILTER_BITS));
	uint32 nslots = pg_nextpower2_32((uint32) batch->nrels * 2);

	batch->filter = palloc_extended(nbits / BITS_PER_BYTE + nslots * sizeof(uint32),
									MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO);
	if (batch->filter == NULL)
		return false;
	batch->filter_mask = nbits - 1;
	batch->slots = (uint32 *) (batch->filter + nbits / 64);
	batch->slot_mask = nslots - 1;

	for (int i = 0; i < batch->nrels; i++)
	{
		RelFileNumber number = LocatorNumber(batch->rels[i].locator);
		uint32 bit = number & batch->filter_mask;
		uint32 slot = murmurhash32(number) & batch->slot_mask;

		batch->filter[bit / 64] |= UINT64CONST(1) << (bit % 64);
		while (batch->slots[slot] != 0)
			slot = (slot + 1) & batch->slot_mask;
		batch->slots[slot] = i + 1;
	}
	return true;
}

/* Is the page doomed?  The sizes play no part, so this holds whatever became of the files. */
bool
pass_contains(const DiscardBatch *batch, const BufferTag *tag)
{
	RelFileLocator locator = BufTagGetRelFileLocator(tag);
	ForkNumber fork = BufTagGetForkNum(tag);
	uint32 slot = murmurhash32(LocatorNumber(locator)) & batch->slot_mask;

	/* A tag caught in mid-change can hold the fork number of an unused buffer. */
	if (fork < 0 || fork > MAX_FORKNUM)
		return false;

	for (; batch->slots[slot] != 0; slot = (slot + 1) & batch->slot_mask)
	{
		const PageRanges *rel = &batch->rels[batch->slots[slot] - 1];

		if (RelFileLocatorEquals(rel->locator, locator))
			return BlockNumberIsValid(rel->first[fork]) && tag->blockNum >= rel->first[fork];
	}
	return false;
}

static pg_noinline bool
examine(DiscardBatch *batch, const BufferDesc *desc, int index, DescriptorVisitor visit)
{
	BufferTag tag = desc->tag;

	/* From here on, everyone must see the one copy that we test. */
	pg_compiler_barrier();
	return !pass_contains(batch, &tag) || visit(batch, index, &tag);
}

/* Visit every descriptor that holds a doomed page.  Returns false if the visitor stopped us. */
bool
pass_run(DiscardBatch *batch, Pool pool, DescriptorVisitor visit)
{
	const uint64 *filter = batch->filter;
	uint32 mask = batch->filter_mask;

	Assert(batch->filter != NULL);

	for (int index = 0; index < pool.size; index++)
	{
		const BufferDesc *desc = pool_descriptor(pool, index);
		uint32 bit = BufTagGetRelNumber(&desc->tag) & mask;

		if (unlikely((filter[bit / 64] >> (bit % 64)) & 1) && !examine(batch, desc, index, visit))
			return false;
	}
	return true;
}
