/*
 * log.h
 *		The file that --log names.  While jobs run, call with their mutex held.
 */
#ifndef LOG_H
#define LOG_H

#include "plan/item.h"

extern void record_open(const char *path);
extern void record_item(const Plan *plan, const Item *item, const char *status);
extern bool record_flush(void);
extern bool record_is_whole(void);

#endif /* LOG_H */
