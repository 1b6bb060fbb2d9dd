/*
 * launch.c
 *		Starting the background workers, and finding them once they run.
 *
 * A server that starts with deferral off gives up no worker slot until it first
 * defers.  From then on the postmaster restarts the worker.  At most one of
 * each kind is attached at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "compat/process.h"
#include "compat/workers.h"
#include "deferred/launch.h"
#include "probe.h"
#include "settings.h"

#define ROSTER_NAME "pg_fastdrop workers"
#define RESTART_SECONDS 1

static const BackgroundWorker descriptions[NUM_WORKERS] = {
	[WORKER_DROPS] =
		{
			.bgw_name = "pg_fastdrop worker",
			.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
			.bgw_start_time = BgWorkerStart_RecoveryFinished,
			.bgw_function_name = "fastdrop_worker_main",
		},
	[WORKER_RECLAIMER] =
		{
			.bgw_name = "pg_fastdrop reclaimer",
			.bgw_flags = BGWORKER_SHMEM_ACCESS,
			.bgw_start_time = BgWorkerStart_PostmasterStart,
			.bgw_function_name = "fastdrop_reclaimer_main",
		},
	[WORKER_DATABASES] =
		{
			.bgw_name = "pg_fastdrop database worker",
			.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
			.bgw_start_time = BgWorkerStart_RecoveryFinished,
			.bgw_function_name = "fastdrop_database_worker_main",
		},
};

typedef struct RosterEntry
{
	bool registered; /* with the postmaster */
	int pid;
	Latch *latch;
	bool has_exited;
} RosterEntry;

typedef struct Roster
{
	LWLock *lock;
	RosterEntry workers[NUM_WORKERS];
	bool missed[NUM_WORKERS]; /* the last call for it was in vain */
} Roster;

static Roster *roster = NULL;
static bool registered_at_startup[NUM_WORKERS];

/* Reserve the shared memory of the roster of workers. */
void
launch_shmem_request(void)
{
	RequestAddinShmemSpace(sizeof(Roster));
	RequestNamedLWLockTranche(ROSTER_NAME, 1);
}

/* Find or set up the shared memory of the roster of workers, under AddinShmemInitLock. */
void
launch_shmem_init(void)
{
	bool found;

	roster = ShmemInitStruct(ROSTER_NAME, sizeof(Roster), &found);
	if (found)
		return;
	memset(roster->missed, 0, sizeof(roster->missed));
	roster->lock = &GetNamedLWLockTranche(ROSTER_NAME)->lock;
	for (WorkerKind kind = 0; kind < NUM_WORKERS; kind++)
		roster->workers[kind] = (RosterEntry){.registered = registered_at_startup[kind]};
}

/*
 * A worker must be told the very file that was preloaded: another copy of the
 * library has no shared memory.  Returns false if its path does not fit, for
 * which older servers have room for 95 bytes.
 *
 * Shorten it with "$libdir" only then.  From 18 on, where any path fits,
 * load_external_function() takes that to mean a search of dynamic_library_path.
 */
static bool
describe_worker(WorkerKind kind, BackgroundWorker *worker)
{
	const size_t room = sizeof(worker->bgw_library_name);
	const char *folder = "";
	const char *path = fastdrop_library_path;

	if (strlen(path) >= room && path_is_prefix_of_path(pkglib_path, path))
	{
		folder = "$libdir";
		path += strlen(pkglib_path);
	}
	*worker = descriptions[kind];
	worker->bgw_restart_time = RESTART_SECONDS;
	return snprintf(worker->bgw_library_name, room, "%s%s", folder, path) < (int) room;
}

/* Register with the postmaster the workers that are wanted from the start. */
void
launch_at_startup(void)
{
	Assert(process_shared_preload_libraries_in_progress);

	if (fastdrop_defer_threshold < 0 || !IsPostmasterEnvironment)
		return;
	for (WorkerKind kind = 0; kind <= WORKER_RECLAIMER; kind++)
	{
		BackgroundWorker worker;

		registered_at_startup[kind] =
			describe_worker(kind, &worker) && compat_register_worker(&worker);
	}
}

