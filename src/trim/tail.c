/*
 * tail.c
 *		Finding a heap's empty tail without the exclusive lock.
 *
 * The first pass reads the tail while others use the table.  The second, under
 * the exclusive lock, has to know which pages were written in between, and the
 * visibility map can tell it.  A writer clears a page's bit, and only VACUUM and
 * COPY FREEZE set one.  The ShareUpdateExclusiveLock that the caller holds from
 * the first pass to the last keeps both of those out.
 *
 * But a writer clears the bit only if the page itself is marked all-visible,
 * and the map can be stale.  So we trust the map only for a page that we saw
 * both empty and marked.  Every other page is read again.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "probe.h"
#include "stats.h"
#include "trim/oscache.h"
#include "trim/tail.h"

/* Chunks start at one page, so that a table with no tail costs one read. */
#define CHUNK_GROWTH 4
#define MAX_CHUNK_BLOCKS (32 * 1024 * 1024 / BLCKSZ)

#define BLOCKS_BETWEEN_CLOCK_CHECKS 32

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

static bool
map_says_all_visible(Relation rel, BlockNumber block, Buffer *map)
{
	return (visibilitymap_get_status(rel, block, map) & VISIBILITYMAP_ALL_VISIBLE) != 0;
}

static void
make_room_for(Tail *tail, BlockNumber first)
{
	Size needed = (tail->scanned_end - first) / BITS_PER_BYTE + 1;
	Size size = needed + needed / 2;

	if (needed <= tail->trusted_size)
		return;
	tail->trusted = tail->trusted == NULL ? palloc(size) : repalloc(tail->trusted, size);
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

/* Read the blocks from "first" up to the tail found so far, forwards, and extend it. */
static void
scan_chunk(Tail *tail, Relation rel, BufferAccessStrategy ring, BlockNumber first)
{
	BlockNumber end = tail->start;
	BlockNumber start = first;
	XLogRecPtr checkpoint = GetRedoRecPtr();
	bool evictable = RelationNeedsWAL(rel);
	Buffer map = InvalidBuffer;
	BlockReader reader;

	make_room_for(tail, first);
	compat_reader_begin(&reader, rel, ring, first, end);

	/* That may have read a catalog, and a snapshot would hold back other tables' clean-up. */
	InvalidateCatalogSnapshot();

	for (BlockNumber block = first; block < end; block++)
	{
		PageState page;

		vacuum_delay_point(false);
		page = inspect_page(compat_reader_next(&reader));
		if (!page.empty)
			start = block + 1;
		if (page.empty && page.marked_all_visible && map_says_all_visible(rel, block, &map))
			set_trusted(tail, block);
		else
			evictable = false;
		evictable = evictable && page.lsn <= checkpoint;
	}
	compat_reader_end(&reader);
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	tail->start = start;

	/*
	 * Freeing the kernel's copies is much of the cost of cutting a file, so do
	 * it now.  Not if we have to read the pages again, and not if they changed
	 * since the last checkpoint: the kernel would write out what is about to go.
	 */
	if (evictable)
		oscache_evict(rel, first, end);
}

/* Is the last page empty just now?  This needs only AccessShareLock, and proves nothing. */
bool
tail_is_possible(Relation rel)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);

	return nblocks > 0 && inspect_page(ReadBuffer(rel, nblocks - 1)).empty;
}

/* The first pass.  The bitmap is allocated in the current memory context. */
void
tail_find(Tail *tail, Relation rel, BufferAccessStrategy ring, TrimProgress *progress)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);
	BlockNumber chunk = 1;

	*tail = (Tail){.start = nblocks, .scanned_end = nblocks, .known_end = nblocks};
	progress->pages_total = nblocks;
	progress_publish(progress);

	while (tail->start > 0)
	{
		BlockNumber first = tail->start - Min(chunk, tail->start);

		/* Once the tail is known to be long, have the next chunk read while we go through this one. */
		chunk = Min(chunk * CHUNK_GROWTH, MAX_CHUNK_BLOCKS);
		if (tail->start - first == MAX_CHUNK_BLOCKS)
			oscache_prefetch(rel, first - Min(chunk, first), first);

		scan_chunk(tail, rel, ring, first);
		progress->pages_scanned = nblocks - first;
		progress_publish(progress);
		probe("trim-after-chunk");
		if (tail->start > first)
			break;
	}
}

/*
 * The second pass, under the exclusive lock.  Goes back from "end", the heap's
 * size now, towards "goal", and returns the first of the blocks that are sure
 * to be empty.  It stops early at a page in use, or when it has been reading
 * pages for the given time, unless that is 0.
 */
BlockNumber
tail_recheck(const Tail *tail, Relation rel, BufferAccessStrategy ring, BlockNumber end,
			 BlockNumber goal, double milliseconds, bool *met_rows)
{
	Buffer map = InvalidBuffer;
	uint32 reads = 0;
	instr_time started;

	INSTR_TIME_SET_CURRENT(started);
	for (; end > goal; end--)
	{
		BlockNumber block = end - 1;

		if (is_trusted(tail, block) && map_says_all_visible(rel, block, &map))
			continue;

		/* No cost delay here, since others are waiting for the lock. */
		CHECK_FOR_INTERRUPTS();
		if (++reads % BLOCKS_BETWEEN_CLOCK_CHECKS == 0 && milliseconds > 0 &&
			milliseconds_since(started) > milliseconds)
			break;
		if (!inspect_page(ReadBufferExtended(rel, MAIN_FORKNUM, block, RBM_NORMAL, ring)).empty)
		{
			*met_rows = true;
			break;
		}
	}

	/* A pin of our own would block the discard. */
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return end;
}
