/*
 * paths.h
 *		The places where we take work over from the server, as the hooks see them.
 */
#ifndef FASTDROP_PATHS_H
#define FASTDROP_PATHS_H

#include "nodes/parsenodes.h"
#include "tcop/utility.h"

#include "compat/files.h"

#define REASON_NOT_FIRST "pg_fastdrop is not first in shared_preload_libraries"
#define REASON_LONG_LIST "too many files are pending to take them over one by one"

/* The arguments of ProcessUtility(). */
typedef struct UtilityCall
{
	PlannedStmt *pstmt;
	const char *query;
	bool read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo params;
	QueryEnvironment *environment;
	DestReceiver *dest;
	QueryCompletion *completion;
} UtilityCall;

/*
 * What the object access hook needs to know about the innermost utility
 * statement.  It holds no pointer into the parse tree, because a session that
 * is terminated in mid-statement drops its temporary tables after freeing that.
 */
typedef struct Statement
{
	bool drops_are_final; /* does a dropped relation's file surely go with it? */
	bool inside_alter_table;
	NameData new_table; /* the table that it has yet to create, or "" */
	OnCommitAction on_commit;
	bool may_replace_files; /* is the server running a TRUNCATE? */
	Oid last_truncated;		/* the table that it announced last */
	List *truncating;		/* temp_drop.c's notes on the files that TRUNCATE may replace */
} Statement;

/* hooks.c */
extern void hooks_install(void);

/* drop.c */
extern void drop_note_scheduled(int entries);
extern int64 drop_list_length(void);
extern void drop_start_subxact(void);
extern void drop_forget_level(void);
extern void drop_finish_pending(bool is_commit, bool may_have_temp_entries);

/* temp_drop.c */
extern void temp_drop_note_create(Relation rel);
extern void temp_drop_note_drop(Oid relid);
extern void temp_drop_note_truncate(Oid relid, Statement *statement);
extern void temp_drop_after_truncate(Statement *statement);
extern void temp_drop_forget_since(SubTransactionId subid);
extern void temp_drop_finish_pending(void);

/* on_commit.c */
extern void on_commit_note_create(Relation table, Statement *statement);
extern void on_commit_note_drop(Oid relid);
extern void on_commit_distrust_all(void);
extern void on_commit_empty_tables(void);
extern void on_commit_undo_since(SubTransactionId subid);
extern void on_commit_confirm(void);

/* truncate.c */
extern bool truncate_in_place(const TruncateStmt *stmt);

/* vacuum.c */
extern bool vacuum_then_trim(const UtilityCall *call);

/* replay.c */
extern void replay_install(void);

#endif /* FASTDROP_PATHS_H */
