/*
 * mend.c
 *		Makes one tie again: a foreign key, a place in a parent, or one in a publication.
 *
 * Each step is a transaction of one round trip.  The catalog says which steps remain, so a
 * tie can be taken up at any point.  Rows are read only under locks that let the application
 * read and write.  A step that needs stronger locks waits for one table, and takes the others
 * only if they are free; each attempt waits for the next table in turn.
 *
 * Functions here that return a result return the server's error, or NULL.
 */
#include "postgres_fe.h"

#include "run/action.h"
#include "trash/restore/restore.h"
#include "trash/sql.h"

/* An attach may read a table under its locks if that is smaller than this. */
#define SMALL_TABLE "1048576"

/* clang-format off */
/* Begins a query with "tied": the OIDs of the tables named $1 and $2. */
#define SQL_TIED \
	"WITH tied AS MATERIALIZED (SELECT" SQL_RELATION_NAMED("$1") "AS own," SQL_RELATION_NAMED("$2") "AS other) "
/* clang-format on */

/* LOCK for "relid" in "mode", or '' if role $3 cannot ask for it. */
#define SQL_LOCK_STATEMENT                                                                              \
	" CASE WHEN has_table_privilege($3::regrole, relid, 'UPDATE, DELETE, TRUNCATE')"                    \
	" AND (SELECT relkind <> 'f' AND has_schema_privilege($3::regrole, relnamespace, 'USAGE')"          \
	"  FROM pg_class WHERE oid = relid)"                                                                \
	" THEN format('LOCK TABLE ONLY %s IN %s MODE; SET LOCAL lock_timeout = 1;', relid::regclass, mode)" \
	" ELSE '' END "

/*
 * The tables that key $4 is to be made on, its own last.  Before 18, a partitioned table takes
 * no key that is NOT VALID, but adopts without a scan those that its partitions have.
 */
static const char key_sql[] = SQL_TIED
	"SELECT own_table::regclass, c.relkind = 'p' AND old, k.oid IS NOT NULL,"
	" k.confrelid IS DISTINCT FROM other, k.convalidated,"
	" (SELECT" SQL_LOCK_STATEMENT
	"FROM unnest(ARRAY[other, own_table]) WITH ORDINALITY AS l (relid, turn),"
	"  text('SHARE ROW EXCLUSIVE') mode WHERE turn = $5::int % 2 + 1) "
	"FROM tied, LATERAL (SELECT current_setting('server_version_num')::int < 180000 AS old) server,"
	" LATERAL (SELECT own AS own_table UNION SELECT relid::oid FROM pg_partition_tree(CASE WHEN old THEN own END)"
	"  WHERE isleaf) tables JOIN pg_class c ON c.oid = own_table"
	" LEFT JOIN pg_constraint k ON k.conrelid = own_table AND k.conname = (parse_ident($4))[1]::name "
	"WHERE other IS NOT NULL ORDER BY own_table = own, own_table";

enum KeyColumn
{
	KEY_TABLE,
	KEY_ADOPTS,
	KEY_EXISTS,
	KEY_DIFFERS,
	KEY_VALID,
	KEY_LOCK
};

#define SQL_IS_LARGE(table)                                                                        \
	" (SELECT sum(pg_relation_size(relid)) >= " SMALL_TABLE " FROM" SQL_FAMILY(table) "family) "

