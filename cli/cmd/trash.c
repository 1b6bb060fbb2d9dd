/*
 * trash.c
 *		The "trash" command, which lists what is in the trash and changes nothing.
 */
#include "postgres_fe.h"

#include "cmd/commands.h"
#include "report/json.h"
#include "report/preview.h"
#include "trash/select.h"
#include "util/text.h"
#include "util/warnings.h"

static struct
{
	Settings common;
	Selection selection;
} settings = {.common = DEFAULT_SETTINGS, .selection = {.anyones = true}};

static const OptionUse options[] = {
	{&pattern_options, &settings.selection.patterns},
	{&run_choice_options, &settings.selection},
	{&all_options, &settings.common},
	{0},
};

/* Returns false if a record is damaged. */
static bool
read_database(Trash *trash, Database *database)
{
	PGconn *conn = session_open(database);
	bool sound;

	run_command(conn, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY");
	trash_read(trash, conn);
	if (settings.selection.patterns.excludes.head != NULL)
		trash_read_needs(trash, conn);
	sound = trash_select(trash, conn, &settings.selection);
	run_command(conn, "COMMIT");
	trash_measure(trash, conn);
	session_close(conn);

	foreach_bin(bin, trash)
	{
		if (bin->damage == NULL && bin->strays > 0)
			warn_user(
				"schema %s holds %d relation%s that its record does not name, and that restore and purge leave alone",
				bin->name, bin->strays, PLURAL(bin->strays));
	}
	return sound;
}

/* What a restore has moved out takes no room in the trash. */
static int64
bytes_held(const Entry *entry)
{
	return entry->chosen && entry->restored_to == NULL ? Max(entry->bytes, 0) : 0;
}

static void
add_cell(printTableContent *table, const char *text)
{
	printTableAddCell(table, pg_strdup(printable(text)), false, true);
}

static void
print_table(const Trash *trash, uint32 count)
{
	static const char *const headers[] = {"Old name", "Type", "Size", "Trashed", "By", "Run"};
	printTableContent table;

	printTableInit(&table, &table_style, NULL, lengthof(headers), (int) count);
	for (size_t i = 0; i < lengthof(headers); i++)
		printTableAddHeader(&table, (char *) headers[i], false, i == 2 ? 'r' : 'l');
	foreach_entry(entry, trash)
	{
		if (!entry->chosen)
			continue;
		add_cell(&table, entry->old_name);
		add_cell(&table, entry->restored_to != NULL ? "unfinished restore" : entry->type);
		add_cell(&table, entry->bytes >= 0 ? pretty_size(entry->bytes) : "");
		add_cell(&table, entry->bin->time);
		add_cell(&table, entry->bin->by);
		add_cell(&table, entry->bin->run);
	}
	printTable(&table, stdout, false, NULL);
	printTableCleanup(&table);
}

static void
print_text(const DatabaseList *databases, const Trash *trashes)
{
	bool any = false;

	for (int i = 0; i < databases->count; i++)
	{
		uint32 count = 0;
		int64 bytes = 0;

		foreach_entry(entry, &trashes[i])
		{
			count += entry->chosen;
			bytes += bytes_held(entry);
		}
		if (count == 0)
			continue;
		if (any)
			putchar('\n');
		any = true;
		print_table(&trashes[i], count);
		printf("%u object%s (%s) in the trash of database \"%s\".\n", count, PLURAL(count),
			   pretty_size(bytes), printable(databases->items[i].name));
	}
	if (!any)
		puts("Found nothing in the trash.");
}

static void
print_json_entry(Json *json, const Database *database, const Entry *entry)
{
	char *location = psprintf(
		"%s.%s", entry->restored_to != NULL ? entry->restored_to : entry->bin->name, entry->name);

	json_open(json, NULL, '{');
	json_string(json, "type", entry->type);
	json_string(json, "name", entry->old_name);
	json_count(json, "oid", entry->oid);
	json_string(json, "status", entry->restored_to != NULL ? "unfinished" : "trashed");
	json_string(json, "location", location);
	json_count(json, "bytes", entry->bytes);
	json_string(json, "time", entry->bin->time);
	json_string(json, "by", entry->bin->by);
	json_string(json, "run", entry->bin->run);
	json_string(json, "database", database->name);
	json_close(json, '}');
	pg_free(location);
}

static void
print_json(const DatabaseList *databases, const Trash *trashes)
{
	int64 bytes = 0;
	Json json;

	json_begin_report(&json, "trash", databases_only_name(databases));
	json_open(&json, "objects", '[');
	for (int i = 0; i < databases->count; i++)
	{
		foreach_entry(entry, &trashes[i])
		{
			bytes += bytes_held(entry);
			if (entry->chosen)
				print_json_entry(&json, &databases->items[i], entry);
		}
	}
	json_close(&json, ']');
	json_count(&json, "bytes", bytes);
	json_open(&json, "damaged", '[');
	for (int i = 0; i < databases->count; i++)
	{
		foreach_bin(bin, &trashes[i])
		{
			if (bin->damage == NULL)
				continue;
			json_open(&json, NULL, '{');
			json_string(&json, "schema", bin->name);
			json_string(&json, "detail", bin->damage);
			json_string(&json, "database", databases->items[i].name);
			json_close(&json, '}');
		}
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

static ExitCode
run_trash(void)
{
	DatabaseList databases = databases_list(&settings.common);
	Trash *trashes = pg_malloc(databases.count * sizeof(Trash));
	bool sound = true;

	foreach_database(database, &databases)
		sound &= read_database(&trashes[database->number], database);
	trash_select_finish(&settings.selection);
	if (settings.common.json)
		print_json(&databases, trashes);
	else
		print_text(&databases, trashes);
	pg_free(trashes);
	return sound ? EXIT_DONE : EXIT_INCOMPLETE;
}

const Command trash_command = {"trash", "list what is in the trash", &settings.common, options,
							   run_trash};
