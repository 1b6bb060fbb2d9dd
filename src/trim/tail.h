/*
 * tail.h
 *		Finding a heap's empty tail without the exclusive lock.
 */
#ifndef FASTDROP_TAIL_H
#define FASTDROP_TAIL_H

#include "compat/vacuum.h"
#include "trim/progress.h"

typedef struct Tail
{
	/* Blocks from start to scanned_end were empty when we read them. */
	BlockNumber start;
	BlockNumber scanned_end;

	/* Blocks from here on have been cut off or added since, and are strangers. */
	BlockNumber known_end;

	/* A bit for each block, counted back from scanned_end: will the map tell if it changes? */
	uint8 *trusted;
	Size trusted_size;
} Tail;

extern bool tail_is_possible(Relation rel);
extern void tail_find(Tail *tail, Relation rel, BufferAccessStrategy ring, TrimProgress *progress);
extern BlockNumber tail_recheck(const Tail *tail, Relation rel, BufferAccessStrategy ring,
								BlockNumber end, BlockNumber goal, double milliseconds,
								bool *met_rows);

#endif /* FASTDROP_TAIL_H */
