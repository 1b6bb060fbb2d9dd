/*
 * tail.h
 *		Finding a heap's empty tail without the exclusive lock.
 */
#ifndef FASTDROP_TAIL_H
#define FASTDROP_TAIL_H

#include "compat/vacuum.h"
#include "stats.h"
#include "trim/internal.h"

typedef struct Tail
{
	Relation rel;
	MemoryContext memory;
	BufferAccessStrategy ring;

	/* Blocks from start to scanned_end were empty when we read them. */
	BlockNumber start;
	BlockNumber scanned_end;

	/* Blocks from here on have been cut off or added since, and are strangers. */
	BlockNumber known_end;

	/* A bit for each block, counted back from scanned_end: will the map tell if it changes? */
	uint8 *trusted;
	Size trusted_size;
} Tail;

extern bool tail_page_is_empty(Relation rel, BlockNumber block);
extern void tail_begin(Tail *tail, Relation rel);
extern void tail_find(Tail *tail, TrimProgress *progress);
extern BlockNumber tail_recheck(const Tail *tail, BlockNumber end, BlockNumber goal,
								double milliseconds, bool *met_rows);
extern void tail_cut(Tail *tail, BlockNumber nblocks, Tally *tally);
extern void tail_end(Tail *tail);

static inline BlockNumber
tail_length(const Tail *tail)
{
	return tail->scanned_end - tail->start;
}

#endif /* FASTDROP_TAIL_H */
