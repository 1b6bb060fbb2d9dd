/*
 * listfile.c
 *		Reads a list of table names, one a line, written as in SQL.
 *
 * How the file was saved makes no difference: UTF-8 or UTF-16, any line ending,
 * blank lines and stray space.  Anything else that is not a name is an error
 * with its line number, and is never guessed at.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "mb/pg_wchar.h"

#include "choose/listfile.h"
#include "cli.h"
#include "common/text.h"
#include "common/vector.h"

#define MAX_ERRORS_SHOWN 20
#define END_OF_FILE (-1)

typedef enum Encoding
{
	UTF8,
	UTF16_LITTLE,
	UTF16_BIG
} Encoding;

typedef struct Reader
{
	FILE *file;
	unsigned char start[4]; /* read early, to find the encoding */
	size_t start_length;
	size_t start_used;
	Encoding encoding;
	uint32 line;
	bool after_return;
} Reader;

static const char *list_name;
static int error_count;

/* Reports a bad line.  Reading goes on, so that one run shows several. */
void
list_error(uint32 line, const char *format, ...)
{
	char message[4 * LIST_MAX_LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	pg_log_error("%s, line %u: %s", list_name, line, printable(message));
	if (++error_count == MAX_ERRORS_SHOWN)
		pg_fatal("too many errors in the list; nothing was changed");
}

void
list_exit_on_errors(void)
{
	if (error_count > 0)
		pg_fatal("the list has %d error%s; nothing was changed", error_count, PLURAL(error_count));
}

static void
give_up(const Reader *reader, const char *problem)
{
	list_error(reader->line, "%s", problem);
	exit(EXIT_CANNOT_RUN);
}

static int
read_byte(Reader *reader)
{
	int byte;

	if (reader->start_used < reader->start_length)
		return reader->start[reader->start_used++];
	byte = feof(reader->file) ? EOF : getc(reader->file);
	if (byte == EOF && ferror(reader->file))
		pg_fatal("could not read %s: %m", list_name);
	return byte == EOF ? END_OF_FILE : byte;
}

/* A byte-order mark is left in the text, where it counts as space. */
static void
detect_encoding(Reader *reader)
{
	const unsigned char *start = reader->start;

	reader->start_length = fread(reader->start, 1, sizeof(reader->start), reader->file);
	if (reader->start_length < 2)
		return;
	if ((start[0] == 0xFF && start[1] == 0xFE) || (start[0] != 0 && start[1] == 0))
		reader->encoding = UTF16_LITTLE;
	else if ((start[0] == 0xFE && start[1] == 0xFF) || (start[0] == 0 && start[1] != 0))
		reader->encoding = UTF16_BIG;
}

static int
read_utf16_unit(Reader *reader)
{
	int first = read_byte(reader);
	int second;

	if (first == END_OF_FILE)
		return END_OF_FILE;
	second = read_byte(reader);
	if (second == END_OF_FILE)
		give_up(reader, "the file ends in the middle of a UTF-16 character");
	return reader->encoding == UTF16_BIG ? first * 256 + second : second * 256 + first;
}

static int
read_utf16(Reader *reader)
{
	int first = read_utf16_unit(reader);
	int second;

	if (!is_utf16_surrogate_first(first) && !is_utf16_surrogate_second(first))
		return first;
	second = read_utf16_unit(reader);
	if (!is_utf16_surrogate_first(first) || !is_utf16_surrogate_second(second))
		give_up(reader, "invalid UTF-16");
	return (int) surrogate_pair_to_codepoint(first, second);
}

static int
read_utf8(Reader *reader)
{
	unsigned char bytes[4] = {0};
	int first = read_byte(reader);
	int length;

	if (first < 0x80)
		return first;
	bytes[0] = first;
	length = pg_utf_mblen(bytes);
	for (int i = 1; i < length; i++)
		bytes[i] = read_byte(reader);
	if (!pg_utf8_islegal(bytes, length))
		give_up(reader, "invalid UTF-8; save the list as UTF-8 or UTF-16");
	return (int) utf8_to_unicode(bytes);
}

/* Includes what editors and web pages leave behind unseen, and DOS's end-of-file mark. */
static bool
is_space(int code)
{
	return code == ' ' || code == '\t' || code == '\f' || code == 0x1A || code == 0xA0 ||
		   (code >= 0x2000 && code <= 0x200B) || code == 0x202F || code == 0x3000 || code == 0xFEFF;
}

/* Reads the next line, without the space around it.  Returns false after the last. */
static bool
read_line(Reader *reader, PQExpBuffer line)
{
	size_t bytes = 0;
	size_t keep = 0;
	int code;

	resetPQExpBuffer(line);
	reader->line++;
	for (;;)
	{
		unsigned char character[5] = {0};
		bool second_half;

		code = reader->encoding == UTF8 ? read_utf8(reader) : read_utf16(reader);
		second_half = reader->after_return && code == '\n';
		reader->after_return = code == '\r';
		if (second_half)
			continue;
		if (code == END_OF_FILE || code == '\n' || code == '\r')
			break;
		if (code == 0)
			give_up(reader, "found a zero byte; save the list as UTF-8 or UTF-16 text");

		unicode_to_utf8(code, character);
		bytes += pg_utf_mblen(character);
		if (bytes > LIST_MAX_LINE_BYTES)
			give_up(reader, "the line is longer than " CppAsString2(LIST_MAX_LINE_BYTES) " bytes");
		if (keep > 0 || !is_space(code))
			appendPQExpBufferStr(line, (char *) character);
		if (!is_space(code))
			keep = line->len;
	}
	line->data[keep] = '\0';
	line->len = keep;
	return code != END_OF_FILE || bytes > 0;
}

/* Copies one identifier to "out".  Returns what follows it, or NULL if there is none. */
static const char *
parse_identifier(const char *in, char *out)
{
	const char *begin = out;

	if (*in == '"')
	{
		for (in++; in[0] != '"' || in[1] == '"'; in++)
		{
			if (*in == '\0')
				return NULL;
			*out++ = *in;
			if (*in == '"')
				in++;
		}
		in++;
	}
	else
	{
		for (; IS_HIGHBIT_SET(*in) || isalnum((unsigned char) *in) || *in == '_' || *in == '$';
			 in++)
			*out++ = (char) pg_ascii_tolower(*in);
	}
	*out = '\0';
	return out > begin ? in : NULL;
}

/* A column heading could also be the name of a table that nobody meant to list. */
static bool
looks_like_header(const char *word)
{
	static const char *const headings[] = {
		"name", "names",	"table",   "tables", "tablename", "table_name",
		"oid",	"regclass", "relname", "format", "relation",  "concat",
	};

	for (size_t i = 0; i < lengthof(headings); i++)
		if (pg_strcasecmp(word, headings[i]) == 0)
			return true;
	return false;
}

static void
add_entry(NameList *list, uint32 line, const char *text, bool first)
{
	char parts[2][LIST_MAX_LINE_BYTES + 1];
	const char *rest = parse_identifier(text, parts[0]);
	bool qualified = rest != NULL && *rest == '.';

	if (qualified)
		rest = parse_identifier(rest + 1, parts[1]);
	if (rest == NULL || *rest != '\0')
		list_error(line,
				   "%s is not a table name; write table or schema.table, one a line and with no "
				   "header, and put double quotes around unusual names",
				   text);
	else if (first && !qualified && looks_like_header(parts[0]))
		list_error(line, "%s looks like a header line; remove it, or add the table's schema", text);
	else
	{
		GROW_ARRAY(list->entries, list->count, list->capacity);
		list->entries[list->count++] = (ListEntry){.line = line,
												   .text = pg_strdup(text),
												   .schema = pg_strdup(qualified ? parts[0] : ""),
												   .table = pg_strdup(parts[qualified ? 1 : 0])};
	}
}

/* Ends the program unless every line is blank or has the form of a name. */
void
list_read(NameList *list, const char *path)
{
	bool from_stdin = strcmp(path, "-") == 0;
	Reader reader = {.file = from_stdin ? stdin : fopen(path, PG_BINARY_R)};
	PQExpBufferData line;
	bool first = true;

	list_name = from_stdin ? "standard input" : path;
	if (reader.file == NULL)
		pg_fatal("could not open file \"%s\": %m", path);
	detect_encoding(&reader);

	initPQExpBuffer(&line);
	while (read_line(&reader, &line))
	{
		if (reader.line > LIST_MAX_LINES)
			give_up(&reader, "the list has more than " CppAsString2(LIST_MAX_LINES) " lines");
		if (line.len == 0)
			continue;
		add_entry(list, reader.line, line.data, first);
		first = false;
	}
	termPQExpBuffer(&line);
	if (!from_stdin)
		fclose(reader.file);
	list_exit_on_errors();
}

void
list_free(NameList *list)
{
	for (uint32 i = 0; i < list->count; i++)
	{
		pg_free(list->entries[i].text);
		pg_free(list->entries[i].schema);
		pg_free(list->entries[i].table);
	}
	pg_free(list->entries);
	*list = (NameList){0};
}
