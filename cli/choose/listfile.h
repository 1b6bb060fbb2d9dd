/*
 * listfile.h
 *		The list of tables given with --from-file.
 */
#ifndef LISTFILE_H
#define LISTFILE_H

#define LIST_MAX_LINES 1000000
#define LIST_MAX_LINE_BYTES 1024

typedef struct ListEntry
{
	uint32 line;
	char *text;	  /* as written, in UTF-8, without the space around it */
	char *schema; /* as SQL reads it; empty if the line has none */
	char *table;
} ListEntry;

typedef struct NameList
{
	ListEntry *entries;
	uint32 count;
	uint32 capacity;
} NameList;

extern void list_read(NameList *list, const char *path);
extern void list_free(NameList *list);
extern void list_error(uint32 line, const char *format, ...) pg_attribute_printf(2, 3);
extern void list_exit_on_errors(void);

#endif /* LISTFILE_H */
