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
#include "util/clock.h"
#include "util/jobs.h"

/* An attach may read a table under its locks if that is smaller than this. */
#define SMALL_TABLE "1048576"

/* clang-format off */
/* Begins a query with "tied": the OIDs of the tables named $1 and $2. */
#define SQL_TIED \
	"WITH tied AS MATERIALIZED (SELECT" SQL_RELATION_NAMED("$1") "AS own," SQL_RELATION_NAMED("$2") "AS other) "
/* clang-format on */

/* So many times an attach is tried before the proofs for it are given up. */
#define ATTACH_ATTEMPTS 8

/* The server validates a key through the policies that are forced on us.  Make that an error. */
#define SQL_NO_HIDDEN_ROWS "SET LOCAL row_security = off;"

/*
 * LOCK for "relid" in "mode".  If role $3 cannot ask for that, the statement itself must wait
 * while it holds other tables.  It may wait for each of "tables" in turn, and all those waits
 * together must end long before anyone who queued behind the first looks for a deadlock.
 */
#define SQL_LOCK_STATEMENT                                                                                                   \
	" CASE WHEN has_table_privilege($3::regrole, relid, 'UPDATE, DELETE, TRUNCATE')"                                         \
	" AND (SELECT relkind <> 'f' AND has_schema_privilege($3::regrole, relnamespace, 'USAGE')"                               \
	"  FROM pg_class WHERE oid = relid)"                                                                                     \
	" THEN format('LOCK TABLE ONLY %s IN %s MODE; SET LOCAL lock_timeout = 1;', relid::regclass, mode)"                      \
	" ELSE format('SET LOCAL lock_timeout = %s;', (SELECT greatest(least(l.setting::int, d.reset_val::int / 2 / tables), 1)" \
	"  FROM pg_settings l, pg_settings d WHERE (l.name, d.name) = ('lock_timeout', 'deadlock_timeout'))) END "

/*
 * The tables that key $4 is to be made on, its own last.  Before 18, a partitioned table takes
 * no key that is NOT VALID, but adopts without a scan those that its partitions have.
 */
static const char key_sql[] = SQL_TIED
	"SELECT own_table::regclass, c.relkind = 'p' AND old, k.oid IS NOT NULL,"
	" k.confrelid IS DISTINCT FROM other, k.convalidated,"
	" (SELECT" SQL_LOCK_STATEMENT
	"FROM unnest(ARRAY[other, own_table]) WITH ORDINALITY AS l (relid, turn),"
	"  (VALUES ('SHARE ROW EXCLUSIVE', 2)) AS m (mode, tables) WHERE turn = $5::int % 2 + 1) "
	"FROM tied, LATERAL (SELECT current_setting('server_version_num')::int < 180000 AS old) server,"
	" LATERAL (SELECT own AS own_table UNION SELECT relid::oid FROM pg_partition_tree(CASE WHEN old THEN own END)"
	"  WHERE isleaf) leaves JOIN pg_class c ON c.oid = own_table"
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
	"  FROM (SELECT *, count(*) OVER () AS tables FROM (SELECT partdefid, 'ACCESS EXCLUSIVE', 1 WHERE partdefid <> 0"
	"   UNION SELECT confrelid, 'ACCESS EXCLUSIVE', 2 FROM pg_constraint"
	"    WHERE conrelid = other AND contype = 'f' AND conparentid = 0"
	"   UNION SELECT tgconstrrelid, 'SHARE ROW EXCLUSIVE', 2 FROM pg_trigger JOIN pg_constraint k ON k.oid = tgconstraint"
	"    WHERE tgrelid = other AND confrelid = other"
	"   UNION SELECT other, 'SHARE UPDATE EXCLUSIVE', 3 UNION SELECT own, 'ACCESS EXCLUSIVE', 4)"
	"  AS l (relid, mode, turn)) l) "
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

/* clang-format off */
/* What the server compares, at the least, when it looks for an index like "x" on a partition. */
#define SQL_INDEX_SHAPE(x) \
	" (" x ".indisunique, pg_get_expr(" x ".indpred, " x ".indrelid), ARRAY(SELECT" \
	"  pg_get_indexdef(" x ".indexrelid, a, false) FROM generate_series(1, " x ".indnatts) a)," \
	"  (SELECT relam FROM pg_class WHERE oid = " x ".indexrelid)) "

