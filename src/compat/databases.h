/*
 * databases.h
 *		Dropping databases, on every supported server.
 */
#ifndef FASTDROP_COMPAT_DATABASES_H
#define FASTDROP_COMPAT_DATABASES_H

#include "catalog/pg_database.h"
#include "commands/dbcommands.h" /* has get_database_oid() before 19 */
#include "postmaster/bgwriter.h"
#include "utils/acl.h"

#include "compat/version.h"

#if PG_VERSION_NUM < 190000
#define CHECKPOINT_FAST CHECKPOINT_IMMEDIATE
#endif

/* Has the role the rights of the database's owner? */
static inline bool
compat_owns_database(Oid database, Oid role)
{
#if PG_VERSION_NUM < 160000
	return pg_database_ownercheck(database, role);
#else
	return object_ownercheck(DatabaseRelationId, database, role);
#endif
}

#endif /* FASTDROP_COMPAT_DATABASES_H */
