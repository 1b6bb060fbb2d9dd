/*
 * guards.h
 *		What stands between a plan and its run: limits, the question, and the log.
 */
#ifndef GUARDS_H
#define GUARDS_H

#include "util/settings.h"

typedef struct GuardSettings
{
	bool yes;
	int max_tables; /* -1 for no limit */
	const char *max_size;
	bool require_complete;
	const char *log_file;
} GuardSettings;

#define DEFAULT_GUARD_SETTINGS                                                                     \
	{                                                                                              \
		.max_tables = -1                                                                           \
	}

/* Each fills a GuardSettings. */
extern const OptionGroup consent_options; /* --yes, --log */
extern const OptionGroup guard_options;	  /* --max-tables, --max-size, --require-complete */

extern int64 read_max_size(const GuardSettings *guards, PGconn *conn);
extern void guard_count(const GuardSettings *guards, uint32 count, const char *noun);
extern void guard_size(const GuardSettings *guards, int64 bytes, int64 max_size);
extern void guard_completeness(const GuardSettings *guards, uint32 skipped);

#endif /* GUARDS_H */
