/*
 * choose.c
 *		Turns the command line into the OIDs of relations, in one snapshot.
 *
 * One of the ways of choosing gathers them.  Exclusions and --owner then only
 * ever take away.
 */
#include "postgres_fe.h"

#include "choose/leftover.h"
#include "choose/listmatch.h"
#include "choose/ways.h"
#include "util/session.h"
#include "util/text.h"

/* Standard input can be read only once, however many databases there are. */
static NameList list;
static bool list_is_read;

/* Returns the user's search path as an SQL array.  Call in a transaction. */
char *
read_search_path(PGconn *conn)
{
	PGresult *result;
	char *path;

	enter_user_context(conn);
	result = run_query(conn, "SELECT pg_catalog.current_schemas(true)", NULL);
	path = pg_strdup(PQgetvalue(result, 0, 0));
	PQclear(result);
	leave_user_context(conn);
	return path;
}

static void
collect_oid(const PGresult *row, void *context)
{
	vector_push(context, field_int(row, 0, 0));
}

/* Keeps the chosen relations that are among "oids", or else those that are not. */
static void
filter_choice(Choice *choice, Vector *oids, bool keep_those)
{
	Vector *tables = &choice->tables;
	uint32 kept = 0;

	vector_sort_unique(oids);
	for (uint32 i = 0; i < tables->count; i++)
		if (sorted_vector_has(oids, tables->values[i]) == keep_those)
			tables->values[kept++] = tables->values[i];
	tables->count = kept;
}

/* An excluded table keeps its indexes and sequences, even where those can be chosen. */
static void
apply_exclusions(PGconn *conn, Choice *choice)
{
	Vector parts = {0};
	char *excluded;

	filter_choice(choice, &choice->excluded, false);
	if (strpbrk(choice->relkinds, "iS") == NULL)
		return;
	excluded = vector_literal(&choice->excluded);
	for_each_row(conn,
				 "SELECT indexrelid FROM pg_index WHERE indrelid = ANY ($1::oid[]) "
				 "UNION ALL SELECT objid FROM pg_depend JOIN pg_sequence ON seqrelid = objid"
				 " WHERE classid = 'pg_class'::regclass AND refclassid = classid"
				 " AND refobjid = ANY ($1::oid[])",
				 PARAMS(excluded), collect_oid, &parts);
	filter_choice(choice, &parts, false);
	vector_free(&parts);
	pg_free(excluded);
}

static void
apply_owners(PGconn *conn, Choice *choice)
{
	Vector owned = {0};

	for (SimpleStringListCell *cell = choice->settings->owners.head; cell != NULL;
		 cell = cell->next)
	{
		PGresult *role =
			run_query(conn, "SELECT oid FROM pg_roles WHERE rolname = $1::text", PARAMS(cell->val));

		if (PQntuples(role) == 0)
			pg_fatal("role \"%s\" does not exist", printable(cell->val));
		for_each_row(conn, "SELECT oid FROM pg_class WHERE relowner = $1",
					 PARAMS(PQgetvalue(role, 0, 0)), collect_oid, &owned);
		PQclear(role);
	}
	filter_choice(choice, &owned, true);
	vector_free(&owned);
}

/*
 * Returns a new connection, still in the read-only transaction that made the
 * choice, so that the caller can learn more from the same snapshot.  With --all,
 * call choose_finish() after the last database.
 */
PGconn *
choose_tables(Choice *choice, Database *database, const ChoiceSettings *settings,
			  const char *relkinds)
{
	SimpleStringList excluded_databases = database->settings->excluded_databases;
	bool takes_tables = strstr(relkinds, TABLE_RELKINDS) != NULL;
	PGconn *conn;

	if (settings->list_file != NULL && !list_is_read)
		list_read(&list, settings->list_file);
	list_is_read = true;

	if (settings->strict_names && simple_string_list_not_touched(&excluded_databases) != NULL)
		pg_fatal("--strict-names forbids an --exclude-database that matches nothing");

	conn = session_open(database);
	if (!database->settings->dry_run)
		session_require_writable(conn);
	run_command(conn, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY");
	*choice = (Choice){.settings = settings,
					   .database = database,
					   .relkinds = relkinds,
					   .search_path = read_search_path(conn)};

	if (settings->choose != NULL)
		settings->choose(conn, choice);
	else if (settings->list_file != NULL)
		choose_from_list(conn, choice, &list);
	else if (settings->query != NULL)
		choose_by_query(conn, choice);
	else if (settings->partitions_of.head != NULL)
		choose_old_partitions(conn, choice);
	else
		choose_by_patterns(conn, choice);
	if (settings->choose == NULL && takes_tables)
		choose_leftovers(conn, choice);
	vector_sort_unique(&choice->tables);

	choose_exclusions(conn, choice);
	apply_exclusions(conn, choice);
	if (settings->owners.head != NULL)
		apply_owners(conn, choice);
	if (settings->limit > 0)
		limit_old_partitions(choice);
	warn_of_pending_detaches(conn, takes_tables ? &choice->tables : NULL);
	if (!database->settings->all)
		choose_finish(settings);
	return conn;
}

/* Complains of what the command line names and no database has. */
void
choose_finish(const ChoiceSettings *settings)
{
	list_free(&list);
	check_listed_databases();
	check_patterns_matched(settings);
	check_parents_found(settings);
	if (settings->finish != NULL)
		settings->finish();
}
