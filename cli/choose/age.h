/*
 * age.h
 *		The value of --older-than.
 */
#ifndef AGE_H
#define AGE_H

#include "libpq-fe.h"

extern double require_age(PGconn *conn, const char *interval);

#endif /* AGE_H */
