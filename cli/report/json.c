/*
 * json.c
 *		Writes the report for programs to standard output.
 */
#include "postgres_fe.h"

#include "cli.h"
#include "util/jobs.h"
#include "report/json.h"
#include "util/session.h"
#include "util/text.h"

/* Raised only when a key is removed or changes its meaning. */
#define JSON_FORMAT 1

/* Containers nested deeper than this stay on one line. */
#define JSON_INDENTED_DEPTH 2

static int json_depth;
static bool json_container_empty;

static void
json_key(const char *key)
{
	if (json_depth == 0)
		return;
	if (!json_container_empty)
		putchar(',');
	if (json_depth <= JSON_INDENTED_DEPTH)
		printf("\n%*s", json_depth * 2, "");
	else if (!json_container_empty)
		putchar(' ');
	json_container_empty = false;
	if (key != NULL)
		printf("\"%s\": ", json_escaped(key));
}

/* Opens the outermost object with the keys that all commands have. */
void
json_begin_report(const char *command)
{
	json_open(NULL, '{');
	json_count("format", JSON_FORMAT);
	json_string("command", command);
	json_string("database", session_database());
}

/* The same for the commands that work through a choice of tables. */
void
json_begin_run_report(const char *command, bool complete, double seconds)
{
	json_begin_report(command);
	json_bool("dry_run", options.dry_run);
	json_string("outcome", jobs_outcome(complete));
	json_decimal("seconds", seconds);
}

void
json_counts(const char *const *keys, const uint32 *counts, size_t length)
{
	json_open("counts", '{');
	for (size_t i = 0; i < length; i++)
		json_count(keys[i], counts[i]);
	json_close('}');
}

void
json_open(const char *key, char bracket)
{
	json_key(key);
	putchar(bracket);
	json_depth++;
	json_container_empty = true;
}

void
json_close(char bracket)
{
	if (json_depth-- <= JSON_INDENTED_DEPTH && !json_container_empty)
		printf("\n%*s", json_depth * 2, "");
	putchar(bracket);
	json_container_empty = false;
	if (json_depth == 0)
		putchar('\n');
}

void
json_literal(const char *key, const char *value)
{
	json_key(key);
	fputs(value != NULL ? value : "null", stdout);
}

void
json_string(const char *key, const char *value)
{
	json_literal(key, value != NULL ? "" : NULL);
	if (value != NULL)
		printf("\"%s\"", json_escaped(value));
}

void
json_bool(const char *key, bool value)
{
	json_literal(key, value ? "true" : "false");
}

/* A negative count means unknown. */
void
json_count(const char *key, int64 value)
{
	json_literal(key, value >= 0 ? "" : NULL);
	if (value >= 0)
		printf(INT64_FORMAT, value);
}

void
json_decimal(const char *key, double value)
{
	json_key(key);
	printf("%.3f", value);
}
