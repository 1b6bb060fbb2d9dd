/*
 * locks.h
 *		What the lock table says about the heap that is being trimmed.
 */
#ifndef FASTDROP_TRIM_LOCKS_H
#define FASTDROP_TRIM_LOCKS_H

#include "compat/vacuum.h"

typedef enum Waiters
{
	WAITERS_NONE,
	WAITERS_SHUT_OUT, /* none would get in if we gave up only the exclusive lock */
	WAITERS_READY
} Waiters;

extern Waiters locks_waiters(Relation rel);
extern List *locks_held_for_vacuum(void);

#endif /* FASTDROP_TRIM_LOCKS_H */
