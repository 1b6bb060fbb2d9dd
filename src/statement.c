/*
 * statement.c
 *		Reading from a utility statement's parse tree what the paths need to know.
 *
 * Whatever is not certain stays at the value that leaves the work to the server.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "statement.h"

static void
expect_table(Statement *statement, const RangeVar *name, OnCommitAction action)
{
	namestrcpy(&statement->new_table, name->relname);
	statement->on_commit = action;
}

/*
 * Note the table that a statement names, but only where the server hands that
 * very clause to DefineRelation().  Any other table's action stays unknown.
 */
static void
expect_named_table(Statement *statement, const Node *node)
{
	const Query *explained =
		IsA(node, ExplainStmt) ? (const Query *) ((const ExplainStmt *) node)->query : NULL;

	if (explained != NULL && IsA(explained, Query) && explained->utilityStmt != NULL)
		node = explained->utilityStmt;

	if (IsA(node, CreateStmt))
		expect_table(statement, ((const CreateStmt *) node)->relation,
					 ((const CreateStmt *) node)->oncommit);
	else if (IsA(node, CreateTableAsStmt))
	{
		const CreateTableAsStmt *stmt = (const CreateTableAsStmt *) node;
		const Query *source = (const Query *) stmt->query;

		/* Under EXPLAIN, a prepared SELECT INTO replaces the clause with its own. */
		if (explained == NULL || (IsA(source, Query) && source->commandType == CMD_SELECT))
			expect_table(statement, stmt->into->rel, stmt->into->onCommit);
	}
}

/* Fill in a Statement from its parse tree.  It runs as a part of "outer". */
void
statement_describe(Statement *statement, const Node *node, const Statement *outer)
{
	*statement = (Statement){
		.inside_alter_table = outer->inside_alter_table || IsA(node, AlterTableStmt) ||
							  IsA(node, AlterTableMoveAllStmt),
		.is_truncate = IsA(node, TruncateStmt),
	};

	/* A procedure or DO block drops nothing itself, but it can commit. */
	statement->drops_are_final =
		!statement->inside_alter_table &&
		(IsA(node, DropStmt) || IsA(node, DiscardStmt) || IsA(node, CallStmt) || IsA(node, DoStmt));

	expect_named_table(statement, node);
}
