/*
 * on_commit.h
 *		Emptying ON COMMIT DELETE ROWS tables.
 */
#ifndef FASTDROP_TEMP_ON_COMMIT_H
#define FASTDROP_TEMP_ON_COMMIT_H

#include "utils/relcache.h"

extern void on_commit_distrust_all(void);
extern void on_commit_note_create(Relation rel);
extern void on_commit_note_alter(Oid relid);
extern void on_commit_note_drop(Oid relid);
extern void on_commit_before_vacuum(void);
extern void on_commit_empty_tables(void);

#endif /* FASTDROP_TEMP_ON_COMMIT_H */
