/*
 * settings.h
 *		The fastdrop.* settings, and which paths they leave switched on.
 */
#ifndef FASTDROP_SETTINGS_H
#define FASTDROP_SETTINGS_H

/* The places where we take work over from the server, as users name them. */
typedef enum FastPath
{
	PATH_DROP,
	PATH_TRUNCATE,
	PATH_TEMP,
	PATH_TRIM,
	PATH_REPLAY,
	PATH_DEFERRED
} FastPath;

#define NUM_PATHS (PATH_DEFERRED + 1)

extern const char *const fastdrop_path_names[NUM_PATHS];

extern bool fastdrop_verify;
extern int fastdrop_trim_lock_time;	 /* milliseconds */
extern int fastdrop_defer_threshold; /* kilobytes, or -1 */

/* Facts about this server, fixed at start-up. */
extern const char *fastdrop_passive_reason; /* NULL if we can vouch for the server */
extern bool fastdrop_loaded_first;

extern void settings_define(void);
extern bool path_is_active(FastPath path);
extern void require_preloaded(void);

#endif /* FASTDROP_SETTINGS_H */
