/*
 * hooks.c
 *		The server's hooks and callbacks, routed to the paths.
 *
 * The paths keep their books whether or not they are switched on, since the
 * settings can change in the middle of a transaction.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_db_role_setting_d.h"
#include "catalog/pg_tablespace_d.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/resowner.h"

#include "buffers/buffers.h"
#include "compat/files.h"
#include "drop/drop.h"
#include "hooks.h"
#include "temp/temp.h"
#include "truncate/truncate.h"
#include "vacuum/vacuum.h"

/* TRUNCATE schedules an old and a new file for a table, a key, TOAST and its index. */
#define ENTRIES_PER_TRUNCATE 8

/* What has just been decided, and so which files are to go. */
typedef enum Outcome
{
	OUTCOME_NONE,
	OUTCOME_COMMIT,
	OUTCOME_ABORT,
	OUTCOME_SUBABORT
} Outcome;

static object_access_hook_type prev_object_access = NULL;
static ExecutorStart_hook_type prev_executor_start = NULL;

/* Outside any statement, drops come from ON COMMIT DROP or the end of the session. */
static Statement no_statement = {.drops_are_final = true};
static Statement *current_statement = &no_statement;

static Outcome outcome = OUTCOME_NONE;
static bool outcome_involves_temp = false;

/* Has a commit that used temporary objects begun?  on_commit.c clears the server's own flag. */
static bool committing_temp = false;

static bool
accessed_temp_objects(void)
{
	return (MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE) != 0;
}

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

static void
describe_statement(Statement *statement, const Node *node)
{
	*statement = (Statement){
		.inside_alter_table = current_statement->inside_alter_table || IsA(node, AlterTableStmt) ||
							  IsA(node, AlterTableMoveAllStmt),
		.is_truncate = IsA(node, TruncateStmt),
	};

	/* A procedure or DO block drops nothing itself, but it can commit. */
	statement->drops_are_final =
		!statement->inside_alter_table &&
		(IsA(node, DropStmt) || IsA(node, DiscardStmt) || IsA(node, CallStmt) || IsA(node, DoStmt));

	expect_named_table(statement, node);
}

static void
run_statement(const UtilityCall *call, Statement *statement)
{
	const Node *node = call->pstmt->utilityStmt;
	bool done = false;

	drop_database_guard(node);
	if (IsA(node, DropdbStmt))
		done = drop_database_statement(call);
	else if (IsA(node, TruncateStmt))
		done = truncate_statement(call, statement);
	else if (IsA(node, VacuumStmt))
	{
		if (((const VacuumStmt *) node)->is_vacuumcmd)
			on_commit_before_vacuum();
		done = vacuum_statement(call);
	}
	if (!done)
	{
		statement->left_to_server = true;
		utility_pass_on(call);
	}
	if (statement->is_truncate)
		temp_drop_after_truncate(statement);
}

static void
process_utility(PlannedStmt *pstmt, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *dest, QueryCompletion *completion)
{
	UtilityCall call = {pstmt,	query,		 read_only_tree, context,
						params, environment, dest,			 completion};
	Statement *outer = current_statement;
	Statement statement;

	/* BEGIN and COMMIT are by far the commonest, and create and drop nothing. */
	if (IsA(pstmt->utilityStmt, TransactionStmt))
	{
		utility_pass_on(&call);
		return;
	}

	discard_sweep_if_due();
	truncate_before_utility(&call);
	describe_statement(&statement, pstmt->utilityStmt);
	PG_TRY();
	{
		current_statement = &statement;
		run_statement(&call, &statement);
	}
	PG_FINALLY();
	{
		current_statement = outer;
	}
	PG_END_TRY();
}

static void
executor_start(QueryDesc *query, int flags)
{
	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		truncate_before_query(query);
	if (prev_executor_start != NULL)
		prev_executor_start(query, flags);
	else
		standard_ExecutorStart(query, flags);
}

static void
note_create(Oid relid)
{
	/* Its catalog rows are not visible yet, but its creator has it open. */
	Relation rel = RelationIdGetRelation(relid);

	if (rel == NULL)
		return;
	if (rel->rd_islocaltemp)
	{
		on_commit_note_create(rel);
		temp_drop_note_create(rel);
		temp_tables_note_create(rel, current_statement);
	}
	RelationClose(rel);
}

