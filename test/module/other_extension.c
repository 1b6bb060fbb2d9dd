/*
 * other_extension.c
 *		What other extensions may do around TRUNCATE and temporary tables.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "fmgr.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

PG_FUNCTION_INFO_V1(run_unhooked);
PG_FUNCTION_INFO_V1(refuse_truncate);
PG_FUNCTION_INFO_V1(lookalike_heap_handler);

static object_access_hook_type next_object_access = NULL;
static Oid refused_table = InvalidOid;

/* run_unhooked(text) runs a utility statement out of sight of every ProcessUtility hook. */
Datum
run_unhooked(PG_FUNCTION_ARGS)
{
	char *sql = text_to_cstring(PG_GETARG_TEXT_PP(0));
	PlannedStmt *plan = makeNode(PlannedStmt);

	plan->commandType = CMD_UTILITY;
	plan->utilityStmt = linitial_node(RawStmt, pg_parse_query(sql))->stmt;
	standard_ProcessUtility(plan, sql, false, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver,
							NULL);
	PG_RETURN_VOID();
}

static void
guard_table(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (access == OAT_TRUNCATE && object_id == refused_table)
		elog(ERROR, "the security module refuses");
	if (next_object_access != NULL)
		next_object_access(access, class_id, object_id, sub_id, arg);
}

/* refuse_truncate(regclass) acts as a security module for the rest of the session. */
Datum
refuse_truncate(PG_FUNCTION_ARGS)
{
	if (object_access_hook != guard_table)
	{
		next_object_access = object_access_hook;
		object_access_hook = guard_table;
	}
	refused_table = PG_GETARG_OID(0);
	PG_RETURN_VOID();
}

static void
announce_truncation(Relation rel)
{
	elog(NOTICE, "the access method empties \"%s\"", RelationGetRelationName(rel));
	GetHeapamTableAmRoutine()->relation_nontransactional_truncate(rel);
}

/* A table access method that stores heap pages.  The server cannot build indexes on it. */
Datum
lookalike_heap_handler(PG_FUNCTION_ARGS)
{
	static TableAmRoutine routine;

	routine = *GetHeapamTableAmRoutine();
	routine.relation_nontransactional_truncate = announce_truncation;
	PG_RETURN_POINTER(&routine);
}
