/*
 * stats.c
 *		The counters behind fastdrop.stats, and their SQL functions.
 *
 * Publishing takes a spinlock and nothing else, so it is safe after the commit
 * point.  The counters live in shared memory only and restart with the server.
 */
#include "postgres.h"

#include "funcapi.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "stats.h"

#define REASON_SIZE 96

typedef struct PathTotals
{
	Counters counts;
	double milliseconds;
	TimestampTz reset_at;
	char last_fallback_reason[REASON_SIZE];
} PathTotals;

typedef struct PathStats
{
	slock_t mutex;
	PathTotals totals;
} PathStats;

static PathStats *shared_stats = NULL;

PG_FUNCTION_INFO_V1(fastdrop_get_stats);
PG_FUNCTION_INFO_V1(fastdrop_reset_stats);

/* Set every path's counters to zero. */
static void
reset_all(void)
{
	PathTotals fresh = {.reset_at = GetCurrentTimestamp()};

	for (int path = 0; path < NUM_PATHS; path++)
	{
		SpinLockAcquire(&shared_stats[path].mutex);
		shared_stats[path].totals = fresh;
		SpinLockRelease(&shared_stats[path].mutex);
	}
}

/* The shared memory that the counters need. */
Size
stats_shmem_size(void)
{
	return NUM_PATHS * sizeof(PathStats);
}

/* Find or set up the counters' shared memory, under AddinShmemInitLock. */
void
stats_shmem_init(void)
{
	bool found;

	shared_stats = ShmemInitStruct("pg_fastdrop stats", stats_shmem_size(), &found);
	if (found)
		return;
	for (int path = 0; path < NUM_PATHS; path++)
		SpinLockInit(&shared_stats[path].mutex);
	reset_all();
}

/* Start a tally, and its clock. */
void
tally_begin(Tally *tally)
{
	memset(tally, 0, sizeof(Tally));
	INSTR_TIME_SET_CURRENT(tally->started);
}

/* Note that work was left to the server.  The reason must outlive the tally. */
void
tally_fallback(Tally *tally, const char *reason)
{
	tally->counts.fallbacks++;
	tally->fallback_reason = reason;
}

/* Add a tally, and the time since it began, to a path's counters.  This raises no error. */
void
tally_publish(const Tally *tally, FastPath path)
{
	PathStats *stats = &shared_stats[path];
	Counters *counts = &stats->totals.counts;
	double elapsed = milliseconds_since(tally->started);
	char reason[REASON_SIZE] = "";

	if (tally->fallback_reason != NULL)
		strlcpy(reason, tally->fallback_reason, sizeof(reason));

	SpinLockAcquire(&stats->mutex);
	counts->relations += tally->counts.relations;
	counts->skipped += tally->counts.skipped;
	counts->buffers += tally->counts.buffers;
	counts->by_lookup += tally->counts.by_lookup;
	counts->by_pass += tally->counts.by_pass;
	counts->fallbacks += tally->counts.fallbacks;
	stats->totals.milliseconds += elapsed;
	if (reason[0] != '\0')
		memcpy(stats->totals.last_fallback_reason, reason, sizeof(reason));
	SpinLockRelease(&stats->mutex);
}

/* Count work that is left to the server before any of it was begun. */
void
count_fallback(FastPath path, const char *reason)
{
	Tally tally;

	tally_begin(&tally);
	tally_fallback(&tally, reason);
	tally_publish(&tally, path);
}

static void
put_stats_row(ReturnSetInfo *result, FastPath path, const PathTotals *totals)
{
	Datum values[] = {
		CStringGetTextDatum(path_name(path)),
		BoolGetDatum(path_off_reason(path) == NULL),
		Int64GetDatum(totals->counts.relations),
		Int64GetDatum(totals->counts.skipped),
		Int64GetDatum(totals->counts.buffers),
		Int64GetDatum(totals->counts.by_lookup),
		Int64GetDatum(totals->counts.by_pass),
		Int64GetDatum(totals->counts.fallbacks),
		CStringGetTextDatum(totals->last_fallback_reason),
		Float8GetDatum(totals->milliseconds),
		TimestampTzGetDatum(totals->reset_at),
	};
	bool nulls[lengthof(values)] = {[8] = totals->last_fallback_reason[0] == '\0'};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* The rows of fastdrop.stats, one for each path. */
Datum
fastdrop_get_stats(PG_FUNCTION_ARGS)
{
	require_preloaded();
	InitMaterializedSRF(fcinfo, 0);
	for (FastPath path = 0; path < NUM_PATHS; path++)
	{
		PathTotals totals;

		SpinLockAcquire(&shared_stats[path].mutex);
		totals = shared_stats[path].totals;
		SpinLockRelease(&shared_stats[path].mutex);
		put_stats_row((ReturnSetInfo *) fcinfo->resultinfo, path, &totals);
	}
	PG_RETURN_VOID();
}

/* fastdrop.reset_stats(): start the counters of all paths anew. */
Datum
fastdrop_reset_stats(PG_FUNCTION_ARGS)
{
	require_preloaded();
	reset_all();
	PG_RETURN_VOID();
}