/* clang-format off */
/* No row if a table is gone.  $4 is the record's list of triggers, and $5 the attempt. */
static const char partition_sql[] = SQL_TIED
	"SELECT EXISTS (SELECT FROM pg_inherits WHERE (inhrelid, inhparent) = (own, other)),"
	" (SELECT min(quote_ident(k.conname)) FROM" SQL_FAMILY("own") "family JOIN pg_constraint k ON k.conrelid = relid"
	"  WHERE k.contype = 'f' AND k.conparentid = 0 AND NOT k.convalidated"
	"  AND EXISTS (SELECT FROM pg_constraint WHERE (conrelid, confrelid) = (other, k.confrelid) AND convalidated)"
	"  AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, confrelid) = (relid, k.confrelid) AND convalidated))," SQL_IS_LARGE("own") ", nullif(partdefid, 0)::regclass, partdefid <> 0 AND" SQL_IS_LARGE("partdefid") ","
	" EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conname) = (partdefid, '" PROOF "')),"
	" (SELECT string_agg(format('ALTER TABLE ONLY %s %s TRIGGER %I;', relid::regclass, CASE state ->> 2"
	"   WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END,"
	"   tgname), '') FROM jsonb_array_elements($4) state," SQL_FAMILY("own") "family"
	"  JOIN pg_class c ON c.oid = relid, pg_trigger WHERE relname = (state ->> 0)::name"
	"  AND (tgrelid, tgname) = (other, (state ->> 1)::name)),"
	" (SELECT (array_agg(" SQL_LOCK_STATEMENT "ORDER BY turn, relid))[$5::int % count(*) + 1]"
	"  FROM (SELECT partdefid, 'ACCESS EXCLUSIVE', 1 WHERE partdefid <> 0"
	"   UNION SELECT confrelid, 'ACCESS EXCLUSIVE', 2 FROM pg_constraint"
	"    WHERE conrelid = other AND contype = 'f' AND conparentid = 0"
	"   UNION SELECT tgconstrrelid, 'SHARE ROW EXCLUSIVE', 2 FROM pg_trigger JOIN pg_constraint k ON k.oid = tgconstraint"
	"    WHERE tgrelid = other AND confrelid = other"
	"   UNION SELECT other, 'SHARE UPDATE EXCLUSIVE', 3 UNION SELECT own, 'ACCESS EXCLUSIVE', 4)"
	"  AS l (relid, mode, turn)) "
	"FROM tied JOIN pg_partitioned_table ON partrelid = other WHERE own IS NOT NULL";
/* clang-format on */

enum PartitionColumn
{
	PARTITION_ATTACHED,
	PARTITION_BROKEN_KEY,
	PARTITION_LARGE,
	PARTITION_DEFAULT,
	PARTITION_DEFAULT_LARGE,
	PARTITION_DEFAULT_HAS_PROOF,
	PARTITION_TRIGGERS,
	PARTITION_LOCK
};

typedef struct Step
{
	PGconn *conn;
	const Bin *bin;
	const Tie *tie;
	Mend *mend;
} Step;

/* Runs and frees some statements.  Those with an expression must not have SQL_USER_PATH. */
static PGresult *
run_and_free(const Step *step, char *sql)
{
	PGresult *error = run_for_author(step->conn, step->bin, sql);

	pg_free(sql);
	return error;
}

#define run_step(step, ...) run_and_free(step, psprintf(__VA_ARGS__))

/* Runs key_sql or partition_sql. */
static PGresult *
read_state(const Step *step, const char *sql, const char *fourth)
{
	char attempt[16];

	snprintf(attempt, sizeof(attempt), "%u", step->mend->attempts % 1000000);
	return try_query(
		step->conn, sql,
		PARAMS(step->mend->table, step->mend->other, step->bin->author, fourth, attempt));
}

static void
give_up(const Step *step, MendState state, const char *problem)
{
	step->mend->state = state;
	step->mend->problem = problem;
}

