/*
 * pages.c
 *		Reads a sample of a heap's pages, and of its free space map.
 *
 * A query for a range of row addresses reads only the pages in that range, needs no more
 * than the right to SELECT, and works on a standby.  Only the sizes of rows leave the
 * server.  Each function here reads a bounded number of pages, however large the heap.
 */
#include "postgres_fe.h"

#include "common/hashfn.h"
#include "pqexpbuffer.h"

#include "cmd/space/pages.h"

/* A tail is read without a gap for so many pages from the end, and sampled before those. */
#define TAIL_END_PAGES 1024
#define TAIL_SAMPLE_PAGES 128
#define TAIL_ROUNDS 8

/* Entries of the free space map are much cheaper than pages. */
#define MAP_TAIL_ENTRIES 200000
#define MAP_SAMPLE_ENTRIES 2000

/* pgstattuple_approx() looks at the map for each page, and reads those that have changed. */
#define APPROX_MAX_PAGES 2000000
#define APPROX_MAX_CHANGED_PAGES 4096

/* The map counts in 256ths of a page. */
#define MAP_STEPS 256

/* The rows of the table named by %s, as "t", that are in page s.page. */
#define SQL_ROWS_IN_PAGE                                                                           \
	" FROM ONLY %s t WHERE t.ctid BETWEEN concat('(', s.page, ',0)')::tid"                         \
	" AND concat('(', s.page, ',65535)')::tid "

/*
 * Goes before a query for rows, and lasts as long as it.  The plan must not be a scan, and a
 * view that has taken the table's name meanwhile must not run its owner's code as us.
 */
#define SQL_BY_ADDRESS                                                                             \
	"SELECT set_config(name, value, true) FROM (VALUES ('enable_seqscan', 'off'),"                 \
	" ('enable_tidscan', 'on'), ('restrict_nonsystem_relation_kind', 'view, foreign-table'))"      \
	" AS wanted (name, value) WHERE current_setting(name, true) IS NOT NULL; "

/* The bytes of a heap page that a load or a rewrite fills with rows and their pointers. */
int
page_capacity(const Survey *survey, int fillfactor)
{
	return survey->block_size - PAGE_HEADER_BYTES - survey->block_size * (100 - fillfactor) / 100;
}

/*
 * Returns an SQL array of one page from each of "count" equal stretches before page "end".
 * Equal steps could fall in with a pattern in the data; a hash keeps runs repeatable.
 */
static char *
spread_pages(int64 end, int count)
{
	Vector pages = {0};
	char *literal;

	Assert(count > 0 && count <= end);
	for (int i = 0; i < count; i++)
	{
		int64 first = end * i / count;

		vector_push(&pages, first + murmurhash32(i + 1) % (end * (i + 1) / count - first));
	}
	literal = vector_literal(&pages);
	vector_free(&pages);
	return literal;
}

/* Fills pages with rows in their order, as a rewrite does. */
typedef struct Packing
{
	int capacity;
	int64 full_pages;
	double filled; /* bytes in the last page */
	int64 rows;
} Packing;

/*
 * Packs the rows of one page, given as a list of their sizes.  A value of middling size
 * that is in the TOAST table counts in full there, so they may add up to more than a page.
 */
static void
pack_rows(Packing *packing, const char *sizes, int page_bytes)
{
	Vector rows = {0};
	double total = 0;

	for (char *next = (char *) sizes; *next != '\0';)
	{
		vector_push(&rows, ALIGNED(strtol(next, &next, 10)) + LINE_POINTER_BYTES);
		total += rows.values[rows.count - 1];
	}
	for (uint32 i = 0; i < rows.count; i++)
	{
		double size = rows.values[i] * Min(page_bytes / total, 1);

		if (packing->filled > 0 && packing->filled + size > packing->capacity)
		{
			packing->full_pages++;
			packing->filled = 0;
		}
		packing->filled += size;
	}
	packing->rows += rows.count;
	vector_free(&rows);
}

/* Estimates what the pages before "end" hold from "count" of them.  Returns false on an error. */
bool
sample_rows(const Survey *survey, const Heap *heap, int64 end, int count, Contents *contents)
{
	Packing packing = {.capacity = page_capacity(survey, heap->fillfactor)};
	char *pages = spread_pages(end, count);
	char *sql = psprintf(SQL_BY_ADDRESS "SELECT array_to_string(ARRAY(SELECT %s" SQL_ROWS_IN_PAGE
										"), ' ') FROM unnest('%s'::int8[]) AS s (page)",
						 heap->row_size, heap->name, pages);
	PGresult *result = survey_try(survey, heap->name, sql, NULL);
	double scale = (double) end / count;

	pg_free(pages);
	pg_free(sql);
	if (result == NULL)
		return false;
	for (int row = 0; row < PQntuples(result); row++)
		pack_rows(&packing, PQgetvalue(result, row, 0), page_capacity(survey, 100));
	PQclear(result);

	contents->rows = (double) packing.rows * scale;
	contents->packed_pages =
		((double) packing.full_pages + Min(packing.filled / packing.capacity, 1)) * scale;
	return true;
}

