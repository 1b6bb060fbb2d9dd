/*
 * run.h
 *		Carrying out a plan.  cli/README.md explains the words.
 */
#ifndef RUN_H
#define RUN_H

#include "cli.h"
#include "plan/item.h"
#include "util/walk.h"

typedef struct Action Action;

typedef enum Phase
{
	PHASE_WAITING,
	PHASE_RUNNING,
	PHASE_ASIDE, /* until the next round */
	PHASE_DONE
} Phase;

typedef struct GroupState
{
	uint32 limit;		 /* the most groups in a batch with it, or 0 */
	ItemId blocker;		 /* whose lock it did not get */
	uint32 refused_at;	 /* Run.commits, when it last came too early */
	const char *refusal; /* what was said then; NULL if that was not its last failure */
	uint8 phase;
	uint8 job;
	uint8 reason;	/* why it was last set aside, unless for another group's sake */
	bool waits;		/* for its own tables, and so has a batch to itself */
	bool if_exists; /* its DROP has failed to find a table that was there before */
} GroupState;

/* Who had the lock on a table when we last failed to get it. */
typedef struct Holder
{
	int pid;		   /* 0 for a prepared transaction */
	char *application; /* may be empty */
	char *transaction; /* its virtual ID; NULL if we know of no holder */
	bool changed;	   /* the time before, it was another transaction */
} Holder;

/* What we have learned about locking a table, most often one that batches do not drop. */
typedef struct Bystander
{
	double rest_until;	  /* it is not to be locked before then */
	uint32 busy_round;	  /* the last round in which we failed to lock it */
	uint32 stalled_round; /* the last in which a concurrent step gave up on it */
	uint32 refusal;		  /* Run.refusals when it last refused a lock, or 0 */
	Holder holder;
	bool contended; /* detach its partitions, and do not queue for it */
} Bystander;

/* Which job has a node, and for what. */
typedef struct Hold
{
	uint8 job;		/* 0 for none */
	bool surviving; /* it only locks it */
} Hold;

/* The jobs' mutex guards all of this, and the plan. */
typedef struct Run
{
	Plan *plan;
	const Action *action;
	const Settings *settings;
	GroupState *groups;
	Bystander *bystanders; /* for each item */
	Hold *holds;		   /* for each node */
	Walk item_walk;

	GroupId first_waiting;
	uint32 total_targets;
	uint32 running_batches;
	uint32 running_locks;
	uint32 intrusive_limit; /* the most targets in an intrusive batch */
	uint32 commits;			/* of batches that dropped something */
	uint32 refusals;		/* of locks */
	uint32 round;
	double round_starts;
	double pause_ms; /* before the next round */
	double last_success;
	bool has_turn; /* see turn.c; no batch starts before */
	bool finished;
} Run;

#define FIRST_PAUSE_MS 200

/* The catalog and the OID of what a row of pg_locks is about. */
#define SQL_LOCKED_OBJECT " coalesce(classid, 'pg_class'::regclass), coalesce(objid, relation) "

typedef struct Claim
{
	NodeId node;
	bool upgrade; /* the batch already had it, as one that survives */
} Claim;

typedef enum Outcome
{
	OUTCOME_COMMITTED,
	OUTCOME_DETACHED,	/* the partition is ready for its DROP */
	OUTCOME_STALE,		/* some items were not as planned, and have been dealt with */
	OUTCOME_BUSY,		/* a lock was not granted */
	OUTCOME_LOCKS_FULL, /* the server's lock table is full */
	OUTCOME_TOO_EARLY,	/* refused, but other drops may remove the cause */
	OUTCOME_VANISHED,	/* a DROP did not find a table that an earlier one took along */
	OUTCOME_REFUSED,	/* any other failure; see Batch.reason */
	OUTCOME_STOPPED		/* the program is ending */
} Outcome;

typedef struct Address
{
	Oid catalog;
	Oid oid;
	int column;
} Address;

