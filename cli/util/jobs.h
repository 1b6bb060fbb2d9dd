/*
 * jobs.h
 *		Parallel connections, and stopping them.
 */
#ifndef JOBS_H
#define JOBS_H

#include "util/session.h"

/* Runs in a thread of its own.  Numbers start at 1. */
typedef void (*JobMain)(PGconn *conn, int number, void *context);

/* Runs in the main thread several times a second, without the mutex.  It may be NULL. */
typedef void (*JobTick)(void *context);

extern void run_jobs(Database *database, int count, JobMain job_main, JobTick tick, void *context);
extern void jobs_stop(void);
extern bool jobs_stopping(void);
extern bool jobs_check_connection(PGconn *conn, const char *message);
extern bool jobs_lost_connection(void);
extern const char *jobs_outcome(bool complete);

/* One mutex guards all that jobs share. */
extern void jobs_lock(void);
extern void jobs_unlock(void);
extern void jobs_wait(int ms);
extern void jobs_wake(void);

#endif /* JOBS_H */
