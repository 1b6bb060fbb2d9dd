/*
 * aside.h
 *		Moving a dropped relation's files out of the way, to be freed later.
 */
#ifndef FASTDROP_DEFERRED_ASIDE_H
#define FASTDROP_DEFERRED_ASIDE_H

#include "deferred/backlog.h"

extern const char *aside_move(const Dropped *dropped, bool keep_placeholder);

#endif /* FASTDROP_DEFERRED_ASIDE_H */
