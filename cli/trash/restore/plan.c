/*
 * plan.c
 *		Works out what a restore brings back, under which names, and what is in the way.
 *
 * A record can name any table, and can claim any old name for its own.  So one role's
 * entry never draws another role's out of the trash, unless the first is a superuser, and
 * never decides which table the other's ties lead to.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "trash/restore/restore.h"
#include "trash/sql.h"
#include "util/warnings.h"

/* For relation $1[i], which is to go to schema $2[i]: what it would clash with there. */
static const char clashes_sql[] =
	"SELECT * FROM (SELECT position - 1, n.oid IS NULL AS homeless, coalesce("
	" (SELECT (SELECT quote_ident(relname) FROM pg_class WHERE (relname, relnamespace) = (own.relname, n.oid))"
	"  FROM unnest(c.oid || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = c.oid)"
	"   || ARRAY(SELECT objid FROM pg_depend WHERE (refclassid, refobjid, classid) = (c.tableoid, c.oid, c.tableoid)"
	"    AND refobjsubid > 0 AND deptype IN ('a', 'i'))) AS part (oid),"
	"  LATERAL (SELECT relname FROM pg_class WHERE oid = part.oid OFFSET 0) own ORDER BY 1 LIMIT 1),"
	" (SELECT quote_ident(typname) FROM pg_type WHERE (typname, typnamespace) = (c.relname, n.oid)"
	"  AND typelem = 0 AND c.reltype <> 0),"
	" (SELECT min(quote_ident(stxname)) FROM pg_statistic_ext own JOIN pg_statistic_ext taken USING (stxname)"
	"  WHERE own.stxrelid = c.oid AND taken.stxnamespace = n.oid AND taken.oid <> own.oid)) AS taken"
	" FROM unnest($1::oid[], $2::name[]) WITH ORDINALITY AS wanted (oid, schema, position)"
	" JOIN pg_class c USING (oid) LEFT JOIN pg_namespace n ON nspname = schema OFFSET 0) found "
	"WHERE homeless OR taken IS NOT NULL";

typedef struct Planner
{
	Restore *restore;
	Trash *trash;
	Entry **by_name; /* all entries, the newest copy first */
} Planner;

/* The word for an origin, which is part of the JSON format. */
const char *
origin_word(Origin origin)
{
	static const char *const words[] = {[ORIGIN_NONE] = "",
										[ORIGIN_CHOSEN] = "chosen",
										[ORIGIN_NEEDED] = "needed",
										[ORIGIN_CASCADE] = "cascade"};

	return words[origin];
}

/* Leaves an entry in the trash.  "reason" is a word of the JSON format. */
void
fate_stop(Fate *fate, const char *reason, const char *detail)
{
	fate->status = strcmp(reason, "error") == 0 ? STATUS_FAILED : STATUS_SKIPPED;
	fate->reason = reason;
	fate->detail = detail;
}

static int
compare_entries(const void *a, const void *b)
{
	const Entry *left = *(const Entry *const *) a;
	const Entry *right = *(const Entry *const *) b;
	int order = strcmp(left->old_name, right->old_name);

	return order != 0 ? order
					  : (left->bin->age > right->bin->age) - (left->bin->age < right->bin->age);
}

static void
choose_newest_copies(const Planner *planner)
{
	const char *previous = "";

	for (uint32 i = 0; i < planner->trash->entry_count; i++)
	{
		Entry *entry = planner->by_name[i];

		if (!entry->chosen)
			continue;
		entry->chosen = strcmp(entry->old_name, previous) != 0;
		planner->restore->older_copies += !entry->chosen;
		previous = entry->old_name;
	}
}

static bool
may_draw(const Entry *entry, const Entry *other)
{
	return other->bin->permitted &&
		   (entry->bin->author_oid == other->bin->author_oid || entry->bin->author_is_superuser);
}

