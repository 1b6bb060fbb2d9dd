/*
 * empty.h
 *		Leaving alone the files of a TRUNCATE's tables and sequences that hold nothing.
 */
#ifndef FASTDROP_PATHS_EMPTY_H
#define FASTDROP_PATHS_EMPTY_H

#include "utils/relcache.h"

#include "stats.h"

/* The OIDs of the relations that a statement has left as they were. */
typedef struct Untouched
{
	List *old;	 /* the server would have replaced their files */
	List *fresh; /* it would have emptied them in place */
} Untouched;

extern bool empty_keep_table(Relation table, bool in_place, Untouched *untouched, Tally *tally);
extern bool empty_keep_sequence(Oid relid, Untouched *untouched, Tally *tally);
extern void empty_finish(Untouched *untouched);

#endif /* FASTDROP_PATHS_EMPTY_H */
