/*
 * json.c
 *		Writes JSON: reports to standard output, and single lines to a buffer.
 *
 * Every string passes through json_escaped(), so the result is valid whatever a name holds.
 */
#include "postgres_fe.h"

#include "report/json.h"
#include "util/jobs.h"
#include "util/text.h"
#include "util/warnings.h"

/* Raised only when a key is removed or changes its meaning. */
#define JSON_FORMAT 1

/* In a report, containers nested deeper than this stay on one line. */
#define JSON_INDENTED_DEPTH 2

static bool
is_indented(const Json *json)
{
	return json->is_report && json->depth <= JSON_INDENTED_DEPTH;
}

static void
json_key(Json *json, const char *key)
{
	if (json->depth == 0)
		return;
	if (!json->container_empty)
		appendPQExpBufferChar(json->text, ',');
	if (is_indented(json))
		appendPQExpBuffer(json->text, "\n%*s", json->depth * 2, "");
	else if (!json->container_empty)
		appendPQExpBufferChar(json->text, ' ');
	json->container_empty = false;
	if (key != NULL)
		appendPQExpBuffer(json->text, "\"%s\": ", json_escaped(key));
}

/* Begins an object on one line, at the end of "text". */
void
json_begin_line(Json *json, PQExpBuffer text)
{
	*json = (Json){.text = text};
	json_open(json, NULL, '{');
}

/* Begins a report with the keys that all commands have.  "database" is NULL with --all. */
void
json_begin_report(Json *json, const char *command, const char *database)
{
	*json = (Json){.text = createPQExpBuffer(), .is_report = true};
	json_open(json, NULL, '{');
	json_count(json, "format", JSON_FORMAT);
	json_string(json, "command", command);
	json_string(json, "database", database);
}

/* The same for the commands that work through a choice of objects. */
void
json_begin_run_report(Json *json, const char *command, const DatabaseList *databases, bool complete,
					  double seconds)
{
	json_begin_report(json, command, databases_only_name(databases));
	json_bool(json, "dry_run", databases->settings->dry_run);
	json_string(json, "outcome", jobs_outcome(complete));
	json_decimal(json, "seconds", seconds);
	json_open(json, "warnings", '[');
	for (const SimpleStringListCell *cell = warnings_given()->head; cell != NULL; cell = cell->next)
		json_string(json, NULL, cell->val);
	json_close(json, ']');
}

/* Writes the object "counts". */
void
json_counts(Json *json, const char *const *keys, const uint32 *counts, size_t length)
{
	json_open(json, "counts", '{');
	for (size_t i = 0; i < length; i++)
		json_count(json, keys[i], counts[i]);
	json_close(json, '}');
}

/* Begins an object or an array. */
void
json_open(Json *json, const char *key, char bracket)
{
	json_key(json, key);
	appendPQExpBufferChar(json->text, bracket);
	json->depth++;
	json->container_empty = true;
}

/* Ends an object or an array, and with the outermost one the document. */
void
json_close(Json *json, char bracket)
{
	if (is_indented(json) && !json->container_empty)
		appendPQExpBuffer(json->text, "\n%*s", (json->depth - 1) * 2, "");
	appendPQExpBufferChar(json->text, bracket);
	json->container_empty = false;
	if (--json->depth == 0)
		appendPQExpBufferChar(json->text, '\n');
	if (PQExpBufferBroken(json->text))
		pg_fatal("out of memory");
	if (!json->is_report)
		return;
	fputs(json->text->data, stdout);
	resetPQExpBuffer(json->text);
	if (json->depth == 0)
		destroyPQExpBuffer(json->text);
}

/* Writes a value that is JSON already. */
void
json_literal(Json *json, const char *key, const char *value)
{
	json_key(json, key);
	appendPQExpBufferStr(json->text, value != NULL ? value : "null");
}

/* Writes any bytes as a string. */
void
json_string(Json *json, const char *key, const char *value)
{
	json_literal(json, key, value != NULL ? "" : NULL);
	if (value != NULL)
		appendPQExpBuffer(json->text, "\"%s\"", json_escaped(value));
}

/* Writes true or false. */
void
json_bool(Json *json, const char *key, bool value)
{
	json_literal(json, key, value ? "true" : "false");
}

/* Writes a whole number, or null for a negative one, which means unknown. */
void
json_count(Json *json, const char *key, int64 value)
{
	json_literal(json, key, value >= 0 ? "" : NULL);
	if (value >= 0)
		appendPQExpBuffer(json->text, INT64_FORMAT, value);
}

/* Writes a number with three decimals. */
void
json_decimal(Json *json, const char *key, double value)
{
	json_key(json, key);
	appendPQExpBuffer(json->text, "%.3f", value);
}
