/*
 * vacuum.c
 *		Plain VACUUM, with our trim in place of its truncation.
 *
 * The tables are taken in groups, and each group in three parts.  The server
 * vacuums, with truncation off, and raises every error and warning.  We trim.
 * Then the server analyzes if that was asked for, so that its sample is not
 * spent on empty pages.
 *
 * Whenever we could not trim a table that the server might truncate, the
 * statement goes to the server untouched.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/memutils.h"

#include "paths/targets.h"
#include "paths/vacuum.h"
#include "path_table.h"
#include "trim/trim.h"

/*
 * A group ends when it has this many pages, so that a large table is finished
 * before the next is begun.  Small tables share a group because each call of
 * the server costs a new ring of buffers and a scan of pg_class.
 */
#define GROUP_PAGES 16384
#define GROUP_PAGES_PER_CATALOG_PAGE 8

static bool
option_is(const DefElem *option, const char *name)
{
	return strcmp(option->defname, name) == 0;
}

/* The server rejects options that it does not know, and the last of a name counts. */
static void
read_options(Vacuum *vacuum, const VacuumStmt *stmt)
{
	const struct
	{
		const char *name;
		bool *value;
	} flags[] = {
		{"verbose", &vacuum->verbose},
		{"skip_locked", &vacuum->skip_locked},
		{"analyze", &vacuum->analyze},
		{"full", &vacuum->full},
		{"process_main", &vacuum->process_main},
		{"process_toast", &vacuum->process_toast},
		{"only_database_stats", &vacuum->only_database_stats},
		{"truncate", &vacuum->truncate},
	};
	ListCell *cell;

	*vacuum = (Vacuum){.process_main = true, .process_toast = true, .truncate = true};
	foreach(cell, stmt->options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		for (size_t i = 0; i < lengthof(flags); i++)
		{
			if (option_is(option, flags[i].name))
				*flags[i].value = defGetBoolean(option);
		}
		vacuum->truncate_given |= option_is(option, "truncate");
	}
}

/* We are loaded first, so no hook stands between us and the server. */
static void
run_on_server(const UtilityCall *call, VacuumStmt *stmt)
{
	MemoryContext caller = CurrentMemoryContext;
	PlannedStmt pstmt = *call->pstmt;

	pstmt.utilityStmt = (Node *) stmt;
	standard_ProcessUtility(&pstmt, call->query, false, call->context, call->params,
							call->environment, call->dest, call->completion);
	MemoryContextSwitchTo(caller);
}

static DefElem *
option_off(const char *name)
{
	return makeDefElem(pstrdup(name), (Node *) makeString(pstrdup("false")), -1);
}

static void
vacuum_group(const UtilityCall *call, const VacuumStmt *original, List *group)
{
	VacuumStmt *stmt = makeNode(VacuumStmt);
	ListCell *cell;

	stmt->is_vacuumcmd = true;
	stmt->options = list_concat_copy(original->options,
									 list_make2(option_off("truncate"), option_off("analyze")));
	foreach(cell, group)
	{
		const VacuumTable *table = lfirst(cell);

		if (table->for_server != NULL)
			stmt->rels = lappend(stmt->rels, table->for_server);
	}
	run_on_server(call, stmt);
}

static void
next_transaction(void)
{
	MemoryContext caller = CurrentMemoryContext;

	CommitTransactionCommand();
	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
}

static void
trim_heap(const Vacuum *vacuum, Oid relid, Oid rights_relid)
{
	TrimOptions options = {
		.patience = vacuum->skip_locked ? PATIENCE_NONE : PATIENCE_IF_TAIL,
		.obey_vacuum_truncate = !vacuum->truncate_given,
		.only_if_worthwhile = true,
		.next_transaction = next_transaction,
	};
	int level = vacuum->verbose ? INFO : DEBUG2;
	TrimResult result;

	CHECK_FOR_INTERRUPTS();
	trim_relation(relid, rights_relid, &options, &result);

	/* Scripts look for the server's wording of the first message. */
	if (result.pages_after < result.pages_before)
		ereport(level, (errmsg("table \"%s\": truncated %u to %u pages", NameStr(result.name),
							   result.pages_before, result.pages_after)));
	if (result.found && result.stop_reason != NULL)
		ereport(level, (errmsg("\"%s\": stopping truncate because %s", NameStr(result.name),
							   result.stop_reason)));
}

