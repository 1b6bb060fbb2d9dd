/*
 * holders.c
 *		Names what keeps VACUUM from removing dead rows.
 *
 * These are the things that the server's ComputeXidHorizons() goes by, and every role may see
 * their transaction IDs.  SQL cannot tell when a row died, so all we can say is that the rows
 * which died since the oldest of them began have to stay.
 */
#include "postgres_fe.h"

#include "cmd/space/holders.h"

enum HolderColumn
{
	HOLDER_KIND,
	HOLDER_NAME,
	HOLDER_DESCRIPTION,
	HOLDER_RELEASE,
	HOLDER_AGE
};

/*
 * $1 has the transactions that were open when we began: a later one is just passing, and so is
 * a VACUUM.  $2 says that the rows are a catalog's.  Each snapshot takes over the age of the
 * oldest transaction that has written in any database.  So those count too, and of equals, the
 * one whose own ID it is comes first.
 */
static const char holder_sql[] =
	"SELECT kind, name, description, release, age FROM ("
	" SELECT 'transaction', pid::text, concat('the transaction of process ', pid, ' (',"
	"  concat_ws(', ', 'user ' || usename, 'database ' || nullif(datname, current_database()),"
	"   nullif(application_name, ''), state,"
	"   'since ' || date_trunc('second', xact_start)), ')'),"
	"  format('SELECT pg_terminate_backend(%s);', pid),"
	"  greatest(CASE WHEN datname = current_database() THEN age(backend_xmin) END, age(backend_xid)),"
	"  age(backend_xid)"
	" FROM pg_stat_activity WHERE usesysid IS NOT NULL"
	"  AND pid <> pg_backend_pid() AND leader_pid IS NULL"
	"  AND pid IN (SELECT pid FROM pg_locks WHERE virtualtransaction = ANY ($1))"
	"  AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)"
	" UNION ALL SELECT 'prepared_transaction', gid,"
	"  format('prepared transaction %L (user %s, database %s, since %s)', gid, owner, database,"
	"   date_trunc('second', prepared)),"
	"  format('COMMIT PREPARED %1$L; or ROLLBACK PREPARED %1$L;', gid),"
	"  age(transaction), age(transaction)"
	" FROM pg_prepared_xacts"
	" UNION ALL SELECT 'slot', slot_name, format('replication slot %s (%s)', slot_name,"
	"  coalesce('used by ' || nullif(application_name, ''), 'process ' || active_pid, 'not in use')),"
	"  CASE WHEN active THEN 'let its user catch up, or end the oldest query there'"
	"   ELSE format('SELECT pg_drop_replication_slot(%L); if it is no longer needed', slot_name) END,"
	"  greatest(age(s.xmin), CASE WHEN $2 THEN age(catalog_xmin) END), 0"
	" FROM pg_replication_slots s LEFT JOIN pg_stat_replication ON pid = active_pid"
	" UNION ALL SELECT 'standby', application_name, concat('standby ', application_name,"
	"  ' at ' || host(client_addr), ' (hot_standby_feedback)'),"
	"  'end the oldest query on that standby', age(backend_xmin), 0 FROM pg_stat_replication"
	") AS holder (kind, name, description, release, age, own_age) "
	"WHERE age > 0 ORDER BY age DESC, own_age DESC NULLS LAST, name LIMIT 1";

static const Holder *
find_holder(const Survey *survey, bool of_catalog)
{
	PGresult *result = run_query(survey->conn, holder_sql,
								 PARAMS(survey->open_transactions, of_catalog ? "t" : "f"));
	Holder *holder = NULL;

	if (PQntuples(result) == 1)
	{
		holder = pg_malloc(sizeof(Holder));
		*holder = (Holder){.kind = field_copy(result, 0, HOLDER_KIND),
						   .name = field_copy(result, 0, HOLDER_NAME),
						   .description = field_copy(result, 0, HOLDER_DESCRIPTION),
						   .release = field_copy(result, 0, HOLDER_RELEASE),
						   .age = field_int(result, 0, HOLDER_AGE)};
	}
	PQclear(result);
	return holder;
}

/* Returns the oldest, or NULL if there is none.  A standby cannot see those of its primary. */
const Holder *
oldest_holder(Survey *survey, bool of_catalog)
{
	if (!survey->holders_known && !survey->standby)
	{
		survey->holder = find_holder(survey, false);
		survey->catalog_holder = find_holder(survey, true);
		survey->holders_known = true;
	}
	return of_catalog ? survey->catalog_holder : survey->holder;
}
