/*
 * database_choose.c
 *		Which databases the command line means.
 *
 * One way of choosing gathers them, and exclusions and --owner only take away.
 * A database that the server or other programs count on is chosen only if its
 * name is written out, never by a wildcard, a query or its owner.
 */
#include "postgres_fe.h"

#include "catalog/pg_type_d.h"

#include "choose/listnames.h"
#include "cmd/drop/database.h"
#include "util/text.h"
#include "util/warnings.h"

/* The last test is for one that the extension's worker is about to remove. */
static const char databases_sql[] =
	"SELECT oid, datdba, datname, quote_ident(datname),"
	" CASE WHEN datname = current_database() THEN 'is the one that we are connected to'"
	"  WHEN datistemplate THEN 'is a template' END,"
	" oid < 16384 OR datname IN ('postgres', 'template0', 'template1')," SQL_DATABASE_IS_MARKED
	"  AND EXISTS (SELECT FROM pg_settings WHERE name = 'fastdrop.defer_databases') "
	"FROM pg_database";

enum DatabaseColumn
{
	COLUMN_OID,
	COLUMN_OWNER,
	COLUMN_NAME,
	COLUMN_QUOTED_NAME,
	COLUMN_OBJECTION,
	COLUMN_STANDARD,
	COLUMN_WAITING
};

/* Any database of the server. */
typedef struct Candidate
{
	Swept item;
	const char *objection; /* why it cannot be dropped at all, or NULL */
	bool standard;		   /* it comes with every server */
	bool waiting;		   /* it has been dropped already */
	bool chosen;
} Candidate;

typedef struct Chooser
{
	const ChoiceSettings *settings;
	PGconn *conn;
	Candidate *candidates; /* by name */
	int count;
} Chooser;

static int
compare_names(const void *a, const void *b)
{
	return strcmp(((const Candidate *) a)->item.name, ((const Candidate *) b)->item.name);
}

/* The result is never freed, since the names point into it. */
static void
read_candidates(Chooser *chooser)
{
	static PGresult *rows;

	rows = run_query(chooser->conn, databases_sql, NULL);
	chooser->count = PQntuples(rows);
	chooser->candidates = pg_malloc(chooser->count * sizeof(Candidate));
	for (int i = 0; i < chooser->count; i++)
		chooser->candidates[i] =
			(Candidate){.item = {.oid = field_int(rows, i, COLUMN_OID),
								 .owner = field_int(rows, i, COLUMN_OWNER),
								 .name = PQgetvalue(rows, i, COLUMN_NAME),
								 .quoted_name = PQgetvalue(rows, i, COLUMN_QUOTED_NAME),
								 .bytes = -1},
						.objection = PQgetisnull(rows, i, COLUMN_OBJECTION)
										 ? NULL
										 : PQgetvalue(rows, i, COLUMN_OBJECTION),
						.standard = field_bool(rows, i, COLUMN_STANDARD),
						.waiting = field_bool(rows, i, COLUMN_WAITING)};
	qsort(chooser->candidates, chooser->count, sizeof(Candidate), compare_names);
}

static Candidate *
find_by_name(const Chooser *chooser, const char *name)
{
	Candidate key = {.item.name = name};

	return bsearch(&key, chooser->candidates, chooser->count, sizeof(Candidate), compare_names);
}

static Candidate *
find_by_oid(const Chooser *chooser, Oid oid)
{
	for (int i = 0; i < chooser->count; i++)
		if (chooser->candidates[i].item.oid == oid)
			return &chooser->candidates[i];
	return NULL;
}

/* Chooses a database that was not named, if it is an ordinary one.  Returns whether it is. */
static bool
choose_if_ordinary(Candidate *candidate)
{
	bool ordinary = candidate->objection == NULL && !candidate->standard && !candidate->waiting;

	candidate->chosen |= ordinary;
	return ordinary;
}