/* The copy of a table that a tie of "entry" meant: the next to have gone to the trash, if any. */
static const Entry *
find_copy(const Planner *planner, const Entry *entry, const char *name)
{
	const Entry *found = NULL;
	uint32 low = 0;

	for (uint32 high = planner->trash->entry_count; low < high;)
	{
		uint32 middle = low + (high - low) / 2;

		if (strcmp(planner->by_name[middle]->old_name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < planner->trash->entry_count && strcmp(planner->by_name[low]->old_name, name) == 0;
		 low++)
	{
		const Entry *copy = planner->by_name[low];

		if (copy->bin->age <= entry->bin->age || strcmp(copy->bin->run, entry->bin->run) == 0)
			found = copy;
	}
	return found;
}

/* Finds the entries at the ends of each tie.  One whose name no table now has is needed. */
static void
find_ends(const Planner *planner, PGconn *conn)
{
	Trash *trash = planner->trash;
	PQExpBufferData names;
	Vector owners = {0};
	Vector copies = {0};
	PGresult *result;

	initPQExpBuffer(&names);
	appendPQExpBufferChar(&names, '{');
	foreach_entry(entry, trash)
	{
		for (uint32 i = 0; i < entry->tie_count * 2; i++)
		{
			const Tie *tie = &trash->ties[entry->first_tie + i / 2];
			const char *name = i % 2 == 0 ? tie->table : tie->other;
			const Entry *copy = name != NULL ? find_copy(planner, entry, name) : NULL;

			planner->restore->mends[entry->first_tie + i / 2].ends[i % 2] = copy;
			if (copy == NULL || !may_draw(entry, copy))
				continue;
			appendPGArray(&names, name);
			vector_push(&owners, entry - trash->entries);
			vector_push(&copies, copy - trash->entries);
		}
	}
	appendPQExpBufferChar(&names, '}');
	result = run_query(
		conn,
		"SELECT position - 1 FROM unnest($1::text[]) WITH ORDINALITY AS tied (name, position)"
		" WHERE" SQL_RELATION_NAMED("name") "IS NULL",
		PARAMS(names.data));
	for (int row = 0; row < PQntuples(result); row++)
		trash_add_need(trash, (Need){vector_at(&owners, field_int(result, row, 0)),
									 vector_at(&copies, field_int(result, row, 0))});
	PQclear(result);
	termPQExpBuffer(&names);
	vector_free(&owners);
	vector_free(&copies);
}

/* Adds all that the coming entries need.  A partitioned table needs its partitions, too. */
static void
add_needed(const Restore *restore)
{
	const Trash *trash = &restore->trash;

	for (bool changed = true; changed;)
	{
		changed = false;
		foreach_need(need, trash)
		{
			bool downward = need->is_parent && is_coming(&restore->fates[need->needed]);
			uint32 from = downward ? need->needed : need->dependent;
			uint32 to = downward ? need->dependent : need->needed;

			if (!is_coming(&restore->fates[from]) || restore->fates[to].origin != ORIGIN_NONE ||
				trash->entries[to].excluded ||
				!may_draw(&trash->entries[from], &trash->entries[to]))
				continue;
			restore->fates[to].origin = ORIGIN_NEEDED;
			changed = true;
		}
	}
}

/* Adds the views that went along with a coming entry, and that need nothing which stays. */
static void
add_cascaded(const Restore *restore)
{
	const Trash *trash = &restore->trash;
	bool *wanting = pg_malloc(trash->entry_count * sizeof(bool));

	for (bool changed = true; changed;)
	{
		changed = false;
		memset(wanting, 0, trash->entry_count * sizeof(bool));
		foreach_need(need, trash) wanting[need->dependent] |=
			!is_coming(&restore->fates[need->needed]) &&
			trash->entries[need->needed].restored_to == NULL;
		foreach_need(need, trash)
		{
			const Entry *view = &trash->entries[need->dependent];
			Fate *fate = &restore->fates[need->dependent];

			if (!view->cascade || view->excluded || wanting[need->dependent] ||
				fate->origin != ORIGIN_NONE || !is_coming(&restore->fates[need->needed]) ||
				view->bin->author_oid != trash->entries[need->needed].bin->author_oid)
				continue;
			fate->origin = ORIGIN_CASCADE;
			changed = true;
		}
	}
	pg_free(wanting);
}

static void
stop_clashes(const Restore *restore, PGconn *conn)
{
	PQExpBufferData schemas;
	Vector positions = {0};
	Vector oids = {0};
	PGresult *result;
	char *literal;

	initPQExpBuffer(&schemas);
	appendPQExpBufferChar(&schemas, '{');
	foreach_entry(entry, &restore->trash)
	{
		if (!is_coming(fate_of(restore, entry)) || entry->restored_to != NULL)
			continue;
		vector_push(&positions, entry - restore->trash.entries);
		vector_push(&oids, entry->oid);
		appendPGArray(&schemas, restore->settings->into != NULL ? restore->settings->into
																: entry->bin->bare_schema);
	}
	appendPQExpBufferChar(&schemas, '}');
	literal = vector_literal(&oids);
	result = run_query(conn, clashes_sql, PARAMS(literal, schemas.data));
	for (int row = 0; row < PQntuples(result); row++)
	{
		Fate *fate = &restore->fates[vector_at(&positions, field_int(result, row, 0))];

		if (field_bool(result, row, 1))
			fate_stop(
				fate, "no_schema",
				psprintf("schema %s does not exist; create it, or give --into", fate->schema));
		else
			fate_stop(fate, "taken",
					  psprintf("the name %s.%s is taken; --into puts it in another schema",
							   fate->schema, PQgetvalue(result, row, 2)));
	}
	PQclear(result);
	pg_free(literal);
	termPQExpBuffer(&schemas);
	vector_free(&positions);
	vector_free(&oids);
}

/* Stops "entry" if it is coming and "needed" stays in the trash.  Returns true if it did. */
static bool
hold(const Restore *restore, uint32 entry, uint32 needed)
{
	const Entry *other = &restore->trash.entries[needed];

	if (!is_coming(&restore->fates[entry]) || is_coming(&restore->fates[needed]) ||
		restore->trash.entries[entry].restored_to != NULL || other->restored_to != NULL)
		return false;
	fate_stop(&restore->fates[entry], "held",
			  psprintf("needs %s %s, which %s", other->type, other->old_name,
					   other->excluded ? "is excluded"
					   : restore->fates[needed].origin == ORIGIN_NONE
						   ? "another role put in the trash"
						   : "stays in the trash"));
	return true;
}

static void
hold_dependents(const Restore *restore)
{
	for (bool changed = true; changed;)
	{
		changed = false;
		foreach_need(need, &restore->trash)
		{
			changed |= hold(restore, need->dependent, need->needed);
			changed |= need->is_parent && hold(restore, need->needed, need->dependent);
		}
	}
}

/* Returns the name by which a tie of "entry" will find one of its ends. */
static const char *
name_of_end(const Restore *restore, const Entry *entry, const char *name, const Entry *copy)
{
	if (name == NULL)
		return fate_of(restore, entry)->new_name;
	if (copy != NULL && copy->bin->author_oid == entry->bin->author_oid &&
		(is_coming(fate_of(restore, copy)) || copy->restored_to != NULL))
		return fate_of(restore, copy)->new_name;
	return name;
}

/* A table that comes back under another name takes its ties along, which others may not expect. */
static void
warn_of_new_name(const Restore *restore, const Entry *entry, const Tie *tie, const Mend *mend)
{
	const char *name = fate_of(restore, entry)->new_name;

	if (!entry->chosen || strcmp(name, entry->old_name) == 0)
		return;
	if (tie->kind == TIE_PUBLICATION)
		warn_user(
			"publication %s will have %s; a write to it stops any subscriber that lacks a table of that name",
			tie->name, name);
	else if (tie->kind == TIE_KEY && tie->table != NULL && strcmp(tie->table, mend->table) == 0)
		warn_user("foreign key %s of %s will refer to %s, not to %s", tie->name, tie->table, name,
				  entry->old_name);
}

/* Starts afresh from the chosen entries that can come back. */
static void
gather(const Restore *restore)
{
	foreach_entry(entry, &restore->trash)
	{
		Fate *fate = fate_of(restore, entry);

		if (fate->status == STATUS_PLANNED)
			fate->origin = entry->chosen ? ORIGIN_CHOSEN : ORIGIN_NONE;
	}
	add_needed(restore);
	add_cascaded(restore);
}

static void
name_destinations(const Restore *restore, PGconn *conn)
{
	const char *into = NULL;

	if (restore->settings->into != NULL)
	{
		PGresult *result = run_query(conn,
									 "SELECT quote_ident(nspname)," SQL_TRASH_SCHEMA
									 " FROM (SELECT $1::name AS nspname) n",
									 PARAMS(restore->settings->into));

		if (field_bool(result, 0, 1))
			pg_fatal("--into must not name a schema of the trash");
		into = pg_strdup(PQgetvalue(result, 0, 0));
		PQclear(result);
	}
	foreach_entry(entry, &restore->trash)
	{
		Fate *fate = fate_of(restore, entry);

		fate->schema = into != NULL ? into : entry->bin->schema;
		if (entry->restored_to != NULL)
			fate->schema = entry->restored_to;
		fate->new_name = psprintf("%s.%s", fate->schema, entry->name);
	}
}

/*
 * Reads the trash, and fills in the fates and the mends.  Afterwards Entry.chosen is set for
 * all that is to come back.  Call in a transaction that keeps one snapshot.
 */
void
restore_plan(Restore *restore, PGconn *conn)
{
	Trash *trash = &restore->trash;
	Planner planner = {restore, trash};

	trash_read(trash, conn);
	trash_read_needs(trash, conn);
	restore->flawed =
		!trash_select(trash, conn, &restore->settings->selection) || trash->passed_over > 0;
	restore->fates = pg_malloc0(trash->entry_count * sizeof(Fate));
	restore->mends = pg_malloc0(trash->tie_count * sizeof(Mend));
	name_destinations(restore, conn);

	planner.by_name = pg_malloc(trash->entry_count * sizeof(Entry *));
	foreach_entry(entry, trash) planner.by_name[entry - trash->entries] = entry;
	qsort(planner.by_name, trash->entry_count, sizeof(Entry *), compare_entries);
	choose_newest_copies(&planner);
	find_ends(&planner, conn);
	pg_free(planner.by_name);

	gather(restore);
	stop_clashes(restore, conn);
	hold_dependents(restore);
	gather(restore);

	foreach_entry(entry, trash)
	{
		entry->chosen = is_coming(fate_of(restore, entry));
		for (uint32 i = entry->first_tie; i < entry->first_tie + entry->tie_count; i++)
		{
			Mend *mend = &restore->mends[i];

			mend->table = name_of_end(restore, entry, trash->ties[i].table, mend->ends[0]);
			if (trash->ties[i].other != NULL)
				mend->other = name_of_end(restore, entry, trash->ties[i].other, mend->ends[1]);
			warn_of_new_name(restore, entry, &trash->ties[i], mend);
		}
	}
}
