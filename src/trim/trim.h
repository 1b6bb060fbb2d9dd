/*
 * trim.h
 *		Giving back one heap's empty tail, in short steps.
 */
#ifndef FASTDROP_TRIM_H
#define FASTDROP_TRIM_H

#include "compat/vacuum.h"

/* How hard to try for the ShareUpdateExclusiveLock.  The exclusive lock is never queued for. */
typedef enum TrimPatience
{
	PATIENCE_NONE,
	PATIENCE_IF_TAIL, /* queue, unless the relation plainly has no empty tail */
	PATIENCE_QUEUE
} TrimPatience;

typedef struct TrimOptions
{
	TrimPatience patience;
	bool obey_vacuum_truncate; /* the storage parameter and the setting */
	bool only_if_worthwhile;   /* by VACUUM's thresholds */
	void (*next_transaction)(void);
} TrimOptions;

typedef struct TrimResult
{
	bool found; /* did we get to look at the relation? */
	NameData name;
	BlockNumber pages_before;
	BlockNumber pages_after;
	int steps;
	double lock_time; /* milliseconds */
	double longest_lock_time;
	const char *stop_reason; /* NULL if the whole tail is gone */
} TrimResult;

extern void trim_relation(Oid relid, Oid rights_relid, const TrimOptions *options,
						  TrimResult *result);

#endif /* FASTDROP_TRIM_H */
