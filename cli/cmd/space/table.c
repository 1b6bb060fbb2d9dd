/*
 * table.c
 *		Decides what of one table is worth reporting, and with which command.
 *
 * A line counts all that its command gives back.  A rewrite builds the TOAST table and the
 * indexes anew, so their free space is then in the table's line.  An empty tail always has a
 * line of its own, because it is so much cheaper to give back.
 */
#include "postgres_fe.h"

#include "pqexpbuffer.h"

#include "cmd/space/holders.h"
#include "cmd/space/table.h"
#include "util/text.h"

/* A glance that finds this share of a heap to be spare leads to a close look. */
#define SUSPECT_SHARE 0.05

/* A table in use needs some free space, so less than this share is not worth a rewrite. */
#define REWRITE_SHARE 0.2

/*
 * The same for an index.  Inserts alone can leave its pages half full, where a build fills
 * nine tenths, so more must be spare if there is no sign that rows were removed.
 */
#define REINDEX_SHARE 0.33
#define REINDEX_SHARE_WITHOUT_REMOVALS 0.6

/* VACUUM leaves a tail that is shorter than both of these. */
#define VACUUM_TAIL_PAGES 1000
#define VACUUM_TAIL_DIVISOR 16

/* A table, and what we make of each of its heaps. */
typedef struct Examination
{
	Survey *survey;
	Table *table;
	HeapEstimate heaps[2];
} Examination;

static int64
to_bytes(const Examination *exam, int64 pages)
{
	return pages * exam->survey->block_size;
}

static bool
is_worth_it(const Examination *exam, int64 spare, int64 pages, double share)
{
	return to_bytes(exam, spare) >= SMALLEST_WASTE && (double) spare >= share * (double) pages;
}

static int64
spare_pages_of(const Examination *exam, const TableIndex *index)
{
	int heap = index->heap != exam->table->heaps[0].oid;

	return spare_index_pages(exam->survey, index, exam->heaps[heap].live_rows);
}

static bool
index_is_worth_it(const Examination *exam, const TableIndex *index)
{
	const HeapEstimate *heap = &exam->heaps[0];
	double signs = SUSPECT_SHARE * (double) exam->table->heaps[0].pages;
	bool removals = (double) (heap->tail + heap->spare) > 2 * signs ||
					exam->table->removed_rows > REWRITE_SHARE * heap->live_rows;

	return is_worth_it(exam, spare_pages_of(exam, index), index->pages,
					   removals ? REINDEX_SHARE : REINDEX_SHARE_WITHOUT_REMOVALS);
}

static bool
deserves_close_look(const Examination *exam)
{
	const Table *table = exam->table;

	for (int i = 0; i < table->heap_count; i++)
		if (to_bytes(exam, exam->heaps[i].tail) >= SMALLEST_WASTE / 2 ||
			(to_bytes(exam, table->heaps[i].pages) >= SMALLEST_WASTE &&
			 (double) exam->heaps[i].spare >= SUSPECT_SHARE * (double) table->heaps[i].pages))
			return true;
	for (uint32 i = 0; i < table->indexes.count; i++)
		if (index_is_worth_it(exam, &table->indexes.items[i]))
			return true;
	return false;
}

static Waste
waste_of_table(const Examination *exam, WasteKind kind, int64 pages)
{
	Waste waste = {.kind = kind,
				   .database = exam->survey->database->name,
				   .name = pg_strdup(exam->table->heaps[0].name),
				   .bytes = to_bytes(exam, pages),
				   .basis = BASIS_SAMPLE};

	if (kind == WASTE_DEAD_ROWS)
		waste.holder = oldest_holder(exam->survey, exam->table->is_catalog);
	return waste;
}

