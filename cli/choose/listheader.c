/*
 * listheader.c
 *		Reads the headings of a list, and refuses one that lists something else.
 *
 * A report on indexes, constraints or columns names the table of each.  Read as a
 * list of tables, it would drop those.  So a heading for any kind of object is
 * either the column that --kind asks for, or an error.
 */
#include "postgres_fe.h"

#include "choose/listheader.h"

/* Headings are in lower case, and without spaces, hyphens or underscores. */
#define HEADINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const database_headings[] = {
	"database",		   "db",	  "dbname",		 "datname",		 "databasename",
	"currentdatabase", "catalog", "catalogname", "tablecatalog", NULL};
static const char *const schema_headings[] = {"schema",	   "schemaname",   "tableschema", "nspname",
											  "namespace", "relnamespace", NULL};
static const char *const table_headings[] = {"table", "tables", "tablename", NULL};

/* These may hold a relation of any kind. */
static const char *const name_headings[] = {
	"name",	  "names",	  "relname",  "relation",	"oid",			 "regclass", "format",
	"concat", "?column?", "fullname", "quoteident", "qualifiedname", NULL};

/* Something other than tables that a list may be about. */
typedef struct Subject
{
	const char *plural;
	const char *relkinds; /* empty unless --kind can choose it */
	const char *kind;	  /* as --kind has it */
	const char *const *headings;
	const char *const *endings; /* of further headings, such as "unused index" */
	bool is_part;				/* it has no parts of its own, so other subjects only describe it */
	bool is_table;				/* so it is in doubt only beside another column of tables */
	bool is_detail;				/* such a column tells of the objects, and does not name them */
} Subject;

static const Subject subjects[] = {
	{"indexes", "iI", "index",
	 HEADINGS("index", "indexes", "indices", "indexname", "indexrelname", "indname", "iname", "idx",
			  "idxname"),
	 HEADINGS("index", "indexname"), .is_part = true},
	{"indexes", "iI", "index", HEADINGS("indexrelid", "indexoid"), .is_part = true},
	{"indexes", "iI", "index", NULL,
	 HEADINGS("indexes", "idx", "ixname", "indexdef", "indexdefinition", "indextype"),
	 .is_detail = true},
	{"sequences", "S", "sequence", HEADINGS("sequence", "sequences", "sequencename", "seqname"),
	 .is_part = true},
	{"views", "v", "view", HEADINGS("view", "views", "viewname")},
	{"materialized views", "m", "matview", HEADINGS("matview", "matviewname")},
	{"constraints", "", NULL,
	 HEADINGS("constraint", "constraints", "constraintname", "conname", "foreignkey", "fk",
			  "fkname"),
	 HEADINGS("constraint", "constraintname", "constraintdef", "constraintdefinition",
			  "constrainttype", "contype", "foreignkey", "foreignkeyname", "fkname")},
	{"columns", "", NULL, HEADINGS("column", "columns", "columnname", "colname", "attname"),
	 HEADINGS("columnname", "fkcolumn", "fkcolumns", "attributename", "attnum", "datatype")},
	{"triggers", "", NULL, HEADINGS("trigger", "triggername", "tgname")},
	{"policies", "", NULL, HEADINGS("policy", "policyname", "polname")},
	{"rules", "", NULL, HEADINGS("rulename")},
	{"partitions", "", NULL,
	 HEADINGS("partition", "partitionname", "child", "childtable", "inhrelid"), .is_table = true},
};

/* Returns the first column after "column" that is not empty. */
int
next_filled(const Row *row, int column)
{
	while (++column < row->width)
		if (*row->fields[column] != '\0')
			return column;
	return NO_COLUMN;
}

/* Is a field one of the headings, or with "by_ending" does it end in one?  The list may be NULL. */
static bool
is_heading(const char *field, const char *const *headings, bool by_ending)
{
	LineBuffer word;
	size_t length = 0;

	for (; *field != '\0'; field++)
		if (strchr("\" _-", *field) == NULL)
			word[length++] = (char) pg_ascii_tolower(*field);
	word[length] = '\0';

	/* "has_index" and "relhasindex" are about the table, as is one of information_schema.tables. */
	if (by_ending && (strncmp(word, "has", 3) == 0 || strncmp(word, "relhas", 6) == 0 ||
					  strcmp(word, "selfreferencingcolumnname") == 0))
		return false;
	for (; headings != NULL && *headings != NULL; headings++)
		if (length >= strlen(*headings) &&
			strcmp(by_ending ? word + length - strlen(*headings) : word, *headings) == 0)
			return true;
	return false;
}

/* Is the field a heading for the names of schemas? */
bool
is_schema_heading(const char *field)
{
	return is_heading(field, schema_headings, false);
}

/* Returns the first column that has one of the headings. */
static int
first_with(const Row *row, const char *const *headings)
{
	for (int column = 0; column < row->width; column++)
		if (is_heading(row->fields[column], headings, false))
			return column;
	return NO_COLUMN;
}

