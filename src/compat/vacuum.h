/*
 * vacuum.h
 *		VACUUM and the lock table, on every supported server.
 */
#ifndef FASTDROP_COMPAT_VACUUM_H
#define FASTDROP_COMPAT_VACUUM_H

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "catalog/pg_database.h"
#include "commands/vacuum.h"
#include "postmaster/autovacuum.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"

#include "compat/files.h"

/* From 17 a request that must not wait can pass waiters that its own locks keep out. */
#define LOCK_REQUESTS_PASS_WAITERS (PG_VERSION_NUM >= 170000)

#if PG_VERSION_NUM < 170000
#define AmAutoVacuumWorkerProcess() IsAutoVacuumWorkerProcess()
#endif

/* This process's next entry in a partition of the lock table, which the caller has locked. */
static inline PROCLOCK *
compat_next_own_lock(int partition, PROCLOCK *previous)
{
#if PG_VERSION_NUM < 160000
	SHM_QUEUE *head = &MyProc->myProcLocks[partition];

	return (PROCLOCK *) SHMQueueNext(head, previous != NULL ? &previous->procLink : head,
									 offsetof(PROCLOCK, procLink));
#else
	dlist_node *head = &MyProc->myProcLocks[partition].head;
	dlist_node *next = previous != NULL ? previous->procLink.next : head->next;

	return next == NULL || next == head ? NULL : dlist_container(PROCLOCK, procLink, next);
#endif
}

/* The next process in a lock's queue.  The caller has locked its partition. */
static inline PGPROC *
compat_next_waiter(LOCK *lock, PGPROC *previous)
{
#if PG_VERSION_NUM < 160000
	SHM_QUEUE *head = &lock->waitProcs.links;

	return (PGPROC *) SHMQueueNext(head, previous != NULL ? &previous->links : head,
								   offsetof(PGPROC, links));
#else
#if PG_VERSION_NUM < 190000
#define WAIT_LINK links
#else
#define WAIT_LINK waitLink
#endif
	dlist_node *head = &lock->waitProcs.dlist.head;
	dlist_node *next = previous != NULL ? previous->WAIT_LINK.next : head->next;

	return next == NULL || next == head ? NULL : dlist_container(PGPROC, WAIT_LINK, next);
#endif
}

/* VACUUM's test of the current user's rights, without its warning. */
static inline bool
compat_may_vacuum(Oid relid, bool shared)
{
	Oid user = GetUserId();

#if PG_VERSION_NUM < 160000
	return (!shared && pg_database_ownercheck(MyDatabaseId, user)) ||
		   pg_class_ownercheck(relid, user);
#else
	if (!shared && object_ownercheck(DatabaseRelationId, MyDatabaseId, user))
		return true;
#if PG_VERSION_NUM < 170000
	return object_ownercheck(RelationRelationId, relid, user);
#else
	return pg_class_aclcheck(relid, user, ACL_MAINTAIN) == ACLCHECK_OK;
#endif
#endif
}

/* Would a VACUUM with no TRUNCATE option truncate this relation? */
static inline bool
compat_vacuum_truncates(Relation rel)
{
	const StdRdOptions *options = (const StdRdOptions *) rel->rd_options;

#if PG_VERSION_NUM < 180000
	return options == NULL || options->vacuum_truncate;
#elif PG_VERSION_NUM < 190000
	return options != NULL && options->vacuum_truncate_set ? options->vacuum_truncate
														   : vacuum_truncate;
#else
	return options != NULL && options->vacuum_truncate != PG_TERNARY_UNSET
			   ? options->vacuum_truncate == PG_TERNARY_TRUE
			   : vacuum_truncate;
#endif
}

static inline void
compat_forbid_truncation(StdRdOptions *options)
{
#if PG_VERSION_NUM < 190000
	options->vacuum_truncate = false;
#else
	options->vacuum_truncate = PG_TERNARY_FALSE;
#endif
#if PG_VERSION_NUM >= 180000 && PG_VERSION_NUM < 190000
	options->vacuum_truncate_set = true;
#endif
}

#if PG_VERSION_NUM < 190000
#define log_vacuum_min_duration log_min_duration /* of AutoVacOpts */
#endif

/* "Snapshot too old" is detected from page LSNs, so under it no page may be removed. */
static inline bool
compat_old_snapshots_need_pages(void)
{
#if PG_VERSION_NUM < 170000
	return old_snapshot_threshold >= 0;
#else
	return false;
#endif
}

/*
 * Did the vacuum that just ended fall back on the failsafe?  Version 15 keeps
 * that to itself.  The arguments are the table's from before the vacuum.
 */
static inline bool
compat_failsafe_was_used(TransactionId relfrozenxid, MultiXactId relminmxid)
{
#if PG_VERSION_NUM < 160000
	return TransactionIdIsNormal(relfrozenxid) && MultiXactIdIsValid(relminmxid) &&
		   vacuum_xid_failsafe_check(relfrozenxid, relminmxid);
#else
	return VacuumFailsafeActive;
#endif
}

static inline void
compat_start_cost_delay(void)
{
	/* A parallel VACUUM that failed leaves this pointing into memory that is gone. */
	VacuumSharedCostBalance = NULL;
	VacuumCostBalance = 0;
#if PG_VERSION_NUM < 160000
	VacuumCostActive = VacuumCostDelay > 0;
#else
	VacuumUpdateCosts();
#endif
}

#if PG_VERSION_NUM < 180000
#define vacuum_delay_point(is_analyze) vacuum_delay_point()
#endif

/* Store a heap's page counts in pg_class, leaving all else as it is. */
static inline void
compat_update_page_counts(Relation rel, BlockNumber pages)
{
	BlockNumber visible;
	BlockNumber frozen;

	visibilitymap_count(rel, &visible, &frozen);
	visible = Min(visible, pages);

	/* Pages added since reltuples was counted hold rows that it does not include. */
	pages = Min(pages, (BlockNumber) rel->rd_rel->relpages);
#if PG_VERSION_NUM < 180000
	vac_update_relstats(rel, pages, rel->rd_rel->reltuples, visible, rel->rd_rel->relhasindex,
						InvalidTransactionId, InvalidMultiXactId, NULL, NULL, true);
#else
	vac_update_relstats(rel, pages, rel->rd_rel->reltuples, visible, Min(frozen, visible),
						rel->rd_rel->relhasindex, InvalidTransactionId, InvalidMultiXactId, NULL,
						NULL, true);
#endif
}

#endif /* FASTDROP_COMPAT_VACUUM_H */
