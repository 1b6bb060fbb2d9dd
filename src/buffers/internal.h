/*
 * internal.h
 *		What the files of the buffers layer share with each other.
 */
#ifndef FASTDROP_BUFFERS_INTERNAL_H
#define FASTDROP_BUFFERS_INTERNAL_H

#include "buffers/buffers.h"
#include "compat/buffers.h"

/*
 * Costs, in units of one descriptor read by our pass.  They choose between
 * methods that are all correct, so being off by a factor of two costs little.
 *
 * "bench/run pass" times a lookup that misses against a descriptor, on a full
 * pool.  COST_LOOKUP is set below the ratio that it finds at 16GB, because a
 * page that is cached costs a pass the same cold probe when it is unmapped.
 * The other costs are estimates.
 */
#define COST_LOOKUP 64		 /* one probe of a mapping table */
#define COST_SIZING 3000	 /* four stat() calls, and the probes past the ends */
#define COST_LOCAL_MISS 2000 /* opening a file and advising the kernel */
#define COST_ZERO_PAGE 200	 /* clearing a page that is not in the processor's cache */

#define REASON_PINNED "a buffer stayed pinned"
#define REASON_PAST_END "a page is cached past the end of its file"

/* An array of descriptors. */
typedef struct Pool
{
	char *base;
	Size stride;
	int size;
} Pool;

/* Called for a descriptor whose tag, read without a lock, is in the batch.  False stops. */
typedef bool (*DescriptorVisitor)(DiscardBatch *batch, int index, BufferTag *tag);

static inline BufferDesc *
pool_descriptor(Pool pool, int index)
{
	return (BufferDesc *) (pool.base + index * pool.stride);
}

static inline Pool
shared_pool(void)
{
	return (Pool){(char *) BufferDescriptors, sizeof(BufferDescPadded), NBuffers};
}

static inline Pool
local_pool(void)
{
	return (Pool){(char *) LocalBufferDescriptors, sizeof(BufferDesc), NLocBuffer};
}

/* pass.c */
extern bool pass_prepare(DiscardBatch *batch);
extern bool pass_contains(const DiscardBatch *batch, const BufferTag *tag);
extern bool pass_run(DiscardBatch *batch, Pool pool, DescriptorVisitor visit);

/* shared.c */
extern bool shared_has_page_past_end(const PageRanges *rel, ForkNumber fork);
extern const char *shared_discard(DiscardBatch *batch);

/* local.c */
extern bool local_has_page_past_end(const PageRanges *rel, ForkNumber fork);
extern const char *local_discard(DiscardBatch *batch);

#endif /* FASTDROP_BUFFERS_INTERNAL_H */