/* Ask for the worker if nobody has yet.  This does not wait, and raises no error. */
LaunchResult
launch_if_needed(WorkerKind kind)
{
	RosterEntry *entry = &roster->workers[kind];
	LaunchResult result = LAUNCH_STARTING;
	BackgroundWorker worker;

	LWLockAcquire(roster->lock, LW_EXCLUSIVE);
	if (entry->pid != 0)
		result = LAUNCH_READY;
	else if (entry->registered)
		result = entry->has_exited ? LAUNCH_DOWN : LAUNCH_STARTING;
	else if (!describe_worker(kind, &worker))
		result = LAUNCH_LONG_PATH;
	else if (!RegisterDynamicBackgroundWorker(&worker, NULL))
		result = LAUNCH_NO_SLOT;
	else
		entry->registered = true;
	roster->missed[kind] =
		result == LAUNCH_DOWN || result == LAUNCH_NO_SLOT || result == LAUNCH_LONG_PATH;
	LWLockRelease(roster->lock);
	return result;
}

/* Was the worker not to be had when it was last needed, and is it still not running? */
bool
launch_is_missing(WorkerKind kind)
{
	bool missing;

	/* With "postgres -C", settings are shown before there is shared memory. */
	if (roster == NULL)
		return false;
	LWLockAcquire(roster->lock, LW_SHARED);
	missing = roster->missed[kind] && roster->workers[kind].pid == 0;
	LWLockRelease(roster->lock);
	return missing;
}

/* Wake a worker.  One that is not running looks for work when it starts. */
void
launch_wake(WorkerKind kind)
{
	LWLockAcquire(roster->lock, LW_SHARED);
	if (roster->workers[kind].latch != NULL)
		SetLatch(roster->workers[kind].latch);
	LWLockRelease(roster->lock);
}

/* A worker's process ID, or 0 if it is not running. */
int
launch_pid(WorkerKind kind)
{
	int pid;

	LWLockAcquire(roster->lock, LW_SHARED);
	pid = roster->workers[kind].pid;
	LWLockRelease(roster->lock);
	return pid;
}

/* Install a worker's signal handlers.  It is the first thing that a worker does. */
void
launch_set_signals(void)
{
	/* The default handler for SIGTERM can exit on the spot, even with interrupts held. */
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGINT, PG_SIG_IGN);
	BackgroundWorkerUnblockSignals();
}

static void
detach(int code, Datum kind)
{
	LWLockReleaseAll();
	LWLockAcquire(roster->lock, LW_EXCLUSIVE);
	roster->workers[DatumGetInt32(kind)] = (RosterEntry){.registered = true, .has_exited = true};
	LWLockRelease(roster->lock);
}

/* Become the worker of this kind, or exit for good if there is no call for one. */
void
launch_attach(WorkerKind kind)
{
	bool vacant;

	if (roster == NULL)
	{
		ereport(LOG, (errmsg("%s was started from a copy of the library that is not preloaded",
							 descriptions[kind].bgw_name)));
		proc_exit(0);
	}
	if (fastdrop_passive_reason != NULL)
		proc_exit(0);
	probe("deferred-starting");

	/* A crash keeps a launched worker registered but forgets that it is, so there can be two. */
	LWLockAcquire(roster->lock, LW_EXCLUSIVE);
	vacant = roster->workers[kind].pid == 0;
	if (vacant)
		roster->workers[kind] =
			(RosterEntry){.registered = true, .pid = MyProcPid, .latch = MyLatch};
	LWLockRelease(roster->lock);
	if (!vacant)
		proc_exit(0);
	before_shmem_exit(detach, Int32GetDatum(kind));
}

/* Give up the place that launch_attach() took, before exiting for good with code 0. */
void
launch_retire(WorkerKind kind)
{
	cancel_before_shmem_exit(detach, Int32GetDatum(kind));
	LWLockAcquire(roster->lock, LW_EXCLUSIVE);
	roster->workers[kind] = (RosterEntry){.registered = false};
	LWLockRelease(roster->lock);
}

/* Reload the settings or exit, if a signal has asked this worker to. */
void
launch_obey_signals(void)
{
	/* DROP DATABASE waits for every connected process to absorb a barrier. */
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}

	/* Exit code 0 would tell the postmaster never to restart us. */
	if (ShutdownRequestPending)
		proc_exit(1);
}