/*
 * Goes back from page "last" to page "first" in steps, and returns the first page met for
 * which a condition on s.page holds, or -1.  After an error every page counts as in use.
 */
static int64
last_page_where(const Survey *survey, const Heap *heap, const char *condition, int64 first,
				int64 last, int64 step)
{
	char *sql = psprintf(SQL_BY_ADDRESS "SELECT page FROM (SELECT generate_series(" INT64_FORMAT
										"::int8, " INT64_FORMAT ", -" INT64_FORMAT
										")) AS s (page) WHERE %s LIMIT 1",
						 last, first, step, condition);
	PGresult *result = survey_try(survey, heap->name, sql, NULL);
	int64 page = result == NULL ? last : PQntuples(result) == 1 ? field_int(result, 0, 0) : -1;

	PQclear(result);
	pg_free(sql);
	return page;
}

/*
 * Estimates how many pages follow the last one for which "in_use" holds.  The last
 * "unbroken" pages are all tested.  Before them, each round tests "sampled" pages after the
 * last one known to be in use, so a lone row there can be missed.
 */
static int64
find_tail(const Survey *survey, const Heap *heap, const char *in_use, int64 unbroken, int64 sampled)
{
	int64 end = heap->pages - unbroken;
	int64 used = last_page_where(survey, heap, in_use, end, heap->pages - 1, 1);
	int64 step = 1;

	if (used >= 0)
		return heap->pages - used - 1;
	for (int round = 0; round < TAIL_ROUNDS && used + 1 < end; round++)
	{
		int64 found;

		step = (end - used - 2) / sampled + 1;
		found = last_page_where(survey, heap, in_use, used + 1, end - 1, step);
		if (found < 0)
			break;
		used = found;
	}
	return heap->pages - Min(used + 1 + step / 2, end);
}

/* Estimates how many of a heap's last pages hold no row that we can see. */
int64
tail_without_rows(const Survey *survey, const Heap *heap)
{
	/* OFFSET keeps the planner from making a join of it. */
	char *in_use = psprintf("EXISTS (SELECT" SQL_ROWS_IN_PAGE "OFFSET 0)", heap->name);
	int64 quarter = Max(heap->pages / 4, 1);
	int64 tail = find_tail(survey, heap, in_use, Min(quarter, TAIL_END_PAGES),
						   Min(Max(quarter / 4, 1), TAIL_SAMPLE_PAGES));

	Assert(heap->row_size != NULL && heap->pages > 0);
	pg_free(in_use);
	return tail;
}

/* The same for the pages that VACUUM has recorded as empty. */
int64
tail_in_map(const Survey *survey, const Heap *heap)
{
	char *in_use =
		psprintf("%s(%u::oid::regclass, s.page) < %d", survey->freespace, heap->oid,
				 (survey->block_size - PAGE_HEADER_BYTES - 2 * LINE_POINTER_BYTES) /
					 (survey->block_size / MAP_STEPS) * (survey->block_size / MAP_STEPS));
	int64 tail =
		find_tail(survey, heap, in_use, Min(heap->pages, MAP_TAIL_ENTRIES), MAP_SAMPLE_ENTRIES);

	Assert(survey->freespace != NULL && heap->pages > 0);
	pg_free(in_use);
	return tail;
}

/* Estimates the free space that VACUUM has recorded before page "end".  Returns -1 on an error. */
double
free_bytes_in_map(const Survey *survey, const Heap *heap, int64 end)
{
	char *pages = spread_pages(end, (int) Min(end, MAP_SAMPLE_ENTRIES));
	char *sql = psprintf("SELECT avg(%s(%u::oid::regclass, page)) FROM unnest($1::int8[]) AS page",
						 survey->freespace, heap->oid);
	PGresult *result = survey_try(survey, heap->name, sql, PARAMS(pages));
	double bytes = result != NULL ? field_double(result, 0, 0) * (double) end : -1;

	PQclear(result);
	pg_free(sql);
	pg_free(pages);
	return bytes;
}

/*
 * Asks pgstattuple_approx() for the free space, and corrects the number of dead rows.
 * Returns false if that is not to be had, or if it might read much of the heap.
 */
bool
approximate_heap(const Survey *survey, Heap *heap, double *free_bytes)
{
	PGresult *result;
	char *sql;

	if (survey->approx == NULL || !heap->vacuumed || heap->pages > APPROX_MAX_PAGES ||
		heap->changed_pages > Min(heap->pages / 2, APPROX_MAX_CHANGED_PAGES))
		return false;
	sql = psprintf("SELECT approx_free_space, dead_tuple_count FROM %s(%u::oid::regclass)",
				   survey->approx, heap->oid);
	result = survey_try(survey, heap->name, sql, NULL);
	pg_free(sql);
	if (result == NULL)
		return false;
	*free_bytes = field_double(result, 0, 0);
	heap->dead_rows = field_double(result, 0, 1);
	PQclear(result);
	return true;
}
