/*
 * tail.c
 *		Finding a heap's empty tail without the exclusive lock.
 *
 * The first pass reads the tail while others use the table.  The second, under
 * the exclusive lock, has to know which pages were written in between, and the
 * visibility map can tell it.  A writer clears both of a page's bits, and only
 * VACUUM and COPY FREEZE set the all-frozen one.  The ShareUpdateExclusiveLock
 * that the caller holds from the first pass to the last keeps both of those out.
 * The all-visible bit would not do: from version 19 any query may set it again.
 *
 * But a writer clears the bits only if the page itself is marked all-visible,
 * and the map can be stale.  So we trust the map only for a page that we saw
 * both empty and marked.  Every other page is read again.
 *
 * Both passes go strictly backwards, like count_nondeletable_pages(), and so
 * never read a page below the last row.  The kernel is asked to read ahead.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/memutils.h"

#include "probe.h"
#include "relfile/relfile.h"
#include "trim/oscache.h"
#include "trim/tail.h"

/* Chunks start at one page, so that little is read ahead of a short tail. */
#define CHUNK_GROWTH 4
#define MAX_CHUNK_BLOCKS (32 * 1024 * 1024 / BLCKSZ)

/* The second pass looks at the clock, and reads ahead, once for so many reads. */
#define RECHECK_BATCH_BLOCKS 32

typedef struct PageState
{
	bool empty;
	bool marked_all_visible;
	XLogRecPtr lsn;
} PageState;

/* Inspect a pinned page, and release it. */
static PageState
inspect_page(Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	PageState state = {.empty = true};

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (!PageIsNew(page))
	{
		OffsetNumber last = PageGetMaxOffsetNumber(page);

		/* A dead line pointer counts as used, because indexes still point to it. */
		for (OffsetNumber offset = FirstOffsetNumber; state.empty && offset <= last; offset++)
			state.empty = !ItemIdIsUsed(PageGetItemId(page, offset));
		state.marked_all_visible = PageIsAllVisible(page);
		state.lsn = BufferGetLSNAtomic(buffer);
	}
	UnlockReleaseBuffer(buffer);
	return state;
}

static PageState
read_page(const Tail *tail, BlockNumber block)
{
	return inspect_page(ReadBufferExtended(tail->rel, MAIN_FORKNUM, block, RBM_NORMAL, tail->ring));
}

/* Pins the block's page of the map in *map, if there is one. */
static bool
map_says_all_frozen(const Tail *tail, BlockNumber block, Buffer *map)
{
	return (visibilitymap_get_status(tail->rel, block, map) & VISIBILITYMAP_ALL_FROZEN) != 0;
}

static void
release_map(Buffer map)
{
	if (BufferIsValid(map))
		ReleaseBuffer(map);
}

static void
make_room_for(Tail *tail, BlockNumber first)
{
	Size needed = (tail->scanned_end - first) / BITS_PER_BYTE + 1;
	Size size = needed + needed / 2;

	if (needed <= tail->trusted_size)
		return;
	tail->trusted = tail->trusted == NULL ? MemoryContextAlloc(tail->memory, size)
										  : repalloc(tail->trusted, size);
	memset(tail->trusted + tail->trusted_size, 0, size - tail->trusted_size);
	tail->trusted_size = size;
}

static void
set_trusted(Tail *tail, BlockNumber block)
{
	BlockNumber bit = tail->scanned_end - 1 - block;

	tail->trusted[bit / BITS_PER_BYTE] |= 1 << (bit % BITS_PER_BYTE);
}

static bool
is_trusted(const Tail *tail, BlockNumber block)
{
	BlockNumber bit = tail->scanned_end - 1 - block;

	return block >= tail->start && block < tail->known_end &&
		   (tail->trusted[bit / BITS_PER_BYTE] & (1 << (bit % BITS_PER_BYTE))) != 0;
}

/*
 * Extend the tail back to block "first", or to a page in use.  Returns whether
 * the kernel's copies of what was added are of no more use: the second pass
 * should not need them, and they are older than the last checkpoint, so the
 * kernel would not write out what is about to go.
 */
static bool
scan_chunk(Tail *tail, BlockNumber first)
{
	XLogRecPtr checkpoint = GetRedoRecPtr();
	bool evictable = RelationNeedsWAL(tail->rel);
	Buffer map = InvalidBuffer;

	make_room_for(tail, first);
	for (; tail->start > first; tail->start--)
	{
		BlockNumber block = tail->start - 1;
		PageState page;

		vacuum_delay_point(false);
		page = read_page(tail, block);
		if (!page.empty)
			break;
		if (page.marked_all_visible && map_says_all_frozen(tail, block, &map))
			set_trusted(tail, block);
		else
			evictable = false;
		evictable = evictable && page.lsn <= checkpoint;
	}
	release_map(map);
	return evictable;
}

