/*
 * database.h
 *		What the files that finish dropping databases share.
 *
 * drop/database.md explains the whole path.
 */
#ifndef FASTDROP_DEFERRED_DATABASE_H
#define FASTDROP_DEFERRED_DATABASE_H

#include "nodes/execnodes.h"

#include "deferred/deferred.h"

/* The most that may wait at a time. */
#define MAX_WAITING_DATABASES 64

/* A marked database.  An OID can be used again, so it takes the time as well to name one. */
typedef struct Marked
{
	Oid oid;
	TimestampTz at;
} Marked;

/* An amount of waiting databases. */
typedef struct DatabaseLoad
{
	int count;
	int64 bytes;
} DatabaseLoad;

/* What sessions ask of the worker, in rising order. */
typedef enum DatabaseRequest
{
	REQUEST_NONE,
	REQUEST_LOOK, /* there is a new mark */
	REQUEST_HURRY /* do not wait for more */
} DatabaseRequest;

/* database_mark.c */

extern List *marked_list(void);
extern HeapTuple marked_row(const Marked *database);
extern bool marked_is_among(const Marked *database, const List *databases);

/* database_queue.c */

extern void databases_shmem_request(void);
extern void databases_shmem_init(void);
extern void databases_put_rows(const ReturnSetInfo *result);

extern DatabaseLoad databases_load(void);
extern DatabaseRequest databases_take_request(void);
extern void databases_begin_round(TimestampTz newest);
extern void databases_end_round(DatabaseLoad done);
extern void databases_note_failure(void);
extern bool databases_retire(void);

#endif /* FASTDROP_DEFERRED_DATABASE_H */
