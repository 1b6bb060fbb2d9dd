/*
 * report.c
 *		Prints the preview and the result of "restore".
 *
 * Only the chosen objects are ever cut down to a sample.  What comes back unasked, what
 * happens to a table that was never in the trash, and every problem are listed in full.
 */
#include "postgres_fe.h"

#include "cmd/restore/report.h"
#include "util/jobs.h"
#include "util/text.h"
#include "util/warnings.h"

/* Part of the JSON format. */
static const char *const statuses[STATUS_COUNT] = {
	[STATUS_PLANNED] = "planned", [STATUS_DROPPED] = "restored", [STATUS_ABSENT] = "absent",
	[STATUS_SPARED] = "spared",	  [STATUS_SKIPPED] = "skipped",	 [STATUS_FAILED] = "failed",
};

/* Counts the objects of some databases. */
RestoreTotals
add_up_restores(const Restore *restores, int count)
{
	RestoreTotals sum = {0};

	for (const Restore *restore = restores; restore < restores + count; restore++)
	{
		sum.flaws += restore->flawed;
		foreach_entry(entry, &restore->trash)
		{
			const Fate *fate = fate_of(restore, entry);

			if (fate->origin == ORIGIN_NONE)
				continue;
			sum.totals.by_status[fate->status]++;
			sum.flaws += fate->reason != NULL;
			if (fate->status != STATUS_PLANNED && fate->status != STATUS_DROPPED)
				continue;
			if (strchr(TABLE_RELKINDS, entry->relkind) != NULL)
				sum.totals.tables++;
			else
				sum.totals.others++;
			sum.totals.bytes += Max(entry->bytes, 0);
		}
	}
	return sum;
}

static void
print_entry(FILE *out, const Entry *entry, const Fate *fate)
{
	fprintf(out, "  %s %s", entry->type, printable(entry->old_name));
	if (strcmp(entry->old_name, fate->new_name) != 0)
		fprintf(out, " as %s", printable(fate->new_name));
	if (fate->detail != NULL)
		fprintf(out, ": %s\n", printable(fate->detail));
	else if (entry->restored_to != NULL)
		fputs(" (an earlier restore is to be finished)\n", out);
	else if (entry->bytes > 0)
		fprintf(out, " (%s, trashed %s)\n", pretty_size(entry->bytes), printable(entry->bin->time));
	else
		fprintf(out, " (trashed %s)\n", printable(entry->bin->time));
}

/* Lists the entries of a status that have this origin; with ORIGIN_NONE, that have a problem. */
static void
print_entries(FILE *out, const Restore *restore, const char *heading, Status status, Origin origin,
			  uint32 limit)
{
	uint32 count = 0;

	foreach_entry(entry, &restore->trash)
	{
		const Fate *fate = fate_of(restore, entry);

		if (fate->status != status ||
			(origin != ORIGIN_NONE ? fate->origin != origin : fate->reason == NULL))
			continue;
		if (count == 0)
			fprintf(out, "%s:\n", heading);
		if (count++ < limit)
			print_entry(out, entry, fate);
	}
	if (count > limit)
		fprintf(out, "  ... and %u more (--dry-run lists them all)\n", count - limit);
}

static void
print_ties(FILE *out, const Restore *restore, uint32 limit)
{
	uint32 count = 0;

	foreach_entry(entry, &restore->trash)
	{
		for (uint32 i = entry->first_tie; entry->chosen && i < entry->first_tie + entry->tie_count;
			 i++)
		{
			const Tie *tie = &restore->trash.ties[i];
			const Mend *mend = &restore->mends[i];

			if (count == 0)
				fputs("To be made again:\n", out);
			if (count++ >= limit)
				continue;
			if (tie->kind == TIE_KEY)
				fprintf(out, "  foreign key %s from %s to %s\n", printable(tie->name),
						printable(mend->table), printable(mend->other));
			else if (tie->kind == TIE_PARTITION)
				fprintf(out, "  %s as a partition of %s %s\n", printable(mend->table),
						printable(mend->other), printable(tie->clauses));
			else
				fprintf(out, "  %s in publication %s\n", printable(mend->table),
						printable(tie->name));
		}
	}
	if (count > limit)
		fprintf(out, "  ... and %u more (--dry-run lists them all)\n", count - limit);
}

static bool
is_involved(const Restores *all, const Restore *restore)
{
	Totals totals = add_up_restores(restore, 1).totals;

	return !all->settings->common.all || totals.tables + totals.others + count_remaining(&totals) +
												 totals.by_status[STATUS_ABSENT] >
											 0;
}