/* Is the page empty just now?  For most tables, asking that of the last is all that it takes. */
bool
tail_page_is_empty(Relation rel, BlockNumber block)
{
	return inspect_page(ReadBuffer(rel, block)).empty;
}

/* Start with a tail of no pages.  It lives in the current memory context. */
void
tail_begin(Tail *tail, Relation rel)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);

	*tail = (Tail){
		.rel = rel,
		.memory = CurrentMemoryContext,
		.ring = GetAccessStrategy(BAS_VACUUM),
		.start = nblocks,
		.scanned_end = nblocks,
		.known_end = nblocks,
	};
}

/*
 * The first pass: extend the tail back to the last page in use.
 * Without "progress" it only measures the tail, and nothing is
 * made ready for a cut.  After an error, what it had found so far still holds.
 */
void
tail_find(Tail *tail, TrimProgress *progress)
{
	BlockNumber chunk = 1;
	BlockNumber prefetched = tail->start;

	Assert(progress == NULL || CheckRelationLockedByMe(tail->rel, ShareUpdateExclusiveLock, false));

	while (tail->start > 0)
	{
		BlockNumber end = tail->start;
		BlockNumber first = end - Min(chunk, end);
		BlockNumber ahead = first - Min(chunk, first);
		bool evictable;

		/* Once the tail is known to be long, have the next chunk read while we go through this one. */
		if (chunk > 1)
			oscache_prefetch(tail->rel, first, prefetched);
		prefetched = first;
		if (chunk == MAX_CHUNK_BLOCKS)
		{
			oscache_prefetch(tail->rel, ahead, first);
			prefetched = ahead;
		}

		evictable = scan_chunk(tail, first);
		if (progress != NULL)
		{
			/* Freeing the kernel's copies is much of the cost of cutting a file, so do it now. */
			if (evictable)
				oscache_evict(tail->rel, tail->start, end);
			progress->pages_scanned = tail->scanned_end - Max(tail->start, first + 1) + 1;
			progress_publish(progress);
			probe("trim-after-chunk");
		}
		if (tail->start > first)
			break;
		chunk = Min(chunk * CHUNK_GROWTH, MAX_CHUNK_BLOCKS);
	}
}

/*
 * The second pass, under the exclusive lock.  Goes back from "end", the heap's
 * size now, towards "goal", and returns the first of the blocks that are sure
 * to be empty.  It stops early at a page in use, or when it has been reading
 * pages for the given time, unless that is 0.
 */
BlockNumber
tail_recheck(const Tail *tail, BlockNumber end, BlockNumber goal, double milliseconds,
			 bool *met_rows)
{
	Buffer map = InvalidBuffer;
	uint32 reads = 0;
	instr_time started;

	Assert(CheckRelationLockedByMe(tail->rel, ShareUpdateExclusiveLock, false));
	Assert(CheckRelationLockedByMe(tail->rel, AccessExclusiveLock, false));

	INSTR_TIME_SET_CURRENT(started);
	for (; end > goal; end--)
	{
		BlockNumber block = end - 1;

		if (is_trusted(tail, block) && map_says_all_frozen(tail, block, &map))
			continue;

		/* No cost delay here, since others are waiting for the lock. */
		CHECK_FOR_INTERRUPTS();
		if (++reads % RECHECK_BATCH_BLOCKS == 0)
		{
			if (milliseconds > 0 && milliseconds_since(started) > milliseconds)
				break;
			oscache_prefetch(tail->rel, end - Min(end - goal, RECHECK_BATCH_BLOCKS), end);
		}
		if (!read_page(tail, block).empty)
		{
			*met_rows = true;
			break;
		}
	}

	/* A pin of our own would block the discard. */
	release_map(map);
	return end;
}

/* Cut the heap down to a size that tail_recheck() returned under the same hold of the lock. */
void
tail_cut(Tail *tail, BlockNumber nblocks, Tally *tally)
{
	Assert(CheckRelationLockedByMe(tail->rel, AccessExclusiveLock, false));
	Assert(nblocks >= tail->start);

	truncate_relation(tail->rel, nblocks, tally);
	tail->known_end = Min(tail->known_end, nblocks);
}

/* Free what tail_begin() and tail_find() allocated. */
void
tail_end(Tail *tail)
{
	FreeAccessStrategy(tail->ring);
	if (tail->trusted != NULL)
		pfree(tail->trusted);
}
