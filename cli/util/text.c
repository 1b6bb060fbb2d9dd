/*
 * text.c
 *		Makes names and sizes fit to print.
 *
 * A table's name can hold anything.  None may forge a line of the preview,
 * steer the terminal or make the JSON invalid.
 */
#include "postgres_fe.h"

#include "mb/pg_wchar.h"

#include "cli.h"
#include "util/text.h"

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

/* The text of a JSON string, without the quotes around it. */
const char *
json_escaped(const char *text)
{
	return escape(text, true);
}

/* One of our own words, as the first of a sentence. */
const char *
capitalized(const char *word)
{
	PQExpBuffer buffer = next_buffer();

	appendPQExpBuffer(buffer, "%c%s", pg_ascii_toupper(word[0]), word + 1);
	return buffer->data;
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

/* Returns the length of the schema in a relation's quoted name. */
int
schema_length(const char *name)
{
	bool quoted = false;
	int length = 0;

	for (; name[length] != '\0' && (quoted || name[length] != '.'); length++)
		quoted ^= name[length] == '"';
	return length;
}
