/*
 * progress.h
 *		Progress on standard error.  While jobs run, call with their mutex held.
 */
#ifndef PROGRESS_H
#define PROGRESS_H

extern void progress_start(const char *verb, uint32 total, bool quiet);
extern void progress_show(double done, const char *note);
extern void progress_finish(double done, const char *note);
extern void progress_clear(void);

#endif /* PROGRESS_H */
