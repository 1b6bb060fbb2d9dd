/*
 * item.h
 *		What a command means to remove from one database, in which order, and what
 *		became of it.  cli/README.md explains the words.
 */
#ifndef ITEM_H
#define ITEM_H

#include "choose/choose.h"
#include "plan/graph.h"
#include "plan/settings.h"

/* Positions in the arrays of a Plan.  Position 0 is unused and means "none". */
typedef uint32 ItemId;
typedef uint32 LinkId;
typedef uint32 GroupId;

/* Why an object is in the plan.  Those up to ROLE_SCHEMA are ours to drop: the targets. */
typedef enum Role
{
	ROLE_CHOSEN,
	ROLE_PARTITION, /* not chosen, but its parent goes */
	ROLE_CHILD,		/* the same for inheritance, under --cascade */
	ROLE_SCHEMA,	/* a schema or its content, under --drop-schema */
	ROLE_PART,		/* chosen, but a part of a target, whose fate it shares */
	ROLE_CASCADED,	/* removed by the CASCADE of a target */
	ROLE_BYSTANDER	/* stays, but is locked or mentioned */
} Role;

typedef enum Status
{
	STATUS_PLANNED,
	STATUS_DROPPED,
	STATUS_ABSENT, /* someone else dropped it first */
	STATUS_SPARED, /* no CASCADE has reached it */
	STATUS_SKIPPED,
	STATUS_FAILED
} Status;

#define STATUS_COUNT (STATUS_FAILED + 1)

