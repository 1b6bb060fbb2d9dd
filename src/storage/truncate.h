/*
 * truncate.h
 *		Shortening relations in place.
 */
#ifndef FASTDROP_TRUNCATE_H
#define FASTDROP_TRUNCATE_H

#include "access/tableam.h"

#include "compat/files.h"
#include "stats.h"

#define REASON_NOT_HEAP "a table uses another access method"

extern void truncate_relation(Relation rel, BlockNumber nblocks, Tally *tally);
extern void truncate_table(Relation table, bool toast_is_sound, Tally *tally);

/* Other table access methods lay out and truncate their storage in their own way. */
static inline bool
is_plain_heap(Relation rel)
{
	return rel->rd_tableam == GetHeapamTableAmRoutine();
}

#endif /* FASTDROP_TRUNCATE_H */
