/*
 * log.c
 *		Appends a line of JSON to the --log file for each object that goes.
 *
 * The lines of a transaction are written after its commit, in one piece, so the
 * file never names an object that is still there, and runs can share it.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "report/json.h"
#include "report/log.h"
#include "util/progress.h"

static const char *file_name;
static int file = -1;
static PQExpBufferData lines;
static bool failed;

/* Opens the log, or ends the program.  Call before anything is changed. */
void
log_open(const char *path)
{
	file = open(path, O_WRONLY | O_APPEND | O_CREAT, 0666);
	if (file < 0)
		pg_fatal("could not open log file \"%s\": %m", path);
	file_name = path;
	initPQExpBuffer(&lines);
}

/* Adds a line, for log_flush() to write. */
void
log_entry(const LogEntry *entry)
{
	time_t now = time(NULL);
	char stamp[32];
	struct tm fields;
	Json json;

	if (file < 0)
		return;
	strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &fields));
	json_begin_line(&json, &lines);
	json_string(&json, "time", stamp);
	json_string(&json, "database", entry->database);
	json_string(&json, "type", entry->type);
	json_string(&json, "name", entry->name);
	json_count(&json, "oid", entry->oid);
	json_string(&json, "origin", entry->origin);
	json_string(&json, "status", entry->status);
	json_count(&json, "bytes", entry->bytes);
	json_count(&json, "xid", entry->xid != 0 ? entry->xid : -1);
	json_close(&json, '}');
}

/* Adds the lines for an item and its chosen parts. */
void
log_item(const Plan *plan, const Item *item, const char *status, int64 xid)
{
	for (; item != plan->items; item = &plan->items[item->next_part])
		log_entry(&(LogEntry){.database = plan->database->name,
							  .type = item->type,
							  .name = item->name,
							  .oid = item_oid(plan, item),
							  .origin = item_origin(item),
							  .status = status,
							  .bytes = item->bytes,
							  .xid = xid});
}

/* Returns false, having said why, if the log can no longer be kept. */
bool
log_flush(void)
{
	if (file < 0)
		return true;

	/* A short write that sets no error means a full disk.  A pipe cannot be synced. */
	errno = ENOSPC;
	if (!failed && (write(file, lines.data, lines.len) != (ssize_t) lines.len ||
					(fsync(file) != 0 && errno != EINVAL)))
	{
		int saved_errno = errno;

		progress_clear();
		pg_log_error("stopping: could not write to log file \"%s\": %s", file_name,
					 strerror(saved_errno));
		failed = true;
	}
	resetPQExpBuffer(&lines);
	return !failed;
}

/* Has every line been written? */
bool
log_is_whole(void)
{
	return !failed;
}
