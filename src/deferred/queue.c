/*
 * queue.c
 *		The queue of deferred drops.
 *
 * An entry starts as an applicant and still belongs to the backend that added
 * it, which may take it back.  Once admitted it belongs to the worker.  The
 * invariant is that the worker admits entries only while it keeps checkpoints
 * from completing, and does not let go until all that it admitted are done.
 *
 * So a checkpoint that starts after a DROP returned finishes after its files
 * have left the database's folder, just as on the stock server.  DROP DATABASE,
 * the commands that copy a database's files and base backups all wait for such a
 * checkpoint, and need no other protection.  A crash before it replays the
 * commit record, which is why the queue need not, and must not, be durable.
 */
#include "postgres.h"

#include "storage/condition_variable.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "compat/process.h"
#include "deferred/launch.h"
#include "deferred/queue.h"
#include "probe.h"
#include "relfile/relfile.h"

#define QUEUE_NAME "pg_fastdrop queue"

#define REASON_NO_WORKER "the worker is not running"
#define REASON_QUEUE_FULL "the queue is full"
#define REASON_OVERDUE "the worker did not answer in time"

/* How long a backend waits to be admitted before it does the work itself. */
#define ADMISSION_TIMEOUT_MS 500

/* Entries [0, nclaimed) are in progress, [nclaimed, nadmitted) wait, and the rest apply. */
typedef struct Queue
{
	LWLock *lock;
	ConditionVariable changed;
	uint32 admission_wait_event;
	uint32 drain_wait_event;

	bool admitting;

	uint64 last_ticket;
	uint64 last_admitted_ticket;
	int nclaimed;
	int nadmitted;
	int nentries;
	QueueEntry entries[QUEUE_CAPACITY];
} Queue;

static Queue *queue = NULL;

/* Reserve the shared memory of the queue. */
void
queue_shmem_request(void)
{
	RequestAddinShmemSpace(sizeof(Queue));
	RequestNamedLWLockTranche(QUEUE_NAME, 1);
}

/* Find or set up the shared memory of the queue, under AddinShmemInitLock. */
void
queue_shmem_init(void)
{
	bool found;

	queue = ShmemInitStruct(QUEUE_NAME, sizeof(Queue), &found);
	if (found)
		return;
	memset(queue, 0, offsetof(Queue, entries));
	queue->lock = &GetNamedLWLockTranche(QUEUE_NAME)->lock;
	ConditionVariableInit(&queue->changed);
	queue->admission_wait_event = WaitEventExtensionNew("FastdropHandover");
	queue->drain_wait_event = WaitEventExtensionNew("FastdropDrain");
}

/* The caller of these three holds the lock exclusively. */

static void
admit_all(void)
{
	queue->nadmitted = queue->nentries;
	queue->last_admitted_ticket = queue->last_ticket;
}

static void
remove_entries(int first, int count)
{
	queue->nentries -= count;
	memmove(&queue->entries[first], &queue->entries[first + count],
			(queue->nentries - first) * sizeof(QueueEntry));
}

static uint64
append_entries(const DiscardBatch *batch, TimestampTz now)
{
	queue->last_ticket++;
	for (int i = 0; i < batch->nrels; i++)
	{
		DiscardBatch one = {.rels = &batch->rels[i], .nrels = 1};

		queue->entries[queue->nentries++] = (QueueEntry){
			.dropped = {batch->rels[i].locator, now},
			.ticket = queue->last_ticket,
			.bytes = (int64) discard_block_count(&one) * BLCKSZ,
		};
	}
	if (queue->admitting)
		admit_all();
	return queue->last_ticket;
}

/* Has the ticket been admitted?  If not and we give up, its entries are ours again. */
static bool
check_admission(uint64 ticket, int count, bool give_up)
{
	bool admitted;

	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	admitted = ticket <= queue->last_admitted_ticket;
	if (!admitted && give_up)
	{
		int first = queue->nadmitted;

		while (queue->entries[first].ticket != ticket)
			first++;
		remove_entries(first, count);
	}
	LWLockRelease(queue->lock);
	return admitted;
}

static bool
await_admission(uint64 ticket, int count)
{
	instr_time started;
	bool admitted;

	INSTR_TIME_SET_CURRENT(started);
	ConditionVariablePrepareToSleep(&queue->changed);
	for (;;)
	{
		long remaining = ADMISSION_TIMEOUT_MS - (long) milliseconds_since(started);

		if (remaining <= 0)
			probe("deferred-overdue");
		admitted = check_admission(ticket, count, remaining <= 0);
		if (admitted || remaining <= 0)
			break;
		(void) ConditionVariableTimedSleep(&queue->changed, remaining, queue->admission_wait_event);
	}
	ConditionVariableCancelSleep();

	/* Someone may be draining, and waiting for the entries that we took back. */
	if (!admitted)
		ConditionVariableBroadcast(&queue->changed);
	return admitted;
}

