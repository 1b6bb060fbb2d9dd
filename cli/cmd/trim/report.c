/*
 * report.c
 *		The "trim" command's report, for people and for programs.
 *
 * The JSON always has every table.  A dry run puts those that would give back most first.
 */
#include "postgres_fe.h"

#include "cmd/trim/trim.h"
#include "report/json.h"
#include "util/jobs.h"
#include "util/text.h"

typedef struct Summary
{
	uint32 counts[NUM_TRIM_STATUSES];
	bool complete;
	double seconds;
} Summary;

static void
print_json(Json *json, const TrimWork *work, const Summary *summary)
{
	bool measured = work->databases.settings->dry_run && work->all_can_preview;
	const char *statuses[NUM_TRIM_STATUSES];

	for (TrimStatus status = 0; status < NUM_TRIM_STATUSES; status++)
		statuses[status] = trim_status_name(status);
	json_begin_run_report(json, "trim", &work->databases, summary->complete, summary->seconds);
	json_count(json, "bytes_freed", work->bytes_freed);
	json_count(json, "bytes_to_free", measured ? work->bytes_to_free : -1);
	json_counts(json, statuses, summary->counts, lengthof(statuses));
	json_open(json, "tables", '[');
	for (const TrimTable *table = work->tables; table < work->tables + work->count; table++)
	{
		json_open(json, NULL, '{');
		json_string(json, "database", table->database->name);
		json_string(json, "name", table->name);
		json_count(json, "oid", table->oid);
		json_string(json, "status", trim_status_name(table->status));
		json_string(json, "reason", table->reason);
		json_string(json, "detail", table->detail);
		json_count(json, "bytes_before", table->bytes_before);
		json_count(json, "bytes_after", table->bytes_after);
		json_count(json, "bytes_to_free", table->bytes_to_free);
		json_string(json, "explanation", table->explanation);
		json_count(json, "steps", table->steps);
		json_decimal(json, "lock_ms", table->lock_ms);
		json_decimal(json, "longest_lock_ms", table->longest_lock_ms);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

/* Starts a line about a table. */
static void
print_name(const TrimTable *table)
{
	printf("  %s", printable(table->name));
	if (table->database->settings->all)
		printf(", in database %s", printable(table->database->name));
}

static void
print_problem(const TrimTable *table)
{
	print_name(table);
	printf(": %s: %s\n", trim_status_name(table->status), printable(table->detail));
}

static void
print_forecast(const TrimTable *table)
{
	print_name(table);
	if (table->bytes_to_free > 0)
		printf(": %s", pretty_size(table->bytes_to_free));
	else if (table->explanation != NULL)
		printf(": %s: %s", table->bytes_to_free == 0 ? "nothing" : "not measured",
			   printable(table->explanation));
	putchar('\n');
}

/* Lists the tables that would give something back, and those of which nobody could tell. */
static void
print_dry_run(const TrimWork *work, const Summary *summary)
{
	bool verbose = work->databases.settings->verbose;
	uint32 planned = summary->counts[TRIM_PLANNED];
	uint32 idle = 0;
	uint32 unmeasured = 0;

	for (const TrimTable *table = work->tables; table < work->tables + work->count; table++)
	{
		idle += table->bytes_to_free == 0;
		unmeasured += table->bytes_to_free < 0 && table->explanation != NULL;
		if (table->detail != NULL)
			print_problem(table);
		else if (table->bytes_to_free != 0 || verbose)
			print_forecast(table);
	}

	planned -= idle + unmeasured;
	printf("Would trim %u table%s", planned, PLURAL(planned));
	if (work->all_can_preview)
		printf(", and give back %s.\n", pretty_size(work->bytes_to_free));
	else
		puts(". Sizes need version 1.1 of the extension, on a writable server.");
	if (unmeasured > 0)
		printf("%u table%s could not be measured.\n", unmeasured, PLURAL(unmeasured));
	if (idle > 0 && !verbose)
		printf("%u other%s no empty tail; --verbose says why, and \"%s space\" what would help.\n",
			   idle, idle == 1 ? " has" : "s have", PROGRAM_NAME);
}

static void
print_result(const TrimWork *work, const Summary *summary)
{
	const uint32 *counts = summary->counts;
	const Settings *settings = work->databases.settings;
	bool quiet = settings->quiet;

	/* Of all the tables of a server, most have nothing to give back. */
	bool explain = !quiet && (!settings->all || settings->verbose);

	for (const TrimTable *table = work->tables; table < work->tables + work->count; table++)
	{
		if (table->explanation != NULL && explain)
		{
			print_name(table);
			printf(": unchanged: %s\n", printable(table->explanation));
		}
		if (bytes_freed_from(table) > 0 && !quiet)
		{
			print_name(table);
			printf(": %s to %s, longest lock %.0f ms\n", pretty_size(table->bytes_before),
				   pretty_size(table->bytes_after), table->longest_lock_ms);
		}
		if (table->detail != NULL)
			print_problem(table);
	}
	if (!quiet || !summary->complete)
		printf("Gave back %s in %.1f s; %u trimmed, %u unchanged, %u stopped, %u skipped, "
			   "%u failed.\n",
			   pretty_size(work->bytes_freed), summary->seconds, counts[TRIM_TRIMMED],
			   counts[TRIM_UNCHANGED], counts[TRIM_STOPPED], counts[TRIM_SKIPPED],
			   counts[TRIM_FAILED]);
}

static int
compare_forecasts(const void *left, const void *right)
{
	const TrimTable *a = left;
	const TrimTable *b = right;

	if (a->bytes_to_free != b->bytes_to_free)
		return a->bytes_to_free > b->bytes_to_free ? -1 : 1;
	if (a->database != b->database)
		return a->database->number - b->database->number;
	return (a->oid > b->oid) - (a->oid < b->oid);
}

/* Prints the report, once all jobs have ended.  Returns whether no work remains. */
bool
trim_report(TrimWork *work, double seconds)
{
	const Settings *settings = work->databases.settings;
	Summary summary = {.seconds = seconds};
	uint32 undone = 0;
	Json json;

	for (uint32 i = 0; i < work->count; i++)
	{
		summary.counts[work->tables[i].status]++;
		undone += work->tables[i].status >= TRIM_STOPPED;
	}
	summary.complete = undone == 0 && !(settings->dry_run && jobs_stopping());
	if (settings->dry_run && work->count > 0)
		qsort(work->tables, work->count, sizeof(TrimTable), compare_forecasts);

	if (settings->json)
		print_json(&json, work, &summary);
	else
		(settings->dry_run ? print_dry_run : print_result)(work, &summary);
	if (!settings->json && !summary.complete && jobs_stopping())
		puts("Stopped early. Run the command again to finish.");
	return summary.complete;
}
