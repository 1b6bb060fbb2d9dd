/*
 * deferred.h
 *		Finishing drops in the background.
 */
#ifndef FASTDROP_DEFERRED_DEFERRED_H
#define FASTDROP_DEFERRED_DEFERRED_H

#include "datatype/timestamp.h"

#include "buffers/buffers.h"

#define QUEUE_CAPACITY 4096 /* relations */

/* A file number can be used again, so it takes the time as well to name a drop. */
typedef struct Dropped
{
	RelFileLocator locator;
	TimestampTz at;
} Dropped;

/* For start-up. */
extern void deferred_shmem_request(void);
extern void deferred_shmem_init(void);
extern void deferred_install(void);
extern int deferred_worker_pid(void);

/* For anyone who is about to put off freeing files. */
#define REASON_NEARLY_FULL "the file system is nearly full"

extern bool backlog_disk_is_nearly_full(Oid tablespace);

/* For a drop, at commit and in replay. */
extern const char *queue_submit(const DiscardBatch *batch);
extern const char *aside_move(const Dropped *dropped, bool keep_placeholder);

/* For DROP TABLESPACE. */
extern void backlog_bar_tablespaces(void);
extern void backlog_free_now(Oid tablespace);
extern void backlog_unbar_tablespaces(void);

#endif /* FASTDROP_DEFERRED_DEFERRED_H */
