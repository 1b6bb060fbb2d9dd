/*
 * heap.h
 *		How much of a heap could be given back.
 */
#ifndef SPACE_HEAP_H
#define SPACE_HEAP_H

#include "cmd/space/pages.h"

typedef enum TailState
{
	TAIL_EMPTY,		/* VACUUM has emptied it */
	TAIL_UNCERTAIN, /* it may hold dead rows */
	TAIL_DEAD
} TailState;

/* Counts are in pages.  The heap is its tail, its spare pages and those that its rows need. */
typedef struct HeapEstimate
{
	Basis basis;
	int64 tail;
	TailState tail_state;
	int64 spare;	  /* what a rewrite would save, besides the tail */
	int64 dead;		  /* the part of "spare" that dead rows are known to take */
	bool dead_known;  /* the rest of it is known to be free */
	double live_rows; /* -1 if unknown */
} HeapEstimate;

extern HeapEstimate estimate_heap(const Survey *survey, Heap *heap, bool closely);

#endif /* SPACE_HEAP_H */
