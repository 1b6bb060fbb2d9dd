/*
 * call.c
 *		The procedure fastdrop.drop_tables(): its arguments and its result.
 *
 * A choice that makes no sense is an error before anything is dropped.  From
 * then on, a table that cannot go is reported and does not stop the others.
 *
 * It runs with the caller's rights and search path.  The only SQL that we write
 * is DROP TABLE with qualified names, so the search path cannot mislead us.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "drop_tables/drop_tables.h"
#include "settings.h"

enum Argument
{
	ARG_TABLES,
	ARG_QUERY,
	ARG_DRY_RUN,
	ARG_LOCK_TIMEOUT,
	ARG_RETRY_TIME
};

PG_FUNCTION_INFO_V1(fastdrop_drop_tables);

/* Was the procedure called in a way that lets it end transactions? */
static bool
may_commit(FunctionCallInfo fcinfo)
{
	return fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
		   !castNode(CallContext, fcinfo->context)->atomic && !IsSubTransaction();
}

/* Raises an error for arguments, or a place of call, that make no sense. */
static void
check_call(FunctionCallInfo fcinfo)
{
	require_preloaded();
	if (PG_ARGISNULL(ARG_TABLES) == PG_ARGISNULL(ARG_QUERY))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("exactly one of \"tables\" and \"query\" must be given")));
	if (PG_ARGISNULL(ARG_DRY_RUN) || PG_ARGISNULL(ARG_LOCK_TIMEOUT) || PG_ARGISNULL(ARG_RETRY_TIME))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				 errmsg("\"dry_run\", \"lock_timeout\" and \"retry_time\" must not be null")));
	if (PG_GETARG_BOOL(ARG_DRY_RUN))
		return;

	PreventCommandIfReadOnly("fastdrop.drop_tables()");
	if (!may_commit(fcinfo))
		ereport(
			ERROR,
			(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			 errmsg("fastdrop.drop_tables() cannot run inside a transaction block or a function"),
			 errdetail("It commits after each batch.")));
}

/* Converts the interval argument called "name", and checks its range. */
static int
read_milliseconds(Datum interval, const char *name, int least)
{
	double milliseconds =
		1000 *
		DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval));

	if (milliseconds < least || milliseconds > PG_INT32_MAX)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("\"%s\" must be between %d ms and 24 days", name, least)));
	return (int) milliseconds;
}

/* Adds an element of the array, or a row of the query, to a list of OIDs. */
static List *
append_relid(List *relids, Datum value, bool is_null)
{
	if (is_null)
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("a table to drop must not be null")));
	return lappend_oid(relids, DatumGetObjectId(value));
}

/* Returns the OIDs in the "tables" argument. */
static List *
read_array(ArrayType *array)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	List *relids = NIL;
	Datum value;
	bool is_null;

	while (array_iterate(iterator, &value, &is_null))
		relids = append_relid(relids, value, is_null);
	array_free_iterator(iterator);
	return relids;
}

/* Is this the shape that the result of "query" must have? */
static bool
is_one_column_of_tables(TupleDesc columns)
{
	return columns->natts == 1 &&
		   (SPI_gettypeid(columns, 1) == REGCLASSOID || SPI_gettypeid(columns, 1) == OIDOID);
}

/* Returns the OIDs that "query" finds.  It runs read-only, and its settings are put back. */
static List *
read_query(const char *query)
{
	int settings_level = NewGUCNestLevel();
	List *relids = NIL;
	SPIPlanPtr plan;

	(void) set_config_option("transaction_read_only", "on", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
	plan = SPI_prepare(query, 0, NULL);
	if (plan == NULL || !SPI_is_cursor_plan(plan) ||
		SPI_execute_plan(plan, NULL, NULL, false, 0) != SPI_OK_SELECT ||
		!is_one_column_of_tables(SPI_tuptable->tupdesc))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("\"query\" must be one SELECT that returns one column, of type "
							   "regclass or oid")));
	AtEOXact_GUC(false, settings_level);

	for (uint64 row = 0; row < SPI_processed; row++)
	{
		bool is_null;
		Datum value = SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1, &is_null);

		relids = append_relid(relids, value, is_null);
	}
	SPI_freetuptable(SPI_tuptable);
	return relids;
}

