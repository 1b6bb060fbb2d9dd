/*
 * internal.h
 *		What the files of this folder share.
 */
#ifndef FASTDROP_TEMP_INTERNAL_H
#define FASTDROP_TEMP_INTERNAL_H

#include "lib/ilist.h"

#include "temp/temp.h"

/* Why work was left to the server, as fastdrop.stats shows it. */
#define REASON_SAME_NUMBER "a permanent relation has the same file number"
#define REASON_ACTION_UNKNOWN "the ON COMMIT action of a temporary table is unknown"
#define REASON_DROPPED_BY_OTHER "another session dropped a temporary table"

/* A table of this session that is, or may be, ON COMMIT DELETE ROWS. */
typedef struct TempTable
{
	Oid relid;
	dlist_node link;
	bool action_unknown;
	bool dropped; /* by the current transaction */

	/* The rest is on_commit.c's. */
	bool rebuilt;	/* did the last emptying finish, and can an empty heap still vouch for it? */
	int32 relpages; /* as pg_class had them when that began */
	float4 reltuples;
} TempTable;

/* Newest first, which is the order in which the server empties them. */
extern dlist_head temp_tables;

extern TempTable *temp_tables_find(Oid relid);

#endif /* FASTDROP_TEMP_INTERNAL_H */
