/*
 * fate.c
 *		Decides which chosen tables may still go, and gives the others a reason.
 *
 * These are the rules of the pg_fastdrop program, in its cli/plan/item.c.  A
 * table stays if it is no longer what was chosen, if one that must go before it
 * stays, or if it holds rows of a chosen partitioned table that stays.
 *
 * Nothing here takes a lock, so a verdict of "may go" holds only for a caller
 * that has the table's locks.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "drop_tables/drop_tables.h"

/* Gives a table a fate, unless it has a final one. */
static void
settle(ChosenTable *table, TableFate fate, const char *reason, const char *detail)
{
	if (table->fate != FATE_OPEN && table->fate != FATE_BATCHED)
		return;
	table->fate = fate;
	table->reason = reason;
	table->detail = detail;
}

/* Gives a fate to each table of a list that has no final one.  The texts are not copied. */
void
group_settle(List *group, TableFate fate, const char *reason, const char *detail)
{
	ListCell *cell;

	foreach(cell, group)
		settle(lfirst(cell), fate, reason, detail);
}

/* Is any table of the group still to be tried? */
bool
group_is_open(List *group)
{
	ListCell *cell;

	foreach(cell, group)
		if (((ChosenTable *) lfirst(cell))->fate == FATE_OPEN)
			return true;
	return false;
}

/* Returns the first table of the group that has an obstacle, or NULL. */
static const ChosenTable *
find_obstructed(List *group)
{
	ListCell *cell;

	foreach(cell, group)
		if (((ChosenTable *) lfirst(cell))->obstacle != NULL)
			return lfirst(cell);
	return NULL;
}

/* Do we expect the server to refuse the group? */
bool
group_has_obstacle(List *group)
{
	return find_obstructed(group) != NULL;
}

/*
 * Gives the tables of a group a fate for the sake of "cause".  If that is final,
 * an obstacle of a table's own says more, in the words of "detail" if any.
 */
static void
hold_group(List *group, TableFate fate, const ChosenTable *cause, const char *detail,
		   MemoryContext context)
{
	ListCell *cell;

	foreach(cell, group)
	{
		ChosenTable *table = lfirst(cell);

		if (fate == FATE_STAYS && table->obstacle != NULL)
			settle(table, fate, "dependent", detail != NULL ? detail : table->obstacle);
	}
	group_settle(
		group, fate, "held",
		MemoryContextStrdup(context, psprintf("it cannot go while %s stays", cause->name)));
}

/*
 * Leaves a group because some object depends on it.  "detail" is the server's
 * message, or NULL for a group that has an obstacle and was not tried.
 */
void
group_refuse(List *group, const char *detail, MemoryContext context)
{
	const ChosenTable *obstructed = find_obstructed(group);

	Assert(obstructed != NULL || detail != NULL);
	if (obstructed != NULL)
		hold_group(group, FATE_STAYS, obstructed, detail, context);
	else
		group_settle(group, FATE_STAYS, "dependent", detail);
}

/* Is every OID of one sorted list in another? */
static bool
is_subset(const List *some, const List *all)
{
	int found = 0;
	ListCell *cell;

	foreach(cell, all)
		if (found < list_length(some) && list_nth_oid(some, found) == lfirst_oid(cell))
			found++;
	return found == list_length(some);
}

/* Leaves a table, and with it its partitions, for a reason that lies in the table itself. */
static void
keep_table(ChosenTable *table, const char *reason, const char *detail)
{
	settle(table, FATE_STAYS, reason, detail);
	table->has_own_reason = true;
}

/* Settles a table that is gone, is no longer what was chosen, or is not ours to drop. */
void
chosen_table_check(ChosenTable *table)
{
	const ChosenTable *now = chosen_table_describe(table->relid);

	if (now == NULL)
		settle(table, FATE_ABSENT, NULL, NULL);
	else if (strcmp(now->name, table->name) != 0)
		keep_table(table, "renamed", "it was renamed after it was chosen");
	else if (now->parent != table->parent || strcmp(now->bound, table->bound) != 0)
		keep_table(table, "changed", "it was attached or detached after it was chosen");
	else if (!is_subset(now->partitions, table->partitions))
		keep_table(table, "changed", "it gained a partition after it was chosen");
	else if (!chosen_table_is_permitted(table->relid))
		keep_table(table, "permission",
				   "you must own it or its schema, and have USAGE on the schema");
}

