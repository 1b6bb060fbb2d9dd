/*
 * select.c
 *		Chooses entries by run, by age and by their old names.
 *
 * Patterns mean what they do in "drop": --table narrows --schema, one without a schema
 * sees the search path, and an exclusion holds in every schema and covers partitions.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "choose/age.h"
#include "choose/choose.h"
#include "trash/select.h"
#include "util/text.h"
#include "util/warnings.h"

static const Option run_table[] = {
	{"run", "RUN", set_text, offsetof(Selection, run), "what this run put in the trash"},
	{0},
};

const OptionGroup run_choice_options = {"Choosing from the trash", run_table};

/* In any database so far.  A pattern notes this in its cell of the list. */
static bool run_was_found;

/* The old names of all entries, as two arrays for SQL. */
typedef struct OldNames
{
	PQExpBufferData schemas;
	PQExpBufferData names;
} OldNames;

bool
selection_has_patterns(const Selection *selection)
{
	return selection->patterns.schemas.head != NULL || selection->patterns.tables.head != NULL;
}

static void
list_old_names(const Trash *trash, OldNames *old)
{
	initPQExpBuffer(&old->schemas);
	initPQExpBuffer(&old->names);
	appendPQExpBufferChar(&old->schemas, '{');
	appendPQExpBufferChar(&old->names, '{');
	foreach_entry(entry, trash)
	{
		appendPGArray(&old->schemas, entry->bin->bare_schema);
		appendPGArray(&old->names, entry->bare_name);
	}
	appendPQExpBufferChar(&old->schemas, '}');
	appendPQExpBufferChar(&old->names, '}');
}

static void
collect_match(const PGresult *row, void *context)
{
	vector_push(context, field_int(row, 0, 0));
}

/*
 * Returns the sorted positions of the entries that any pattern in a list matches.
 * "path" limits those without a schema, unless it is NULL.
 */
static Vector
match_patterns(PGconn *conn, const OldNames *old, const SimpleStringList *patterns, bool of_schemas,
			   const char *path)
{
	Vector matches = {0};

	for (SimpleStringListCell *cell = patterns->head; cell != NULL; cell = cell->next)
	{
		uint32 before = matches.count;
		PQExpBufferData schema = {0};
		PQExpBufferData name;

		translate_pattern(conn, cell->val, of_schemas ? NULL : &schema, &name);
		for_each_row(conn,
					 "SELECT position - 1 FROM unnest($1::text[], $2::text[]) WITH ORDINALITY"
					 " AS old (schema, name, position) WHERE schema ~ $3 AND name ~ $4"
					 " AND ($3 <> '' OR $5 = '' OR schema = ANY (nullif($5, '')::text[]))",
					 PARAMS(old->schemas.data, old->names.data,
							of_schemas ? name.data : schema.data, of_schemas ? "" : name.data,
							path != NULL ? path : ""),
					 collect_match, &matches);
		cell->touched |= matches.count > before;
		if (!of_schemas)
			termPQExpBuffer(&schema);
		termPQExpBuffer(&name);
	}
	vector_sort_unique(&matches);
	return matches;
}

static void
exclude_partitions(Trash *trash)
{
	for (bool changed = true; changed;)
	{
		changed = false;
		foreach_need(need, trash)
		{
			const Entry *parent = &trash->entries[need->needed];
			Entry *child = &trash->entries[need->dependent];

			if (need->is_parent && parent->relkind == 'p' && parent->excluded && !child->excluded)
				changed = child->excluded = true;
		}
	}
}

static void
apply_patterns(Trash *trash, PGconn *conn, const ChoiceSettings *patterns)
{
	char *path = patterns->schemas.head == NULL ? read_search_path(conn) : NULL;
	Vector schemas;
	Vector tables;
	Vector excluded;
	OldNames old;

	list_old_names(trash, &old);
	schemas = match_patterns(conn, &old, &patterns->schemas, true, NULL);
	tables = match_patterns(conn, &old, &patterns->tables, false, path);
	excluded = match_patterns(conn, &old, &patterns->excludes, false, NULL);
	for (uint32 i = 0; i < excluded.count; i++)
		trash->entries[excluded.values[i]].excluded = true;
	exclude_partitions(trash);
	for (uint32 i = 0; i < trash->entry_count; i++)
		trash->entries[i].chosen =
			(patterns->schemas.head == NULL || sorted_vector_has(&schemas, i)) &&
			(patterns->tables.head == NULL || sorted_vector_has(&tables, i)) &&
			!trash->entries[i].excluded;

	vector_free(&schemas);
	vector_free(&tables);
	vector_free(&excluded);
	termPQExpBuffer(&old.schemas);
	termPQExpBuffer(&old.names);
	pg_free(path);
}

/* Our latest run, or "".  A damaged bin counts, or --last would quietly mean an earlier run. */
const char *
trash_last_run(const Trash *trash)
{
	const char *last = "";

	foreach_bin(bin, trash)
	{
		if (bin->permitted && bin->damage != NULL && strcmp(bin->run, last) > 0)
			last = bin->run;
	}
	foreach_entry(entry, trash)
	{
		if (entry->bin->permitted && strcmp(entry->bin->run, last) > 0)
			last = entry->bin->run;
	}
	return last;
}

/*
 * Sets Entry.chosen and Entry.excluded.  Call after trash_read_needs(), in its transaction,
 * and call trash_select_finish() after the last database.  Returns false, having said why,
 * if a record that may have been meant is damaged.
 */
bool
trash_select(Trash *trash, PGconn *conn, const Selection *selection)
{
	const char *run = selection->last ? trash_last_run(trash) : selection->run;
	double age = selection->older_than != NULL ? require_age(conn, selection->older_than) : 0;
	bool sound = true;

	foreach_bin(bin, trash)
	{
		if (run != NULL && strcmp(bin->run, run) != 0)
			continue;
		run_was_found = true;
		if (bin->damage != NULL && (bin->permitted || selection->anyones))
		{
			trash_report_damage(bin);
			sound = false;
		}
	}
	apply_patterns(trash, conn, &selection->patterns);
	foreach_entry(entry, trash)
	{
		if ((run != NULL && strcmp(entry->bin->run, run) != 0) ||
			(selection->older_than != NULL && entry->bin->age < age))
			entry->chosen = false;
		if (entry->chosen && !entry->bin->permitted && !selection->anyones)
		{
			entry->chosen = false;
			trash->passed_over++;
		}
	}
	if (trash->passed_over > 0)
		warn_user("passing over %u object%s that other roles put in the trash", trash->passed_over,
				  PLURAL(trash->passed_over));
	return sound;
}

static void
complain(const Selection *selection, const char *option, const char *value)
{
	if (selection->patterns.strict_names)
		pg_fatal("%s \"%s\" matches nothing in the trash", option, printable(value));
	warn_user("%s \"%s\" matches nothing in the trash", option, value);
}

static void
check_matched(const Selection *selection, const char *option, const SimpleStringList *patterns)
{
	for (SimpleStringListCell *cell = patterns->head; cell != NULL; cell = cell->next)
		if (!cell->touched)
			complain(selection, option, cell->val);
}

/* Complains of what matched in no database.  It is no error, so that a job can be run again. */
void
trash_select_finish(const Selection *selection)
{
	if (selection->run != NULL && !run_was_found)
		complain(selection, "--run", selection->run);
	check_matched(selection, "--schema", &selection->patterns.schemas);
	check_matched(selection, "--table", &selection->patterns.tables);
	check_matched(selection, "--exclude-table", &selection->patterns.excludes);
}
