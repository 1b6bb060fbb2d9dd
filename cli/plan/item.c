/*
 * item.c
 *		Keeps the items of a plan and the links between them.
 *
 * When a target has to stay, all that is linked after it stays too.  No DROP is
 * ever sent for an object whose dependents have not been dealt with.
 */
#include "postgres_fe.h"

#include "plan/item.h"

/* All that a schema can hold, as pg_identify_object() and DROP name it. */
static const struct
{
	const char *type;
	const char *keyword;
} object_types[] = {
	{"table", "TABLE"},
	{"foreign table", "FOREIGN TABLE"},
	{"view", "VIEW"},
	{"materialized view", "MATERIALIZED VIEW"},
	{"sequence", "SEQUENCE"},
	{"index", "INDEX"},
	{"function", "ROUTINE"},
	{"procedure", "ROUTINE"},
	{"aggregate", "ROUTINE"},
	{"type", "TYPE"},
	{"collation", "COLLATION"},
	{"conversion", "CONVERSION"},
	{"operator", "OPERATOR"},
	{"operator class", "OPERATOR CLASS"},
	{"operator family", "OPERATOR FAMILY"},
	{"statistics object", "STATISTICS"},
	{"text search configuration", "TEXT SEARCH CONFIGURATION"},
	{"text search dictionary", "TEXT SEARCH DICTIONARY"},
	{"text search parser", "TEXT SEARCH PARSER"},
	{"text search template", "TEXT SEARCH TEMPLATE"},
	{"schema", "SCHEMA"},
};

static ItemId
append_item(Plan *plan, NodeId node, Role role)
{
	GROW_ARRAY(plan->items, plan->item_count, plan->item_capacity);
	plan->items[plan->item_count] = (Item){.node = node, .role = role, .bytes = -1};
	return plan->item_count++;
}

/* Makes a plan with nothing in it. */
void
plan_init(Plan *plan, const Choice *choice, const PlanSettings *settings)
{
	*plan = (Plan){.database = choice->database, .choice = choice, .settings = settings};
	append_item(plan, 0, ROLE_BYSTANDER);
	GROW_ARRAY(plan->links, plan->link_count, plan->link_capacity);
	plan->links[plan->link_count++] = (Link){0};
}

/* Returns the item that answers for a node, adding one in "role" if there is none. */
ItemId
item_add(Plan *plan, NodeId node, Role role)
{
	ItemId id = plan->graph.nodes[node].item;

	if (id == 0)
	{
		id = plan->graph.nodes[node].item = append_item(plan, node, role);
		plan->targets_left += is_target(&plan->items[id]);
	}
	return id;
}

/* Gives a part of a target a line of its own in the reports. */
void
item_add_part(Plan *plan, NodeId node)
{
	ItemId part = append_item(plan, node, ROLE_PART);
	Item *target = node_home(plan, node);

	plan->items[part].next_part = target->next_part;
	target->next_part = part;
}

void
item_link(Plan *plan, ItemId before, ItemId after, LinkKind kind)
{
	const Link *latest = &plan->links[plan->items[before].first_after];

	/* One foreign key is several rows of pg_depend. */
	if (latest->after == after && latest->kind == kind)
		return;

	GROW_ARRAY(plan->links, plan->link_count, plan->link_capacity);
	plan->links[plan->link_count] = (Link){.before = before,
										   .after = after,
										   .next_before = plan->items[after].first_before,
										   .next_after = plan->items[before].first_after,
										   .kind = kind};
	plan->items[after].first_before = plan->items[before].first_after = plan->link_count++;
}

/* Adds a caution to an item.  The texts are not copied. */
void
item_caution(Item *item, const char *code, const char *text, bool routine)
{
	Caution **last = &item->cautions;

	while (*last != NULL)
		last = &(*last)->next;
	*last = pg_malloc(sizeof(Caution));
	**last = (Caution){code, text, routine};
}

