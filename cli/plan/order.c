/*
 * order.c
 *		Puts the targets in groups, and the groups in order.
 *
 * Targets that are linked in a cycle must go in one transaction, so a group is
 * a strongly connected component of the links.  Tarjan's algorithm yields each
 * component after all those that it waits for.
 *
 * A group that needs more locks than one transaction may take is broken up.
 * First its partitions are allowed to go ahead of their parent.  If that is not
 * enough, its tables go one by one and take each other's foreign keys along.
 */
#include "postgres_fe.h"

#include "plan/plan.h"
#include "util/session.h"

/*
 * Larger transactions gain nothing, keep tables locked for longer and fill the
 * lock tables of standbys.
 */
#define MAX_BATCH_LOCKS 4000

typedef struct Visit
{
	uint32 number; /* 0 until visited */
	uint32 lowest;
	LinkId next;
} Visit;

typedef struct Search
{
	Plan *plan;
	Visit *visits;
	uint32 visited;
	Vector path; /* in place of recursion: a chain of tables can be very long */
	Vector open; /* visited, and not yet in a group */
} Search;

static void
begin_visit(Search *search, ItemId item)
{
	search->visited++;
	search->visits[item] =
		(Visit){search->visited, search->visited, search->plan->items[item].first_before};
	vector_push(&search->path, item);
	vector_push(&search->open, item);
}

static void
close_group(Search *search, ItemId root)
{
	Plan *plan = search->plan;
	Group *group = &plan->groups[plan->group_count];
	ItemId member;

	*group = (Group){.first = plan->members.count};
	do
	{
		member = search->open.values[--search->open.count];
		vector_push(&plan->members, member);
		plan->items[member].group = plan->group_count;
		group->count++;
		group->locks += plan->items[member].locks;
	} while (member != root);
	plan->group_count++;
}

static void
search_from(Search *search, ItemId start)
{
	const Plan *plan = search->plan;

	begin_visit(search, start);
	while (search->path.count > 0)
	{
		ItemId item = search->path.values[search->path.count - 1];
		Visit *visit = &search->visits[item];
		const Link *link;

		if (visit->next == 0)
		{
			search->path.count--;
			if (visit->lowest == visit->number)
				close_group(search, item);
			continue;
		}

		/* A link is looked at again after the visit that it starts. */
		link = &plan->links[visit->next];
		if (!link->cut && is_planned_target(&plan->items[link->before]))
		{
			if (search->visits[link->before].number == 0)
			{
				begin_visit(search, link->before);
				continue;
			}
			if (plan->items[link->before].group == 0)
				visit->lowest = Min(visit->lowest, search->visits[link->before].lowest);
		}
		visit->next = link->next_before;
	}
}

static void
search_all(Search *search, bool referenced)
{
	foreach_item(item, search->plan)
	{
		ItemId id = item_id(search->plan, item);

		if (is_planned_target(item) && (item->referenced_by != 0) == referenced &&
			search->visits[id].number == 0)
			search_from(search, id);
	}
}

static void
form_groups(Plan *plan)
{
	Search search = {.plan = plan, .visits = pg_malloc0(plan->item_count * sizeof(Visit))};

	plan->group_count = 1;
	plan->members.count = 0;
	foreach_item(item, plan)
		item->group = 0;

	/* The rows that refer to a partition may be in other partitions that go, so it comes late. */
	search_all(&search, false);
	search_all(&search, true);

	pg_free(search.visits);
	vector_free(&search.path);
	vector_free(&search.open);
}

/* Cuts the links of one kind inside the groups that are too large.  Were there any? */
static bool
cut_links(Plan *plan, LinkKind kind)
{
	bool any = false;

	for (LinkId id = 1; id < plan->link_count; id++)
	{
		Link *link = &plan->links[id];
		GroupId group = plan->items[link->after].group;

		if (link->kind != kind || group == 0 || group != plan->items[link->before].group ||
			plan->groups[group].locks <= plan->batch_locks)
			continue;
		link->cut = any = true;
		if (kind == LINK_CONSTRAINT)
			plan->items[link->after].cascades = true;
	}
	return any;
}

/* All jobs together take at most half of the room that the lock table now has. */
static void
read_lock_budget(Plan *plan, PGconn *conn)
{
	PGresult *result = run_query(conn,
								 "SELECT current_setting('max_locks_per_transaction')::int8 *"
								 " (current_setting('max_connections')::int8 +"
								 "  current_setting('max_prepared_transactions')::int8),"
								 " count(*) FROM pg_locks WHERE NOT fastpath",
								 NULL);
	int64 size = Min(field_int(result, 0, 0), PG_INT32_MAX);

	/* The table can outgrow its size, so "full" does not mean that nothing fits. */
	plan->free_locks = Max(size - field_int(result, 0, 1), size / 4);
	plan->batch_locks = Min(plan->free_locks / 2 / plan->database->settings->jobs, MAX_BATCH_LOCKS);
	PQclear(result);
}

void
plan_order(Plan *plan, PGconn *conn)
{
	read_lock_budget(plan, conn);
	plan->groups = pg_malloc0(plan->item_count * sizeof(Group));
	form_groups(plan);
	if (cut_links(plan, LINK_FAMILY))
		form_groups(plan);
	if (cut_links(plan, LINK_CONSTRAINT))
		form_groups(plan);
}
