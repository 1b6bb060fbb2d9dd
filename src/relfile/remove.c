/*
 * remove.c
 *		Removing whole relations: their cached pages, then their files.
 *
 * This is smgrdounlinkall() in steps, so that a caller can still back out
 * after the discard.  No file is touched while one of its pages is cached: a
 * dirty page without a file would make every checkpoint fail.
 *
 * It runs after the commit point.  Only the small allocations that the server
 * would make at the same place can raise an error.
 */
#include "postgres.h"

#include "utils/inval.h"

#include "probe.h"
#include "relfile/relfile.h"

#define REASON_NOT_OPENED "could not open a file"
#define REASON_NO_MAIN_FILE "a relation's main file is missing"

static ProcNumber
file_owner(const DiscardBatch *batch)
{
	return batch->local ? ProcNumberForTempRelations() : INVALID_PROC_NUMBER;
}

/* Set up a batch for all pages of the relations.  Call removal_end() whatever the result. */
const char *
removal_begin(DiscardBatch *batch, const RelFileLocator *locators, int count, bool local)
{
	Assert(count > 0);

	*batch = (DiscardBatch){.nrels = count, .local = local};
	batch->rels = palloc_extended(count * sizeof(PageRanges),
								  MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO);
	if (batch->rels == NULL)
		return REASON_NO_MEMORY;

	for (int i = 0; i < count; i++)
	{
		batch->rels[i].locator = locators[i];
		if (smgropen(locators[i], file_owner(batch))->smgr_which != 0)
			return REASON_FOREIGN_STORAGE;
	}
	return NULL;
}

/* Fill in the size of every fork in a batch from removal_begin(). */
const char *
removal_measure(DiscardBatch *batch)
{
	ProcNumber owner = file_owner(batch);

	for (int i = 0; i < batch->nrels; i++)
	{
		PageRanges *rel = &batch->rels[i];

		for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
		{
			if (!files_fork_size(rel->locator, owner, fork, &rel->end[fork]))
				return REASON_NO_SIZE;

			/* Looking up a local page may open its file. */
			if (batch->local && BlockNumberIsValid(rel->end[fork]) &&
				!files_can_open(rel->locator, owner, fork, rel->end[fork]))
				return REASON_NOT_OPENED;
		}

		/* Either it was lost, perhaps with dirty pages, or REINDEX named one that never was. */
		if (!BlockNumberIsValid(rel->end[MAIN_FORKNUM]))
			return REASON_NO_MAIN_FILE;
	}
	batch->sized = true;
	return NULL;
}

/* Is a sized batch large enough for fastdrop.defer_threshold? */
bool
removal_reaches_threshold(const DiscardBatch *batch)
{
	Assert(batch->sized);

	return discard_block_count(batch) * (BLCKSZ / 1024) >= (uint64) fastdrop_defer_threshold;
}

/*
 * Discard the pages of a batch from removal_begin(), sizing it first if that would
 * pay.  After a failure some may be gone, and no file may be touched.
 */
const char *
removal_discard(DiscardBatch *batch, Tally *tally)
{
	const char *doubt = NULL;

	Assert(!INTERRUPTS_CAN_BE_PROCESSED());

	probe("drop-before-discard");
	if (!batch->sized && discard_sizes_would_pay(batch->nrels, batch->local))
		doubt = removal_measure(batch);
	if (doubt == NULL)
		doubt = discard_prepare(batch);
	if (doubt == NULL)
		doubt = discard_run(batch, tally);
	return doubt;
}

/* Close our descriptors for the files, and have every other process close its own. */
void
removal_close_files(const RelFileLocator *locators, int count, ProcNumber owner)
{
	for (int i = 0; i < count; i++)
	{
		smgrclose(smgropen(locators[i], owner));
		CacheInvalidateSmgr((RelFileLocatorBackend){locators[i], owner});
	}
}

/* Remove the files of a batch whose pages have been discarded.  Call it before removal_end(). */
void
removal_unlink(const DiscardBatch *batch)
{
	ProcNumber owner = file_owner(batch);

	Assert(!INTERRUPTS_CAN_BE_PROCESSED());

	probe("drop-before-unlink");
	for (int i = 0; i < batch->nrels; i++)
		removal_close_files(&batch->rels[i].locator, 1, owner);
	for (int i = 0; i < batch->nrels; i++)
	{
		const PageRanges *rel = &batch->rels[i];

		if (batch->sized)
			files_unlink_sized(rel->locator, owner, rel->end);
		else
			mdunlink((RelFileLocatorBackend){rel->locator, owner}, InvalidForkNumber, false);
	}
}

/* Free the memory of a batch from removal_begin(). */
void
removal_end(DiscardBatch *batch)
{
	discard_release(batch);
	if (batch->rels != NULL)
		pfree(batch->rels);
	batch->rels = NULL;
}
