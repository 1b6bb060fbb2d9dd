/*
 * listlayout.c
 *		Finds the names in a list as a tool saved it: among columns, under a
 *		header, inside psql's rules.
 *
 * The first row settles the layout, and every other row must fit it.  A line is
 * passed over only if it cannot be a name.  So even a header becomes an entry,
 * and it is an error if that names a table.
 */
#include "postgres_fe.h"

#include "pqexpbuffer.h"

#include "choose/listheader.h"
#include "choose/listlayout.h"

/* psql's vertical rule with \pset linestyle unicode. */
#define BOX_VERTICAL "\xE2\x94\x82"

typedef struct Layout
{
	const char *delimiter; /* NULL for one name a line */
	int width;
	Columns columns;
	Row header;								  /* of no width if there is none */
	bool has_values[LIST_MAX_LINE_BYTES + 1]; /* for each column */
	bool must_qualify;	 /* there are other columns, and none is known to be the schema */
	bool schema_guessed; /* from its place, not from a heading */
} Layout;

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Is it a horizontal rule, in ASCII or in box-drawing characters? */
static bool
is_rule(const char *text)
{
	int strokes = 0;

	while (*(text = list_skip_space(text)) != '\0')
	{
		bool box = (starts_with(text, "\xE2\x94") || starts_with(text, "\xE2\x95")) && text[2] != 0;

		if (!box && strchr("-+|:", *text) == NULL)
			return false;
		strokes += *text == '-' || (box && !starts_with(text, BOX_VERTICAL));
		text += box ? 3 : 1;
	}
	return strokes >= 3;
}

/* Returns the number in psql's "(3 rows)", or -1. */
static long
read_row_count(const char *text)
{
	char *rest;
	long count;

	if (text[0] != '(')
		return -1;
	count = strtol(text + 1, &rest, 10);
	return strcmp(rest, " rows)") == 0 || strcmp(rest, " row)") == 0 ? count : -1;
}

/* Returns where the delimiter first occurs outside double quotes, or the end of the text. */
static size_t
field_length(const char *text, const char *delimiter)
{
	bool quoted = false;
	size_t length = 0;

	for (; text[length] != '\0'; length++)
	{
		if (text[length] == '"')
			quoted = !quoted;
		else if (!quoted && delimiter != NULL && starts_with(text + length, delimiter))
			break;
	}
	return length;
}

/* In order of how unlikely each is to be part of a name, or mere space. */
static const char *
find_delimiter(const char *line)
{
	static const char *const delimiters[] = {BOX_VERTICAL, " | ", "\t", "|", ";", ","};
	LineBuffer buffer;
	const char *text;

	strlcpy(buffer, line, sizeof(buffer));
	text = list_trim(buffer);
	for (size_t i = 0; i < lengthof(delimiters); i++)
		if (text[field_length(text, delimiters[i])] != '\0')
			return strchr(delimiters[i], '|') != NULL ? "|" : delimiters[i];
	return NULL;
}

static void
split_row(const char *line, const char *delimiter, Row *row)
{
	char *field = row->buffer;

	strlcpy(row->buffer, line, sizeof(row->buffer));
	row->width = row->filled = 0;
	for (int column = 0; field != NULL; column++)
	{
		char *end = field + field_length(field, delimiter);
		char *next = delimiter != NULL && *end != '\0' ? end + strlen(delimiter) : NULL;

		*end = '\0';
		field = list_trim(field);
		if (delimiter != NULL && strcmp(field, "\"\"") == 0)
			*field = '\0';
		row->fields[column] = field;
		if (*field != '\0')
		{
			row->width = column + 1;
			row->filled++;
		}
		field = next;
	}
}

static const char *
field_at(const Row *row, int column)
{
	return column >= 0 && column < row->width ? row->fields[column] : "";
}

/*
 * Takes the columns from the first row's headings, or else by their places:
 * one name, or a schema and a table.  Returns whether there were headings.
 */
static bool
find_columns(Layout *layout, const Row *row, uint32 line, const char *relkinds, bool is_header)
{
	int first = next_filled(row, NO_COLUMN);
	int second = next_filled(row, first);
	bool headed = read_header(row, line, relkinds, is_header, &layout->columns);

	layout->width = row->width;
	if (!headed && row->filled > 2)
		list_error(
			line,
			"found %d columns; give only the table, or the schema and the table, or a header "
			"that calls them schema and table",
			row->filled);
	else if (!headed)
	{
		layout->schema_guessed = row->filled == 2;
		layout->columns.database = NO_COLUMN;
		layout->columns.schema = row->filled == 2 ? first : NO_COLUMN;
		layout->columns.name = row->filled == 2 ? second : first;
	}
	list_exit_on_errors();

	/* Neither "t1,work" under a header nor a lone "work," may choose a table on the search path. */
	layout->must_qualify = layout->columns.schema == NO_COLUMN &&
						   (row->filled > 1 + (layout->columns.database != NO_COLUMN) ||
							(layout->delimiter != NULL && row->width == 1));
	return headed;
}

/* Exports of something other than tables, which --if-exists would take for finished lists. */
static const char *
find_doubt(const char *field, bool first)
{
	if (field[strspn(field, "0123456789")] == '\0')
		return "is a number; list the tables' names, not their OIDs";
	if (first && strcmp(field, "\"Length\"") == 0)
		return "is what Export-Csv writes for plain strings; save them with Set-Content";
	if (first && is_schema_heading(field))
		return "heads a list of schemas; add a column for the table";
	return NULL;
}

