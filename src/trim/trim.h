/*
 * trim.h
 *		Giving back one heap's empty tail, in short steps.
 */
#ifndef FASTDROP_TRIM_H
#define FASTDROP_TRIM_H

#include "compat/vacuum.h"
#include "paths.h"

typedef struct TrimOptions
{
	FastPath path; /* whose counters get the work */

	/* Does the trim end a vacuum?  Then it keeps to VACUUM's thresholds and cost balance. */
	bool in_vacuum;
	BlockNumber skipped_to; /* what skips_forecast() said before that vacuum, or 0 */
} TrimOptions;

typedef struct TrimResult
{
	BlockNumber pages_before;
	BlockNumber pages_after;
	BlockNumber empty_pages; /* as the first pass found them */
	int steps;
	double lock_time; /* milliseconds */
	double longest_lock_time;
	const char *stop_reason; /* NULL unless the cutting ended early */
	bool locked_out;		 /* did it because we could not get the lock? */
} TrimResult;

extern void trim_heap(Relation rel, const TrimOptions *options, TrimResult *result);
extern int trim_errdetail_locks(const TrimResult *result);

#endif /* FASTDROP_TRIM_H */