/* Statements that give table $1 the indexes that $2 has and it lacks. */
static const char gained_indexes_sql[] = SQL_TIED
	"SELECT format('SET LOCAL default_tablespace = %L;', coalesce(spcname, '')) ||"
	" CASE WHEN k.oid IS NOT NULL THEN format('ALTER TABLE %s ADD %s;', $1, pg_get_constraintdef(k.oid))"
	" ELSE format('CREATE %s INDEX ON %s %s;', CASE WHEN i.indisunique THEN 'UNIQUE' END, $1,"
	"  substring(pg_get_indexdef(i.indexrelid) FROM ' INDEX (?:\"[^\"]*\"|[^\" ])* ON ONLY (?:\"[^\"]*\"|[^\" ])* (.*)$')) END "
	"FROM tied JOIN pg_index i ON i.indrelid = other JOIN pg_class c ON c.oid = i.indexrelid"
	" LEFT JOIN pg_tablespace t ON t.oid = c.reltablespace"
	" LEFT JOIN pg_constraint k ON (k.conrelid, k.conindid) = (other, i.indexrelid) AND k.contype IN ('p', 'u', 'x') "
	"WHERE NOT EXISTS (SELECT FROM pg_index o WHERE o.indrelid = own"
	" AND" SQL_INDEX_SHAPE("o") "IS NOT DISTINCT FROM" SQL_INDEX_SHAPE("i") ") ORDER BY i.indexrelid";

/*
 * The same for foreign keys, as the parts of a Tie.  One that leads into the family itself
 * cannot hold before the attach.
 */
static const char gained_keys_sql[] = SQL_TIED
	"SELECT quote_ident(coalesce(twin.name, k.conname)), k.confrelid::regclass, part[1], part[2] "
	"FROM tied JOIN pg_constraint k ON k.conrelid = other," SQL_KEY_PARTS "part,"
	" LATERAL (SELECT min(o.conname::text) AS name, bool_or(o.convalidated) AS valid FROM pg_constraint o"
	"  WHERE o.conrelid = own AND regexp_replace(pg_get_constraintdef(o.oid), ' NOT VALID$', '')"
	"  = pg_get_constraintdef(k.oid)) twin "
	"WHERE k.contype = 'f' AND k.convalidated AND twin.valid IS NOT TRUE AND" SQL_KEY_IS_WHOLE
	" AND k.confrelid NOT IN (SELECT pg_partition_ancestors(other)) ORDER BY k.oid";
/* clang-format on */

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
					 SQL_USER_PATH SQL_NO_HIDDEN_ROWS
					 "%s ALTER TABLE %s ADD CONSTRAINT %s FOREIGN KEY %s REFERENCES %s %s %s; %s",
					 PQgetvalue(state, row, KEY_LOCK), table, tie->name, tie->columns,
					 step->mend->other, tie->clauses, adopts ? "" : "NOT VALID", comment);
		pg_free(comment);
	}
	if (error == NULL && tie->valid && !adopts && !field_bool(state, row, KEY_VALID))
		error = run_step(step,
						 SQL_USER_PATH SQL_NO_HIDDEN_ROWS "ALTER TABLE %s VALIDATE CONSTRAINT %s;",
						 table, tie->name);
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
 * Shows that the rows of the partition are within its bound, or that those of the default
 * partition "rest" are outside it.  If the first is untrue, the attach is left to judge: a recorded
 * condition may be out of date.  If the second is, it would only find the same row, under its lock.
 */
static PGresult *
add_proof(const Step *step, const char *rest, bool *added)
{
	const char *table = rest != NULL ? rest : step->mend->table;
	PGresult *error = propose_proof(step->conn, step->bin, step->tie, step->mend, rest);

	*added |= error == NULL;
	if (error == NULL)
		error =
			run_step(step, SQL_USER_PATH "ALTER TABLE %s VALIDATE CONSTRAINT " PROOF ";", table);
	if (error == NULL || result_is_lock_failure(error) ||
		result_has_state(error, SQLSTATE_QUERY_CANCELED))
		return error;
	if (rest != NULL && result_has_state(error, SQLSTATE_CHECK_VIOLATION))
		give_up(step, MEND_VIOLATED,
				psprintf(
					"default partition %s has rows within that bound; move them, and restore again",
					table));
	PQclear(error);
	return NULL;
}

static PGresult *
read_partition_state(const Step *step)
{
	return read_state(step, partition_sql,
					  step->tie->triggers != NULL ? step->tie->triggers : "[]");
}

/*
 * Runs the attach itself, followed by "after".  A proof has cost a scan, so with one we queue for
 * each table in turn now, and not in later rounds.  The application gets a rest in between.
 */
