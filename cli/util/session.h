/*
 * session.h
 *		Connections and queries.
 */
#ifndef SESSION_H
#define SESSION_H

#include "libpq-fe.h"

#include "util/settings.h"

/* The server's errcodes.h is not for clients. */
#define SQLSTATE_DEADLOCK "40P01"
#define SQLSTATE_DEPENDENT_OBJECTS "2BP01"
#define SQLSTATE_FOREIGN_KEY "23503"
#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"
#define SQLSTATE_NOT_AUTHORIZED "28000"
#define SQLSTATE_NOT_PRELOADED "55000"
#define SQLSTATE_NO_PRIVILEGE "42501"
#define SQLSTATE_OUT_OF_MEMORY "53200"
#define SQLSTATE_QUERY_CANCELED "57014"
#define SQLSTATE_UNDEFINED_TABLE "42P01"
#define SQLSTATE_WRONG_STATE "55000"

/* The rows of pg_locks that are about this database. */
#define SQL_LOCKS_HERE                                                                             \
	" pg_locks WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) "

/* The quoted name of pg_class row "c" in pg_namespace row "n". */
#define SQL_RELATION_NAME " quote_ident(n.nspname) || '.' || quote_ident(c.relname) "

/* The parameters of a query, as text. */
#define PARAMS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Receives a result of one row. */
typedef void (*RowCallback)(const PGresult *row, void *context);

/* The results of those statements of a script that return rows.  All zeroes is empty. */
typedef struct ResultList
{
	PGresult **items;
	uint32 count;
	uint32 capacity;
} ResultList;

/* Where sessions go.  The first one fills in the name and what follows it. */
typedef struct Database
{
	const Settings *settings;
	int number;			   /* its position in its DatabaseList */
	const char *requested; /* NULL for the one on the command line */
	char *name;
	char *host;
	char *port;
	char *identity;
} Database;

extern PGconn *session_open(Database *database);
extern PGconn *session_open_if_possible(Database *database);
extern PGconn *session_open_beside(PGconn *conn);
extern const char *session_why_barred(PGconn *conn, const char *dbname);
extern void session_close(PGconn *conn);
extern void session_limit_lock_waits(PGconn *conn, int timeout_ms);
extern void session_require_writable(PGconn *conn);
extern void enter_user_context(PGconn *conn);
extern void leave_user_context(PGconn *conn);

/* These return the server's error as a result. */
extern PGresult *try_script(PGconn *conn, const char *sql, ResultList *results);
extern PGresult *try_query(PGconn *conn, const char *sql, const char *const *params);
extern PGresult *try_command(PGconn *conn, const char *sql);
extern bool result_ok(const PGresult *result);
extern bool result_has_state(const PGresult *result, const char *sqlstate);
extern bool result_came_from(const PGresult *result, const char *function);
extern bool result_is_lock_failure(const PGresult *result);
extern char *result_message(const PGconn *conn, const PGresult *result);

/* These end the program on an error, so they are for use before any change. */
extern PGresult *require_ok(const PGconn *conn, PGresult *result);
extern PGresult *run_query(PGconn *conn, const char *sql, const char *const *params);
extern void run_command(PGconn *conn, const char *sql);
extern void for_each_row(PGconn *conn, const char *sql, const char *const *params,
						 RowCallback callback, void *context);

extern void results_free(ResultList *results);
extern int64 field_int(const PGresult *result, int row, int column);
extern bool field_bool(const PGresult *result, int row, int column);

#endif /* SESSION_H */
