/*
 * replay.c
 *		Drops in crash recovery and on a standby.
 *
 * In recovery the server can discard a relation's pages by lookups, but only if
 * it remembers the size of every fork.  It does not for a fork that was never
 * written, or not since the last checkpoint, and then it reads the whole pool.
 *
 * So all we do is fill in the missing sizes before it replays a record that
 * drops relations.  Nobody else extends files during recovery, which is why the
 * server trusts such sizes.  The discarding, and its order against the WAL,
 * remain the server's.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "access/xlogreader.h"

#include "paths/replay.h"
#include "storage/files.h"
#include "storage/remove.h"

/* From this many blocks on, DropRelationsAllBuffers() reads the pool whatever it knows. */
#define SERVER_LOOKUP_LIMIT ((uint64) NBuffers / 32)

static void (*prev_xact_redo)(XLogReaderState *record) = NULL;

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

static const char *
prepare_lookups(DiscardBatch *batch, Tally *tally)
{
	if (discard_sizes_would_pay(batch->nrels, false))
	{
		const char *doubt = measure(batch);

		if (doubt != NULL)
			return doubt;
	}

	tally->counts.relations = batch->nrels;
	if (batch->sized && discard_block_count(batch) < SERVER_LOOKUP_LIMIT)
	{
		tell_server_sizes(batch);
		tally->counts.buffers = discard_count_cached(batch);
		tally->counts.by_lookup++;
	}
	else
		tally->counts.by_pass++;
	return NULL;
}

static void
redo_transaction(XLogReaderState *record)
{
	RelFileLocator *locators = NULL;
	int count = dropped_relations(record, &locators);
	DiscardBatch batch;
	Tally tally;
	const char *doubt;

	if (count == 0 || !path_is_active(PATH_REPLAY))
	{
		prev_xact_redo(record);
		return;
	}

	tally_begin(&tally);
	doubt = removal_begin(&batch, locators, count, false);
	if (doubt == NULL)
		doubt = prepare_lookups(&batch, &tally);

	prev_xact_redo(record);

	if (doubt != NULL)
		tally_fallback(&tally, doubt);
	else if (fastdrop_verify)
		discard_verify_done(&batch, &tally);
	removal_end(&batch);
	tally_publish(&tally, PATH_REPLAY);
}

void
replay_install(void)
{
	prev_xact_redo = RmgrTable[RM_XACT_ID].rm_redo;
	RmgrTable[RM_XACT_ID].rm_redo = redo_transaction;
}
