/*
 * truncate.h
 *		The TRUNCATE statement.
 */
#ifndef FASTDROP_PATHS_TRUNCATE_H
#define FASTDROP_PATHS_TRUNCATE_H

#include "paths/statement.h"
#include "paths/utility.h"

extern void truncate_install(void);
extern bool truncate_statement(const UtilityCall *call, const Statement *statement);
extern void truncate_before_utility(const UtilityCall *call);

#endif /* FASTDROP_PATHS_TRUNCATE_H */
