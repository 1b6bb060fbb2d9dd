/*
 * patterns.c
 *		Reads patterns as pg_dump does.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "cli.h"
#include "util/patterns.h"
#include "util/text.h"

/*
 * Turns a pattern into regular expressions, in buffers that it initializes, or ends
 * the program.  "schema" is NULL for an object that lies in none, and stays empty if
 * the pattern gives none.
 */
void
translate_pattern(const PGconn *conn, const char *pattern, PQExpBuffer schema, PQExpBuffer name)
{
	int quotes = 0;
	int dots;

	for (const char *c = pattern; *c != '\0'; c++)
		quotes += *c == '"';
	if (quotes % 2 != 0)
		pg_fatal("pattern has an unterminated quote: %s", printable(pattern));

	if (schema != NULL)
		initPQExpBuffer(schema);
	initPQExpBuffer(name);
	patternToSQLRegex(PQclientEncoding(conn), NULL, schema, name, pattern, false, false, &dots);
	if (dots > (schema != NULL ? 1 : 0))
		pg_fatal("pattern has too many dotted names: %s", printable(pattern));
}
