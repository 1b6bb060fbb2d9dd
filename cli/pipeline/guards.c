/*
 * guards.c
 *		Refuses a plan that is not what whoever wrote the command expected.
 *
 * The guards see the whole plan, in all databases, before anything is changed.
 */
#include "postgres_fe.h"

#include "util/text.h"
#include "report/work.h"

#define OBSTACLES_SHOWN 20

/* Returns --max-size in bytes, as the server reads a size. */
int64
read_max_size(PGconn *conn)
{
	PGresult *result = try_query(conn, "SELECT pg_size_bytes($1)", PARAMS(options.max_size));
	int64 bytes;

	if (!result_ok(result))
		pg_fatal("invalid value for --max-size: %s", printable(result_message(conn, result)));
	bytes = field_int(result, 0, 0);
	if (bytes < 0)
		pg_fatal("--max-size must not be negative");
	PQclear(result);
	return bytes;
}

static void
print_obstacles(const Work *work)
{
	for (const Task *task = work->tasks; task < work->tasks + work->count; task++)
	{
		char *heading = psprintf("Would stay in database \"%s\"", printable(task->database->name));

		print_section(stderr, &task->plan, heading, STATUS_SKIPPED, NULL, OBSTACLES_SHOWN);
		print_section(stderr, &task->plan, heading, STATUS_FAILED, NULL, OBSTACLES_SHOWN);
		pg_free(heading);
	}
}

/* Ends the program if a guard objects. */
void
check_guards(const Work *work, int64 max_size)
{
	Totals totals = add_up(work->tasks, work->count);
	uint32 count = totals.tables + totals.chosen_others;

	if (options.max_tables >= 0 && count > (uint32) options.max_tables)
		pg_fatal("the plan has %u %s%s, more than --max-tables=%d; nothing was changed", count,
				 totals.chosen_others > 0 ? "object" : "table", PLURAL(count), options.max_tables);
	if (options.max_size != NULL && totals.bytes > max_size)
		pg_fatal("the plan holds %s, more than --max-size=%s; nothing was changed",
				 pretty_size(totals.bytes), options.max_size);
	if (options.require_complete && count_remaining(&totals) > 0)
	{
		print_obstacles(work);
		pg_fatal(
			"%u object%s would be skipped, which --require-complete forbids; nothing was changed",
			count_remaining(&totals), PLURAL(count_remaining(&totals)));
	}
}
