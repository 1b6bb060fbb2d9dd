/*
 * record.h
 *		What the trash of one database holds.  README.md explains the words.
 */
#ifndef TRASH_RECORD_H
#define TRASH_RECORD_H

#include "util/session.h"
#include "util/vector.h"

/* Names are quoted for SQL unless they are called bare. */

/* One schema of the trash. */
typedef struct Bin
{
	Oid oid;
	const char *name;
	const char *run;
	const char *author; /* its owner, who alone can have written its record */
	Oid author_oid;
	bool author_is_superuser;
	bool permitted; /* we have the author's rights */
	bool confined;	/* our session has rights that the author may lack */
	int strays;		/* tables and views in it that the record does not name */

	const char *damage; /* why the record cannot be used; then what follows is unset */
	const char *time;	/* ISO 8601, in UTC */
	double age;			/* in seconds */
	const char *by;
	const char *schema; /* that its relations came from */
	const char *bare_schema;
	bool untidy; /* its record may name what is no longer there */
} Bin;

/* In the order in which they are made again. */
typedef enum TieKind
{
	TIE_KEY = 1,
	TIE_PARTITION = 2,
	TIE_PUBLICATION = 3
} TieKind;

/* Something that was undone to put a relation in the trash.  All but names is untrusted SQL. */
typedef struct Tie
{
	TieKind kind;
	const char *name;	   /* of the key, the publication, or the CHECK that a detach left */
	const char *table;	   /* that the key is on; NULL for the entry's own */
	const char *other;	   /* that the key refers to, or the parent */
	const char *columns;   /* of a key */
	const char *clauses;   /* the rest of a key, a bound, or the columns and rows to publish */
	const char *comment;   /* of a key, as a literal */
	const char *condition; /* that the rows of a default partition met */
	const char *triggers;  /* of a partition, as JSON */
	bool valid;			   /* the key was */
} Tie;

/* A relation that a record names, and that exists. */
typedef struct Entry
{
	Bin *bin;
	Oid oid;
	const char *type;
	const char *name; /* without a schema */
	const char *bare_name;
	const char *old_name;	 /* qualified */
	const char *restored_to; /* the schema, if a restore has moved it out and not finished */
	char relkind;
	bool cascade; /* it went because of --cascade */
	uint32 first_tie;
	uint32 tie_count;

	int64 bytes; /* -1 unless measured */
	bool chosen; /* these two are set by trash_select() */
	bool excluded;
	bool forget; /* trash_tidy() is to strike it out, if it has been restored */
} Entry;

/* One entry cannot work without another.  Both are positions in Trash.entries. */
typedef struct Need
{
	uint32 dependent;
	uint32 needed;
	bool is_parent;
} Need;

typedef struct Trash
{
	Bin *bins; /* by run */
	uint32 bin_count;
	Entry *entries; /* by bin */
	uint32 entry_count;
	uint32 entry_capacity;
	Tie *ties;
	uint32 tie_count;
	uint32 tie_capacity;
	Need *needs;
	uint32 need_count;
	uint32 need_capacity;
	uint32 passed_over; /* entries that trash_select() left to other roles */
} Trash;

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument declares a variable */
#define foreach_bin(bin, trash)                                                                    \
	for (Bin *bin = (trash)->bins; bin < (trash)->bins + (trash)->bin_count; bin++)
#define foreach_entry(entry, trash)                                                                \
	for (Entry *entry = (trash)->entries; entry < (trash)->entries + (trash)->entry_count; entry++)
#define foreach_need(need, trash)                                                                  \
	for (const Need *need = (trash)->needs; need < (trash)->needs + (trash)->need_count; need++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* record.c */
extern void trash_read(Trash *trash, PGconn *conn);
extern void trash_report_damage(const Bin *bin);

/* catalog.c */
extern void trash_read_needs(Trash *trash, PGconn *conn);
extern void trash_add_need(Trash *trash, Need need);
extern void trash_measure(Trash *trash, PGconn *conn);

/* tidy.c */
extern bool trash_tidy(const Trash *trash, PGconn *conn);

#endif /* TRASH_RECORD_H */
