/*
 * plan.h
 *		What "drop" means to remove, in which order, and what became of it.
 */
#ifndef PLAN_H
#define PLAN_H

#include "choose/choose.h"
#include "drop/plan/graph.h"

/* Positions in the arrays below.  Position 0 is unused and means "none". */
typedef uint32 ItemId;
typedef uint32 LinkId;
typedef uint32 GroupId;

/* Why an object is in the plan.  Those up to ROLE_SCHEMA are named in a DROP: the targets. */
typedef enum Role
{
	ROLE_CHOSEN,
	ROLE_PARTITION, /* not chosen, but its parent goes */
	ROLE_HEIR,		/* the same for inheritance, under --cascade */
	ROLE_SCHEMA,	/* a schema or its content, under --drop-schema */
	ROLE_VICTIM,	/* removed by CASCADE */
	ROLE_BYSTANDER	/* stays, but is locked or mentioned */
} Role;

typedef enum Status
{
	STATUS_PLANNED,
	STATUS_DROPPED,
	STATUS_ABSENT, /* someone else dropped it first */
	STATUS_SPARED, /* a victim that no drop has reached */
	STATUS_SKIPPED,
	STATUS_FAILED
} Status;

#define STATUS_COUNT (STATUS_FAILED + 1)

typedef enum Reason
{
	REASON_NONE,
	REASON_DEPENDENT,
	REASON_EXTENSION,
	REASON_EXCLUDED,
	REASON_PERMISSION,
	REASON_HELD,
	REASON_BUSY,
	REASON_RENAMED,
	REASON_REPLACED,
	REASON_CHANGED,
	REASON_TOO_MANY_LOCKS,
	REASON_ERROR,
	REASON_INTERRUPTED,
	REASON_CONNECTION_LOST
} Reason;

typedef struct Item
{
	const char *type; /* as pg_identify_object() has them */
	const char *name;
	const char *detail; /* on the reason, where "cause" cannot say it */
	int64 parents;		/* see SQL_PARENTS */
	int64 bytes;		/* -1 unless measured */
	double rest_until;	/* as a bystander, it is not to be locked before then */
	NodeId node;
	ItemId cause; /* the object that the reason refers to */
	LinkId first_before;
	LinkId first_after;
	GroupId group;
	uint32 locks;	   /* that dropping it takes */
	uint32 busy_round; /* the last round in which we failed to lock it */
	uint8 role;
	uint8 status;
	uint8 reason;
	bool lockable; /* LOCK TABLE works on it */
	bool cascades; /* its DROP needs CASCADE */
	bool stale;	   /* it has been found to differ from the preview */
	bool holds_partitions;
} Item;

/* In the order in which order.c gives them up to make a group smaller. */
typedef enum LinkKind
{
	LINK_FAMILY,	 /* a parent before the child that goes only for its sake */
	LINK_CONSTRAINT, /* a table before one that its foreign key refers to */
	LINK_DEPENDENT	 /* any other dependent before what it depends on */
} LinkKind;

/* Target "after" goes no sooner than target "before", and stays if that stays. */
typedef struct Link
{
	ItemId before;
	ItemId after;
	LinkId next_before; /* with the same "after" */
	LinkId next_after;	/* with the same "before" */
	uint8 kind;
	bool cut; /* no longer decides the order */
} Link;

/* Targets that must go in one transaction.  A group follows those that it waits for. */
typedef struct Group
{
	uint32 first; /* in Plan.members */
	uint32 count;
	uint32 locks;
} Group;

typedef struct Plan
{
	Item *items;
	uint32 item_count;
	Link *links;
	uint32 link_count;
	Group *groups;
	uint32 group_count;
	Vector members;

	uint32 targets_left; /* still STATUS_PLANNED */
	uint32 free_locks;	 /* in the server's lock table */
	uint32 batch_locks;	 /* the share of one transaction */
	uint32 transactions; /* committed */
} Plan;

extern Plan plan;

/* Changes when a relation is attached, detached, or gains or loses a parent. */
#define SQL_PARENTS(oid)                                                                           \
	" (SELECT coalesce(sum(inhparent::int8), 0) FROM pg_inherits WHERE inhrelid = " oid ") "

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument declares a variable */
#define foreach_item(item)                                                                         \
	for (Item *item = plan.items + 1; item < plan.items + plan.item_count; item++)

#define foreach_member(item, group)                                                                \
	for (uint32 item##_at = 0; item##_at < plan.groups[group].count; item##_at++)                  \
		for (Item *item = member_of(group, item##_at); item != NULL; item = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline Item *
member_of(GroupId group, uint32 position)
{
	return &plan.items[plan.members.values[plan.groups[group].first + position]];
}

static inline bool
is_target(const Item *item)
{
	return item->role <= ROLE_SCHEMA;
}

static inline bool
is_planned_target(const Item *item)
{
	return is_target(item) && item->status == STATUS_PLANNED;
}

/* The item that a node is, or NULL. */
static inline Item *
node_item(NodeId node)
{
	Item *item = &plan.items[nodes[node].item];

	return node != 0 && item->node == node ? item : NULL;
}

/* item.c */
extern ItemId item_add(NodeId node, Role role);
extern void item_link(ItemId before, ItemId after, LinkKind kind);
extern void item_settle(Item *item, Status status);
extern void item_stop(Item *item, Reason reason, ItemId cause, const char *detail);

/* describe.c */
extern void describe_items(PGconn *conn);
extern void measure_items(void);
extern const char *drop_keyword(const Item *item);

/* plan.c, order.c */
extern void plan_build(PGconn *conn, const Choice *choice);
extern void plan_order(PGconn *conn);

/* report.c */
extern void report_preview(void);
extern bool report_result(double seconds);

#endif /* PLAN_H */
