/*
 * btree.h
 *		How large a table's indexes are, and how large they would be if built anew.
 */
#ifndef SPACE_BTREE_H
#define SPACE_BTREE_H

#include "cmd/space/survey.h"

/* A valid index of a table, or of its TOAST table. */
typedef struct TableIndex
{
	char *name;
	Oid heap;
	int64 pages;
	bool online; /* REINDEX CONCURRENTLY can rebuild it */

	bool is_btree;
	int fillfactor;
	bool deduplicates;
	double share;	  /* of the heap's rows that have an entry; -1 if unknown */
	int key_bytes;	  /* with the entry's header; -1 if unknown */
	double keys;	  /* how many differ, going by the columns with a fixed number of values */
	double key_share; /* and going by the others, as a share of the entries; 0 without such */
} TableIndex;

typedef struct IndexList
{
	TableIndex *items;
	uint32 count;
	uint32 capacity;
} IndexList;

extern void prepare_index_query(const Survey *survey);
extern IndexList describe_indexes(const Survey *survey, const char *table_name, Oid table);
extern int64 spare_index_pages(const Survey *survey, const TableIndex *index, double heap_rows);
extern void free_indexes(IndexList *indexes);

#endif /* SPACE_BTREE_H */
