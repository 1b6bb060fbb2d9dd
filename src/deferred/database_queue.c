/*
 * database_queue.c
 *		What sessions and the database worker tell each other.
 *
 * Shared memory holds only totals and requests.  Which databases wait is in
 * pg_database alone, so the invariant is that losing any of this, or getting it
 * wrong, can change when a database is removed but never whether it is.
 */
#include "postgres.h"

#include <sys/statvfs.h>

#include "access/xlog.h"
#include "catalog/pg_tablespace_d.h"
#include "storage/latch.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "compat/process.h"
#include "deferred/database.h"
#include "deferred/launch.h"

#define QUEUE_NAME "pg_fastdrop databases"

#define MAX_WAITING_BYTES ((int64) 16 * 1024 * 1024 * 1024)
#define DRAIN_POLL_MS 5

#define REASON_MANY_DATABASES "too many databases are waiting"
#define REASON_LARGE_DATABASES "the waiting databases would take too much space"

typedef struct DatabaseQueue
{
	LWLock *lock;
	uint32 drain_wait_event;

	bool searched; /* has the worker been asked for since recovery ended? */
	bool wanted;   /* has a session counted on it?  Then it stays */
	DatabaseRequest request;
	DatabaseLoad load;	  /* committed, and not yet removed */
	TimestampTz removing; /* marks up to this time are being removed; 0 if none is */
	uint64 failures;
} DatabaseQueue;

static DatabaseQueue *queue = NULL;

/* Reserve the shared memory and its lock. */
void
databases_shmem_request(void)
{
	RequestAddinShmemSpace(sizeof(DatabaseQueue));
	RequestNamedLWLockTranche(QUEUE_NAME, 1);
}

/* Find the shared memory, or set it up.  The caller holds AddinShmemInitLock. */
void
databases_shmem_init(void)
{
	bool found;

	queue = ShmemInitStruct(QUEUE_NAME, sizeof(DatabaseQueue), &found);
	if (!found)
		*queue = (DatabaseQueue){.lock = &GetNamedLWLockTranche(QUEUE_NAME)->lock,
								 .drain_wait_event = WaitEventExtensionNew("FastdropDrain")};
}

static DatabaseQueue
read_state(void)
{
	DatabaseQueue copy;

	LWLockAcquire(queue->lock, LW_SHARED);
	copy = *queue;
	LWLockRelease(queue->lock);
	return copy;
}

static void
raise_flag(bool *flag)
{
	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	*flag = true;
	LWLockRelease(queue->lock);
}

/* The latch alone would not do: the worker's waits for locks and checkpoints reset it. */
static void
ask_worker(DatabaseRequest request)
{
	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	queue->request = Max(queue->request, request);
	LWLockRelease(queue->lock);
	launch_wake(WORKER_DATABASES);
}

/* Make sure that the worker runs, or soon will, and stays.  Returns NULL, or why it cannot. */
static const char *
engage_worker(void)
{
	LaunchResult result;

	raise_flag(&queue->wanted);
	result = launch_if_needed(WORKER_DATABASES);
	if (result == LAUNCH_NO_SLOT)
		return REASON_NO_SLOT;
	return result == LAUNCH_LONG_PATH ? REASON_LONG_PATH : NULL;
}

/*
 * Have the worker look for databases that were marked before a restart, a crash or
 * a promotion, whatever the setting is now.  Call it after any commit.  It raises
 * no error, and does something once in each process at most.
 *
 * The server's own launchers commit as soon as recovery ends, so no client is
 * needed.  A worker registered at start-up would hold a slot on every standby.
 */
void
databases_search_once(void)
{
	static bool tried = false;

	if (likely(tried) || RecoveryInProgress())
		return;
	tried = true;
	if (read_state().searched)
		return;
	ask_worker(REQUEST_HURRY);
	if (launch_if_needed(WORKER_DATABASES) != LAUNCH_NO_SLOT)
		raise_flag(&queue->searched);
}

/* On a small disk, what waits must leave room for the databases that are created meanwhile. */
static int64
bytes_allowed(void)
{
	struct statvfs disk;

	if (statvfs("base", &disk) < 0)
		return MAX_WAITING_BYTES;
	return Min(MAX_WAITING_BYTES, (int64) disk.f_bavail * (int64) disk.f_frsize / 2);
}

