/*
 * call.c
 *		The procedures fastdrop.trim() and fastdrop.trim_report(), and their preview.
 *
 * They decide what to trim and refuse what cannot be, before taking any lock,
 * so that a user without the right to a table cannot get in anyone's way.
 * Each heap is then trimmed in a transaction of its own, which others take for
 * a VACUUM's.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

#include "paths.h"
#include "relfile/relfile.h"
#include "trim/tail.h"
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

static bool running = false;

PG_FUNCTION_INFO_V1(fastdrop_trim);
PG_FUNCTION_INFO_V1(fastdrop_trim_report);
PG_FUNCTION_INFO_V1(fastdrop_trim_preview);

/* Is this session in one of the procedures, whose transactions only pass for a VACUUM's? */
bool
trim_procedure_is_running(void)
{
	return running;
}

/* Raise an error unless a trim can run here and now. */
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
				 errdetail("It commits as it goes.")));
	if (PG_ARGISNULL(0))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("the relation to trim must not be null")));
}

/* Say why a relation cannot be trimmed.  Below ERROR, the caller goes on to the next. */
static bool
check_target(const Target *target, int level)
{
	const char *name = NameStr(target->name);

	if (!RELKIND_HAS_TABLE_AM(target->relkind) && target->relkind != RELKIND_PARTITIONED_TABLE)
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

/* The tables that the first argument stands for.  Raises an error if it cannot be trimmed. */
static List *
tables_of_argument(FunctionCallInfo fcinfo)
{
	Target target;

	if (!target_describe(PG_GETARG_OID(0), &target))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", PG_GETARG_OID(0))));
	(void) check_target(&target, ERROR);
	return target.relkind == RELKIND_PARTITIONED_TABLE
			   ? find_all_inheritors(target.relid, NoLock, NULL)
			   : list_make1_oid(target.relid);
}

/* As in VACUUM, a partition that is gone or has no heap of its own is passed over in silence. */
static bool
has_storage(Oid relid, Target *target)
{
	return target_describe(relid, target) && target->relkind != RELKIND_PARTITIONED_TABLE &&
		   target->relkind != RELKIND_FOREIGN_TABLE;
}

/*
 * Lock and open a heap, or return NULL if it is gone or no longer for us to
 * trim.  The user's rights are those to "table", which differs for TOAST.
 */
static Relation
open_heap(Oid relid, Oid table, LOCKMODE mode)
{
	Relation rel = try_relation_open(relid, mode);

	if (rel == NULL || (is_plain_heap(rel) && !RELATION_IS_OTHER_TEMP(rel) &&
						compat_may_vacuum(table, rel->rd_rel->relisshared)))
		return rel;
	relation_close(rel, mode);
	return NULL;
}

static void
report(Relation rel, const TrimResult *result)
{
	const char *name = RelationGetRelationName(rel);
	const char *why = result->empty_pages == 0 ? explain_no_tail(rel) : NULL;

	ereport(NOTICE, (errmsg("trimmed \"%s\" from %u to %u pages", name, result->pages_before,
							result->pages_after),
					 why != NULL ? errdetail("Nothing was given back because %s.", why)
								 : trim_errdetail_locks(result)));
	if (result->stop_reason != NULL)
		ereport(NOTICE, (errmsg("stopped trimming \"%s\" because %s", name, result->stop_reason)));
}

static void
add_to_totals(TrimTotals *totals, const TrimResult *result)
{
	totals->pages_before += result->pages_before;
	totals->pages_after += result->pages_after;
	totals->steps += result->steps;
	totals->lock_time += result->lock_time;
	totals->longest_lock_time = Max(totals->longest_lock_time, result->longest_lock_time);
	if (totals->stop_reason == NULL)
		totals->stop_reason = result->stop_reason;
}

/*
 * Mark a new transaction as vacuum_rel() does.  Its ID and snapshots then hold
 * back no clean-up, and CREATE INDEX CONCURRENTLY does not wait for it, which
 * would be a deadlock if it waits for that command's table.  It must read
 * nothing but catalogs, and write no rows.
 */
static void
mark_as_vacuum(void)
{
	Assert(!TransactionIdIsValid(GetTopTransactionIdIfAny()));

	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags |= PROC_IN_VACUUM;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);
}

