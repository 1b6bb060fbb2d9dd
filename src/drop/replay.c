/*
 * replay.c
 *		Drops in crash recovery and on a standby.
 *
 * In recovery the server can discard a relation's pages by lookups, but only if
 * it remembers the size of every fork.  It does not for a fork that was never
 * written, or not since the last checkpoint, and then it reads the whole pool.
 *
 * So for a small drop we only fill in the missing sizes before it replays the
 * record.  Nobody else extends files during recovery, which is why the server
 * trusts such sizes.
 *
 * A drop that reaches fastdrop.defer_threshold is taken out of the record, and
 * done when the server has replayed the rest, with its files set aside.  Replay
 * goes on only when they have left their folder, so no restartpoint or later
 * record can meet them.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogreader.h"
#include "access/xlogutils.h"
#include "utils/timestamp.h"

#include "deferred/deferred.h"
#include "drop/drop.h"
#include "probe.h"
#include "relfile/relfile.h"

/* From this many blocks on, DropRelationsAllBuffers() reads the pool whatever it knows. */
#define SERVER_LOOKUP_LIMIT ((uint64) NBuffers / 32)

/* Find the relations that a record drops.  They stay in the record's memory. */
static int
dropped_relations(XLogReaderState *record, RelFileLocator **locators)
{
	uint8 info = XLogRecGetInfo(record);
	uint8 kind = info & XLOG_XACT_OPMASK;
	bool is_commit = kind == XLOG_XACT_COMMIT || kind == XLOG_XACT_COMMIT_PREPARED;
	char *data = XLogRecGetData(record);
	xl_xact_xinfo xinfo;

	if ((!is_commit && kind != XLOG_XACT_ABORT && kind != XLOG_XACT_ABORT_PREPARED) ||
		(info & XLOG_XACT_HAS_INFO) == 0)
		return 0;
	memcpy(&xinfo, data + (is_commit ? MinSizeOfXactCommit : MinSizeOfXactAbort), sizeof(xinfo));
	if ((xinfo.xinfo & XACT_XINFO_HAS_RELFILELOCATORS) == 0)
		return 0;

	if (is_commit)
	{
		xl_xact_parsed_commit parsed;

		ParseCommitRecord(info, (xl_xact_commit *) data, &parsed);
		*locators = parsed.xlocators;
		return parsed.nrels;
	}
	else
	{
		xl_xact_parsed_abort parsed;

		ParseAbortRecord(info, (xl_xact_abort *) data, &parsed);
		*locators = parsed.xlocators;
		return parsed.nrels;
	}
}

/*
 * Take the sizes that the server remembers, and find the rest.  A missing main
 * file is normal here, as the drop may have been carried out before the crash.
 */
static const char *
measure(DiscardBatch *batch)
{
	for (int i = 0; i < batch->nrels; i++)
	{
		PageRanges *rel = &batch->rels[i];
		SMgrRelation storage = smgropen(rel->locator, INVALID_PROC_NUMBER);

		for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
		{
			rel->end[fork] = storage->smgr_cached_nblocks[fork];
			if (!BlockNumberIsValid(rel->end[fork]) &&
				!files_fork_size(rel->locator, INVALID_PROC_NUMBER, fork, &rel->end[fork]))
				return REASON_NO_SIZE;
		}
	}
	batch->sized = true;
	return discard_check_sizes(batch);
}

/* A size of 0 for an absent fork saves the server from looking for it again. */
static void
tell_server_sizes(const DiscardBatch *batch)
{
	for (int i = 0; i < batch->nrels; i++)
	{
		SMgrRelation storage = smgropen(batch->rels[i].locator, INVALID_PROC_NUMBER);

		for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
			storage->smgr_cached_nblocks[fork] = range_end(&batch->rels[i], fork);
	}
}

static void
prepare_lookups(const DiscardBatch *batch, Tally *tally)
{
	tally->counts.relations = batch->nrels;
	if (batch->sized && discard_block_count(batch) < SERVER_LOOKUP_LIMIT)
	{
		tell_server_sizes(batch);
		discard_schedule_sweep(batch);
		tally->counts.buffers = discard_count_cached(batch);
		tally->counts.by_lookup++;
	}
	else
		tally->counts.by_pass++;
}

