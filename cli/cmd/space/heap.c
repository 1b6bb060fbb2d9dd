/*
 * heap.c
 *		Estimates a heap's empty tail, dead rows and free space.
 *
 * The best evidence is a sample of its rows, which depends on no statistics.  A role that
 * may not read them has the free space map, if an extension shows it, and otherwise only
 * the counters of rows.  Where evidence is lacking, space counts as being in use.
 */
#include "postgres_fe.h"

#include <math.h>

#include "cmd/space/heap.h"

/* The most pages of a sample, and the inverse of the largest share of a heap that it is. */
#define GLANCE_PAGES 32
#define GLANCE_DIVISOR 16
#define CLOSE_PAGES 400
#define CLOSE_DIVISOR 3

/* The server cuts a large value into chunks of which a page holds at least so many. */
#define CHUNKS_PER_PAGE 4

/* The map rounds each page's free space down, by less than this. */
#define MAP_ROUNDING_BYTES 32

/* Finds the tail by the rows and by the map, as far as we may see them. */
static void
estimate_tail(const Survey *survey, const Heap *heap, HeapEstimate *estimate)
{
	int64 by_rows = heap->row_size != NULL ? tail_without_rows(survey, heap) : heap->pages;
	int64 by_map = by_rows > 0 && survey->freespace != NULL ? tail_in_map(survey, heap) : -1;
	bool few_dead = heap->vacuumed && heap->dead_rows < (double) by_rows;

	/* The map can be out of date, but unlike a sample it misses no lone row. */
	if (by_map >= 0 && (heap->row_size == NULL || few_dead || by_map >= by_rows * 9 / 10))
		estimate->tail = Min(by_rows, by_map);
	else if (heap->row_size != NULL)
	{
		estimate->tail = by_rows;
		estimate->tail_state = heap->vacuumed && heap->dead_rows == 0 ? TAIL_EMPTY : TAIL_UNCERTAIN;
	}
}

/* The pages that the live rows need, if all rows together take "used" bytes. */
static double
pages_by_bytes(const Survey *survey, const Heap *heap, double used)
{
	int capacity = page_capacity(survey, heap->fillfactor);
	double row_bytes = used / Max(heap->live_rows + heap->dead_rows, 1);

	/* No row is larger than a page, so the counters are behind. */
	if (heap->live_rows < 0 || row_bytes > page_capacity(survey, 100))
		return used / capacity;
	return heap->live_rows / Max(floor((capacity + MAP_ROUNDING_BYTES) / Max(row_bytes, 1)), 1);
}

/*
 * The same when nothing is known but how many rows are live, and how many dead.  A rewrite
 * does not reset the count of dead rows, so we do without that where we can.
 */
static double
pages_by_counters(const Heap *heap, double pages)
{
	double dead_pages = pages * heap->dead_rows / Max(heap->live_rows + heap->dead_rows, 1);

	if (heap->live_rows < 0)
		return pages;
	if (heap->is_toast)
		return heap->live_rows / CHUNKS_PER_PAGE;
	return pages - Min(dead_pages, heap->dead_rows);
}

/* Tells dead rows from free space, by the counters and by the map if "free_bytes" is known. */
static void
find_dead_rows(const Survey *survey, const Heap *heap, double needed, double free_bytes,
			   HeapEstimate *estimate)
{
	double rows_per_page = estimate->live_rows > 0 ? estimate->live_rows / Max(needed, 1) : 1;
	double dead_pages = heap->dead_rows / rows_per_page;

	if (estimate->tail_state == TAIL_UNCERTAIN && dead_pages * 2 > (double) estimate->tail)
	{
		estimate->tail_state = TAIL_DEAD;
		dead_pages = Max(dead_pages - (double) estimate->tail, 0);
	}
	estimate->dead_known = heap->vacuumed;
	if (free_bytes >= 0)
	{
		double used =
			(double) (heap->pages - estimate->tail) * page_capacity(survey, 100) - free_bytes;
		double not_free = Max(used / page_capacity(survey, heap->fillfactor) - needed, 0);

		dead_pages = survey->standby ? not_free : Min(dead_pages, not_free);
		estimate->dead_known = estimate->dead_known || not_free * 2 < (double) estimate->spare;
	}
	estimate->dead = Min((int64) dead_pages, estimate->spare);
}

static int
sample_size(int64 pages, bool closely)
{
	int64 count = closely ? Min(pages / CLOSE_DIVISOR, CLOSE_PAGES)
						  : Min(pages / GLANCE_DIVISOR, GLANCE_PAGES);

	return (int) Max(count, 1);
}

/* Returns the free bytes before page "end", or -1 if no extension shows them. */
static double
ask_for_free_bytes(const Survey *survey, Heap *heap, int64 end)
{
	double bytes = -1;

	if (survey->freespace != NULL)
		return free_bytes_in_map(survey, heap, end);
	if (heap->row_size == NULL)
		(void) approximate_heap(survey, heap, &bytes);
	return bytes;
}

/*
 * Estimates what could be given back of a heap.  A glance reads few pages, and serves only
 * to tell whether to look closely.  What an error shows of the heap is recorded in it.
 */
HeapEstimate
estimate_heap(const Survey *survey, Heap *heap, bool closely)
{
	HeapEstimate estimate = {.basis = BASIS_SAMPLE, .live_rows = heap->live_rows};
	Contents contents = {0};
	double free_bytes = -1;
	int64 body;

	if (heap->pages > 0 && !heap->locked)
		estimate_tail(survey, heap, &estimate);
	body = heap->pages - estimate.tail;
	if (body > 0 && heap->row_size != NULL &&
		!sample_rows(survey, heap, body, sample_size(body, closely), &contents))
		heap->row_size = NULL;
	if (body > 0 && !heap->locked && (closely || heap->row_size == NULL))
		free_bytes = ask_for_free_bytes(survey, heap, body);

	if (heap->row_size != NULL || heap->pages == 0)
		estimate.live_rows = contents.rows;
	else if (free_bytes >= 0 || body == 0)
	{
		estimate.basis = BASIS_MAP;
		contents.packed_pages = pages_by_bytes(
			survey, heap, (double) body * page_capacity(survey, 100) - Max(free_bytes, 0));
	}
	else
	{
		estimate.basis = BASIS_STATISTICS;
		contents.packed_pages = pages_by_counters(heap, (double) body);
	}
	estimate.spare = Max(body - (int64) ceil(contents.packed_pages), 0);
	find_dead_rows(survey, heap, contents.packed_pages, free_bytes, &estimate);
	return estimate;
}
