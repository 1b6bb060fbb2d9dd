/*
 * report.c
 *		fastdrop.orphans(), which lists the files that no relation owns.
 *
 * It changes nothing and forces no checkpoint, so its answer is a forecast.
 * purge.c trusts none of it.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "orphans/internal.h"
#include "settings.h"

/* A file's times come from a coarser clock than the server's. */
#define CLOCK_SLACK_MS 20

PG_FUNCTION_INFO_V1(fastdrop_orphans);

/*
 * Clear the suspects that were written to since a time, and the empty ones.  A
 * dropped relation leaves an empty file until the next checkpoint, and only
 * that could tell it from an orphan.
 */
static void
clear_recent_and_empty(const Listing *listing, TimestampTz since)
{
	List *suspects = listing_remaining(listing);
	ListCell *cell;

	foreach(cell, suspects)
	{
		Suspect *suspect = lfirst(cell);

		suspect->cleared = suspect->bytes == 0 ||
						   TimestampTzPlusMilliseconds(suspect->modified, CLOCK_SLACK_MS) >= since;
	}
}

/* Clear what may yet have an owner, and return why none of the rest could be removed, if so. */
static const char *
clear_unproven(const Listing *listing, bool wait)
{
	const char *doubt;
	const char *damage;

	if (RecoveryInProgress())
		return "this is a standby, and a transaction on the primary may own it";

	doubt = wait ? creators_wait(listing_reaches_other_databases(listing))
				 : creators_find_prepared(false);
	if (!wait || doubt != NULL)
	{
		clear_recent_and_empty(listing, creators_oldest_start());
		owners_clear_possible(listing);
	}
	damage = owners_clear_committed(listing);
	return damage != NULL ? damage : doubt;
}

static int
compare_paths(const ListCell *a, const ListCell *b)
{
	return strcmp(((const Suspect *) lfirst(a))->path, ((const Suspect *) lfirst(b))->path);
}

/* Add a suspect to the result.  Its own reason comes before a doubt about all. */
static void
add_row(const ReturnSetInfo *result, const Suspect *suspect, const char *doubt)
{
	bool is_folder = suspect->key.kind == SUSPECT_DATABASE;
	const char *reason = suspect->reason != NULL ? suspect->reason : doubt;
	Datum values[] = {
		CStringGetTextDatum(suspect->path),
		ObjectIdGetDatum(suspect->key.tablespace),
		ObjectIdGetDatum(suspect->key.number),
		Int64GetDatum(is_folder ? listing_folder_bytes(suspect->path) : suspect->bytes),
		TimestampTzGetDatum(suspect->modified),
		BoolGetDatum(reason == NULL),
		reason != NULL ? CStringGetTextDatum(reason) : (Datum) 0,
	};
	bool nulls[lengthof(values)] = {[2] = is_folder, [6] = reason == NULL};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Return a row for each orphan.  The argument says whether to wait out open transactions. */
Datum
fastdrop_orphans(PG_FUNCTION_ARGS)
{
	const char *doubt = NULL;
	Listing listing;
	List *orphans;
	ListCell *cell;

	require_preloaded();
	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be superuser to list orphan files")));
	InitMaterializedSRF(fcinfo, 0);
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");

	listing = listing_make();
	owners_clear_possible(&listing);
	clear_recent_and_empty(&listing, DT_NOEND);
	if (listing_remaining(&listing) != NIL)
		doubt = clear_unproven(&listing, PG_GETARG_BOOL(0));
	listing_clear_changed(&listing);

	orphans = listing_remaining(&listing);
	list_sort(orphans, compare_paths);
	foreach(cell, orphans)
		add_row((ReturnSetInfo *) fcinfo->resultinfo, lfirst(cell), doubt);
	SPI_finish();
	return (Datum) 0;
}
