/*
 * listfile.c
 *		Reads a list file into lines of text, and reports errors in it.
 *
 * How the file was saved makes no difference: UTF-8 or UTF-16, any line ending,
 * blank lines and stray space.  No other encoding is guessed at.
 */
#include "postgres_fe.h"

#include <iconv.h>

#include "choose/listfile.h"
#include "cli.h"
#include "util/text.h"
#include "util/vector.h"

#define MAX_ERRORS_SHOWN 20
#define MAX_BYTES ((size_t) LIST_MAX_MEGABYTES * 1024 * 1024)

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
give_up(uint32 line, const char *problem)
{
	list_error(line, "%s", problem);
	exit(EXIT_CANNOT_RUN);
}

/* Reads no further than the limit, so even an endless pipe is refused at once. */
void
list_read(NameList *list, const char *path)
{
	bool from_stdin = strcmp(path, "-") == 0;
	FILE *file = from_stdin ? stdin : fopen(path, PG_BINARY_R);
	size_t room = 0;

	list_name = from_stdin ? "standard input" : path;
	if (file == NULL)
		pg_fatal("could not open file \"%s\": %m", path);

	*list = (NameList){0};
	while (list->length == room)
	{
		if (room > MAX_BYTES)
			pg_fatal("%s: the list is larger than %dMB", list_name, LIST_MAX_MEGABYTES);
		room = Min(2 * room + BUFSIZ, MAX_BYTES + 1);
		list->bytes = pg_realloc(list->bytes, room);
		list->length += fread(list->bytes + list->length, 1, room - list->length, file);
	}
	if (ferror(file))
		pg_fatal("could not read %s: %m", list_name);
	if (!from_stdin)
		fclose(file);
}

void
list_free(NameList *list)
{
	pg_free(list->bytes);
	*list = (NameList){0};
}

/*
 * Returns the length of the space character at "text", or 0.  That includes
 * what editors and web pages leave behind unseen, a byte-order mark, and DOS's
 * end-of-file mark.
 */
static size_t
space_length(const char *text)
{
	static const char *const wide[] = {"\xC2\xA0", "\xE2\x80\xAF", "\xE3\x80\x80", "\xEF\xBB\xBF"};

	if (!IS_HIGHBIT_SET(*text))
		return *text == ' ' || *text == '\t' || *text == '\f' || *text == '\x1A' ? 1 : 0;
	for (size_t i = 0; i < lengthof(wide); i++)
		if (strncmp(text, wide[i], strlen(wide[i])) == 0)
			return strlen(wide[i]);

	/* U+2000 to U+200B */
	if (strncmp(text, "\xE2\x80", 2) == 0 && (uint8) text[2] >= 0x80 && (uint8) text[2] <= 0x8B)
		return 3;
	return 0;
}

const char *
list_skip_space(const char *text)
{
	while (space_length(text) > 0)
		text += space_length(text);
	return text;
}

/* Cuts off the space at the end of the text, and returns what follows that at its start. */
char *
list_trim(char *text)
{
	char *start = text + (list_skip_space(text) - text);
	char *end = start;

	for (char *c = start; *c != '\0'; c += Max(space_length(c), 1))
		if (space_length(c) == 0)
			end = c + 1;
	*end = '\0';
	return start;
}

/* UTF-16 shows by its byte-order mark, or by the zero in its first character. */
static const char *
choose_encoding(const NameList *list)
{
	const uint8 *start = (const uint8 *) list->bytes;

	if (list->length < 2)
		return "UTF-8";
	if ((start[0] == 0xFF && start[1] == 0xFE) || (start[0] != 0 && start[1] == 0))
		return "UTF-16LE";
	if ((start[0] == 0xFE && start[1] == 0xFF) || (start[0] == 0 && start[1] != 0))
		return "UTF-16BE";
	return "UTF-8";
}

/* Splits the first "length" bytes of the buffer.  Returns the number of the line where they end. */
static uint32
split_lines(ListText *text, size_t length)
{
	const char *limit = text->buffer + length;
	char *line = text->buffer;

	text->buffer[length] = '\0';
	for (uint32 number = 1;; number++)
	{
		char *end = line + strcspn(line, "\r\n");
		char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);

		if (*end == '\0' && end < limit)
			give_up(number, "found a zero byte; save the list as UTF-8 or UTF-16 text");
		if (end - line > LIST_MAX_LINE_BYTES)
			give_up(number, "the line is longer than " CppAsString2(LIST_MAX_LINE_BYTES) " bytes");
		if (number > LIST_MAX_LINES && line < limit)
			give_up(number, "the list has more than " CppAsString2(LIST_MAX_LINES) " lines");

		*end = '\0';
		if (*list_skip_space(line) != '\0')
		{
			GROW_ARRAY(text->lines, text->count, text->capacity);
			text->lines[text->count++] = (ListLine){number, line};
		}
		if (end == limit)
			return number;
		line = next;
	}
}

/*
 * Ends the program unless the list is text.  "any_bytes" is for a database whose
 * names are in no known encoding: there, what is not UTF-16 passes unchanged.
 */
void
list_decode(const NameList *list, bool any_bytes, ListText *text)
{
	const char *from = choose_encoding(list);
	bool unchanged = any_bytes && strcmp(from, "UTF-8") == 0;

	/* Every sequence of bytes is valid in Latin-1. */
	iconv_t converter =
		unchanged ? iconv_open("ISO-8859-1", "ISO-8859-1") : iconv_open("UTF-8", from);
	char *in = list->bytes;
	size_t in_left = list->length;
	size_t out_left = list->length + list->length / 2;
	char *out = pg_malloc(out_left + 1);
	uint32 last_line;
	bool cut_short;

	if ((intptr_t) converter == -1)
		pg_fatal("could not convert from %s: %m", from);
	*text = (ListText){.buffer = out};
	cut_short = iconv(converter, &in, &in_left, &out, &out_left) == (size_t) -1 && errno == EINVAL;
	iconv_close(converter);

	last_line = split_lines(text, out - text->buffer);
	if (in_left == 0)
		return;
	list_error(last_line, "%s %s%s; save the list as UTF-8 or UTF-16",
			   cut_short ? "the file ends in the middle of a" : "invalid", from,
			   cut_short ? " character" : "");
	list_exit_on_errors();
}

void
list_text_free(ListText *text)
{
	pg_free(text->buffer);
	pg_free(text->lines);
	*text = (ListText){0};
}
