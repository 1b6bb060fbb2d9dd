/*
 * running.h
 *		The TRUNCATE statements that are under way, and the tables that they have open.
 */
#ifndef FASTDROP_TRUNCATE_RUNNING_H
#define FASTDROP_TRUNCATE_RUNNING_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef struct RunningTruncate
{
	List *const *tables; /* the statement's list of Relations, which may still grow */
	const struct RunningTruncate *outer;
} RunningTruncate;

extern void running_push(RunningTruncate *statement);
extern void running_pop(void);
extern bool running_table_has_other_use(Relation table);
extern void running_fill_in_sketches(void);

#endif /* FASTDROP_TRUNCATE_RUNNING_H */
