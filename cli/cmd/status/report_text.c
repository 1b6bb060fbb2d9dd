/*
 * report_text.c
 *		The "status" command's report for people.
 */
#include "postgres_fe.h"

#include "fe_utils/print.h"

#include "cmd/status/report.h"
#include "util/session.h"
#include "util/text.h"

/* What does not depend on the size of the buffer pool. */
static const char other_features[] =
	"  Whatever the pool's size, pg_fastdrop helps if you:\n"
	"    - TRUNCATE many tables that are mostly empty, as test suites do;\n"
	"    - see queries stall while VACUUM cuts off a table's empty tail;\n"
	"    - wait for drops of large tables (fastdrop.defer_threshold);\n"
	"    - wait for DROP DATABASE (fastdrop.defer_databases);\n"
	"    - have many temporary tables with ON COMMIT DELETE ROWS, or large temp_buffers.\n"
	"  The commands \"drop\" and \"space\" work without the extension.\n";

/* Read-only settings that are put into words where they matter. */
static const char *const hidden_settings[] = {
	"fastdrop.passive_reason", "fastdrop.checked_release", "fastdrop.active_paths",
	"fastdrop.paths_needing_first", "fastdrop.paths_without_worker"};

static bool
is_hidden(const char *setting)
{
	for (size_t i = 0; i < lengthof(hidden_settings); i++)
		if (strcmp(setting, hidden_settings[i]) == 0)
			return true;
	return false;
}

static void
print_library(const Findings *findings)
{
	printf("Library:    %s", findings->loaded ? "loaded" : "not loaded");
	if (findings->loaded && findings->with_citus)
		printf(", beside Citus");
	else if (findings->listed_first != ANSWER_UNKNOWN)
		printf(", %s", findings->listed_first == ANSWER_YES ? "listed first" : "not listed first");
	if (findings->status != NULL)
		printf(", version %s", named_field(findings->status, 0, "library_version"));

	if (findings->passive_reason != NULL)
		printf(", passive: %s", findings->passive_reason);
	else if (findings->loaded && !findings->enabled)
		printf(", switched off");
	else if (findings->loaded && findings->every_path_off)
		printf(", with every path off");
	putchar('\n');
}

static void
print_overview(const Findings *findings, const char *database)
{
	const char *version = named_field(findings->server, 0, "extension_version");
	const char *label = "Settings:";

	printf("Server:     PostgreSQL %s%s, shared_buffers = %s\n",
		   named_field(findings->server, 0, "server_version"),
		   named_field_is(findings->server, 0, "standby", "t") ? ", a standby" : "",
		   named_field(findings->server, 0, "shared_buffers"));
	print_library(findings);
	printf("Extension:  %s%s in database \"%s\"\n", version != NULL ? "version " : "not created",
		   version != NULL ? printable(version) : "", printable(database));

	for (int row = 0; row < PQntuples(findings->settings); row++)
	{
		if (is_hidden(PQgetvalue(findings->settings, row, 0)))
			continue;
		printf("%-12s%s = '%s'\n", label, PQgetvalue(findings->settings, row, 0),
			   PQgetvalue(findings->settings, row, 1));
		label = "";
	}
}

static void
print_queue(const Findings *findings)
{
	const char *worker = named_field(findings->status, 0, "worker_pid");
	const char *seconds = named_field(findings->queue, 0, "seconds_to_free");
	int64 relations = field_int(findings->queue, 0, 0);
	int64 databases = field_int(findings->queue, 0, PQfnumber(findings->queue, "databases"));

	if (relations == 0)
		printf("Queue:      %s", databases > 0 ? "no relations" : "empty");
	else
		printf("Queue:      " INT64_FORMAT " relation%s, %s still to be freed, the oldest for %s s",
			   relations, PLURAL(relations), pretty_size(field_int(findings->queue, 0, 1)),
			   named_field(findings->queue, 0, "oldest_seconds"));
	if (seconds != NULL)
		printf("; about %.0f s at fastdrop.free_rate", strtod(seconds, NULL));
	printf("; %s%s\n", worker != NULL ? "worker is process " : "no worker",
		   worker != NULL ? worker : "");
	if (databases > 0)
		printf("            " INT64_FORMAT " dropped database%s for a checkpoint, with %s\n",
			   databases, databases == 1 ? " waits" : "s wait",
			   pretty_size(
				   field_int(findings->queue, 0, PQfnumber(findings->queue, "database_bytes"))));
}

