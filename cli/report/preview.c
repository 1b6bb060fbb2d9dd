/*
 * preview.c
 *		Shows what a command is about to do, so that a mistake stands out.
 *
 * Only the chosen tables are ever cut down to a sample, and that holds the
 * largest.  What goes because of --cascade is always listed in full, since the
 * user has not asked for it by name.  What matters most comes last, next to the
 * question: warnings, the total, and the server.
 */
#include "postgres_fe.h"

#include "mb/pg_wchar.h"

#include "plan/detach.h"
#include "report/preview.h"
#include "report/work.h"
#include "util/text.h"
#include "util/warnings.h"

#define OBSTACLES_SHOWN 20

const printTableOpt table_style = {.format = PRINT_ALIGNED,
								   .border = 1,
								   .start_table = true,
								   .stop_table = true,
								   .encoding = PG_UTF8,
								   .columns = PG_INT32_MAX};

static int
by_name(const void *a, const void *b, void *argument)
{
	const Item *items = argument;

	return strcmp(items[*(const ItemId *) a].name, items[*(const ItemId *) b].name);
}

typedef struct SchemaTotals
{
	char *name; /* fit to print */
	Totals totals;
} SchemaTotals;

static int
smallest_last(const void *a, const void *b)
{
	const SchemaTotals *left = a;
	const SchemaTotals *right = b;

	if (left->totals.bytes != right->totals.bytes)
		return left->totals.bytes > right->totals.bytes ? -1 : 1;
	return strcmp(left->name, right->name);
}

/* Adds up the relations that are to go by schema.  Returns the number of schemas. */
static uint32
add_up_schemas(const Plan *plan, SchemaTotals **schemas)
{
	const char *previous = "";
	Vector items = {0};
	uint32 capacity = 0;
	uint32 count = 0;

	foreach_item(item, plan)
	{
		if (item->role != ROLE_BYSTANDER && item->status == STATUS_PLANNED && item->relkind != 0)
			vector_push(&items, item_id(plan, item));
	}
	qsort_arg(items.values, items.count, sizeof(ItemId), by_name, plan->items);
	for (uint32 i = 0; i < items.count; i++)
	{
		const Item *item = &plan->items[items.values[i]];
		int length = schema_length(item->name);

		if (count == 0 || strncmp(item->name, previous, length + 1) != 0)
		{
			char *name = pnstrdup(item->name, length);

			GROW_ARRAY(*schemas, count, capacity);
			(*schemas)[count++] = (SchemaTotals){.name = pg_strdup(printable(name))};
			pg_free(name);
		}
		count_item(&(*schemas)[count - 1].totals, item);
		previous = item->name;
	}
	vector_free(&items);
	return count;
}

static void
print_schemas(FILE *out, const Plan *plan)
{
	SchemaTotals *schemas = NULL;
	uint32 count = add_up_schemas(plan, &schemas);
	printTableContent table;

	if (count == 0)
		return;
	qsort(schemas, count, sizeof(SchemaTotals), smallest_last);
	printTableInit(&table, &table_style, NULL, 4, (int) count);
	printTableAddHeader(&table, "Schema", false, 'l');
	printTableAddHeader(&table, "Tables", false, 'r');
	printTableAddHeader(&table, "Other relations", false, 'r');
	printTableAddHeader(&table, "Size", false, 'r');
	for (const SchemaTotals *schema = schemas; schema < schemas + count; schema++)
	{
		printTableAddCell(&table, schema->name, false, true);
		printTableAddCell(&table, psprintf("%u", schema->totals.tables), false, true);
		printTableAddCell(&table, psprintf("%u", schema->totals.others), false, true);
		printTableAddCell(&table, pg_strdup(pretty_size(schema->totals.bytes)), false, true);
	}
	printTable(&table, out, false, NULL);
	printTableCleanup(&table);
	pg_free(schemas);
}

