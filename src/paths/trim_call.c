/*
 * trim_call.c
 *		The procedures fastdrop.trim() and fastdrop.trim_report().
 *
 * They decide what to trim and refuse what cannot be, before taking any lock,
 * so that a user without the right to a table cannot get in anyone's way.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "paths/targets.h"
#include "path_table.h"
#include "trim/trim.h"

typedef struct TrimTotals
{
	int64 pages_before;
	int64 pages_after;
	int steps;
	double lock_time;
	double longest_lock_time;
	const char *stop_reason;
} TrimTotals;

PG_FUNCTION_INFO_V1(fastdrop_trim);
PG_FUNCTION_INFO_V1(fastdrop_trim_report);

static void
check_circumstances(FunctionCallInfo fcinfo)
{
	require_preloaded();
	PreventCommandDuringRecovery("fastdrop.trim()");

	if (fastdrop_passive_reason != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("pg_fastdrop is passive because %s", fastdrop_passive_reason)));
	if (!path_is_active(PATH_TRIM))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("trimming is switched off"),
						errhint("Check \"fastdrop.enabled\" and \"fastdrop.disabled_paths\".")));
	if (compat_old_snapshots_need_pages())
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot trim while \"old_snapshot_threshold\" is enabled")));
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic)
		ereport(ERROR,
				(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				 errmsg("fastdrop.trim() cannot run inside a transaction block or a function"),
				 errdetail("It commits after each step.")));
	if (PG_ARGISNULL(0))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("the relation to trim must not be null")));
}

/* Say why a relation cannot be trimmed.  Below ERROR, the caller goes on to the next. */
static bool
check_target(const Target *target, int level)
{
	const char *name = NameStr(target->name);

	if (!target_is_vacuumable(target))
		ereport(level,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("cannot trim relation \"%s\"", name),
				 errdetail_relkind_not_supported(target->relkind)));
	else if (!target->permitted)
		ereport(level, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to trim \"%s\"", name),
						errdetail("Trimming needs the same rights as VACUUM.")));
	else if (target->other_temp)
		ereport(level, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot trim temporary tables of other sessions")));
	else if (target->foreign_am)
		ereport(level, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot trim relation \"%s\"", name),
						errdetail("It does not use the heap access method.")));
	else
		return true;
	return false;
}

static void
report(const TrimResult *result)
{
	ereport(NOTICE,
			(errmsg("trimmed \"%s\" from %u to %u pages", NameStr(result->name),
					result->pages_before, result->pages_after),
			 result->steps > 0
				 ? errdetail_plural("Locked for %.1f ms, at most %.1f ms at a time, in %d step.",
									"Locked for %.1f ms, at most %.1f ms at a time, in %d steps.",
									result->steps, result->lock_time, result->longest_lock_time,
									result->steps)
				 : 0));
	if (result->stop_reason != NULL)
		ereport(NOTICE, (errmsg("stopped trimming \"%s\" because %s", NameStr(result->name),
								result->stop_reason)));
}

static void
trim_heap(Oid relid, Oid rights_relid, bool notify, TrimTotals *totals)
{
	static const TrimOptions options = {.patience = PATIENCE_QUEUE, .next_transaction = SPI_commit};
	TrimResult result;

	trim_relation(relid, rights_relid, &options, &result);
	if (!result.found)
	{
		result.stop_reason = "a table was dropped or altered meanwhile";
		if (notify)
			ereport(NOTICE,
					(errmsg("did not trim relation %u because %s", relid, result.stop_reason)));
	}
	else if (notify && (relid == rights_relid || result.pages_before > 0))
		report(&result);

	totals->pages_before += result.pages_before;
	totals->pages_after += result.pages_after;
	totals->steps += result.steps;
	totals->lock_time += result.lock_time;
	totals->longest_lock_time = Max(totals->longest_lock_time, result.longest_lock_time);
	if (totals->stop_reason == NULL)
		totals->stop_reason = result.stop_reason;
}

static void
trim_table(Oid relid, bool notify, TrimTotals *totals)
{
	Target target;

	/* As in VACUUM, a partition without a heap of its own is passed over in silence. */
	if (!target_describe(relid, &target) || target.relkind == RELKIND_PARTITIONED_TABLE ||
		target.relkind == RELKIND_FOREIGN_TABLE)
		return;
	if (!check_target(&target, WARNING))
	{
		totals->stop_reason = "a partition could not be trimmed";
		return;
	}
	trim_heap(relid, relid, notify, totals);

	/* Look again: a rewrite since we last did would have replaced the TOAST table. */
	if (target_describe(relid, &target) && OidIsValid(target.toast))
		trim_heap(target.toast, relid, notify, totals);
}

static TrimTotals
trim_argument(FunctionCallInfo fcinfo, bool notify)
{
	TrimTotals totals = {0};
	Target target;
	List *relids;
	ListCell *cell;

	check_circumstances(fcinfo);
	if (!target_describe(PG_GETARG_OID(0), &target))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", PG_GETARG_OID(0))));
	(void) check_target(&target, ERROR);

	/* This puts us in a memory context that survives commits. */
	if (SPI_connect_ext(SPI_OPT_NONATOMIC) != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect_ext failed");
	relids = target.relkind == RELKIND_PARTITIONED_TABLE
				 ? find_all_inheritors(target.relid, NoLock, NULL)
				 : list_make1_oid(target.relid);

	/* Shed the caller's snapshot, locks and pins. */
	SPI_commit();
	foreach(cell, relids)
		trim_table(lfirst_oid(cell), notify, &totals);
	SPI_finish();
	return totals;
}

Datum
fastdrop_trim(PG_FUNCTION_ARGS)
{
	(void) trim_argument(fcinfo, true);
	PG_RETURN_VOID();
}

Datum
fastdrop_trim_report(PG_FUNCTION_ARGS)
{
	TrimTotals totals = trim_argument(fcinfo, false);
	Datum values[] = {
		Int64GetDatum(totals.pages_before),
		Int64GetDatum(totals.pages_after),
		Int32GetDatum(totals.steps),
		Float8GetDatum(totals.lock_time),
		Float8GetDatum(totals.longest_lock_time),
		totals.stop_reason != NULL ? CStringGetTextDatum(totals.stop_reason) : (Datum) 0,
	};
	bool nulls[lengthof(values)] = {[5] = totals.stop_reason == NULL};
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(columns, values, nulls)));
}
