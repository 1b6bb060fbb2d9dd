/*
 * launch.h
 *		Starting the background workers, and finding them once they run.
 */
#ifndef FASTDROP_DEFERRED_LAUNCH_H
#define FASTDROP_DEFERRED_LAUNCH_H

#define REASON_NO_SLOT "no background worker slot is free"
#define REASON_LONG_PATH "the library's path is too long for a background worker"

/* In the order of their claim to a slot. */
typedef enum WorkerKind
{
	WORKER_DROPS,	  /* worker.c */
	WORKER_RECLAIMER, /* reclaimer.c */
	WORKER_DATABASES, /* database_worker.c */
	NUM_WORKERS
} WorkerKind;

typedef enum LaunchResult
{
	LAUNCH_READY,	 /* it is running */
	LAUNCH_STARTING, /* it has been asked for, and has yet to run */
	LAUNCH_DOWN,	 /* the postmaster will start it again, but not at once */
	LAUNCH_NO_SLOT,
	LAUNCH_LONG_PATH
} LaunchResult;

extern void launch_shmem_request(void);
extern void launch_shmem_init(void);
extern void launch_at_startup(void);

extern LaunchResult launch_if_needed(WorkerKind kind);
extern void launch_wake(WorkerKind kind);
extern int launch_pid(WorkerKind kind);
extern bool launch_is_missing(WorkerKind kind);

/* For the workers themselves. */
extern void launch_set_signals(void);
extern void launch_attach(WorkerKind kind);
extern void launch_obey_signals(void);
extern void launch_retire(WorkerKind kind);

#endif /* FASTDROP_DEFERRED_LAUNCH_H */
