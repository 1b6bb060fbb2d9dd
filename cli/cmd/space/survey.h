/*
 * survey.h
 *		One database while the "space" command looks through it.
 */
#ifndef SURVEY_H
#define SURVEY_H

#include "cmd/space/waste.h"
#include "util/vector.h"

/* Less than this inside a table or an index is not worth a line. */
#define SMALLEST_WASTE (1024 * 1024)

#define LOCKED_TEXT "locked by another session, and so judged by statistics alone"

typedef struct Survey
{
	Database *database;
	PGconn *conn;
	SpaceReport *report;

	int block_size;
	bool standby;
	bool superuser;
	bool loaded;			 /* the library is preloaded */
	bool has_extension;		 /* it is loaded, and created in this database */
	bool can_trim;			 /* and its path "trim" is on */
	bool lists_orphans;		 /* and it has fastdrop.orphans() */
	char *freespace;		 /* the qualified name of pg_freespace(), if we may call it */
	char *approx;			 /* the same for pgstattuple_approx() */
	bool has_pg_repack;		 /* and the user who logged in may use it, since it has no --role */
	bool has_pg_squeeze;	 /* and the role may use it */
	bool repacks_online;	 /* the settings allow REPACK (CONCURRENTLY) */
	char *open_transactions; /* those that were open when we began, as an SQL array */

	bool holders_known;
	const Holder *holder;		  /* for the user's tables */
	const Holder *catalog_holder; /* for the system catalogs */
} Survey;

/*
 * For a WITH clause: the tables on which, or on an index of which, someone holds or awaits
 * the exclusive lock.  A query that uses this goes through query_around_locks().
 */
#define SQL_LOCKED                                                                                 \
	" locked (oid) AS MATERIALIZED (SELECT unnest(ARRAY[relation, indrelid]) FROM pg_locks"        \
	" LEFT JOIN pg_index ON indexrelid = relation WHERE locktype = 'relation'"                     \
	" AND mode = 'AccessExclusiveLock'"                                                            \
	" AND database IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))) "

/* Would it mean a wait to measure pg_class row "c"? */
#define SQL_IS_LOCKED                                                                              \
	" ($2::bool OR (c.oid IN (TABLE locked) OR c.reltoastrelid IN (TABLE locked)) IS TRUE) "

extern void survey_begin(Survey *survey, Database *database, PGconn *conn, SpaceReport *report);
extern void survey_reconnect(Survey *survey);
extern PGresult *query_around_locks(const Survey *survey, const char *sql, const Oid *oids,
									uint32 count);
extern void survey_gap(const Survey *survey, const char *code, const char *text,
					   const char *example);
extern PGresult *survey_try(const Survey *survey, const char *name, const char *sql,
							const char *const *params);
extern char *field_copy(const PGresult *result, int row, int column);
extern double field_double(const PGresult *result, int row, int column);

#endif /* SURVEY_H */
