/*
 * log.h
 *		The file that --log names.  While jobs run, call with their mutex held.
 */
#ifndef LOG_H
#define LOG_H

#include "plan/item.h"

/* One line.  The fields are those of the format. */
typedef struct LogEntry
{
	const char *database;
	const char *type;
	const char *name;
	Oid oid;
	const char *origin;
	const char *status;
	int64 bytes; /* -1 if not measured */
	int64 xid;	 /* of the transaction, with its epoch; 0 if not known */
} LogEntry;

/* Without log_open(), the others do nothing, and succeed. */
extern void log_open(const char *path);
extern void log_entry(const LogEntry *entry);
extern void log_item(const Plan *plan, const Item *item, const char *status, int64 xid);
extern bool log_flush(void);
extern bool log_is_whole(void);

#endif /* LOG_H */
