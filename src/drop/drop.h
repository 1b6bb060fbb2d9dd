/*
 * drop.h
 *		Removing the files of dropped relations, at commit and in replay.
 */
#ifndef FASTDROP_DROP_H
#define FASTDROP_DROP_H

#include "compat/files.h"
#include "utility.h"

/* commit.c */

#define REASON_LONG_LIST "too many files are pending to take them over one by one"

extern void drop_note_scheduled(int entries);
extern int64 drop_list_length(void);
extern void drop_start_subxact(void);
extern void drop_forget_level(void);
extern void drop_finish_pending(bool is_commit, bool may_have_temp_entries);

/* database.c and database_guard.c */

extern bool drop_database_statement(const UtilityCall *call);
extern void drop_database_end_transaction(bool is_commit);
extern void drop_database_guard(const Node *node);
extern void drop_database_forbid_change(Oid oid);

/* replay.c */

extern void drop_redo_transaction(XLogReaderState *record, RedoFunction server_redo);

/* tablespace.c */

extern void drop_note_tablespace(Oid tablespace);
extern void drop_forget_tablespaces(void);
extern void drop_redo_tablespace(XLogReaderState *record, RedoFunction server_redo);

#endif /* FASTDROP_DROP_H */
