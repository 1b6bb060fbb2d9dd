/*
 * hooks.c
 *		The server's hooks and callbacks, routed to the paths.
 *
 * All of them are installed here, once, while the library is being preloaded:
 * see hooks_install().  The paths keep their books whether or not they are
 * switched on, since the settings can change in the middle of a transaction.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database_d.h"
#include "catalog/pg_db_role_setting_d.h"
#include "catalog/pg_tablespace_d.h"
#include "executor/executor.h"
#include "storage/ipc.h"
#include "utils/resowner.h"

#include "buffers/buffers.h"
#include "compat/files.h"
#include "deferred/deferred.h"
#include "drop/drop.h"
#include "hooks.h"
#include "redo.h"
#include "temp/temp.h"
#include "trim/trim.h"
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

static shmem_request_hook_type prev_shmem_request = NULL;
static shmem_startup_hook_type prev_shmem_startup = NULL;
static ProcessUtility_hook_type next_process_utility = NULL;
static object_access_hook_type prev_object_access = NULL;
static ExecutorStart_hook_type prev_executor_start = NULL;

/* Are the hooks on statements to be installed only once all libraries are loaded? */
static bool statement_hooks_are_late = false;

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
	UtilityCall call = {pstmt, query,	   read_only_tree,		context, params, environment,
						dest,  completion, next_process_utility};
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
	statement_describe(&statement, pstmt->utilityStmt, outer);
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
	if ((class_id == DatabaseRelationId || class_id == DbRoleSettingRelationId) &&
		access == OAT_POST_ALTER)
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

static void
install_statement_hooks(void)
{
	next_process_utility =
		ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
	prev_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = executor_start;
}

static void
request_shmem(void)
{
	if (prev_shmem_request != NULL)
		prev_shmem_request();

	/* This is the first call that we get once every library is loaded. */
	if (statement_hooks_are_late)
		install_statement_hooks();

	RequestAddinShmemSpace(stats_shmem_size());
	RequestAddinShmemSpace(progress_shmem_size());
	discard_shmem_request();
	deferred_shmem_request();
}

static void
start_shmem(void)
{
	if (prev_shmem_startup != NULL)
		prev_shmem_startup();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	stats_shmem_init();
	progress_shmem_init();
	discard_shmem_init();
	deferred_shmem_init();
	LWLockRelease(AddinShmemInitLock);

	if (fastdrop_passive_reason == NULL && !discard_layout_is_known())
		settings_stay_passive(
			"the server's buffer locks are not laid out as in the headers that it was built with");
}

/*
 * Install every hook and callback, in this order:
 *
 * 1. Shared memory, which the views need even if we are passive.  Then we stop here.
 * 2. Objects.
 * 3. The ends of transactions.  The server calls the newest callback first, so ours
 *    come last if we are the first library.
 * 4. The redo functions.
 * 5. Utility statements and queries.  Citus refuses to load after a library that has
 *    set either hook, so before Citus they are put off until request_shmem().
 */
void
hooks_install(const LoadOrder *order)
{
	Assert(process_shared_preload_libraries_in_progress);

	prev_shmem_request = shmem_request_hook;
	shmem_request_hook = request_shmem;
	prev_shmem_startup = shmem_startup_hook;
	shmem_startup_hook = start_shmem;
	if (fastdrop_passive_reason != NULL)
		return;

	prev_object_access = object_access_hook;
	object_access_hook = object_access;

	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
	RegisterResourceReleaseCallback(release_resources, NULL);

	redo_install();

	statement_hooks_are_late = order->before_citus;
	if (!statement_hooks_are_late)
		install_statement_hooks();
}