/*
 * Have the server replay a copy of the record that drops nothing.  Moving the
 * files first would be simpler, but not every reader is locked out until the
 * record's invalidations are sent: a sequence gets a new file under a weak lock.
 */
static void
redo_all_but_drops(XLogReaderState *record, RedoFunction server_redo,
				   const RelFileLocator *locators, int count)
{
	DecodedXLogRecord *decoded = record->record;
	char *data = decoded->main_data;
	uint32 length = decoded->main_data_len;
	size_t before = (const char *) locators - data;
	size_t removed = count * sizeof(RelFileLocator);
	char *copy = palloc(length - removed);

	/* The locators follow their number, an int. */
	memcpy(copy, data, before);
	memset(copy + before - sizeof(int), 0, sizeof(int));
	memcpy(copy + before, data + before + removed, length - before - removed);

	decoded->main_data = copy;
	decoded->main_data_len = length - removed;
	server_redo(record);
	decoded->main_data = data;
	decoded->main_data_len = length;
	pfree(copy);
}

/* Move the files of a batch whose pages are gone, and leave the server none to look for. */
static void
set_aside(const DiscardBatch *batch)
{
	TimestampTz now = GetCurrentTimestamp();
	const char *refusal = NULL;
	Tally tally;

	tally_begin(&tally);
	for (int i = 0; i < batch->nrels; i++)
	{
		DiscardBatch one = {.rels = &batch->rels[i], .nrels = 1};
		Dropped dropped = {batch->rels[i].locator, now};
		const char *reason = discard_block_count(&one) > 0 ? aside_move(&dropped, false) : NULL;

		if (reason != NULL)
			refusal = reason;
		memset(batch->rels[i].end, 0, sizeof(batch->rels[i].end));
	}
	tell_server_sizes(batch);

	if (refusal != NULL)
		tally_fallback(&tally, refusal);
	tally.counts.relations = batch->nrels;
	tally_publish(&tally, PATH_DEFERRED);
}

/* The end of xact_redo_commit() and xact_redo_abort(), with our steps before the last. */
static void
redo_deferred(XLogReaderState *record, RedoFunction server_redo, RelFileLocator *locators,
			  DiscardBatch *batch, Tally *tally)
{
	const char *doubt;

	redo_all_but_drops(record, server_redo, locators, batch->nrels);

	/* From here on, recovery must not be allowed to end before this record. */
	probe("replay-before-flush");
	XLogFlush(record->EndRecPtr);

	HOLD_INTERRUPTS();
	doubt = removal_discard(batch, tally);
	if (doubt != NULL)
		tally_fallback(tally, doubt);
	else
	{
		tally->counts.relations = batch->nrels;
		set_aside(batch);
	}
	RESUME_INTERRUPTS();
	DropRelationFiles(locators, batch->nrels, true);
}

/* Replay any transaction record, of which server_redo gets all but a deferred drop. */
void
drop_redo_transaction(XLogReaderState *record, RedoFunction server_redo)
{
	RelFileLocator *locators = NULL;
	int count = dropped_relations(record, &locators);
	DiscardBatch batch;
	Tally tally;
	const char *doubt;
	bool may_defer;

	Assert(InRecovery);

	if (count == 0 || !path_is_active(PATH_REPLAY))
	{
		server_redo(record);
		return;
	}

	tally_begin(&tally);
	doubt = removal_begin(&batch, locators, count, false);
	may_defer = path_is_active(PATH_DEFERRED);
	if (doubt == NULL && (may_defer || discard_sizes_would_pay(count, false)))
		doubt = measure(&batch);

	if (doubt != NULL)
	{
		tally_fallback(&tally, doubt);
		server_redo(record);
	}
	else if (may_defer && removal_reaches_threshold(&batch))
		redo_deferred(record, server_redo, locators, &batch, &tally);
	else
	{
		prepare_lookups(&batch, &tally);
		server_redo(record);
		if (fastdrop_verify)
			discard_verify_done(&batch, &tally);
	}
	removal_end(&batch);
	tally_publish(&tally, PATH_REPLAY);
}
