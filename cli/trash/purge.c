/*
 * purge.c
 *		Has the pipeline drop entries of the trash.
 *
 * All that goes is in a bin, and named by its record.  A schema's owner may drop whatever it
 * holds, so a forged record gains its author nothing.  The run checks under its locks that
 * each table is still there, and never cascades.  Nothing from a record is run.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "trash/purge.h"
#include "trash/sql.h"
#include "util/jobs.h"
#include "util/signals.h"
#include "util/text.h"
#include "util/warnings.h"

/* The relations in $1 whose rows a table outside the trash shows, and that table. */
static const char attached_sql[] =
	"WITH RECURSIVE above (heir, oid) AS (SELECT inhrelid, inhparent FROM pg_inherits"
	"  WHERE inhrelid = ANY ($1::oid[])"
	"  UNION SELECT heir, inhparent FROM above JOIN pg_inherits ON inhrelid = oid) "
	"SELECT heir," SQL_RELATION_NAME SQL_CANDIDATES_FROM "JOIN above ON above.oid = c.oid"
	" WHERE NOT" SQL_TRASH_SCHEMA;

/* The trash of one database. */
typedef struct Purge
{
	Database *database;
	Trash trash;
} Purge;

/* The pipeline's callbacks have no argument of ours. */
static struct
{
	const Selection *selection;
	Purge *purges; /* by Database.number */
	uint32 count;
	uint32 capacity;
	bool flawed;
} state;

/* A view is of no use without its tables, and would stand in their way. */
static void
add_views(const Trash *trash)
{
	for (bool changed = true; changed;)
	{
		changed = false;
		foreach_need(need, trash)
		{
			const Entry *needed = &trash->entries[need->needed];
			Entry *view = &trash->entries[need->dependent];

			if (needed->chosen && needed->restored_to == NULL && !view->chosen && !view->excluded &&
				view->restored_to == NULL && view->bin->permitted &&
				(view->relkind == RELKIND_VIEW || view->relkind == RELKIND_MATVIEW))
				changed = view->chosen = true;
		}
	}
}

static void
choose_entries(PGconn *conn, Choice *choice)
{
	uint32 unfinished = 0;
	Trash *trash;

	Assert(choice->database->number == (int) state.count);
	GROW_ARRAY(state.purges, state.count, state.capacity);
	state.purges[state.count].database = choice->database;
	trash = &state.purges[state.count++].trash;
	trash_read(trash, conn);
	trash_read_needs(trash, conn);
	state.flawed |= !trash_select(trash, conn, state.selection);
	add_views(trash);

	foreach_entry(entry, trash)
	{
		entry->forget = entry->chosen && entry->restored_to != NULL;
		unfinished += entry->forget;
		entry->bin->untidy |= entry->chosen;
		if (entry->restored_to == NULL && (entry->chosen || entry->excluded))
			vector_push(entry->chosen ? &choice->tables : &choice->excluded, entry->oid);
	}
	if (unfinished > 0)
		warn_user(
			"the restore of %u object%s is unfinished; that is forgotten, and nothing restored is dropped",
			unfinished, PLURAL(unfinished));
}

static void
finish_choice(void)
{
	trash_select_finish(state.selection);
}

static void
stop_attached(const PGresult *row, void *context)
{
	Plan *plan = context;

	item_stop(
		plan,
		node_item(plan, graph_find(&plan->graph, RelationRelationId, field_int(row, 0, 0), 0)),
		REASON_REQUIRED, 0,
		psprintf("its rows are part of %s, which is not in the trash", PQgetvalue(row, 0, 1)));
}

/* The plan adds the partitions of what was chosen, wherever they are. */
static void
review_for_purge(Plan *plan, PGconn *conn)
{
	Vector entries = {0};
	Vector targets = {0};
	char *literal;

	foreach_entry(entry, &state.purges[plan->database->number].trash)
	{
		if (entry->restored_to == NULL && entry->bin->permitted)
			vector_push(&entries, entry->oid);
	}
	vector_sort_unique(&entries);
	foreach_item(item, plan)
	{
		const Item *cause = &plan->items[item->cause];

		if (item->reason == REASON_DEPENDENT && item->detail == NULL)
			item->detail = psprintf("%s %s depends on it", cause->type, cause->name);
		if (!is_target(item))
			continue;
		if (sorted_vector_has(&entries, item_oid(plan, item)))
			vector_push(&targets, item_oid(plan, item));
		else
			item_stop(plan, item, REASON_EXCLUDED, 0, "is not in the trash");
	}
	literal = vector_literal(&targets);
	for_each_row(conn, attached_sql, PARAMS(literal), stop_attached, plan);
	pg_free(literal);
	vector_free(&entries);
	vector_free(&targets);
}

static void
tidy_job(PGconn *conn, int number, void *context)
{
	state.flawed |= !trash_tidy(context, conn);
}

static void
tidy_tick(void *context)
{
}

/* Also where there was nothing to drop: an earlier purge may have been killed before this. */
static void
tidy_all(void)
{
	guard_exit_code(true);
	for (uint32 i = 0; i < state.count && !jobs_stopping(); i++)
	{
		bool untidy = false;

		foreach_bin(bin, &state.purges[i].trash) untidy |= bin->untidy && bin->permitted;
		if (untidy)
			run_jobs(state.purges[i].database, 1, tidy_job, tidy_tick, &state.purges[i].trash);
	}
	guard_exit_code(false);
}

/* Does all the work of "purge" for the trash, and returns its exit code. */
ExitCode
purge_trash(PipelineSettings *settings, const Selection *selection)
{
	Action action = drop_action;
	Pipeline pipeline = {.command = "purge", .settings = settings, .action = &action};
	ExitCode code;

	Assert(!settings->plan.cascade);
	state.selection = selection;
	settings->choice.choose = choose_entries;
	settings->choice.finish = finish_choice;
	settings->choice.relkinds = TABLE_RELKINDS "vmS";
	action.words.question = "Drop them for good? This cannot be undone.";
	action.review = review_for_purge;
	code = pipeline_run(&pipeline);
	if (!settings->common.dry_run)
		tidy_all();
	return state.flawed ? EXIT_INCOMPLETE : code;
}
