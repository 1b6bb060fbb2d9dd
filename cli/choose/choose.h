/*
 * choose.h
 *		Which tables the command line means.
 */
#ifndef CHOOSE_H
#define CHOOSE_H

#include <ctype.h>

#include "libpq-fe.h"

#include "choose/options.h"
#include "util/patterns.h"
#include "util/session.h"
#include "util/vector.h"

/* The vectors hold OIDs, sorted unless it says otherwise. */
typedef struct Choice
{
	const ChoiceSettings *settings;
	Database *database;
	const char *relkinds; /* the kinds of relation that count as tables */
	char *search_path;	  /* the user's, as an SQL array */
	Vector tables;
	Vector excluded; /* relations of any kind */
	Vector schemas;
	Vector by_age; /* not sorted: each table's old partitions, oldest first, and then InvalidOid */
	SimpleStringList notes; /* for the preview */
} Choice;

#define SQL_SYSTEM_SCHEMA "(n.nspname ~ '^pg_' OR n.nspname = 'information_schema')"

/* The schemas of the trash.  The name alone decides; trash/README.md has the rest. */
#define TRASH_PREFIX "fastdrop_trash_"
#define SQL_TRASH_SCHEMA "(n.nspname ~ '^" TRASH_PREFIX "[0-9]')"

/*
 * The start of a query for relations, with Choice.relkinds as $1.  The columns
 * are the OID, the quoted name and why it cannot be chosen, which is NULL if it
 * can.  More columns may follow before SQL_CANDIDATES_FROM.
 */
#define SQL_CANDIDATES                                                                             \
	"SELECT c.oid," SQL_RELATION_NAME ", CASE"                                                     \
	" WHEN c.relpersistence = 't' THEN 'is temporary'"                                             \
	" WHEN c.oid < 16384 OR " SQL_SYSTEM_SCHEMA " THEN 'belongs to the system catalogs'"           \
	" WHEN " SQL_TRASH_SCHEMA " THEN 'is in the trash'"                                            \
	" WHEN strpos($1, c.relkind::text) = 0 THEN"                                                   \
	"  CASE WHEN $1 IN ('rpf', 'rpm') THEN 'is not a table' ELSE 'is not of a kind in --kind' END" \
	" WHEN c.oid IN (SELECT objid FROM pg_depend WHERE refclassid = 'pg_extension'::regclass"      \
	"  AND classid = 'pg_class'::regclass AND deptype = 'e') THEN 'belongs to an extension' END"
#define SQL_CANDIDATES_FROM " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "

/* The second half of a recursive query that adds partitions to a set of OIDs. */
#define SQL_WITH_PARTITIONS(set)                                                                   \
	" UNION SELECT c.oid FROM " set " JOIN pg_inherits ON inhparent = " set ".oid"                 \
	" JOIN pg_class c ON c.oid = inhrelid AND c.relispartition"

enum CandidateColumn
{
	CANDIDATE_OID,
	CANDIDATE_NAME,
	CANDIDATE_OBJECTION,
	CANDIDATE_EXTRA
};

/* Is a quoted and qualified name that of something in the trash? */
static inline bool
is_trash_name(const char *name)
{
	size_t length = strlen(TRASH_PREFIX);

	return strncmp(name, TRASH_PREFIX, length) == 0 && isdigit((unsigned char) name[length]);
}

extern PGconn *choose_tables(Choice *choice, Database *database, const ChoiceSettings *settings,
							 const char *relkinds);
extern void choose_finish(const ChoiceSettings *settings);

/* For a command that matches patterns against names of its own. */
extern char *read_search_path(PGconn *conn);

#endif /* CHOOSE_H */
