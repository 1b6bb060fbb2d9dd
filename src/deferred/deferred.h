/*
 * deferred.h
 *		What start-up needs of deferred drops.
 */
#ifndef FASTDROP_DEFERRED_DEFERRED_H
#define FASTDROP_DEFERRED_DEFERRED_H

extern void deferred_shmem_request(void);
extern void deferred_shmem_init(void);
extern void deferred_install(void);
extern int deferred_worker_pid(void);

#endif /* FASTDROP_DEFERRED_DEFERRED_H */