typedef enum Reason
{
	REASON_NONE,
	REASON_DEPENDENT,
	REASON_REQUIRED,
	REASON_REFERENCED,
	REASON_EXTENSION,
	REASON_EXCLUDED,
	REASON_PERMISSION,
	REASON_IRREVERSIBLE, /* it could not come back from the trash */
	REASON_MANAGED,		 /* pg_partman needs it */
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

/* Something that may break if an item goes, though the server allows that. */
typedef struct Caution
{
	const char *code; /* part of the JSON format */
	const char *text; /* said of the item */
	bool routine;	  /* a job that runs every night may meet it every time */
	struct Caution *next;
} Caution;

/* An object that the plan has something to say about. */
typedef struct Item
{
	const char *type; /* as pg_identify_object() has them */
	const char *name;
	const char *detail; /* on the reason, where "cause" cannot say it */
	const char *mend;	/* a statement for the transaction that drops it, or NULL */
	Caution *cautions;
	int64 parents; /* see SQL_PARENTS */
	int64 bytes;   /* -1 unless measured */
	NodeId node;
	ItemId cause;	  /* the object that the reason refers to */
	ItemId next_part; /* chains a target and its ROLE_PART items */
	LinkId first_before;
	LinkId first_after;
	GroupId group;
	uint32 locks;	  /* that dropping it takes */
	int blocking_pid; /* for REASON_BUSY, a process that has the lock; 0 if not known */
	uint8 role;
	uint8 status;
	uint8 reason;
	char relkind;			   /* 0 unless it is a relation */
	bool owned : 1;			   /* we may alter it */
	bool lockable : 1;		   /* LOCK TABLE works on it */
	bool cascades : 1;		   /* its DROP needs CASCADE */
	bool stale : 1;			   /* it has been found to differ from the preview */
	bool holds_partitions : 1; /* it stays, and has been made to keep them */
	bool invalidated : 1;	   /* an index that we have begun to drop concurrently */

	/* For partitions and their parents; see detach.c. */
	bool has_default : 1;
	bool loses_partitions : 1; /* it stays, and we may detach one of its partitions */
	bool no_concurrency : 1;   /* a concurrent step on it could not be started */
	bool detach_pending : 1;
	bool altered : 1;	   /* a detach during this run may have given it constraints */
	bool detached : 1;	   /* during this run, itself or with a parent */
	Oid pending_partition; /* the one whose detach from it is pending */
	Oid unchecked_parent;  /* that it left by a concurrent detach; see run/referrers.c */
	ItemId former_parent;
	ItemId referenced_by; /* a foreign key to a parent that stays */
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

/* Under --cascade, "target" would take item "taken" along. */
typedef struct Cascade
{
	ItemId target;
	ItemId taken;
} Cascade;

typedef struct Plan
{
	Database *database;
	const Choice *choice;
	const PlanSettings *settings;
	void *action_data; /* the action's own, from its review on */

	Graph graph;
	Item *items;
	uint32 item_count;
	uint32 item_capacity;
	Link *links;
	uint32 link_count;
	uint32 link_capacity;
	Cascade *cascades;
	uint32 cascade_count;
	uint32 cascade_capacity;
	Group *groups;
	uint32 group_count;
	Vector members;

	uint32 targets_left; /* still STATUS_PLANNED */
	uint32 free_locks;	 /* in the server's lock table */
	uint32 batch_locks;	 /* the share of one transaction */
	uint32 transactions; /* committed */

	/* Why even an idle parent counts as busy, or NULL; see detach.c. */
	const char *why_always_detach;
} Plan;

/*
 * A subquery of one row that changes when a relation is attached or detached,
 * begins to be detached, gets other bounds, or gains or loses a parent.
 */
#define SQL_PARENTS(oid)                                                                                                      \
	" (SELECT coalesce(sum(inhparent::int8 + coalesce(hashtext(relpartbound::text COLLATE \"C\") & 2147483647, 0))::int8, 0)" \
	" AS parents, coalesce(bool_or(inhdetachpending), false) AS pending"                                                      \
	" FROM pg_inherits JOIN pg_class heir ON heir.oid = inhrelid WHERE inhrelid = " oid ") "

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument declares a variable */
#define foreach_item(item, plan)                                                                   \
	for (Item *item = (plan)->items + 1; item < (plan)->items + (plan)->item_count; item++)

#define foreach_member(item, plan, group)                                                          \
	for (uint32 item##_at = 0; item##_at < (plan)->groups[group].count; item##_at++)               \
		for (Item *item = member_of(plan, group, item##_at); item != NULL; item = NULL)

/* An item that stays breaks nothing. */
#define foreach_caution(caution, item)                                                             \
	for (const Caution *caution = (item)->status <= STATUS_DROPPED ? (item)->cautions : NULL;      \
		 caution != NULL; caution = caution->next)

/* The links to what an item must wait for. */
#define foreach_link_before(link, plan, item)                                                      \
	for (const Link *link = &(plan)->links[(item)->first_before]; link != (plan)->links;           \
		 link = &(plan)->links[link->next_before])
/* NOLINTEND(bugprone-macro-parentheses) */

static inline Item *
member_of(const Plan *plan, GroupId group, uint32 position)
{
	return &plan->items[plan->members.values[plan->groups[group].first + position]];
}

static inline ItemId
item_id(const Plan *plan, const Item *item)
{
	return item - plan->items;
}

static inline Oid
item_oid(const Plan *plan, const Item *item)
{
	return plan->graph.nodes[item->node].oid;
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

/* The item that answers for a node; item 0, a bystander, if none does. */
static inline Item *
node_home(const Plan *plan, NodeId node)
{
	return &plan->items[plan->graph.nodes[node].item];
}

/* The item that a node is, or NULL. */
static inline Item *
node_item(const Plan *plan, NodeId node)
{
	Item *item = node_home(plan, node);

	return node != 0 && item->node == node ? item : NULL;
}

extern void plan_init(Plan *plan, const Choice *choice, const PlanSettings *settings);
extern ItemId item_add(Plan *plan, NodeId node, Role role);
extern void item_add_part(Plan *plan, NodeId node);
extern void item_link(Plan *plan, ItemId before, ItemId after, LinkKind kind);
extern void item_caution(Item *item, const char *code, const char *text, bool routine);
extern void item_settle(Plan *plan, Item *item, Status status);
extern void item_stop(Plan *plan, Item *item, Reason reason, ItemId cause, const char *detail);
extern const char *item_origin(const Item *item);
extern const char *drop_keyword(const Item *item);

#endif /* ITEM_H */
