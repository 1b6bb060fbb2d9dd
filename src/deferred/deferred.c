/*
 * deferred.c
 *		What start-up needs of deferred drops.
 */
#include "postgres.h"

#include "deferred/deferred.h"
#include "deferred/launch.h"
#include "deferred/queue.h"

void
deferred_shmem_request(void)
{
	launch_shmem_request();
	queue_shmem_request();
}

void
deferred_shmem_init(void)
{
	launch_shmem_init();
	queue_shmem_init();
}

void
deferred_install(void)
{
	launch_at_startup();
}

/* 0 if the worker is not running. */
int
deferred_worker_pid(void)
{
	return launch_pid(WORKER_DROPS);
}
