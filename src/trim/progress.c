/*
 * progress.c
 *		What each session's trim is doing, and the function behind fastdrop.progress.
 *
 * Each backend writes only its own slot, whole, under the slot's spinlock.
 */
#include "postgres.h"

#include "funcapi.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "compat/files.h"
#include "settings.h"
#include "trim/internal.h"

typedef struct ProgressEntry
{
	int pid;
	Oid database;
	TrimProgress progress;
} ProgressEntry;

typedef struct ProgressSlot
{
	slock_t mutex;
	ProgressEntry entry;
} ProgressSlot;

static const char *const phase_names[] = {
	[PHASE_SCANNING] = "scanning",
	[PHASE_WAITING] = "waiting for lock",
	[PHASE_TRUNCATING] = "truncating",
};

static ProgressSlot *slots = NULL;

PG_FUNCTION_INFO_V1(fastdrop_get_progress);

/* The shared memory that progress_shmem_init() will ask for. */
Size
progress_shmem_size(void)
{
	return mul_size(MaxBackends, sizeof(ProgressSlot));
}

/* Create the backends' slots in shared memory, or attach to them. */
void
progress_shmem_init(void)
{
	bool found;

	slots = ShmemInitStruct("pg_fastdrop progress", progress_shmem_size(), &found);
	if (found)
		return;
	memset(slots, 0, progress_shmem_size());
	for (int i = 0; i < MaxBackends; i++)
		SpinLockInit(&slots[i].mutex);
}

/* Show this session's trim in fastdrop.progress. */
void
progress_publish(const TrimProgress *progress)
{
	ProgressSlot *slot = &slots[MyBackendIndex()];

	SpinLockAcquire(&slot->mutex);
	slot->entry = (ProgressEntry){MyProcPid, MyDatabaseId, *progress};
	SpinLockRelease(&slot->mutex);
}

/* Take this session out of fastdrop.progress. */
void
progress_clear(void)
{
	progress_publish(&(TrimProgress){.relid = InvalidOid});
}

static void
put_progress_row(ReturnSetInfo *result, const ProgressEntry *entry)
{
	Datum values[] = {
		Int32GetDatum(entry->pid),
		ObjectIdGetDatum(entry->database),
		ObjectIdGetDatum(entry->progress.relid),
		CStringGetTextDatum(phase_names[entry->progress.phase]),
		Int64GetDatum(entry->progress.pages_total),
		Int64GetDatum(entry->progress.pages_scanned),
		Int64GetDatum(entry->progress.pages_trimmed),
		Int32GetDatum(entry->progress.steps),
	};
	bool nulls[lengthof(values)] = {false};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* The rows of fastdrop.progress: one for each session that is trimming. */
Datum
fastdrop_get_progress(PG_FUNCTION_ARGS)
{
	require_preloaded();
	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < MaxBackends; i++)
	{
		ProgressEntry entry;

		SpinLockAcquire(&slots[i].mutex);
		entry = slots[i].entry;
		SpinLockRelease(&slots[i].mutex);
		if (OidIsValid(entry.progress.relid))
			put_progress_row((ReturnSetInfo *) fcinfo->resultinfo, &entry);
	}
	PG_RETURN_VOID();
}
