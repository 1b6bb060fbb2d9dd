/*
 * truncate.h
 *		The TRUNCATE statement, and the empty tables that keep their files in it.
 */
#ifndef FASTDROP_TRUNCATE_H
#define FASTDROP_TRUNCATE_H

#include "executor/execdesc.h"

#include "statement.h"
#include "utility.h"

/* truncate.c */
extern bool truncate_statement(const UtilityCall *call, Statement *statement);

/* missed.c */
extern void truncate_note_table(Oid relid, Statement *statement);

/* watch.c */
extern void truncate_before_query(const QueryDesc *query);
extern void truncate_before_utility(UtilityCall *call);

/* kept.c */
extern void truncate_undo_since(SubTransactionId subid);
extern void truncate_end_transaction(void);

#endif /* FASTDROP_TRUNCATE_H */
