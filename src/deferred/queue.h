/*
 * queue.h
 *		The queue of deferred drops.
 */
#ifndef FASTDROP_QUEUE_H
#define FASTDROP_QUEUE_H

#include "buffers/discard.h"

#define QUEUE_CAPACITY 4096 /* relations */

extern void queue_shmem_request(void);
extern void queue_shmem_init(void);

/* For backends. */
extern const char *queue_submit(const DiscardBatch *batch);

/* For the worker. */
extern bool queue_has_applicants(void);
extern void queue_start_admitting(void);
extern int queue_claim(RelFileLocator *locators, bool stop_admitting);
extern void queue_finish_claimed(void);
extern bool queue_stop_admitting(void);

#endif /* FASTDROP_QUEUE_H */
