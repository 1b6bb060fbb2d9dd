/*
 * worker.c
 *		The background worker that discards the pages of deferred drops and sets
 *		their files aside.
 *
 * It works in shifts.  A shift is a transaction, with no snapshot and no XID,
 * during which no checkpoint can complete; the server honours that flag only in
 * a process that has a virtual transaction ID.  A shift ends when everything
 * admitted is done, and nothing short of a crash ends it sooner.  So nothing in
 * a shift may wait for another session without a limit.
 */
#include "postgres.h"

#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "storage/sinval.h"
#include "utils/memutils.h"

#include "compat/process.h"
#include "deferred/deferred.h"
#include "deferred/launch.h"
#include "deferred/queue.h"
#include "probe.h"
#include "relfile/relfile.h"

/* After this long a shift admits no more, so that steady drops cannot starve checkpoints. */
#define SHIFT_ADMISSION_MS 500

/* How often to look whether the pins on abandoned buffers are gone. */
#define ABANDONED_POLL_MS 100

PGDLLEXPORT void fastdrop_worker_main(Datum arg);

/* Leave nothing of the relations in their folders but an empty placeholder each. */
static void
remove_files(const QueueEntry *entries, int count, Tally *tally)
{
	const char *refusal = NULL;

	for (int i = 0; i < count; i++)
	{
		const char *reason = entries[i].bytes > 0 ? aside_move(&entries[i].dropped, true) : NULL;

		if (reason != NULL)
			refusal = reason;
		files_remove_but_placeholder(entries[i].dropped.locator);
	}
	if (refusal != NULL)
		tally_fallback(tally, refusal);
}

static void
remove_relations(const QueueEntry *entries, int count)
{
	static RelFileLocator locators[QUEUE_CAPACITY];
	DiscardBatch batch;
	Tally tally;
	const char *doubt;

	for (int i = 0; i < count; i++)
		locators[i] = entries[i].dropped.locator;

	tally_begin(&tally);
	doubt = removal_begin(&batch, locators, count, false);
	if (doubt == NULL)
		doubt = removal_discard(&batch, &tally);
	removal_end(&batch);
	if (doubt != NULL)
	{
		tally_fallback(&tally, doubt);

		/* Not the server's pass, which would wait for a pin while checkpoints wait for us. */
		discard_or_abandon(locators, count, &tally);
	}

	probe("deferred-before-unlink");
	removal_close_files(locators, count, INVALID_PROC_NUMBER);
	remove_files(entries, count, &tally);
	probe("deferred-after-unlink");

	tally.counts.relations = count;
	tally_publish(&tally, PATH_DEFERRED);
}

static void
work_shift(QueueEntry *entries)
{
	instr_time started;

	probe("deferred-before-hold");
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	pgstat_report_activity(STATE_RUNNING, "removing dropped relations");

	HOLD_INTERRUPTS();
	MyProc->delayChkptFlags |= DELAY_CHKPT_COMPLETE;
	INSTR_TIME_SET_CURRENT(started);
	queue_start_admitting();
	probe("deferred-holding");
	for (;;)
	{
		int count = queue_claim(entries, ShutdownRequestPending ||
											 milliseconds_since(started) > SHIFT_ADMISSION_MS);

		if (count == 0)
			break;
		remove_relations(entries, count);
		queue_finish_claimed();
	}
	MyProc->delayChkptFlags &= ~DELAY_CHKPT_COMPLETE;
	RESUME_INTERRUPTS();

	CommitTransactionCommand();
	pgstat_report_activity(STATE_IDLE, NULL);
}

/*
 * Runs before our transaction is aborted, so checkpoints are still held off.
 * Only an error in mid-shift can leave work behind.  Like any error after a
 * commit, it calls for crash recovery, which finishes the drops.
 */
static void
worker_exit(int code, Datum arg)
{
	LWLockReleaseAll();
	if (!queue_stop_admitting() && PostmasterIsAlive())
		elog(PANIC, "pg_fastdrop worker could not finish dropping relations");
}

/* The worker's entry point: work a shift whenever a drop applies for one. */
void
fastdrop_worker_main(Datum arg)
{
	QueueEntry *entries = MemoryContextAlloc(TopMemoryContext, QUEUE_CAPACITY * sizeof(QueueEntry));

	launch_set_signals();
	compat_disable_transaction_timeout();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	launch_attach(WORKER_DROPS);
	before_shmem_exit(worker_exit, 0);
	pgstat_report_activity(STATE_IDLE, NULL);

	for (;;)
	{
		int timeout = discard_abandoned() ? 0 : WL_TIMEOUT;

		ResetLatch(MyLatch);
		launch_obey_signals();
		if (catchupInterruptPending)
			ProcessCatchupInterrupt();

		if (queue_has_applicants())
			work_shift(entries);
		else
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | timeout,
							 ABANDONED_POLL_MS, PG_WAIT_EXTENSION);
	}
}
