/*
 * targets.h
 *		Finding, locking and checking what a TRUNCATE covers.
 */
#ifndef FASTDROP_TRUNCATE_TARGETS_H
#define FASTDROP_TRUNCATE_TARGETS_H

#include "nodes/parsenodes.h"
#include "utils/hsearch.h"

typedef struct TruncateTargets
{
	List
		*tables; /* open and locked, without duplicates, in the server's order; some are sketches */
	List *relids; /* the same, as OIDs */
	List *logged; /* the OIDs that logical decoding must hear of */
	HTAB *seen;
	bool has_foreign_table;
	bool has_triggers;
} TruncateTargets;

extern void truncate_targets_open(TruncateTargets *targets, const List *names);
extern void truncate_targets_follow_keys(TruncateTargets *targets, DropBehavior behavior);
extern List *truncate_targets_lock_sequences(const TruncateTargets *targets);
extern void truncate_targets_close(TruncateTargets *targets);

#endif /* FASTDROP_TRUNCATE_TARGETS_H */
