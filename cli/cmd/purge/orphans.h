/*
 * orphans.h
 *		"purge --orphans".
 */
#ifndef PURGE_ORPHANS_H
#define PURGE_ORPHANS_H

#include "pipeline/guards.h"

extern ExitCode purge_orphans(const Settings *settings, const GuardSettings *guards,
							  const char *older_than);

#endif /* PURGE_ORPHANS_H */
