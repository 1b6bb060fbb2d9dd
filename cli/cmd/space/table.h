/*
 * table.h
 *		The space inside one table that is in use.
 */
#ifndef SPACE_TABLE_H
#define SPACE_TABLE_H

#include "cmd/space/btree.h"
#include "cmd/space/heap.h"
#include "cmd/space/remedy.h"

typedef struct Table
{
	Heap heaps[2]; /* its own, and its TOAST table */
	int heap_count;
	IndexList indexes;
	Rewritable rewritable;
	bool has_dropped_columns;
	bool is_catalog;
	bool choosable;		 /* a pattern of this program can name it */
	double removed_rows; /* deleted or updated, since the counters began */
} Table;

extern void examine_table(Survey *survey, Table *table);

#endif /* SPACE_TABLE_H */
