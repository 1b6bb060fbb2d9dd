/*
 * drop_tables.h
 *		What the files of fastdrop.drop_tables() share.
 *
 * call.c reads the arguments and reports.  It calls order.c, which reads the
 * catalogs, and then batch.c, which drops what fate.c allows.  Only call.c is
 * entered from outside, through SQL.
 */
#ifndef DROP_TABLES_H
#define DROP_TABLES_H

#include "nodes/pg_list.h"

typedef enum TableFate
{
	FATE_OPEN,	  /* still to be tried, perhaps again */
	FATE_BATCHED, /* in the transaction that is under way */
	FATE_DROPPED,
	FATE_ABSENT, /* someone else dropped it */
	FATE_STAYS
} TableFate;

typedef struct ChosenTable
{
	/* As it was when it was chosen. */
	Oid relid;
	Oid parent;		  /* if it is a partition */
	char *bound;	  /* as stored, or empty */
	List *partitions; /* OIDs, at every level below it, sorted */
	char relkind;
	char *name; /* qualified and quoted */

	/* What dropping it takes. */
	List *after;	 /* chosen tables that must go before it, or with it */
	List *relations; /* OIDs of the tables and sequences that the server will lock */
	int locks;		 /* about how many entries of the lock table */
	char *obstacle;	 /* why we expect the server to refuse, or NULL */

	/* Whom its locks may keep waiting. */
	List *neighbours; /* the other chosen tables among its relations */
	bool intrusive;	  /* one of its relations is expected to stay */

	/* For the rule that a partitioned table that stays keeps its partitions. */
	struct ChosenTable *ancestor; /* the nearest chosen table above it, or NULL */
	bool is_ancestor;
	bool has_own_reason; /* to stay, as opposed to one that lies in a partition */
	List *holders;		 /* those of "after" that have nothing to do with its partitions */

	TableFate fate;
	const char *reason; /* why it has not gone: a word for programs */
	const char *detail; /* and a sentence for people */
} ChosenTable;

typedef struct DropPatience
{
	int lock_timeout_ms;
	int retry_time_ms;
} DropPatience;

/*
 * order.c.  A "group" is a list of the tables that can only go in
 * one statement: usually one table, or else a cycle of foreign keys.
 */
extern ChosenTable *chosen_table_describe(Oid relid);
extern bool chosen_table_is_permitted(Oid relid);
extern List *chosen_tables_order(List *tables);

/* fate.c */
extern void group_settle(List *group, TableFate fate, const char *reason, const char *detail);
extern void group_refuse(List *group, const char *detail, MemoryContext context);
extern bool group_is_open(List *group);
extern bool group_has_obstacle(List *group);
extern void chosen_table_check(ChosenTable *table);
extern bool group_check(List *group, MemoryContext context);
extern void groups_foresee(List *groups);
extern void groups_reopen(List *groups);

/* batch.c */
extern void groups_drop(List *groups, const DropPatience *patience);

#endif /* DROP_TABLES_H */
