/*
 * walk.h
 *		Visits each position of an array at most once.
 */
#ifndef WALK_H
#define WALK_H

#include "util/vector.h"

/* Starting another walk costs nothing, however large the array. */
typedef struct Walk
{
	uint32 *seen_in; /* for each position, the last walk that saw it */
	uint32 number;
	Vector reached; /* in order, so it also serves as the queue */
} Walk;

static inline Walk
walk_create(uint32 positions)
{
	return (Walk){.seen_in = pg_malloc0(positions * sizeof(uint32))};
}

static inline void
walk_free(Walk *walk)
{
	pg_free(walk->seen_in);
	vector_free(&walk->reached);
}

static inline void
walk_start(Walk *walk)
{
	walk->reached.count = 0;
	walk->number++;
}

static inline bool
walk_has_seen(const Walk *walk, uint32 position)
{
	return walk->seen_in[position] == walk->number;
}

/* Is this the first sight of it? */
static inline bool
walk_see(Walk *walk, uint32 position)
{
	bool first = !walk_has_seen(walk, position);

	walk->seen_in[position] = walk->number;
	return first;
}

static inline void
walk_reach(Walk *walk, uint32 position)
{
	if (walk_see(walk, position))
		vector_push(&walk->reached, position);
}

#endif /* WALK_H */
