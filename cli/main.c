/*
 * main.c
 *		Parses the command line of pg_fastdrop and runs the command.
 *
 * An option that a command would ignore is an error, since whoever wrote it
 * expected it to limit what the command does.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <unistd.h>

#include "fe_utils/option_utils.h"
#include "getopt_long.h"

#include "cli.h"
#include "util/clock.h"
#include "util/signals.h"

/* Options that can destroy more than the default have no short form. */
enum LongOption
{
	OPT_QUERY = 256,
	OPT_IF_EXISTS,
	OPT_STRICT_NAMES,
	OPT_DRY_RUN,
	OPT_LOCK_TIMEOUT,
	OPT_JSON,
	OPT_DROP_SCHEMA,
	OPT_CASCADE,
	OPT_YES,
	OPT_BATCH_SIZE,
	OPT_RETRY_TIME,
	OPT_OWNER,
	OPT_PARTITIONS_OF,
	OPT_OLDER_THAN,
	OPT_BEFORE,
	OPT_KIND,
	OPT_ALL,
	OPT_MAINTENANCE_DB,
	OPT_NO_DETACH,
	OPT_MAX_TABLES,
	OPT_MAX_SIZE,
	OPT_REQUIRE_COMPLETE,
	OPT_LOG,
	OPT_MEASURE
};

/* Each command has a bit, so that an option can name those that take it. */
enum CommandBit
{
	DROP = 1 << 0,
	TRIM = 1 << 1,
	STATUS = 1 << 2,
	ALL_COMMANDS = DROP | TRIM | STATUS
};

typedef struct Command
{
	const char *name;
	ExitCode (*run)(void);
	int bit;
} Command;

static const Command commands[] = {
	{"drop", drop_command, DROP},
	{"trim", trim_command, TRIM},
	{"status", status_command, STATUS},
};

typedef struct OptionSpec
{
	const char *name;
	int has_arg;
	int code; /* its letter, or an OPT_ value */
	int commands;
} OptionSpec;

static const OptionSpec option_specs[] = {
	{"dbname", required_argument, 'd', ALL_COMMANDS},
	{"host", required_argument, 'h', ALL_COMMANDS},
	{"port", required_argument, 'p', ALL_COMMANDS},
	{"username", required_argument, 'U', ALL_COMMANDS},
	{"no-password", no_argument, 'w', ALL_COMMANDS},
	{"password", no_argument, 'W', ALL_COMMANDS},
	{"json", no_argument, OPT_JSON, ALL_COMMANDS},

	{"schema", required_argument, 'n', DROP | TRIM},
	{"table", required_argument, 't', DROP | TRIM},
	{"exclude-table", required_argument, 'T', DROP | TRIM},
	{"query", required_argument, OPT_QUERY, DROP | TRIM},
	{"from-file", required_argument, 'f', DROP | TRIM},
	{"if-exists", no_argument, OPT_IF_EXISTS, DROP | TRIM},
	{"strict-names", no_argument, OPT_STRICT_NAMES, DROP | TRIM},
	{"owner", required_argument, OPT_OWNER, DROP | TRIM},
	{"dry-run", no_argument, OPT_DRY_RUN, DROP | TRIM},
	{"jobs", required_argument, 'j', DROP | TRIM},
	{"lock-timeout", required_argument, OPT_LOCK_TIMEOUT, DROP | TRIM},
	{"quiet", no_argument, 'q', DROP | TRIM},
	{"verbose", no_argument, 'v', DROP | TRIM},

	{"drop-schema", no_argument, OPT_DROP_SCHEMA, DROP},
	{"cascade", no_argument, OPT_CASCADE, DROP},
	{"yes", no_argument, OPT_YES, DROP},
	{"batch-size", required_argument, OPT_BATCH_SIZE, DROP},
	{"retry-time", required_argument, OPT_RETRY_TIME, DROP},
	{"partitions-of", required_argument, OPT_PARTITIONS_OF, DROP},
	{"older-than", required_argument, OPT_OLDER_THAN, DROP},
	{"before", required_argument, OPT_BEFORE, DROP},
	{"kind", required_argument, OPT_KIND, DROP},
	{"all", no_argument, OPT_ALL, DROP},
	{"maintenance-db", required_argument, OPT_MAINTENANCE_DB, DROP},
	{"no-detach", no_argument, OPT_NO_DETACH, DROP},
	{"max-tables", required_argument, OPT_MAX_TABLES, DROP},
	{"max-size", required_argument, OPT_MAX_SIZE, DROP},
	{"require-complete", no_argument, OPT_REQUIRE_COMPLETE, DROP},
	{"log", required_argument, OPT_LOG, DROP},

	{"measure", no_argument, OPT_MEASURE, STATUS},
};

