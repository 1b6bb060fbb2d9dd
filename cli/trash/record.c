/*
 * record.c
 *		Reads the records of the trash.
 *
 * A record is a comment, so reading one runs nobody's code.  The server parses it.  One
 * that is not sound costs only its own bin: nothing in that is listed, restored or purged.
 */
#include "postgres_fe.h"

#include "trash/record.h"
#include "trash/sql.h"
#include "util/text.h"

static const char bins_sql[] =
	"SELECT n.oid, quote_ident(nspname),"
	" coalesce(substring(nspname FROM '^fastdrop_trash_([0-9]{8}_[0-9]{6}_[0-9]{6})_'), ''),"
	" quote_ident(rolname), nspowner, rolsuper, pg_has_role(nspowner, 'USAGE'),"
	" NOT rolsuper AND rolname <> session_user, coalesce(held.count, 0),"
	" CASE WHEN description IS NULL THEN 'is missing'"
	" WHEN description ~ '^pg_fastdrop trash, format ([2-9]|1[0-9])'"
	" THEN 'is in a format that only a later release of this program reads'"
	" WHEN NOT" SQL_RECORD_IS_SOUND "THEN 'has been edited or damaged: its checksum is wrong' END "
	"FROM" SQL_BINS "JOIN pg_roles r ON r.oid = nspowner"
	" LEFT JOIN (SELECT relnamespace, count(*) FROM pg_class"
	"  WHERE relkind IN ('r', 'p', 'f', 'v', 'm') GROUP BY 1) held ON relnamespace = n.oid "
	"WHERE" SQL_TRASH_SCHEMA "ORDER BY 3, nspname";

#define SQL_QUALIFIED(pair) " quote_ident(" pair "[1]) || '.' || quote_ident(" pair "[2]) "

/* clang-format off */
/* The ties of entry "x", in the columns from TIE_KIND on. */
#define SQL_TIES \
	"SELECT 1 AS kind, quote_ident(k.name)," SQL_QUALIFIED("k.on") "," SQL_QUALIFIED("k.refers") \
	", k.columns, k.clauses, quote_literal(k.comment), NULL, NULL::jsonb, k.valid" \
	" FROM jsonb_to_recordset(x.keys) k (name name, \"on\" name[], refers name[], columns text," \
	"  clauses text, comment text, valid bool) " \
	"UNION ALL SELECT 2, quote_ident(p.check), NULL," SQL_QUALIFIED("p.of") \
	", NULL, p.bound, NULL, p.condition, p.triggers, NULL FROM jsonb_to_record(x.partition)" \
	" p (of name[], bound text, condition text, \"check\" name, triggers jsonb)" \
	" WHERE x.partition IS NOT NULL " \
	"UNION ALL SELECT 3, quote_ident(u.name), NULL, NULL, NULL," SQL_PUBLICATION_CLAUSES \
	", NULL, NULL, NULL, NULL FROM" SQL_PUBLICATIONS("x.publications")
/* clang-format on */

/* For the bins in $1, a row for each tie, or entry without ties, or bin without entries. */
static const char contents_sql[] =
	"SELECT position - 1, to_char(r.time AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"'),"
	" extract(epoch FROM now() - r.time), r.by, quote_ident(r.schema), r.schema,"
	" r.relations IS NOT NULL OR NULL,"
	" e.key, quote_ident(e.key::name), c.oid, c.relkind, quote_ident(x.restored_to), x.cascade,"
	" tie.* "
	"FROM unnest($1::oid[]) WITH ORDINALITY AS wanted (oid, position)"
	" JOIN pg_description ON (objoid, classoid) = (wanted.oid, 'pg_namespace'::regclass)"
	" CROSS JOIN jsonb_to_record(" SQL_RECORD_JSON "::jsonb)"
	"  r (time timestamptz, by text, schema name, relations jsonb)"
	" LEFT JOIN jsonb_each(r.relations) e ON true"
	" LEFT JOIN jsonb_to_record(e.value) x"
	"  (restored_to name, cascade bool, keys jsonb, partition jsonb, publications jsonb) ON true"
	" LEFT JOIN LATERAL (SELECT oid, relkind FROM pg_class WHERE relname = e.key::name"
	"  AND relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND relnamespace = CASE"
	"  WHEN x.restored_to IS NULL THEN wanted.oid"
	"  ELSE (SELECT oid FROM pg_namespace WHERE nspname = x.restored_to) END OFFSET 0) c ON true"
	" LEFT JOIN LATERAL (" SQL_TIES ") tie ON true "
	"ORDER BY position, e.key COLLATE \"C\", tie.kind";

