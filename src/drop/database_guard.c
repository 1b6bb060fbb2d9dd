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
#include "drop/database.h"
#include "drop/drop.h"

/* The server locks no part of a database, so any sub-ID gives a lock that is ours alone. */
#define GRANT_LOCK_SUBID 0xFD

/*
 * Keep GRANT and REVOKE off a database until this transaction ends.  Returns false
 * if one is under way.  To wait for it could deadlock, since from 18 on it may be
 * waiting for the database's lock, which the caller holds.
 */
bool
guard_lock_out_grants(Oid oid)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, oid, GRANT_LOCK_SUBID);
	return LockAcquire(&tag, AccessExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/*
 * Raise an error if the database with this OID, which may be invalid, is waiting.
 * A change that the current command has made to its row is not seen.
 */
void
drop_database_forbid_change(Oid oid)
{
	if (OidIsValid(oid) && database_is_marked(oid))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("database with OID %u has been dropped", oid),
						errhint("Its row stays in pg_database until its files are removed.")));
}

/* Raise an error if there is a database of this name, and it is waiting. */
static void
forbid_by_name(const char *name)
{
	drop_database_forbid_change(get_database_oid(name, true));
}

/* Raise an error if a statement's object, of any type, is a waiting database. */
static void
forbid_object(ObjectType type, Node *object)
{
	if (type == OBJECT_DATABASE)
		forbid_by_name(strVal(object));
}

/*
 * Refuse a waiting database to GRANT and REVOKE, and keep any other from being marked
 * until this transaction ends.  Before 18 they look a name up without a lock, and
 * later update the row whatever it has become, even for a role with no right to.
 */
static void
guard_grant(const char *name)
{
	Oid locked = InvalidOid;
	Oid oid;

	while (OidIsValid(oid = get_database_oid(name, true)) && oid != locked)
	{
		LockSharedObject(DatabaseRelationId, oid, GRANT_LOCK_SUBID, AccessShareLock);
		locked = oid;
	}
	drop_database_forbid_change(oid);
}

/* The OID that CREATE DATABASE asks for, or InvalidOid.  A bad one is the server's to refuse. */
static Oid
chosen_oid(const CreatedbStmt *stmt)
{
	for (int i = 0; i < list_length(stmt->options); i++)
	{
		const DefElem *option = list_nth_node(DefElem, stmt->options, i);

		if (strcmp(option->defname, "oid") != 0 || option->arg == NULL)
			continue;
		if (IsA(option->arg, Integer))
			return (Oid) intVal(option->arg);

		/* The parser gives this type to a number that is too large for the other. */
		if (IsA(option->arg, Float))
			return atooid(castNode(Float, option->arg)->fval);
	}
	return InvalidOid;
}

/*
 * If CREATE DATABASE asks for a waiting database's OID, which on the stock server
 * would be free, wait for the worker.  If the OID stays taken, the server says so.
 */
static void
await_chosen_oid(const CreatedbStmt *stmt)
{
	Oid oid = chosen_oid(stmt);

	/* A transaction block is refused at once, and could hold a lock that the worker needs. */
	if (OidIsValid(oid) && !IsTransactionBlock() && database_is_marked(oid))
		(void) databases_drain();
}

/*
 * Raise an error if a utility statement would change a waiting database.  Call this
 * before every one.  Settings are not refused here but as they are stored, since
 * that may follow a wait for the drop's own lock.
 */
void
drop_database_guard(const Node *node)
{
	if (IsA(node, GrantStmt) && ((const GrantStmt *) node)->objtype == OBJECT_DATABASE)
	{
		const List *names = ((const GrantStmt *) node)->objects;

		for (int i = 0; i < list_length(names); i++)
			guard_grant(strVal(list_nth(names, i)));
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
	else if (IsA(node, CreatedbStmt))
		await_chosen_oid((const CreatedbStmt *) node);
}
