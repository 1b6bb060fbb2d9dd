/*
 * jobs.c
 *		Runs one thread for each connection, and stops them on a signal or when
 *		a connection is lost.
 *
 * A job that is asked to stop first learns the fate of its transaction, so that
 * the report is true.
 */
#include "postgres_fe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "cli.h"
#include "util/clock.h"
#include "util/jobs.h"
#include "util/progress.h"
#include "util/session.h"
#include "util/signals.h"
#include "util/text.h"

#define TICK_MS 100

typedef struct Job
{
	pthread_t thread;
	int number;
	PGconn *conn;
	PGcancel *cancel;
	JobMain main;
	void *context;
	bool running;
} Job;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static atomic_bool connection_lost;
static atomic_bool stop_requested;

static void *
job_thread(void *argument)
{
	Job *job = argument;

	job->main(job->conn, job->number, job->context);
	jobs_lock();
	job->running = false;
	jobs_wake();
	jobs_unlock();
	return NULL;
}

/* Calls "tick", without the mutex, several times a second until all jobs have ended. */
static void
supervise(Job *jobs, int count, JobTick tick, void *context)
{
	double next_tick = 0;

	for (int i = 0; i < count;)
	{
		jobs_lock();
		if (jobs[i].running)
			jobs_wait(TICK_MS);
		if (!jobs[i].running)
			i++;
		jobs_unlock();

		if (clock_ms() < next_tick)
			continue;
		next_tick = clock_ms() + TICK_MS;
		if (tick != NULL)
			tick(context);

		/* Repeat the request: one that arrives between two statements is lost. */
		for (int j = i; j < count && interrupt_received(); j++)
			send_cancel(jobs[j].cancel);
	}
}

/* Runs "count" jobs, each with a session of its own in "database", until all have returned. */
void
run_jobs(Database *database, int count, JobMain job_main, JobTick tick, void *context)
{
	Job jobs[MAX_JOBS];
	int threads;

	for (int i = 0; i < count; i++)
	{
		/* After work in another database, a failure must still lead to a report. */
		PGconn *conn =
			changes_have_begun() ? session_open_if_possible(database) : session_open(database);

		if (conn == NULL)
		{
			pg_log_error("could not connect to the database again");
			connection_lost = true;
			count = i;
			break;
		}
		session_require_writable(conn);
		session_limit_lock_waits(conn, database->settings->lock_timeout_ms);
		jobs[i] = (Job){.number = i + 1,
						.conn = conn,
						.cancel = PQgetCancel(conn),
						.main = job_main,
						.context = context,
						.running = true};
	}

	changes_begin();
	for (threads = 0; threads < count; threads++)
	{
		errno = pthread_create(&jobs[threads].thread, NULL, job_thread, &jobs[threads]);
		if (errno == 0)
			continue;
		if (threads == 0)
			pg_fatal("could not create a thread: %m");
		pg_log_warning("running only %d jobs: could not create a thread: %m", threads);
		break;
	}
	supervise(jobs, threads, tick, context);

	for (int i = 0; i < count; i++)
	{
		if (i < threads)
			pthread_join(jobs[i].thread, NULL);
		PQfreeCancel(jobs[i].cancel);
		session_close(jobs[i].conn);
	}
}

/* Has the jobs finish the transactions that they are in, and start no more. */
void
jobs_stop(void)
{
	stop_requested = true;
}

bool
jobs_stopping(void)
{
	return interrupt_received() || connection_lost || stop_requested;
}

/* After an error: is the connection still there?  If not, all jobs stop. */
bool
jobs_check_connection(PGconn *conn, const char *message)
{
	if (PQstatus(conn) == CONNECTION_OK)
		return true;
	if (!atomic_exchange(&connection_lost, true))
	{
		jobs_lock();
		progress_clear();
		pg_log_error("lost the connection to the server: %s", printable(message));
		jobs_unlock();
	}
	return false;
}

bool
jobs_lost_connection(void)
{
	return connection_lost;
}

/* The word that reports use for how the run ended. */
const char *
jobs_outcome(bool complete)
{
	if (complete)
		return "complete";
	if (connection_lost)
		return "connection_lost";
	return interrupt_received() ? "interrupted" : "incomplete";
}

void
jobs_lock(void)
{
	pthread_mutex_lock(&mutex);
}

void
jobs_unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

/* Gives up the mutex until jobs_wake() is called, or for at most "ms". */
void
jobs_wait(int ms)
{
	struct timespec until;
	int64 nanoseconds;

	clock_gettime(CLOCK_REALTIME, &until);
	nanoseconds = until.tv_nsec + (int64) ms * 1000000;
	until.tv_sec += nanoseconds / 1000000000;
	until.tv_nsec = nanoseconds % 1000000000;
	pthread_cond_timedwait(&changed, &mutex, &until);
}

void
jobs_wake(void)
{
	pthread_cond_broadcast(&changed);
}
