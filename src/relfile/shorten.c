/*
 * shorten.c
 *		Shortening relations in place.
 *
 * truncate_relation() is RelationTruncate() with another way to find the
 * cached pages.  Its WAL, its order and its interlock with checkpoints are the
 * server's.  Above all, pages are discarded only inside the critical section:
 * an error between discarding a dirty page and cutting the file would bring
 * the page's older contents back.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/visibilitymap.h"
#include "access/xloginsert.h"
#include "catalog/storage.h"
#include "catalog/storage_xlog.h"
#include "pgstat.h"
#include "storage/freespace.h"
#include "utils/inval.h"

#include "compat/truncate.h"
#include "probe.h"
#include "relfile/relfile.h"

#define DELAY_CHECKPOINT (DELAY_CHKPT_START | DELAY_CHKPT_COMPLETE)

/* Clear the maps' entries for the doomed blocks, and work out where to cut each fork. */
static void
plan_cuts(Relation rel, BlockNumber nblocks, PageRanges *cuts)
{
	SMgrRelation storage = RelationGetSmgr(rel);

	storage->smgr_targblock = InvalidBlockNumber;
	for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
	{
		storage->smgr_cached_nblocks[fork] = InvalidBlockNumber;
		cuts->first[fork] = InvalidBlockNumber;
		cuts->end[fork] = InvalidBlockNumber;
	}

	/* If the main file is unusable, fail before the maps have changed. */
	(void) smgrnblocks(storage, MAIN_FORKNUM);

	cuts->locator = rel->rd_locator;
	cuts->first[MAIN_FORKNUM] = nblocks;
	cuts->first[FSM_FORKNUM] = FreeSpaceMapPrepareTruncateRel(rel, nblocks);
	cuts->first[VISIBILITYMAP_FORKNUM] = visibilitymap_prepare_truncate(rel, nblocks);
}

/* The record must be on disk before any file is cut. */
static void
log_truncation(Relation rel, BlockNumber nblocks)
{
	xl_smgr_truncate record = {.blkno = nblocks, .flags = SMGR_TRUNCATE_ALL};

	LocatorField(record) = rel->rd_locator;
	XLogBeginInsert();
	XLogRegisterData((char *) &record, sizeof(record));
	XLogFlush(XLogInsert(RM_SMGR_ID, XLOG_SMGR_TRUNCATE | XLR_SPECIAL_REL_UPDATE));
}

/* The part of smgrtruncate() that follows its discard. */
static void
cut_files(SMgrRelation storage, const PageRanges *cuts)
{
	CacheInvalidateSmgr(storage->smgr_rlocator);
	for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
	{
		if (!BlockNumberIsValid(cuts->first[fork]))
			continue;
		mdtruncate(storage, fork, cuts->end[fork], cuts->first[fork]);

		/* The maps trust this size until the invalidation comes back to us. */
		storage->smgr_cached_nblocks[fork] = cuts->first[fork];
	}
}

static void
let_server_cut(SMgrRelation storage, const PageRanges *cuts)
{
	ForkNumber forks[NUM_FORKS];
	BlockNumber old_sizes[NUM_FORKS];
	BlockNumber new_sizes[NUM_FORKS];
	int nforks = 0;

	for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
	{
		if (!BlockNumberIsValid(cuts->first[fork]))
			continue;
		forks[nforks] = fork;
		old_sizes[nforks] = cuts->end[fork];
		new_sizes[nforks] = cuts->first[fork];
		nforks++;
	}
	compat_smgrtruncate(storage, forks, nforks, old_sizes, new_sizes);
}