static void
print_saving(const Saving *saving)
{
	printf("Saved:      roughly %.1f s since %.10s\n", saving->seconds, saving->since);
	printf("            That is " INT64_FORMAT " avoided pass%s over the buffer pool at %.2f ms,\n",
		   saving->passes, saving->passes == 1 ? "" : "es", saving->pass_ms);
	printf("            %s.\n", saving->measured
									? "as measured below"
									: "which is typical of its size; --measure times it here");
	printf("            Temporary tables, empty tables, shorter locks and deferral come on top.\n");
}

static void
print_counters(const PGresult *paths)
{
	static const char *const counters[] = {"relations", "skipped", "buffers_discarded",
										   "by_lookup", "by_pass", "fallbacks",
										   "total_ms"};
	printTableOpt style = {.format = PRINT_ALIGNED,
						   .start_table = true,
						   .stop_table = true,
						   .encoding = pg_char_to_encoding("UTF8")};
	printTableContent table;

	printTableInit(&table, &style, NULL, 2 + lengthof(counters), PQntuples(paths));
	printTableAddHeader(&table, (char *) "path", false, 'l');
	printTableAddHeader(&table, (char *) "active", false, 'l');
	for (size_t i = 0; i < lengthof(counters); i++)
		printTableAddHeader(&table, (char *) counters[i], false, 'r');
	for (int row = 0; row < PQntuples(paths); row++)
	{
		const char *active = named_field_is(paths, row, "active", "t") ? "yes" : "no";

		printTableAddCell(&table, PQgetvalue(paths, row, PQfnumber(paths, "path")), false, false);
		printTableAddCell(&table, (char *) active, false, false);
		for (size_t i = 0; i < lengthof(counters); i++)
			printTableAddCell(&table, PQgetvalue(paths, row, PQfnumber(paths, counters[i])), false,
							  false);
	}
	printTable(&table, stdout, false, NULL);
	printTableCleanup(&table);
}

/* One line for each path that has a value in "column".  "count" names a column to show with it. */
static void
print_reasons(const PGresult *paths, const char *heading, const char *column, const char *count)
{
	int lines = 0;

	for (int row = 0; row < PQntuples(paths); row++)
	{
		const char *reason = named_field(paths, row, column);

		if (reason == NULL)
			continue;
		if (lines++ == 0)
			puts(heading);
		printf("  %s: ", named_field(paths, row, "path"));
		if (count != NULL)
			printf("%s, most recently: ", named_field(paths, row, count));
		puts(printable(reason));
	}
	if (lines > 0)
		putchar('\n');
}

static void
print_timings(const char *label, const Timings *timings)
{
	if (timings->taken)
		printf("  %-21s rollback of CREATE TABLE %.2f ms, TRUNCATE %.2f ms\n", label,
			   timings->rollback_ms, timings->truncate_ms);
}

static void
print_measurement(const Measurement *measurement)
{
	printf("Measured on an empty table, as the fastest of %d:\n", MEASURE_ROUNDS);
	print_timings("without pg_fastdrop:", &measurement->stock);
	print_timings("with pg_fastdrop:", &measurement->ours);
	printf("  A rollback with no file to remove takes %.2f ms.\n", measurement->floor_ms);

	if (!measurement->stock.taken)
		puts("  To compare with the server by itself, use a role that may set fastdrop.enabled.");
	else if (gains_little(measurement))
		printf("  Expect to save only about %.2f ms on a small drop, which nobody will notice.\n%s",
			   measurement->saving_ms, other_features);
	else
		printf(
			"  The pass over the buffer pool takes about %.1f ms. Expect to save %.1f ms on each\n"
			"  transaction that drops or truncates small tables: %.0f s in 10,000.\n",
			measurement->pass_ms, measurement->saving_ms, measurement->saving_ms * 10);
	putchar('\n');
}

void
status_print_text(const StatusReport *report)
{
	const Findings *findings = report->findings;

	print_overview(findings, report->database);
	if (findings->queue != NULL)
		print_queue(findings);
	if (report->saving != NULL)
		print_saving(report->saving);
	putchar('\n');
	if (findings->paths != NULL)
	{
		print_counters(findings->paths);
		print_reasons(findings->paths, "Paths that are off:", "inactive_reason", NULL);
		print_reasons(findings->paths, "Fallbacks to the server:", "last_fallback_reason",
					  "fallbacks");
	}
	if (report->measurement != NULL)
		print_measurement(report->measurement);

	puts(report->advice->count > 0 ? "Advice:" : "No setting needs changing.");
	for (uint32 i = 0; i < report->advice->count; i++)
		printf("  - %s\n", report->advice->items[i].text);
	puts("To see what takes up disk space that could be given back, run \"" PROGRAM_NAME
		 " space\".");
}
