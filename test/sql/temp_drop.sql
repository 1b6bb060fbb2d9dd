-- Temporary files that go at commit, and those that must not.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/lib/took.psql

SET temp_buffers = '256MB';
CREATE PROCEDURE checks.make(name text, action text DEFAULT 'PRESERVE ROWS') LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TEMP TABLE %I (id int PRIMARY KEY, label varchar(10) UNIQUE, body text)
                    ON COMMIT %s', name, action);
    EXECUTE format('INSERT INTO %I VALUES (1, 1, checks.wide()), (2, 2, NULL)', name);
END $$;

-- Look at the disk, since a wrongly removed file can stay open and cached.
CREATE VIEW checks.lost AS
SELECT relname FROM pg_class
WHERE relpersistence = 't' AND relfilenode <> 0
  AND pg_stat_file(pg_relation_filepath(oid), true) IS NULL;
\set files 'SELECT ''orphan'', name FROM checks.orphans UNION ALL SELECT ''lost'', relname FROM checks.lost'

-- DROP of a table, an index and a sequence.
CALL checks.make('t');
CREATE INDEX extra ON t (label, id);
CREATE TEMP SEQUENCE counter;
CREATE TEMP VIEW fileless AS SELECT 1;
DROP INDEX extra;
:temp;
DROP SEQUENCE counter;
:temp;
DROP VIEW fileless;
:temp;
DROP TABLE t;
:temp;

-- ON COMMIT DROP, also at a commit inside a DO block.
CALL checks.make('t', 'DROP');
:temp;
DO $$ BEGIN CALL checks.make('t', 'DROP'); COMMIT; CALL checks.make('t', 'DROP'); END $$;
:temp;

-- TRUNCATE to new files; in place it dooms nothing, and a name may come twice.
CALL checks.make('t');
TRUNCATE t, t;
:temp;
INSERT INTO t VALUES (1);
BEGIN;
TRUNCATE t;
TRUNCATE t RESTART IDENTITY;
INSERT INTO t VALUES (3);
COMMIT;
:temp;
SELECT checks.rows_in('t');
CALL checks.make('u');
TRUNCATE t, u, t;
SELECT by_lookup + by_pass, fallbacks, fastdrop.reset_stats() FROM fastdrop.stats WHERE path = 'temp';
:files;

-- DISCARD TEMP.
DISCARD TEMP;
SELECT relations, fallbacks, fastdrop.reset_stats() FROM fastdrop.stats WHERE path = 'temp';
:files;

-- Whatever is rolled back keeps its files at the next commit.
CALL checks.make('t');
CALL checks.make('u');
BEGIN;
DROP TABLE t;
TRUNCATE u;
ROLLBACK;
BEGIN;
SAVEPOINT a;
SAVEPOINT b;
DROP TABLE t;
RELEASE b;
TRUNCATE u;
ROLLBACK TO a;
CREATE TEMP TABLE other ();
COMMIT;
:temp;
BEGIN;
SAVEPOINT a;
DROP TABLE other;
RELEASE a;
SAVEPOINT b;
DROP TABLE t;
ROLLBACK TO b;
COMMIT;
:temp;

-- A statement that fails after it has named or replaced the files.
CREATE FUNCTION checks.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused'; END $$;
CREATE TRIGGER refuse AFTER TRUNCATE ON u EXECUTE FUNCTION checks.refuse();
DO $$
BEGIN
    BEGIN TRUNCATE t, u; EXCEPTION WHEN raise_exception THEN END;
    BEGIN TRUNCATE t, missing; EXCEPTION WHEN undefined_table THEN END;
    DROP TRIGGER refuse ON u;
END $$;
:temp;
SELECT checks.rows_in('t'), checks.rows_in('u');
:files;

-- A TRUNCATE that is refused has not touched the table, so the transaction can be prepared.
CREATE ROLE regress_temp_drop;
BEGIN;
SAVEPOINT s;
SET LOCAL ROLE regress_temp_drop;
TRUNCATE t;
ROLLBACK TO s;
PREPARE TRANSACTION 'temp_drop';
COMMIT PREPARED 'temp_drop';
DROP ROLE regress_temp_drop;

-- ALTER TYPE drops an index and gives its file to a new one.
SELECT pg_relation_filenode('t_label_key') AS before \gset
ALTER TABLE t ALTER label TYPE varchar(20);
DO $$ BEGIN ALTER TABLE t ALTER label TYPE varchar(30); END $$;
BEGIN;
ALTER TABLE t ALTER label TYPE varchar(40);
ROLLBACK;
SELECT pg_relation_filenode('t_label_key') = :before AS reused;
:temp;
:files;
INSERT INTO t VALUES (3, 1);

-- Dropping a column drops no table, and a rewrite swaps files with a table that it drops.
ALTER TABLE t DROP COLUMN label;
CREATE DOMAIN checks.doomed AS int;
ALTER TABLE t ADD extra checks.doomed;
DROP DOMAIN checks.doomed CASCADE;
ALTER TABLE t ALTER id TYPE bigint;
CLUSTER t USING t_pkey;
VACUUM FULL t;
REINDEX TABLE t;
:temp;
SELECT checks.rows_in('t'), body = checks.wide() FROM t WHERE id = 1;
BEGIN;
CLUSTER t;
DROP TABLE t;
COMMIT;
:temp;
:files;

-- Together with permanent files.
CREATE TABLE permanent (id int);
DROP TABLE permanent, u;
SELECT path, relations, fallbacks FROM fastdrop.stats WHERE path IN ('drop', 'temp');

-- What counts is the setting at commit.
CALL checks.make('t');
CALL checks.make('u');
SELECT fastdrop.reset_stats();
BEGIN;
DROP TABLE t;
SET LOCAL fastdrop.disabled_paths = 'temp';
COMMIT;
:temp;
BEGIN;
SET LOCAL fastdrop.enabled = off;
DROP TABLE u;
SET LOCAL fastdrop.enabled = on;
COMMIT;
:temp;
:files;

-- The end of a session.
CALL checks.make('t');
\connect
CALL checks.wait_until_alone();
:temp;
:files;

-- Before a temporary page is first used there is no pool, and its size can still be set.
CREATE TEMP TABLE t (id int);
DROP TABLE t;
:temp;
SET temp_buffers = 400;

-- A small pool is read in one pass.
CREATE TEMP TABLE t AS SELECT 1 AS id;
DROP TABLE t;
:temp;

-- Walking the server's list of pending files would cost more than its pass.
DO $$
BEGIN
    FOR i IN 1..50 LOOP
        CREATE TEMP TABLE t (id int);
        DROP TABLE t;
    END LOOP;
END $$;
:temp;
:files;

:finish;
