/*
 * missed.h
 *		Counting the work that we miss when the server runs a TRUNCATE.
 */
#ifndef FASTDROP_TRUNCATE_MISSED_H
#define FASTDROP_TRUNCATE_MISSED_H

#include "nodes/pg_list.h"

extern void missed_install(void);
extern void missed_expect(const char *why, const List *announced);

#endif /* FASTDROP_TRUNCATE_MISSED_H */