/* Abbreviations that 1.0 accepted, and that the options since added would make ambiguous. */
static const struct option old_abbreviations[] = {
	{"b", required_argument, NULL, OPT_BATCH_SIZE},
	{"l", required_argument, NULL, OPT_LOCK_TIMEOUT},
	{"lo", required_argument, NULL, OPT_LOCK_TIMEOUT},
	{"n", no_argument, NULL, 'w'},
	{"no", no_argument, NULL, 'w'},
	{"no-", no_argument, NULL, 'w'},
	{"pa", no_argument, NULL, 'W'},
	{"r", required_argument, NULL, OPT_RETRY_TIME},
	{"re", required_argument, NULL, OPT_RETRY_TIME},
};

static const char help_text[] =
	"pg_fastdrop drops or trims many tables on a live PostgreSQL server.\n"
	"\n"
	"Usage:\n"
	"  pg_fastdrop drop   [OPTION]... [DBNAME]   drop the chosen tables\n"
	"  pg_fastdrop trim   [OPTION]... [DBNAME]   give back their empty tails\n"
	"  pg_fastdrop status [OPTION]... [DBNAME]   show the state of the extension\n"
	"\n"
	"Choosing tables (drop, trim):\n"
	"  -n, --schema=PATTERN         tables in the matching schemas\n"
	"  -t, --table=PATTERN          matching tables; with --schema, only those in it\n"
	"      --query=SQL              tables that a read-only query returns as regclass\n"
	"  -f, --from-file=FILE         tables named in FILE, one a line (- for stdin)\n"
	"  -T, --exclude-table=PATTERN  never these tables, nor their partitions\n"
	"      --if-exists              pass over listed tables that do not exist\n"
	"      --strict-names           fail if a pattern matches nothing\n"
	"      --owner=ROLE             only those that ROLE owns\n"
	"\n"
	"Choosing more (drop):\n"
	"      --partitions-of=TABLE    its range partitions that lie wholly before a point:\n"
	"      --older-than=INTERVAL      this long ago, such as \"30 days\", or\n"
	"      --before=VALUE             this value of the partition key\n"
	"      --kind=LIST              of table (the default), view, matview, sequence, index\n"
	"      --all                    in every database\n"
	"\n"
	"Options for drop and trim:\n"
	"      --dry-run                list everything and change nothing\n"
	"  -j, --jobs=NUM               use this many connections (default: 1)\n"
	"      --lock-timeout=TIME      longest wait for a lock (default: 100ms)\n"
	"  -q, --quiet                  print only problems\n"
	"  -v, --verbose                print a line for each transaction or table\n"
	"\n"
	"Options for drop:\n"
	"      --yes                    do not show a preview and ask\n"
	"      --cascade                also drop objects that depend on the tables\n"
	"      --drop-schema            also drop the schemas, with all that they hold\n"
	"      --batch-size=NUM         most tables in a transaction (default: by locks)\n"
	"      --retry-time=TIME        how long to retry busy tables (default: 10s)\n"
	"      --no-detach              never detach a partition before dropping it\n"
	"      --max-tables=NUM         refuse a plan with more tables\n"
	"      --max-size=SIZE          refuse a plan that is larger, such as 10GB\n"
	"      --require-complete       refuse a plan that would skip anything\n"
	"      --log=FILE               append a JSON line for each object as it goes\n"
	"\n"
	"Options for status:\n"
	"      --measure                time a drop on this server, as it is now\n"
	"\n"
	"General options:\n"
	"      --json                   print the result as JSON\n"
	"  -V, --version                output version information, then exit\n"
	"  -?, --help                   show this help, then exit\n"
	"\n"
	"Connection options:\n"
	"  -d, --dbname=DBNAME          database name or connection string\n"
	"  -h, --host=HOSTNAME          database server host or socket directory\n"
	"  -p, --port=PORT              database server port\n"
	"  -U, --username=USERNAME      user name to connect as\n"
	"  -w, --no-password            never prompt for password\n"
	"  -W, --password               force password prompt\n"
	"      --maintenance-db=DBNAME  where --all looks up the databases\n"
	"\n"
	"Exit status: 0 all done, 1 could not run and changed nothing, 2 some work remains.\n";

