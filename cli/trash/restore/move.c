/*
 * move.c
 *		Moves relations out of a bin, and notes in its record where they have gone.
 *
 * The two commit together, so a run that is killed leaves the next one all that it needs
 * to mend the ties.  The server decides whether a name is free, and whether the author may
 * use it.
 *
 * A table rejoins its publications in the same transaction, or subscribers would miss the rows
 * that the application writes first.  If the server refuses that, the table still comes back,
 * and mend.c tries again and tells why not.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "run/action.h"
#include "trash/restore/restore.h"
#include "trash/sql.h"

#define SQL_TO_MOVE " c.oid = ANY (wanted) AND relnamespace = bin AND NOT entry ? 'restored_to' "

/* clang-format off */
/*
 * The rest of a block that declares "bin", "wanted", "home" and "elsewhere".  The name of an
 * array type is the server's choice, and SET SCHEMA does not choose again if it is taken, or is
 * in the way.  RENAME does, so such a table travels under another name.
 */
static const char move_sql[] =
	" contents jsonb; bin_name name; script text; joins text[]; BEGIN" SQL_LOCK_RECORD
	" SELECT array_agg(concat(CASE WHEN u.filter IS NULL THEN '" SQL_USER_PATH "' END,"
	"  format('ALTER PUBLICATION %I ADD TABLE ONLY %I.%I ', u.name, home, relname)," SQL_PUBLICATION_CLAUSES
	"  , $p$;" SQL_EMPTY_PATH "$p$)) INTO joins"
	" FROM pg_class c, jsonb_extract_path(contents, 'relations', relname) entry," SQL_PUBLICATIONS("entry -> 'publications'")
	" WHERE" SQL_TO_MOVE ";"
	" SELECT string_agg(concat("
	"  CASE WHEN EXISTS (SELECT FROM pg_type WHERE typnamespace = n.oid AND (typelem <> 0 OR typname <> relname)"
	"   AND typname = ANY (ARRAY[relname, (SELECT a.typname FROM pg_type t JOIN pg_type a ON a.oid = t.typarray"
	"    WHERE t.oid = c.reltype)]))"
	"  THEN format('ALTER TABLE %1$I.%2$I RENAME TO %4$I; ALTER TABLE %1$I.%4$I SET SCHEMA %3$I;"
	" ALTER TABLE %3$I.%4$I RENAME TO %2$I;', bin_name, relname, home, 'fastdrop_restoring_' || c.oid)"
	"  ELSE format('ALTER TABLE %I.%I SET SCHEMA %I;', bin_name, relname, home) END,"
	"  (SELECT string_agg(format('ALTER STATISTICS %I.%I SET SCHEMA %I;', bin_name, stxname,"
	"   CASE WHEN elsewhere THEN home ELSE coalesce(entry -> 'statistics' ->> stxname, home) END), '')"
	"   FROM pg_statistic_ext WHERE stxrelid = c.oid AND stxnamespace = bin)), ''),"
	" jsonb_set(contents, '{relations}', contents -> 'relations'"
	"  || jsonb_object_agg(relname, entry || jsonb_build_object('restored_to', home)))"
	" INTO script, contents FROM pg_class c LEFT JOIN pg_namespace n ON nspname = home,"
	"  jsonb_extract_path(contents, 'relations', relname) entry"
	" WHERE" SQL_TO_MOVE ";"
	" IF script IS NOT NULL THEN" SQL_EXECUTE("script ||" SQL_WRITE_RECORD("bin_name", "contents")) " END IF;"
	" FOREACH script IN ARRAY coalesce(joins, '{}') LOOP BEGIN EXECUTE script;"
	"  EXCEPTION WHEN lock_not_available OR deadlock_detected THEN RAISE; WHEN OTHERS THEN NULL;"
	" END; END LOOP; END";
/* clang-format on */

/*
 * Moves the entries at some positions, all of one bin, in one transaction.  Adds to "moved" the
 * OIDs of those that it did move, sorted: another run may have restored or purged the others.
 */
PGresult *
move_out(const Restore *restore, PGconn *conn, const uint32 *positions, uint32 count, Vector *moved)
{
	const Bin *bin = restore->trash.entries[positions[0]].bin;
	const char *into = restore->settings->into;
	ResultList results = {0};
	PQExpBufferData block;
	PQExpBufferData sql;
	Vector oids = {0};
	PGresult *error;
	char *literal;

	for (uint32 i = 0; i < count; i++)
		vector_push(&oids, restore->trash.entries[positions[i]].oid);
	literal = vector_literal(&oids);
	initPQExpBuffer(&block);
	appendPQExpBuffer(
		&block, "DECLARE bin oid := %u; wanted oid[] := '%s'; elsewhere bool := %s; home name := ",
		bin->oid, literal, into != NULL ? "true" : "false");
	appendStringLiteralConn(&block, into != NULL ? into : bin->bare_schema, conn);
	appendPQExpBuffer(&block, ";%s", move_sql);

	initPQExpBuffer(&sql);
	appendStringLiteralConn(&sql, block.data, conn);
	printfPQExpBuffer(&block, "DO %s;", sql.data);
	resetPQExpBuffer(&sql);
	append_for_author(&sql, conn, bin, block.data);
	appendPQExpBuffer(&sql,
					  "SELECT oid FROM pg_class WHERE oid = ANY ('%s'::oid[])"
					  " AND xmin = pg_current_xact_id_if_assigned()::xid",
					  literal);
	error = try_script(conn, sql.data, &results);
	for (int row = 0; error == NULL && row < PQntuples(results.items[results.count - 1]); row++)
		vector_push(moved, field_int(results.items[results.count - 1], row, 0));
	vector_sort_unique(moved);

	results_free(&results);
	termPQExpBuffer(&block);
	termPQExpBuffer(&sql);
	vector_free(&oids);
	pg_free(literal);
	return error;
}
