/*
 * shorten.h
 *		Shortening relations in place.
 */
#ifndef FASTDROP_RELFILE_SHORTEN_H
#define FASTDROP_RELFILE_SHORTEN_H

#include "compat/files.h"
#include "stats.h"
#include "relfile/vacant.h"

#define REASON_NOT_HEAP "a table uses another access method"

extern void truncate_relation(Relation rel, BlockNumber nblocks, Tally *tally);
extern void truncate_table(Relation table, bool toast_is_sound, Tally *tally);
extern bool truncate_would_keep_estimates(Relation rel, BlockNumber nblocks);

#endif /* FASTDROP_RELFILE_SHORTEN_H */
