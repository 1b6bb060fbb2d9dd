/*
 * listfile.h
 *		The file given with --from-file, as lines of text.
 */
#ifndef LISTFILE_H
#define LISTFILE_H

#define LIST_MAX_MEGABYTES 64
#define LIST_MAX_LINES 1000000
#define LIST_MAX_LINE_BYTES 1024

/* Holds a line, or any part of one. */
typedef char LineBuffer[LIST_MAX_LINE_BYTES + 1];

/* The file's bytes, as they were read. */
typedef struct NameList
{
	char *bytes;
	size_t length;
} NameList;

typedef struct ListLine
{
	uint32 number;
	char *text; /* with the space around it */
} ListLine;

/* The lines that are not blank. */
typedef struct ListText
{
	char *buffer;
	ListLine *lines;
	uint32 count;
	uint32 capacity;
} ListText;

extern void list_read(NameList *list, const char *path);
extern void list_free(NameList *list);
extern void list_decode(const NameList *list, bool any_bytes, ListText *text);
extern void list_text_free(ListText *text);
extern const char *list_skip_space(const char *text);
extern char *list_trim(char *text);
extern void list_error(uint32 line, const char *format, ...) pg_attribute_printf(2, 3);
extern void list_exit_on_errors(void);

#endif /* LISTFILE_H */
