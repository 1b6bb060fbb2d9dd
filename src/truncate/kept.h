/*
 * kept.h
 *		The tables that kept their files in a TRUNCATE of this transaction.
 */
#ifndef FASTDROP_TRUNCATE_KEPT_H
#define FASTDROP_TRUNCATE_KEPT_H

#include "utils/relcache.h"

extern void kept_remember(Relation table);
extern bool kept_any(void);
extern bool kept_at_any_level(Relation table);
extern bool kept_at_this_level(Relation table);

extern void kept_renew(Oid relid);
extern void kept_renew_partitions(void);
extern void kept_renew_all(void);
extern void kept_before_emptying_in_place(Relation table);

extern void kept_forget_since(SubTransactionId subid);
extern void kept_forget_all(void);

#endif /* FASTDROP_TRUNCATE_KEPT_H */
