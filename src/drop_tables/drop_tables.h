/*
 * drop_tables.h
 *		What the files of fastdrop.drop_tables() share.
 *
 * call.c reads the arguments and reports.  It calls order.c,
 * which reads the catalogs, and then batch.c, which drops.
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
	List *partitions; /* OIDs, at every level below it */
	char relkind;
	char *name; /* qualified and quoted */

	/* What dropping it takes. */
	List *after;	 /* chosen tables that must go before it, or with it */
	List *relations; /* OIDs of the tables that the server will lock, in its order */
	int locks;		 /* about how many entries of the lock table */
	char *obstacle;	 /* why we expect the server to refuse, or NULL */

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

/* batch.c */
extern void drop_groups(List *groups, const DropPatience *patience);
extern void foresee_groups(List *groups);

#endif /* DROP_TABLES_H */
