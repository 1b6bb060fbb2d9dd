/*
 * truncate.h
 *		The TRUNCATE statement.
 */
#ifndef FASTDROP_TRUNCATE_TRUNCATE_H
#define FASTDROP_TRUNCATE_TRUNCATE_H

#include "statement.h"
#include "utility.h"

extern void truncate_install(void);
extern bool truncate_statement(const UtilityCall *call, const Statement *statement);
extern void truncate_before_utility(const UtilityCall *call);

#endif /* FASTDROP_TRUNCATE_TRUNCATE_H */
