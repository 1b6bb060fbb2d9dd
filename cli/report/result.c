/*
 * result.c
 *		Prints the result of a run.
 *
 * --quiet hides only what the user asked for and got.  What a cascade took, and
 * what stays, are always listed in full.
 */
#include "postgres_fe.h"

#include "plan/detach.h"
#include "report/json.h"
#include "report/work.h"
#include "util/jobs.h"
#include "util/text.h"

/* The word for a status, which is part of the JSON format. */
const char *
status_word(const Wording *wording, Status status)
{
	static const char *const words[STATUS_COUNT] = {
		[STATUS_PLANNED] = "planned", [STATUS_ABSENT] = "absent", [STATUS_SPARED] = "spared",
		[STATUS_SKIPPED] = "skipped", [STATUS_FAILED] = "failed",
	};

	return status == STATUS_DROPPED ? wording->done : words[status];
}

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
	char *heading;

	if (work->settings->quiet && count_remaining(&totals) == 0 && !has_cascaded(&task->plan))
		return;
	heading = psprintf("%s because of --cascade", capitalized(work->words->done));
	print_section(stdout, &task->plan, heading, STATUS_DROPPED, "cascade", ALL_ITEMS);
	pg_free(heading);
	print_section(stdout, &task->plan, "Skipped", STATUS_SKIPPED, NULL, ALL_ITEMS);
	print_section(stdout, &task->plan, "Failed", STATUS_FAILED, NULL, ALL_ITEMS);
	print_amount(stdout, capitalized(work->words->done), &totals, work->measured);
	printf(" in database \"%s\"", printable(task->database->name));
	if (!work->settings->all)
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
	const ChoiceSettings *choice = work->tasks[0].choice.settings;

	for (const Task *task = work->tasks; task < work->tasks + work->count; task++)
		if (is_worth_showing(work, task))
			print_task(work, task, seconds);
	if (work->settings->all && !work->settings->quiet)
	{
		fputs("In all, ", stdout);
		print_amount(stdout, work->words->done, totals, work->measured);
		printf(" in %.1f s.\n", seconds);
	}
	if (count_remaining(totals) > 0 && jobs_stopping())
		printf("Stopped early. Run the command again%s to finish.\n",
			   choice->list_file != NULL && !choice->if_exists ? " with --if-exists" : "");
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
	if (why_no_concurrent_detach(plan, parent) != NULL)
		return NULL;
	return plan->why_always_detach != NULL ? "first" : "if_busy";
}

static void
print_json_objects(Json *json, const Work *work, const Task *task)
{
	foreach_item(item, &task->plan)
	{
		if (item->role == ROLE_BYSTANDER)
			continue;
		json_open(json, NULL, '{');
		json_string(json, "type", item->type);
		json_string(json, "name", item->name);
		json_count(json, "oid", item_oid(&task->plan, item));
		json_string(json, "origin", item_origin(item));
		json_string(json, "status", status_word(work->words, item->status));
		json_string(json, "reason", reason_word(item->reason));
		json_string(json, "detail", explain(&task->plan, item));
		json_count(json, "bytes", item->bytes);
		json_string(json, "detach", detach_word(&task->plan, item));
		json_string(json, "database", task->database->name);
		json_count(json, "blocking_pid", item->blocking_pid != 0 ? item->blocking_pid : -1);
		json_open(json, "cautions", '[');
		foreach_caution(caution, item)
		{
			json_open(json, NULL, '{');
			json_string(json, "code", caution->code);
			json_string(json, "text", caution->text);
			json_close(json, '}');
		}
		json_close(json, ']');
		json_close(json, '}');
	}
}

static void
print_json(Json *json, const Work *work, const Totals *totals, double seconds)
{
	const char *statuses[STATUS_COUNT];

	for (Status status = 0; status < STATUS_COUNT; status++)
		statuses[status] = status_word(work->words, status);
	json_begin_run_report(json, work->command, &work->databases, count_remaining(totals) == 0,
						  seconds);
	json_count(json, "transactions", totals->transactions);
	json_count(json, "bytes", work->measured ? totals->bytes : -1);
	json_counts(json, statuses, totals->by_status, STATUS_COUNT);

	json_open(json, "databases", '[');
	for (int i = 0; i < work->count; i++)
		json_string(json, NULL, work->tasks[i].database->name);
	json_close(json, ']');
	json_open(json, "objects", '[');
	for (int i = 0; i < work->count; i++)
		print_json_objects(json, work, &work->tasks[i]);
	json_close(json, ']');
}

/* Prints the report.  Returns true if no target remains, or in a dry run if none would. */
bool
report_result(const Work *work, double seconds, ReportExtra extra)
{
	Totals totals = add_up(work->tasks, work->count);
	Json json;

	if (work->settings->json)
		print_json(&json, work, &totals, seconds);
	else if (work->settings->dry_run)
		print_preview(stdout, work, "Would", ALL_ITEMS);
	else
		print_summary(work, &totals, seconds);
	if (extra != NULL)
		extra(work, work->settings->json ? &json : NULL);
	if (work->settings->json)
		json_close(&json, '}');
	return count_remaining(&totals) == 0;
}
