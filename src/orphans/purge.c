/*
 * purge.c
 *		fastdrop.purge_orphans(), which removes the files that no relation owns.
 *
 * A mistake here would destroy a live table.  README.md says why the steps of
 * prove() are enough, and they are enough only in that order.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "catalog/pg_tablespace_d.h"
#include "catalog/pg_type_d.h"
#include "catalog/storage.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "postmaster/bgwriter.h"
#include "storage/procsignal.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat/process.h"
#include "drop/drop.h"
#include "orphans/internal.h"
#include "probe.h"
#include "settings.h"

/* The server locks no part of a tablespace, so any sub-ID gives a lock that is ours alone. */
#define CLEANER_LOCK_SUBID 0xFD

PG_FUNCTION_INFO_V1(fastdrop_purge_orphans);

/* Raise an error unless this role may remove orphans, here and now, and we can commit. */
static void
check_circumstances(FunctionCallInfo fcinfo)
{
	require_preloaded();
	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be superuser to remove orphan files")));
	PreventCommandDuringRecovery("fastdrop.purge_orphans()");
	PreventCommandIfReadOnly("fastdrop.purge_orphans()");

	if (fastdrop_passive_reason != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("pg_fastdrop is passive because %s", fastdrop_passive_reason)));
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic)
		ereport(
			ERROR,
			(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			 errmsg(
				 "fastdrop.purge_orphans() cannot run inside a transaction block or a function")));
}

/* Raise an error if there is a doubt. */
static void
refuse_on(const char *doubt, int sqlstate)
{
	if (doubt != NULL)
		ereport(ERROR,
				(errcode(sqlstate), errmsg("cannot remove orphan files because %s", doubt),
				 sqlstate == ERRCODE_DATA_CORRUPTED
					 ? errdetail("With a damaged catalog, an orphan may be a table's only copy.")
					 : 0));
}

/* The time after which a file must not have been written, from the first argument. */
static TimestampTz
read_age_limit(FunctionCallInfo fcinfo)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz limit =
		PG_ARGISNULL(0)
			? DT_NOEND
			: DatumGetTimestampTz(DirectFunctionCall2(
				  timestamptz_mi_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(0)));

	if (limit > now)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("\"older_than\" must not be null or negative")));
	return limit;
}

/* The paths in the second argument, sorted for bsearch(). */
static char **
read_paths(FunctionCallInfo fcinfo, int *count)
{
	Datum *elements;
	char **paths;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
					  count);
	paths = palloc(*count * sizeof(char *));
	for (int i = 0; i < *count; i++)
		paths[i] = TextDatumGetCString(elements[i]);
	qsort(paths, *count, sizeof(char *), pg_qsort_strcmp);
	return paths;
}

/* Clear all that we could not remove, or were not asked to.  NULL paths ask for every one. */
static void
clear_unwanted(const Listing *listing, TimestampTz age_limit, char **paths, int npaths)
{
	List *suspects = listing_remaining(listing);
	ListCell *cell;

	foreach(cell, suspects)
	{
		Suspect *suspect = lfirst(cell);

		suspect->cleared = suspect->reason != NULL || suspect->modified > age_limit ||
						   (paths != NULL && bsearch(&suspect->path, paths, npaths, sizeof(char *),
													 pg_qsort_strcmp) == NULL);
	}
}

/* Held to the end of the transaction, and in all databases, since they share "global". */
static void
lock_out_other_cleaners(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, TableSpaceRelationId, GLOBALTABLESPACE_OID,
					   CLEANER_LOCK_SUBID);
	if (LockAcquire(&tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		refuse_on("another session is removing them", ERRCODE_OBJECT_IN_USE);
}

/* Clear every suspect that is not certain to be an orphan, or raise an error. */
static void
prove(const Listing *listing)
{
	probe("orphans-after-listing");
	refuse_on(creators_wait(listing_reaches_other_databases(listing)), ERRCODE_OBJECT_IN_USE);
	probe("orphans-after-wait");
	refuse_on(owners_clear_committed(listing), ERRCODE_DATA_CORRUPTED);
	if (listing_remaining(listing) == NIL)
		return;

	/* A process answers a barrier only when it has removed what its last transaction dropped. */
	WaitForProcSignalBarrier(EmitProcSignalBarrier(PROCSIGNAL_BARRIER_SMGRRELEASE));
	RequestCheckpoint(CHECKPOINT_FAST | CHECKPOINT_FORCE | CHECKPOINT_WAIT);
	probe("orphans-after-checkpoint");
	listing_clear_changed(listing);
}

/* Have the commit remove a suspect's files, as it would a dropped relation's. */
static void
schedule_removal(const Suspect *suspect)
{
	RelFileLocator locator;
	Relation stand_in;

	Assert(suspect->key.kind == SUSPECT_RELATION && !suspect->cleared && suspect->reason == NULL);

	LocatorTablespace(locator) = suspect->key.tablespace;
	LocatorDatabase(locator) =
		suspect->key.tablespace == GLOBALTABLESPACE_OID ? InvalidOid : MyDatabaseId;
	LocatorNumber(locator) = suspect->key.number;

	/* Without an ID the transaction would write no commit record. */
	(void) GetCurrentTransactionId();
	stand_in = CreateFakeRelcacheEntry(locator);

	/* From 17 it comes with a handle that it has not pinned, and so must not release. */
	stand_in->rd_smgr = NULL;
	RelationDropStorage(stand_in);
	FreeFakeRelcacheEntry(stand_in);
	drop_note_scheduled(1);
	ereport(LOG, (errmsg("pg_fastdrop is removing orphan file \"%s\"", suspect->path),
				  errhidestmt(true), errhidecontext(true)));
}

/* Remove the orphans that are old enough, and return their paths and total size. */
Datum
fastdrop_purge_orphans(PG_FUNCTION_ARGS)
{
	ArrayBuildState *removed = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	int64 bytes = 0;
	TimestampTz age_limit;
	char **paths = NULL;
	int npaths = 0;
	Listing listing;
	List *orphans;
	ListCell *cell;
	TupleDesc columns;
	Datum values[2];
	bool nulls[lengthof(values)] = {false};

	check_circumstances(fcinfo);
	age_limit = read_age_limit(fcinfo);
	if (!PG_ARGISNULL(1))
		paths = read_paths(fcinfo, &npaths);

	/* Start afresh, with no file of our own pending and no snapshot for others to wait on. */
	if (SPI_connect_ext(SPI_OPT_NONATOMIC) != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect_ext failed");
	SPI_commit();

	lock_out_other_cleaners();
	listing = listing_make();
	owners_clear_possible(&listing);
	clear_unwanted(&listing, age_limit, paths, npaths);
	if (listing_remaining(&listing) != NIL)
		prove(&listing);

	/* The proof may have found new reasons. */
	clear_unwanted(&listing, age_limit, paths, npaths);
	orphans = listing_remaining(&listing);
	foreach(cell, orphans)
	{
		const Suspect *orphan = lfirst(cell);

		schedule_removal(orphan);
		accumArrayResult(removed, CStringGetTextDatum(orphan->path), false, TEXTOID,
						 removed->mcontext);
		bytes += orphan->bytes;
	}
	SPI_commit();
	SPI_finish();

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	values[0] = makeArrayResult(removed, CurrentMemoryContext);
	values[1] = Int64GetDatum(bytes);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(columns, values, nulls)));
}