/* "lead" begins the last sentence, and "limit" is the size of a sample. */
void
print_restore_preview(FILE *out, const Restores *all, const char *lead, uint32 limit)
{
	Totals totals = add_up_restores(all->items, all->databases.count).totals;
	const Database *server = &all->databases.items[0];
	int databases = 0;

	for (const Restore *restore = all->items; restore < all->items + all->databases.count;
		 restore++)
	{
		if (!is_involved(all, restore))
			continue;
		if (all->settings->common.all)
			fprintf(out, "%sDatabase \"%s\":\n", databases++ > 0 ? "\n" : "",
					printable(restore->database->name));
		print_entries(out, restore, "Chosen", STATUS_PLANNED, ORIGIN_CHOSEN, limit);
		print_entries(out, restore, "Needed by those", STATUS_PLANNED, ORIGIN_NEEDED, ALL_ITEMS);
		print_entries(out, restore, "Views that went along", STATUS_PLANNED, ORIGIN_CASCADE,
					  ALL_ITEMS);
		print_ties(out, restore, limit);
		print_entries(out, restore, "To be skipped", STATUS_SKIPPED, ORIGIN_NONE, limit);
		if (restore->older_copies > 0)
			fprintf(
				out,
				"Older copies of the same names stay in the trash: %u. --run chooses among them.\n",
				restore->older_copies);
	}
	fflush(out);
	warnings_release();

	fprintf(out, "%s ", lead);
	print_amount(out, "restore", &totals, true);
	if (all->settings->common.all)
		fprintf(out, " in %d database%s", databases, PLURAL(databases));
	else
		fprintf(out, " in database \"%s\"", printable(server->name));
	fprintf(out, " on host %s, port %s", printable(server->host), printable(server->port));
	if (count_remaining(&totals) > 0)
		fprintf(out, "; %u would stay in the trash", count_remaining(&totals));
	fputs(".\n", out);
}

static void
print_summary(const Restores *all, const Restore *restore, double seconds)
{
	RestoreTotals sum = add_up_restores(restore, 1);

	if (!is_involved(all, restore) || (all->settings->common.quiet && sum.flaws == 0))
		return;
	print_entries(stdout, restore, "Restored, but not as they were", STATUS_DROPPED, ORIGIN_NONE,
				  ALL_ITEMS);
	print_entries(stdout, restore, "Skipped", STATUS_SKIPPED, ORIGIN_NONE, ALL_ITEMS);
	print_entries(stdout, restore, "Failed", STATUS_FAILED, ORIGIN_NONE, ALL_ITEMS);
	print_amount(stdout, "Restored", &sum.totals, all->measured);
	printf(" in database \"%s\"", printable(restore->database->name));
	if (!all->settings->common.all)
		printf(" in %.1f s", seconds);
	printf("; %u skipped, %u failed", sum.totals.by_status[STATUS_SKIPPED],
		   sum.totals.by_status[STATUS_FAILED]);
	if (sum.totals.by_status[STATUS_ABSENT] > 0)
		printf(", %u no longer in the trash", sum.totals.by_status[STATUS_ABSENT]);
	puts(".");
}

static void
print_json_objects(Json *json, const Restore *restore)
{
	foreach_entry(entry, &restore->trash)
	{
		const Fate *fate = fate_of(restore, entry);

		if (fate->origin == ORIGIN_NONE)
			continue;
		json_open(json, NULL, '{');
		json_string(json, "type", entry->type);
		json_string(json, "name", entry->old_name);
		json_string(json, "new_name", fate->new_name);
		json_count(json, "oid", entry->oid);
		json_string(json, "origin", origin_word(fate->origin));
		json_string(json, "status", statuses[fate->status]);
		json_string(json, "reason", fate->reason);
		json_string(json, "detail", fate->detail);
		json_count(json, "bytes", entry->bytes);
		json_string(json, "run", entry->bin->run);
		json_string(json, "database", restore->database->name);
		json_close(json, '}');
	}
}

static void
print_json(const Restores *all, double seconds)
{
	RestoreTotals sum = add_up_restores(all->items, all->databases.count);
	Json json;

	json_begin_run_report(&json, "restore", &all->databases, sum.flaws == 0, seconds);
	json_count(&json, "bytes", all->measured ? sum.totals.bytes : -1);
	json_counts(&json, statuses, sum.totals.by_status, STATUS_COUNT);
	json_open(&json, "databases", '[');
	for (int i = 0; i < all->databases.count; i++)
		json_string(&json, NULL, all->databases.items[i].name);
	json_close(&json, ']');
	json_open(&json, "objects", '[');
	for (int i = 0; i < all->databases.count; i++)
		print_json_objects(&json, &all->items[i]);
	json_close(&json, ']');
	json_close(&json, '}');
}

/* Prints what has been done, or in a dry run what would be. */
void
print_restore_result(const Restores *all, double seconds)
{
	if (all->settings->common.json)
		print_json(all, seconds);
	else if (all->settings->common.dry_run)
		print_restore_preview(stdout, all, "Would", ALL_ITEMS);
	else
	{
		for (int i = 0; i < all->databases.count; i++)
			print_summary(all, &all->items[i], seconds);
		if (jobs_stopping())
			puts("Stopped early. Run the command again to finish.");
	}
}