static void
object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (prev_object_access != NULL)
		prev_object_access(access, class_id, object_id, sub_id, arg);

	if (class_id == TableSpaceRelationId && access == OAT_DROP)
		drop_note_tablespace(object_id);
	if (class_id == DbRoleSettingRelationId && access == OAT_POST_ALTER)
		drop_database_forbid_change(object_id);
	if (class_id != RelationRelationId)
		return;
	if (access == OAT_POST_ALTER || access == OAT_TRUNCATE)
		on_commit_note_alter(object_id);

	/* With a sub-ID the object is a column. */
	if (sub_id != 0)
		return;

	if (access == OAT_POST_CREATE)
	{
		drop_note_scheduled(1);
		note_create(object_id);
	}
	else if (access == OAT_DROP)
	{
		drop_note_scheduled(1);
		on_commit_note_drop(object_id);
		temp_tables_note_drop(object_id);
		if (current_statement->drops_are_final)
			temp_drop_note_drop(object_id);
	}
	else if (access == OAT_TRUNCATE && current_statement->is_truncate)
	{
		if (current_statement->left_to_server)
			drop_note_scheduled(ENTRIES_PER_TRUNCATE);
		temp_drop_note_truncate(object_id, current_statement);
		truncate_note_table(object_id, current_statement);
	}
}

/* Without an XID nothing was dropped.  A CREATE that failed that early is left to the server. */
static void
decide(Outcome decided)
{
	outcome = TransactionIdIsValid(GetCurrentTransactionIdIfAny()) ? decided : OUTCOME_NONE;
	outcome_involves_temp = committing_temp || accessed_temp_objects();
}

static void
transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
	{
		drop_forget_tablespaces();
		drop_database_end_transaction(event == XACT_EVENT_COMMIT);
		truncate_end_transaction();
	}
	vacuum_transaction_event(event);

	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			committing_temp = accessed_temp_objects();
			if (committing_temp && event == XACT_EVENT_PRE_COMMIT)
				on_commit_empty_tables();
			break;

		case XACT_EVENT_COMMIT:
			temp_tables_confirm();
			decide(OUTCOME_COMMIT);
			committing_temp = false;
			break;

		case XACT_EVENT_ABORT:
			/* Either we or the server may have failed halfway through emptying a table. */
			if (committing_temp)
				on_commit_distrust_all();
			temp_tables_undo_since(TopSubTransactionId);
			temp_drop_forget_since(TopSubTransactionId);
			decide(OUTCOME_ABORT);
			committing_temp = false;
			break;

		case XACT_EVENT_PREPARE:
			drop_forget_level();
			break;

		default:
			break;
	}
}

static void
subtransaction_event(SubXactEvent event, SubTransactionId subid, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_START_SUB)
		drop_start_subxact();
	else if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		temp_tables_undo_since(subid);
		temp_drop_forget_since(subid);
		truncate_undo_since(subid);
		decide(OUTCOME_SUBABORT);
	}
}

/*
 * The last callback before smgrDoPendingDeletes().
 *
 * The server also calls it for portals, for child owners and at PREPARE, with
 * arguments that look the same, when no file may be removed.  So we act only
 * on an outcome that we were told of, for the transaction's own resource
 * owner, and only once.
 */
static void
release_resources(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *arg)
{
	Outcome decided = outcome;

	if (likely(decided == OUTCOME_NONE) || phase != RESOURCE_RELEASE_AFTER_LOCKS)
		return;
	if (CurrentResourceOwner !=
		(decided == OUTCOME_SUBABORT ? CurTransactionResourceOwner : TopTransactionResourceOwner))
		return;
	outcome = OUTCOME_NONE;

	if (decided == OUTCOME_COMMIT && outcome_involves_temp)
		temp_drop_finish_pending();
	drop_finish_pending(decided == OUTCOME_COMMIT, outcome_involves_temp);
	drop_forget_level();
}

/* Apart from the other hooks, since beside Citus it has to come later. */
void
hooks_install_utility(void)
{
	utility_join_chain(process_utility);
}

void
hooks_install(void)
{
	prev_object_access = object_access_hook;
	object_access_hook = object_access;
	prev_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = executor_start;

	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
	RegisterResourceReleaseCallback(release_resources, NULL);
}
