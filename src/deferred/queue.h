/*
 * queue.h
 *		The queue of deferred drops.
 */
#ifndef FASTDROP_QUEUE_H
#define FASTDROP_QUEUE_H

#include "buffers/buffers.h"
#include "deferred/backlog.h"

typedef struct QueueEntry
{
	Dropped dropped;
	uint64 ticket; /* shared by the entries of one drop, and rising along the queue */
	int64 bytes;
} QueueEntry;

extern void queue_shmem_request(void);
extern void queue_shmem_init(void);

/* For backends. */
extern int queue_copy(QueueEntry *entries, int *nclaimed);
extern void queue_wait(void);

/* For the worker. */
extern bool queue_has_applicants(void);
extern void queue_start_admitting(void);
extern int queue_claim(QueueEntry *entries, bool stop_admitting);
extern void queue_finish_claimed(void);
extern bool queue_stop_admitting(void);

#endif /* FASTDROP_QUEUE_H */
