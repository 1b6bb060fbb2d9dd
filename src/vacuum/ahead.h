/*
 * ahead.h
 *		What we do about a heap before the server opens it to vacuum it.
 */
#ifndef FASTDROP_VACUUM_AHEAD_H
#define FASTDROP_VACUUM_AHEAD_H

#include "utils/relcache.h"

#include "trim/trim.h"

typedef enum MaskFate
{
	MASK_NONE, /* the heap was never masked */
	MASK_HELD, /* the server saw the mask, and has left the tail alone */
	MASK_LOST  /* the cache entry was rebuilt, at a time that we do not know */
} MaskFate;

extern void ahead_prepare(const Target *target, bool mask, Skipping skipping);
extern MaskFate ahead_unmask(Relation rel);
extern BlockNumber ahead_skipped_to(Relation rel);
extern bool ahead_failsafe_was_used(Relation rel);
extern void ahead_forget_all(void);

#endif /* FASTDROP_VACUUM_AHEAD_H */
