/*
 * vacuum.c
 *		The VACUUM statement, with our trim in place of its truncation.
 *
 * The server runs the statement, with its own list of tables, rights, warnings,
 * locks and ANALYZE.  We keep it from truncating, and trim each heap just before
 * that heap's transaction commits; see heap.c.
 *
 * The plain way to keep it from truncating is to add "TRUNCATE false".  That
 * option must never reach another extension, which might send it to other
 * servers or have storage of its own to truncate.  So behind another utility
 * hook, or beside another table access method, the statement stays as it is and
 * the heaps are masked instead; see ahead.c.
 *
 * We read the options and names only at the statement's first commit.  By then
 * the server has accepted them, so every error about them is its own.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "stats.h"
#include "trim/trim.h"
#include "vacuum/ahead.h"
#include "vacuum/autovacuum.h"
#include "vacuum/heap.h"
#include "vacuum/vacuum.h"

#define REASON_OTHER_AM "another table access method is installed"
#define REASON_UNSEEN "another extension ran the VACUUM"

typedef struct Vacuum
{
	const VacuumStmt *stmt; /* as the user wrote it */
	VacuumRules rules;
	bool begun; /* has it committed once, so that the fields below are set? */
	bool truncate;
	bool verbose;
	bool process_main;
	bool process_toast;
	bool toast_is_next; /* has the last heap a TOAST table that the server will try now? */
} Vacuum;

static Vacuum *current_vacuum = NULL;

/* The last of a name counts, as in ExecVacuum(). */
static bool
read_option(const VacuumStmt *stmt, const char *name, bool value)
{
	ListCell *cell;

	foreach(cell, stmt->options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, name) == 0)
			value = defGetBoolean(option);
	}
	return value;
}

static Skipping
skipping_of(const VacuumStmt *stmt)
{
	if (read_option(stmt, "disable_page_skipping", false))
		return SKIP_NOTHING;
	return read_option(stmt, "freeze", false) ? SKIP_FROZEN : SKIP_VISIBLE;
}

static void
look_ahead(const Vacuum *vacuum)
{
	/* An explicit TRUNCATE overrides a mask. */
	bool mask = !vacuum->rules.option_added && !vacuum->rules.forced;
	Skipping skipping = skipping_of(vacuum->stmt);
	List *relids = targets_of_vacuum(vacuum->stmt);
	ListCell *cell;

	foreach(cell, relids)
	{
		Target table;
		Target toast;

		if (!target_describe(lfirst_oid(cell), &table) || !table.permitted)
			continue;
		ahead_prepare(&table, mask, skipping);
		if (target_describe(table.toast, &toast))
			ahead_prepare(&toast, mask, skipping);
	}
}

static void
begin_statement(Vacuum *vacuum)
{
	const VacuumStmt *stmt = vacuum->stmt;

	vacuum->begun = true;
	vacuum->truncate = read_option(stmt, "truncate", true) && !read_option(stmt, "full", false) &&
					   !read_option(stmt, "only_database_stats", false);
	vacuum->rules.forced = read_option(stmt, "truncate", false);
	vacuum->verbose = read_option(stmt, "verbose", false);
	vacuum->process_main = read_option(stmt, "process_main", true);
	vacuum->process_toast = read_option(stmt, "process_toast", true);
	if (vacuum->truncate)
		look_ahead(vacuum);
}

/* Scripts look for lazy_truncate_heap()'s wording of the first two messages. */
static void
report(Relation rel, const TrimResult *result, bool verbose)
{
	const char *name = RelationGetRelationName(rel);
	int level = verbose ? INFO : DEBUG2;

	if (result->pages_after < result->pages_before)
		ereport(level, (errmsg("table \"%s\": truncated %u to %u pages", name, result->pages_before,
							   result->pages_after)));
	if (result->locked_out)
		ereport(level, (errmsg("\"%s\": stopping truncate due to conflicting lock request", name)));
	else if (result->stop_reason != NULL)
		ereport(level, (errmsg("\"%s\": stopping truncate because %s", name, result->stop_reason)));
	else if (verbose && result->steps == 0 && result->pages_before > 0)
		ereport(INFO,
				(errmsg("table \"%s\": no pages given back because %s", name,
						result->empty_pages > 0 ? "the empty tail is too short to be worth the lock"
												: explain_no_tail(rel))));
}