/* Returns the names of the databases that match, all of which are candidates. */
static PGresult *
match_pattern(const Chooser *chooser, const char *pattern)
{
	PQExpBufferData regex;
	PGresult *names;

	translate_pattern(chooser->conn, pattern, NULL, &regex);
	names = run_query(chooser->conn,
					  "SELECT datname FROM pg_database WHERE datname ~ $1 COLLATE \"default\"",
					  PARAMS(regex.data));
	termPQExpBuffer(&regex);
	return names;
}

/* By default this is no error, or a finished job could not be run again. */
static void
report_no_match(const Chooser *chooser, const char *option, const char *pattern)
{
	if (chooser->settings->strict_names)
		pg_fatal("%s \"%s\" matches nothing", option, printable(pattern));
	warn_user("%s \"%s\" matches nothing", option, pattern);
}

static void
choose_by_pattern(const Chooser *chooser, const char *pattern)
{
	PGresult *names = match_pattern(chooser, pattern);
	LineBuffer literal;
	bool matched = false;

	strip_column(pattern, literal);
	for (int i = 0; i < PQntuples(names); i++)
	{
		Candidate *candidate = find_by_name(chooser, PQgetvalue(names, i, 0));

		if (strcmp(literal, candidate->item.name) != 0)
			matched |= choose_if_ordinary(candidate);
		else if (candidate->objection != NULL)
			pg_fatal("database %s %s", printable(candidate->item.quoted_name),
					 candidate->objection);
		else
			matched = candidate->chosen = true;
	}
	PQclear(names);
	if (!matched)
		report_no_match(chooser, "--table", pattern);
}

static void
exclude_by_pattern(const Chooser *chooser, const char *option, const char *pattern)
{
	PGresult *names = match_pattern(chooser, pattern);

	for (int i = 0; i < PQntuples(names); i++)
		find_by_name(chooser, PQgetvalue(names, i, 0))->chosen = false;
	if (PQntuples(names) == 0)
		report_no_match(chooser, option, pattern);
	PQclear(names);
}

/* Takes one row of the result of --query. */
static void
collect_query_row(const PGresult *row, void *context)
{
	const Chooser *chooser = context;
	Oid type = PQnfields(row) == 1 ? PQftype(row, 0) : InvalidOid;
	Candidate *candidate = NULL;

	if (type != OIDOID && type != NAMEOID && type != TEXTOID && type != VARCHAROID)
		pg_fatal("--query must return one column, of type oid, name or text");
	if (!PQgetisnull(row, 0, 0))
		candidate = type == OIDOID ? find_by_oid(chooser, field_int(row, 0, 0))
								   : find_by_name(chooser, PQgetvalue(row, 0, 0));

	if (candidate == NULL && !chooser->settings->if_exists)
		pg_fatal("--query returned %s, which is not a database; --if-exists passes over those",
				 PQgetisnull(row, 0, 0) ? "a null value" : printable(PQgetvalue(row, 0, 0)));
	if (candidate != NULL && !choose_if_ordinary(candidate) && !candidate->waiting)
		warn_user("passing over database %s, which %s", candidate->item.quoted_name,
				  candidate->objection != NULL ? candidate->objection : "must be named to go");
}

/* The extended protocol admits one statement only, so it stays in our read-only transaction. */
static void
choose_by_own_query(Chooser *chooser)
{
	enter_user_context(chooser->conn);
	for_each_row(chooser->conn, chooser->settings->query, NULL, collect_query_row, chooser);
	leave_user_context(chooser->conn);
}

/*
 * A line is a name as the catalog spells it, with or without space and double
 * quotes around it.  Returns false if it is passed over because of --if-exists.
 */
