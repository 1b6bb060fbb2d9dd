/*
 * locks.c
 *		What the lock table says about the heap that is being trimmed.
 *
 * ShareUpdateExclusiveLock never takes the fast path, so each one that we hold
 * is in the shared table and on this process's lists.  We only read those, under
 * the partition's lock.
 */
#include "postgres.h"

#include "trim/internal.h"

static bool
conflicts_with_any(LOCKMODE mode, LOCKMASK others)
{
	for (LOCKMODE other = AccessShareLock; other <= AccessExclusiveLock; other++)
	{
		if ((others & LOCKBIT_ON(other)) != 0 && DoLockModesConflict(mode, other))
			return true;
	}
	return false;
}

/* As in ProcLockWakeup(), a waiter passes neither a holder nor an earlier waiter that it conflicts with. */
static Waiters
judge_queue(LOCK *lock)
{
	LOCKMASK in_the_way = LOCKBIT_ON(ShareUpdateExclusiveLock);
	Waiters waiters = WAITERS_NONE;

	for (PGPROC *waiter = NULL; (waiter = compat_next_waiter(lock, waiter)) != NULL;)
	{
		if (!conflicts_with_any(waiter->waitLockMode, in_the_way))
			return WAITERS_READY;
		in_the_way |= LOCKBIT_ON(waiter->waitLockMode);
		waiters = WAITERS_SHUT_OUT;
	}
	return waiters;
}

/* Who waits for a heap on which we hold both of a trim's locks? */
Waiters
locks_waiters(Relation rel)
{
	Waiters waiters = WAITERS_NONE;
	LOCKTAG tag;
	uint32 hash;

	Assert(CheckRelationLockedByMe(rel, ShareUpdateExclusiveLock, false));
	Assert(CheckRelationLockedByMe(rel, AccessExclusiveLock, false));

	SET_LOCKTAG_RELATION(tag, rel->rd_lockInfo.lockRelId.dbId, rel->rd_lockInfo.lockRelId.relId);
	hash = LockTagHashCode(&tag);

	LWLockAcquire(LockHashPartitionLock(hash), LW_SHARED);
	for (PROCLOCK *own = NULL; (own = compat_next_own_lock(LockHashPartition(hash), own)) != NULL;)
	{
		if (memcmp(&own->tag.myLock->tag, &tag, sizeof(tag)) == 0)
			waiters = judge_queue(own->tag.myLock);
	}
	LWLockRelease(LockHashPartitionLock(hash));
	return waiters;
}

/* The OIDs of the relations on which we hold ShareUpdateExclusiveLock. */
List *
locks_held_for_vacuum(void)
{
	List *relids = NIL;

	for (int partition = 0; partition < NUM_LOCK_PARTITIONS; partition++)
	{
		LWLockAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED);
		for (PROCLOCK *own = NULL; (own = compat_next_own_lock(partition, own)) != NULL;)
		{
			const LOCKTAG *tag = &own->tag.myLock->tag;

			if (tag->locktag_type == LOCKTAG_RELATION &&
				(own->holdMask & LOCKBIT_ON(ShareUpdateExclusiveLock)) != 0)
				relids = lappend_oid(relids, tag->locktag_field2);
		}
		LWLockRelease(LockHashPartitionLockByIndex(partition));
	}
	return relids;
}
