/*
 * watch.c
 *		Noticing the writes that follow a TRUNCATE which kept files.
 *
 * A write that goes unnoticed is harmless, with two exceptions that are dealt with
 * here: COPY FREEZE would be refused, and a move to another tablespace would leave
 * a new heap with old indexes.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "utils/lsyscache.h"
#include "utils/portal.h"

#include "truncate/internal.h"

/* Called before the executor starts a query that it is going to run. */
void
truncate_before_query(const QueryDesc *query)
{
	ListCell *cell;

	if (likely(!kept_any()))
		return;
	foreach(cell, query->plannedstmt->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->rellockmode == RowExclusiveLock)
			kept_before_write(entry->relid, entry->relkind, false);
	}
}

/* Look a name up with no lock and no error, which are the statement's to take and raise. */
static Oid
look_up(const RangeVar *name)
{
	return name->schemaname == NULL
			   ? RelnameGetRelid(name->relname)
			   : get_relname_relid(name->relname, LookupNamespaceNoError(name->schemaname));
}

static void
before_write_to(Oid relid)
{
	kept_before_write(relid, get_rel_relkind(relid), true);
}

/* The option by which a COPY asks to freeze its rows, or NULL. */
static DefElem *
freeze_option(const UtilityCall *call)
{
	ListCell *cell;

	foreach(cell, castNode(CopyStmt, call->pstmt->utilityStmt)->options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "freeze") == 0)
			return defGetBoolean(lfirst(cell)) ? lfirst(cell) : NULL;
	}
	return NULL;
}

/*
 * The server freezes rows only in a file from this subtransaction.  If it is too late
 * for one, have the rows loaded unfrozen, unless the server has another reason to refuse.
 */
static void
before_copy_from(UtilityCall *call)
{
	Oid relid = look_up(castNode(CopyStmt, call->pstmt->utilityStmt)->relation);

	if (kept_before_subtransaction(relid) && freeze_option(call) != NULL)
		return;
	before_write_to(relid);
	if (!kept_has_old_files(relid) || freeze_option(call) == NULL)
		return;
	InvalidateCatalogSnapshot();
	if (!ThereAreNoPriorRegisteredSnapshots() || !ThereAreNoReadyPortals())
		return;

	call->pstmt = copyObject(call->pstmt);
	freeze_option(call)->arg = (Node *) makeInteger(0);
}

/*
 * SET TABLESPACE gives a heap a new file and leaves its indexes theirs, so a rollback
 * would leave them entries for rows that are gone.  A table that can no longer be
 * truncated therefore has its indexes rebuilt, which fails if one is in use.  The server
 * refuses to move an open table by name, but not with ALL IN TABLESPACE.
 */
static void
before_move(Oid relid, const Node *stmt)
{
	ReindexParams defaults = {0};
	Relation table;
	bool is_open;

	if (!kept_has_old_files(relid))
		return;
	table = relation_open(relid, NoLock);
	is_open = table->rd_refcnt > 1;
	relation_close(table, NoLock);
	if (!is_open || IsA(stmt, AlterTableMoveAllStmt))
		(void) reindex_relation(NULL, relid, 0, &defaults);
}

/* Before ANALYZE or a move, which may write to any table. */
static void
before_write_to_all(const Node *stmt)
{
	List *relids = kept_tables();
	ListCell *cell;

	foreach(cell, relids)
	{
		kept_before_write(lfirst_oid(cell), RELKIND_RELATION, true);
		if (!IsA(stmt, VacuumStmt))
			before_move(lfirst_oid(cell), stmt);
	}
	list_free(relids);
}

/* Switching triggers, which test suites do around their TRUNCATE, is no write. */
static void
before_alter_table(const AlterTableStmt *stmt)
{
	ListCell *cell;

	foreach(cell, stmt->cmds)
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
			case AT_SetTableSpace:
				before_write_to_all((const Node *) stmt);
				break;
			default:
				before_write_to(look_up(stmt->relation));
		}
	}
}

/*
 * Called before a utility statement, which this may replace with a copy.  ANALYZE and
 * index builds count as writes: they overwrite estimates in place, and a rollback
 * undoes that only in a new version of the table's row in pg_class.
 */
void
truncate_before_utility(UtilityCall *call)
{
	const Node *node = call->pstmt->utilityStmt;

	if (likely(!kept_any()) || IsInParallelMode())
		return;
	if (IsA(node, CopyStmt) && ((const CopyStmt *) node)->is_from)
		before_copy_from(call);
	else if (IsA(node, IndexStmt))
		before_write_to(look_up(((const IndexStmt *) node)->relation));
	else if (IsA(node, AlterTableStmt))
		before_alter_table((const AlterTableStmt *) node);
	else if (IsA(node, AlterTableMoveAllStmt) || IsA(node, VacuumStmt))
		before_write_to_all(node);
}
