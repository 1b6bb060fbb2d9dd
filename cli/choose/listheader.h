/*
 * listheader.h
 *		What the header of a list says that its columns hold.
 */
#ifndef LISTHEADER_H
#define LISTHEADER_H

#include "choose/listfile.h"

#define NO_COLUMN (-1)

/* A line, split.  The fields keep their quotes. */
typedef struct Row
{
	LineBuffer buffer;
	const char *fields[LIST_MAX_LINE_BYTES + 1];
	int width;	/* up to the last field that is not empty */
	int filled; /* how many are not empty */
} Row;

/* The positions of the columns that are read, or NO_COLUMN. */
typedef struct Columns
{
	int database;
	int schema;
	int name;
} Columns;

extern int next_filled(const Row *row, int column);
extern bool is_schema_heading(const char *field);
extern bool read_header(const Row *row, uint32 line, const char *relkinds, bool is_certain,
						Columns *columns);

#endif /* LISTHEADER_H */
