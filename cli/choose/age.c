/*
 * age.c
 *		Reads the value of --older-than, for every command that takes it.
 *
 * The server reads the interval.  We refuse the spellings that it would take for
 * far less time than whoever wrote them meant.
 */
#include "postgres_fe.h"

#include "choose/age.h"
#include "util/session.h"
#include "util/text.h"

/* Returns the interval in seconds before now, or ends the program if it is unfit or in doubt. */
double
require_age(PGconn *conn, const char *interval)
{
	/*
	 * The server passes over punctuation, and reads a lone number as seconds.  It reads "6m"
	 * as minutes, which is in no doubt only after hours or in the ISO 8601 form.
	 */
	PGresult *result = try_query(conn,
								 "SELECT extract(epoch FROM now() - (now() - $1::text::interval)),"
								 " $1 COLLATE \"C\" !~* '[a-z]|[0-9][-:][0-9]',"
								 " $1 COLLATE \"C\" ~* '^[^hp]*[0-9.][^a-z0-9]*m(?![a-z])'",
								 PARAMS(interval));
	double seconds;

	if (!result_ok(result))
		pg_fatal("invalid value for --older-than: %s", printable(result_message(conn, result)));
	seconds = strtod(PQgetvalue(result, 0, 0), NULL);
	if (seconds < 0)
		pg_fatal("--older-than \"%s\" is negative, and would reach into the future",
				 printable(interval));
	if (seconds > 0 && field_bool(result, 0, 1))
		pg_fatal("--older-than \"%s\" needs a unit, as in \"30 days\"", printable(interval));
	if (field_bool(result, 0, 2))
		pg_fatal("--older-than \"%s\" is ambiguous; write \"months\" or \"minutes\"",
				 printable(interval));
	PQclear(result);
	return seconds;
}
