/*
 * report.c
 *		Prints the plan of "drop" before it runs, and its result afterwards.
 *
 * Only the chosen tables are ever cut down to a sample.  What goes because of
 * --cascade is always listed in full, since the user has not asked for it by name.
 */
#include "postgres_fe.h"

#include "cli.h"
#include "common/jobs.h"
#include "common/json.h"
#include "common/session.h"
#include "common/text.h"
#include "drop/plan/plan.h"

#define SAMPLE_SIZE 10

/* These three sets of words are part of the JSON format. */
static const char *const origins[] = {
	[ROLE_CHOSEN] = "chosen", [ROLE_PARTITION] = "partition", [ROLE_HEIR] = "cascade",
	[ROLE_SCHEMA] = "schema", [ROLE_VICTIM] = "cascade",
};

static const char *const statuses[STATUS_COUNT] = {
	[STATUS_PLANNED] = "planned", [STATUS_DROPPED] = "dropped", [STATUS_ABSENT] = "absent",
	[STATUS_SPARED] = "spared",	  [STATUS_SKIPPED] = "skipped", [STATUS_FAILED] = "failed",
};

static const struct
{
	const char *word;
	const char *predicate; /* said of the cause, or else of the item itself */
} reasons[] = {
	[REASON_NONE] = {NULL, NULL},
	[REASON_DEPENDENT] = {"dependent", "depends on it; --cascade would drop that too"},
	[REASON_EXTENSION] = {"extension", "belongs to an extension, and would be affected"},
	[REASON_EXCLUDED] = {"excluded", "is excluded, and would be affected"},
	[REASON_PERMISSION] = {"permission", NULL},
	[REASON_HELD] = {"held", "stays, and it cannot go without that"},
	[REASON_BUSY] = {"busy", "is locked by another session"},
	[REASON_RENAMED] = {"renamed", NULL},
	[REASON_REPLACED] = {"replaced", NULL},
	[REASON_CHANGED] = {"changed", NULL},
	[REASON_TOO_MANY_LOCKS] = {"too_many_locks", NULL},
	[REASON_ERROR] = {"error", NULL},
	[REASON_INTERRUPTED] = {"interrupted", "was not reached before the interrupt"},
	[REASON_CONNECTION_LOST] = {"connection_lost",
								"was not reached before the connection was lost"},
};

typedef struct Totals
{
	uint32 by_status[STATUS_COUNT];
	uint32 tables; /* among the planned or dropped */
	uint32 others;
	int64 bytes; /* of the same; -1 unless measured */
} Totals;

static Totals
add_up(void)
{
	Totals totals = {.bytes = options.yes && !options.dry_run ? -1 : 0};

	foreach_item(item)
	{
		if (item->role == ROLE_BYSTANDER)
			continue;
		totals.by_status[item->status]++;
		if (item->status != STATUS_PLANNED && item->status != STATUS_DROPPED)
			continue;
		if (strcmp(item->type, "table") == 0 || strcmp(item->type, "foreign table") == 0)
			totals.tables++;
		else
			totals.others++;
		totals.bytes += Max(item->bytes, 0);
	}
	return totals;
}

/* Returns why an item stays, or NULL.  The text lasts until the next call. */
static const char *
explain(const Item *item)
{
	static char *text;
	const Item *cause = &plan.items[item->cause];

	if (item->detail != NULL || item->cause == 0)
		return item->detail != NULL ? item->detail : reasons[item->reason].predicate;
	pg_free(text);
	text = psprintf("%s %s %s", cause->type, cause->name, reasons[item->reason].predicate);
	return text;
}

static void
print_item(FILE *out, const Item *item)
{
	fprintf(out, "  %s %s", item->type, printable(item->name));
	if (item->reason != REASON_NONE)
		fprintf(out, ": %s", printable(explain(item)));
	else if (item->bytes > 0)
		fprintf(out, " (%s)", pretty_size(item->bytes));
	fputc('\n', out);
}

