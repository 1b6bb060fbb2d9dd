/*
 * sql.h
 *		The pieces of SQL that the files of this folder share.
 *
 * None contains a backslash, so each means the same under any standard_conforming_strings.
 */
#ifndef TRASH_SQL_H
#define TRASH_SQL_H

#include "choose/leftover.h"

/* The comment of a bin, from its JSON and back.  README.md has the format. */
#define SQL_RECORD(json)                                                                           \
	" ('pg_fastdrop trash, format 1, checksum ' ||" SQL_DIGEST(json) "|| ': ' || " json ") "
#define SQL_RECORD_JSON " substr(description, strpos(description, '{')) "
#define SQL_RECORD_IS_SOUND " description =" SQL_RECORD(SQL_RECORD_JSON)

/* Schemas "n", with their comments. */
#define SQL_BINS                                                                                   \
	" pg_namespace n LEFT JOIN pg_description ON (objoid, classoid) = (n.oid, n.tableoid) "

/*
 * PL/pgSQL that reads the record of "bin" into "contents", which is null unless it is sound,
 * and keeps other runs from rewriting it.  A schema has no lock that SQL can ask for.
 */
#define SQL_LOCK_RECORD                                                                            \
	" PERFORM pg_advisory_xact_lock('pg_namespace'::regclass::int, bin::int);"                     \
	" SELECT" SQL_RECORD_JSON "::jsonb, n.nspname INTO contents, bin_name FROM" SQL_BINS           \
	" WHERE n.oid = bin AND" SQL_TRASH_SCHEMA "AND" SQL_RECORD_IS_SOUND ";"

#define SQL_WRITE_RECORD(name, json)                                                               \
	" format('COMMENT ON SCHEMA %I IS %L;', " name "," SQL_RECORD(json "::text") ") "

/* PL/pgSQL that runs DDL as run/action.h asks. */
#define SQL_EXECUTE(script)                                                                        \
	" EXECUTE 'SET LOCAL search_path TO DEFAULT;' || " script " || 'SET LOCAL search_path = ''''';"

/* The OID of the relation with a schema and a name.  Unlike regclass, this needs no rights. */
#define SQL_RELATION_IN(schema, relation)                                                          \
	" (SELECT oid FROM pg_class WHERE relname = (" relation ")::name AND relnamespace ="           \
	" (SELECT oid FROM pg_namespace WHERE nspname = (" schema ")::name)) "

/* The same for a quoted and qualified name. */
#define SQL_RELATION_NAMED(name)                                                                   \
	SQL_RELATION_IN("(parse_ident(" name "))[1]", "(parse_ident(" name "))[2]")

/* The relation that the dependent of pg_depend row "d" is, or is a part of; or null. */
#define SQL_DEPENDENT_RELATION                                                                      \
	" CASE d.classid WHEN 'pg_class'::regclass THEN d.objid"                                        \
	" WHEN 'pg_constraint'::regclass THEN (SELECT conrelid FROM pg_constraint WHERE oid = d.objid)" \
	" WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid FROM pg_attrdef WHERE oid = d.objid)"        \
	" WHEN 'pg_rewrite'::regclass THEN (SELECT ev_class FROM pg_rewrite WHERE oid = d.objid)"       \
	" WHEN 'pg_trigger'::regclass THEN (SELECT tgrelid FROM pg_trigger WHERE oid = d.objid)"        \
	" WHEN 'pg_policy'::regclass THEN (SELECT polrelid FROM pg_policy WHERE oid = d.objid)"         \
	" WHEN 'pg_statistic_ext'::regclass THEN"                                                       \
	"  (SELECT stxrelid FROM pg_statistic_ext WHERE oid = d.objid) END "

/* A table and all the partitions below it, as rows of one column, "relid". */
#define SQL_FAMILY(table)                                                                          \
	" (SELECT " table " AS relid UNION SELECT relid::oid FROM pg_partition_tree(" table ")) "

/* Splits the definition of foreign key "k" around the table that it refers to. */
#define SQL_KEY_PARTS                                                                              \
	" regexp_match(regexp_replace(pg_get_constraintdef(k.oid), ' NOT VALID$', ''),"                \
	" '^FOREIGN KEY ([(](?:\"[^\"]*\"|[^\")])*[)]) REFERENCES (?:\"[^\"]*\"|[^\"(])*([(].*)$') "

/* Foreign key "k" is not one of the copies that a key has for the partitions that it refers to. */
#define SQL_KEY_IS_WHOLE                                                                           \
	" k.conrelid IS DISTINCT FROM (SELECT conrelid FROM pg_constraint WHERE oid = k.conparentid) "

/* A record's list of publications as rows "u", and what follows the table's name for one. */
#define SQL_PUBLICATIONS(list)                                                                     \
	" jsonb_to_recordset(" list ") u (name name, columns name[], filter text) "
#define SQL_PUBLICATION_CLAUSES                                                                    \
	" concat((SELECT '(' || string_agg(quote_ident(a), ', ') || ')' FROM unnest(u.columns) a),"    \
	" ' WHERE (' || u.filter || ')') "

/* Row "pr" of pg_publication_rel publishes its table.  From 19 on, a row may except it instead. */
#define SQL_PUBLISHES " to_jsonb(pr) -> 'prexcept' IS DISTINCT FROM 'true' "

#endif /* TRASH_SQL_H */