/* Cut a relation down to nblocks.  The caller holds its AccessExclusiveLock. */
void
truncate_relation(Relation rel, BlockNumber nblocks, Tally *tally)
{
	PageRanges cuts;
	DiscardBatch batch = {
		.rels = &cuts, .nrels = 1, .local = RelationUsesLocalBuffers(rel), .sized = true};
	SMgrRelation storage;
	const char *doubt;

	Assert(CheckRelationLockedByMe(rel, AccessExclusiveLock, true));

	if (RelationGetSmgr(rel)->smgr_which != 0)
	{
		tally_fallback(tally, REASON_FOREIGN_STORAGE);
		RelationTruncate(rel, nblocks);
		return;
	}

	plan_cuts(rel, nblocks, &cuts);
	RelationPreTruncate(rel);
	probe("truncate-before-wal");

	/*
	 * mdtruncate() silently skips segments that are not open.  Sizing a fork
	 * opens them all, and with interrupts held no barrier can close them again.
	 */
	HOLD_INTERRUPTS();
	storage = RelationGetSmgr(rel);
	for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
	{
		if (BlockNumberIsValid(cuts.first[fork]))
			cuts.end[fork] = smgrnblocks(storage, fork);
	}
	doubt = discard_prepare(&batch);

	/*
	 * A checkpoint that skipped the discarded pages must not complete before the
	 * files are cut, and one that starts after the record must get our request
	 * to sync them.
	 */
	Assert((MyProc->delayChkptFlags & DELAY_CHECKPOINT) == 0);
	MyProc->delayChkptFlags |= DELAY_CHECKPOINT;
	START_CRIT_SECTION();

	if (RelationNeedsWAL(rel))
		log_truncation(rel, nblocks);
	probe("truncate-before-discard");
	if (doubt == NULL)
		doubt = discard_run(&batch, tally);
	probe("truncate-before-cut");
	if (doubt == NULL)
		cut_files(storage, &cuts);
	else
		let_server_cut(storage, &cuts);

	END_CRIT_SECTION();
	MyProc->delayChkptFlags &= ~DELAY_CHECKPOINT;
	RESUME_INTERRUPTS();

	discard_release(&batch);
	if (doubt != NULL)
		tally_fallback(tally, doubt);

	/* The upper levels of the free space map still advertise the lost pages. */
	if (BlockNumberIsValid(cuts.first[FSM_FORKNUM]))
		FreeSpaceMapVacuumRange(rel, nblocks, InvalidBlockNumber);
}

static void
empty_with_indexes(Relation heap, Tally *tally)
{
	List *indexes = RelationGetIndexList(heap);
	ListCell *cell;

	if (is_plain_heap(heap))
	{
		truncate_relation(heap, 0, tally);
		tally->counts.relations++;
	}
	else
	{
		tally_fallback(tally, REASON_NOT_HEAP);
		table_relation_nontransactional_truncate(heap);
	}

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessExclusiveLock);

		/* The dummy has no expressions, so no user code runs, which matters at commit. */
		IndexInfo *info = BuildDummyIndexInfo(index);

		truncate_relation(index, 0, tally);
		tally->counts.relations++;
		probe("truncate-before-index-build");
		compat_rebuild_index(heap, index, info);
		index_close(index, NoLock);
	}
	list_free(indexes);
}

/*
 * Would emptying in place leave pg_class as it is, if the relation ends with
 * nblocks?  index_update_stats() overwrites any estimate but "unknown".
 */
bool
truncate_would_keep_estimates(Relation rel, BlockNumber nblocks)
{
	const FormData_pg_class *form = rel->rd_rel;

	return form->reltuples < 0 ||
		   (form->reltuples == 0 && form->relpages == (int32) nblocks && !ClassHasMapCounts(form));
}

/* If emptying a TOAST table would change nothing, count the scan of its index build instead. */
static bool
pass_over_toast(Relation toast)
{
	List *indexes;
	bool clean = false;

	if (!vacant_heap(toast) || !truncate_would_keep_estimates(toast, 0))
		return false;

	indexes = RelationGetIndexList(toast);
	if (list_length(indexes) == 1)
	{
		Relation index = index_open(linitial_oid(indexes), AccessExclusiveLock);
		BlockNumber nblocks;

		clean = vacant_index(index, &nblocks) && truncate_would_keep_estimates(index, nblocks);
		index_close(index, NoLock);
	}
	list_free(indexes);
	if (clean)
		pgstat_count_heap_scan(toast);
	return clean;
}

/*
 * Empty a table, its TOAST table and their indexes beyond recall, like
 * heap_truncate_one_rel().  The caller holds its AccessExclusiveLock.
 *
 * toast_is_sound says that no earlier attempt was cut short.  A TOAST table is
 * then passed over, provided that its files prove to hold nothing.
 */
void
truncate_table(Relation table, bool toast_is_sound, Tally *tally)
{
	Assert(CheckRelationLockedByMe(table, AccessExclusiveLock, true));

	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		return;

	empty_with_indexes(table, tally);
	if (OidIsValid(table->rd_rel->reltoastrelid))
	{
		Relation toast = table_open(table->rd_rel->reltoastrelid, AccessExclusiveLock);

		if (!toast_is_sound || !pass_over_toast(toast))
			empty_with_indexes(toast, tally);
		table_close(toast, NoLock);
	}
}
