/*
 * listing.c
 *		Counts and lists the items of a plan, for the preview and the report.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "plan/detach.h"
#include "report/work.h"
#include "util/text.h"

/* The words are part of the JSON format. */
static const struct
{
	const char *word;
	const char *predicate; /* said of the cause, or else of the item itself */
} reasons[] = {
	[REASON_NONE] = {NULL, NULL},
	[REASON_DEPENDENT] = {"dependent", "depends on it; --cascade would drop that too"},
	[REASON_REQUIRED] = {"required", "needs it, so it cannot be dropped alone"},
	[REASON_REFERENCED] = {"referenced", NULL},
	[REASON_EXTENSION] = {"extension", "belongs to an extension, and would be affected"},
	[REASON_EXCLUDED] = {"excluded", "is excluded, and would be affected"},
	[REASON_PERMISSION] = {"permission", NULL},
	[REASON_IRREVERSIBLE] = {"irreversible", NULL},
	[REASON_MANAGED] = {"managed", NULL},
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

const char *
reason_word(Reason reason)
{
	return reasons[reason].word;
}

void
count_item(Totals *totals, const Item *item)
{
	if (item->role == ROLE_BYSTANDER)
		return;
	totals->by_status[item->status]++;
	if (item->status != STATUS_PLANNED && item->status != STATUS_DROPPED)
		return;
	if (item->relkind != 0 && strchr(TABLE_RELKINDS, item->relkind) != NULL)
		totals->tables++;
	else
	{
		totals->others++;
		totals->chosen_others += item->role == ROLE_CHOSEN;
	}
	totals->bytes += Max(item->bytes, 0);
}

Totals
add_up(const Task *tasks, int count)
{
	Totals totals = {0};

	for (const Task *task = tasks; task < tasks + count; task++)
	{
		foreach_item(item, &task->plan)
			count_item(&totals, item);
		totals.transactions += task->plan.transactions;
	}
	return totals;
}

/* With --all, most databases may have nothing that was chosen. */
bool
is_worth_showing(const Work *work, const Task *task)
{
	return work->count == 1 || task->plan.item_count > 1;
}

/* Says what has been done to an item that stays, or what could not be. */
static void
explain_state(PQExpBuffer text, const Plan *plan, const Item *item)
{
	const Item *cause = &plan->items[item->cause];

	if (item->former_parent != 0)
		appendPQExpBuffer(text, "; it has already been detached from %s",
						  plan->items[item->former_parent].name);
	else if (item->detach_pending)
		appendPQExpBufferStr(text,
							 "; its detach is pending, so its parent no longer shows its rows");
	else if (item->invalidated)
		appendPQExpBufferStr(text, "; it is not valid, so queries do not use it");
	else if (item->reason == REASON_BUSY && cause->loses_partitions &&
			 why_no_concurrent_detach(plan, cause) != NULL)
		appendPQExpBuffer(text, "; no concurrent detach, because %s",
						  why_no_concurrent_detach(plan, cause));
}

/* Returns why an item stays, or NULL.  The text lasts until the next call. */
const char *
explain(const Plan *plan, const Item *item)
{
	static PQExpBufferData text;
	const Item *cause = &plan->items[item->cause];

	if (item->reason == REASON_NONE)
		return NULL;
	if (text.data == NULL)
		initPQExpBuffer(&text);
	if (item->detail != NULL || item->cause == 0)
		printfPQExpBuffer(&text, "%s",
						  item->detail != NULL ? item->detail : reasons[item->reason].predicate);
	else
		printfPQExpBuffer(&text, "%s %s %s", cause->type, cause->name,
						  reasons[item->reason].predicate);
	explain_state(&text, plan, item);
	return text.data;
}

static void
print_item(FILE *out, const Plan *plan, const Item *item)
{
	fprintf(out, "  %s %s", item->type, printable(item->name));
	if (item->reason != REASON_NONE)
		fprintf(out, ": %s", printable(explain(plan, item)));
	else if (item->bytes > 0)
		fprintf(out, " (%s)", pretty_size(item->bytes));
	fputc('\n', out);
}

/* These may be very many, and the last line of the summary covers them. */
static bool
was_not_reached(const Item *item)
{
	return (item->reason == REASON_INTERRUPTED || item->reason == REASON_CONNECTION_LOST) &&
		   item->detail == NULL && item->former_parent == 0 && !item->detach_pending &&
		   !item->invalidated;
}

static int
largest_first(const void *a, const void *b, void *argument)
{
	const Item *left = (const Item *) argument + *(const ItemId *) a;
	const Item *right = (const Item *) argument + *(const ItemId *) b;

	if (left->bytes != right->bytes)
		return left->bytes > right->bytes ? -1 : 1;
	return (left > right) - (left < right);
}

/* Lists the items of a status, and of an origin unless that is NULL, the largest first. */
void
print_section(FILE *out, const Plan *plan, const char *heading, Status status, const char *origin,
			  uint32 limit)
{
	Vector items = {0};

	foreach_item(item, plan)
	{
		if (item->role != ROLE_BYSTANDER && item->status == status && !was_not_reached(item) &&
			(origin == NULL || strcmp(item_origin(item), origin) == 0))
			vector_push(&items, item_id(plan, item));
	}
	if (items.count == 0)
		return;
	qsort_arg(items.values, items.count, sizeof(ItemId), largest_first, plan->items);

	fprintf(out, "%s:\n", heading);
	for (uint32 i = 0; i < Min(items.count, limit); i++)
		print_item(out, plan, &plan->items[items.values[i]]);
	if (items.count > limit)
		fprintf(out, "  ... and %u more (--dry-run lists them all)\n", items.count - limit);
	vector_free(&items);
}

void
print_amount(FILE *out, const char *verb, const Totals *totals, bool with_size)
{
	fprintf(out, "%s %u table%s", verb, totals->tables, PLURAL(totals->tables));
	if (totals->others > 0)
		fprintf(out, " and %u other object%s", totals->others, PLURAL(totals->others));
	if (with_size)
		fprintf(out, " (%s)", pretty_size(totals->bytes));
}
