/*
 * pages.h
 *		Looking at some of the pages of a heap.
 */
#ifndef PAGES_H
#define PAGES_H

#include "cmd/space/survey.h"

/* A table or a TOAST table, as the catalogs and the statistics describe it. */
typedef struct Heap
{
	Oid oid;
	const char *name;
	bool is_toast;
	bool locked; /* then "pages" is the planner's figure, and no page may be asked about */
	int64 pages;
	int fillfactor;
	const char *row_size; /* an expression for the size of row "t"; NULL if we may not read it */
	double live_rows;	  /* -1 if unknown */
	double dead_rows;
	bool vacuumed;		 /* since the counters began, so that they have missed no dead row */
	int64 changed_pages; /* at most so many are not all-visible, if it was vacuumed */
} Heap;

/* What some pages hold, scaled up to all those from which they were drawn. */
typedef struct Contents
{
	double rows;
	double packed_pages; /* that a rewrite would fill with them */
} Contents;

/* The server's sizes of a page header and a line pointer, and its usual alignment. */
#define PAGE_HEADER_BYTES 24
#define LINE_POINTER_BYTES 4
#define ALIGNED(bytes) TYPEALIGN(8, bytes)

extern int page_capacity(const Survey *survey, int fillfactor);
extern bool sample_rows(const Survey *survey, const Heap *heap, int64 end, int count,
						Contents *contents);
extern int64 tail_without_rows(const Survey *survey, const Heap *heap);
extern int64 tail_in_map(const Survey *survey, const Heap *heap);
extern double free_bytes_in_map(const Survey *survey, const Heap *heap, int64 end);
extern bool approximate_heap(const Survey *survey, Heap *heap, double *free_bytes);

#endif /* PAGES_H */
