/*
 * temp.h
 *		This session's temporary relations: their files, and ON COMMIT DELETE ROWS.
 */
#ifndef FASTDROP_TEMP_H
#define FASTDROP_TEMP_H

#include "utils/relcache.h"

#include "statement.h"

/* drop.c */
extern void temp_drop_note_create(Relation rel);
extern void temp_drop_note_drop(Oid relid);
extern void temp_drop_note_truncate(Oid relid, Statement *statement);
extern void temp_drop_after_truncate(Statement *statement);
extern void temp_drop_forget_since(SubTransactionId subid);
extern void temp_drop_finish_pending(void);

/* on_commit.c */
extern void on_commit_distrust_all(void);
extern void on_commit_note_create(Relation rel);
extern void on_commit_note_alter(Oid relid);
extern void on_commit_note_drop(Oid relid);
extern void on_commit_before_vacuum(void);
extern void on_commit_empty_tables(void);

/* tables.c */
extern void temp_tables_note_create(Relation table, Statement *statement);
extern void temp_tables_note_drop(Oid relid);
extern void temp_tables_undo_since(SubTransactionId subid);
extern void temp_tables_confirm(void);

#endif /* FASTDROP_TEMP_H */