static void
exit_with_hint(void)
{
	pg_log_error_hint("Try \"%s --help\" for more information.", PROGRAM_NAME);
	exit(EXIT_CANNOT_RUN);
}

#define usage_error(...) (pg_log_error(__VA_ARGS__), exit_with_hint())

static void
answer_help_or_version(const char *argument)
{
	if (strcmp(argument, "--help") == 0 || strcmp(argument, "-?") == 0)
		fputs(help_text, stdout);
	else if (strcmp(argument, "--version") == 0 || strcmp(argument, "-V") == 0)
		puts(PROGRAM_NAME " " FASTDROP_VERSION);
	else
		return;
	exit(EXIT_DONE);
}

/* Returns milliseconds.  A bare number counts in "bare_unit" milliseconds. */
static int
parse_time(const char *text, const char *option, int bare_unit, int minimum)
{
	const struct
	{
		const char *suffix;
		int ms;
	} units[] = {{"", bare_unit}, {"ms", 1}, {"s", 1000}, {"min", 60000}, {"h", 3600000}};
	char *suffix;
	long number = strtol(text, &suffix, 10);

	for (size_t i = 0; i < lengthof(units) && suffix != text; i++)
	{
		if (strcmp(suffix, units[i].suffix) != 0)
			continue;
		if (number < minimum || number > 24 * 3600000 / units[i].ms)
			pg_fatal("%s must be between %dms and 24h", option, minimum);
		return (int) number * units[i].ms;
	}
	pg_log_error("invalid value \"%s\" for option %s", text, option);
	pg_log_error_hint("Give a whole number and one of the units ms, s, min and h.");
	exit(EXIT_CANNOT_RUN);
}

static int
parse_count(const char *text, const char *option, int minimum, int maximum)
{
	int count;

	if (!option_parse_int(text, option, minimum, maximum, &count))
		exit(EXIT_CANNOT_RUN);
	return count;
}

/* An empty value is most often an unset shell variable. */
static const char *
not_empty(const char *text, const char *option)
{
	if (text[0] == '\0')
		usage_error("%s must not be empty", option);
	return text;
}

static void
set_once(const char **setting, const char *text, const char *option)
{
	if (*setting != NULL)
		usage_error("%s can be given only once", option);
	*setting = not_empty(text, option);
}

/* Adds the kinds in a list to those that earlier --kind options gave. */
static void
add_kinds(const char *list)
{
	static const struct
	{
		const char *name;
		const char *relkinds;
	} kinds[] = {{"table", TABLE_RELKINDS},
				 {"view", "v"},
				 {"matview", "m"},
				 {"sequence", "S"},
				 {"index", "iI"}};
	static char relkinds[16];
	char *copy = pg_strdup(list);
	char *rest = NULL;

	for (const char *word = strtok_r(copy, ", ", &rest); word != NULL;
		 word = strtok_r(NULL, ", ", &rest))
	{
		size_t i = 0;

		while (i < lengthof(kinds) && strcmp(word, kinds[i].name) != 0)
			i++;
		if (i == lengthof(kinds))
			pg_fatal("invalid kind \"%s\": --kind takes table, view, matview, sequence and index",
					 word);
		if (strstr(relkinds, kinds[i].relkinds) == NULL)
			strlcat(relkinds, kinds[i].relkinds, sizeof(relkinds));
	}
	pg_free(copy);
	options.relkinds = not_empty(relkinds, "--kind");
}