static void
trim_group(const Vacuum *vacuum, List *group)
{
	ListCell *cell;

	next_transaction();
	foreach(cell, group)
	{
		const VacuumTable *table = lfirst(cell);
		Target target;

		if (table->trim_main)
			trim_heap(vacuum, table->relid, table->relid);
		if (table->trim_toast && target_describe(table->relid, &target) && OidIsValid(target.toast))
			trim_heap(vacuum, target.toast, table->relid);
	}
}

/* Tables go by OID and without a name, so that the server does not warn about one twice. */
static void
analyze_group(const UtilityCall *call, const VacuumStmt *original, List *group)
{
	VacuumStmt *stmt = makeNode(VacuumStmt);
	ListCell *cell;

	foreach(cell, group)
	{
		const VacuumTable *table = lfirst(cell);

		if (table->analyze)
			stmt->rels =
				lappend(stmt->rels, makeVacuumRelation(NULL, table->relid, table->columns));
	}

	/* An empty list would mean the whole database. */
	if (stmt->rels == NIL)
		return;

	foreach(cell, original->options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (option_is(option, "verbose") || option_is(option, "skip_locked") ||
			option_is(option, "buffer_usage_limit"))
			stmt->options = lappend(stmt->options, option);
	}

	/* Given several tables, the server pops the snapshot and commits by itself. */
	PushActiveSnapshot(GetTransactionSnapshot());
	run_on_server(call, stmt);
	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	next_transaction();
}

static void
run_in_groups(const UtilityCall *call, const Vacuum *vacuum, const VacuumStmt *stmt)
{
	Target catalog = {0};
	List *group = NIL;
	int64 pages = 0;
	ListCell *cell;

	(void) target_describe(RelationRelationId, &catalog);
	foreach(cell, vacuum->tables)
	{
		VacuumTable *table = lfirst(cell);
		const ListCell *next = lnext(vacuum->tables, cell);

		group = lappend(group, table);
		pages += table->pages;
		if (next != NULL &&
			(pages < Max(GROUP_PAGES, catalog.pages * GROUP_PAGES_PER_CATALOG_PAGE) ||
			 ((const VacuumTable *) lfirst(next))->for_server == NULL))
			continue;

		vacuum_group(call, stmt, group);
		trim_group(vacuum, group);
		analyze_group(call, stmt, group);
		list_free(group);
		group = NIL;
		pages = 0;
	}
}

/* Run the statement and return true, or return false having changed nothing. */
bool
vacuum_statement(const UtilityCall *call)
{
	VacuumStmt *stmt = castNode(VacuumStmt, call->pstmt->utilityStmt);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory;
	Vacuum vacuum;
	bool taken;

	/* Anywhere but at the top of a transaction of its own, VACUUM is an error. */
	if (!stmt->is_vacuumcmd || !path_is_active(PATH_TRIM) ||
		call->context != PROCESS_UTILITY_TOPLEVEL || IsTransactionBlock() || RecoveryInProgress() ||
		compat_old_snapshots_need_pages())
		return false;
	read_options(&vacuum, stmt);
	if (vacuum.full || !vacuum.truncate || vacuum.only_database_stats)
		return false;

	/* The portal's context outlives the transactions, and goes with it on an error. */
	memory = AllocSetContextCreate(PortalContext, "pg_fastdrop vacuum", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(memory);
	stmt = copyObject(stmt);
	taken = vacuum_list_tables(&vacuum, stmt);
	if (taken)
		run_in_groups(call, &vacuum, stmt);
	MemoryContextSwitchTo(taken ? CurTransactionContext : caller);
	MemoryContextDelete(memory);
	return taken;
}

void
vacuum_install(void)
{
}
