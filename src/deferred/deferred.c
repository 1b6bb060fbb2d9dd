/*
 * deferred.c
 *		What start-up needs of deferred drops.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "deferred/backlog.h"
#include "deferred/database.h"
#include "deferred/deferred.h"
#include "deferred/launch.h"
#include "deferred/queue.h"
#include "paths.h"

static bool
lacks_worker(FastPath path)
{
	if (path_off_reason(path) != NULL)
		return false;
	if (path == PATH_DEFERRED)
		return launch_is_missing(WORKER_DROPS) || launch_is_missing(WORKER_RECLAIMER);
	return path == PATH_DATABASE && launch_is_missing(WORKER_DATABASES);
}

static const char *
show_paths_without_worker(void)
{
	return list_paths(lacks_worker, ",");
}

/* Called once, while the library is being preloaded. */
void
deferred_define_settings(void)
{
	paths_define_list("fastdrop.paths_without_worker",
					  "Shows the active paths that could not get a background worker.",
					  show_paths_without_worker);
}

/* Reserve the shared memory of this folder. */
void
deferred_shmem_request(void)
{
	launch_shmem_request();
	queue_shmem_request();
	backlog_shmem_request();
	databases_shmem_request();
}

/* Find or set up the shared memory of this folder, under AddinShmemInitLock. */
void
deferred_shmem_init(void)
{
	launch_shmem_init();
	queue_shmem_init();
	backlog_shmem_init();
	databases_shmem_init();
}

/* Register the workers that the settings call for, while the library is being preloaded. */
void
deferred_install(void)
{
	launch_at_startup();
}

/* The worker that takes drops, or in recovery the only one there is.  0 if it is not running. */
int
deferred_worker_pid(void)
{
	return launch_pid(RecoveryInProgress() ? WORKER_RECLAIMER : WORKER_DROPS);
}
