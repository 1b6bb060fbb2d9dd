/*
 * listmatch.c
 *		Finds the table that each entry of a list names.
 *
 * An entry counts only if all its readings together find just one relation.  So
 * a name without a schema must be unique in the database, and SQL's reading of
 * an unquoted line must not compete with its literal spelling ("Orders" against
 * "orders").  That also makes a second run safe: dropping a table cannot uncover
 * another one.
 *
 * Names are compared here, not in the server, which would cut long ones short.
 */
#include "postgres_fe.h"

#include "choose/choose.h"
#include "choose/listlayout.h"
#include "choose/listmatch.h"
#include "cli.h"
#include "util/session.h"
#include "util/text.h"
#include "util/warnings.h"

/* What was found for an entry. */
typedef struct Match
{
	Oid oid;
	Oid rival_oid; /* another relation that the entry might mean */
	char *name;
	char *rival;
	char *objection;
	bool choosable; /* some reading found a relation with no objection */
} Match;

typedef struct Matcher
{
	ListNames names; /* with the readings sorted */
	Match *matches;
} Matcher;

enum ListColumn
{
	COLUMN_SCHEMA = CANDIDATE_EXTRA,
	COLUMN_TABLE,
	COLUMN_ON_PATH
};

/* With --all, the databases that the list names.  Those that we have been in are marked. */
static SimpleStringList listed_databases;

static int
compare_readings(const void *a, const void *b)
{
	const Reading *left = a;
	const Reading *right = b;
	int order = strcmp(left->table, right->table);

	return order != 0 ? order : strcmp(left->schema, right->schema);
}

/* Several readings of one entry may find the same relation, one after the other. */
static void
record_match(Match *match, const Reading *reading, bool proper, const PGresult *row)
{
	Oid oid = field_int(row, 0, CANDIDATE_OID);
	const char *objection = NULL;

	if (!PQgetisnull(row, 0, CANDIDATE_OBJECTION))
		objection = PQgetvalue(row, 0, CANDIDATE_OBJECTION);
	else if (reading->schema[0] == '\0' && !field_bool(row, 0, COLUMN_ON_PATH))
		objection = "is not on the search path; add its schema to the line";
	match->choosable |= objection == NULL;

	if (proper && !OidIsValid(match->oid))
	{
		match->oid = oid;
		match->name = pg_strdup(PQgetvalue(row, 0, CANDIDATE_NAME));
		match->objection = objection != NULL ? pg_strdup(objection) : NULL;
		if (match->rival_oid == oid)
			match->rival_oid = InvalidOid;
	}
	else if (oid != match->oid && !OidIsValid(match->rival_oid))
	{
		pg_free(match->rival);
		match->rival_oid = oid;
		match->rival = pg_strdup(PQgetvalue(row, 0, CANDIDATE_NAME));
	}
}

/* With "stripped", the key is the relation's name less any space or quotes around it. */
static void
match_readings(Matcher *matcher, Reading key, bool stripped, const PGresult *row)
{
	const Reading *start = matcher->names.readings;
	const Reading *end = start + matcher->names.reading_count;
	const Reading *reading = bsearch(&key, start, end - start, sizeof(Reading), compare_readings);

	if (reading == NULL)
		return;
	while (reading > start && compare_readings(reading - 1, &key) == 0)
		reading--;
	for (; reading < end && compare_readings(reading, &key) == 0; reading++)
		if (!stripped || reading->kind == READING_COLUMNS)
			record_match(&matcher->matches[reading->entry], reading,
						 !stripped && reading->kind != READING_RIVAL, row);
}

static void
match_relation(const PGresult *row, void *context)
{
	Reading key = {PQgetvalue(row, 0, COLUMN_SCHEMA), PQgetvalue(row, 0, COLUMN_TABLE)};
	LineBuffer schema;
	LineBuffer table;
	Reading stripped;

	match_readings(context, key, false, row);
	match_readings(context, (Reading){"", key.table}, false, row);

	strip_column(key.schema, schema);
	strip_column(key.table, table);
	stripped = (Reading){list_trim(schema), list_trim(table)};
	if (compare_readings(&stripped, &key) != 0)
		match_readings(context, stripped, true, row);
}

static int
compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *) a, *(const char *const *) b);
}

/* Clears needs_schema in the entries whose schema exists. */
static void
find_schemas(PGconn *conn, ListNames *names)
{
	PGresult *result = run_query(conn, "SELECT nspname FROM pg_namespace", NULL);
	size_t count = PQntuples(result);
	const char **schemas = pg_malloc(count * sizeof(char *));

	for (size_t i = 0; i < count; i++)
		schemas[i] = PQgetvalue(result, (int) i, 0);
	qsort(schemas, count, sizeof(char *), compare_strings);
	for (uint32 i = 0; i < names->reading_count; i++)
	{
		const Reading *reading = &names->readings[i];
		ListEntry *entry = &names->entries[reading->entry];

		if (entry->needs_schema &&
			bsearch(&reading->schema, schemas, count, sizeof(char *), compare_strings) != NULL)
			entry->needs_schema = false;
	}
	pg_free(schemas);
	PQclear(result);
}

