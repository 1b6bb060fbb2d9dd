/*
 * missed.c
 *		Counting the work that we miss when the server runs a TRUNCATE.
 *
 * A statement's text does not tell which tables it reaches, so we listen as the
 * server announces them.  That is before it has checked the user's rights, so
 * our look takes no lock and leaves no trace.  A statement counts once for each
 * path that could have served one of its tables.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "truncate/internal.h"

/* Whoever gave it a new file holds this lock.  relation_open() would forbid PREPARE. */
static bool
is_new(Oid relid)
{
	Relation table;
	bool result;

	if (!CheckRelationOidLockedByMe(relid, AccessExclusiveLock, false))
		return false;
	table = RelationIdGetRelation(relid);
	result = has_new_file(table);
	RelationClose(table);
	return result;
}

static bool
looks_empty(const FormData_pg_class *form)
{
	bool is_temp = form->relpersistence == RELPERSISTENCE_TEMP;
	BlockNumber nblocks;

	return files_fork_size(files_locator(form),
						   is_temp ? ProcNumberForTempRelations() : INVALID_PROC_NUMBER,
						   MAIN_FORKNUM, &nblocks) &&
		   nblocks == 0;
}

static void
count_once(FastPath path, Statement *statement)
{
	if (!statement->missed_counted[path] && path_is_active(path))
		count_fallback(path, statement->missed_because);
	statement->missed_counted[path] = true;
}

/* Called for each table that a TRUNCATE announces, whoever runs the statement. */
void
truncate_note_table(Oid relid, Statement *statement)
{
	HeapTuple row;
	const FormData_pg_class *form;

	kept_uncount(relid);
	if (statement->missed_because == NULL ||
		(statement->missed_counted[PATH_TRUNCATE] && statement->missed_counted[PATH_EMPTY]))
		return;
	row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	if (!HeapTupleIsValid(row))
		return;
	form = (Form_pg_class) GETSTRUCT(row);
	if (form->relkind == RELKIND_RELATION)
	{
		if (is_new(relid))
			count_once(PATH_TRUNCATE, statement);
		else if (looks_empty(form))
			count_once(PATH_EMPTY, statement);
	}
	ReleaseSysCache(row);
}
