/*
 * statement.h
 *		What the hooks need to know about the innermost utility statement.
 */
#ifndef FASTDROP_STATEMENT_H
#define FASTDROP_STATEMENT_H

#include "nodes/parsenodes.h"

#include "paths.h"

/*
 * It holds no pointer into the parse tree, because a session that is terminated
 * in mid-statement drops its temporary tables after freeing that.
 */
typedef struct Statement
{
	bool drops_are_final;	 /* does a dropped relation's file surely go with it? */
	bool inside_alter_table; /* is it an ALTER TABLE, or part of one? */
	NameData new_table;		 /* the table that it creates, or "" */
	Oid created;			 /* that table, once it is made and if it is temporary */
	OnCommitAction on_commit;
	bool is_truncate;
	bool left_to_server;		/* has it been passed on? */
	Oid last_truncated;			/* the table that it announced last */
	List *truncating;			/* temp/drop.c's notes on the files that TRUNCATE may replace */
	const char *missed_because; /* why the server runs a TRUNCATE, if that counts as a fallback */
	bool missed_counted[NUM_PATHS];
} Statement;

extern void statement_describe(Statement *statement, const Node *node, const Statement *outer);

#endif /* FASTDROP_STATEMENT_H */
