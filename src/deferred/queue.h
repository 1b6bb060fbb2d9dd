/*
 * queue.h
 *		The queue of deferred drops, and the worker that empties it.
 */
#ifndef FASTDROP_QUEUE_H
#define FASTDROP_QUEUE_H

#include "buffers/discard.h"

#define QUEUE_CAPACITY 4096 /* relations */

extern Size queue_shmem_size(void);
extern void queue_shmem_request(void);
extern void queue_shmem_init(void);

/* For backends. */
extern const char *queue_submit(const DiscardBatch *batch);
extern int queue_worker_pid(void);

/* For the worker. */
extern bool queue_attach_worker(void);
extern bool queue_detach_worker(void);
extern bool queue_has_applicants(void);
extern void queue_start_admitting(void);
extern int queue_claim(RelFileLocator *locators, bool stop_admitting);
extern void queue_finish_claimed(void);

/* worker.c */
extern void worker_register_at_startup(void);
extern bool worker_was_registered_at_startup(void);
extern bool worker_launch(void);

#endif /* FASTDROP_QUEUE_H */
