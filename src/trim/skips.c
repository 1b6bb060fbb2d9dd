/*
 * skips.c
 *		How long a tail must be for the server's VACUUM to truncate it.
 *
 * should_attempt_truncation() measures the tail from the last row that the vacuum
 * came across.  If it skipped the pages of the last rows, it takes the tail for
 * a long one and cuts it however short it is.  That is how a short tail is given
 * back in the end: by the vacuum after the one that emptied it.
 *
 * A vacuum changes the map that it skips by, so we look before it begins.  The
 * answer decides only whether a trim is tried, never which pages may go.
 */
#include "postgres.h"

#include "compat/vacuum.h"
#include "trim/internal.h"

#define WORTHWHILE_PAGES 1000
#define WORTHWHILE_FRACTION 16

/* The length from which VACUUM finds the tail of a heap of nblocks worth the lock in any case. */
BlockNumber
skips_worthwhile_pages(BlockNumber nblocks)
{
	return Min(WORTHWHILE_PAGES, nblocks / WORTHWHILE_FRACTION);
}

static bool
need_not_be_read(Relation rel, BlockNumber block, Skipping skipping, Buffer *map)
{
	uint8 bit = skipping == SKIP_FROZEN ? VISIBILITYMAP_ALL_FROZEN : VISIBILITYMAP_ALL_VISIBLE;

	return (visibilitymap_get_status(rel, block, map) & bit) != 0;
}

/*
 * A vacuum that began now would truncate any tail that starts at or before the
 * block that this returns.  The heap's last page is always read.
 */
BlockNumber
skips_forecast(Relation rel, Skipping skipping)
{
	Buffer map = InvalidBuffer;
	BlockNumber nblocks;
	BlockNumber first;
	BlockNumber end;
	bool skipped;

	/* A missing file is for the server to report, when the table's turn comes. */
	if (skipping == SKIP_NOTHING || !smgrexists(RelationGetSmgr(rel), MAIN_FORKNUM))
		return 0;
	nblocks = RelationGetNumberOfBlocks(rel);
	if (nblocks <= SHORTEST_SKIP)
		return 0;

	first = end = nblocks - skips_worthwhile_pages(nblocks);
	while (end < nblocks - 1 && need_not_be_read(rel, end, skipping, &map))
		end++;
	while (first > 0 && end - first < SHORTEST_SKIP &&
		   need_not_be_read(rel, first - 1, skipping, &map))
		first--;
	skipped = end - first >= SHORTEST_SKIP;

	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return skipped ? end : 0;
}
