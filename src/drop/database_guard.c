/*
 * database_guard.c
 *		Statements that meet a database which waits to be removed.
 *
 * The server lets a superuser grant on an invalid database, comment on it, rename
 * it or move it.  The invariant is that a waiting database gains no row in another
 * catalog, where the worker could not delete it, and keeps its mark.
 *
 * No setting turns this off, since the mark may be older than the setting.
 */
#include "postgres.h"

#include "compat/databases.h"
#include "deferred/deferred.h"
#include "drop/drop.h"

/* Raise an error if the database with this OID, which may be invalid, is waiting. */
void
drop_database_forbid_change(Oid oid)
{
	if (OidIsValid(oid) && database_is_marked(oid))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("database with OID %u has been dropped", oid),
						errhint("Its row stays in pg_database until its files are removed.")));
}

static void
forbid_by_name(const char *name)
{
	drop_database_forbid_change(get_database_oid(name, true));
}

static void
forbid_object(ObjectType type, Node *object)
{
	if (type == OBJECT_DATABASE)
		forbid_by_name(strVal(object));
}

static bool
chooses_oid(const CreatedbStmt *stmt)
{
	for (int i = 0; i < list_length(stmt->options); i++)
	{
		if (strcmp(list_nth_node(DefElem, stmt->options, i)->defname, "oid") == 0)
			return true;
	}
	return false;
}

/*
 * Call this before any utility statement.  Settings are not refused here but as
 * they are stored, since that may follow a wait for the drop's own lock.
 */
void
drop_database_guard(const Node *node)
{
	if (IsA(node, GrantStmt))
	{
		const GrantStmt *stmt = (const GrantStmt *) node;

		for (int i = 0; i < list_length(stmt->objects); i++)
			forbid_object(stmt->objtype, list_nth(stmt->objects, i));
	}
	else if (IsA(node, CommentStmt))
		forbid_object(((const CommentStmt *) node)->objtype, ((const CommentStmt *) node)->object);
	else if (IsA(node, SecLabelStmt))
		forbid_object(((const SecLabelStmt *) node)->objtype,
					  ((const SecLabelStmt *) node)->object);
	else if (IsA(node, AlterOwnerStmt))
		forbid_object(((const AlterOwnerStmt *) node)->objectType,
					  ((const AlterOwnerStmt *) node)->object);
	else if (IsA(node, RenameStmt) && ((const RenameStmt *) node)->renameType == OBJECT_DATABASE)
		forbid_by_name(((const RenameStmt *) node)->subname);
	else if (IsA(node, AlterDatabaseStmt))
		forbid_by_name(((const AlterDatabaseStmt *) node)->dbname);
	else if (IsA(node, AlterDatabaseRefreshCollStmt))
		forbid_by_name(((const AlterDatabaseRefreshCollStmt *) node)->dbname);
	else if (IsA(node, CreatedbStmt) && chooses_oid((const CreatedbStmt *) node))
	{
		/* On the stock server the OID would be free.  If it stays taken, the server says so. */
		(void) databases_drain();
	}
}
