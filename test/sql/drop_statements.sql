-- Every statement that removes a permanent or unlogged relation's files goes
-- through the drop path, however its transaction ends, and removes no others.
SET fastdrop.defer_threshold = -1;
SET client_min_messages = warning;
CREATE SCHEMA drops;
SET search_path = drops;

-- The counters since the last call, the files that should be gone or empty but
-- are not, and the relations that have lost their file.
CREATE FUNCTION outcome() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    folder text := 'base/' || (SELECT oid FROM pg_database WHERE datname = current_database());
    result text;
BEGIN
    WITH live AS MATERIALIZED (
        SELECT pg_relation_filenode(oid)::text AS number FROM pg_class
        WHERE NOT relisshared AND reltablespace = 0 AND relpersistence <> 't'),
    files AS MATERIALIZED (
        SELECT name, substring(name FROM '^\d+') AS number FROM pg_ls_dir(folder) name)
    SELECT format('%s relations in %s calls', relations, by_lookup + by_pass) || concat(
        ', fallback: ' || last_fallback_reason,
        ', stray files: ' || (
            SELECT string_agg(name, ' ') FROM files
            WHERE number NOT IN (SELECT number FROM live WHERE number IS NOT NULL)
              AND (name <> number OR (pg_stat_file(folder || '/' || name, true)).size > 0)),
        ', lost files: ' || (
            SELECT string_agg(number, ' ') FROM live
            WHERE number NOT IN (SELECT name FROM files)))
    INTO result FROM fastdrop.stats WHERE path = 'drop';
    PERFORM fastdrop.reset_stats();
    RETURN result;
END $$;
SELECT fastdrop.reset_stats();
\pset format unaligned
\pset tuples_only on

-- A table of four relations, with all three forks
CREATE TABLE t (id int PRIMARY KEY, body text);
INSERT INTO t SELECT g, g FROM generate_series(1, 1000) g;
VACUUM t;
SELECT outcome();

-- Indexes
CREATE INDEX t_body ON t (body);
DROP INDEX t_body;
SELECT outcome();
CREATE INDEX t_body ON t (body);
DROP INDEX CONCURRENTLY t_body;
SELECT outcome();
REINDEX INDEX t_pkey;
SELECT outcome();
REINDEX TABLE CONCURRENTLY t;
SELECT outcome();

-- Rewrites
CLUSTER t USING t_pkey;
SELECT outcome();
VACUUM FULL t;
SELECT outcome();
ALTER TABLE t ALTER id TYPE bigint;
SELECT outcome();
ALTER TABLE t SET UNLOGGED;
SELECT outcome();
ALTER TABLE t SET LOGGED;
SELECT outcome();
SELECT count(*), sum(id) FROM t;

-- A change of type that keeps the index's file, though it drops the index
CREATE TABLE kept (name varchar(10) PRIMARY KEY);
INSERT INTO kept VALUES ('a');
ALTER TABLE kept ALTER name TYPE varchar(20);
BEGIN;
ALTER TABLE kept ALTER name TYPE varchar(30);
ROLLBACK;
SELECT outcome();
INSERT INTO kept VALUES ('a');
DROP TABLE kept;
SELECT outcome();

-- A mapped catalog, whose new files are kept from before the commit
VACUUM FULL pg_type;
SELECT outcome();

-- Materialized views, sequences, partitions and schemas
CREATE MATERIALIZED VIEW m AS SELECT id FROM t;
SELECT fastdrop.reset_stats();
REFRESH MATERIALIZED VIEW m;
SELECT outcome();
DROP MATERIALIZED VIEW m;
SELECT outcome();
CREATE SEQUENCE s;
ALTER SEQUENCE s RESTART 5;
SELECT nextval('s'), outcome();
DROP SEQUENCE s;
SELECT outcome();
CREATE TABLE parted (n int PRIMARY KEY) PARTITION BY LIST (n);
CREATE TABLE part1 PARTITION OF parted FOR VALUES IN (1);
CREATE TABLE part2 PARTITION OF parted FOR VALUES IN (2);
INSERT INTO parted VALUES (1), (2);
DROP TABLE part1;
SELECT n, outcome() FROM parted;
DROP TABLE parted;
SELECT outcome();
CREATE SCHEMA doomed CREATE TABLE a (n int) CREATE TABLE b (n serial);
DROP SCHEMA doomed CASCADE;
SELECT outcome();

