/*
 * backlog.h
 *		The files that have been set aside and are still to be freed.
 */
#ifndef FASTDROP_DEFERRED_BACKLOG_H
#define FASTDROP_DEFERRED_BACKLOG_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "deferred/deferred.h"

/* What is left of one dropped relation. */
typedef struct Remains
{
	Dropped dropped;
	int64 bytes;
	List *paths;
} Remains;

static inline bool
same_drop(const Dropped *a, const Dropped *b)
{
	return a->at == b->at && RelFileLocatorEquals(a->locator, b->locator);
}

extern void backlog_shmem_request(void);
extern void backlog_shmem_init(void);

/* For the process that adds files. */
extern bool backlog_begin_adding(const Dropped *dropped);
extern void backlog_path(char *path, const Dropped *dropped, ForkNumber fork, BlockNumber segment);
extern void backlog_end_adding(void);

/* For those who free them, or report on them. */
extern List *backlog_list(Oid tablespace);
extern uint64 backlog_additions(void);
extern int64 backlog_shrink(Remains *remains, int64 limit);
extern void backlog_set_current(const Dropped *dropped);
extern Dropped backlog_current(void);

#endif /* FASTDROP_DEFERRED_BACKLOG_H */
