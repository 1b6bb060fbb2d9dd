/*
 * listnames.c
 *		Works out every name that an entry of a list could mean.
 *
 * Text alone often cannot tell: "work.t1" in double quotes is one identifier to
 * SQL, and a schema and a table to whatever wrote it as CSV.  So we keep each
 * reading, and listmatch.c asks the database which of them exist.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "choose/listfile.h"
#include "choose/listnames.h"
#include "util/vector.h"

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

/* Reads table or schema.table as SQL does.  Without a schema, "schema" is left empty. */
static bool
parse_name(const char *text, char *schema, char *table)
{
	const char *rest = parse_identifier(text, table);

	*schema = '\0';
	if (rest != NULL && *rest == '.')
	{
		strlcpy(schema, table, sizeof(LineBuffer));
		rest = parse_identifier(rest + 1, table);
	}
	return rest != NULL && *rest == '\0';
}

bool
is_sql_name(const char *text)
{
	LineBuffer schema;
	LineBuffer table;

	return parse_name(text, schema, table);
}

/* If the whole text is in double quotes, copies what they hold.  SQL and CSV quote alike. */
static bool
unquote(const char *text, char *content)
{
	const char *rest = *text == '"' ? parse_identifier(text, content) : NULL;

	return rest != NULL && *rest == '\0';
}

ListEntry *
names_add_entry(ListNames *names, uint32 line, const char *text)
{
	GROW_ARRAY(names->entries, names->count, names->capacity);
	names->entries[names->count] = (ListEntry){.line = line, .text = text};
	return &names->entries[names->count++];
}

/* Of two equal readings the first is kept, so rivals are added last. */
static void
add_reading(ListNames *names, ReadingKind kind, const char *schema, const char *table)
{
	uint32 entry = names->count - 1;
	size_t schema_size = strlen(schema) + 1;
	size_t table_size = strlen(table) + 1;
	char *both;

	for (uint32 i = names->reading_count; i > 0 && names->readings[i - 1].entry == entry; i--)
		if (strcmp(names->readings[i - 1].table, table) == 0 &&
			strcmp(names->readings[i - 1].schema, schema) == 0)
			return;

	/* A long list has millions of readings, so the two names share an allocation. */
	both = pg_malloc(schema_size + table_size);
	memcpy(both, schema, schema_size);
	memcpy(both + schema_size, table, table_size);
	GROW_ARRAY(names->readings, names->reading_count, names->reading_capacity);
	names->readings[names->reading_count++] = (Reading){both, both + schema_size, entry, kind};
}

/* COPY's text format doubles each backslash. */
static const char *
halve_backslashes(const char *text, char *result)
{
	char *out = result;

	for (; *text != '\0'; text += strncmp(text, "\\\\", 2) == 0 ? 2 : 1)
		*out++ = *text;
	*out = '\0';
	return result;
}

static void
add_unescaped_rival(ListNames *names, const char *schema, const char *table)
{
	LineBuffer plain_schema;
	LineBuffer plain_table;

	add_reading(names, READING_RIVAL, halve_backslashes(schema, plain_schema),
				halve_backslashes(table, plain_table));
}

/* The text may have been put together from names that nobody quoted. */
static void
add_literal_rivals(ListNames *names, const char *text)
{
	size_t schema_length = strcspn(text, ".,;|\t");
	LineBuffer schema;

	add_reading(names, READING_RIVAL, "", text);
	if (schema_length == 0 || text[schema_length] == '\0' || text[schema_length + 1] == '\0')
		return;
	strlcpy(schema, text, schema_length + 1);
	add_reading(names, READING_RIVAL, schema, text + schema_length + 1);
}

static bool
add_sql_reading(ListNames *names, const char *text, bool must_qualify)
{
	LineBuffer schema;
	LineBuffer table;

	if (!parse_name(text, schema, table) || (must_qualify && *schema == '\0'))
		return false;
	add_reading(names, READING_PROPER, schema, table);
	add_unescaped_rival(names, schema, table);
	return true;
}

/*
 * Reads a name written as in SQL, and perhaps quoted once more as CSV.  Returns
 * false if it is neither.  Quotes around a plain word are always SQL's, or a
 * missing "Orders" would choose orders.
 */
bool
names_read_one_column(ListNames *names, const char *text, bool must_qualify)
{
	bool valid = add_sql_reading(names, text, must_qualify);
	LineBuffer buffer;

	if (unquote(text, buffer))
	{
		text = list_trim(buffer);
		if (strpbrk(text, ".\"") != NULL && add_sql_reading(names, text, must_qualify))
			valid = true;
		if (strpbrk(text, ".,;|\t") == NULL)
			return valid;
	}
	if (strchr(text, '"') == NULL)
		add_literal_rivals(names, text);
	return valid;
}

/* A column holds the name itself, or that in the quotes of CSV, of SQL or of both. */
void
strip_column(const char *text, char *name)
{
	LineBuffer content;

	strlcpy(name, text, sizeof(LineBuffer));
	while (unquote(name, content))
		strlcpy(name, content, sizeof(LineBuffer));
}

/* Tools write such columns as the catalogs have them, so case counts even without quotes. */
void
names_read_two_columns(ListNames *names, const char *schema_text, const char *table_text)
{
	const char *line = names->entries[names->count - 1].text;
	LineBuffer schema;
	LineBuffer table;
	LineBuffer sql_schema;
	LineBuffer sql_table;

	strip_column(schema_text, schema);
	strip_column(table_text, table);
	add_reading(names, READING_COLUMNS, schema, table);

	/* A column of type regclass repeats the schema. */
	if (parse_name(table, sql_schema, sql_table) && strcmp(sql_schema, schema) == 0)
		add_reading(names, READING_PROPER, sql_schema, sql_table);

	add_unescaped_rival(names, schema, table);
	if (parse_identifier(schema_text, sql_schema) == schema_text + strlen(schema_text) &&
		parse_identifier(table_text, sql_table) == table_text + strlen(table_text))
		add_reading(names, READING_RIVAL, sql_schema, sql_table);
	if (strchr(line, '"') == NULL)
		add_reading(names, READING_RIVAL, "", line);
}

void
names_free(ListNames *names)
{
	for (uint32 i = 0; i < names->reading_count; i++)
		pg_free(names->readings[i].schema);
	for (uint32 i = 0; i < names->count; i++)
		pg_free(names->entries[i].database);
	pg_free(names->ignored);
	pg_free(names->readings);
	pg_free(names->entries);
	*names = (ListNames){0};
}
