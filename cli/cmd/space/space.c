/*
 * space.c
 *		The "space" command: where is the space that could be given back, and how?
 *
 * It only looks.  It changes nothing, reads no large table in full, and waits for no locked
 * one.  What it may not see is part of the report, and no error.
 */
#include "postgres_fe.h"

#include "choose/choose.h"
#include "cmd/commands.h"
#include "cmd/space/report.h"
#include "cmd/space/sources.h"

/* Ordinary and partitioned tables, and materialized views. */
#define SPACE_RELKINDS "rpm"

/* How many lines a person is shown.  A program gets all. */
#define DEFAULT_TOP 10

static struct
{
	Settings common;
	ChoiceSettings choice;
	int top; /* 0 if not given */
} settings = {.common = DEFAULT_SETTINGS};

static void
collect_table(const PGresult *row, void *context)
{
	vector_push(context, field_int(row, 0, 0));
}

/* Unlike a pattern, this takes the tables of the system and of extensions too. */
static void
choose_everything(PGconn *conn, Choice *choice)
{
	/* The catalogs that all databases share are looked at in the first. */
	for_each_row(conn,
				 "SELECT oid FROM pg_class WHERE relkind IN ('r', 'p', 'm')"
				 " AND relpersistence <> 't' AND (NOT relisshared OR $1)",
				 PARAMS(choice->database->number == 0 ? "t" : "f"), collect_table, &choice->tables);
}

/* Adds the partitions of the chosen tables, but for those that are excluded. */
static void
add_partitions(PGconn *conn, Choice *choice)
{
	char *chosen = vector_literal(&choice->tables);
	char *excluded = vector_literal(&choice->excluded);

	for_each_row(conn,
				 "WITH RECURSIVE chosen (oid) AS (SELECT unnest($1::oid[])" SQL_WITH_PARTITIONS(
					 "chosen") ") SELECT oid FROM chosen WHERE oid <> ALL ($2::oid[])",
				 PARAMS(chosen, excluded), collect_table, &choice->tables);
	vector_sort_unique(&choice->tables);
	pg_free(chosen);
	pg_free(excluded);
}

static void
survey_database(Database *database, SpaceReport *report, ServerFiles *seen)
{
	bool whole = settings.choice.choose != NULL;
	Choice choice;
	PGconn *conn = choose_tables(&choice, database, &settings.choice, SPACE_RELKINDS);
	Survey survey;

	if (!whole)
		add_partitions(conn, &choice);
	run_command(conn, "COMMIT");

	survey_begin(&survey, database, conn, report);
	if (survey.standby)
		add_gap(report, (Gap){.code = "standby",
							  .text = "a standby does not know which rows are dead, or what holds "
									  "them; the commands are for its primary"});
	if (whole)
		survey_files(&survey, seen);
	survey_discarded(&survey, &choice.tables, whole);
	survey_tables(&survey, &choice.tables);
	session_close(survey.conn);
	vector_free(&choice.tables);
}

static ExitCode
run_space(void)
{
	static SpaceReport report;
	static DatabaseList databases;
	ServerFiles seen = {0};
	uint32 top = settings.common.json ? PG_UINT32_MAX : DEFAULT_TOP;

	/* To the code that chooses tables, a run that changes nothing is a dry run. */
	settings.common.dry_run = true;
	if (settings.choice.schemas.head == NULL && settings.choice.tables.head == NULL)
		settings.choice.choose = choose_everything;

	databases = databases_list(&settings.common);
	foreach_database(database, &databases)
	{
		survey_database(database, &report, &seen);
	}
	if (settings.common.all)
		choose_finish(&settings.choice);
	if (seen.saw_databases && !seen.saw_deferred)
		add_gap(&report, (Gap){.code = "deferred",
							   .text = "deferred drops are seen only by a member of pg_monitor, in "
									   "a database that has the extension"});

	sort_wastes(&report);
	(settings.common.json ? space_print_json : space_print_text)(
		&report, &databases, settings.top > 0 ? (uint32) settings.top : top);
	return EXIT_DONE;
}

static const Option own_options[] = {
	{"top", "NUM", set_count, 0, "show only the largest NUM (default: 10)", .minimum = 1}, {0}};

static const OptionGroup space_options = {"Space", own_options};

static const OptionUse uses[] = {{&pattern_options, &settings.choice},
								 {&all_options, &settings.common},
								 {&space_options, &settings.top},
								 {0}};

const Command space_command = {"space", "show what could be given back", &settings.common, uses,
							   run_space};
