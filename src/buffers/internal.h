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
#define COST_SIZING 3000	 /* four stat() calls, and a share of the probes past the ends */
#define COST_LOCAL_MISS 2000 /* opening a file and advising the kernel */
#define COST_ZERO_PAGE 200	 /* clearing a page that is not in the processor's cache */

#define REASON_LEFT_BEHIND "verification found pages left behind"
#define REASON_ZEROING "the server's pass costs less than clearing the pages"
#define REASON_PAST_END "a page is cached past the end of its file"

/* What lies in a pool just past the end of a fork, from best to worst. */
typedef enum PastEnd
{
	PAST_END_NOTHING,
	PAST_END_TAG, /* a tag with no page, left by an extension or a read that failed */
	PAST_END_PAGE /* a valid page: the file was shortened behind the server's back */
} PastEnd;

/* How an attempt to empty a shared buffer ended. */
typedef enum Invalidation
{
	BUFFER_EMPTIED,
	BUFFER_REUSED, /* it no longer held the page */
	BUFFER_BUSY
} Invalidation;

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
extern PastEnd shared_look_past_end(const PageRanges *rel, ForkNumber fork);
extern Invalidation shared_try_invalidate(BufferDesc *desc, BufferTag *tag, BufferState spare);
extern void shared_wait_for_io(BufferDesc *desc);
extern const char *shared_discard(DiscardBatch *batch);

/* sweep.c */
extern bool sweep_would_be_late(const DiscardBatch *batch);

/* local.c */
extern PastEnd local_look_past_end(const PageRanges *rel, ForkNumber fork);
extern const char *local_discard(DiscardBatch *batch);

#endif /* FASTDROP_BUFFERS_INTERNAL_H */
