/*
 * stats.h
 *		The counters behind fastdrop.stats.
 */
#ifndef FASTDROP_STATS_H
#define FASTDROP_STATS_H

#include "portability/instr_time.h"

#include "paths.h"

typedef struct Counters
{
	int64 relations;
	int64 skipped;
	int64 buffers;
	int64 by_lookup;
	int64 by_pass;
	int64 fallbacks;
} Counters;

/* What one piece of work did, gathered privately and published in one go. */
typedef struct Tally
{
	Counters counts;
	const char *fallback_reason;
	instr_time started;
} Tally;

extern Size stats_shmem_size(void);
extern void stats_shmem_init(void);

extern void tally_begin(Tally *tally);
extern void tally_fallback(Tally *tally, const char *reason);
extern void tally_publish(const Tally *tally, FastPath path);
extern void count_fallback(FastPath path, const char *reason);

static inline double
milliseconds_since(instr_time start)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	INSTR_TIME_SUBTRACT(now, start);
	return INSTR_TIME_GET_MILLISEC(now);
}

#endif /* FASTDROP_STATS_H */
