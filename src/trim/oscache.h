/*
 * oscache.h
 *		Advice to the kernel about a range of a heap's blocks.
 */
#ifndef FASTDROP_OSCACHE_H
#define FASTDROP_OSCACHE_H

#include "compat/files.h"

extern void oscache_prefetch(Relation rel, BlockNumber first, BlockNumber end);
extern void oscache_evict(Relation rel, BlockNumber first, BlockNumber end);

#endif /* FASTDROP_OSCACHE_H */
