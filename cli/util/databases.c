/*
 * databases.c
 *		Lists the databases that a command works in, and goes through them.
 */
#include "postgres_fe.h"

#include "util/databases.h"
#include "util/text.h"

/* The database that messages are about, where there are several. */
static const Database *visited;

/* Fills the list with every database that accepts connections, by name. */
static void
list_all(DatabaseList *list)
{
	ConnParams params = list->settings->connection;
	PGresult *result;
	PGconn *conn;

	params.dbname = list->settings->maintenance_db;
	conn = connectMaintenanceDatabase(&params, PROGRAM_NAME, false);

	/* A name is sent back unconverted when we connect.  -2 marks a database half dropped. */
	result = run_query(conn,
					   "SET client_encoding = SQL_ASCII; SELECT datname FROM pg_database"
					   " WHERE datallowconn AND datconnlimit <> -2 ORDER BY 1",
					   NULL);
	list->count = PQntuples(result);
	list->items = pg_malloc0(list->count * sizeof(Database));
	for (int i = 0; i < list->count; i++)
		list->items[i] = (Database){.settings = list->settings,
									.number = i,
									.requested = pg_strdup(PQgetvalue(result, i, 0))};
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
