/*
 * tables.h
 *		This session's tables that are, or may be, ON COMMIT DELETE ROWS.
 */
#ifndef FASTDROP_TEMP_TABLES_H
#define FASTDROP_TEMP_TABLES_H

#include "lib/ilist.h"
#include "utils/relcache.h"

#include "statement.h"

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
extern void temp_tables_note_create(Relation table, Statement *statement);
extern void temp_tables_note_drop(Oid relid);
extern void temp_tables_undo_since(SubTransactionId subid);
extern void temp_tables_confirm(void);

#endif /* FASTDROP_TEMP_TABLES_H */
