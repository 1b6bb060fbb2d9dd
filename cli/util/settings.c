/*
 * settings.c
 *		The options that most commands take.
 */
#include "postgres_fe.h"

#include "util/settings.h"

#define FIELD(name) offsetof(Settings, name)

/* Stores the database, which may also be given without an option. */
void
set_database(const Option *option, void *field, const char *value)
{
	const char **database = field;

	if (*database != NULL)
		usage_error("the database can be given only once");
	if (value[0] == '\0')
		usage_error("the database must not be empty");
	*database = value;
}

/* As in the server's own programs, the last value wins, and may be empty. */
static void
set_parameter(const Option *option, void *field, const char *value)
{
	*(const char **) field = value;
}

static void
set_prompt(const Option *option, void *field, const char *value)
{
	*(enum trivalue *) field = option->letter == 'W' ? TRI_YES : TRI_NO;
}

static void
check_all(const void *argument)
{
	const Settings *settings = argument;

	if (settings->all && settings->connection.dbname != NULL)
		usage_error(
			"--all cannot be used with a database; give --maintenance-db to say where to connect first");
	if (!settings->all && settings->maintenance_db != NULL)
		usage_error("--maintenance-db needs --all");
	if (!settings->all && !settings->chooses_databases && settings->excluded_databases.head != NULL)
		usage_error("--exclude-database needs --all");
}

static void
check_verbosity(const void *argument)
{
	const Settings *settings = argument;

	if (settings->quiet && settings->verbose)
		usage_error("--quiet and --verbose cannot be used together");
}

static const Option connection_table[] = {
	{"dbname", "DBNAME", set_database, FIELD(connection.dbname),
	 "database name or connection string", .letter = 'd'},
	{"host", "HOSTNAME", set_parameter, FIELD(connection.pghost),
	 "database server host or socket directory", .letter = 'h'},
	{"port", "PORT", set_parameter, FIELD(connection.pgport), "database server port",
	 .letter = 'p'},
	{"username", "USERNAME", set_parameter, FIELD(connection.pguser), "user name to connect as",
	 .letter = 'U'},
	{"no-password", NULL, set_prompt, FIELD(connection.prompt_password),
	 "never prompt for password", .letter = 'w'},
	{"password", NULL, set_prompt, FIELD(connection.prompt_password), "force password prompt",
	 .letter = 'W'},
	{"role", "ROLENAME", set_text, FIELD(role), "do SET ROLE after connecting"},
	{0},
};

const OptionGroup connection_options = {"Connection options", connection_table};

static const Option general_table[] = {
	{"json", NULL, set_flag, FIELD(json), "print the result as JSON"},
	{0},
};

const OptionGroup general_options = {"General options", general_table};

static const Option all_table[] = {
	{"all", NULL, set_flag, FIELD(all), "in every database that you may enter"},
	{"exclude-database", "PATTERN", set_list, FIELD(excluded_databases), "but not in these"},
	{"maintenance-db", "DBNAME", set_text, FIELD(maintenance_db),
	 "where --all looks up the databases"},
	{0},
};

const OptionGroup all_options = {"Choosing databases", all_table, check_all};

static const Option work_table[] = {
	{"dry-run", NULL, set_flag, FIELD(dry_run), "list everything and change nothing"},
	{"jobs", "NUM", set_count, FIELD(jobs), "use this many connections (default: 1)", .letter = 'j',
	 .minimum = 1, .maximum = MAX_JOBS},
	{"lock-timeout", "TIME", set_millis, FIELD(lock_timeout_ms),
	 "longest wait for a lock (default: 100ms)", .minimum = 1},
	{0},
};

const OptionGroup work_options = {"Doing the work", work_table};

static const Option verbosity_table[] = {
	{"quiet", NULL, set_flag, FIELD(quiet), "print only problems", .letter = 'q'},
	{"verbose", NULL, set_flag, FIELD(verbose), "print a line for each transaction or table",
	 .letter = 'v'},
	{0},
};

const OptionGroup verbosity_options = {"Output", verbosity_table, check_verbosity};