/* Makes the key on the table in one row of key_sql, or finishes making it. */
static PGresult *
make_key(const Step *step, const PGresult *state, int row)
{
	const Tie *tie = step->tie;
	const char *table = PQgetvalue(state, row, KEY_TABLE);
	bool adopts = field_bool(state, row, KEY_ADOPTS);
	PGresult *error = NULL;

	if (!field_bool(state, row, KEY_EXISTS))
	{
		char *comment =
			tie->comment != NULL && row == PQntuples(state) - 1
				? psprintf("COMMENT ON CONSTRAINT %s ON %s IS %s;", tie->name, table, tie->comment)
				: pg_strdup("");

		error =
			run_step(step,
					 SQL_USER_PATH
					 "%s ALTER TABLE %s ADD CONSTRAINT %s FOREIGN KEY %s REFERENCES %s %s %s; %s",
					 PQgetvalue(state, row, KEY_LOCK), table, tie->name, tie->columns,
					 step->mend->other, tie->clauses, adopts ? "" : "NOT VALID", comment);
		pg_free(comment);
	}
	if (error == NULL && tie->valid && !adopts && !field_bool(state, row, KEY_VALID))
		error = run_step(step, SQL_USER_PATH "ALTER TABLE %s VALIDATE CONSTRAINT %s;", table,
						 tie->name);
	return error;
}

static PGresult *
mend_key(const Step *step)
{
	PGresult *state = read_state(step, key_sql, step->tie->name);
	int last = PQntuples(state) - 1;
	PGresult *violation = NULL;
	PGresult *error = NULL;

	if (!result_ok(state))
		return state;
	if (last < 0)
		give_up(step, MEND_HOPELESS, "one of the two tables no longer exists");
	else if (field_bool(state, last, KEY_EXISTS) && field_bool(state, last, KEY_DIFFERS))
		give_up(step, MEND_HOPELESS, "another constraint has taken its name");
	else
	{
		/* Each partition gets its key, though the rows of another are against theirs. */
		for (int row = 0; row < last && error == NULL; row++)
		{
			if (field_bool(state, row, KEY_EXISTS) && field_bool(state, row, KEY_DIFFERS))
				continue;
			error = make_key(step, state, row);
			if (result_has_state(error, SQLSTATE_FOREIGN_KEY))
			{
				PQclear(violation);
				violation = error;
				error = NULL;
			}
		}
		step->mend->half_made = violation != NULL;
		if (error == NULL)
			error = violation != NULL ? violation : make_key(step, state, last);
		else
			PQclear(violation);
	}
	PQclear(state);
	return error;
}

static PGresult *
drop_proof(const Step *step, const char *table)
{
	return run_step(step, SQL_USER_PATH "ALTER TABLE %s DROP CONSTRAINT IF EXISTS " PROOF ";",
					table);
}

/*
 * Shows that the rows of a table meet the partition's condition, or with "NOT" that they do
 * not.  If that is untrue, the attach is left to judge: the condition may be out of date.
 */
static PGresult *
add_proof(const Step *step, const char *table, const char *negation, bool *added)
{
	PGresult *error = run_step(step,
							   "LOCK TABLE ONLY %s; SET LOCAL lock_timeout = 1; ALTER TABLE %s"
							   " DROP CONSTRAINT IF EXISTS " PROOF ", ADD CONSTRAINT " PROOF
							   " CHECK (%s (%s)) NOT VALID;",
							   table, table, negation, step->tie->condition);

	*added |= error == NULL;
	if (error == NULL)
		error =
			run_step(step, SQL_USER_PATH "ALTER TABLE %s VALIDATE CONSTRAINT " PROOF ";", table);
	if (error == NULL || result_is_lock_failure(error) ||
		result_has_state(error, SQLSTATE_QUERY_CANCELED))
		return error;
	PQclear(error);
	return NULL;
}

