/*
 * paths.h
 *		The places where we take work over from the server, as users name them.
 */
#ifndef FASTDROP_PATHS_H
#define FASTDROP_PATHS_H

#include "settings.h"

#define REASON_NOT_FIRST "pg_fastdrop is not first in shared_preload_libraries"

/* In the order of fastdrop.stats.  Each has a row in paths.c. */
typedef enum FastPath
{
	PATH_DROP,
	PATH_TRUNCATE,
	PATH_TEMP,
	PATH_TRIM,
	PATH_REPLAY,
	PATH_DEFERRED,
	PATH_AUTOVACUUM,
	PATH_EMPTY,
	PATH_DATABASE,
	NUM_PATHS
} FastPath;

extern void paths_define_settings(void);
extern void paths_define_list(const char *name, const char *description,
							  const char *(*show)(void) );
extern char *list_paths(bool (*test)(FastPath path), const char *separator);
extern const char *path_name(FastPath path);
extern bool path_is_active(FastPath path);
extern const char *path_off_reason(FastPath path);

#endif /* FASTDROP_PATHS_H */
