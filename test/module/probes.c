/*
 * probes.c
 *		Stops, fails or kills a process at one of the extension's probes.
 *
 * There are two ways to arm a probe.  A session can set fastdrop_test.moment and
 * fastdrop_test.action for itself, after LOAD if need be.  For any process that
 * has this library, a test can write the action to a file "probe.MOMENT" in the
 * data directory.  The actions are:
 *
 *	pause	write our PID to "reached.MOMENT", and wait until "probe.MOMENT" is gone
 *	nap		sleep for ten seconds
 *	lock	wait for advisory lock 1, which the isolation tester can see
 *	error	raise an error
 *	cancel	receive a query cancel
 *	kill	die by SIGKILL
 *	starve	fail the next large allocation
 *	pass	nothing, but a process that has paused already stays so
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/pmsignal.h"
#include "utils/guc.h"

#include "decoy.h"
#include "disguise.h"
#include "probe.h"
#include "starve.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static char *session_moment = NULL;
static char *session_action = NULL;

/* Plain system calls, because some probes are inside critical sections. */
static void
pause_at(const char *moment, const char *probe_path)
{
	char path[MAXPGPATH];
	int fd;

	snprintf(path, sizeof(path), "reached.%s", moment);
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0 || dprintf(fd, "%d\n", MyProcPid) < 0)
		elog(PANIC, "could not write \"%s\": %m", path);
	close(fd);

	while (access(probe_path, F_OK) == 0 && PostmasterIsAlive())
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(2000);
	}
	unlink(path);

	/* A signal that was sent during the pause acts here, however late we woke. */
	CHECK_FOR_INTERRUPTS();
}

/* In slices, since a signal cuts a sleep short. */
static void
nap(void)
{
	for (int i = 0; i < 100; i++)
		pg_usleep(100000);
}

static void
wait_for_advisory_lock(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, 1, 1);
	(void) LockAcquire(&tag, ShareLock, true, false);
	LockRelease(&tag, ShareLock, true);
}

static void
at_probe(const char *moment)
{
	char path[MAXPGPATH];
	char action[16] = "";

	snprintf(path, sizeof(path), "probe.%s", moment);
	if (strcmp(moment, session_moment) == 0)
		strlcpy(action, session_action, sizeof(action));
	else
	{
		int fd = open(path, O_RDONLY);

		if (fd < 0)
			return;
		if (read(fd, action, sizeof(action) - 1) < 0)
			elog(PANIC, "could not read \"%s\": %m", path);
		close(fd);
		action[strcspn(action, "\n")] = '\0';
	}

	if (strcmp(action, "pause") == 0)
		pause_at(moment, path);
	else if (strcmp(action, "nap") == 0)
		nap();
	else if (strcmp(action, "lock") == 0)
		wait_for_advisory_lock();
	else if (strcmp(action, "error") == 0)
		elog(ERROR, "error injected at %s", moment);
	else if (strcmp(action, "cancel") == 0)
		kill(MyProcPid, SIGINT);
	else if (strcmp(action, "kill") == 0)
		kill(MyProcPid, SIGKILL);
	else if (strcmp(action, "starve") == 0)
		starve_current_context();
}

void
_PG_init(void)
{
	DefineCustomStringVariable("fastdrop_test.moment", "The probe at which this session acts.",
							   NULL, &session_moment, "", PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("fastdrop_test.action", "What it does there.", NULL, &session_action,
							   "", PGC_USERSET, 0, NULL, NULL, NULL);
	*(ProbeHook *) find_rendezvous_variable(PROBE_RENDEZVOUS_NAME) = at_probe;
	decoy_install();
	disguise_install();
}
