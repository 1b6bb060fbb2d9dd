/*
 * abandon.c
 *		The last resort of a process that must not wait for a pin.
 *
 * The server's pass waits for a pinned buffer for as long as the pin lasts.  A
 * process that holds off checkpoints cannot, so it abandons the buffer: it marks
 * the page clean, after which nobody writes it and the file may go.
 *
 * The tag is taken out later, when the pin is gone.  By then the file number is
 * no longer reserved, so the invariant is that only a clean page is evicted,
 * which harms no relation whichever it belongs to.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "buffers/internal.h"

typedef struct Abandoned
{
	BufferDesc *desc;
	BufferTag tag;
} Abandoned;

static List *abandoned = NIL;

static int
compare_locators(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(RelFileLocator));
}

/* See to it that the page is never written, waiting only for a write that has begun. */
static void
mark_clean(BufferDesc *desc, const BufferTag *tag)
{
	for (;;)
	{
		BufferState state = LockBufHdr(desc);
		bool dirty = BufferTagsEqual(&desc->tag, tag) && (state & BM_DIRTY) != 0;
		bool being_written = dirty && (state & BM_IO_IN_PROGRESS) != 0;

		compat_unlock_header(desc, state, 0,
							 dirty && !being_written ? BM_DIRTY | BM_CHECKPOINT_NEEDED : 0);
		if (!being_written)
			return;
		shared_wait_for_io(desc);
	}
}

static void
abandon(BufferDesc *desc, const BufferTag *tag)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Abandoned *buffer = palloc(sizeof(Abandoned));

	*buffer = (Abandoned){desc, *tag};
	abandoned = lappend(abandoned, buffer);
	MemoryContextSwitchTo(caller);
	mark_clean(desc, tag);
}

/*
 * Make it safe to remove the files of dropped permanent or unlogged relations,
 * whatever their sizes and whoever has pins.  This cannot decline.  It sorts the
 * locators, and the caller must go on to call discard_abandoned().
 */
void
discard_or_abandon(RelFileLocator *locators, int count, Tally *tally)
{
	Assert(!INTERRUPTS_CAN_BE_PROCESSED());

	qsort(locators, count, sizeof(RelFileLocator), compare_locators);
	for (int index = 0; index < NBuffers; index++)
	{
		BufferDesc *desc = GetBufferDescriptor(index);
		BufferTag tag = desc->tag;
		RelFileLocator locator;
		Invalidation result;

		/* The tag was read without a lock, so test and pass on the same copy. */
		pg_compiler_barrier();
		locator = BufTagGetRelFileLocator(&tag);
		if (bsearch(&locator, locators, count, sizeof(RelFileLocator), compare_locators) == NULL)
			continue;

		result = shared_try_invalidate(desc, &tag, 0);
		if (result == BUFFER_EMPTIED)
			tally->counts.buffers++;
		else if (result == BUFFER_BUSY)
			abandon(desc, &tag);
	}
}

/* Empty the buffers that this process abandoned, if they are free now.  True if none is left. */
bool
discard_abandoned(void)
{
	ListCell *cell;

	foreach(cell, abandoned)
	{
		Abandoned *buffer = lfirst(cell);

		if (shared_try_invalidate(buffer->desc, &buffer->tag, BM_DIRTY) != BUFFER_BUSY)
		{
			abandoned = foreach_delete_current(abandoned, cell);
			pfree(buffer);
		}
	}
	return abandoned == NIL;
}
