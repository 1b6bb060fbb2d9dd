/*
 * jobs.c
 *		Runs one thread for each connection, and stops them on a signal or when
 *		a connection is lost.
 *
 * Until the jobs start nothing has been changed, so a signal simply ends the
 * program.  Afterwards it only asks them to stop: each learns the fate of its
 * transaction first, so that the report is true.
 */
#include "postgres_fe.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "cli.h"
#include "jobs.h"
#include "output.h"
#include "progress.h"
#include "session.h"

#define TICK_MS 100

typedef struct Job
{
	pthread_t thread;
	int number;
	PGconn *conn;
	PGcancel *cancel;
	JobMain main;
	bool running;
} Job;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static PGcancel *_Atomic foreground_cancel;
static atomic_bool started;
static atomic_bool interrupted;
static atomic_bool connection_lost;

static void
send_cancel(PGcancel *cancel)
{
	char error[256];

	if (cancel != NULL)
		(void) PQcancel(cancel, error, sizeof(error));
}

static void
handle_signal(int signal_number)
{
	static const char message[] = "\n" PROGRAM_NAME ": interrupted; nothing was changed\n";

	if (started)
	{
		/* A second Ctrl-C is for a server that no longer answers. */
		if (atomic_exchange(&interrupted, true) && signal_number == SIGINT)
			_exit(EXIT_INCOMPLETE);
		return;
	}
	if (write(STDERR_FILENO, message, sizeof(message) - 1) < 0)
		errno = 0; /* there is nowhere to report it */
	send_cancel(foreground_cancel);
	_exit(EXIT_CANNOT_RUN);
}

void
catch_signals(void)
{
	static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
	struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_RESTART | SA_NODEFER};

	sigemptyset(&action.sa_mask);
	for (size_t i = 0; i < lengthof(signals); i++)
	{
		struct sigaction inherited;

		/* Stay immune to hangups under nohup. */
		sigaction(signals[i], NULL, &inherited);
		if (signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
	}
}

/* Names the connection, or none, whose query a signal cancels before the jobs start. */
void
cancel_on_signal(PGconn *conn)
{
	PQfreeCancel(atomic_exchange(&foreground_cancel, conn != NULL ? PQgetCancel(conn) : NULL));
}

static void *
job_thread(void *argument)
{
	Job *job = argument;

	job->main(job->conn, job->number);
	jobs_lock();
	job->running = false;
	jobs_wake();
	jobs_unlock();
	return NULL;
}

/* Calls "tick", without the mutex, several times a second until all jobs have ended. */
static void
supervise(Job *jobs, int count, void (*tick)(void))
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
		tick();

		/* Repeat the request: one that arrives between two statements is lost. */
		for (int j = i; j < count && interrupted; j++)
			send_cancel(jobs[j].cancel);
	}
}

void
run_jobs(int count, JobMain job_main, void (*tick)(void))
{
	Job jobs[MAX_JOBS];
	int threads;

	for (int i = 0; i < count; i++)
	{
		PGconn *conn = session_open();

		session_require_writable(conn);
		session_limit_lock_waits(conn);
		jobs[i] = (Job){.number = i + 1,
						.conn = conn,
						.cancel = PQgetCancel(conn),
						.main = job_main,
						.running = true};
	}

	started = true;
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
	supervise(jobs, threads, tick);

	for (int i = 0; i < count; i++)
	{
		if (i < threads)
			pthread_join(jobs[i].thread, NULL);
		PQfreeCancel(jobs[i].cancel);
		session_close(jobs[i].conn);
	}
}

bool
jobs_have_run(void)
{
	return started;
}

bool
jobs_stopping(void)
{
	return interrupted || connection_lost;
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
	return interrupted ? "interrupted" : "incomplete";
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

double
clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec * 1e3 + (double) now.tv_nsec / 1e6;
}