static PGresult *
lock_and_attach(const Step *step, const PGresult *first_state, const char *after, bool proven)
{
	const PGresult *state = first_state;
	PGresult *later_state = NULL;
	PGresult *error;

	for (int attempt = 1;; attempt++)
	{
		double started = clock_ms();

		error = run_step(
			step, SQL_USER_PATH SQL_NO_HIDDEN_ROWS "%s ALTER TABLE %s ATTACH PARTITION %s %s; %s%s",
			PQgetvalue(state, 0, PARTITION_LOCK), step->mend->other, step->mend->table,
			step->tie->clauses, after, PQgetvalue(state, 0, PARTITION_TRIGGERS));
		PQclear(later_state);
		if (!proven || error == NULL || !result_is_lock_failure(error) ||
			attempt == ATTACH_ATTEMPTS || jobs_stopping())
			return error;
		pg_usleep((long) (Min(clock_ms() - started, 1000) * 1000));
		step->mend->attempts++;
		state = later_state = read_partition_state(step);
		if (PQntuples(state) == 0)
			break;
		PQclear(error);
	}
	PQclear(later_state);
	return error;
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
	bool attached;
	PGresult *error = NULL;
	PQExpBufferData after;

	if (can_prove(tie) && tie->name == NULL && field_bool(state, 0, PARTITION_LARGE))
		error = add_proof(step, NULL, &has_proof);
	if (error == NULL && strcmp(tie->clauses, "DEFAULT") != 0 &&
		field_bool(state, 0, PARTITION_DEFAULT_LARGE))
		error = add_proof(step, rest, &rest_has_proof);

	initPQExpBuffer(&after);
	appendPQExpBuffer(&after, "ALTER TABLE %s DROP CONSTRAINT IF EXISTS " PROOF ";", table);
	if (tie->name != NULL)
		appendPQExpBuffer(&after, "ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s;", table, tie->name);
	if (rest_has_proof)
		appendPQExpBuffer(&after, "ALTER TABLE %s DROP CONSTRAINT IF EXISTS " PROOF ";", rest);
	if (error == NULL && step->mend->state == MEND_DONE)
		error = lock_and_attach(step, state, after.data, has_proof || rest_has_proof);
	attached = error == NULL && step->mend->state == MEND_DONE;
	termPQExpBuffer(&after);

	if (!attached && has_proof)
		PQclear(drop_proof(step, table));
	if (!attached && rest_has_proof)
	{
		PGresult *failure = drop_proof(step, rest);

		if (failure != NULL)
			step->mend->litter = pg_strdup(rest);
		rest_has_proof = failure != NULL;
		PQclear(failure);
	}
	if (attached || !rest_has_proof)
		step->mend->litter = NULL;
	return error;
}

/* Gives a table the indexes and keys that its parent has gained, or the attach would, under its locks. */
static PGresult *
catch_up(const Step *step)
{
	const char *const *ends = PARAMS(step->mend->table, step->mend->other);
	PGresult *gained = try_query(step->conn, gained_indexes_sql, ends);
	PGresult *error = NULL;

	if (!result_ok(gained))
		return gained;
	for (int row = 0; row < PQntuples(gained) && error == NULL; row++)
		error = run_for_author(step->conn, step->bin, PQgetvalue(gained, row, 0));
	PQclear(gained);
	if (error != NULL)
		return error;

	gained = try_query(step->conn, gained_keys_sql, ends);
	if (!result_ok(gained))
		return gained;
	for (int row = 0; row < PQntuples(gained) && error == NULL; row++)
	{
		Tie key = {.kind = TIE_KEY,
				   .name = PQgetvalue(gained, row, 0),
				   .columns = PQgetvalue(gained, row, 2),
				   .clauses = PQgetvalue(gained, row, 3),
				   .valid = true};
		Mend mend = {.table = step->mend->table,
					 .other = PQgetvalue(gained, row, 1),
					 .attempts = step->mend->attempts};

		error = mend_key(&(Step){step->conn, step->bin, &key, &mend});
	}
	PQclear(gained);
	return error;
}

static PGresult *
mend_partition(const Step *step)
{
	PGresult *state = read_partition_state(step);
	PGresult *error = NULL;

	if (PQntuples(state) == 1 && !field_bool(state, 0, PARTITION_ATTACHED) &&
		field_bool(state, 0, PARTITION_LARGE))
	{
		PQclear(state);
		error = catch_up(step);

		/* An attach needs no rights on what the parent's indexes and keys use. */
		if (error != NULL && !result_has_state(error, SQLSTATE_NO_PRIVILEGE))
			return error;
		PQclear(error);
		error = NULL;
		state = read_partition_state(step);
	}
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
