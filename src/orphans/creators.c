/*
 * creators.c
 *		The transactions that may have made a file which no catalog shows yet.
 *
 * The caller is connected to SPI.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat/process.h"
#include "orphans/internal.h"

#define DEFAULT_WAIT_MS 10000
#define POLL_MS 10

/* The first value that a query returns.  False if it has none, or a null. */
static bool
first_value(const char *query, Datum *value)
{
	bool is_null = true;

	if (SPI_execute(query, false, 1) != SPI_OK_SELECT)
		elog(ERROR, "SPI_execute failed: %s", query);
	if (SPI_processed > 0)
		*value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null);
	return !is_null;
}

/* Returns a doubt if this database, or any, has a prepared transaction. */
const char *
creators_find_prepared(bool in_all_databases)
{
	const char *query = "SELECT gid FROM pg_catalog.pg_prepared_xact()";
	Datum name;

	if (!in_all_databases)
		query = psprintf("%s WHERE dbid OPERATOR(pg_catalog.=) '%u'", query, MyDatabaseId);
	if (!first_value(query, &name))
		return NULL;
	return psprintf("transaction \"%s\" is prepared", TextDatumGetCString(name));
}

/*
 * Wait for the end of every transaction that is open now, and return a doubt if
 * one outlasts lock_timeout or has been prepared.  They are known by virtual ID,
 * since one that makes a file may have no other yet.  A plain VACUUM makes none.
 *
 * We poll and do not queue.  CREATE INDEX CONCURRENTLY may be waiting for our
 * snapshot, and could be the victim of the deadlock.
 */
const char *
creators_wait(bool in_all_databases)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(
		GetCurrentTimestamp(), LockTimeout > 0 ? LockTimeout : DEFAULT_WAIT_MS);
	const char *prepared = creators_find_prepared(in_all_databases);
	int count;
	const VirtualTransactionId *open = GetCurrentVirtualXIDs(
		InvalidTransactionId, false, in_all_databases, PROC_IN_VACUUM, &count);

	if (prepared != NULL)
		return prepared;

	InvalidateCatalogSnapshot();
	for (int i = 0; i < count; i++)
	{
		while (!VirtualXactLock(open[i], false))
		{
			if (GetCurrentTimestamp() >= deadline)
			{
				prepared = creators_find_prepared(in_all_databases);
				return prepared != NULL ? prepared
										: psprintf("process %d still has a transaction open",
												   compat_pid_of_transaction(open[i]));
			}
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_MS,
							 PG_WAIT_EXTENSION);
			ResetLatch(MyLatch);
			CHECK_FOR_INTERRUPTS();
		}
	}

	/* Only this look counts: PREPARE is one way for a transaction to leave its session. */
	return creators_find_prepared(in_all_databases);
}

/*
 * When the oldest open transaction of another session began, or the end of time.
 * A session with track_activities off may have had one ever since it connected.
 */
TimestampTz
creators_oldest_start(void)
{
	Datum start;

	pgstat_clear_backend_activity_snapshot();
	if (!first_value("SELECT pg_catalog.min(CASE WHEN state OPERATOR(pg_catalog.=) 'disabled'"
					 " THEN backend_start ELSE xact_start END)"
					 " FROM pg_catalog.pg_stat_get_activity(NULL) WHERE datid IS NOT NULL"
					 " AND pid OPERATOR(pg_catalog.<>) pg_catalog.pg_backend_pid()",
					 &start))
		return DT_NOEND;
	return DatumGetTimestampTz(start);
}
