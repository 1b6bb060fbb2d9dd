/*
 * turn.c
 *		Has runs that take partitions from the same table go one after the other.
 *
 * The server allows one pending detach a table, and a run that found a partition half
 * detached by another would have to leave it alone.  So a run first takes an advisory
 * lock for each parent.  That is a courtesy, on which no safety rests: a run that sees
 * no progress for --retry-time goes ahead without.
 */
#include "postgres_fe.h"

#include "run/run.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/progress.h"

/* The first key of our advisory locks: "fdrp". */
#define TURN_KEY "1717858928"

/* Parents share so many second keys, which bounds our use of the lock table. */
#define TURN_SLOTS 64

#define POLL_MS 50

/* Did we get slot $1, and how many partitions do the tables in $2 have left? */
static const char turn_sql[] = "SELECT pg_try_advisory_lock(" TURN_KEY ", $1),"
							   " count(*) FROM pg_inherits WHERE inhparent = ANY ($2::oid[])";

/* Returns false if we have given up. */
static bool
await_slot(const Run *run, PGconn *conn, uint32 slot, const char *parents)
{
	double last_progress = clock_ms();
	int64 partitions = -1;
	char key[16];

	snprintf(key, sizeof(key), "%u", slot);
	while (!jobs_stopping())
	{
		PGresult *result = try_query(conn, turn_sql, PARAMS(key, parents));
		bool ok = result_ok(result);
		bool granted = ok && field_bool(result, 0, 0);
		int64 left = ok ? field_int(result, 0, 1) : 0;

		PQclear(result);
		if (!ok || granted)
			return granted;
		if (partitions < 0 && !run->settings->quiet)
		{
			jobs_lock();
			progress_clear();
			pg_log_info("waiting for another run that is removing partitions");
			jobs_unlock();
		}
		if (left < partitions)
			last_progress = clock_ms();
		partitions = left;
		if (clock_ms() - last_progress >= run->plan->settings->retry_time_ms)
			break;
		pg_usleep(POLL_MS * 1000L);
	}
	return false;
}

/* Waits for our turn, which lasts until "conn" is closed.  Call before any batch starts. */
void
take_turn(const Run *run, PGconn *conn)
{
	Vector parents = {0};
	Vector slots = {0};
	char *literal;

	foreach_item(item, run->plan)
	{
		if (!item->loses_partitions)
			continue;
		vector_push(&parents, item_oid(run->plan, item));
		vector_push(&slots, item_oid(run->plan, item) % TURN_SLOTS);
	}

	/* All runs take them in one order, so none waits for another that waits for it. */
	vector_sort_unique(&slots);
	literal = vector_literal(&parents);
	for (uint32 i = 0; i < slots.count; i++)
		if (!await_slot(run, conn, slots.values[i], literal))
			break;
	pg_free(literal);
	vector_free(&slots);
	vector_free(&parents);
}