enum ContentsColumn
{
	BIN_POSITION,
	BIN_TIME,
	BIN_AGE,
	BIN_BY,
	BIN_SCHEMA,
	BIN_BARE_SCHEMA,
	BIN_HAS_RELATIONS,
	ENTRY_BARE_NAME,
	ENTRY_NAME,
	ENTRY_OID,
	ENTRY_RELKIND,
	ENTRY_RESTORED_TO,
	ENTRY_CASCADE,
	TIE_KIND,
	TIE_NAME,
	TIE_TABLE,
	TIE_OTHER,
	TIE_COLUMNS,
	TIE_CLAUSES,
	TIE_COMMENT,
	TIE_CONDITION,
	TIE_TRIGGERS,
	TIE_VALID
};

/* The results are never freed, so their text needs no copy. */
static const char *
field_text(const PGresult *result, int row, int column)
{
	return PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column);
}

static const char *
relation_type(char relkind)
{
	switch (relkind)
	{
		case 'f':
			return "foreign table";
		case 'v':
			return "view";
		case 'm':
			return "materialized view";
		case 'S':
			return "sequence";
		default:
			return "table";
	}
}

static Tie
read_tie(const PGresult *result, int row)
{
	return (Tie){.kind = (TieKind) field_int(result, row, TIE_KIND),
				 .name = field_text(result, row, TIE_NAME),
				 .table = field_text(result, row, TIE_TABLE),
				 .other = field_text(result, row, TIE_OTHER),
				 .columns = field_text(result, row, TIE_COLUMNS),
				 .clauses = field_text(result, row, TIE_CLAUSES),
				 .comment = field_text(result, row, TIE_COMMENT),
				 .condition = field_text(result, row, TIE_CONDITION),
				 .triggers = field_text(result, row, TIE_TRIGGERS),
				 .valid = field_bool(result, row, TIE_VALID)};
}

/* Does a row have all that the format requires? */
static bool
row_is_complete(const PGresult *result, int row)
{
	Tie tie = read_tie(result, row);

	for (int column = BIN_TIME; column <= BIN_HAS_RELATIONS; column++)
		if (PQgetisnull(result, row, column))
			return false;
	if (PQgetisnull(result, row, TIE_KIND))
		return true;
	return tie.clauses != NULL && (tie.name != NULL || tie.kind == TIE_PARTITION) &&
		   (tie.other != NULL || tie.kind == TIE_PUBLICATION) &&
		   (tie.columns != NULL || tie.kind != TIE_KEY);
}

static void
add_entry(Trash *trash, Bin *bin, const PGresult *result, int row)
{
	Entry entry = {.bin = bin,
				   .oid = field_int(result, row, ENTRY_OID),
				   .name = field_text(result, row, ENTRY_NAME),
				   .bare_name = field_text(result, row, ENTRY_BARE_NAME),
				   .restored_to = field_text(result, row, ENTRY_RESTORED_TO),
				   .relkind = PQgetvalue(result, row, ENTRY_RELKIND)[0],
				   .cascade = field_bool(result, row, ENTRY_CASCADE),
				   .first_tie = trash->tie_count,
				   .bytes = -1};

	entry.type = relation_type(entry.relkind);
	entry.old_name = psprintf("%s.%s", bin->schema, entry.name);
	bin->strays -= entry.restored_to == NULL && entry.relkind != 'S';
	GROW_ARRAY(trash->entries, trash->entry_count, trash->entry_capacity);
	trash->entries[trash->entry_count++] = entry;
}

