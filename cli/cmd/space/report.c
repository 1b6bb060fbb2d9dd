/*
 * report.c
 *		The "space" command's report, for people and for programs.
 *
 * In the JSON every key is always there, and is null where it does not apply.
 */
#include "postgres_fe.h"

#include "cmd/space/report.h"
#include "report/json.h"
#include "util/text.h"

#define SIZE_COLUMNS 11

/* These two are part of the JSON format. */
static const char *const kinds[] = {[WASTE_DEAD_ROWS] = "dead_rows",
									[WASTE_EMPTY_TAIL] = "empty_tail",
									[WASTE_FREE_SPACE] = "free_space",
									[WASTE_INDEX_SPACE] = "index_free_space",
									[WASTE_INVALID_INDEX] = "invalid_index",
									[WASTE_TRASH] = "trash",
									[WASTE_LEFTOVER] = "leftover_partition",
									[WASTE_TEMP_TABLE] = "temporary_table",
									[WASTE_INVALID_DATABASE] = "invalid_database",
									[WASTE_DEFERRED] = "deferred_drop",
									[WASTE_ORPHANS] = "orphan_files"};
static const char *const bases[] = {[BASIS_FILES] = "files",
									[BASIS_SAMPLE] = "sample",
									[BASIS_MAP] = "free_space_map",
									[BASIS_STATISTICS] = "statistics"};

/* Adds up the lines from "first" on.  *estimated is set if any of them is an estimate. */
static int64
add_up_from(const SpaceReport *report, uint32 first, bool *estimated)
{
	int64 bytes = 0;

	*estimated = false;
	for (uint32 i = first; i < report->waste_count; i++)
	{
		bytes += report->wastes[i].bytes;
		*estimated = *estimated || report->wastes[i].basis != BASIS_FILES;
	}
	return bytes;
}

static void
print_size(int64 bytes, bool estimated)
{
	const char *size = pretty_size(bytes);

	printf("%*s%s  ", Max(SIZE_COLUMNS - (int) strlen(size), 1), estimated ? "~" : "", size);
}

/* Starts a further line about the same waste. */
static void
print_label(const char *label)
{
	printf("%*s    %-7s", SIZE_COLUMNS, "", label);
}

static void
print_waste(const Waste *waste, bool name_database)
{
	print_size(waste->bytes, waste->basis != BASIS_FILES);
	printf("%s", printable(waste->name));
	if (name_database && waste->database != NULL)
		printf(", in database %s", printable(waste->database));
	putchar('\n');
	print_label("why:");
	puts(printable(waste->why));
	if (waste->holder != NULL)
	{
		print_label("held:");
		printf("only those that died in the last " INT64_FORMAT " transaction%s, by %s\n",
			   waste->holder->age, PLURAL(waste->holder->age),
			   printable(waste->holder->description));
		print_label("first:");
		printf("if those matter: %s\n", printable(waste->holder->release));
	}
	if (waste->remedy.command == NULL)
		return;
	print_label("run:");
	puts(printable(waste->remedy.command));
	if (strcmp(printable(waste->remedy.command), waste->remedy.command) != 0)
	{
		print_label("note:");
		puts("a name has characters that cannot be shown, so take this command from --json");
	}
	print_label("locks:");
	printf("%s; needs %s%s\n", waste->remedy.locks,
		   waste->remedy.room > 0 ? pretty_size(waste->remedy.room) : "no",
		   waste->remedy.room > 0 ? " of room, and as much for WAL" : " room");
}

static void
print_gap(const Gap *gap, bool name_database)
{
	printf("  - ");
	if (name_database && gap->database != NULL)
		printf("in database %s, ", printable(gap->database));
	if (gap->example != NULL)
		printf("%s", printable(gap->example));
	if (gap->count > 1)
		printf(" and " INT64_FORMAT " more", gap->count - 1);
	printf("%s%s\n", gap->example != NULL ? ": " : "", gap->text);
}

void
space_print_text(const SpaceReport *report, const DatabaseList *databases, uint32 top)
{
	bool estimated;
	int64 bytes;

	for (uint32 i = 0; i < Min(top, report->waste_count); i++)
		print_waste(&report->wastes[i], databases->settings->all);
	if (top < report->waste_count)
	{
		bytes = add_up_from(report, top, &estimated);
		print_size(bytes, estimated);
		printf("in %u smaller place%s; --top shows more\n", report->waste_count - top,
			   PLURAL(report->waste_count - top));
	}

	bytes = add_up_from(report, 0, &estimated);
	if (report->waste_count == 0)
		puts("Found no space worth giving back.");
	else
	{
		print_size(bytes, estimated);
		printf("in total%s\n", estimated ? "; ~ marks an estimate" : "");
	}

	if (report->gap_count > 0)
		puts("\nWhat could not be seen:");
	for (uint32 i = 0; i < report->gap_count; i++)
		print_gap(&report->gaps[i], databases->settings->all);
}

static void
json_holder(Json *json, const Holder *holder)
{
	if (holder == NULL)
	{
		json_literal(json, "held_by", NULL);
		return;
	}
	json_open(json, "held_by", '{');
	json_string(json, "kind", holder->kind);
	json_string(json, "name", holder->name);
	json_count(json, "age", holder->age);
	json_string(json, "description", holder->description);
	json_string(json, "release", holder->release);
	json_close(json, '}');
}

static void
json_waste(Json *json, const Waste *waste)
{
	const Remedy *remedy = &waste->remedy;

	json_open(json, NULL, '{');
	json_string(json, "kind", kinds[waste->kind]);
	json_string(json, "database", waste->database);
	json_string(json, "name", waste->name);
	json_count(json, "bytes", waste->bytes);
	json_bool(json, "estimated", waste->basis != BASIS_FILES);
	json_string(json, "basis", bases[waste->basis]);
	json_string(json, "why", waste->why);
	json_holder(json, waste->holder);
	json_string(json, "sql", remedy->for_shell ? NULL : remedy->command);
	json_string(json, "shell", remedy->for_shell ? remedy->command : NULL);
	json_string(json, "locks", remedy->locks);
	json_count(json, "room_bytes", remedy->command != NULL ? remedy->room : -1);
	json_close(json, '}');
}

void
space_print_json(const SpaceReport *report, const DatabaseList *databases, uint32 top)
{
	bool estimated;
	Json json;

	json_begin_report(&json, "space", databases_only_name(databases));
	json_count(&json, "total_bytes", add_up_from(report, 0, &estimated));
	json_bool(&json, "estimated", estimated);
	json_count(&json, "count", report->waste_count);
	json_open(&json, "findings", '[');
	for (uint32 i = 0; i < Min(top, report->waste_count); i++)
		json_waste(&json, &report->wastes[i]);
	json_close(&json, ']');

	json_open(&json, "unseen", '[');
	for (const Gap *gap = report->gaps; gap < report->gaps + report->gap_count; gap++)
	{
		json_open(&json, NULL, '{');
		json_string(&json, "code", gap->code);
		json_string(&json, "database", gap->database);
		json_string(&json, "text", gap->text);
		json_string(&json, "example", gap->example);
		json_count(&json, "count", gap->example != NULL ? gap->count : -1);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}
