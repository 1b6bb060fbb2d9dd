/*
 * remedy.c
 *		Writes the commands that give space back, and says what each locks.
 *
 * A command is to work as it is printed.  Names come quoted by the server, in which form
 * they are also patterns that match only themselves, and are quoted again for a shell.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "cmd/space/remedy.h"
#include "util/settings.h"

#define FIRST_TO_VACUUM_CHILDREN 180000
#define FIRST_WITH_REPACK 190000

#define LOCKS_BRIEFLY "the table for a moment, against reads and writes"
#define LOCKS_THROUGHOUT "the table until it ends, against reads and writes"
#define LOCKS_AT_THE_END "the table against DDL and VACUUM, and for a moment against all"

static void
append_quoted(PQExpBuffer command, const char *word)
{
	if (strpbrk(word, "\n\r") == NULL)
	{
		appendShellString(command, word);
		return;
	}

	/* That function refuses line breaks, for the sake of Windows. */
	appendPQExpBufferChar(command, '\'');
	for (; *word != '\0'; word++)
		appendPQExpBuffer(command, *word == '\'' ? "'\\'%c" : "%c", *word);
	appendPQExpBufferChar(command, '\'');
}

static void
append_word(PQExpBuffer command, const char *word)
{
	appendPQExpBufferChar(command, ' ');
	append_quoted(command, word);
}

/* Would libpq take this for a connection string, rather than for the name of a database? */
static bool
is_connection_string(const char *text)
{
	return text != NULL && (strchr(text, '=') != NULL || strstr(text, "://") != NULL);
}

/*
 * Begins a command with the settings of a connection string, such as its service and sslmode,
 * as variables, which every program obeys.  Leaves out passwords, and what options will give.
 */
static void
append_variables(PQExpBuffer command, const Survey *survey, const char *string)
{
	static const char *const left_out[] = {"host", "port", "user", "dbname",
										   "target_session_attrs"};
	PQconninfoOption *options = PQconninfoParse(string, NULL);

	for (const PQconninfoOption *option = options; option != NULL && option->keyword != NULL;
		 option++)
	{
		bool wanted = option->val != NULL && option->envvar != NULL && option->dispchar[0] != '*';

		for (size_t i = 0; i < lengthof(left_out); i++)
			wanted = wanted && strcmp(option->keyword, left_out[i]) != 0;
		if (!wanted)
			continue;

		/* Of a list of addresses, only one goes with the host that we name. */
		appendPQExpBuffer(command, "%s=", option->envvar);
		append_quoted(command, strcmp(option->keyword, "hostaddr") == 0 ? PQhostaddr(survey->conn)
																		: option->val);
		appendPQExpBufferChar(command, ' ');
	}
	PQconninfoFree(options);
}

/*
 * Returns a shell command that reaches the same database as we did, in the same way.  What the
 * environment gave us it will give again.
 */
static const char *
shell_command(const Survey *survey, const char *program, const char *const *arguments,
			  const char *role)
{
	const Settings *settings = survey->database->settings;
	const char *name = survey->database->name;
	const char *target = settings->all ? settings->maintenance_db : settings->connection.dbname;
	bool by_string = is_connection_string(target);
	const char *const given[] = {settings->connection.pghost, settings->connection.pgport,
								 settings->connection.pguser};
	const char *const used[] = {PQhost(survey->conn), survey->database->port, PQuser(survey->conn)};
	const char *const flags[] = {"-h", "-p", "-U"};
	PQExpBufferData command;
	PQExpBufferData quoted;

	initPQExpBuffer(&command);
	if (by_string)
		append_variables(&command, survey, target);
	appendPQExpBufferStr(&command, program);
	for (; *arguments != NULL; arguments++)
		append_word(&command, *arguments);
	for (size_t i = 0; i < lengthof(flags); i++)
	{
		if (given[i] == NULL && !by_string)
			continue;
		append_word(&command, flags[i]);
		append_word(&command, used[i]);
	}
	if (role != NULL)
	{
		append_word(&command, "--role");
		append_word(&command, role);
	}

	initPQExpBuffer(&quoted);
	appendPQExpBufferStr(&quoted, "dbname=");
	appendConnStrVal(&quoted, name);
	append_word(&command, "-d");
	append_word(&command, is_connection_string(name) ? quoted.data : name);
	termPQExpBuffer(&quoted);
	return command.data;
}

/* A command of this program, for the database of the survey. */
Remedy
program_remedy(const Survey *survey, const char *const *arguments, const char *locks)
{
	const char *role = survey->database->settings->role;

	return (Remedy){.command = shell_command(survey, PROGRAM_NAME, arguments, role),
					.for_shell = true,
					.locks = locks};
}

/* What goes before a table's name, so that VACUUM leaves those that inherit from it alone. */
static const char *
only(const Survey *survey, const Rewritable *table)
{
	return table->has_children && PQserverVersion(survey->conn) >= FIRST_TO_VACUUM_CHILDREN
			   ? "ONLY "
			   : "";
}

/* Cuts off a table's tail.  Unless "only_trim" says that it is empty, VACUUM must empty it. */
Remedy
tail_remedy(const Survey *survey, const Rewritable *table, bool only_trim)
{
	if (only_trim && survey->can_trim)
		return program_remedy(survey, PARAMS("trim", "-t", table->name), LOCKS_BRIEFLY);
	return (Remedy){
		.command =
			psprintf("VACUUM (TRUNCATE, INDEX_CLEANUP ON) %s%s;", only(survey, table), table->name),
		.locks = survey->can_trim
					 ? LOCKS_AT_THE_END
					 : "the table against DDL and VACUUM, and against all while it cuts"};
}

/* Rewrites a table with its TOAST table and indexes, by the means that locks least. */
Remedy
rewrite_remedy(const Survey *survey, const Rewritable *table, int64 room)
{
	bool has_repack = PQserverVersion(survey->conn) >= FIRST_WITH_REPACK;
	Remedy remedy = {.locks = LOCKS_AT_THE_END, .room = room};

	if (table->has_key && has_repack && survey->repacks_online)
		remedy.command = psprintf("REPACK (CONCURRENTLY) %s;", table->name);
	else if (table->has_key && survey->has_pg_repack)
	{
		bool as_superuser = survey->superuser && survey->database->settings->role == NULL;

		/* By default it ends the sessions that keep it waiting. */
		remedy.command = shell_command(survey, "pg_repack",
									   PARAMS("--no-kill-backend", "-t", table->name,
											  as_superuser ? NULL : "--no-superuser-check"),
									   NULL);
		remedy.for_shell = true;
	}
	else if (table->has_key && survey->has_pg_squeeze)
		remedy.command = psprintf("SELECT squeeze.squeeze_table(%s);", table->as_literals);
	else
	{
		remedy.command = has_repack
							 ? psprintf("REPACK %s;", table->name)
							 : psprintf("VACUUM FULL %s%s;", only(survey, table), table->name);
		remedy.locks = LOCKS_THROUGHOUT;
	}
	return remedy;
}

/* Builds an index anew. */
Remedy
reindex_remedy(const char *index, bool online, int64 room)
{
	return (Remedy){.command =
						psprintf("REINDEX INDEX %s%s;", online ? "CONCURRENTLY " : "", index),
					.locks = online ? "the table against DDL and VACUUM" : LOCKS_THROUGHOUT,
					.room = room};
}