/* Attaches a partition, given its row of partition_sql. */
static PGresult *
attach(const Step *step, const PGresult *state)
{
	const Tie *tie = step->tie;
	const char *table = step->mend->table;
	const char *rest = PQgetvalue(state, 0, PARTITION_DEFAULT);
	bool rest_has_proof = field_bool(state, 0, PARTITION_DEFAULT_HAS_PROOF);
	bool has_proof = false;
	PGresult *error = NULL;
	PQExpBufferData after;

	if (tie->condition != NULL && tie->name == NULL && field_bool(state, 0, PARTITION_LARGE))
		error = add_proof(step, table, "", &has_proof);
	if (error == NULL && tie->condition != NULL && field_bool(state, 0, PARTITION_DEFAULT_LARGE))
		error = add_proof(step, rest, "NOT", &rest_has_proof);

	initPQExpBuffer(&after);
	appendPQExpBuffer(&after, "ALTER TABLE %s DROP CONSTRAINT IF EXISTS " PROOF ";", table);
	if (tie->name != NULL)
		appendPQExpBuffer(&after, "ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s;", table, tie->name);
	if (rest_has_proof)
		appendPQExpBuffer(&after, "ALTER TABLE %s DROP CONSTRAINT IF EXISTS " PROOF ";", rest);
	if (error == NULL)
		error = run_step(step, SQL_USER_PATH "%s ALTER TABLE %s ATTACH PARTITION %s %s; %s%s",
						 PQgetvalue(state, 0, PARTITION_LOCK), step->mend->other, table,
						 tie->clauses, after.data, PQgetvalue(state, 0, PARTITION_TRIGGERS));
	termPQExpBuffer(&after);

	if (error != NULL && has_proof)
		PQclear(drop_proof(step, table));
	if (error != NULL && rest_has_proof)
	{
		PGresult *failure = drop_proof(step, rest);

		if (failure != NULL)
			step->mend->litter = pg_strdup(rest);
		rest_has_proof = failure != NULL;
		PQclear(failure);
	}
	if (error == NULL || !rest_has_proof)
		step->mend->litter = NULL;
	return error;
}

static PGresult *
mend_partition(const Step *step)
{
	const char *triggers = step->tie->triggers;
	PGresult *state = read_state(step, partition_sql, triggers != NULL ? triggers : "[]");
	PGresult *error = NULL;

	if (!result_ok(state))
		return state;
	if (PQntuples(state) == 0)
		give_up(step, MEND_HOPELESS, "there is no such partitioned table now");
	else if (!PQgetisnull(state, 0, PARTITION_BROKEN_KEY))
		give_up(step, MEND_VIOLATED,
				psprintf("its foreign key %s must be valid first",
						 PQgetvalue(state, 0, PARTITION_BROKEN_KEY)));
	else if (!field_bool(state, 0, PARTITION_ATTACHED))
		error = attach(step, state);
	PQclear(state);
	return error;
}

static PGresult *
mend_publication(const Step *step)
{
	PGresult *state =
		try_query(step->conn,
				  "SELECT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid"
				  " AND prrelid =" SQL_RELATION_NAMED(
					  "$1") ")"
							" FROM pg_publication p WHERE pubname = (parse_ident($2))[1]::name",
				  PARAMS(step->mend->table, step->tie->name));
	PGresult *error = NULL;

	if (!result_ok(state))
		return state;
	if (PQntuples(state) == 0)
		give_up(step, MEND_HOPELESS, "that no longer exists");
	else if (!field_bool(state, 0, 0))
		error = run_step(step, "%s ALTER PUBLICATION %s ADD TABLE ONLY %s %s;",
						 strstr(step->tie->clauses, " WHERE ") == NULL ? SQL_USER_PATH : "",
						 step->tie->name, step->mend->table, step->tie->clauses);
	PQclear(state);
	return error;
}

/*
 * Takes the steps that remain for a tie whose ends are out of the trash.  Unless it returns an
 * error, it leaves in Mend.state how that went.
 */
PGresult *
mend_tie(PGconn *conn, const Bin *bin, const Tie *tie, Mend *mend)
{
	Step step = {conn, bin, tie, mend};

	mend->state = MEND_DONE;
	switch (tie->kind)
	{
		case TIE_KEY:
			return mend_key(&step);
		case TIE_PARTITION:
			return mend_partition(&step);
		case TIE_PUBLICATION:
			return mend_publication(&step);
	}
	return NULL;
}
