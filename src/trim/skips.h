/*
 * skips.h
 *		How long a tail must be for the server's VACUUM to truncate it.
 */
#ifndef FASTDROP_SKIPS_H
#define FASTDROP_SKIPS_H

#include "storage/block.h"
#include "utils/relcache.h"

/* A vacuum reads a shorter run of pages than this even if it need not. */
#define SHORTEST_SKIP 32

/* Which pages a vacuum need not read. */
typedef enum Skipping
{
	SKIP_NOTHING,
	SKIP_FROZEN,
	SKIP_VISIBLE
} Skipping;

extern BlockNumber skips_worthwhile_pages(BlockNumber nblocks);
extern BlockNumber skips_forecast(Relation rel, Skipping skipping);

#endif /* FASTDROP_SKIPS_H */
