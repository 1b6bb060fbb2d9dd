/*
 * plan.h
 *		Making a plan.
 */
#ifndef PLAN_H
#define PLAN_H

#include "choose/choose.h"
#include "plan/item.h"

/*
 * Sees a plan whose items have their names, in the snapshot of the choice, and may keep
 * targets with item_stop().  No item is ROLE_CASCADED yet: Plan.cascades lists them.
 */
typedef void (*PlanReview)(Plan *plan, PGconn *conn);

/* plan.c, which calls the others, up to order.c */
extern void plan_build(Plan *plan, PGconn *conn, const Choice *choice, const PlanSettings *settings,
					   PlanReview review);

/* targets.c */
extern void add_targets(Plan *plan, const Choice *choice);
extern NodeId find_protector(const Graph *graph, NodeId node);

/* describe.c */
extern void describe_items(Plan *plan, PGconn *conn);

/* partman.c */
extern void respect_partman(Plan *plan, PGconn *conn);

/* cautions.c */
extern void find_cautions(Plan *plan, PGconn *conn);

/* order.c */
extern void plan_order(Plan *plan, PGconn *conn);

/* measure.c */
extern void measure_items(Plan *plan, bool exactly);

#endif /* PLAN_H */
