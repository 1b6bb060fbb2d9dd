/*
 * truncate.h
 *		Shortening relations in place.
 */
#ifndef FASTDROP_TRUNCATE_H
#define FASTDROP_TRUNCATE_H

#include "compat/files.h"
#include "stats.h"
#include "storage/vacant.h"

#define REASON_NOT_HEAP "a table uses another access method"

extern void truncate_relation(Relation rel, BlockNumber nblocks, Tally *tally);
extern void truncate_table(Relation table, bool toast_is_sound, Tally *tally);
extern bool truncate_would_keep_estimates(Relation rel, BlockNumber nblocks);

#endif /* FASTDROP_TRUNCATE_H */