/* Returns "column" as the one that holds a name, and reports it if "found" did already. */
static int
take_column(const Row *row, uint32 line, int found, int column)
{
	if (found != NO_COLUMN)
		list_error(line, "columns %s and %s could both hold the name; leave one out",
				   row->fields[found], row->fields[column]);
	return column;
}

/* Returns the only column that has a heading from either list.  The second may be NULL. */
static int
find_column(const Row *row, uint32 line, const char *const *headings, const char *const *more)
{
	int found = NO_COLUMN;

	for (int column = 0; column < row->width; column++)
		if (is_heading(row->fields[column], headings, false) ||
			is_heading(row->fields[column], more, false))
			found = take_column(row, line, found, column);
	return found;
}

/* Does a field head a column of the subject?  Only in a sure header, for "search_index" may be a table. */
static bool
is_about(const char *field, const Subject *subject, bool is_sure)
{
	return is_heading(field, subject->headings, false) ||
		   (is_sure && is_heading(field, subject->endings, true));
}

/* Is a field any heading that we know? */
static bool
is_known_heading(const char *field, bool is_sure)
{
	for (const Subject *subject = subjects; subject < subjects + lengthof(subjects); subject++)
		if (is_about(field, subject, is_sure))
			return true;
	return is_heading(field, database_headings, false) ||
		   is_heading(field, table_headings, false) || is_heading(field, name_headings, false);
}

/* Returns the column of the first subject that --kind asks for, and that subject. */
static int
find_wanted(const Row *row, uint32 line, const char *relkinds, bool is_sure, const Subject **wanted)
{
	int found = NO_COLUMN;

	*wanted = NULL;
	for (const Subject *subject = subjects; subject < subjects + lengthof(subjects); subject++)
	{
		/* The OIDs of indexes come second to their names. */
		if (strpbrk(relkinds, subject->relkinds) == NULL || subject->is_detail ||
			(*wanted != NULL && strcmp((*wanted)->kind, subject->kind) == 0))
			continue;
		for (int column = 0; column < row->width; column++)
		{
			if (!is_about(row->fields[column], subject, is_sure))
				continue;
			found = take_column(row, line, found, column);
			*wanted = subject;
		}
	}
	return found;
}

/* Reports the first column that says that the list is about something which was not asked for. */
static void
refuse_other_subjects(const Row *row, uint32 line, const char *relkinds, bool is_sure,
					  bool has_tables)
{
	for (const Subject *subject = subjects; subject < subjects + lengthof(subjects); subject++)
	{
		/* Beside a detail, the name that is read may be the table's, so no other kind may be asked for. */
		bool is_asked_for = subject->is_detail
								? relkinds[strspn(relkinds, subject->relkinds)] == '\0'
								: strpbrk(relkinds, subject->relkinds) != NULL;

		if (is_asked_for || (subject->is_table && !has_tables))
			continue;
		for (int column = 0; column < row->width; column++)
		{
			if (!is_about(row->fields[column], subject, is_sure))
				continue;
			list_error(
				line,
				"column %s says that this is a list of %s; %s%s%sif you mean what they belong to, leave that column out",
				row->fields[column], subject->plural,
				subject->kind != NULL ? "to drop those, give --kind " : "",
				subject->kind != NULL ? subject->kind : "", subject->kind != NULL ? "; " : "");
			return;
		}
	}
}

/*
 * Finds the columns that the first row's headings name, for relations of "relkinds".
 * Returns false if the row has no heading for the name.  "is_certain" says that the
 * row is a header whatever it holds.  Problems go to list_error().
 */
bool
read_header(const Row *row, uint32 line, const char *relkinds, bool is_certain, Columns *columns)
{
	bool has_tables =
		first_with(row, table_headings) != NO_COLUMN || first_with(row, name_headings) != NO_COLUMN;
	bool only_parts = relkinds[strspn(relkinds, "iIS")] == '\0';
	const Subject *wanted;
	bool is_sure;

	columns->schema = find_column(row, line, schema_headings, NULL);
	is_sure = is_certain || columns->schema != NO_COLUMN;

	/* "work,name" is a table of that name, not a header. */
	if (!is_sure && row->filled == 2 &&
		!is_known_heading(row->fields[next_filled(row, NO_COLUMN)], false))
		return false;
	is_sure |= has_tables;

	columns->database = find_column(row, line, database_headings, NULL);
	columns->name = find_wanted(row, line, relkinds, is_sure, &wanted);
	if (wanted == NULL || !wanted->is_part)
		refuse_other_subjects(row, line, relkinds, is_sure, has_tables);
	list_exit_on_errors();

	if (wanted != NULL && has_tables && relkinds[strspn(relkinds, wanted->relkinds)] != '\0')
		list_error(
			line,
			"column %s names %s, and another column may name what else --kind asks for; give --kind %s alone, or leave one out",
			row->fields[columns->name], wanted->plural, wanted->kind);
	else if (wanted == NULL && only_parts && first_with(row, name_headings) != NO_COLUMN)
		columns->name =
			find_column(row, line, name_headings, NULL); /* psql's \di has Name and Table */
	else if (wanted == NULL)
		columns->name = find_column(row, line, name_headings, table_headings);
	return columns->name != NO_COLUMN;
}
