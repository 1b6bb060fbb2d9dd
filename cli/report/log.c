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

#include "cli.h"
#include "util/progress.h"
#include "util/session.h"
#include "util/text.h"
#include "report/log.h"

static int file = -1;
static PQExpBufferData lines;
static bool failed;

/* Call before anything is changed. */
void
record_open(const char *path)
{
	file = open(path, O_WRONLY | O_APPEND | O_CREAT, 0666);
	if (file < 0)
		pg_fatal("could not open log file \"%s\": %m", path);
	initPQExpBuffer(&lines);
}

/* Adds the lines for an item and its chosen parts. */
void
record_item(const Plan *plan, const Item *item, const char *status)
{
	char stamp[32];
	struct tm fields;
	time_t now;

	if (file < 0)
		return;
	now = time(NULL);
	strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &fields));
	for (; item != plan->items; item = &plan->items[item->next_part])
	{
		appendPQExpBuffer(
			&lines,
			"{\"time\": \"%s\", \"database\": \"%s\", \"type\": \"%s\", \"name\": \"%s\", \"oid\": %u,"
			" \"origin\": \"%s\", \"status\": \"%s\", \"bytes\": ",
			stamp, json_escaped(session_database()), item->type, json_escaped(item->name),
			item_oid(plan, item), item_origin(item), status);
		if (item->bytes >= 0)
			appendPQExpBuffer(&lines, INT64_FORMAT "}\n", item->bytes);
		else
			appendPQExpBufferStr(&lines, "null}\n");
	}
}

/* Returns false, having said why, if the record can no longer be kept. */
bool
record_flush(void)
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
		pg_log_error("stopping: could not write to log file \"%s\": %s", options.log_file,
					 strerror(saved_errno));
		failed = true;
	}
	resetPQExpBuffer(&lines);
	return !failed;
}

bool
record_is_whole(void)
{
	return !failed;
}
