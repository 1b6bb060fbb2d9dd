/*
 * result.c
 *		Prints the result of "drop".
 *
 * --quiet hides only what the user asked for and got.  What a cascade took, and
 * what stays, are always listed in full.
 */
#include "postgres_fe.h"

#include "util/jobs.h"
#include "report/json.h"
#include "util/text.h"
#include "report/work.h"
#include "plan/detach.h"

/* Part of the JSON format. */
static const char *const statuses[STATUS_COUNT] = {
	[STATUS_PLANNED] = "planned", [STATUS_DROPPED] = "dropped", [STATUS_ABSENT] = "absent",
	[STATUS_SPARED] = "spared",	  [STATUS_SKIPPED] = "skipped", [STATUS_FAILED] = "failed",
};

static bool
has_cascaded(const Plan *plan)
{
	foreach_item(item, plan)
	{
		if (item->status == STATUS_DROPPED && strcmp(item_origin(item), "cascade") == 0)
			return true;
	}
	return false;
}

/* With --all, the time is that of the whole run, and is left for the last line. */
static void
print_task(const Work *work, const Task *task, double seconds)
{
	Totals totals = add_up(task, 1);

	if (options.quiet && count_remaining(&totals) == 0 && !has_cascaded(&task->plan))
		return;
	print_section(stdout, &task->plan, "Dropped because of --cascade", STATUS_DROPPED, "cascade",
				  ALL_ITEMS);
	print_section(stdout, &task->plan, "Skipped", STATUS_SKIPPED, NULL, ALL_ITEMS);
	print_section(stdout, &task->plan, "Failed", STATUS_FAILED, NULL, ALL_ITEMS);
	print_amount(stdout, "Dropped", &totals, work->measured);
	printf(" in database \"%s\"", printable(task->database->name));
	if (!options.all)
		printf(" in %.1f s", seconds);
	printf("; %u skipped, %u failed", totals.by_status[STATUS_SKIPPED],
		   totals.by_status[STATUS_FAILED]);
	if (totals.by_status[STATUS_ABSENT] > 0)
		printf(", %u already gone", totals.by_status[STATUS_ABSENT]);
	puts(".");
}

static void
print_summary(const Work *work, const Totals *totals, double seconds)
{
	for (const Task *task = work->tasks; task < work->tasks + work->count; task++)
		if (is_worth_showing(work, task))
			print_task(work, task, seconds);
	if (options.all && !options.quiet)
	{
		print_amount(stdout, "In all, dropped", totals, work->measured);
		printf(" in %.1f s.\n", seconds);
	}
	if (count_remaining(totals) > 0 && jobs_stopping())
		printf("Stopped early. Run the command again%s to finish.\n",
			   options.list_file != NULL && !options.if_exists ? " with --if-exists" : "");
}

/* What has been done, or is to be, to take a partition from a parent that stays. */
static const char *
detach_word(const Plan *plan, Item *item)
{
	const Item *parent = partition_parent(plan, item);

	if (item->former_parent != 0 || (item->referenced_by != 0 && item->status == STATUS_DROPPED))
		return "done";
	if (item->detach_pending && item->status != STATUS_DROPPED)
		return "pending";
	if (!is_planned_target(item) || detach_root(plan, item) != item)
		return NULL;
	if (needs_detach(item))
		return "first";
	return why_no_concurrent_detach(plan, parent) == NULL ? "if_busy" : NULL;
}

static void
print_json_objects(const Task *task)
{
	foreach_item(item, &task->plan)
	{
		if (item->role == ROLE_BYSTANDER)
			continue;
		json_open(NULL, '{');
		json_string("type", item->type);
		json_string("name", item->name);
		json_count("oid", item_oid(&task->plan, item));
		json_string("origin", item_origin(item));
		json_string("status", statuses[item->status]);
		json_string("reason", reason_word(item->reason));
		json_string("detail", explain(&task->plan, item));
		json_count("bytes", item->bytes);
		json_string("detach", detach_word(&task->plan, item));
		json_string("database", task->database->name);
		json_close('}');
	}
}

static void
print_json(const Work *work, const Totals *totals, double seconds)
{
	json_begin_run_report("drop", count_remaining(totals) == 0, seconds);
	json_count("transactions", totals->transactions);
	json_count("bytes", work->measured ? totals->bytes : -1);
	json_counts(statuses, totals->by_status, STATUS_COUNT);

	json_open("databases", '[');
	for (int i = 0; i < work->count; i++)
		json_string(NULL, work->tasks[i].database->name);
	json_close(']');
	json_open("objects", '[');
	for (int i = 0; i < work->count; i++)
		print_json_objects(&work->tasks[i]);
	json_close(']');
	json_close('}');
}

/* Returns true if no target remains, or in a dry run if none would. */
bool
report_result(const Work *work, double seconds)
{
	Totals totals = add_up(work->tasks, work->count);

	if (options.json)
		print_json(work, &totals, seconds);
	else if (options.dry_run)
		print_preview(stdout, work, "Would drop", ALL_ITEMS);
	else
		print_summary(work, &totals, seconds);
	return count_remaining(&totals) == 0;
}
