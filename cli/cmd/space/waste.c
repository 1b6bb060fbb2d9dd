/*
 * waste.c
 *		Collects the lines of the "space" command's report.
 */
#include "postgres_fe.h"

#include "cmd/space/waste.h"
#include "util/vector.h"

/* Adds a line, unless it would give nothing back. */
void
add_waste(SpaceReport *report, Waste waste)
{
	if (waste.bytes <= 0)
		return;
	GROW_ARRAY(report->wastes, report->waste_count, report->waste_capacity);
	report->wastes[report->waste_count++] = waste;
}

/* Adds a gap, or counts one more object for the same gap in the same database. */
void
add_gap(SpaceReport *report, Gap gap)
{
	for (Gap *known = report->gaps; known < report->gaps + report->gap_count; known++)
	{
		if (strcmp(known->code, gap.code) == 0 && known->database == gap.database)
		{
			known->count += gap.example != NULL;
			return;
		}
	}
	gap.count = gap.example != NULL;
	gap.example = gap.example != NULL ? pg_strdup(gap.example) : NULL;
	gap.text = pg_strdup(gap.text);
	GROW_ARRAY(report->gaps, report->gap_count, report->gap_capacity);
	report->gaps[report->gap_count++] = gap;
}

static int
compare_wastes(const void *left, const void *right)
{
	const Waste *a = left;
	const Waste *b = right;

	if (a->bytes != b->bytes)
		return a->bytes > b->bytes ? -1 : 1;
	return strcmp(a->name, b->name);
}

/* Puts the largest first. */
void
sort_wastes(SpaceReport *report)
{
	if (report->waste_count > 0)
		qsort(report->wastes, report->waste_count, sizeof(Waste), compare_wastes);
}
