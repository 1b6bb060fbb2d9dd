/*
 * leftover.h
 *		Tables that an earlier run detached and did not get to drop.
 */
#ifndef LEFTOVER_H
#define LEFTOVER_H

#include "choose/choose.h"

#define SQL_DIGEST(text) " left(encode(sha256(textsend(" text ")), 'hex'), 16) "

/* Identifies relation "c" in schema "n".  A copy of it, or a new name, has another. */
#define SQL_IDENTITY_DIGEST SQL_DIGEST("c.oid || ' ' ||" SQL_RELATION_NAME)

/* The mark, as a regular expression: the table, its parent, the --query, and the bound. */
#define SQL_MARK_PATTERN                                                                           \
	" E'\\n?pg_fastdrop is dropping this table; remove this line to keep it"                       \
	" [(]table (\\\\w+), parent (\\\\d{1,10}), query (\\\\w+)[)]: (.*)$' "

/* How bounds are to be printed, so that any session reads them back the same. */
#define SQL_EXACT_BOUNDS                                                                           \
	"SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;"                               \
	" SET LOCAL extra_float_digits = 3; SET LOCAL standard_conforming_strings = on"

/* A subquery for the leftovers in this database. */
#define SQL_LEFTOVERS                                                                              \
	" (SELECT c.oid," SQL_RELATION_NAME "AS name, mark[2]::int8 AS parent, mark[3] AS query,"      \
	" mark[4] AS bound" SQL_CANDIDATES_FROM "JOIN pg_description ON objoid = c.oid"                \
	" AND classoid = c.tableoid AND objsubid = 0, regexp_match(description," SQL_MARK_PATTERN      \
	") mark"                                                                                       \
	" WHERE objoid >= 16384 AND NOT c.relispartition AND c.relkind IN ('r', 'p', 'f')"             \
	" AND NOT" SQL_SYSTEM_SCHEMA "AND mark[1] =" SQL_IDENTITY_DIGEST ") "

/* A subquery for the partitions whose concurrent detach was begun and not finished. */
#define SQL_PENDING_DETACHES                                                                          \
	" (SELECT c.oid, inhparent AS parent_oid," SQL_RELATION_NAME "AS name,"                           \
	" inhparent::regclass::text AS parent, pg_get_expr(relpartbound, 0) AS bound" SQL_CANDIDATES_FROM \
	"JOIN pg_inherits ON inhrelid = c.oid WHERE inhdetachpending) "

extern void warn_of_pending_detaches(PGconn *conn, const Vector *going);
extern void choose_leftovers(PGconn *conn, Choice *choice);
extern PGresult *leftover_mark(PGconn *conn, const Choice *choice, Oid partition, bool marked);

#endif /* LEFTOVER_H */
