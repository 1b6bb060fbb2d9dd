/*
 * empty_kept.h
 *		The tables that kept their files in a TRUNCATE of this transaction.
 */
#ifndef FASTDROP_PATHS_EMPTY_KEPT_H
#define FASTDROP_PATHS_EMPTY_KEPT_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

extern void kept_install(void);
extern void kept_remember(Relation table);
extern bool kept_at_this_level(Relation table);
extern const List *kept_set_open_tables(const List *tables);

extern void kept_before_utility(const Node *statement);
extern void kept_before_emptying_in_place(Relation table);
extern void kept_renew_all(bool only_permanent);

#endif /* FASTDROP_PATHS_EMPTY_KEPT_H */