static void
add_header(ListNames *names, Layout *layout, const Row *row, const ListLine *line)
{
	ListEntry *entry;

	split_row(line->text, layout->delimiter, &layout->header);
	entry = names_add_entry(names, line->number, list_trim(line->text));
	entry->is_header = true;
	entry->doubt = find_doubt(field_at(row, layout->columns.name), true);
	if (layout->columns.schema != NO_COLUMN)
		names_read_two_columns(names, field_at(row, layout->columns.schema),
							   field_at(row, layout->columns.name));
	else
		(void) names_read_one_column(names, field_at(row, layout->columns.name), false);
}

static void
add_row(ListNames *names, Layout *layout, const Row *row, const ListLine *line)
{
	const char *schema = field_at(row, layout->columns.schema);
	const char *table = field_at(row, layout->columns.name);
	ListEntry *entry = names_add_entry(names, line->number, list_trim(line->text));

	for (int column = 0; column < row->width; column++)
		layout->has_values[column] |= *row->fields[column] != '\0';
	if (layout->columns.database != NO_COLUMN)
	{
		LineBuffer database;

		strip_column(field_at(row, layout->columns.database), database);
		entry->database = pg_strdup(database);
	}

	if (row->width > layout->width)
		list_error(entry->line, "%s has more columns than the first line", entry->text);
	else if (*table == '\0' || (*schema == '\0' && layout->columns.schema != NO_COLUMN))
		list_error(entry->line, "%s lacks the column for the schema or the table", entry->text);
	else if (layout->columns.schema != NO_COLUMN)
	{
		entry->needs_schema = layout->schema_guessed;
		names_read_two_columns(names, schema, table);
	}
	else if (names_read_one_column(names, table, layout->must_qualify))
		entry->doubt = find_doubt(table, names->count == 1);
	else if (is_sql_name(table))
		list_error(entry->line,
				   "%s needs its schema, since the list has columns and none is headed schema",
				   table);
	else
		list_error(entry->line,
				   "%s is not a table name; write table or schema.table, one a line, and put "
				   "double quotes around unusual names%s",
				   table, names->count == 1 ? "; if this is a title, remove it" : "");
}

/* Returns the columns that are not read, in words, or NULL if there is none. */
static char *
list_ignored(const Layout *layout)
{
	PQExpBufferData text;
	char *ignored;

	initPQExpBuffer(&text);
	for (int column = 0; column < layout->width; column++)
	{
		const char *heading = field_at(&layout->header, column);

		if (column == layout->columns.database || column == layout->columns.schema ||
			column == layout->columns.name)
			continue;
		if (*heading != '\0')
			appendPQExpBuffer(&text, "%s%s", text.len > 0 ? ", " : "", heading);
		else if (layout->has_values[column])
			appendPQExpBuffer(&text, "%snumber %d (no heading)", text.len > 0 ? ", " : "",
							  column + 1);
	}
	ignored = text.len > 0 ? pg_strdup(text.data) : NULL;
	termPQExpBuffer(&text);
	return ignored;
}

/* Passes over what tools put first.  Returns the first row, and whether it must be a header. */
static const ListLine *
skip_preamble(const ListLine *line, const ListLine *end, bool *header_is_certain)
{
	*header_is_certain = false;
	for (; line < end; line++)
	{
		const char *text = list_skip_space(line->text);

		if (starts_with(text, "#TYPE ")) /* PowerShell */
			*header_is_certain = true;
		else if (!starts_with(text, "List of ") &&									/* psql's \dt */
				 !(starts_with(text, "sep=") && strlen(text) == strlen("sep=;")) && /* Excel */
				 !is_rule(text))
			break;
	}
	if (end - line > 1 && is_rule(line[1].text))
		*header_is_certain = true;
	return line;
}

/*
 * Finds the names of relations of "relkinds", and ends the program unless every row has
 * the form of one.  The entries point into the text.
 */
void
list_find_names(ListText *text, const char *relkinds, ListNames *names)
{
	const ListLine *end;
	const ListLine *line;
	bool header_is_certain;
	Layout layout = {0};
	Row row;
	long stated_rows;
	long rows = 0;

	*names = (ListNames){0};
	if (text->count == 0)
		return;
	end = text->lines + text->count;
	strlcpy(row.buffer, end[-1].text, sizeof(row.buffer));
	stated_rows = read_row_count(list_trim(row.buffer));
	if (stated_rows >= 0)
		end--;

	line = skip_preamble(text->lines, end, &header_is_certain);
	if (line < end)
		layout.delimiter = find_delimiter(line->text);
	for (; line < end; line++)
	{
		split_row(line->text, layout.delimiter, &row);
		if (row.filled == 0 || is_rule(line->text))
			continue;
		if (layout.width == 0 &&
			(find_columns(&layout, &row, line->number, relkinds, header_is_certain) ||
			 header_is_certain))
			add_header(names, &layout, &row, line);
		else
		{
			add_row(names, &layout, &row, line);
			rows++;
		}
	}

	if (stated_rows >= 0 && stated_rows != rows)
		list_error(end->number,
				   "the row count says %ld, but the list has %ld; if you edited the list, remove "
				   "this line",
				   stated_rows, rows);
	list_exit_on_errors();
	names->ignored = list_ignored(&layout);
}
