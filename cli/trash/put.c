/*
 * put.c
 *		The action that moves a batch to the trash.
 *
 * The server itself reads the ties, writes the record and moves the relations, in one
 * block under the batch's locks.  So the record says exactly what was undone, it commits
 * with the move, and the application waits for no round trip in between.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "catalog/pg_constraint_d.h"

#include "plan/detach.h"
#include "trash/put.h"
#include "trash/sql.h"
#include "util/jobs.h"

/* A partition bound that holds nothing but constants, as a regular expression in dollar quotes. */
#define SQL_BOUND_VALUE                                                                            \
	"('([^']|'')*'|[-+.0-9e]+|NULL|true|false|MINVALUE|MAXVALUE|(modulus|remainder) [0-9]+)"
#define SQL_BOUND_LIST "[(]" SQL_BOUND_VALUE "(, " SQL_BOUND_VALUE ")*[)]"
#define SQL_PLAIN_BOUND                                                                            \
	" $b$^FOR VALUES (IN|WITH|FROM " SQL_BOUND_LIST " TO) " SQL_BOUND_LIST "$$b$ "

/* clang-format off */
/*
 * Takes partitions out of their parents, and leaves in "partitions" how to put them back.
 *
 * Of one that a concurrent detach has taken out, only its mark tells (choose/leftover.c).  The
 * table's owner can write that, and the record will have our rights.  So we take from it only
 * constants, and only a parent that the owner could attach to.  The CHECK constraint that the
 * detach has added is the one that is younger than the mark and that the parent lacks.
 */
static const char detach_sql[] =
	"WITH marked AS (SELECT c.oid, c.relkind, c.relowner, c.relispartition, d.xmin AS marked_at,"
	"  mark[2]::int8 AS parent, mark[4] AS bound,"
	"  nullif(regexp_replace(description," SQL_MARK_PATTERN ", ''), '') AS comment"
	"  FROM pg_description d JOIN pg_class c ON c.oid = objoid JOIN pg_namespace n ON n.oid = relnamespace,"
	"  regexp_match(description," SQL_MARK_PATTERN ") mark"
	"  WHERE objoid = ANY (moved) AND classoid = 'pg_class'::regclass AND objsubid = 0"
	"  AND mark[1] =" SQL_IDENTITY_DIGEST "),"
	" parted AS (SELECT c.oid, inhparent AS parent, pg_get_expr(relpartbound, 0) AS bound,"
	"  CASE WHEN pg_get_expr(relpartbound, 0) = 'DEFAULT' THEN pg_get_partition_constraintdef(c.oid) END AS condition,"
	"  format('SET LOCAL row_security = off; ALTER TABLE %s DETACH PARTITION %s %s;"
	" SET LOCAL row_security TO DEFAULT;', inhparent::regclass, c.oid::regclass,"
	"   CASE WHEN inhdetachpending THEN 'FINALIZE' END) AS statement"
	"  FROM pg_class c JOIN pg_inherits ON inhrelid = c.oid WHERE c.oid = ANY (leaving)"
	"  UNION ALL SELECT m.oid, p.oid, bound, NULL, NULL FROM marked m JOIN pg_class p"
	"  ON p.oid = least(parent, 4294967295)::oid AND p.relkind = 'p' WHERE NOT m.relispartition"
	"  AND pg_has_role(m.relowner, p.relowner, 'USAGE') AND bound ~" SQL_PLAIN_BOUND ") "
	"SELECT jsonb_object_agg(t.oid, jsonb_build_object("
	"  'of', (SELECT jsonb_build_array(nspname, relname)" SQL_CANDIDATES_FROM
	"WHERE c.oid = t.parent),"
	"  'bound', t.bound,"
	/* below a hash partition, a condition holds an OID */
	"  'condition', CASE WHEN strpos(condition, 'satisfies_hash_partition(') = 0 THEN condition END,"
	"  'check', (SELECT conname FROM pg_constraint k WHERE conrelid = t.oid AND contype = 'c'"
	"   AND age(k.xmin) < age(marked_at) AND conname ~ '_check[0-9]*$' AND NOT EXISTS"
	"   (SELECT FROM pg_constraint WHERE (conrelid, conname) = (t.parent, k.conname)) ORDER BY oid LIMIT 1),"
	"  'triggers', (SELECT jsonb_agg(jsonb_build_array(relname, own.tgname, own.tgenabled))"
	"   FROM" SQL_FAMILY("t.oid") "family JOIN pg_class ON oid = relid"
	"   JOIN pg_trigger own ON own.tgrelid = relid AND own.tgparentid <> 0 AND NOT own.tgisinternal"
	"   JOIN pg_trigger top ON (top.tgrelid, top.tgname) = (t.parent, own.tgname)"
	"   WHERE own.tgenabled <> top.tgenabled))),"
	" jsonb_object_agg(t.oid, t.parent),"
	" concat(string_agg(statement, ''), (SELECT string_agg(format('COMMENT ON %s TABLE %s IS %L;',"
	"  CASE relkind WHEN 'f' THEN 'FOREIGN' END, oid::regclass, comment), '') FROM marked)) "
	"INTO partitions, parents, script FROM parted t LEFT JOIN marked USING (oid);"
	"IF script <> '' THEN" SQL_EXECUTE("script") "END IF;";
