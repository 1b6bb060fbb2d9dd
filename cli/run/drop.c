/*
 * drop.c
 *		The action that drops.  Every name in its statements is qualified, and was
 *		quoted by the server.
 */
#include "postgres_fe.h"

#include "run/action.h"

/* The server's work on a DROP grows with the square of the objects in it. */
#define NAMES_PER_DROP 16

/* The DROP statements of a batch, while they are being written. */
typedef struct Script
{
	PQExpBuffer sql;
	const char *keyword; /* of the open statement, if any */
	bool cascade;
	int names;
} Script;

static void
end_statement(Script *script)
{
	if (script->keyword != NULL)
		appendPQExpBufferStr(script->sql, script->cascade ? " CASCADE;" : ";");
	script->keyword = NULL;
	script->names = 0;
}

/*
 * A child that goes in the same statement as its parent is not named.  The server
 * finds it, and an extension may remove it first, as TimescaleDB does its chunks.
 */
static bool
is_named(const Plan *plan, const Item *item)
{
	foreach_link_before(link, plan, item)
	{
		const Item *parent = &plan->items[link->before];

		if (link->kind == LINK_FAMILY && parent->group == item->group &&
			parent->status == STATUS_PLANNED)
			return false;
	}
	return item->status == STATUS_PLANNED;
}

/*
 * A cycle of objects of one kind goes in one statement.  A mixed cycle needs
 * CASCADE, after which its later statements may find nothing left to drop.
 */
static void
script_group(Script *script, const Batch *batch, GroupId group)
{
	const char *some_keyword = NULL;
	bool mixed = false;
	bool cascade = false;

	foreach_member(item, batch->plan, group)
	{
		bool named = is_named(batch->plan, item);

		if (named && some_keyword == NULL)
			some_keyword = drop_keyword(item);
		mixed |= named && strcmp(drop_keyword(item), some_keyword) != 0;
		cascade |= item->cascades || mixed || (!named && item->role == ROLE_CHILD);
	}
	if (mixed || batch->if_exists || cascade != script->cascade || script->names >= NAMES_PER_DROP)
		end_statement(script);
	script->cascade = cascade;

	foreach_member(item, batch->plan, group)
	{
		const char *keyword = drop_keyword(item);

		if (!is_named(batch->plan, item))
			continue;

		/* DROP OPERATOR CLASS and DROP OPERATOR FAMILY take only one name. */
		if (script->keyword != NULL && strcmp(keyword, script->keyword) == 0 &&
			strstr(keyword, "OPERATOR ") == NULL)
			appendPQExpBuffer(script->sql, ", %s", item->name);
		else
		{
			end_statement(script);
			appendPQExpBuffer(script->sql, "DROP %s %s%s", keyword,
							  mixed || batch->if_exists ? "IF EXISTS " : "", item->name);
			script->keyword = keyword;
		}
	}
	script->names += (int) batch->plan->groups[group].count;
	if (mixed)
		end_statement(script);
}

/* Appends the statements that must commit together with the drops. */
static void
script_mends(const Batch *batch, PQExpBuffer sql)
{
	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		foreach_member(item, batch->plan, batch->groups.values[i])
		{
			if (item->status == STATUS_PLANNED && item->mend != NULL)
				appendPQExpBufferStr(sql, item->mend);
		}
	}
}

static void
write_drops(const Batch *batch, PQExpBuffer sql)
{
	Script script = {.sql = sql};

	appendPQExpBufferStr(sql, SQL_USER_PATH);
	script_detaches(batch, sql);
	appendPQExpBufferStr(sql, SQL_EMPTY_PATH);
	script_detach_products(batch, sql);

	appendPQExpBufferStr(sql, SQL_USER_PATH);
	for (uint32 i = 0; i < batch->groups.count; i++)
		script_group(&script, batch, batch->groups.values[i]);
	end_statement(&script);
	appendPQExpBufferStr(sql, SQL_EMPTY_PATH);
	script_mends(batch, sql);
	script_deletions(batch, sql);
}

const Action drop_action = {
	.words = {"drop", "dropping", "dropped",
			  "Drop them? This cannot be undone; with --trash it could be."},
	.drops_indexes = true,
	.write = write_drops,
	.check = check_deletions,
};
