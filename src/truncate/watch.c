/*
 * watch.c
 *		Watching for whatever needs the new files that a TRUNCATE did not make.
 *
 * A kept table gets them just before the transaction could tell the difference:
 *
 * - A query or COPY names the table, or writes to a partitioned one.  Reading
 *   counts, since a function that it calls may write, and then the table is open.
 * - A subtransaction starts.  Files that were made inside would go with its
 *   rollback, and the server's would not.
 * - Any utility statement runs, but for those known to be harmless.
 *
 * The server tells us of a subtransaction only from inside it.  So we look out
 * for SAVEPOINT and for PL/pgSQL's blocks with handlers, and say when there may
 * be others.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language.h"
#include "executor/executor.h"
#include "plpgsql.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat/truncate.h"
#include "truncate/kept.h"
#include "truncate/run.h"
#include "truncate/watch.h"

static ExecutorStart_hook_type next_executor_start = NULL;
static ExecutorRun_hook_type next_executor_run = NULL;
static object_access_hook_type next_object_access = NULL;

static void before_plpgsql_statement(PLpgSQL_execstate *state, PLpgSQL_stmt *statement);

static PLpgSQL_plugin plugin = {.stmt_beg = before_plpgsql_statement};
static PLpgSQL_plugin **plugin_slot = NULL;

/*
 * A block sets its variables before it starts its subtransaction.  This many are
 * at that stage, or fewer after an error there.
 */
static int blocks_starting = 0;

/* As of the last TRUNCATE. */
static bool has_other_languages = false;
static bool is_inside_unwatched = false;

static bool
find_other_languages(void)
{
	Relation catalog = table_open(LanguageRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple row;
	bool found = false;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		const FormData_pg_language *form = (Form_pg_language) GETSTRUCT(row);

		found = found || (form->lanispl && strcmp(NameStr(form->lanname), "plpgsql") != 0);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* Why might a subtransaction or a table's use come without warning?  NULL if neither can. */
const char *
watch_blind_spot(void)
{
	if (has_other_languages)
		return "the database has a procedural language other than PL/pgSQL";
	if (*plugin_slot != &plugin)
		return "another library is PL/pgSQL's plugin";
	if (is_inside_unwatched)
		return "the TRUNCATE is part of a statement that changes definitions";
	if (blocks_starting > 0)
		return "a PL/pgSQL block with handlers is setting its variables";
	return NULL;
}

/* In parallel mode nothing can be written, neither by us nor by what follows. */
static void
before_anything(void)
{
	if (IsInParallelMode())
		return;
	run_end();
	kept_renew_all();
}

static void
before_plpgsql_statement(PLpgSQL_execstate *state, PLpgSQL_stmt *statement)
{
	if (statement->cmd_type == PLPGSQL_STMT_BLOCK &&
		((const PLpgSQL_stmt_block *) statement)->exceptions != NULL)
	{
		before_anything();
		blocks_starting++;
	}
}

/* A partition is opened only when a row is routed to it. */
static void
before_use(Oid relid, char relkind, bool writes)
{
	if (relkind != RELKIND_PARTITIONED_TABLE)
		kept_renew(relid);
	else if (writes)
		kept_renew_partitions();
}

static bool
writes_pg_class(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relid == RelationRelationId &&
			entry->rellockmode > AccessShareLock)
			return true;
	}
	return false;
}

static void
before_query(const QueryDesc *query)
{
	ListCell *cell;

	/*
	 * New files come with new rows in pg_class, and it cannot write or lock the old
	 * ones.  A query that writes has a snapshot of its own.  If that sees all that the
	 * transaction has done, advancing it shows nothing more than those rows.
	 */
	if (writes_pg_class(query->plannedstmt))
	{
		bool is_up_to_date;

		CommandCounterIncrement();
		is_up_to_date = query->snapshot->curcid == GetCurrentCommandId(false);
		before_anything();
		if (is_up_to_date)
			query->snapshot->curcid = GetCurrentCommandId(false);
		return;
	}

	run_end();
	foreach(cell, query->plannedstmt->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION)
			before_use(entry->relid, entry->relkind, entry->rellockmode == RowExclusiveLock);
	}
}

