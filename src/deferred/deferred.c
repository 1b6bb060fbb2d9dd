/*
 * deferred.c
 *		What start-up needs of deferred drops.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/shmem.h"

#include "deferred/deferred.h"
#include "deferred/queue.h"

void
deferred_shmem_request(void)
{
	RequestAddinShmemSpace(queue_shmem_size());
	queue_shmem_request();
}

void
deferred_shmem_init(void)
{
	queue_shmem_init();
}

void
deferred_install(void)
{
	worker_register_at_startup();
}

/* 0 if the worker is not running. */
int
deferred_worker_pid(void)
{
	return queue_worker_pid();
}