static bool
choose_by_line(const Chooser *chooser, const ListLine *line)
{
	Candidate *readings[3];
	Candidate *found = NULL;
	LineBuffer unquoted;
	const char *text;

	readings[0] = find_by_name(chooser, line->text);
	text = list_trim(line->text);
	readings[1] = find_by_name(chooser, text);
	strip_column(text, unquoted);
	readings[2] = find_by_name(chooser, unquoted);

	for (size_t i = 0; i < lengthof(readings); i++)
	{
		if (found != NULL && readings[i] != NULL && readings[i] != found)
		{
			list_error(line->number, "%s is ambiguous: it could be %s or %s", text,
					   found->item.quoted_name, readings[i]->item.quoted_name);
			return true;
		}
		if (readings[i] != NULL)
			found = readings[i];
	}

	if (found == NULL && chooser->settings->if_exists)
		return false;
	if (found == NULL)
		list_error(line->number, "database %s does not exist (--if-exists passes over such lines)",
				   text);
	else if (found->objection != NULL)
		list_error(line->number, "database %s %s", found->item.quoted_name, found->objection);
	else
		found->chosen = true;
	return true;
}

/* A list that chooses nothing may be a night with nothing to do, or an export that failed. */
static void
choose_by_list(const Chooser *chooser, const NameList *list)
{
	ListText text;
	uint32 missing = 0;

	list_decode(list, PQclientEncoding(chooser->conn) != pg_char_to_encoding("UTF8"), &text);
	for (uint32 i = 0; i < text.count; i++)
		missing += !choose_by_line(chooser, &text.lines[i]);
	list_exit_on_errors();
	if (text.count == 0)
		warn_user("the list is empty");
	else if (missing > 0)
		warn_user("passing over %u line%s naming no database", missing, PLURAL(missing));
	list_text_free(&text);
}

static void
keep_only_owned(const Chooser *chooser)
{
	Vector owners = {0};

	for (SimpleStringListCell *cell = chooser->settings->owners.head; cell != NULL;
		 cell = cell->next)
	{
		PGresult *role = run_query(
			chooser->conn, "SELECT oid FROM pg_roles WHERE rolname = $1::text", PARAMS(cell->val));

		if (PQntuples(role) == 0)
			pg_fatal("role \"%s\" does not exist", printable(cell->val));
		vector_push(&owners, field_int(role, 0, 0));
		PQclear(role);
	}
	vector_sort_unique(&owners);
	for (int i = 0; i < chooser->count; i++)
		chooser->candidates[i].chosen &=
			sorted_vector_has(&owners, chooser->candidates[i].item.owner);
	vector_free(&owners);
}

/* Fills in the sweep's items.  Call it once, in a read-only transaction with one snapshot. */
void
sweep_choose(Sweep *sweep, PGconn *conn, const NameList *list)
{
	const ChoiceSettings *settings = &sweep->settings->choice;
	Chooser chooser = {.settings = settings, .conn = conn};

	read_candidates(&chooser);
	if (settings->list_file != NULL)
		choose_by_list(&chooser, list);
	else if (settings->query != NULL)
		choose_by_own_query(&chooser);
	else if (settings->tables.head != NULL)
		for (SimpleStringListCell *cell = settings->tables.head; cell != NULL; cell = cell->next)
			choose_by_pattern(&chooser, cell->val);
	else
		for (int i = 0; i < chooser.count; i++)
			(void) choose_if_ordinary(&chooser.candidates[i]);

	for (SimpleStringListCell *cell = settings->excludes.head; cell != NULL; cell = cell->next)
		exclude_by_pattern(&chooser, "--exclude-table", cell->val);
	for (SimpleStringListCell *cell = sweep->settings->common.excluded_databases.head; cell != NULL;
		 cell = cell->next)
		exclude_by_pattern(&chooser, "--exclude-database", cell->val);
	if (settings->owners.head != NULL)
		keep_only_owned(&chooser);

	sweep->items = pg_malloc(chooser.count * sizeof(Swept));
	for (int i = 0; i < chooser.count; i++)
		if (chooser.candidates[i].chosen)
			sweep->items[sweep->count++] = chooser.candidates[i].item;
	pg_free(chooser.candidates);
}