/* Gives an item, and its parts, their final status. */
void
item_settle(Plan *plan, Item *item, Status status)
{
	bool stays = status == STATUS_SKIPPED || status == STATUS_FAILED;

	if (is_planned_target(item))
		plan->targets_left--;
	item->status = status;
	item->reason = REASON_NONE;
	item->cause = 0;
	item->detail = NULL;

	for (ItemId id = item->next_part; id != 0; id = plan->items[id].next_part)
	{
		plan->items[id].status = stays ? STATUS_SKIPPED : status;
		plan->items[id].reason = stays ? REASON_HELD : REASON_NONE;
		plan->items[id].cause = stays ? item_id(plan, item) : 0;
	}
}

static void
stop_one(Plan *plan, Item *item, Reason reason, ItemId cause, const char *detail)
{
	bool failed = reason == REASON_ERROR || reason == REASON_TOO_MANY_LOCKS;

	item_settle(plan, item, failed ? STATUS_FAILED : STATUS_SKIPPED);
	item->reason = reason;
	item->cause = cause;
	item->detail = detail;
}

static void
hold(Plan *plan, Vector *stopped, Item *item, ItemId cause)
{
	if (item == NULL || !is_planned_target(item))
		return;
	stop_one(plan, item, REASON_HELD, cause, NULL);
	vector_push(stopped, item_id(plan, item));
}

/*
 * The rows of a partitioned table are in its partitions, so to keep it is to
 * keep them, even if they were chosen.  The exception is a table that stays
 * only because one of its partitions does.
 */
static void
hold_partitions(Plan *plan, Vector *stopped, Item *parent, ItemId cause)
{
	const Node *culprit = &plan->graph.nodes[plan->items[cause].node];

	if (parent->holds_partitions || (culprit->partition && culprit->owner == parent->node))
		return;
	parent->holds_partitions = true;
	foreach_edge(edge, &plan->graph, parent->node)
	{
		Item *partition = edge->kind == EDGE_PARTITION ? node_item(plan, edge->to) : NULL;

		/* One that stays already may do so only for the sake of a partition of its own. */
		hold(plan, stopped, partition, item_id(plan, parent));
		if (partition != NULL)
			hold_partitions(plan, stopped, partition, item_id(plan, parent));
	}
}

/* Leaves a target alone, and so also the targets that could go only after it or with it. */
void
item_stop(Plan *plan, Item *item, Reason reason, ItemId cause, const char *detail)
{
	Vector stopped = {0};

	/* A reason of its own says more than that another object stays. */
	if (!is_target(item) || (item->status != STATUS_PLANNED && item->reason != REASON_HELD))
		return;
	stop_one(plan, item, reason, cause, detail);

	vector_push(&stopped, item_id(plan, item));
	for (uint32 i = 0; i < stopped.count; i++)
	{
		ItemId current = stopped.values[i];

		hold_partitions(plan, &stopped, &plan->items[current], plan->items[current].cause);
		for (LinkId id = plan->items[current].first_after; id != 0; id = plan->links[id].next_after)
		{
			Item *after = &plan->items[plan->links[id].after];

			hold(plan, &stopped, after, current);
			hold_partitions(plan, &stopped, after, current);
		}
	}
	vector_free(&stopped);
}

/* Why an item goes, in a word that is part of the JSON format. */
const char *
item_origin(const Item *item)
{
	static const char *const origins[] = {
		[ROLE_CHOSEN] = "chosen", [ROLE_PARTITION] = "partition", [ROLE_CHILD] = "cascade",
		[ROLE_SCHEMA] = "schema", [ROLE_PART] = "chosen",		  [ROLE_CASCADED] = "cascade",
		[ROLE_BYSTANDER] = "",
	};

	return origins[item->role];
}

/* Returns NULL for a kind of object that this program does not know. */
const char *
drop_keyword(const Item *item)
{
	for (size_t i = 0; i < lengthof(object_types); i++)
		if (strcmp(item->type, object_types[i].type) == 0)
			return object_types[i].keyword;
	return NULL;
}