static void
executor_start(QueryDesc *query, int flags)
{
	if ((run_is_open() || kept_any()) && !IsInParallelMode() &&
		(flags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		before_query(query);
	next_executor_start(query, flags);
}

/* A portal may have been started before the run began. */
static void
executor_run(EXECUTOR_RUN_PARAMETERS)
{
	run_end();
	next_executor_run(EXECUTOR_RUN_ARGUMENTS);
}

/* The planner and the protocol's function calls reach a function without the executor. */
static void
object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (next_object_access != NULL)
		next_object_access(access, class_id, object_id, sub_id, arg);
	if (access == OAT_FUNCTION_EXECUTE &&
		(object_id >= FirstNormalObjectId || object_id == F_NEXTVAL ||
		 object_id == F_SETVAL_REGCLASS_INT8 || object_id == F_SETVAL_REGCLASS_INT8_BOOL))
		run_end();
}

/* Before each TRUNCATE that may keep files. */
void
watch_before_truncate(bool inside_unwatched)
{
	is_inside_unwatched = inside_unwatched;
	has_other_languages = find_other_languages();

	/* Not at startup, so that only the sessions that truncate pay for the hooks. */
	if (next_executor_start != NULL)
		return;
	next_executor_start = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = executor_start;
	next_executor_run = ExecutorRun_hook != NULL ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = executor_run;
	next_object_access = object_access_hook;
	object_access_hook = object_access;
}

/* The name is looked up with no lock and no error, which are the statement's to take and raise. */
static void
before_copy(const CopyStmt *statement)
{
	const RangeVar *name = statement->relation;
	Oid relid;

	if (name == NULL)
		return;
	relid = name->schemaname == NULL
				? RelnameGetRelid(name->relname)
				: get_relname_relid(name->relname, LookupNamespaceNoError(name->schemaname));
	before_use(relid, get_rel_relkind(relid), statement->is_from);
}

/* Test suites switch triggers off and on around their TRUNCATE. */
static bool
only_switches_triggers(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		switch (lfirst_node(AlterTableCmd, cell)->subtype)
		{
			case AT_EnableTrig:
			case AT_EnableTrigAll:
			case AT_EnableTrigUser:
			case AT_DisableTrig:
			case AT_DisableTrigAll:
			case AT_DisableTrigUser:
				break;
			default:
				return false;
		}
	}
	return true;
}

/* Does it reach a table's files only through queries and statements that we shall see? */
bool
watch_can_follow(const Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_AlterSeqStmt:
		case T_CallStmt:
		case T_ClosePortalStmt:
		case T_ConstraintsSetStmt:
		case T_CopyStmt:
		case T_DeallocateStmt:
		case T_DeclareCursorStmt:
		case T_DoStmt:
		case T_ExecuteStmt:
		case T_ExplainStmt:
		case T_FetchStmt:
		case T_LockStmt:
		case T_NotifyStmt:
		case T_PrepareStmt:
		case T_TruncateStmt:
		case T_VariableSetStmt:
		case T_VariableShowStmt:
			return true;
		case T_AlterTableStmt:
			return only_switches_triggers((const AlterTableStmt *) statement);
		default:
			return false;
	}
}

/* Before every utility statement other than TRUNCATE. */
void
watch_before_utility(const Node *statement)
{
	if (IsA(statement, TransactionStmt) &&
		((const TransactionStmt *) statement)->kind != TRANS_STMT_SAVEPOINT)
		return;

	run_end();
	if (likely(!kept_any()) || IsInParallelMode())
		return;
	if (IsA(statement, CopyStmt))
		before_copy((const CopyStmt *) statement);
	else if (!watch_can_follow(statement))
		kept_renew_all();
}

static void
transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		run_forget_all();
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE || event == XACT_EVENT_ABORT)
	{
		run_forget_all();
		kept_forget_all();
		blocks_starting = 0;
	}
}

static void
subtransaction_event(SubXactEvent event, SubTransactionId subid, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_START_SUB && blocks_starting > 0)
		blocks_starting--;
	else if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		run_forget_since(subid);
		kept_forget_since(subid);
	}
}

void
watch_install(void)
{
	/* There is room for one plugin, and any other has the better right to it. */
	plugin_slot = (PLpgSQL_plugin **) find_rendezvous_variable("PLpgSQL_plugin");
	if (*plugin_slot == NULL)
		*plugin_slot = &plugin;

	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
}
