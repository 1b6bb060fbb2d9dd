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
 * the pool once.  That is about once in two billion OIDs.  A number that the
 * counter is near already cannot wait for that, and is not left to lookups.
 */
#include "postgres.h"

#include "port/atomics.h"
#include "storage/shmem.h"

#include "buffers/internal.h"

/* More OIDs than a cluster uses between the start of a statement and its last new file. */
#define MARGIN ((uint32) 1 << 24)

/* Half a turn, so that the counter is unlikely to come full circle between two looks. */
#define LONGEST_REST ((uint32) 1 << 31)

/*
 * The schedule says that no sweep is needed while the counter is less than "rest"
 * past "since".  It is one word, so that every utility statement can read it
 * without a lock.
 */
#define SCHEDULE(since, rest) ((uint64) (rest) << 32 | (since))
#define NONE_OWED PG_UINT64_MAX

static pg_atomic_uint64 *schedule = NULL;

/* Reserve this layer's shared memory. */
void
discard_shmem_request(void)
{
	RequestAddinShmemSpace(sizeof(*schedule));
}

/* Find this layer's shared memory, or set it up.  The caller holds AddinShmemInitLock. */
void
discard_shmem_init(void)
{
	bool found;

	schedule = ShmemInitStruct("pg_fastdrop sweep", sizeof(*schedule), &found);
	if (!found)
		pg_atomic_init_u64(schedule, NONE_OWED);
}

/* The counter, no older than a schedule that has just been read. */
static Oid
read_counter(void)
{
	pg_read_barrier();
	return compat_next_oid();
}

/* How many more OIDs a schedule allows before a sweep. */
static uint32
rest_left(uint64 planned, Oid next)
{
	uint32 rest = (uint32) (planned >> 32);
	uint32 used = next - (Oid) planned;

	if (planned == NONE_OWED)
		return LONGEST_REST;
	return used < rest ? rest - used : 0;
}

/* How many more OIDs the numbers that a batch gives up allow before a sweep. */
static uint32
rest_allowed(const DiscardBatch *batch, Oid next)
{
	uint32 rest = PG_UINT32_MAX;

	Assert(!batch->local);

	for (int i = 0; i < batch->nrels; i++)
	{
		uint32 ahead = LocatorNumber(batch->rels[i].locator) - next;

		/* Truncating leaves the file, and its number, in use. */
		if (batch->rels[i].first[INIT_FORKNUM] == 0)
			rest = Min(rest, ahead > MARGIN ? ahead - MARGIN : 0);
	}
	return rest;
}

/* Could a statement that is already running be given one of a shared batch's numbers? */
bool
sweep_would_be_late(const DiscardBatch *batch)
{
	return rest_allowed(batch, compat_next_oid()) == 0;
}

/* For a batch that is discarded by lookups: have a sweep come before its numbers are reused. */
void
discard_schedule_sweep(const DiscardBatch *batch)
{
	uint64 planned = pg_atomic_read_u64(schedule);
	uint32 rest;
	Oid next;

	do
	{
		next = read_counter();
		rest = rest_allowed(batch, next);
		if (rest == PG_UINT32_MAX)
			return;
		rest = Min(rest, rest_left(planned, next));
	} while (!pg_atomic_compare_exchange_u64(schedule, &planned, SCHEDULE(next, rest)));
}

/*
 * Call this at the start of anything that may make relation files.  When a sweep
 * is due it evicts each idle buffer that has a tag and no page, or a clean page
 * of zeroes such as zero_damaged_pages makes up.  That harms no relation.
 */
void
discard_sweep_if_due(void)
{
	uint64 planned = pg_atomic_read_u64(schedule);

	if (likely(rest_left(planned, read_counter()) > 0))
		return;

	/* This sweep serves every drop so far, and a later one schedules another. */
	(void) pg_atomic_exchange_u64(schedule, NONE_OWED);
	for (int index = 0; index < NBuffers; index++)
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