/* clang-format on */

#define SQL_NAME_PAIR(oid)                                                                         \
	" (SELECT jsonb_build_array(nspname, relname)" SQL_CANDIDATES_FROM "WHERE c.oid = " oid ") "

/* clang-format off */
/*
 * Cuts the other ties, and fills one new bin for each schema.  Names that were unique in a
 * schema are unique in its bin, so nothing is renamed.
 *
 * A key from outside is filed under the table that it refers to, or a partition of that.  The
 * key that a partition had from a parent that refers to itself is not recorded: it cannot hold
 * until the partition is attached, which makes it again.
 */
static const char move_sql[] =
	"WITH moving AS (SELECT c.oid, relname, nspname, format('fastdrop_trash_%s_%s_%s', run,"
	"  min(c.oid) OVER (PARTITION BY n.oid),"
	"  left(regexp_replace(lower(nspname), '[^a-z0-9]', '_', 'g'), 14)) AS bin" SQL_CANDIDATES_FROM
	"  WHERE c.oid = ANY (moved)),"
	" cut AS (SELECT oid, conrelid AS home FROM pg_constraint WHERE conrelid = ANY (moved)"
	"  AND contype = 'f' AND conparentid = 0 AND confrelid <> conrelid"
	"  UNION ALL SELECT oid, CASE WHEN confrelid = ANY (moved) THEN confrelid ELSE"
	"   (SELECT min(relid::oid) FROM pg_partition_tree(confrelid) WHERE relid = ANY (moved)) END"
	"  FROM pg_constraint WHERE oid = ANY (keys) AND contype = 'f' AND conparentid = 0"
	"  AND conrelid <> ALL (moved)),"
	" tie (home, field, value, statement) AS ("
	"  SELECT home, 'keys', jsonb_agg(jsonb_build_object('name', conname,"
	"   'on', CASE WHEN conrelid <> home THEN" SQL_NAME_PAIR("conrelid") "END,"
	"   'columns', part[1], 'refers'," SQL_NAME_PAIR("confrelid") ", 'clauses', part[2],"
	"   'valid', convalidated, 'comment', obj_description(k.oid, 'pg_constraint')) ORDER BY k.oid)"
	"   FILTER (WHERE NOT EXISTS (SELECT FROM pg_constraint o WHERE o.conrelid = (parents ->> k.conrelid::text)::oid"
	"    AND o.confrelid = k.confrelid AND k.confrelid IN (SELECT pg_partition_ancestors(o.conrelid))"
	"    AND pg_get_constraintdef(o.oid) = pg_get_constraintdef(k.oid))),"
	"   string_agg(format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname), '')"
	"  FROM cut JOIN pg_constraint k USING (oid)," SQL_KEY_PARTS "part"
	"  WHERE home IS NOT NULL GROUP BY home"
	"  UNION ALL SELECT prrelid, 'publications', jsonb_agg(jsonb_build_object('name', pubname,"
	"   'columns', (SELECT jsonb_agg(attname ORDER BY attnum) FROM pg_attribute"
	"    WHERE attrelid = prrelid AND attnum = ANY (prattrs)), 'filter', pg_get_expr(prqual, prrelid))),"
	"   string_agg(format('ALTER PUBLICATION %I DROP TABLE ONLY %s;', pubname, prrelid::regclass), '')"
	"  FROM pg_publication_rel pr JOIN pg_publication p ON p.oid = prpubid"
	"  WHERE prrelid = ANY (moved) AND" SQL_PUBLISHES "GROUP BY prrelid"
	"  UNION ALL SELECT stxrelid, 'statistics',"
	"   jsonb_object_agg(stxname, n.nspname) FILTER (WHERE n.nspname <> m.nspname),"
	"   string_agg(format('ALTER STATISTICS %I.%I SET SCHEMA %I;', n.nspname, stxname, bin), '')"
	"  FROM pg_statistic_ext JOIN pg_namespace n ON n.oid = stxnamespace JOIN moving m ON m.oid = stxrelid"
	"  WHERE stxrelid = ANY (moved) GROUP BY stxrelid"
	"  UNION ALL SELECT key::oid, 'partition', value, NULL FROM jsonb_each(partitions)"
	"  UNION ALL SELECT unnest(along), 'cascade', 'true', NULL),"
	" filled AS (SELECT bin, jsonb_strip_nulls(jsonb_build_object('time', now(), 'by', session_user,"
	"  'schema', nspname, 'relations', jsonb_object_agg(relname, coalesce(ties, '{}')))) AS contents,"
	"  string_agg(format('ALTER TABLE %I.%I SET SCHEMA %I;', nspname, relname, bin), '') AS moves"
	"  FROM moving LEFT JOIN (SELECT home AS oid, jsonb_object_agg(field, value) AS ties"
	"   FROM tie GROUP BY home) tied USING (oid) GROUP BY bin, nspname) "
	/* default privileges would let others into a new schema */
	"SELECT concat(string_agg(concat(format('CREATE SCHEMA %I;', bin),"
	"  (SELECT string_agg(format('REVOKE ALL ON SCHEMA %I FROM %s;', bin,"
	"   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), '')"
	"   FROM pg_default_acl, aclexplode(defaclacl) WHERE defaclobjtype = 'n'"
	"   AND pg_get_userbyid(defaclrole) = current_user AND grantee <> defaclrole),"
	SQL_WRITE_RECORD("bin", "contents") "), ''), (SELECT string_agg(statement, '') FROM tie), string_agg(moves, '')) "
	"INTO script FROM filled;" SQL_EXECUTE("script");
