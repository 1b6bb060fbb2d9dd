/*
 * output.c
 *		Writes text for people, and JSON for programs.
 *
 * A table's name can hold anything.  None may forge a line of the preview,
 * steer the terminal or make the JSON invalid.
 */
#include "postgres_fe.h"

#include "mb/pg_wchar.h"

#include "cli.h"
#include "jobs.h"
#include "output.h"
#include "session.h"

/* Raised only when a key is removed or changes its meaning. */
#define JSON_FORMAT 1

/* Containers nested deeper than this stay on one line. */
#define JSON_INDENTED_DEPTH 2

static int json_depth;
static bool json_container_empty;

static PQExpBuffer
next_buffer(void)
{
	static _Thread_local PQExpBufferData buffers[4];
	static _Thread_local unsigned int turn;
	PQExpBuffer buffer = &buffers[turn++ % lengthof(buffers)];

	if (buffer->data == NULL)
		initPQExpBuffer(buffer);
	resetPQExpBuffer(buffer);
	return buffer;
}

/* Returns the length of the UTF-8 character at "text", or 0 if it is not one. */
static int
decode_character(const char *text, uint32 *code)
{
	const unsigned char *bytes = (const unsigned char *) text;
	int length = pg_utf_mblen(bytes);

	if (strnlen(text, length) < (size_t) length || !pg_utf8_islegal(bytes, length))
		return 0;
	*code = utf8_to_unicode(bytes);
	return length;
}

/* Control characters, line separators and overrides of the writing direction. */
static bool
is_control(uint32 code)
{
	return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
		   (code >= 0x2066 && code <= 0x2069);
}

static const char *
escape(const char *text, bool for_json)
{
	PQExpBuffer buffer = next_buffer();

	while (*text != '\0')
	{
		uint32 code = 0;
		int length = decode_character(text, &code);

		if (length == 0 && for_json)
			appendPQExpBufferStr(buffer, "\\ufffd");
		else if (length == 0)
			appendPQExpBuffer(buffer, "\\x%02x", (unsigned char) *text);
		else if (code == '\n')
			appendPQExpBufferStr(buffer, "\\n");
		else if (is_control(code))
			appendPQExpBuffer(buffer, "\\u%04x", code);
		else if (for_json && (code == '"' || code == '\\'))
			appendPQExpBuffer(buffer, "\\%c", *text);
		else
			appendBinaryPQExpBuffer(buffer, text, length);
		text += Max(length, 1);
	}
	return buffer->data;
}

const char *
printable(const char *text)
{
	return escape(text, false);
}

const char *
pretty_size(int64 bytes)
{
	static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB"};
	PQExpBuffer buffer = next_buffer();
	double amount = (double) bytes;
	size_t unit = 0;

	for (; amount >= 1024 && unit < lengthof(units) - 1; unit++)
		amount /= 1024;
	appendPQExpBuffer(buffer, "%.*f %s", unit > 1 ? 1 : 0, amount, units[unit]);
	return buffer->data;
}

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
		printf("\"%s\": ", escape(key, true));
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
		printf("\"%s\"", escape(value, true));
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
