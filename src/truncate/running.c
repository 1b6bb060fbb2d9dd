/*
 * running.c
 *		The TRUNCATE statements that are under way, and the tables that they have open.
 *
 * A trigger or an index's function can run anything in the middle of one.
 */
#include "postgres.h"

#include "relfile/sketch.h"
#include "truncate/running.h"

static const RunningTruncate *innermost = NULL;

/* The statement must stay in memory until it is popped, as it must be even after an error. */
void
running_push(RunningTruncate *statement)
{
	statement->outer = innermost;
	innermost = statement;
}

void
running_pop(void)
{
	innermost = innermost->outer;
}

/* Is a table that the caller has opened also open for anything but a TRUNCATE? */
bool
running_table_has_other_use(Relation table)
{
	for (const RunningTruncate *statement = innermost; statement != NULL;
		 statement = statement->outer)
	{
		if (list_member_ptr(*statement->tables, table))
			return table->rd_refcnt > 2;
	}
	return table->rd_refcnt > 1;
}

/* Only a statement that nothing has interrupted yet can have any. */
void
running_fill_in_sketches(void)
{
	ListCell *cell;

	if (innermost == NULL)
		return;
	foreach(cell, *innermost->tables)
		lfirst(cell) = sketch_fill_in(lfirst(cell));
}
