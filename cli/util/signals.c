/*
 * signals.c
 *		Handles Ctrl-C, SIGTERM and hangups.
 *
 * Until changes begin, a signal simply ends the program.  Afterwards it only
 * asks the jobs to stop.
 */
#include "postgres_fe.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cli.h"
#include "util/signals.h"

static PGcancel *_Atomic foreground_cancel;
static atomic_bool started;
static atomic_bool interrupted;
static atomic_bool exit_code_guarded;

void
send_cancel(PGcancel *cancel)
{
	char error[256];

	if (cancel != NULL)
		(void) PQcancel(cancel, error, sizeof(error));
}

/* Safe in a signal handler. */
static void
say(const char *message)
{
	int saved_errno = errno;

	if (write(STDERR_FILENO, message, strlen(message)) < 0)
		errno = saved_errno; /* there is nowhere to report it */
}

static void
handle_signal(int signal_number)
{
	if (!started)
	{
		say("\n" PROGRAM_NAME ": interrupted; nothing was changed\n");
		send_cancel(foreground_cancel);
		_exit(EXIT_CANNOT_RUN);
	}
	if (!atomic_exchange(&interrupted, true))
		say("\n" PROGRAM_NAME ": interrupted; stopping (Ctrl-C again exits without a report)\n");
	else if (signal_number == SIGINT)
		_exit(EXIT_INCOMPLETE); /* for a server that no longer answers */
}

void
catch_signals(void)
{
	static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
	struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_RESTART | SA_NODEFER};

	/* A reader that has gone away is no reason to stop halfway. */
	signal(SIGPIPE, SIG_IGN);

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

/* From now on the program cannot say that nothing was changed. */
void
changes_begin(void)
{
	started = true;
}

static void
correct_exit_code(void)
{
	if (exit_code_guarded && started)
		_exit(EXIT_INCOMPLETE);
}

/*
 * pg_fatal() exits with the code that says nothing was changed.  While this is on, the
 * code is corrected once changes have begun.  Turn it off before a normal exit.
 */
void
guard_exit_code(bool on)
{
	exit_code_guarded = on && atexit(correct_exit_code) == 0;
}

bool
changes_have_begun(void)
{
	return started;
}

bool
interrupt_received(void)
{
	return interrupted;
}
