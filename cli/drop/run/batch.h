/*
 * batch.h
 *		The groups that one job tries to drop in one transaction.
 */
#ifndef BATCH_H
#define BATCH_H

#include "drop/plan/plan.h"

typedef enum Outcome
{
	OUTCOME_COMMITTED,
	OUTCOME_STALE,		/* some items were not as planned, and have been dealt with */
	OUTCOME_BUSY,		/* a lock was not granted */
	OUTCOME_LOCKS_FULL, /* the server's lock table is full */
	OUTCOME_REFUSED,	/* any other failure; see Batch.reason */
	OUTCOME_STOPPED		/* the program is ending */
} Outcome;

typedef struct Address
{
	Oid catalog;
	Oid oid;
	int column;
} Address;

typedef struct Batch
{
	PGconn *conn;
	uint32 job;

	/* Set by schedule.c. */
	Vector groups;
	Vector claims;	   /* nodes that it will delete or lock */
	Vector claim_ends; /* for each group, where its claims end */
	uint32 locks;
	uint32 targets;
	bool patient;	/* it waits for its own tables, not just for bystanders */
	bool intrusive; /* it locks a table that is not to be dropped */

	/* Set by batch.c. */
	Vector deleted; /* nodes */
	Vector busy;	/* sorted nodes that others have locked */
	double held_ms; /* from the first lock to the end */
	bool in_doubt;	/* the connection was lost during COMMIT */
	Reason reason;
	char *message;
} Batch;

/* A claim is a node, and a low bit that is set if the batch already had it as a survivor. */
static inline NodeId
claimed_node(const Batch *batch, uint32 position)
{
	return batch->claims.values[position] / 2;
}

static inline bool
claim_is_repeat(const Batch *batch, uint32 position)
{
	return batch->claims.values[position] % 2 != 0;
}

/* schedule.c */
extern void schedule_run(void);

/* claim.c; call with the jobs' mutex held */
extern bool claim_group(Batch *batch, GroupId group);
extern void release_claims(Batch *batch, uint32 keep);
extern bool node_is_gone(NodeId node);

/* batch.c, verify.c; call without it */
extern Outcome batch_run(Batch *batch);
extern PGresult *verify_names(Batch *batch, bool *stale);
extern PGresult *verify_deletions(Batch *batch, Address *stranger);
extern void find_busy_nodes(Batch *batch);

#endif /* BATCH_H */
