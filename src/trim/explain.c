/*
 * explain.c
 *		Why a heap has no empty tail, and what would help.
 *
 * This reads the last page and a sample of the free space map.  The answer is
 * advice for a person, and nothing is cut on the strength of it.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "storage/freespace.h"
#include "storage/procarray.h"

#include "compat/vacuum.h"
#include "trim/trim.h"

#define SAMPLE_PAGES 10000

/* Rows of just over half a page leave almost this much free, however they are packed. */
#define REWRITE_PERCENT 50

/* What keeps a page from being empty, the more lasting later. */
typedef enum Obstacle
{
	OBSTACLE_NONE,
	OBSTACLE_DEAD,
	OBSTACLE_RECENTLY_DEAD,
	OBSTACLE_ROW
} Obstacle;

static Obstacle
judge_item(Relation rel, Buffer buffer, OffsetNumber offset, TransactionId horizon)
{
	Page page = BufferGetPage(buffer);
	ItemId item = PageGetItemId(page, offset);
	HeapTupleData tuple = {.t_len = ItemIdGetLength(item), .t_tableOid = RelationGetRelid(rel)};

	if (!ItemIdIsNormal(item))
		return ItemIdIsUsed(item) ? OBSTACLE_DEAD : OBSTACLE_NONE;

	tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
	ItemPointerSet(&tuple.t_self, BufferGetBlockNumber(buffer), offset);
	switch (HeapTupleSatisfiesVacuum(&tuple, horizon, buffer))
	{
		case HEAPTUPLE_DEAD:
			return OBSTACLE_DEAD;
		case HEAPTUPLE_RECENTLY_DEAD:
			return OBSTACLE_RECENTLY_DEAD;
		default:
			return OBSTACLE_ROW;
	}
}

static Obstacle
judge_page(Relation rel, BlockNumber block)
{
	TransactionId horizon = GetOldestNonRemovableTransactionId(rel);
	Buffer buffer = ReadBuffer(rel, block);
	Obstacle worst = OBSTACLE_NONE;
	OffsetNumber last;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		Obstacle obstacle = judge_item(rel, buffer, offset, horizon);

		worst = Max(worst, obstacle);
	}
	UnlockReleaseBuffer(buffer);
	return worst;
}

/* How much of the heap is free before its last page, beyond what the fillfactor asks for. */
static int
percent_free(Relation rel, BlockNumber nblocks)
{
	Size reserved = RelationGetTargetPageFreeSpace(rel, HEAP_DEFAULT_FILLFACTOR);
	uint64 samples = Min(nblocks, SAMPLE_PAGES);
	uint64 bytes = 0;

	for (uint64 i = 0; i + 1 < samples; i++)
	{
		Size space = GetRecordedFreeSpace(rel, (BlockNumber) (i * nblocks / samples));

		bytes += space - Min(space, reserved);
	}
	return (int) (100 * bytes / (samples * (BLCKSZ - reserved)));
}

/* Say why a heap ends in a page that is in use, in a clause to follow "because". */
const char *
explain_no_tail(Relation rel)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);
	int percent;

	if (nblocks == 0)
		return "the table has no pages";
	switch (judge_page(rel, nblocks - 1))
	{
		case OBSTACLE_NONE:
			return "the last page was in use a moment ago";
		case OBSTACLE_DEAD:
			return "the last page holds dead rows, which a VACUUM with index cleanup must remove first";
		case OBSTACLE_RECENTLY_DEAD:
			return "the last page holds deleted rows that an older transaction may still see";
		case OBSTACLE_ROW:
			break;
	}

	percent = percent_free(rel, nblocks);
	if (percent < REWRITE_PERCENT)
		return "the last page holds a row";
	return psprintf(
		"the last page holds a row; %d%% of the table is free space further in, which needs a rewrite",
		percent);
}
