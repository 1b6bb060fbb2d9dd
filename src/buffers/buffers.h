/*
 * buffers.h
 *		Discarding the cached pages of a batch of relations, without writing them.
 *
 * This is all that the layers above see of the buffer pools.  A function that
 * returns a string returns NULL on success, and otherwise the reason why the
 * work must be left to the server.
 */
#ifndef FASTDROP_BUFFERS_H
#define FASTDROP_BUFFERS_H

#include "compat/files.h"
#include "stats.h"

#define NUM_FORKS (MAX_FORKNUM + 1)

#define REASON_NO_MEMORY "out of memory"
#define REASON_PINNED "a buffer stayed pinned"

/* One relation's doomed pages: in each fork, those from "first" on. */
typedef struct PageRanges
{
	RelFileLocator locator;
	BlockNumber first[NUM_FORKS]; /* InvalidBlockNumber keeps the whole fork */
	BlockNumber end[NUM_FORKS];	  /* size on disk; InvalidBlockNumber if there is no file */
} PageRanges;

typedef struct DiscardBatch
{
	/* Set by the caller. */
	PageRanges *rels;
	int nrels;
	bool local; /* this session's temporary relations? */
	bool sized; /* are the ends filled in? */

	/* Private to this layer. */
	bool by_lookup;
	int64 discarded;
	int waits;		/* for pinned buffers */
	uint64 *filter; /* a bit for each relation number, modulo its size */
	uint32 filter_mask;
	uint32 *slots; /* open-addressed table of indexes into rels, plus one */
	uint32 slot_mask;
} DiscardBatch;

/* A fork's size, counting one with no file as empty. */
static inline BlockNumber
range_end(const PageRanges *rel, ForkNumber fork)
{
	return BlockNumberIsValid(rel->end[fork]) ? rel->end[fork] : 0;
}

/* For start-up, and for the start of each utility statement. */
extern void discard_shmem_request(void);
extern void discard_shmem_init(void);
extern bool discard_layout_is_known(void);
extern void discard_sweep_if_due(void);

/* For drops and truncations. */
extern bool discard_sizes_would_pay(int nrels, bool local);
extern uint64 discard_block_count(const DiscardBatch *batch);
extern const char *discard_prepare(DiscardBatch *batch);
extern const char *discard_run(DiscardBatch *batch, Tally *tally);
extern void discard_release(DiscardBatch *batch);

/* For deferred drops, whose worker must not wait for a pin. */
extern bool discard_would_meet_reader(const DiscardBatch *batch);
extern void discard_or_abandon(RelFileLocator *locators, int count, Tally *tally);
extern bool discard_abandoned(void);

/* For replay, where the server does the discarding. */
extern const char *discard_check_sizes(const DiscardBatch *batch);
extern void discard_schedule_sweep(const DiscardBatch *batch);
extern int64 discard_count_cached(const DiscardBatch *batch);
extern void discard_verify_done(DiscardBatch *batch, Tally *tally);

#endif /* FASTDROP_BUFFERS_H */
