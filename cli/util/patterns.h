/*
 * patterns.h
 *		Patterns for the names of objects.
 */
#ifndef PATTERNS_H
#define PATTERNS_H

#include "libpq-fe.h"
#include "pqexpbuffer.h"

extern void translate_pattern(const PGconn *conn, const char *pattern, PQExpBuffer schema,
							  PQExpBuffer name);

#endif /* PATTERNS_H */