/* Returns false if the entry is passed over because of --if-exists. */
static bool
judge_entry(Choice *choice, const ListEntry *entry, const Match *match)
{
	if (match->name != NULL && OidIsValid(match->rival_oid))
		list_error(entry->line, "%s is ambiguous: it could be %s or %s", entry->text, match->name,
				   match->rival);
	else if (OidIsValid(match->rival_oid))
		list_error(entry->line, "table %s does not exist; if you mean %s, write it that way",
				   entry->text, match->rival);
	else if (match->objection != NULL)
		list_error(entry->line, "%s %s", match->name, match->objection);
	else if (match->name != NULL)
		vector_push(&choice->tables, match->oid);
	else if (entry->doubt != NULL)
		list_error(entry->line, "%s %s", entry->text, entry->doubt);
	else if (entry->needs_schema)
		list_error(entry->line,
				   "%s does not begin with a schema that exists; two columns are read as schema "
				   "and table, unless a header says otherwise",
				   entry->text);
	else if (choice->settings->if_exists)
		return false;
	else
		list_error(entry->line, "table %s does not exist (--if-exists passes over such lines)",
				   entry->text);
	return true;
}

/*
 * Does an entry's database column name another database?  That is an error, except that
 * with --all it is one only if check_listed_databases() finds that we never came there.
 */
static bool
is_elsewhere(const Database *database, const ListEntry *entry)
{
	SimpleStringListCell *cell = listed_databases.head;
	bool is_here = entry->database == NULL || strcmp(entry->database, database->name) == 0;

	if (entry->database == NULL)
		return false;
	if (!is_here && !database->settings->all)
		list_error(entry->line, "%s is for database \"%s\", and this is \"%s\"", entry->text,
				   entry->database, database->name);
	while (cell != NULL && strcmp(cell->val, entry->database) != 0)
		cell = cell->next;
	if (cell == NULL)
	{
		simple_string_list_append(&listed_databases, entry->database);
		cell = listed_databases.tail;
	}
	cell->touched |= is_here;
	return !is_here;
}

/* After the last database: ends the program if the list names one that we have not been in. */
void
check_listed_databases(void)
{
	const char *missing = simple_string_list_not_touched(&listed_databases);

	if (missing != NULL)
		pg_fatal(
			"the list names database \"%s\", in which this run does not work; nothing was changed",
			printable(missing));
}

/* Such a column may say "keep".  The warning is given once, however many databases there are. */
static void
tell_of_ignored_columns(Choice *choice, const char *ignored)
{
	char *note;

	if (ignored == NULL)
		return;
	note = psprintf("Every row of the list counts, whatever these columns say: %s.", ignored);
	simple_string_list_append(&choice->notes, note);
	if (choice->database->number == 0)
		warn_user("ignoring these columns of the list: %s", ignored);
	pg_free(note);
}

/* A list that chooses nothing may be a night with nothing to do, or an export that failed. */
static void
judge_entries(Choice *choice, const Matcher *matcher)
{
	const ListEntry *first_missing = NULL;
	uint32 rows = 0;
	uint32 missing = 0;
	bool any_elsewhere = false;

	for (uint32 i = 0; i < matcher->names.count; i++)
	{
		const ListEntry *entry = &matcher->names.entries[i];

		if (is_elsewhere(choice->database, entry))
			any_elsewhere = true;
		else if (!entry->is_header)
		{
			rows++;
			if (!judge_entry(choice, entry, &matcher->matches[i]) && missing++ == 0)
				first_missing = entry;
		}
		else if (entry->doubt != NULL)
			list_error(entry->line, "%s %s", entry->text, entry->doubt);
		else if (matcher->matches[i].choosable)
			list_error(entry->line,
					   "%s looks like a header line, but is also a table; remove it, or write "
					   "schema.table with no rule below it",
					   entry->text);
	}
	list_exit_on_errors();

	if (rows == 0 && !any_elsewhere)
		warn_user("the list is empty");
	else if (first_missing != NULL && (missing == rows || !choice->database->settings->quiet))
		warn_user("%spassing over %u line%s naming no table, such as line %u: %s",
				  missing == rows ? "the list matches nothing: " : "", missing, PLURAL(missing),
				  first_missing->line, printable(first_missing->text));
}

void
choose_from_list(PGconn *conn, Choice *choice, const NameList *list)
{
	Matcher matcher;
	ListText text;

	list_decode(list, PQclientEncoding(conn) != pg_char_to_encoding("UTF8"), &text);
	list_find_names(&text, choice->relkinds, &matcher.names);
	tell_of_ignored_columns(choice, matcher.names.ignored);
	matcher.matches = pg_malloc0(matcher.names.count * sizeof(Match));
	if (matcher.names.reading_count > 0)
	{
		qsort(matcher.names.readings, matcher.names.reading_count, sizeof(Reading),
			  compare_readings);
		find_schemas(conn, &matcher.names);
		for_each_row(
			conn,
			SQL_CANDIDATES
			", n.nspname, c.relname, n.nspname = ANY ($2::name[])" SQL_CANDIDATES_FROM
			"WHERE c.relpersistence <> 't' AND n.nspname <> 'pg_toast' AND NOT" SQL_TRASH_SCHEMA,
			PARAMS(choice->relkinds, choice->search_path), match_relation, &matcher);
	}
	judge_entries(choice, &matcher);

	for (uint32 i = 0; i < matcher.names.count; i++)
	{
		pg_free(matcher.matches[i].name);
		pg_free(matcher.matches[i].objection);
		pg_free(matcher.matches[i].rival);
	}
	pg_free(matcher.matches);
	names_free(&matcher.names);
	list_text_free(&text);
}