/* Raises an error for a relation that the procedure never drops. */
static void
check_kind(const ChosenTable *table)
{
	if (table->relkind != RELKIND_RELATION && table->relkind != RELKIND_PARTITIONED_TABLE &&
		table->relkind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%s is not a table", table->name)));
	if (table->relid < FirstNormalObjectId)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("%s belongs to the system catalogs", table->name)));
	if (isOtherTempNamespace(get_rel_namespace(table->relid)))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("%s is a temporary table of another session", table->name)));
}

/* Returns a ChosenTable for each OID.  One that is gone is passed over, so that calls may overlap. */
static List *
describe_tables(List *relids)
{
	List *tables = NIL;
	ListCell *cell;

	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	foreach(cell, relids)
	{
		ChosenTable *table = chosen_table_describe(lfirst_oid(cell));

		CHECK_FOR_INTERRUPTS();
		if (table == NULL)
			continue;
		check_kind(table);
		tables = lappend(tables, table);
	}
	return tables;
}

/* Adds an element to the JSON array of the tables that remain. */
static void
append_remaining(StringInfo json, const ChosenTable *table)
{
	appendStringInfo(json,
					 "%s{\"oid\": %u, \"reason\": \"%s\", \"name\": ", json->len > 0 ? "," : "",
					 table->relid, table->reason);
	escape_json(json, table->name);
	appendStringInfoString(json, ", \"detail\": ");
	escape_json(json, table->detail);
	appendStringInfoChar(json, '}');
}

/* Returns the number dropped, and adds the others to "json".  The warning is for schedulers. */
static int64
report(List *tables, bool dry_run, StringInfo json)
{
	const ChosenTable *example = NULL;
	int64 dropped = 0;
	int remaining = 0;
	ListCell *cell;

	foreach(cell, tables)
	{
		const ChosenTable *table = lfirst(cell);

		if (table->fate == FATE_DROPPED)
		{
			dropped++;
			if (dry_run)
				ereport(NOTICE, (errmsg("would drop table %s", table->name)));
		}
		else if (table->fate != FATE_ABSENT)
		{
			append_remaining(json, table);
			if (remaining++ == 0)
				example = table;
		}
	}
	if (example != NULL && !dry_run)
		ereport(WARNING, (errmsg_plural("%d table was not dropped", "%d tables were not dropped",
										remaining, remaining),
						  errdetail("The first is %s: %s.", example->name, example->detail)));
	return dropped;
}

/* fastdrop.drop_tables(): returns the number dropped, and the others with their reasons. */
Datum
fastdrop_drop_tables(PG_FUNCTION_ARGS)
{
	DropPatience patience;
	StringInfoData json;
	TupleDesc columns;
	Datum values[2];
	bool nulls[lengthof(values)] = {false};
	List *tables;
	int64 dropped;

	check_call(fcinfo);
	patience.lock_timeout_ms =
		read_milliseconds(PG_GETARG_DATUM(ARG_LOCK_TIMEOUT), "lock_timeout", 1);
	patience.retry_time_ms = read_milliseconds(PG_GETARG_DATUM(ARG_RETRY_TIME), "retry_time", 0);
	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	initStringInfo(&json);

	/* This puts us in a memory context that survives commits. */
	if (SPI_connect_ext(may_commit(fcinfo) ? SPI_OPT_NONATOMIC : 0) != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect_ext failed");
	tables = describe_tables(PG_ARGISNULL(ARG_QUERY)
								 ? read_array(PG_GETARG_ARRAYTYPE_P(ARG_TABLES))
								 : read_query(text_to_cstring(PG_GETARG_TEXT_PP(ARG_QUERY))));
	if (PG_GETARG_BOOL(ARG_DRY_RUN))
		groups_foresee(chosen_tables_order(tables));
	else
		groups_drop(chosen_tables_order(tables), &patience);
	dropped = report(tables, PG_GETARG_BOOL(ARG_DRY_RUN), &json);
	SPI_finish();

	values[0] = Int64GetDatum(dropped);
	values[1] = DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("[%s]", json.data)));
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(columns, values, nulls)));
}