static void
apply_option(int code, const char *value)
{
	switch (code)
	{
		case 'd':
			set_once(&options.connection.dbname, value, "the database");
			break;
		case 'h':
			options.connection.pghost = value;
			break;
		case 'p':
			options.connection.pgport = value;
			break;
		case 'U':
			options.connection.pguser = value;
			break;
		case 'w':
			options.connection.prompt_password = TRI_NO;
			break;
		case 'W':
			options.connection.prompt_password = TRI_YES;
			break;
		case 'n':
			simple_string_list_append(&options.schemas, not_empty(value, "--schema"));
			break;
		case 't':
			simple_string_list_append(&options.tables, not_empty(value, "--table"));
			break;
		case 'T':
			simple_string_list_append(&options.excludes, not_empty(value, "--exclude-table"));
			break;
		case 'f':
			set_once(&options.list_file, value, "--from-file");
			break;
		case 'j':
			options.jobs = parse_count(value, "--jobs", 1, MAX_JOBS);
			break;
		case 'q':
			options.quiet = true;
			break;
		case 'v':
			options.verbose = true;
			break;
		case OPT_QUERY:
			set_once(&options.query, value, "--query");
			break;
		case OPT_IF_EXISTS:
			options.if_exists = true;
			break;
		case OPT_STRICT_NAMES:
			options.strict_names = true;
			break;
		case OPT_DRY_RUN:
			options.dry_run = true;
			break;
		case OPT_LOCK_TIMEOUT:
			options.lock_timeout_ms = parse_time(value, "--lock-timeout", 1, 1);
			break;
		case OPT_JSON:
			options.json = true;
			break;
		case OPT_DROP_SCHEMA:
			options.drop_schema = true;
			break;
		case OPT_CASCADE:
			options.cascade = true;
			break;
		case OPT_YES:
			options.yes = true;
			break;
		case OPT_BATCH_SIZE:
			options.batch_size = parse_count(value, "--batch-size", 1, PG_INT32_MAX);
			break;
		case OPT_RETRY_TIME:
			options.retry_time_ms = parse_time(value, "--retry-time", 1000, 0);
			break;
		case OPT_OWNER:
			simple_string_list_append(&options.owners, not_empty(value, "--owner"));
			break;
		case OPT_PARTITIONS_OF:
			simple_string_list_append(&options.partitions_of, not_empty(value, "--partitions-of"));
			break;
		case OPT_OLDER_THAN:
			set_once(&options.older_than, value, "--older-than");
			break;
		case OPT_BEFORE:
			set_once(&options.before, value, "--before");
			break;
		case OPT_KIND:
			add_kinds(value);
			break;
		case OPT_ALL:
			options.all = true;
			break;
		case OPT_MAINTENANCE_DB:
			set_once(&options.maintenance_db, value, "--maintenance-db");
			break;
		case OPT_NO_DETACH:
			options.no_detach = true;
			break;
		case OPT_MAX_TABLES:
			options.max_tables = parse_count(value, "--max-tables", 0, PG_INT32_MAX);
			break;
		case OPT_MAX_SIZE:
			set_once(&options.max_size, value, "--max-size");
			break;
		case OPT_REQUIRE_COMPLETE:
			options.require_complete = true;
			break;
		case OPT_LOG:
			set_once(&options.log_file, value, "--log");
			break;
		case OPT_MEASURE:
			options.measure = true;
			break;
		default:
			exit_with_hint();
	}
}

static void
check_option_applies(const Command *command, int code)
{
	for (size_t i = 0; i < lengthof(option_specs); i++)
		if (option_specs[i].code == code && (option_specs[i].commands & command->bit) == 0)
			usage_error("option --%s does not apply to \"%s\"", option_specs[i].name,
						command->name);
}

