/*
 * tidy.c
 *		Strikes out of the records what has left the trash, and drops the empty bins.
 *
 * Nothing depends on this being done: an entry without a relation is passed over, and one
 * that has been restored is found to be finished.  The next restore or purge catches up.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "trash/record.h"
#include "trash/sql.h"
#include "util/jobs.h"
#include "util/text.h"

/* Only another run of ours can be in the way, and nobody queues behind us. */
#define TIDY_WAIT "'10s'"

/* clang-format off */
/* The rest of a block that declares "bin" and "finished".  DROP SCHEMA never cascades. */
static const char tidy_sql[] =
	" contents jsonb; bin_name name; kept jsonb; BEGIN SET LOCAL lock_timeout = " TIDY_WAIT
	";" SQL_LOCK_RECORD " IF contents IS NULL THEN RETURN; END IF;"
	" SELECT jsonb_object_agg(key, value) INTO kept FROM jsonb_each(contents -> 'relations')"
	"  WHERE NOT (value ? 'restored_to' AND key = ANY (finished)) AND"
	SQL_RELATION_IN("coalesce(value ->> 'restored_to', bin_name)", "key") "IS NOT NULL;"
	" contents := jsonb_set(contents, '{relations}', coalesce(kept, '{}'));"
	SQL_EXECUTE("CASE WHEN kept IS NULL AND NOT EXISTS (SELECT FROM pg_depend"
	"  WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, bin))"
	" THEN format('DROP SCHEMA %I;', bin_name)"
	" ELSE" SQL_WRITE_RECORD("bin_name", "contents") "END") " END";
/* clang-format on */

static PGresult *
tidy_bin(PGconn *conn, const Bin *bin, const char *finished)
{
	PQExpBufferData block;
	PQExpBufferData sql;
	PGresult *error;

	initPQExpBuffer(&block);
	initPQExpBuffer(&sql);
	appendPQExpBuffer(&block, "DECLARE bin oid := %u; finished text[] := ", bin->oid);
	appendStringLiteralConn(&block, finished, conn);
	appendPQExpBuffer(&block, ";%s", tidy_sql);
	appendPQExpBufferStr(&sql, "DO ");
	appendStringLiteralConn(&sql, block.data, conn);
	error = try_command(conn, sql.data);
	termPQExpBuffer(&block);
	termPQExpBuffer(&sql);
	return error;
}

/*
 * Tidies the bins that are untidy or have an entry to forget, if they are ours.  Returns
 * false, having said why, if one could not be.
 */
bool
trash_tidy(const Trash *trash, PGconn *conn)
{
	const Entry *entry = trash->entries;
	PQExpBufferData finished;
	bool ok = true;

	initPQExpBuffer(&finished);
	foreach_bin(bin, trash)
	{
		PGresult *error;

		printfPQExpBuffer(&finished, "{");
		for (; entry < trash->entries + trash->entry_count && entry->bin == bin; entry++)
			if (entry->forget)
				appendPGArray(&finished, entry->bare_name);
		if (!bin->permitted || (!bin->untidy && finished.len == 1) || jobs_stopping() ||
			PQstatus(conn) != CONNECTION_OK)
			continue;
		appendPQExpBufferChar(&finished, '}');
		error = tidy_bin(conn, bin, finished.data);
		if (error != NULL)
			pg_log_error("could not update the record of schema %s: %s", printable(bin->name),
						 printable(result_message(conn, error)));
		ok &= error == NULL;
		PQclear(error);
	}
	termPQExpBuffer(&finished);
	return ok;
}