/* Reports the tails that are long enough, and counts the others as spare pages. */
static void
report_tails(Examination *exam)
{
	static const char *const reasons[] = {
		[TAIL_EMPTY] = "empty pages at the end",
		[TAIL_UNCERTAIN] = "pages at the end that are empty, or hold only dead rows",
		[TAIL_DEAD] = "dead rows at the end"};
	TailState state = TAIL_EMPTY;
	Basis basis = BASIS_SAMPLE;
	int64 pages = 0;
	Waste waste;

	for (int i = 0; i < exam->table->heap_count; i++)
	{
		HeapEstimate *heap = &exam->heaps[i];
		int64 shortest = Min(exam->table->heaps[i].pages / VACUUM_TAIL_DIVISOR, VACUUM_TAIL_PAGES);

		if (to_bytes(exam, heap->tail) < SMALLEST_WASTE || heap->tail < shortest)
		{
			heap->spare += heap->tail;
			heap->tail = 0;
			continue;
		}
		pages += heap->tail;
		state = Max(state, heap->tail_state);
		basis = Max(basis, heap->basis);
	}
	if (pages == 0)
		return;

	waste = waste_of_table(exam, state == TAIL_DEAD ? WASTE_DEAD_ROWS : WASTE_EMPTY_TAIL, pages);
	waste.basis = basis;
	waste.why = exam->heaps[0].tail > 0 ? reasons[state]
										: psprintf("%s of its TOAST table", reasons[state]);
	waste.remedy = tail_remedy(exam->survey, &exam->table->rewritable,
							   state == TAIL_EMPTY && exam->table->choosable);
	add_waste(exam->survey->report, waste);
}

/* Says what takes up the spare pages, of which "worst" has the most. */
static const char *
name_cause(const Table *table, const HeapEstimate *worst, bool dead)
{
	if (dead)
		return "dead rows between live ones, which VACUUM only makes reusable";
	if (table->has_dropped_columns)
		return worst->dead_known ? "free space, or the values of dropped columns"
								 : "free space, dead rows, or the values of dropped columns";
	return worst->dead_known ? "free space, which only new rows can use"
							 : "free space or dead rows between live rows";
}

static const char *
explain_rewrite(const Examination *exam, const char *cause, int64 index_pages)
{
	const int64 pages[] = {exam->heaps[0].spare, exam->heaps[1].spare, index_pages};
	const char *const places[] = {"the table", "its TOAST table", "its indexes"};
	const char *separator = ": ";
	PQExpBufferData why;

	initPQExpBuffer(&why);
	appendPQExpBufferStr(&why, cause);
	for (size_t i = 0; i < lengthof(pages); i++)
	{
		if (pages[i] == 0)
			continue;
		appendPQExpBuffer(&why, "%s%s in %s", separator, pretty_size(to_bytes(exam, pages[i])),
						  places[i]);
		separator = ", ";
	}
	return why.data;
}

/* Reports what a rewrite would give back, and returns true, if that is enough. */
static bool
report_rewrite(const Examination *exam)
{
	const Table *table = exam->table;
	const HeapEstimate *worst = &exam->heaps[exam->heaps[1].spare > exam->heaps[0].spare];
	int64 spare = exam->heaps[0].spare + exam->heaps[1].spare;
	bool dead = (exam->heaps[0].dead + exam->heaps[1].dead) * 2 > spare;
	int64 index_spare = 0;
	int64 pages = 0;
	Waste waste;

	for (int i = 0; i < table->heap_count; i++)
		pages += table->heaps[i].pages - exam->heaps[i].tail;
	if (!is_worth_it(exam, spare, pages, REWRITE_SHARE))
		return false;
	for (const TableIndex *index = table->indexes.items;
		 index < table->indexes.items + table->indexes.count; index++)
	{
		pages += index->pages;
		index_spare += Max(spare_pages_of(exam, index), 0);
	}

	waste = waste_of_table(exam, dead ? WASTE_DEAD_ROWS : WASTE_FREE_SPACE, spare + index_spare);
	waste.basis = worst->basis;
	waste.why = explain_rewrite(exam, name_cause(table, worst, dead), index_spare);
	waste.remedy = rewrite_remedy(exam->survey, &table->rewritable,
								  to_bytes(exam, pages - spare - index_spare));
	add_waste(exam->survey->report, waste);
	return true;
}

static void
report_index(const Examination *exam, const TableIndex *index)
{
	int64 spare = spare_pages_of(exam, index);

	add_waste(exam->survey->report,
			  (Waste){.kind = WASTE_INDEX_SPACE,
					  .database = exam->survey->database->name,
					  .name = pg_strdup(index->name),
					  .bytes = to_bytes(exam, spare),
					  .basis = BASIS_STATISTICS,
					  .why = psprintf("free space in this index of %s, which is %s in all",
									  exam->table->heaps[0].name,
									  pretty_size(to_bytes(exam, index->pages))),
					  .remedy = reindex_remedy(index->name, index->online,
											   to_bytes(exam, index->pages - spare))});
}

