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
extern void deferred_define_settings(void);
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

/* For DROP DATABASE, and statements that meet a database which waits to be removed. */
extern bool database_has_folder(Oid oid, Oid tablespace);
extern List *database_other_tablespaces(Oid oid);
extern int64 database_folder_bytes(Oid oid);
extern void database_mark(Relation catalog, Oid oid);
extern bool database_is_marked(Oid oid);
extern const char *databases_admit(int64 bytes);
extern void databases_submit(int64 bytes);
extern const char *databases_drain(void);
extern void databases_search_once(void);

/* For DROP TABLESPACE. */
extern void backlog_bar_tablespaces(void);
extern void backlog_free_now(Oid tablespace);
extern void backlog_unbar_tablespaces(void);

#endif /* FASTDROP_DEFERRED_DEFERRED_H */