static void
add_row(Trash *trash, Bin *bin, const PGresult *result, int row)
{
	const Entry *last = trash->entry_count > 0 ? &trash->entries[trash->entry_count - 1] : NULL;

	bin->time = field_text(result, row, BIN_TIME);
	bin->age = strtod(PQgetvalue(result, row, BIN_AGE), NULL);
	bin->by = field_text(result, row, BIN_BY);
	bin->schema = field_text(result, row, BIN_SCHEMA);
	bin->bare_schema = field_text(result, row, BIN_BARE_SCHEMA);
	if (PQgetisnull(result, row, ENTRY_OID))
	{
		bin->untidy = true;
		return;
	}
	if (last == NULL || last->bin != bin || last->oid != field_int(result, row, ENTRY_OID))
		add_entry(trash, bin, result, row);
	if (PQgetisnull(result, row, TIE_KIND))
		return;
	GROW_ARRAY(trash->ties, trash->tie_count, trash->tie_capacity);
	trash->ties[trash->tie_count++] = read_tie(result, row);
	trash->entries[trash->entry_count - 1].tie_count++;
}

/* Reads the bins at some positions.  If the server cannot, halves them until it is clear which. */
static void
read_contents(Trash *trash, PGconn *conn, const uint32 *positions, uint32 count)
{
	Vector oids = {0};
	PGresult *result;
	char *literal;

	for (uint32 i = 0; i < count; i++)
		vector_push(&oids, trash->bins[positions[i]].oid);
	literal = vector_literal(&oids);
	result = try_query(conn, contents_sql, PARAMS(literal));
	pg_free(literal);
	vector_free(&oids);

	if (!result_ok(result))
	{
		if (result_has_state(result, SQLSTATE_QUERY_CANCELED) || PQstatus(conn) != CONNECTION_OK)
			require_ok(conn, result);
		run_command(conn, "ROLLBACK TO records");
		if (count == 1)
			trash->bins[positions[0]].damage =
				psprintf("is not valid: %s", result_message(conn, result));
		else
		{
			read_contents(trash, conn, positions, count / 2);
			read_contents(trash, conn, positions + count / 2, count - count / 2);
		}
		PQclear(result);
		return;
	}
	for (int row = 0; row < PQntuples(result); row++)
		if (!row_is_complete(result, row))
			trash->bins[positions[field_int(result, row, BIN_POSITION)]].damage =
				"is not valid: a required key is missing";
	for (int row = 0; row < PQntuples(result); row++)
	{
		Bin *bin = &trash->bins[positions[field_int(result, row, BIN_POSITION)]];

		if (bin->damage == NULL)
			add_row(trash, bin, result, row);
	}
}

/* Fills in bins, entries and ties.  Call in a transaction that keeps one snapshot. */
void
trash_read(Trash *trash, PGconn *conn)
{
	PGresult *result = run_query(conn, bins_sql, NULL);
	Vector sound = {0};

	Assert(PQtransactionStatus(conn) == PQTRANS_INTRANS);
	*trash = (Trash){.bin_count = PQntuples(result)};
	trash->bins = pg_malloc(trash->bin_count * sizeof(Bin));
	for (int row = 0; row < PQntuples(result); row++)
	{
		trash->bins[row] = (Bin){.oid = field_int(result, row, 0),
								 .name = field_text(result, row, 1),
								 .run = field_text(result, row, 2),
								 .author = field_text(result, row, 3),
								 .author_oid = field_int(result, row, 4),
								 .author_is_superuser = field_bool(result, row, 5),
								 .permitted = field_bool(result, row, 6),
								 .confined = field_bool(result, row, 7),
								 .strays = (int) field_int(result, row, 8),
								 .damage = field_text(result, row, 9)};
		if (trash->bins[row].damage == NULL)
			vector_push(&sound, row);
	}
	if (sound.count > 0)
	{
		run_command(conn, "SAVEPOINT records");
		read_contents(trash, conn, sound.values, sound.count);
		run_command(conn, "RELEASE records");
	}
	vector_free(&sound);
}

/* Tells the user that a bin is left alone, and why. */
void
trash_report_damage(const Bin *bin)
{
	pg_log_error("the record in the comment of schema %s %s", printable(bin->name),
				 printable(bin->damage));
	pg_log_error_hint(
		"What the schema holds is left alone. Repair the comment, or move the tables out by hand and drop the schema.");
}
