/*
 * explain.h
 *		Why a heap has no empty tail.
 */
#ifndef FASTDROP_TRIM_EXPLAIN_H
#define FASTDROP_TRIM_EXPLAIN_H

#include "utils/relcache.h"

extern const char *explain_no_tail(Relation rel);

#endif /* FASTDROP_TRIM_EXPLAIN_H */