/* clang-format on */

/*
 * Follows "WITH moved (oid)".  Returns what is outside the trash, and is one of those relations
 * or depends on one, or on its type or sequence.  The copies of a foreign key are exempt: they
 * go with the key, when the parent goes.
 */
static const char strays_sql[] =
	", part (catalog, oid) AS (SELECT 'pg_class'::regclass::oid, oid FROM moved"
	" UNION ALL SELECT 'pg_type'::regclass::oid, unnest((SELECT ARRAY[t.oid, typarray] FROM pg_class c"
	"  JOIN pg_type t ON t.oid = reltype WHERE c.oid = moved.oid)) FROM moved"
	" UNION ALL SELECT 'pg_class'::regclass::oid, unnest(ARRAY(SELECT objid FROM pg_depend"
	"  WHERE (refclassid, refobjid, classid) = ('pg_class'::regclass, moved.oid, 'pg_class'::regclass)"
	"  AND refobjsubid > 0 AND deptype IN ('a', 'i'))) FROM moved) "
	"SELECT classid, objid FROM (SELECT 'pg_class'::regclass::oid AS classid, oid AS objid FROM moved"
	" UNION ALL SELECT d.* FROM part, LATERAL (SELECT classid, objid FROM pg_depend"
	"  WHERE (refclassid, refobjid) = (catalog, part.oid) AND deptype IN ('n', 'a')"
	"  AND classid <> 'pg_publication_rel'::regclass OFFSET 0) d) d "
	"WHERE coalesce((SELECT relnamespace FROM pg_class WHERE oid =" SQL_DEPENDENT_RELATION "), 0)"
	" NOT IN (SELECT oid FROM pg_namespace n WHERE" SQL_TRASH_SCHEMA ")"
	" AND NOT (classid = 'pg_constraint'::regclass"
	"  AND (SELECT conparentid <> 0 FROM pg_constraint WHERE oid = objid));";

/* The server's time when the first plan was made.  It is the same in all databases. */
static char *run_name;

static void
review(Plan *plan, PGconn *conn)
{
	if (run_name == NULL)
	{
		PGresult *result = run_query(
			conn, "SELECT to_char(now() AT TIME ZONE 'UTC', 'YYYYMMDD_HH24MISS_US')", NULL);

		run_name = pg_strdup(PQgetvalue(result, 0, 0));
		PQclear(result);
	}
	review_for_trash(plan, conn);
}

