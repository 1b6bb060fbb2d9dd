/*
 * trim.h
 *		Finding a heap's empty tail and giving it back in short steps.
 */
#ifndef FASTDROP_TRIM_H
#define FASTDROP_TRIM_H

#include "catalog/pg_class.h"
#include "nodes/parsenodes.h"
#include "storage/block.h"
#include "utils/relcache.h"

#include "compat/files.h"
#include "compat/vacuum.h"
#include "paths.h"

/* trim.c */

typedef struct TrimOptions
{
	FastPath path; /* whose counters get the work */

	/* Does the trim end a vacuum?  Then it keeps to VACUUM's thresholds and cost balance. */
	bool in_vacuum;
	BlockNumber skipped_to; /* what skips_forecast() said before that vacuum, or 0 */
} TrimOptions;

typedef struct TrimResult
{
	BlockNumber pages_before;
	BlockNumber pages_after;
	BlockNumber empty_pages; /* as the first pass found them */
	int steps;
	double lock_time; /* milliseconds */
	double longest_lock_time;
	const char *stop_reason; /* NULL unless the cutting ended early */
	bool locked_out;		 /* did it because we could not get the lock? */
} TrimResult;

extern void trim_heap(Relation rel, const TrimOptions *options, TrimResult *result);
extern int trim_errdetail_locks(const TrimResult *result);

/* call.c */

extern bool trim_procedure_is_running(void);

/* targets.c */

typedef struct Target
{
	Oid relid;
	Oid toast;
	NameData name;
	char relkind;
	bool permitted;		 /* may the current user vacuum it? */
	bool other_temp;	 /* is it another session's temporary table? */
	bool foreign_am;	 /* has it storage that is not a plain heap? */
	int32 visible_pages; /* as last counted */
	TransactionId frozen_xid;
	MultiXactId min_multixact;
} Target;

extern bool target_describe(Oid relid, Target *target);
extern List *targets_of_vacuum(const VacuumStmt *stmt);

/* skips.c */

/* A vacuum reads a shorter run of pages than this even if it need not. */
#define SHORTEST_SKIP 32

/* Which pages a vacuum need not read. */
typedef enum Skipping
{
	SKIP_NOTHING,
	SKIP_FROZEN,
	SKIP_VISIBLE
} Skipping;

extern BlockNumber skips_forecast(Relation rel, Skipping skipping);

/* locks.c */

extern List *locks_held_for_vacuum(void);

/* explain.c */

extern const char *explain_no_tail(Relation rel);

/* progress.c */

extern Size progress_shmem_size(void);
extern void progress_shmem_init(void);

/* replay.c */

extern void trim_redo_storage(XLogReaderState *record, RedoFunction server_redo);

#endif /* FASTDROP_TRIM_H */
