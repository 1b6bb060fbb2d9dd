/*
 * databases.c
 *		Lists the databases that a command works in, and goes through them.
 */
#include "postgres_fe.h"

#include "util/databases.h"
#include "util/patterns.h"
#include "util/text.h"
#include "util/vector.h"
#include "util/warnings.h"

/* The database that messages are about, where there are several. */
static const Database *visited;

/* Adds the OIDs of the databases that --exclude-database matches, and marks the patterns that do. */
static void
find_excluded(PGconn *conn, const Settings *settings, Vector *excluded)
{
	for (SimpleStringListCell *cell = settings->excluded_databases.head; cell != NULL;
		 cell = cell->next)
	{
		PQExpBufferData name;
		PGresult *result;

		translate_pattern(conn, cell->val, NULL, &name);
		result =
			run_query(conn, "SELECT oid FROM pg_database WHERE datname ~ $1 COLLATE \"default\"",
					  PARAMS(name.data));
		for (int row = 0; row < PQntuples(result); row++)
			vector_push(excluded, field_int(result, row, 0));
		cell->touched = PQntuples(result) > 0;
		if (!cell->touched)
			warn_user("--exclude-database \"%s\" matches nothing", cell->val);
		PQclear(result);
		termPQExpBuffer(&name);
	}
	vector_sort_unique(excluded);
}

/* Fills the list with every database that lets the user in and is not excluded, by name. */
static void
list_all(DatabaseList *list)
{
	ConnParams params = list->settings->connection;
	Vector excluded = {0};
	PGresult *result;
	PGconn *conn;

	params.dbname = list->settings->maintenance_db;
	conn = connectMaintenanceDatabase(&params, PROGRAM_NAME, false);

	/* A name is sent back unconverted when we connect.  -2 marks a database half dropped. */
	result = run_query(conn,
					   "SET client_encoding = SQL_ASCII; SELECT datname, oid FROM pg_database"
					   " WHERE datallowconn AND datconnlimit <> -2 ORDER BY 1",
					   NULL);
	find_excluded(conn, list->settings, &excluded);
	list->count = 0;
	list->items = pg_malloc0(PQntuples(result) * sizeof(Database));
	for (int row = 0; row < PQntuples(result); row++)
	{
		const char *name = PQgetvalue(result, row, 0);
		const char *why_barred;

		if (sorted_vector_has(&excluded, field_int(result, row, 1)))
			continue;
		why_barred = session_why_barred(conn, name);
		if (why_barred != NULL)
		{
			warn_user("passing over database \"%s\", because %s", name, why_barred);
			continue;
		}
		list->items[list->count] = (Database){
			.settings = list->settings, .number = list->count, .requested = pg_strdup(name)};
		list->count++;
	}
	if (list->count == 0)
		pg_fatal("--all leaves no database to work in");
	vector_free(&excluded);
	PQclear(result);
	PQfinish(conn);
}

/* Returns the database on the command line, or with --all every one.  The list is never freed. */
DatabaseList
databases_list(const Settings *settings)
{
	DatabaseList list = {.settings = settings, .count = 1};

	if (settings->all)
		list_all(&list);
	else
	{
		list.items = pg_malloc(sizeof(Database));
		list.items[0] = (Database){.settings = settings};
	}
	return list;
}

static void
locate_message(const char **place, uint64 *line)
{
	*place = visited != NULL && visited->requested != NULL ? printable(visited->requested) : NULL;
	*line = 0;
}

/* Returns the database at a position, or NULL past the end, and has messages name it. */
Database *
databases_visit(const DatabaseList *list, int number)
{
	Database *database = number < list->count ? &list->items[number] : NULL;

	visited = database;
	pg_logging_set_locus_callback(locate_message);
	return database;
}

/* The name of the database on the command line, once connected; NULL with --all. */
const char *
databases_only_name(const DatabaseList *list)
{
	return list->settings->all ? NULL : list->items[0].name;
}