static void
finish_heap(Vacuum *vacuum)
{
	bool toast_turn = vacuum->toast_is_next;
	Relation rel = vacuum_heap_open(PATH_TRIM, toast_turn);
	TrimResult result;

	vacuum->toast_is_next =
		rel != NULL && vacuum->process_toast && OidIsValid(rel->rd_rel->reltoastrelid);
	if (rel == NULL)
		return;
	if ((vacuum->process_main || toast_turn) && vacuum_heap_trim(rel, &vacuum->rules, &result))
		report(rel, &result, vacuum->verbose);
	RelationClose(rel);
}

static void
before_commit(void)
{
	bool ends_vacuum = (MyProc->statusFlags & PROC_IN_VACUUM) != 0;

	if (AmAutoVacuumWorkerProcess())
		autovacuum_before_commit(ends_vacuum);
	else if (current_vacuum == NULL)
	{
		if (ends_vacuum && !trim_procedure_is_running() && path_is_active(PATH_TRIM))
			count_fallback(PATH_TRIM, REASON_UNSEEN);
	}
	else if (!current_vacuum->begun)
		begin_statement(current_vacuum);
	else if (ends_vacuum && current_vacuum->truncate)
		finish_heap(current_vacuum);
}

/* Trim the heap whose vacuum is about to commit, and forget a vacuum that failed. */
void
vacuum_transaction_event(XactEvent event)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		before_commit();

	/* A session that is terminated never leaves the statement, and may yet commit on its way out. */
	if (event == XACT_EVENT_ABORT)
	{
		current_vacuum = NULL;
		ahead_forget_all();
	}
}

static bool
other_access_method_exists(void)
{
	Relation catalog = table_open(AccessMethodRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	bool found = false;
	HeapTuple tuple;

	while (!found && (tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_am method = (Form_pg_am) GETSTRUCT(tuple);

		found = method->amtype == AMTYPE_TABLE && method->amhandler != F_HEAP_TABLEAM_HANDLER;
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

static PlannedStmt *
without_truncation(const PlannedStmt *original)
{
	PlannedStmt *copy = (PlannedStmt *) copyObjectImpl(original);
	VacuumStmt *stmt = castNode(VacuumStmt, copy->utilityStmt);

	stmt->options = lappend(
		stmt->options, makeDefElem(pstrdup("truncate"), (Node *) makeString(pstrdup("false")), -1));
	return copy;
}

/* Run a VACUUM with our trim and return true, or leave it to the caller and return false. */
bool
vacuum_statement(const UtilityCall *call)
{
	VacuumStmt *stmt = castNode(VacuumStmt, call->pstmt->utilityStmt);
	Vacuum vacuum = {.rules.path = PATH_TRIM};
	UtilityCall onward = *call;
	MemoryContext caller;

	/* Below the top level VACUUM is an error. */
	if (!stmt->is_vacuumcmd || call->context != PROCESS_UTILITY_TOPLEVEL ||
		current_vacuum != NULL || !path_is_active(PATH_TRIM))
		return false;

	if (!fastdrop_loaded_first)
		vacuum.rules.unmasked_reason = REASON_NOT_FIRST;
	else if (other_access_method_exists())
		vacuum.rules.unmasked_reason = REASON_OTHER_AM;
	else
		vacuum.rules.option_added = true;

	/* The portal's context outlives the transactions.  Other hooks may scribble on the statement. */
	caller = MemoryContextSwitchTo(PortalContext);
	vacuum.stmt = copyObject(stmt);
	if (vacuum.rules.option_added)
		onward.pstmt = without_truncation(call->pstmt);
	MemoryContextSwitchTo(caller);

	PG_TRY();
	{
		current_vacuum = &vacuum;
		utility_pass_on(&onward);
	}
	PG_FINALLY();
	{
		current_vacuum = NULL;
	}
	PG_END_TRY();
	ahead_forget_all();
	return true;
}
