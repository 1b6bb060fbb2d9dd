/*
 * waste.h
 *		What the "space" command has found, and what it could not see.
 */
#ifndef WASTE_H
#define WASTE_H

#include "util/session.h"

typedef enum WasteKind
{
	WASTE_DEAD_ROWS,
	WASTE_EMPTY_TAIL,
	WASTE_FREE_SPACE,
	WASTE_INDEX_SPACE,
	WASTE_INVALID_INDEX,
	WASTE_TRASH,
	WASTE_LEFTOVER,
	WASTE_TEMP_TABLE,
	WASTE_INVALID_DATABASE,
	WASTE_DEFERRED,
	WASTE_ORPHANS
} WasteKind;

/* Where a figure comes from, the least certain last.  All but the first give estimates. */
typedef enum Basis
{
	BASIS_FILES,
	BASIS_SAMPLE,
	BASIS_MAP,
	BASIS_STATISTICS
} Basis;

/* What keeps VACUUM from removing the rows that were deleted lately. */
typedef struct Holder
{
	char *kind; /* part of the JSON format */
	char *name; /* a process ID, or the name of a slot, standby or prepared transaction */
	char *description;
	char *release; /* how to end it */
	int64 age;	   /* in transactions */
} Holder;

typedef struct Remedy
{
	const char *command; /* NULL if there is none */
	bool for_shell;		 /* or else it is SQL */
	const char *locks;
	int64 room; /* free bytes that it needs while it runs */
} Remedy;

/* One line of the report.  No byte is in two of them. */
typedef struct Waste
{
	WasteKind kind;
	const char *database; /* NULL for what belongs to the whole server */
	const char *name;
	int64 bytes;
	Basis basis;
	const char *why;
	const Holder *holder; /* of dead rows; may be NULL */
	Remedy remedy;
} Waste;

/* Something that was not looked at, or not closely. */
typedef struct Gap
{
	const char *code;	  /* part of the JSON format */
	const char *database; /* NULL for the whole server */
	const char *text;
	const char *example; /* the first object that it applies to, or NULL */
	int64 count;
} Gap;

/* All zeroes is empty.  Its strings last as long as the program. */
typedef struct SpaceReport
{
	Waste *wastes;
	uint32 waste_count;
	uint32 waste_capacity;
	Gap *gaps;
	uint32 gap_count;
	uint32 gap_capacity;
} SpaceReport;

extern void add_waste(SpaceReport *report, Waste waste);
extern void add_gap(SpaceReport *report, Gap gap);
extern void sort_wastes(SpaceReport *report);

#endif /* WASTE_H */
