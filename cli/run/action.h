/*
 * action.h
 *		What a run does to the targets of a plan: its statements, its check and its words.
 *
 * The run decides what goes in which transaction, takes the locks, checks the
 * names, detaches busy partitions, retries and keeps the log.  An action only says
 * what happens between the locks and the commit.
 */
#ifndef ACTION_H
#define ACTION_H

#include "plan/plan.h"
#include "report/wording.h"
#include "run/run.h"

/* Functions that return a result return the server's error, or NULL. */
struct Action
{
	Wording words;

	/* An index that goes alone may go by DROP INDEX CONCURRENTLY, without write() and check(). */
	bool drops_indexes;

	/*
	 * write() detaches every partition from a parent that stays, not only those that need it.
	 * Like script_detaches(), it must turn row_security off for that.
	 */
	bool detaches;

	/* Optional.  Sees each plan before it is put in order, and vetoes with item_stop(). */
	PlanReview review;

	/*
	 * Optional.  Runs in the batch's transaction, before it locks anything, and so may
	 * take its time; again at each attempt.  It must leave no lock on a table of the application's.
	 */
	PGresult *(*prepare)(Batch *batch);

	/*
	 * Appends the statements of a batch, each with its semicolon, and the queries that
	 * check() needs.  All go to the server in one message, and run with the batch's
	 * tables locked.  If a name turns out to have changed, check() is not called and
	 * all is rolled back.  The jobs' mutex is held: do not query.
	 */
	void (*write)(const Batch *batch, PQExpBuffer sql);

	/*
	 * Decides whether to commit, from the results of those of write()'s statements that
	 * return rows.  Adds the nodes that went to Batch.deleted, or calls
	 * batch_accept_claims().  The batch is rolled back if a target is not among them,
	 * or if Batch.unplanned is set.  The application waits during any query made here.
	 */
	PGresult *(*check)(Batch *batch, PGresult *const *results, int count);
};

/* Our names are qualified, but those in the user's event triggers may not be.  Put DDL between. */
#define SQL_USER_PATH "SET LOCAL search_path TO DEFAULT;"
#define SQL_EMPTY_PATH "SET LOCAL search_path = '';"

/* drop.c */
extern const Action drop_action;

/* script.c: for write() */
extern void script_detaches(const Batch *batch, PQExpBuffer sql);
extern void script_literal(const Batch *batch, PQExpBuffer sql, const char *text);

/* script.c: for check() */
extern void batch_accept_claims(Batch *batch);

/* deletions.c: the check of a drop, and its queries */
extern void script_detach_products(const Batch *batch, PQExpBuffer sql);
extern void script_deletions(const Batch *batch, PQExpBuffer sql);
extern PGresult *check_deletions(Batch *batch, PGresult *const *results, int count);

#endif /* ACTION_H */
