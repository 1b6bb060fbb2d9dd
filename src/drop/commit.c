/*
 * commit.c
 *		Removing permanent and unlogged relations' files at the end of a transaction.
 *
 * The server keeps a list of files to remove at commit or abort.  Just before
 * it would work through the list we do the work, and take the entries off.
 *
 * Everything that can go wrong comes before the entries are taken, and amounts
 * to no more than discarding pages that are doomed anyway.  After that nothing
 * can fail.  It is all or nothing, since one entry left makes the server read
 * the whole pool.
 */
#include "postgres.h"

#include "catalog/storage.h"

#include "deferred/deferred.h"
#include "drop/drop.h"
#include "relfile/relfile.h"

#define REASON_SHARED_NUMBER "a temporary relation has the same file number"
#define REASON_TOO_MANY "the drop has more relations than the queue holds"
#define REASON_READER "another session is using a page of the drop"

#define TRACKED_LEVELS 64

/* A step along the server's list, in descriptors read by its pass. */
#define COST_LIST_STEP 2

/*
 * A guess at the length of the server's list, which shows us only the current
 * level's permanent entries.  It bears on cost alone.
 */
static int64 list_length_guess = 0;
static int64 guess_at_level_start[TRACKED_LEVELS];

/* Note that the server is adding about so many entries to its list of pending files. */
void
drop_note_scheduled(int entries)
{
	list_length_guess += entries;
}

/* A guess at the length of the server's list of pending files, to weigh costs by. */
int64
drop_list_length(void)
{
	return list_length_guess;
}

/* Note that a subtransaction starts, whose entries a rollback would take off the list. */
void
drop_start_subxact(void)
{
	int level = GetCurrentTransactionNestLevel();

	if (level < TRACKED_LEVELS)
		guess_at_level_start[level] = list_length_guess;
}

/* Note that the current (sub)transaction's entries are leaving the server's list. */
void
drop_forget_level(void)
{
	int level = GetCurrentTransactionNestLevel();

	if (level < TRACKED_LEVELS)
		list_length_guess = guess_at_level_start[level];
}

/* Can the entries be taken off one by one, each with a walk of the whole list? */
static const char *
check_single_removal(const RelFileLocator *locators, int count, bool may_have_temp_entries)
{
	if (count * Max(list_length_guess, count) * COST_LIST_STEP > NBuffers)
		return REASON_LONG_LIST;

	/* An entry is found by its number alone, which a temporary relation can share. */
	for (int i = 0; may_have_temp_entries && i < count; i++)
	{
		if (files_may_exist(locators[i], ProcNumberForTempRelations()))
			return REASON_SHARED_NUMBER;
	}
	return NULL;
}

/* Is any of a sized batch's space needed back at once? */
static bool
frees_nearly_full_disk(const DiscardBatch *batch)
{
	Oid roomy = InvalidOid;

	for (int i = 0; i < batch->nrels; i++)
	{
		Oid tablespace = LocatorTablespace(batch->rels[i].locator);

		if (tablespace == roomy)
			continue;
		if (backlog_disk_is_nearly_full(tablespace))
			return true;
		roomy = tablespace;
	}
	return false;
}

/*
 * Give a committed drop to the worker if it is large enough.  Aborts are never
 * deferred: their record is not flushed, and their cause is often a full disk.
 */
static bool
defer(DiscardBatch *batch)
{
	const char *refusal;

	if (!path_is_active(PATH_DEFERRED))
		return false;

	if (batch->nrels > QUEUE_CAPACITY)
		refusal = REASON_TOO_MANY;
	else
		refusal = removal_measure(batch);
	if (refusal == NULL)
	{
		if (!removal_reaches_threshold(batch))
			return false;
		if (frees_nearly_full_disk(batch))
			refusal = REASON_NEARLY_FULL;
		else if (discard_would_meet_reader(batch))
			refusal = REASON_READER;
		else
			refusal = queue_submit(batch);
	}
	if (refusal != NULL)
		count_fallback(PATH_DEFERRED, refusal);
	return refusal == NULL;
}

/*
 * Remove or defer the permanent and unlogged files that the current (sub)transaction
 * has doomed, or else leave them all to the server.  Call it with the outcome
 * decided, the locks released and interrupts held.
 */
void
drop_finish_pending(bool is_commit, bool may_have_temp_entries)
{
	RelFileLocator *locators;
	DiscardBatch batch;
	Tally tally;
	const char *doubt;
	bool whole_list;
	bool deferred = false;
	int count;

	Assert(!INTERRUPTS_CAN_BE_PROCESSED());

	if (!path_is_active(PATH_DROP))
		return;
	count = smgrGetPendingDeletes(is_commit, &locators);
	if (count == 0)
		return;

	/* If nobody else has entries we can empty the list in one walk, as PREPARE does. */
	whole_list = GetCurrentTransactionNestLevel() == 1 && !may_have_temp_entries;

	tally_begin(&tally);
	doubt = removal_begin(&batch, locators, count, false);
	if (doubt == NULL && !whole_list)
		doubt = check_single_removal(locators, count, may_have_temp_entries);
	if (doubt == NULL && is_commit)
		deferred = defer(&batch);
	if (doubt == NULL && !deferred)
		doubt = removal_discard(&batch, &tally);

	if (doubt != NULL)
		tally_fallback(&tally, doubt);
	else
	{
		if (whole_list)
			PostPrepare_smgr();
		for (int i = 0; !whole_list && i < count; i++)
			RelationPreserveStorage(locators[i], is_commit);

		if (!deferred)
		{
			removal_unlink(&batch);
			tally.counts.relations = count;
		}
	}
	removal_end(&batch);
	tally_publish(&tally, PATH_DROP);
	pfree(locators);
}
