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
#include "catalog/objectaccess.h"

#include "relfile/relfile.h"
#include "relfile/renew.h"
#include "stats.h"
#include "truncate/missed.h"

static object_access_hook_type prev_object_access = NULL;

/* Why the server has the latest statement, for each path that has yet to count it. */
static const char *reasons[NUM_PATHS];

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
count_once(FastPath path)
{
	if (reasons[path] != NULL && path_is_active(path))
		count_fallback(path, reasons[path]);
	reasons[path] = NULL;
}

static void
consider(Oid relid)
{
	HeapTuple row;
	const FormData_pg_class *form;

	if (reasons[PATH_TRUNCATE] == NULL && reasons[PATH_EMPTY] == NULL)
		return;
	row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	if (!HeapTupleIsValid(row))
		return;
	form = (Form_pg_class) GETSTRUCT(row);
	if (form->relkind == RELKIND_RELATION)
	{
		if (is_new(relid))
			count_once(PATH_TRUNCATE);
		else if (looks_empty(form))
			count_once(PATH_EMPTY);
	}
	ReleaseSysCache(row);
}

/*
 * Say why the server gets the present statement, and which tables were announced
 * already.  Every TRUNCATE starts by calling this with no reason.
 */
void
missed_expect(const char *why, const List *announced)
{
	ListCell *cell;

	reasons[PATH_TRUNCATE] = why;
	reasons[PATH_EMPTY] = why;
	foreach(cell, announced)
		consider(lfirst_oid(cell));
}

static void
object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (prev_object_access != NULL)
		prev_object_access(access, class_id, object_id, sub_id, arg);
	if (access == OAT_TRUNCATE)
		consider(object_id);
}

void
missed_install(void)
{
	prev_object_access = object_access_hook;
	object_access_hook = object_access;
}