/* Says for each parent that stays how its partitions will leave it. */
static void
print_detaches(FILE *out, const Wording *words, const Plan *plan, uint32 limit)
{
	ItemId *keys = pg_malloc0(plan->item_count * sizeof(ItemId));
	uint32 parents = 0;

	foreach_item(item, plan)
	{
		const Item *root = is_planned_target(item) ? detach_root(plan, item) : NULL;

		if (root != NULL && needs_detach(item))
			keys[item_id(plan, partition_parent(plan, root))] = item->referenced_by;
		if (is_planned_target(item) && item->detach_pending)
			fprintf(out, "The detach of %s is pending; it is %s all the same.\n",
					printable(item->name), words->done);
	}
	foreach_item(parent, plan)
	{
		ItemId key = keys[item_id(plan, parent)];
		const char *why_not;

		if (!parent->loses_partitions || plan->settings->no_detach || parents++ >= limit)
			continue;
		why_not = why_no_concurrent_detach(plan, parent);
		if (key != 0)
			fprintf(out, "Partitions of %s are detached first, so that foreign key %s stays.\n",
					printable(parent->name), printable(plan->items[key].name));
		if (why_not != NULL)
			fprintf(
				out,
				"Partitions of %s cannot be detached concurrently, because %s; short locks are used.\n",
				printable(parent->name), why_not);
		else if (plan->why_always_detach != NULL)
			fprintf(out, "Partitions of %s are detached concurrently and then %s, because %s.\n",
					printable(parent->name), words->done, plan->why_always_detach);
		else if (key == 0)
			fprintf(out, "If %s is busy, its partitions are detached concurrently and then %s.\n",
					printable(parent->name), words->done);
	}
	if (parents > limit)
		fprintf(out, "... and the like for %u more partitioned tables.\n", parents - limit);
	pg_free(keys);
}

static void
print_large_groups(FILE *out, const Wording *words, const Plan *plan)
{
	for (GroupId group = 1; group < plan->group_count; group++)
		if (plan->groups[group].locks > plan->free_locks)
			fprintf(
				out,
				"%s %s takes %u locks, and the server is sure to have room for only %u; it is tried once, alone.\n",
				capitalized(words->ongoing), printable(member_of(plan, group, 0)->name),
				plan->groups[group].locks, plan->free_locks);
}

static void
print_task(FILE *out, const Wording *words, const Task *task, uint32 limit)
{
	const Plan *plan = &task->plan;
	char *failed = psprintf("Cannot be %s", words->done);

	for (SimpleStringListCell *note = task->choice.notes.head; note != NULL; note = note->next)
		fprintf(out, "%s\n", printable(note->val));
	print_schemas(out, plan);
	print_section(out, plan, "Chosen", STATUS_PLANNED, "chosen", limit);
	print_section(out, plan, "Their partitions", STATUS_PLANNED, "partition", limit);
	print_section(out, plan, "Because of --drop-schema", STATUS_PLANNED, "schema", limit);
	print_section(out, plan, "Because of --cascade", STATUS_PLANNED, "cascade", ALL_ITEMS);
	print_section(out, plan, "To be skipped", STATUS_SKIPPED, NULL, limit);
	print_section(out, plan, failed, STATUS_FAILED, NULL, limit);
	print_detaches(out, words, plan, limit);
	print_large_groups(out, words, plan);
	print_cautions(out, plan, limit);
	pg_free(failed);
}

/* Prints the plans.  "lead" goes before the verb of the total, and "limit" is the size of a sample. */
void
print_preview(FILE *out, const Work *work, const char *lead, uint32 limit)
{
	const Database *server = work->tasks[0].database;
	Totals totals = add_up(work->tasks, work->count);
	int databases = 0;

	for (const Task *task = work->tasks; task < work->tasks + work->count; task++)
	{
		if (!is_worth_showing(work, task))
			continue;
		if (work->settings->all)
			fprintf(out, "%sDatabase \"%s\":\n", databases++ > 0 ? "\n" : "",
					printable(task->database->name));
		print_task(out, work->words, task, limit);
	}
	fflush(out);
	warnings_release();

	fprintf(out, "%s ", lead);
	print_amount(out, work->words->verb, &totals, true);
	if (work->settings->all)
		fprintf(out, " in %d database%s", databases, PLURAL(databases));
	else
		fprintf(out, " in database \"%s\"", printable(server->name));
	fprintf(out, " on host %s, port %s", printable(server->host), printable(server->port));
	if (count_remaining(&totals) > 0)
		fprintf(out, "; %u would stay", count_remaining(&totals));
	fputs(".\n", out);
}

/* Lists on standard error what the plans would skip. */
void
print_obstacles(const Work *work)
{
	for (const Task *task = work->tasks; task < work->tasks + work->count; task++)
	{
		char *heading = psprintf("Would stay in database \"%s\"", printable(task->database->name));

		print_section(stderr, &task->plan, heading, STATUS_SKIPPED, NULL, OBSTACLES_SHOWN);
		print_section(stderr, &task->plan, heading, STATUS_FAILED, NULL, OBSTACLES_SHOWN);
		pg_free(heading);
	}
}