/*
 * Hand a sized batch of permanent relations over to the worker, all or none.
 * Returns NULL if it took them, and otherwise why not.  Interrupts are held.
 */
const char *
queue_submit(const DiscardBatch *batch)
{
	TimestampTz now = GetCurrentTimestamp();
	uint64 ticket = 0;

	Assert(batch->sized && !batch->local);
	Assert(!INTERRUPTS_CAN_BE_PROCESSED());

	switch (launch_if_needed(WORKER_DROPS))
	{
		case LAUNCH_READY:
		case LAUNCH_STARTING:
			break;
		case LAUNCH_DOWN:
			return REASON_NO_WORKER;
		case LAUNCH_NO_SLOT:
			return REASON_NO_SLOT;
		case LAUNCH_LONG_PATH:
			return REASON_LONG_PATH;
	}

	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	if (batch->nrels <= QUEUE_CAPACITY - queue->nentries)
		ticket = append_entries(batch, now);
	LWLockRelease(queue->lock);
	if (ticket == 0)
		return REASON_QUEUE_FULL;

	launch_wake(WORKER_DROPS);
	if (!await_admission(ticket, batch->nrels))
		return REASON_OVERDUE;

	/*
	 * Any checkpoint that acts on these requests has yet to start, so it will
	 * wait for the worker.  Leaving them to the worker would let a checkpoint
	 * that started after we returned complete with an empty file left over.
	 */
	probe("deferred-admitted");
	for (int i = 0; i < batch->nrels; i++)
		files_request_final_unlink(batch->rels[i].locator);
	return NULL;
}

/* Admit no more, as the worker is exiting.  Returns false if admitted entries are left. */
bool
queue_stop_admitting(void)
{
	bool clean;

	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	queue->admitting = false;
	clean = queue->nadmitted == 0;
	LWLockRelease(queue->lock);
	return clean;
}

/* Is any drop waiting to be admitted? */
bool
queue_has_applicants(void)
{
	bool any;

	LWLockAcquire(queue->lock, LW_SHARED);
	any = queue->nentries > queue->nadmitted;
	LWLockRelease(queue->lock);
	return any;
}

/* Admit the applicants, and newcomers on arrival.  The caller is holding checkpoints off. */
void
queue_start_admitting(void)
{
	Assert((MyProc->delayChkptFlags & DELAY_CHKPT_COMPLETE) != 0);

	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	queue->admitting = true;
	admit_all();
	LWLockRelease(queue->lock);
	ConditionVariableBroadcast(&queue->changed);
}

/*
 * Take every admitted entry, copying it to an array of QUEUE_CAPACITY.
 * When this returns 0 admission has stopped, and checkpoints may go ahead.
 */
int
queue_claim(QueueEntry *entries, bool stop_admitting)
{
	int count;

	Assert((MyProc->delayChkptFlags & DELAY_CHKPT_COMPLETE) != 0);

	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	count = queue->nclaimed = queue->nadmitted;
	memcpy(entries, queue->entries, count * sizeof(QueueEntry));
	if (stop_admitting || count == 0)
		queue->admitting = false;
	LWLockRelease(queue->lock);
	return count;
}

/* Remove the entries that queue_claim() returned, now that their files have gone. */
void
queue_finish_claimed(void)
{
	Assert((MyProc->delayChkptFlags & DELAY_CHKPT_COMPLETE) != 0);

	LWLockAcquire(queue->lock, LW_EXCLUSIVE);
	remove_entries(0, queue->nclaimed);
	queue->nadmitted -= queue->nclaimed;
	queue->nclaimed = 0;
	LWLockRelease(queue->lock);
	ConditionVariableBroadcast(&queue->changed);
}

/* Copy the entries to an array of QUEUE_CAPACITY.  The first *nclaimed are in progress. */
int
queue_copy(QueueEntry *entries, int *nclaimed)
{
	int count;

	LWLockAcquire(queue->lock, LW_SHARED);
	count = queue->nentries;
	*nclaimed = queue->nclaimed;
	memcpy(entries, queue->entries, count * sizeof(QueueEntry));
	LWLockRelease(queue->lock);
	return count;
}

/* Wait for what is queued now.  Waiting for later drops too might never end. */
void
queue_wait(void)
{
	uint64 ticket;

	LWLockAcquire(queue->lock, LW_SHARED);
	ticket = queue->last_ticket;
	while (queue->nentries > 0 && queue->entries[0].ticket <= ticket)
	{
		LWLockRelease(queue->lock);
		ConditionVariableSleep(&queue->changed, queue->drain_wait_event);
		LWLockAcquire(queue->lock, LW_SHARED);
	}
	LWLockRelease(queue->lock);
	ConditionVariableCancelSleep();
}
