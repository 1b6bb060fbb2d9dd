/*
 * proof.c
 *		Writes the CHECK constraint that spares an attach from reading a table.
 *
 * The server must find that the constraint implies its own condition for the bound, so we let
 * it word that: for an empty partition of a copy of the parent, which is rolled back at once.
 * A default partition's condition depends on its siblings, and is taken from the record.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "trash/restore/restore.h"
#include "trash/sql.h"

/* clang-format off */
/*
 * The rest of a block that declares "target", "parent", "bound", "probe", "condition" and
 * "outside".  The condition of a hash partition holds its parent's OID.  As a regclass that is
 * dumped by name, or a dump that caught the constraint could not load the table's rows.
 */
static const char proof_sql[] =
	"BEGIN IF bound <> 'DEFAULT' THEN BEGIN"
	"  EXECUTE format('CREATE TABLE %1$s (LIKE %2$s) PARTITION BY %3$s; CREATE TABLE %1$s_1 PARTITION OF %1$s %4$s',"
	"   probe, parent, pg_get_partkeydef(parent::regclass), bound);"
	"  condition := replace(pg_get_partition_constraintdef((probe || '_1')::regclass),"
	"   'satisfies_hash_partition(''' || probe::regclass::oid, 'satisfies_hash_partition(''' || parent::regclass::oid);"
	"  RAISE SQLSTATE 'FD000'; EXCEPTION WHEN SQLSTATE 'FD000' THEN NULL; END;"
	"  condition := CASE WHEN outside THEN 'NOT (' || condition || ')' ELSE concat('(', condition, ')',"
	"   ' AND (' || pg_get_partition_constraintdef(parent::regclass) || ')') END;"
	"  condition := regexp_replace(condition, '(?<=satisfies_hash_partition[(]''[0-9]+'')::oid', '::regclass', 'g');"
	" END IF;"
	" EXECUTE format('LOCK TABLE ONLY %1$s; SET LOCAL lock_timeout = 1; ALTER TABLE %1$s DROP CONSTRAINT"
	" IF EXISTS " PROOF ", ADD CONSTRAINT " PROOF " CHECK (%2$s) NOT VALID', target, condition); END";
/* clang-format on */

static void
declare_text(PQExpBuffer block, PGconn *conn, const char *name, const char *value)
{
	appendPQExpBuffer(block, " %s text := ", name);
	appendStringLiteralConn(block, value, conn);
	appendPQExpBufferChar(block, ';');
}

/* Can the rows that belong in a partition be described? */
bool
can_prove(const Tie *tie)
{
	return strcmp(tie->clauses, "DEFAULT") != 0 || tie->condition != NULL;
}

/*
 * Adds the constraint NOT VALID: to a partition's own table, that its rows are within the bound,
 * or to the default partition "rest", unless that is NULL, that its rows are outside it.
 */
PGresult *
propose_proof(PGconn *conn, const Bin *bin, const Tie *tie, const Mend *mend, const char *rest)
{
	char *probe = psprintf("%s.fastdrop_probe_%d", bin->name, PQbackendPID(conn));
	PQExpBufferData block;
	PQExpBufferData sql;
	PGresult *error;

	initPQExpBuffer(&block);
	appendPQExpBuffer(&block, "DECLARE outside bool := %s;", rest != NULL ? "true" : "false");
	declare_text(&block, conn, "target", rest != NULL ? rest : mend->table);
	declare_text(&block, conn, "parent", mend->other);
	declare_text(&block, conn, "bound", tie->clauses);
	declare_text(&block, conn, "probe", probe);
	declare_text(&block, conn, "condition", tie->condition != NULL ? tie->condition : "");
	appendPQExpBufferStr(&block, proof_sql);

	initPQExpBuffer(&sql);
	appendPQExpBufferStr(&sql, SQL_EXACT_BOUNDS "; DO ");
	appendStringLiteralConn(&sql, block.data, conn);
	appendPQExpBufferChar(&sql, ';');
	error = run_for_author(conn, bin, sql.data);

	termPQExpBuffer(&block);
	termPQExpBuffer(&sql);
	pg_free(probe);
	return error;
}
