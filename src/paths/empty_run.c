/*
 * empty_run.c
 *		Work that can be left out for as long as a transaction only truncates.
 *
 * Two kinds of new file matter to any later query.  A restarted sequence's makes
 * a rollback undo nextval(), and under wal_level = minimal a table's spares its
 * rows the WAL.  Neither matters if the transaction just ends.
 *
 * A "run" is a series of top-level TRUNCATE statements, without triggers, in a
 * transaction that had written nothing, so that no deferred trigger can follow.
 * During a run those files are put off.  Anything else that the session starts
 * ends the run, and the files are made first.  We hold the exclusive locks all
 * the while, so nobody can tell.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/objectaccess.h"
#include "commands/sequence.h"
#include "executor/executor.h"
#include "utils/fmgroids.h"

#include "compat/truncate.h"
#include "paths/drop.h"
#include "paths/empty_kept.h"
#include "paths/empty_run.h"
#include "paths/ledger.h"
#include "storage/renew.h"

static bool is_open = false;
static Ledger sequences = {.entry_size = sizeof(Oid)};

static bool watching = false;
static ExecutorStart_hook_type prev_executor_start = NULL;
static ExecutorRun_hook_type prev_executor_run = NULL;
static object_access_hook_type prev_object_access = NULL;

bool
run_is_open(void)
{
	return is_open;
}

void
run_put_off_restart(Oid sequence)
{
	Assert(is_open);
	*(Oid *) ledger_append(&sequences) = sequence;
}

/* Do what was put off. */
void
run_end(void)
{
	if (likely(!is_open))
		return;
	is_open = false;

	for (int i = 0; i < sequences.count; i++)
	{
		Oid relid = ((const Oid *) sequences.entries)[i];
		Relation sequence = relation_open(relid, NoLock);
		bool restarted = has_new_file(sequence);

		/* Several statements of the run may have named it. */
		relation_close(sequence, NoLock);
		if (!restarted)
		{
			ResetSequence(relid);
			drop_note_scheduled(2);
		}
	}
	ledger_clear(&sequences);
	if (!XLogIsNeeded())
		kept_renew_all(true);
}

static void
executor_start(QueryDesc *query, int flags)
{
	run_end();
	(prev_executor_start != NULL ? prev_executor_start : standard_ExecutorStart)(query, flags);
}

/* A portal may have been started before the run began. */
static void
executor_run(EXECUTOR_RUN_PARAMETERS)
{
	run_end();
	(prev_executor_run != NULL ? prev_executor_run : standard_ExecutorRun)(EXECUTOR_RUN_ARGUMENTS);
}

/* The planner and the protocol's function calls reach a sequence without the executor. */
static void
object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (prev_object_access != NULL)
		prev_object_access(access, class_id, object_id, sub_id, arg);
	if (access == OAT_FUNCTION_EXECUTE &&
		(object_id == F_NEXTVAL || object_id == F_SETVAL_REGCLASS_INT8 ||
		 object_id == F_SETVAL_REGCLASS_INT8_BOOL))
		run_end();
}

/* Before a top-level TRUNCATE takes its first lock: start a run, if it may. */
void
run_begin(void)
{
	if (is_open || TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;

	/* Only now, so that the queries of other sessions do not pay for the hooks. */
	if (!watching)
	{
		prev_executor_start = ExecutorStart_hook;
		ExecutorStart_hook = executor_start;
		prev_executor_run = ExecutorRun_hook;
		ExecutorRun_hook = executor_run;
		prev_object_access = object_access_hook;
		object_access_hook = object_access;
		watching = true;
	}
	is_open = true;
}

/* SAVEPOINT ends a run so that the files are made at the level that owes them. */
void
run_before_utility(const Node *statement)
{
	if (!IsA(statement, TransactionStmt) ||
		((const TransactionStmt *) statement)->kind == TRANS_STMT_SAVEPOINT)
		run_end();
}

static void
transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
		event == XACT_EVENT_ABORT)
	{
		is_open = false;
		ledger_clear(&sequences);
	}
}

static void
subtransaction_event(SubXactEvent event, SubTransactionId subid, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		ledger_undo_since(&sequences, subid);
}

void
run_install(void)
{
	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
}