/* Trim a heap in a new transaction, and return its TOAST table as of then. */
static Oid
trim_in_transaction(Oid relid, Oid table, bool notify, TrimTotals *totals)
{
	static const TrimOptions options = {.path = PATH_TRIM};
	TrimResult result = {.stop_reason = "a table was dropped or altered meanwhile"};
	Oid toast = InvalidOid;
	Relation rel;

	SPI_commit();
	mark_as_vacuum();

	/* A wait for a synchronous standby would swallow a cancel, and no row depends on this commit. */
	if (synchronous_commit > SYNCHRONOUS_COMMIT_LOCAL_FLUSH)
		(void) set_config_option("synchronous_commit", "local", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_LOCAL, true, 0, false);

	/* Queueing for this lock holds up no reader or writer, and makes an autovacuum give way. */
	rel = open_heap(relid, table, ShareUpdateExclusiveLock);
	if (rel != NULL)
	{
		trim_heap(rel, &options, &result);
		if (notify && (relid == table || result.pages_before > 0))
			report(rel, &result);
		toast = rel->rd_rel->reltoastrelid;
		relation_close(rel, NoLock);
	}
	else if (notify)
		ereport(NOTICE, (errmsg("did not trim relation %u because %s", relid, result.stop_reason)));
	add_to_totals(totals, &result);
	return toast;
}

/* Trim a table or partition, and then its TOAST table. */
static void
trim_table(Oid relid, bool notify, TrimTotals *totals)
{
	Target target;
	Oid toast;

	if (!has_storage(relid, &target))
		return;
	if (!check_target(&target, WARNING))
	{
		totals->stop_reason = "a partition could not be trimmed";
		return;
	}
	toast = trim_in_transaction(relid, relid, notify, totals);
	if (OidIsValid(toast))
		(void) trim_in_transaction(toast, relid, notify, totals);
}

/* The body of both procedures.  With "notify" it says what became of each heap. */
static TrimTotals
trim_argument(FunctionCallInfo fcinfo, bool notify)
{
	TrimTotals totals = {0};
	List *relids;

	check_circumstances(fcinfo);
	relids = tables_of_argument(fcinfo);

	/* This puts us in a memory context that survives commits. */
	if (SPI_connect_ext(SPI_OPT_NONATOMIC) != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect_ext failed");
	relids = list_copy(relids);
	PG_TRY();
	{
		ListCell *cell;

		running = true;
		foreach(cell, relids)
			trim_table(lfirst_oid(cell), notify, &totals);

		/* The caller must not go on in a transaction that passes for a VACUUM's. */
		SPI_commit();
	}
	PG_FINALLY();
	{
		running = false;
	}
	PG_END_TRY();
	SPI_finish();
	return totals;
}

/* fastdrop.trim(): trim a table or its partitions, with a notice for each heap. */
Datum
fastdrop_trim(PG_FUNCTION_ARGS)
{
	(void) trim_argument(fcinfo, true);
	PG_RETURN_VOID();
}

/* fastdrop.trim_report(): trim a table or its partitions, and return one row of totals. */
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

/* Add a heap's row to the preview, and return its TOAST table. */
static Oid
preview_heap(const ReturnSetInfo *preview, Oid relid, Oid table)
{
	Relation rel = open_heap(relid, table, AccessShareLock);
	Datum values[4] = {ObjectIdGetDatum(relid)};
	bool nulls[lengthof(values)] = {false};
	Tail tail;
	Oid toast;

	if (rel == NULL)
		return InvalidOid;
	tail_begin(&tail, rel);
	tail_find(&tail, NULL);
	values[1] = Int64GetDatum(tail.scanned_end);
	values[2] = Int64GetDatum(tail_length(&tail));
	nulls[3] = tail_length(&tail) > 0;
	if (!nulls[3])
		values[3] = CStringGetTextDatum(explain_no_tail(rel));
	tuplestore_putvalues(preview->setResult, preview->setDesc, values, nulls);
	tail_end(&tail);

	toast = rel->rd_rel->reltoastrelid;
	relation_close(rel, AccessShareLock);
	return toast;
}

/* fastdrop.trim_preview(): what a trim would give back just now.  Takes only a query's locks. */
Datum
fastdrop_trim_preview(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *preview = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;
	List *relids;

	require_preloaded();
	PreventCommandDuringRecovery("fastdrop.trim_preview()");
	relids = tables_of_argument(fcinfo);
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, relids)
	{
		Target target;
		Oid toast;

		if (!has_storage(lfirst_oid(cell), &target) || !check_target(&target, WARNING))
			continue;
		toast = preview_heap(preview, target.relid, target.relid);
		if (OidIsValid(toast))
			(void) preview_heap(preview, toast, target.relid);
	}
	return (Datum) 0;
}
