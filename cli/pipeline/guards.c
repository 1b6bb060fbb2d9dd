/*
 * guards.c
 *		Refuses a plan that is not what whoever wrote the command expected.
 *
 * The guards see the whole plan, in all databases, before anything is changed.
 */
#include "postgres_fe.h"

#include "pipeline/guards.h"
#include "util/session.h"
#include "util/text.h"

#define FIELD(name) offsetof(GuardSettings, name)

static const Option consent_table[] = {
	{"yes", NULL, set_flag, FIELD(yes), "do not show a preview and ask"},
	{"log", "FILE", set_text, FIELD(log_file), "append a JSON line for each object as it goes"},
	{0},
};

const OptionGroup consent_options = {"Consent and record", consent_table};

static const Option guard_table[] = {
	{"max-tables", "NUM", set_count, FIELD(max_tables), "refuse a plan with more tables"},
	{"max-size", "SIZE", set_text, FIELD(max_size), "refuse a plan that is larger, such as 10GB"},
	{"require-complete", NULL, set_flag, FIELD(require_complete),
	 "refuse a plan that would skip anything"},
	{0},
};

const OptionGroup guard_options = {"Guards", guard_table};

/* Returns --max-size in bytes, as the server reads a size. */
int64
read_max_size(const GuardSettings *guards, PGconn *conn)
{
	PGresult *result = try_query(conn, "SELECT pg_size_bytes($1)", PARAMS(guards->max_size));
	int64 bytes;

	if (!result_ok(result))
		pg_fatal("invalid value for --max-size: %s", printable(result_message(conn, result)));
	bytes = field_int(result, 0, 0);
	if (bytes < 0)
		pg_fatal("--max-size must not be negative");
	PQclear(result);
	return bytes;
}

/* Ends the program if --max-tables forbids so many.  "noun" is what they are, in the singular. */
void
guard_count(const GuardSettings *guards, uint32 count, const char *noun)
{
	if (guards->max_tables >= 0 && count > (uint32) guards->max_tables)
		pg_fatal("the plan has %u %s%s, more than --max-tables=%d; nothing was changed", count,
				 noun, PLURAL(count), guards->max_tables);
}

/* Ends the program if --max-size forbids so much.  "max_size" is from read_max_size(). */
void
guard_size(const GuardSettings *guards, int64 bytes, int64 max_size)
{
	if (guards->max_size != NULL && bytes > max_size)
		pg_fatal("the plan holds %s, more than --max-size=%s; nothing was changed",
				 pretty_size(bytes), guards->max_size);
}

/* Ends the program if --require-complete forbids skipping anything, and the plan would. */
void
guard_completeness(const GuardSettings *guards, uint32 skipped)
{
	if (guards->require_complete && skipped > 0)
		pg_fatal(
			"%u object%s would be skipped, which --require-complete forbids; nothing was changed",
			skipped, PLURAL(skipped));
}
