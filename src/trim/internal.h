/*
 * internal.h
 *		What the files of this folder share, and outsiders do not need.
 */
#ifndef FASTDROP_TRIM_INTERNAL_H
#define FASTDROP_TRIM_INTERNAL_H

#include "trim/trim.h"

/* skips.c */

extern BlockNumber skips_worthwhile_pages(BlockNumber nblocks);

/* locks.c */

typedef enum Waiters
{
	WAITERS_NONE,
	WAITERS_SHUT_OUT, /* none would get in if we gave up only the exclusive lock */
	WAITERS_READY
} Waiters;

extern Waiters locks_waiters(Relation rel);

/* progress.c */

typedef enum TrimPhase
{
	PHASE_SCANNING,
	PHASE_WAITING,
	PHASE_TRUNCATING
} TrimPhase;

typedef struct TrimProgress
{
	Oid relid; /* InvalidOid when the session is not trimming */
	TrimPhase phase;
	BlockNumber pages_total;
	BlockNumber pages_scanned;
	BlockNumber pages_trimmed;
	int steps;
} TrimProgress;

extern void progress_publish(const TrimProgress *progress);
extern void progress_clear(void);

#endif /* FASTDROP_TRIM_INTERNAL_H */