-- An unlogged table has an init fork too
CREATE UNLOGGED TABLE u AS SELECT 1 AS n;
DROP TABLE u;
SELECT outcome();

-- Aborts remove the new files and keep the old
BEGIN;
TRUNCATE t;
INSERT INTO t VALUES (1);
ROLLBACK;
SELECT count(*), outcome() FROM t;
CREATE TABLE failed AS SELECT 1 / (1000 - g) AS n FROM generate_series(1, 1000) g;
SELECT outcome();
CREATE TABLE late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
BEGIN;
CREATE TABLE fresh AS SELECT 1 AS n;
DROP TABLE t;
INSERT INTO late VALUES (1), (1);
COMMIT;
SELECT count(*), outcome() FROM t;

-- Created and dropped in one transaction, it goes either way, and once
BEGIN;
CREATE TABLE fresh AS SELECT 1 AS n;
DROP TABLE fresh;
COMMIT;
SELECT outcome();
BEGIN;
CREATE TABLE fresh AS SELECT 1 AS n;
DROP TABLE fresh;
ROLLBACK;
SELECT outcome();

-- A subtransaction's abort removes its own files and its children's, at once.
-- The outer level's are still removed when their turn comes.
BEGIN;
CREATE TABLE outermost AS SELECT 1 AS n;
SAVEPOINT a;
CREATE TABLE middle AS SELECT 1 AS n;
DROP TABLE t, outermost;
SAVEPOINT b;
CREATE TABLE innermost AS SELECT 1 AS n;
RELEASE b;
ROLLBACK TO a;
SELECT count(*), outcome() FROM t, outermost;
ROLLBACK;
SELECT outcome();
BEGIN;
DROP TABLE late;
SAVEPOINT a;
CREATE TABLE fresh AS SELECT 1 AS n;
ROLLBACK TO a;
COMMIT;
SELECT outcome();

-- Exception blocks, nested more deeply than the path keeps track of
CREATE FUNCTION nest(depth int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF depth > 0 THEN
        PERFORM nest(depth - 1);
    END IF;
    CREATE TABLE fresh AS SELECT 1 AS n;
    RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
END $$;
SELECT nest(69);
SELECT outcome();

-- Transaction control in a procedure
DO $$
BEGIN
    CREATE TABLE fresh AS SELECT 1 AS n;
    ROLLBACK;
    CREATE TABLE fresh AS SELECT 1 AS n;
    COMMIT;
    DROP TABLE fresh;
END $$;
SELECT outcome();

-- The server releases resources in a live transaction too: after a statement, a
-- subtransaction's commit, and a cursor that failed.  No file may go then.
BEGIN;
CREATE TABLE fresh AS SELECT 1 AS n;
DECLARE failing CURSOR FOR SELECT 1 / (g - 1) FROM generate_series(1, 1) g;
SAVEPOINT a;
FETCH failing;
ROLLBACK TO a;
CLOSE failing;
DROP TABLE t;
SELECT 1;
RELEASE a;
SELECT n FROM fresh;
SELECT relations, fallbacks FROM fastdrop.stats WHERE path = 'drop';
ROLLBACK;
SELECT count(*), outcome() FROM t;

-- Beside a temporary table, whose file is not this path's to remove or forget
CREATE TEMP TABLE scratch AS SELECT 1 AS n;
CREATE TABLE fresh AS SELECT 1 AS n;
SELECT pg_relation_filepath('scratch') AS scratch_file \gset
SET fastdrop.disabled_paths = temp;
DROP TABLE scratch, fresh;
RESET fastdrop.disabled_paths;
SELECT pg_stat_file(:'scratch_file', true) IS NULL, outcome();

TRUNCATE t;
SELECT count(*), outcome() FROM t;
DROP TABLE t;
SELECT outcome();

DROP SCHEMA drops CASCADE;