/* Does a table stay, and not just because one of its partitions does? */
static bool
keeps_partitions(const ChosenTable *table)
{
	ListCell *cell;

	if (table->fate != FATE_STAYS)
		return false;
	foreach(cell, table->holders)
		if (((ChosenTable *) lfirst(cell))->fate == FATE_STAYS)
			return true;
	return table->has_own_reason;
}

/*
 * Returns the chosen table above a partition for whose sake it stays, or NULL.
 * A level between the two that was not chosen would go only with the upper one,
 * so it keeps its partitions whatever that one's reason is.
 */
static const ChosenTable *
find_keeper(const ChosenTable *table)
{
	for (; table->ancestor != NULL; table = table->ancestor)
		if (table->parent == table->ancestor->relid ? keeps_partitions(table->ancestor)
													: table->ancestor->fate == FATE_STAYS)
			return table->ancestor;
	return NULL;
}

/* Returns a table that stays, or has not gone yet, and keeps this member of a group; or NULL. */
static const ChosenTable *
find_holder(const ChosenTable *table, List *group)
{
	const ChosenTable *holder = find_keeper(table);
	ListCell *cell;

	if (holder != NULL)
		return holder;
	foreach(cell, table->after)
	{
		const ChosenTable *first = lfirst(cell);

		if (first->fate == FATE_STAYS ||
			(first->fate == FATE_OPEN && !list_member_ptr(group, first)))
			return first;
	}
	return NULL;
}

/* Can the group go now, for all we know?  If not, its tables are told why, in "context". */
bool
group_check(List *group, MemoryContext context)
{
	ListCell *cell;

	foreach(cell, group)
		chosen_table_check(lfirst(cell));
	foreach(cell, group)
	{
		const ChosenTable *table = lfirst(cell);
		const ChosenTable *holder = table->fate == FATE_OPEN ? find_holder(table, group) : NULL;

		if (holder != NULL)
		{
			hold_group(group, holder->fate, holder, NULL, context);
			return false;
		}
	}
	return group_is_open(group);
}

/* Judges afresh each table that was thought to go.  Returns how many stay. */
static int
foresee_once(List *groups)
{
	int staying = 0;
	ListCell *cell;
	ListCell *member;

	foreach(cell, groups)
	{
		List *group = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		foreach(member, group)
			if (((ChosenTable *) lfirst(member))->fate == FATE_DROPPED)
				((ChosenTable *) lfirst(member))->fate = FATE_OPEN;
		if (group_check(group, CurrentMemoryContext) && group_has_obstacle(group))
			group_refuse(group, NULL, CurrentMemoryContext);
		group_settle(group, FATE_DROPPED, NULL, NULL);
		foreach(member, group)
			staying += ((ChosenTable *) lfirst(member))->fate == FATE_STAYS;
	}
	return staying;
}

/*
 * Gives each table the fate that the catalogs suggest.  This is the dry run.
 * Partitions come before their parent, so what it keeps shows only the next time.
 */
void
groups_foresee(List *groups)
{
	int staying = 0;
	int before;

	do
	{
		before = staying;
		staying = foresee_once(groups);
	} while (staying > before);
}

/* Is another chosen table that this one's drop would lock foreseen to stay? */
static bool
has_staying_neighbour(const ChosenTable *table)
{
	ListCell *cell;

	foreach(cell, table->neighbours)
		if (((ChosenTable *) lfirst(cell))->fate == FATE_STAYS)
			return true;
	return false;
}

/*
 * Turns what groups_foresee() found into the start of a real run.  A table that
 * was foreseen to stay is still tried, since another extension may clear its
 * way.  The exception is a chosen table with chosen partitions: by the time that
 * the server refused it, they would be gone.
 */
void
groups_reopen(List *groups)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, groups)
		tables = list_concat(tables, lfirst(cell));
	foreach(cell, tables)
		((ChosenTable *) lfirst(cell))->intrusive |= has_staying_neighbour(lfirst(cell));
	foreach(cell, tables)
	{
		ChosenTable *table = lfirst(cell);

		if (table->fate == FATE_DROPPED ||
			(table->fate == FATE_STAYS && table->ancestor == NULL && !table->is_ancestor))
			table->fate = FATE_OPEN;
	}
	list_free(tables);
}