/* Lists the items of a status, and of an origin unless that is NULL. */
static void
print_section(FILE *out, const char *heading, Status status, const char *origin, uint32 limit)
{
	uint32 count = 0;

	foreach_item(item)
	{
		if (item->role == ROLE_BYSTANDER || item->status != status ||
			(origin != NULL && strcmp(origins[item->role], origin) != 0))
			continue;

		/* These may be very many, and the last line of the summary covers them. */
		if (item->detail == NULL &&
			(item->reason == REASON_INTERRUPTED || item->reason == REASON_CONNECTION_LOST))
			continue;
		if (count == 0)
			fprintf(out, "%s:\n", heading);
		if (count++ < limit)
			print_item(out, item);
	}
	if (count > limit)
		fprintf(out, "  ... and %u more (--dry-run lists them all)\n", count - limit);
}

static void
print_amount(FILE *out, const char *verb, const Totals *totals)
{
	fprintf(out, "%s %u table%s", verb, totals->tables, PLURAL(totals->tables));
	if (totals->others > 0)
		fprintf(out, " and %u other object%s", totals->others, PLURAL(totals->others));
	if (totals->bytes >= 0)
		fprintf(out, " (%s)", pretty_size(totals->bytes));
	fprintf(out, " in database \"%s\"", printable(session_database()));
}

static void
print_plan(FILE *out, const char *verb, uint32 limit)
{
	Totals totals = add_up();

	print_section(out, "Chosen", STATUS_PLANNED, "chosen", limit);
	print_section(out, "Their partitions", STATUS_PLANNED, "partition", limit);
	print_section(out, "Because of --drop-schema", STATUS_PLANNED, "schema", limit);
	print_section(out, "Because of --cascade", STATUS_PLANNED, "cascade", PG_UINT32_MAX);
	print_section(out, "To be skipped", STATUS_SKIPPED, NULL, limit);
	print_section(out, "Cannot be dropped", STATUS_FAILED, NULL, limit);
	print_amount(out, verb, &totals);
	fputs(".\n", out);
}

void
report_preview(void)
{
	print_plan(stderr, "About to drop", SAMPLE_SIZE);
}

static void
print_summary(const Totals *totals, bool complete, double seconds)
{
	if (options.quiet && complete)
		return;
	if (!options.quiet)
		print_section(stdout, "Dropped because of --cascade", STATUS_DROPPED, "cascade",
					  PG_UINT32_MAX);
	print_section(stdout, "Skipped", STATUS_SKIPPED, NULL, PG_UINT32_MAX);
	print_section(stdout, "Failed", STATUS_FAILED, NULL, PG_UINT32_MAX);
	print_amount(stdout, "Dropped", totals);
	printf(" in %.1f s; %u skipped, %u failed", seconds, totals->by_status[STATUS_SKIPPED],
		   totals->by_status[STATUS_FAILED]);
	if (totals->by_status[STATUS_ABSENT] > 0)
		printf(", %u already gone", totals->by_status[STATUS_ABSENT]);
	puts(".");
	if (!complete && jobs_stopping())
		printf("Stopped early. Run the command again%s to finish.\n",
			   options.list_file != NULL && !options.if_exists ? " with --if-exists" : "");
}

static void
print_json(const Totals *totals, bool complete, double seconds)
{
	json_begin_run_report("drop", complete, seconds);
	json_count("transactions", plan.transactions);
	json_count("bytes", totals->bytes);
	json_counts(statuses, totals->by_status, STATUS_COUNT);

	json_open("objects", '[');
	foreach_item(item)
	{
		if (item->role == ROLE_BYSTANDER)
			continue;
		json_open(NULL, '{');
		json_string("type", item->type);
		json_string("name", item->name);
		json_count("oid", nodes[item->node].oid);
		json_string("origin", origins[item->role]);
		json_string("status", statuses[item->status]);
		json_string("reason", reasons[item->reason].word);
		json_string("detail", explain(item));
		json_count("bytes", item->bytes);
		json_close('}');
	}
	json_close(']');
	json_close('}');
}

/* Returns true if no target remains, or in a dry run if none would. */
bool
report_result(double seconds)
{
	Totals totals = add_up();
	bool complete = totals.by_status[STATUS_SKIPPED] + totals.by_status[STATUS_FAILED] == 0;

	if (options.json)
		print_json(&totals, complete, seconds);
	else if (options.dry_run)
		print_plan(stdout, "Would drop", PG_UINT32_MAX);
	else
		print_summary(&totals, complete, seconds);
	return complete;
}
