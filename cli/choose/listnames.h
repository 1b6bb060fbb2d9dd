/*
 * listnames.h
 *		The names that an entry of a list could mean.
 */
#ifndef LISTNAMES_H
#define LISTNAMES_H

#include "choose/listfile.h"

/* A line that is to be looked up in the database. */
typedef struct ListEntry
{
	uint32 line;
	const char *text;  /* as written, without the space around it */
	char *database;	   /* NULL unless the list has such a column */
	bool is_header;	   /* so it must not name a table */
	bool needs_schema; /* only the existence of its schema shows that we read it rightly */
	const char *doubt; /* why it is an error to find no table, even with --if-exists */
} ListEntry;

typedef enum ReadingKind
{
	READING_PROPER,	 /* it can choose a table */
	READING_COLUMNS, /* the same, but space or quotes that we stripped may belong to the name */
	READING_RIVAL	 /* the writer may have meant it, but a table that it finds is an error */
} ReadingKind;

/* One way to read an entry. */
typedef struct Reading
{
	char *schema; /* empty for any */
	char *table;
	uint32 entry;
	ReadingKind kind;
} Reading;

typedef struct ListNames
{
	ListEntry *entries;
	uint32 count;
	uint32 capacity;
	Reading *readings;
	uint32 reading_count;
	uint32 reading_capacity;
	char *ignored; /* the columns that are not read, in words; or NULL */
} ListNames;

extern bool is_sql_name(const char *text);
extern void strip_column(const char *text, char *name);

/* The other two add readings to the entry that was added last. */
extern ListEntry *names_add_entry(ListNames *names, uint32 line, const char *text);
extern bool names_read_one_column(ListNames *names, const char *text, bool must_qualify);
extern void names_read_two_columns(ListNames *names, const char *schema, const char *table);
extern void names_free(ListNames *names);

#endif /* LISTNAMES_H */
