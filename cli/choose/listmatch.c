/*
 * listmatch.c
 *		Finds the table that each line of a list names.
 *
 * A line counts only if it can mean just one relation.  So a name without a
 * schema must be unique in the database, and SQL's reading of an unquoted line
 * must not compete with its literal spelling ("Orders" against "orders").  That
 * also makes a second run safe: dropping a table cannot uncover another one.
 *
 * Names are compared here, not in the server, which would cut long ones short.
 */
#include "postgres_fe.h"

#include "choose/choose.h"
#include "choose/listmatch.h"
#include "cli.h"
#include "common/session.h"
#include "common/text.h"

/* One way to read a line. */
typedef struct Reading
{
	const char *schema; /* empty for any */
	const char *table;
	uint32 entry;
	bool literal;
} Reading;

/* What was found for a line. */
typedef struct Match
{
	Oid oid; /* by SQL's reading */
	char *name;
	char *objection;
	char *rival; /* another relation that the line might mean */
} Match;

typedef struct Matcher
{
	Reading *readings; /* sorted */
	uint32 count;
	uint32 capacity;
	Match *matches;
	SimplePtrList copies; /* strings to free */
} Matcher;

enum ListColumn
{
	COLUMN_SCHEMA = CANDIDATE_EXTRA,
	COLUMN_TABLE,
	COLUMN_ON_PATH
};

static int
compare_readings(const void *a, const void *b)
{
	const Reading *left = a;
	const Reading *right = b;
	int order = strcmp(left->table, right->table);

	return order != 0 ? order : strcmp(left->schema, right->schema);
}

static void
add_reading(Matcher *matcher, Reading reading)
{
	GROW_ARRAY(matcher->readings, matcher->count, matcher->capacity);
	matcher->readings[matcher->count++] = reading;
}

static void
add_readings(Matcher *matcher, const ListEntry *entry, uint32 position)
{
	const char *dot = strchr(entry->text, '.');
	size_t schema_length = strlen(entry->schema);

	add_reading(matcher, (Reading){entry->schema, entry->table, position, false});
	if (strchr(entry->text, '"') != NULL || strcmp(entry->text, entry->table) == 0)
		return;
	add_reading(matcher, (Reading){"", entry->text, position, true});
	if (dot != NULL && (strcmp(dot + 1, entry->table) != 0 ||
						strncmp(entry->text, entry->schema, schema_length) != 0))
	{
		char *schema = pnstrdup(entry->text, schema_length);

		simple_ptr_list_append(&matcher->copies, schema);
		add_reading(matcher, (Reading){schema, dot + 1, position, true});
	}
}

static void
record_match(Match *match, const Reading *reading, const PGresult *row)
{
	const char *name = PQgetvalue(row, 0, CANDIDATE_NAME);

	if (reading->literal || OidIsValid(match->oid))
	{
		if (match->rival == NULL)
			match->rival = pg_strdup(name);
		return;
	}
	match->oid = field_int(row, 0, CANDIDATE_OID);
	match->name = pg_strdup(name);
	if (!PQgetisnull(row, 0, CANDIDATE_OBJECTION))
		match->objection = pg_strdup(PQgetvalue(row, 0, CANDIDATE_OBJECTION));
	else if (reading->schema[0] == '\0' && !field_bool(row, 0, COLUMN_ON_PATH))
		match->objection = pg_strdup("is not on the search path; add its schema to the line");
}

static void
match_readings(Matcher *matcher, const char *schema, const PGresult *row)
{
	Reading key = {.schema = schema, .table = PQgetvalue(row, 0, COLUMN_TABLE)};
	const Reading *end = matcher->readings + matcher->count;
	const Reading *reading =
		bsearch(&key, matcher->readings, matcher->count, sizeof(Reading), compare_readings);

	if (reading == NULL)
		return;
	while (reading > matcher->readings && compare_readings(reading - 1, &key) == 0)
		reading--;
	for (; reading < end && compare_readings(reading, &key) == 0; reading++)
		record_match(&matcher->matches[reading->entry], reading, row);
}

static void
match_relation(const PGresult *row, void *context)
{
	match_readings(context, PQgetvalue(row, 0, COLUMN_SCHEMA), row);
	match_readings(context, "", row);
}

/* Returns false if the line is passed over because of --if-exists. */
static bool
judge_entry(Choice *choice, const ListEntry *entry, const Match *match)
{
	if (match->name != NULL && match->rival != NULL)
		list_error(entry->line, "%s is ambiguous: it could be %s or %s", entry->text, match->name,
				   match->rival);
	else if (match->rival != NULL)
		list_error(entry->line, "table %s does not exist; if you mean %s, write it that way",
				   entry->text, match->rival);
	else if (match->objection != NULL)
		list_error(entry->line, "%s %s", match->name, match->objection);
	else if (match->name != NULL)
		vector_push(&choice->tables, match->oid);
	else if (options.if_exists)
		return false;
	else
		list_error(entry->line, "table %s does not exist (--if-exists passes over such lines)",
				   entry->text);
	return true;
}

void
choose_from_list(PGconn *conn, Choice *choice, const NameList *list)
{
	Matcher matcher = {0};
	uint32 missing = 0;

	if (list->count == 0)
	{
		/* It may be a night with nothing to do, or an export that failed. */
		if (!options.quiet)
			pg_log_warning("the list is empty");
		return;
	}
	matcher.matches = pg_malloc0(list->count * sizeof(Match));
	for (uint32 i = 0; i < list->count; i++)
		add_readings(&matcher, &list->entries[i], i);
	qsort(matcher.readings, matcher.count, sizeof(Reading), compare_readings);

	for_each_row(conn,
				 SQL_CANDIDATES
				 ", n.nspname, c.relname, n.nspname = ANY ($2::name[])" SQL_CANDIDATES_FROM
				 "WHERE c.relpersistence <> 't' AND n.nspname <> 'pg_toast'",
				 PARAMS(choice->relkinds, choice->search_path), match_relation, &matcher);

	for (uint32 i = 0; i < list->count; i++)
	{
		Match *match = &matcher.matches[i];

		if (!judge_entry(choice, &list->entries[i], match))
			missing++;
		pg_free(match->name);
		pg_free(match->objection);
		pg_free(match->rival);
	}
	list_exit_on_errors();
	if (missing > 0 && !options.quiet)
		pg_log_warning("passing over %u line%s naming no table", missing, PLURAL(missing));

	for (SimplePtrListCell *cell = matcher.copies.head; cell != NULL; cell = cell->next)
		pg_free(cell->ptr);
	pg_free(matcher.readings);
	pg_free(matcher.matches);
}