/* What a batch acts on, by OID. */
typedef struct Cargo
{
	Vector moved;	/* all its relations */
	Vector along;	/* those of them that --cascade takes */
	Vector leaving; /* those that are partitions of a table that stays */
	Vector keys;	/* the constraints that it may remove from other tables */
} Cargo;

static void
list_cargo(const Batch *batch, Cargo *cargo)
{
	const Plan *plan = batch->plan;

	for (uint32 i = 0; i < batch->claim_count; i++)
	{
		NodeId node = batch->claims[i].node;
		const Item *item = node_item(plan, node);
		Oid oid = plan->graph.nodes[node].oid;
		const Item *parent;

		if (!batch_deletes(batch, node))
			continue;
		if (node_catalog(&plan->graph, node) == ConstraintRelationId)
		{
			if (!batch_deletes(batch, enclosing_relation(&plan->graph, node)))
				vector_push(&cargo->keys, oid);
			continue;
		}
		if (item == NULL || item->relkind == 0 || item->relkind == RELKIND_INDEX)
			continue;
		parent = partition_parent(plan, item);
		vector_push(&cargo->moved, oid);
		if (!is_target(item))
			vector_push(&cargo->along, oid);
		if (parent != NULL && !is_planned_target(parent))
			vector_push(&cargo->leaving, oid);
	}
}

/* Appends an array of OIDs between two pieces of text. */
static void
append_oids(PQExpBuffer sql, const char *before, const Vector *oids, const char *after)
{
	char *literal = vector_literal(oids);

	appendPQExpBuffer(sql, "%s'%s'::oid[]%s", before, literal, after);
	pg_free(literal);
}

static void
write_batch(const Batch *batch, PQExpBuffer sql)
{
	Cargo cargo = {0};

	list_cargo(batch, &cargo);

	/* The catalogs' statistics are often stale, and a scan of one is paid for under the locks. */
	appendPQExpBufferStr(sql, SQL_EXACT_BOUNDS "; SET LOCAL enable_seqscan = off;");
	append_oids(sql, "DO $do$ DECLARE moved oid[] := ", &cargo.moved, ";");
	append_oids(sql, " along oid[] := ", &cargo.along, ";");
	append_oids(sql, " leaving oid[] := ", &cargo.leaving, ";");
	append_oids(sql, " keys oid[] := ", &cargo.keys, ";");
	appendPQExpBuffer(
		sql,
		" run text := '%s'; partitions jsonb; parents jsonb; script text; BEGIN %s %s END $do$;",
		run_name, detach_sql, move_sql);
	append_oids(sql, "WITH moved (oid) AS (SELECT unnest(", &cargo.moved, "))");
	appendPQExpBufferStr(sql, strays_sql);

	vector_free(&cargo.moved);
	vector_free(&cargo.along);
	vector_free(&cargo.leaving);
	vector_free(&cargo.keys);
}

static PGresult *
check_batch(Batch *batch, PGresult *const *results, int count)
{
	const PGresult *strays = results[count - 1];

	for (int row = 0; row < PQntuples(strays); row++)
		note_unplanned(batch, (Address){field_int(strays, row, 0), field_int(strays, row, 1), 0});
	batch_accept_claims(batch);
	return NULL;
}

static const Action trash_action = {
	.words = {"trash", "trashing", "trashed", "Move them to the trash?"},
	.detaches = true,
	.review = review,
	.write = write_batch,
	.check = check_batch,
};

static void
report_run(const Work *work, Json *json)
{
	bool any = add_up(work->tasks, work->count).transactions > 0;

	if (json != NULL)
		json_string(json, "run", any ? run_name : NULL);
	else if (any && !work->settings->quiet)
		printf("To undo this: " PROGRAM_NAME " restore%s --run %s\n",
			   work->settings->all ? " --all" : "", run_name);
}

/* Does all the work of "drop --trash", and returns its exit code. */
ExitCode
drop_to_trash(PipelineSettings *settings)
{
	Pipeline pipeline = {.command = "drop",
						 .settings = settings,
						 .action = &trash_action,
						 .report_extra = report_run};

	if (settings->choice.drop_schema)
		usage_error(
			"--trash cannot be used with --drop-schema: a schema could not be brought back");
	settings->plan.amend_graph = forget_trashed_dependents;
	return pipeline_run(&pipeline);
}
