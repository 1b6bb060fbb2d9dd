/*
 * ways.h
 *		The ways of choosing, other than a list.  Each adds to a Choice.
 */
#ifndef WAYS_H
#define WAYS_H

#include "choose/choose.h"

/* patterns.c */
extern void choose_by_patterns(PGconn *conn, Choice *choice);
extern void choose_exclusions(PGconn *conn, Choice *choice);
extern void check_patterns_matched(const ChoiceSettings *settings);

/* query.c */
extern void choose_by_query(PGconn *conn, Choice *choice);

/* partitions.c */
extern void choose_old_partitions(PGconn *conn, Choice *choice);
extern void limit_old_partitions(Choice *choice);
extern void check_parents_found(const ChoiceSettings *settings);

#endif /* WAYS_H */