static void
report_gaps(const Examination *exam)
{
	const Table *table = exam->table;

	for (int i = 0; i < table->heap_count; i++)
	{
		if (exam->heaps[i].basis != BASIS_STATISTICS || table->heaps[i].locked ||
			to_bytes(exam, table->heaps[i].pages) < SMALLEST_WASTE)
			continue;
		if (i == 0)
			survey_gap(exam->survey, "unreadable",
					   "free space is hidden without the right to read every row, or to use "
					   "pg_freespacemap",
					   table->heaps[0].name);
		else
			survey_gap(exam->survey, "unreadable_toast",
					   "the TOAST table is judged by statistics, for lack of the right to read it, "
					   "or to use pg_freespacemap",
					   table->heaps[0].name);
	}
	for (const TableIndex *index = table->indexes.items;
		 index < table->indexes.items + table->indexes.count; index++)
	{
		if (to_bytes(exam, index->pages) >= SMALLEST_WASTE && spare_pages_of(exam, index) < 0)
			survey_gap(exam->survey, "no_statistics",
					   "free space in an index is hidden without statistics, which take ANALYZE "
					   "and the right to read the table",
					   index->name);
	}
}

/* Is a transaction that was open when we began still writing to the table? */
static bool
is_being_written(const Examination *exam)
{
	char *oid = psprintf("%u", exam->table->heaps[0].oid);
	PGresult *result = run_query(exam->survey->conn,
								 "SELECT FROM" SQL_LOCKS_HERE "AND relation = $1"
								 " AND mode = 'RowExclusiveLock' AND virtualtransaction = ANY ($2)",
								 PARAMS(oid, exam->survey->open_transactions));
	bool found = PQntuples(result) > 0;

	PQclear(result);
	pg_free(oid);
	return found;
}

/* Have enough rows ever been removed to account for half of what seems to be spare? */
static bool
removals_explain(const Examination *exam)
{
	double removed = exam->table->removed_rows;
	int64 spare = 0;
	int64 pages = 0;

	for (int i = 0; i < exam->table->heap_count; i++)
	{
		spare += exam->heaps[i].tail + exam->heaps[i].spare;
		pages += exam->table->heaps[i].pages;
	}
	return 2 * removed * (double) pages >
		   (double) spare * (removed + Max(exam->heaps[0].live_rows, 0));
}

/*
 * Rows that are not yet committed are as invisible to us as dead ones, in the heap and in its
 * indexes.  Takes back what an open transaction may be filling, and returns false if that is all.
 */
static bool
allow_for_loads(Examination *exam)
{
	bool explained;
	bool doubted;

	if (!is_being_written(exam))
		return true;
	explained = removals_explain(exam);
	doubted = !explained;
	for (int i = 0; i < exam->table->heap_count; i++)
	{
		HeapEstimate *heap = &exam->heaps[i];

		if (heap->tail_state == TAIL_DEAD || to_bytes(exam, heap->tail) < SMALLEST_WASTE)
			continue;
		heap->tail = 0;
		heap->live_rows = -1;
		doubted = true;
	}
	if (doubted)
		survey_gap(exam->survey, "loading",
				   "has pages without visible rows, but an open transaction may be filling them",
				   exam->table->heaps[0].name);
	return explained;
}

/* Adds the lines for a table, its TOAST table and its indexes to the survey's report. */
void
examine_table(Survey *survey, Table *table)
{
	Examination exam = {.survey = survey, .table = table};
	bool suspect;

	for (int i = 0; i < table->heap_count; i++)
		exam.heaps[i] = estimate_heap(survey, &table->heaps[i], false);
	suspect = deserves_close_look(&exam);
	for (int i = 0; suspect && i < table->heap_count; i++)
		exam.heaps[i] = estimate_heap(survey, &table->heaps[i], true);
	report_gaps(&exam);
	if (!suspect || !allow_for_loads(&exam))
		return;

	report_tails(&exam);
	if (report_rewrite(&exam))
		return;
	for (uint32 i = 0; i < table->indexes.count; i++)
		if (index_is_worth_it(&exam, &table->indexes.items[i]))
			report_index(&exam, &table->indexes.items[i]);
}
