/*
 * empty.h
 *		Leaving alone the files of a TRUNCATE's tables and sequences that hold nothing.
 */
#ifndef FASTDROP_TRUNCATE_EMPTY_H
#define FASTDROP_TRUNCATE_EMPTY_H

#include "utils/relcache.h"

#include "relfile/renew.h"
#include "stats.h"

extern bool empty_keep_table(Relation table, bool in_place, RowWriter *rows, Tally *tally);
extern bool empty_keep_sequence(Oid relid, RowWriter *rows, Tally *tally);

#endif /* FASTDROP_TRUNCATE_EMPTY_H */
