/*
 * on_commit.h
 *		Emptying ON COMMIT DELETE ROWS tables.
 */
#ifndef FASTDROP_PATHS_ON_COMMIT_H
#define FASTDROP_PATHS_ON_COMMIT_H

#include "paths/statement.h"
#include "utils/relcache.h"

extern void on_commit_note_create(Relation table, Statement *statement);
extern void on_commit_note_drop(Oid relid);
extern void on_commit_distrust_all(void);
extern void on_commit_empty_tables(void);
extern void on_commit_undo_since(SubTransactionId subid);
extern void on_commit_confirm(void);

#endif /* FASTDROP_PATHS_ON_COMMIT_H */
