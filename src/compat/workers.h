/*
 * workers.h
 *		Background workers, on every supported server.
 */
#ifndef FASTDROP_COMPAT_WORKERS_H
#define FASTDROP_COMPAT_WORKERS_H

#include <signal.h>

#include "postmaster/bgworker_internals.h"

#include "compat/version.h"

#if PG_VERSION_NUM < 190000
#define PG_SIG_IGN SIG_IGN
#endif

/*
 * RegisterBackgroundWorker() only logs that no slot was free.  It puts a worker
 * that it accepts at the head of its list, which is singly linked before 18.
 */
static inline bool
compat_register_worker(BackgroundWorker *worker)
{
	const void *head = BackgroundWorkerList.head.next;

	RegisterBackgroundWorker(worker);
	return BackgroundWorkerList.head.next != head;
}

#endif /* FASTDROP_COMPAT_WORKERS_H */