static void
read_options(const Command *command, int argc, char *argv[])
{
	struct option long_options[lengthof(option_specs) + lengthof(old_abbreviations) + 1] = {0};
	int code;

	for (size_t i = 0; i < lengthof(option_specs); i++)
		long_options[i] = (struct option){option_specs[i].name, option_specs[i].has_arg, NULL,
										  option_specs[i].code};
	memcpy(&long_options[lengthof(option_specs)], old_abbreviations, sizeof(old_abbreviations));
	while ((code = getopt_long(argc, argv, "d:f:h:j:n:p:qt:T:U:vwW", long_options, NULL)) != -1)
	{
		check_option_applies(command, code);
		apply_option(code, optarg);
	}
	if (optind < argc && options.connection.dbname == NULL)
		apply_option('d', argv[optind++]);
	if (optind < argc)
		usage_error("too many command-line arguments (first is \"%s\")", argv[optind]);
}

static void
check_choice(void)
{
	bool patterns = options.schemas.head != NULL || options.tables.head != NULL;
	bool partitions = options.partitions_of.head != NULL;
	int points = (options.older_than != NULL) + (options.before != NULL);
	int ways = patterns + partitions + (options.query != NULL) + (options.list_file != NULL);

	if (points != partitions)
		usage_error(partitions ? "--partitions-of needs either --older-than or --before"
							   : "--older-than and --before need --partitions-of");
	if (ways == 0)
		usage_error("no tables chosen: give --schema, --table, --query or --from-file");
	if (ways > 1)
		usage_error(
			"choose tables in one way: by patterns, by --query, by --from-file or by --partitions-of");
	if (options.drop_schema && (options.schemas.head == NULL || options.tables.head != NULL))
		usage_error("--drop-schema needs --schema, and cannot be used with --table");
	if (options.drop_schema && (options.relkinds != NULL || options.owners.head != NULL))
		usage_error(
			"--drop-schema takes all that a schema holds, so it cannot be used with --kind or --owner");
	if (partitions && options.relkinds != NULL && strcmp(options.relkinds, TABLE_RELKINDS) != 0)
		usage_error("--partitions-of chooses only tables, so it cannot be used with --kind");
	if (options.all && options.connection.dbname != NULL)
		usage_error(
			"--all cannot be used with a database; give --maintenance-db to say where to connect first");
	if (!options.all && options.maintenance_db != NULL)
		usage_error("--maintenance-db needs --all");
	if (options.if_exists && (patterns || partitions))
		usage_error("--if-exists applies only to --from-file and --query");
	if (options.quiet && options.verbose)
		usage_error("--quiet and --verbose cannot be used together");
}

/*
 * A connection would take the number of a standard stream that is closed, and
 * get our messages.  Opened the wrong way round, the stand-in fails as that would.
 */
static void
occupy_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
	{
		int mode = fd == STDIN_FILENO ? O_WRONLY : O_RDONLY;
		int occupant = fcntl(fd, F_GETFD) < 0 ? open(DEVNULL, mode) : fd;

		if (occupant != fd)
			exit(EXIT_CANNOT_RUN);
	}
}

int
main(int argc, char *argv[])
{
	const Command *command = NULL;
	ExitCode result;

	occupy_closed_streams();
	pg_logging_init(argv[0]);
	clock_start();
	if (argc < 2)
		usage_error("no command given");
	answer_help_or_version(argv[1]);
	for (size_t i = 0; i < lengthof(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			command = &commands[i];
	if (command == NULL)
	{
		usage_error("the first argument must be drop, trim or status, not \"%s\"", argv[1]);
		return EXIT_CANNOT_RUN;
	}
	if (argc > 2)
		answer_help_or_version(argv[2]);

	/* Hide the command from getopt_long(), which names argv[0] in its messages. */
	argv[1] = argv[0];
	read_options(command, argc - 1, argv + 1);
	if (command->bit != STATUS)
		check_choice();

	catch_signals();
	result = command->run();
	if (fflush(stdout) != 0 || ferror(stdout))
	{
		pg_log_error("could not write to standard output: %m");
		return changes_have_begun() ? EXIT_INCOMPLETE : EXIT_CANNOT_RUN;
	}
	return result;
}