/* The groups that one job tries to drop in one transaction, or one concurrent step. */
typedef struct Batch
{
	Run *run;
	Plan *plan;
	PGconn *conn;
	PGconn *watcher; /* see watch.c; NULL until needed */
	uint32 job;
	int deadlock_ms;	 /* deadlock_timeout, as other sessions presumably have it */
	int own_deadlock_ms; /* ours, which is shorter if we may set it */

	/* Set by schedule.c. */
	Vector groups;
	Claim *claims; /* what it will delete or lock */
	uint32 claim_count;
	uint32 claim_capacity;
	Vector claim_ends; /* for each group, where its claims end */
	Item *concurrent;  /* the partition to detach, or index to drop, in place of a transaction */
	uint32 locks;
	uint32 targets;
	uint32 commits_before; /* Run.commits when it was filled */
	bool waits;			   /* for its own tables, not just for bystanders */
	bool if_exists;
	bool intrusive; /* it locks a table that is not to be dropped */

	/* Set while it runs. */
	Vector deleted;	   /* sorted nodes */
	Vector busy;	   /* sorted nodes that others have locked */
	Address unplanned; /* something that it should not have deleted, or zeroes */
	int64 xid;		   /* with its epoch; 0 if not known */
	double held_ms;	   /* from the first lock to the end */
	bool unnoticed;	   /* just before its commit, nobody was waiting for a table */
	bool stale;		   /* the plan had to be corrected, so it must not go on */
	bool in_doubt;	   /* the connection was lost during COMMIT */
	Reason reason;
	char *message;
} Batch;

/* A table that an attempt locks by a statement of its own, since others may be using it. */
typedef struct TableLock
{
	const Item *item;
	uint32 refusal; /* as in Bystander */
	int depth;		/* below its topmost parent */
	int wait_ms;	/* the longest that we may queue for it */
} TableLock;

/* Those tables, in the order of their statements. */
typedef struct LockOrder
{
	TableLock *locks;
	uint32 count;
	uint32 capacity;
} LockOrder;

/* The server's clock, in milliseconds. */
#define SQL_CLOCK " pg_catalog.date_part('epoch', pg_catalog.clock_timestamp()) * 1000 "

/* The node is one that the batch is to delete. */
static inline bool
batch_deletes(const Batch *batch, NodeId node)
{
	return batch->run->holds[node].job == batch->job && !batch->run->holds[node].surviving;
}

/* options.c; it fills a PlanSettings */
extern const OptionGroup run_options;

/* schedule.c */
extern void run_plan(Plan *plan, const Action *action);

/* outcome.c; call with the jobs' mutex held */
extern void finish_batch(Batch *batch, Outcome outcome);
extern void set_aside(Run *run, GroupId group, Reason reason, ItemId blocker);
extern void settle_remaining(const Run *run);

/* claim.c; the same */
extern bool claim_group(Batch *batch, GroupId group);
extern bool claim_for_detach(Batch *batch, const Item *partition);
extern void release_claims(Batch *batch, uint32 keep);

/* locks.c; the same */
extern void script_locks(const Batch *batch, bool brief_waits, LockOrder *order, PQExpBuffer sql);
extern void note_refusal(Run *run, ItemId table);

/* busy.c; the same */
extern void stop_busy_group(const Run *run, GroupId group);

/* verify.c; the same */
extern void script_names(const Batch *batch, PQExpBuffer sql);

/* batch.c; call this and all below without the mutex */
extern Outcome batch_run(Batch *batch);
extern Outcome batch_conclude(Batch *batch, PGresult *error);

/* concurrent.c */
extern Outcome concurrent_run(Batch *batch);

/* watch.c */
extern PGresult *run_watched(Batch *batch, const char *sql, bool entangled, bool *yielded);

/* locks.c */
extern void read_deadlock_timeouts(Batch *batch);
extern int brief_wait_ms(const Batch *batch);

/* turn.c */
extern void take_turn(const Run *run, PGconn *conn);

/* busy.c */
extern void find_busy_nodes(Batch *batch);

/* referrers.c */
extern PGresult *verify_no_referrers(Batch *batch);

/* verify.c */
extern void check_names(Batch *batch, const PGresult *result);
extern PGresult *verify_names(Batch *batch);
extern PGresult *verify_dependents(Batch *batch, Oid table);
extern void note_unplanned(Batch *batch, Address object);

#endif /* RUN_H */
