/*
 * sweep.c
 *		Clearing out the tags that lookups cannot find, before they can do harm.
 *
 * A read that fails leaves its tag, and through a damaged index that can be at
 * any distance past the end of a file.  Such a tag is never written, so it does
 * no harm until a new file has its number.
 *
 * File numbers come from the counter of OIDs.  So we remember how far that may
 * advance before it nears a number that was discarded by lookups, and then read
 * the pool once.  That is about once in two billion OIDs.
 */
#include "postgres.h"

#include "storage/shmem.h"
#include "storage/spin.h"

#include "buffers/internal.h"

/* More OIDs than a cluster uses between the start of a statement and its last new file. */
#define MARGIN ((uint32) 1 << 24)

/* Half a turn, so that the counter is unlikely to come full circle between two looks. */
#define LONGEST_REST ((uint32) 1 << 31)

/* No sweep is needed unless "owed", or while the counter is less than "rest" past "since". */
typedef struct Schedule
{
	slock_t mutex;
	bool owed;
	Oid since;
	uint32 rest;
} Schedule;

static Schedule *schedule = NULL;

/* Reserve this layer's shared memory. */
void
discard_shmem_request(void)
{
	RequestAddinShmemSpace(sizeof(Schedule));
}

/* Find this layer's shared memory, or set it up.  The caller holds AddinShmemInitLock. */
void
discard_shmem_init(void)
{
	bool found;

	schedule = ShmemInitStruct("pg_fastdrop sweep", sizeof(Schedule), &found);
	if (found)
		return;
	memset(schedule, 0, sizeof(Schedule));
	SpinLockInit(&schedule->mutex);
}

/* How many more OIDs may be used before a sweep.  The caller holds the mutex. */
static uint32
rest_left(Oid next)
{
	uint32 used = next - schedule->since;

	if (!schedule->owed)
		return LONGEST_REST;
	return used < schedule->rest ? schedule->rest - used : 0;
}

/* For a batch that is discarded by lookups: have a sweep come before its numbers are reused. */
void
discard_schedule_sweep(const DiscardBatch *batch)
{
	Assert(!batch->local);

	for (int i = 0; i < batch->nrels; i++)
	{
		uint32 ahead;
		Oid next;

		/* Truncating leaves the file, and its number, in use. */
		if (batch->rels[i].first[INIT_FORKNUM] != 0)
			continue;

		SpinLockAcquire(&schedule->mutex);
		next = compat_next_oid();
		ahead = LocatorNumber(batch->rels[i].locator) - next;
		schedule->rest = Min(rest_left(next), ahead > MARGIN ? ahead - MARGIN : 0);
		schedule->since = next;
		schedule->owed = true;
		SpinLockRelease(&schedule->mutex);
	}
}

/*
 * Call this at the start of anything that may make relation files.  When a sweep
 * is due it evicts each idle buffer that has a tag and no page, or a clean page
 * of zeroes such as zero_damaged_pages makes up.  That harms no relation.
 */
void
discard_sweep_if_due(void)
{
	bool due;

	SpinLockAcquire(&schedule->mutex);
	due = rest_left(compat_next_oid()) == 0;
	if (due)
		schedule->owed = false;
	SpinLockRelease(&schedule->mutex);

	for (int index = 0; due && index < NBuffers; index++)
	{
		BufferDesc *desc = GetBufferDescriptor(index);
		BufferState state = LockBufHdr(desc);
		BufferTag tag = desc->tag;

		compat_unlock_header(desc, state, 0, 0);

		/* Without a pin the page is only a hint; the buffer is tested again under its lock. */
		if ((state & BM_TAG_VALID) != 0 &&
			((state & BM_VALID) == 0 || PageIsNew((Page) BufferGetBlock(index + 1))))
			(void) shared_try_invalidate(desc, &tag, BM_DIRTY);
	}
}
