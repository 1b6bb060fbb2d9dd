/*
 * vacuum.c
 *		Plain VACUUM, with our trim in place of its truncation.
 *
 * The statement is run in three parts.  The server vacuums, with truncation
 * off, and raises every error and warning.  We trim the same tables.  Then the
 * server analyzes them if that was asked for, so that its sample is not spent
 * on empty pages.
 *
 * Whenever we could not trim a table that the server might truncate, the
 * statement goes to the server untouched.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "paths/paths.h"
#include "paths/targets.h"
#include "storage/trim.h"
#include "storage/truncate.h"

typedef struct Vacuum
{
	bool verbose;
	bool skip_locked;
	bool analyze;
	bool full;
	bool process_main;
	bool process_toast;
	bool only_database_stats;
	bool truncate;
	bool truncate_given;

	List *tables; /* VacuumTables, in the server's order */
	const char *doubt;
} Vacuum;

typedef struct VacuumTable
{
	Oid relid;
	List *columns; /* to analyze */
	bool trim_main;
	bool trim_toast;
} VacuumTable;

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

/* List a relation if the server is going to vacuum it.  It does the warning when it is not. */
static void
add_table(Vacuum *vacuum, Oid relid, List *columns)
{
	VacuumTable *table;
	Target target;
	Target toast;

	if (!target_describe(relid, &target) || !target_is_vacuumable(&target) || !target.permitted ||
		target.other_temp)
		return;
	if (target.foreign_am)
		vacuum->doubt = REASON_NOT_HEAP;

	/* The failsafe is judged now, because vacuuming removes its cause. */
	table = palloc(sizeof(VacuumTable));
	*table = (VacuumTable){
		.relid = relid,
		.columns = columns,
		.trim_main =
			vacuum->process_main && target.relkind != RELKIND_PARTITIONED_TABLE && !target.failsafe,
		.trim_toast =
			vacuum->process_toast && target_describe(target.toast, &toast) && !toast.failsafe,
	};
	vacuum->tables = lappend(vacuum->tables, table);
}

/* Like expand_vacuum_rel(), and with its lock.  Returns false if the name is unknown. */
static bool
add_named_table(Vacuum *vacuum, const VacuumRelation *named)
{
	Oid relid;
	List *family;
	ListCell *cell;
	bool expand;

	if (named->relation == NULL || OidIsValid(named->oid))
		return false;
	relid = RangeVarGetRelidExtended(named->relation, AccessShareLock,
									 RVR_MISSING_OK | (vacuum->skip_locked ? RVR_SKIP_LOCKED : 0),
									 NULL, NULL);
	if (!OidIsValid(relid))
		return vacuum->skip_locked;

	expand = VACUUM_INCLUDES_CHILDREN ? named->relation->inh
									  : get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
	family = expand ? find_all_inheritors(relid, NoLock, NULL) : list_make1_oid(relid);
	foreach(cell, family)
		add_table(vacuum, lfirst_oid(cell), named->va_cols);
	list_free(family);
	UnlockRelationOid(relid, AccessShareLock);
	return true;
}

static void
add_all_tables(Vacuum *vacuum)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

		if (form->relkind == RELKIND_RELATION || form->relkind == RELKIND_MATVIEW ||
			form->relkind == RELKIND_PARTITIONED_TABLE)
			add_table(vacuum, form->oid, NIL);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* Work out which tables the statement covers.  Returns false to leave it to the server. */
static bool
list_tables(Vacuum *vacuum, const VacuumStmt *stmt)
{
	ListCell *cell;

	/* A library loaded before us may turn the statement into work on tables of its own. */
	if (!fastdrop_loaded_first)
		vacuum->doubt = REASON_NOT_FIRST;
	else if (stmt->rels == NIL)
		add_all_tables(vacuum);

	foreach(cell, stmt->rels)
	{
		if (vacuum->doubt == NULL && !add_named_table(vacuum, lfirst_node(VacuumRelation, cell)))
			return false;
	}
	if (vacuum->doubt != NULL)
		count_fallback(PATH_TRIM, vacuum->doubt);
	return vacuum->doubt == NULL;
}

/* We are loaded first, so no hook stands between us and the server. */
static void
run_on_server(const UtilityCall *call, VacuumStmt *stmt)
{
	PlannedStmt pstmt = *call->pstmt;

	pstmt.utilityStmt = (Node *) stmt;
	standard_ProcessUtility(&pstmt, call->query, false, call->context, call->params,
							call->environment, call->dest, call->completion);
}

static DefElem *
option_off(const char *name)
{
	return makeDefElem(pstrdup(name), (Node *) makeString(pstrdup("false")), -1);
}

static void
vacuum_without_truncating(const UtilityCall *call, const Vacuum *vacuum, VacuumStmt *stmt)
{
	ListCell *cell;

	stmt->options = lappend(stmt->options, option_off("truncate"));
	if (vacuum->analyze)
	{
		stmt->options = lappend(stmt->options, option_off("analyze"));
		foreach(cell, stmt->rels)
			lfirst_node(VacuumRelation, cell)->va_cols = NIL;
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
		.patience = vacuum->skip_locked ? PATIENCE_NONE : PATIENCE_RETRY,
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
trim_tables(const Vacuum *vacuum)
{
	ListCell *cell;

	next_transaction();
	foreach(cell, vacuum->tables)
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
analyze_tables(const UtilityCall *call, const Vacuum *vacuum, const VacuumStmt *original)
{
	VacuumStmt *stmt = makeNode(VacuumStmt);
	ListCell *cell;

	foreach(cell, original->options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (option_is(option, "verbose") || option_is(option, "skip_locked") ||
			option_is(option, "buffer_usage_limit"))
			stmt->options = lappend(stmt->options, option);
	}
	foreach(cell, vacuum->tables)
	{
		const VacuumTable *table = lfirst(cell);

		stmt->rels = lappend(stmt->rels, makeVacuumRelation(NULL, table->relid, table->columns));
	}

	/* Given several tables, the server pops the snapshot itself. */
	PushActiveSnapshot(GetTransactionSnapshot());
	run_on_server(call, stmt);
	if (ActiveSnapshotSet())
		PopActiveSnapshot();
}

/* Run the statement and return true, or return false having changed nothing. */
bool
vacuum_then_trim(const UtilityCall *call)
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
	taken = list_tables(&vacuum, stmt);
	if (taken)
	{
		vacuum_without_truncating(call, &vacuum, copyObject(stmt));
		MemoryContextSwitchTo(memory);
		trim_tables(&vacuum);

		/* An empty list would mean the whole database. */
		if (vacuum.analyze && vacuum.tables != NIL)
			analyze_tables(call, &vacuum, stmt);
	}
	MemoryContextSwitchTo(taken ? CurTransactionContext : caller);
	MemoryContextDelete(memory);
	return taken;
}
