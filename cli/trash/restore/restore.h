/*
 * restore.h
 *		Bringing relations back from the trash of one database.
 */
#ifndef TRASH_RESTORE_H
#define TRASH_RESTORE_H

#include "plan/item.h"
#include "trash/select.h"

/* A CHECK constraint that spares an attach from reading a table, and goes with the attach. */
#define PROOF "fastdrop_restoring"

#define SQLSTATE_CHECK_VIOLATION "23514"

typedef struct RestoreSettings
{
	Settings common;
	Selection selection;
	const char *into; /* a bare name, or NULL */
	int batch_size;
	int retry_time_ms;
} RestoreSettings;

/* Why an entry is brought back. */
typedef enum Origin
{
	ORIGIN_NONE,
	ORIGIN_CHOSEN,
	ORIGIN_NEEDED,
	ORIGIN_CASCADE /* a view that went along with one that comes back */
} Origin;

/* What becomes of an entry. */
typedef struct Fate
{
	Origin origin;
	Status status;		/* STATUS_DROPPED stands for "restored" */
	const char *reason; /* a word of the JSON format, if it stays or lacks a tie */
	const char *detail;
	const char *schema;	  /* where it goes, or has gone */
	const char *new_name; /* qualified */
} Fate;

typedef enum MendState
{
	MEND_WAITING,
	MEND_DONE,
	MEND_VIOLATED, /* rows are against it, which attaching another partition may change */
	MEND_FAILED,   /* it stays in the record, for a later run */
	MEND_HOPELESS  /* it is struck out */
} MendState;

/* What becomes of a tie. */
typedef struct Mend
{
	MendState state;
	const char *table; /* its ends, by the names that they will have */
	const char *other;
	const Entry *ends[2]; /* the same as entries; NULL for one that is not in the trash */
	const char *problem;
	const char *litter;	  /* a default partition that has been left with a CHECK of ours */
	const Entry *awaited; /* a partition, not yet back, that may hold the rows that a key misses */
	uint32 attempts;
	uint32 failures;	/* that no lock or row explains */
	uint32 violated_at; /* Restore.attaches at the time */
	bool half_made;		/* a key of a partitioned table exists only on its partitions */
} Mend;

typedef struct Restore
{
	const RestoreSettings *settings;
	Database *database;
	Trash trash;
	Fate *fates;		 /* for each entry */
	Mend *mends;		 /* for each tie */
	uint32 older_copies; /* that the patterns match, and that stay */
	bool flawed;		 /* a record was damaged, another role's, or could not be updated */

	uint32 settled; /* entries and ties; guarded by the jobs' mutex */
	uint32 attaches;
} Restore;

static inline Fate *
fate_of(const Restore *restore, const Entry *entry)
{
	return &restore->fates[entry - restore->trash.entries];
}

static inline bool
is_coming(const Fate *fate)
{
	return fate->origin != ORIGIN_NONE && fate->status == STATUS_PLANNED;
}

/* plan.c */
extern void restore_plan(Restore *restore, PGconn *conn);
extern const char *origin_word(Origin origin);
extern void fate_stop(Fate *fate, const char *reason, const char *detail);

/* run.c */
extern void restore_run(Restore *restore);

/* move.c; returns the server's error, or NULL */
extern PGresult *move_out(const Restore *restore, PGconn *conn, const uint32 *positions,
						  uint32 count, Vector *moved);

/* mend.c; the same */
extern PGresult *mend_tie(PGconn *conn, const Bin *bin, const Tie *tie, Mend *mend);

/* proof.c; the same */
extern bool can_prove(const Tie *tie);
extern PGresult *propose_proof(PGconn *conn, const Bin *bin, const Tie *tie, const Mend *mend,
							   const char *rest);

/* author.c; the same */
extern void append_for_author(PQExpBuffer script, PGconn *conn, const Bin *bin, const char *sql);
extern PGresult *run_for_author(PGconn *conn, const Bin *bin, const char *sql);

#endif /* TRASH_RESTORE_H */