/*
 * May one more database of this size wait?  Returns NULL if so, and otherwise why
 * not.  Nothing is reserved, so drops that run at the same time can all be let in.
 */
const char *
databases_admit(int64 bytes)
{
	DatabaseLoad load = read_state().load;
	const char *refusal;

	if (backlog_disk_is_nearly_full(DEFAULTTABLESPACE_OID))
		refusal = REASON_NEARLY_FULL;
	else if (load.count >= MAX_WAITING_DATABASES)
		refusal = REASON_MANY_DATABASES;
	else if (load.bytes + bytes > bytes_allowed())
		refusal = REASON_LARGE_DATABASES;
	else
		return engage_worker();
	ask_worker(REQUEST_HURRY);
	return refusal;
}

/* Tell the worker of a mark that has just been committed.  This raises no error. */
void
databases_submit(int64 bytes)
{
	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	queue->load.count++;
	queue->load.bytes += bytes;
	LWLockRelease(queue->lock);
	ask_worker(REQUEST_LOOK);
}

static bool
any_still_marked(const List *databases)
{
	List *now = marked_list();
	bool any = false;

	for (int i = 0; i < list_length(databases); i++)
		any |= marked_is_among(list_nth(databases, i), now);
	list_free_deep(now);
	return any;
}

/*
 * Wait for the databases that are marked now to be removed.  Returns NULL, or why
 * some are left.  A standby does not wait, since that is its primary's work.
 */
const char *
databases_drain(void)
{
	uint64 failures = read_state().failures;
	List *databases = RecoveryInProgress() ? NIL : marked_list();
	const char *refusal;

	if (databases == NIL)
		return NULL;
	refusal = fastdrop_passive_reason != NULL ? fastdrop_passive_reason : engage_worker();
	if (refusal != NULL)
		return refusal;

	ask_worker(REQUEST_HURRY);
	for (;;)
	{
		bool failed = read_state().failures != failures;

		if (!any_still_marked(databases))
			return NULL;
		if (failed)
			return "the worker failed, as the server log shows";
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, DRAIN_POLL_MS,
						 queue->drain_wait_event);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* Add a row of fastdrop.pending, with no file number, for each waiting database. */
void
databases_put_rows(const ReturnSetInfo *result)
{
	List *databases = marked_list();
	TimestampTz removing = read_state().removing;

	for (int i = 0; i < list_length(databases); i++)
	{
		const Marked *database = list_nth(databases, i);
		Datum values[] = {
			ObjectIdGetDatum(database->oid),
			ObjectIdGetDatum(DEFAULTTABLESPACE_OID),
			(Datum) 0,
			Int64GetDatum(database_folder_bytes(database->oid)),
			TimestampTzGetDatum(database->at),
			BoolGetDatum(database->at <= removing),
		};
		bool nulls[lengthof(values)] = {[2] = true};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

/* The rest is for the worker. */

/* What has been submitted and not yet removed.  A listing made afterwards has all of it. */
DatabaseLoad
databases_load(void)
{
	return read_state().load;
}

/* The most that has been asked since the last call. */
DatabaseRequest
databases_take_request(void)
{
	DatabaseRequest request;

	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	request = queue->request;
	queue->request = REQUEST_NONE;
	LWLockRelease(queue->lock);
	return request;
}

/* Show the databases that were marked up to this time as in progress. */
void
databases_begin_round(TimestampTz newest)
{
	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	queue->removing = newest;
	LWLockRelease(queue->lock);
}

/* Make room for new databases in place of an earlier result of databases_load(). */
void
databases_end_round(DatabaseLoad done)
{
	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	queue->removing = 0;
	queue->load.count -= done.count;
	queue->load.bytes -= done.bytes;
	LWLockRelease(queue->lock);
}

/* Let those who drain know that they would wait in vain. */
void
databases_note_failure(void)
{
	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	queue->removing = 0;
	queue->failures++;
	LWLockRelease(queue->lock);
}

/*
 * Give up the worker's place unless a session has counted on it.  If this returns
 * true the worker must exit with code 0, and the next session launches another.
 */
bool
databases_retire(void)
{
	bool retire;

	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	retire = !queue->wanted;
	if (retire)
		launch_retire(WORKER_DATABASES);
	LWLockRelease(queue->lock);
	return retire;
}
