/*
 * settings.h
 *		The fastdrop.* settings, and the facts that are fixed at start-up.
 */
#ifndef FASTDROP_SETTINGS_H
#define FASTDROP_SETTINGS_H

#define READ_ONLY_SETTING (GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE)

extern bool fastdrop_enabled;
extern bool fastdrop_verify;
extern bool fastdrop_defer_databases;
extern int fastdrop_trim_lock_time;			/* milliseconds */
extern int fastdrop_trim_standby_lock_time; /* milliseconds */
extern int fastdrop_defer_threshold;		/* kilobytes, or -1 */
extern int fastdrop_free_rate;				/* kilobytes a second, or 0 for no limit */

extern const char *fastdrop_passive_reason; /* NULL if we can vouch for the server */
extern const char *fastdrop_library_path;	/* as the server loaded it */
extern bool fastdrop_loaded_first; /* are our hooks the last before the server's own code? */

extern void settings_define(void);
extern void settings_stay_passive(const char *reason);
extern void require_preloaded(void);

#endif /* FASTDROP_SETTINGS_H */
