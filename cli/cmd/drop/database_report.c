/*
 * database_report.c
 *		The preview and the result of a sweep of databases.
 *
 * A preview lists every database, where one of tables shows a sample.  The JSON
 * has the keys of any other drop.
 */
#include "postgres_fe.h"

#include "cmd/drop/database.h"
#include "util/jobs.h"
#include "util/text.h"
#include "util/warnings.h"

/* Counts the items by status.  The bytes are those of the planned or dropped, as far as known. */
Totals
sweep_add_up(const Sweep *sweep)
{
	Totals totals = {0};

	for (const Swept *item = sweep->items; item < sweep->items + sweep->count; item++)
	{
		totals.by_status[item->status]++;
		if (item->status == STATUS_PLANNED || item->status == STATUS_DROPPED)
			totals.bytes += Max(item->bytes, 0);
	}
	return totals;
}

/* Those that a stopped run did not reach are left to the last line of the summary. */
static void
print_items(FILE *out, const Sweep *sweep, const char *heading, Status status)
{
	for (const Swept *item = sweep->items; item < sweep->items + sweep->count; item++)
	{
		if (item->status != status || (item->reason != REASON_NONE && item->detail == NULL))
			continue;
		if (heading != NULL)
			fprintf(out, "%s:\n", heading);
		heading = NULL;

		fprintf(out, "  database %s", printable(item->quoted_name));
		if (item->detail != NULL)
			fprintf(out, ": %s", printable(item->detail));
		else if (item->bytes >= 0)
			fprintf(out, " (%s)", pretty_size(item->bytes));
		if (status == STATUS_PLANNED && item->sessions > 0)
			fprintf(out, ", ending %d session%s", item->sessions, PLURAL(item->sessions));
		if (status == STATUS_PLANNED && item->slots != NULL)
			fprintf(out, ", with its replication slots (%s)", item->slots);
		fputc('\n', out);
	}
}

static void
print_total(FILE *out, const Sweep *sweep, const Totals *totals, Status status)
{
	fprintf(out, "%u database%s", totals->by_status[status], PLURAL(totals->by_status[status]));
	if (sweep->measured)
		fprintf(out, " (%s)", pretty_size(totals->bytes));
}

/* Lists on standard error what would stay. */
void
sweep_print_obstacles(const Sweep *sweep)
{
	print_items(stderr, sweep, "Would stay", STATUS_SKIPPED);
}

/* Prints what would go and what would stay.  "lead" goes before the verb of the total. */
void
sweep_print_preview(FILE *out, const Sweep *sweep, const char *lead)
{
	const Database *server = &sweep->connection.items[0];
	Totals totals = sweep_add_up(sweep);

	print_items(out, sweep, "Chosen", STATUS_PLANNED);
	print_items(out, sweep, "Would stay", STATUS_SKIPPED);
	fflush(out);
	warnings_release();

	fprintf(out, "%s drop ", lead);
	print_total(out, sweep, &totals, STATUS_PLANNED);
	fprintf(out, " on host %s, port %s", printable(server->host), printable(server->port));
	if (count_remaining(&totals) > 0)
		fprintf(out, "; %u would stay", count_remaining(&totals));
	fputs(".\n", out);
}

static void
print_summary(const Sweep *sweep, const Totals *totals, double seconds)
{
	const ChoiceSettings *choice = &sweep->settings->choice;

	if (sweep->settings->common.quiet && count_remaining(totals) == 0)
		return;
	print_items(stdout, sweep, "Skipped", STATUS_SKIPPED);
	print_items(stdout, sweep, "Failed", STATUS_FAILED);
	fputs("Dropped ", stdout);
	print_total(stdout, sweep, totals, STATUS_DROPPED);
	printf(" in %.1f s; %u skipped, %u failed", seconds, totals->by_status[STATUS_SKIPPED],
		   totals->by_status[STATUS_FAILED]);
	if (totals->by_status[STATUS_ABSENT] > 0)
		printf(", %u already gone", totals->by_status[STATUS_ABSENT]);
	puts(".");
	if (count_remaining(totals) > 0 && jobs_stopping())
		printf("Stopped early. Run the command again%s to finish.\n",
			   choice->list_file != NULL && !choice->if_exists ? " with --if-exists" : "");
}

static void
print_json(const Sweep *sweep, const Totals *totals, double seconds)
{
	const char *statuses[STATUS_COUNT];
	Json json;

	for (Status status = 0; status < STATUS_COUNT; status++)
		statuses[status] = status_word(&drop_action.words, status);
	json_begin_run_report(&json, "drop", &sweep->connection, count_remaining(totals) == 0, seconds);
	json_count(&json, "transactions", totals->by_status[STATUS_DROPPED]);
	json_count(&json, "bytes", sweep->measured ? totals->bytes : -1);
	json_counts(&json, statuses, totals->by_status, STATUS_COUNT);

	json_open(&json, "databases", '[');
	json_string(&json, NULL, databases_only_name(&sweep->connection));
	json_close(&json, ']');
	json_open(&json, "objects", '[');
	for (const Swept *item = sweep->items; item < sweep->items + sweep->count; item++)
	{
		json_open(&json, NULL, '{');
		json_string(&json, "type", "database");
		json_string(&json, "name", item->quoted_name);
		json_count(&json, "oid", item->oid);
		json_string(&json, "origin", "chosen");
		json_string(&json, "status", statuses[item->status]);
		json_string(&json, "reason", reason_word(item->reason));
		json_string(&json, "detail", item->detail);
		json_count(&json, "bytes", item->bytes);
		json_string(&json, "detach", NULL);
		json_string(&json, "database", item->name);
		json_count(&json, "blocking_pid", item->blocking_pid != 0 ? item->blocking_pid : -1);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

/* Prints the report.  Returns true if no chosen database remains, or in a dry run if none would. */
bool
sweep_report(const Sweep *sweep, double seconds)
{
	Totals totals = sweep_add_up(sweep);

	if (sweep->settings->common.json)
		print_json(sweep, &totals, seconds);
	else if (sweep->settings->common.dry_run)
		sweep_print_preview(stdout, sweep, "Would");
	else
		print_summary(sweep, &totals, seconds);
	return count_remaining(&totals) == 0;
}
