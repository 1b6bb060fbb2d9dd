/*
 * trim.h
 *		The tables of the "trim" command, and what became of each.
 */
#ifndef TRIM_H
#define TRIM_H

#include "util/databases.h"

typedef enum TrimStatus
{
	TRIM_PLANNED,
	TRIM_TRIMMED,
	TRIM_UNCHANGED,
	TRIM_ABSENT,
	TRIM_STOPPED, /* this and the following leave work undone */
	TRIM_SKIPPED,
	TRIM_FAILED,
	NUM_TRIM_STATUSES
} TrimStatus;

typedef struct TrimTable
{
	const Database *database;
	Oid oid;
	char *name;
	TrimStatus status;
	const char *reason;
	char *detail;
	int64 bytes_before; /* -1 unless the server reported on it */
	int64 bytes_after;
	int64 bytes_to_free; /* -1 unless a dry run measured it */
	char *explanation;	 /* of why there is nothing to give back, or no measurement */
	int64 steps;
	double lock_ms;
	double longest_lock_ms;
} TrimTable;

/* One database's share of the tables. */
typedef struct TrimTask
{
	uint32 first;
	uint32 end;
	int64 block_size;
	bool can_preview;
	bool may_watch; /* the role may read fastdrop.progress */
} TrimTask;

typedef struct TrimWork
{
	DatabaseList databases;
	TrimTable *tables;
	uint32 count;
	uint32 capacity;
	bool all_can_preview;

	/* Under the jobs' mutex. */
	uint32 done;
	int64 bytes_freed;
	int64 bytes_to_free;
} TrimWork;

/* Part of the JSON format. */
static inline const char *
trim_status_name(TrimStatus status)
{
	static const char *const names[NUM_TRIM_STATUSES] = {
		"planned", "trimmed", "unchanged", "absent", "stopped", "skipped", "failed"};

	return names[status];
}

static inline int64
bytes_freed_from(const TrimTable *table)
{
	return Max(table->bytes_before - table->bytes_after, 0);
}

/* work.c */
extern void trim_in_database(TrimWork *work, Database *database, const TrimTask *task);

/* report.c */
extern bool trim_report(TrimWork *work, double seconds);

#endif /* TRIM_H */
