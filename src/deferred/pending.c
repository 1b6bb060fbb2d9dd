/*
 * pending.c
 *		fastdrop.pending and fastdrop.drain().
 *
 * A dropped relation is first in the queue and then in the backlog, and for a
 * moment in both.  Both functions look in that order, so neither misses one.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "deferred/database.h"
#include "deferred/queue.h"

PG_FUNCTION_INFO_V1(fastdrop_get_pending);
PG_FUNCTION_INFO_V1(fastdrop_drain);

static void
put_row(const ReturnSetInfo *result, const Dropped *dropped, int64 bytes, bool in_progress)
{
	Datum values[] = {
		ObjectIdGetDatum(LocatorDatabase(dropped->locator)),
		ObjectIdGetDatum(LocatorTablespace(dropped->locator)),
		ObjectIdGetDatum(LocatorNumber(dropped->locator)),
		Int64GetDatum(bytes),
		TimestampTzGetDatum(dropped->at),
		BoolGetDatum(in_progress),
	};
	bool nulls[lengthof(values)] = {false};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static bool
is_among(const Dropped *dropped, const QueueEntry *entries, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (same_drop(dropped, &entries[i].dropped))
			return true;
	}
	return false;
}

/* The rows of fastdrop.pending: what has been dropped and is still to be freed. */
Datum
fastdrop_get_pending(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	QueueEntry *entries;
	List *set_aside;
	ListCell *cell;
	Dropped current;
	int nentries;
	int nclaimed;

	require_preloaded();
	InitMaterializedSRF(fcinfo, 0);

	entries = palloc(QUEUE_CAPACITY * sizeof(QueueEntry));
	nentries = queue_copy(entries, &nclaimed);
	set_aside = backlog_list(InvalidOid);
	current = backlog_current();

	foreach(cell, set_aside)
	{
		const Remains *remains = lfirst(cell);

		if (!is_among(&remains->dropped, entries, nentries))
			put_row(result, &remains->dropped, remains->bytes,
					same_drop(&remains->dropped, &current));
	}
	for (int i = 0; i < nentries; i++)
		put_row(result, &entries[i].dropped, entries[i].bytes, i < nclaimed);
	pfree(entries);
	databases_put_rows(result);
	PG_RETURN_VOID();
}

/* fastdrop.drain(): return when all that was dropped before the call has been freed. */
Datum
fastdrop_drain(PG_FUNCTION_ARGS)
{
	const char *failure;

	require_preloaded();
	queue_wait();
	backlog_free_now(InvalidOid);
	failure = databases_drain();
	if (failure != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("dropped databases are left because %s", failure),
						errhint("DROP DATABASE removes those that fastdrop.pending lists.")));
	PG_RETURN_VOID();
}
