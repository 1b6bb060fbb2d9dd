/*
 * progress.h
 *		What each session's trim is doing, for fastdrop.progress.
 */
#ifndef FASTDROP_PROGRESS_H
#define FASTDROP_PROGRESS_H

#include "storage/block.h"

typedef enum TrimPhase
{
	PHASE_SCANNING,
	PHASE_WAITING,
	PHASE_TRUNCATING
} TrimPhase;

typedef struct TrimProgress
{
	Oid relid; /* InvalidOid when the session is not trimming */
	TrimPhase phase;
	BlockNumber pages_total;
	BlockNumber pages_scanned;
	BlockNumber pages_trimmed;
	int steps;
} TrimProgress;

extern Size progress_shmem_size(void);
extern void progress_shmem_init(void);
extern void progress_publish(const TrimProgress *progress);
extern void progress_clear(void);

#endif /* FASTDROP_PROGRESS_H */
