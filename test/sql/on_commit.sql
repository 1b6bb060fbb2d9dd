-- ON COMMIT DELETE ROWS: clean tables are skipped, and no row outlives its commit.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/lib/took.psql

SET temp_buffers = '256MB';
CREATE TABLE checks.plain ();

-- Each way to declare the action.
BEGIN;
CREATE TEMP TABLE a (id int PRIMARY KEY, body text) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE b ON COMMIT DELETE ROWS AS SELECT 1 AS id;
DO $$ BEGIN EXECUTE 'EXPLAIN ANALYZE CREATE TEMP TABLE c ON COMMIT DELETE ROWS AS SELECT 1'; END $$;
PREPARE one AS SELECT 1;
CREATE TEMP TABLE d ON COMMIT DELETE ROWS AS EXECUTE one;
CREATE TEMP TABLE kept AS SELECT 1 AS id;
CREATE TEMP TABLE IF NOT EXISTS kept (id int) ON COMMIT DELETE ROWS;
INSERT INTO a VALUES (1, checks.wide());
COMMIT;
:temp;
TABLE b UNION ALL TABLE c UNION ALL TABLE d UNION ALL SELECT id FROM a;
:temp;
TABLE kept;
DROP TABLE c, d;
:temp;

-- A commit that touches nothing temporary does nothing, and one that does skips the rest.
SELECT 1;
:temp;
BEGIN;
INSERT INTO b VALUES (1);
COMMIT;
:temp;

-- Rows that were rolled back are cleared by the next commit.
BEGIN;
INSERT INTO a VALUES (1);
ROLLBACK;
TABLE kept;
:temp;
SELECT pg_relation_size('a');

-- A row that proves too big leaves only its TOAST data.
CREATE TEMP TABLE big (body text, plain text) ON COMMIT DELETE ROWS;
ALTER TABLE big ALTER plain SET STORAGE plain;
SELECT reltoastrelid AS toast, fastdrop.reset_stats() FROM pg_class WHERE oid = 'big'::regclass \gset
\set VERBOSITY sqlstate
INSERT INTO big VALUES (checks.wide(), repeat('x', 40000));
\set VERBOSITY default
SELECT pg_relation_size('big'), pg_relation_size(:toast) > 0;
:temp;
SELECT pg_relation_size(:toast);
DROP TABLE big;

-- The action follows a table through renaming, rewrites and new files.
ALTER TABLE b RENAME TO renamed;
CREATE TEMP TABLE b AS SELECT 2 AS id;
BEGIN;
INSERT INTO renamed VALUES (1);
ALTER TABLE renamed ALTER id TYPE bigint;
TRUNCATE a;
INSERT INTO a VALUES (1);
COMMIT;
SELECT checks.rows_in('a');
TABLE renamed UNION ALL TABLE b;
DROP TABLE renamed, b;

-- A drop that is rolled back, and a creation that is.
BEGIN;
DROP TABLE a;
ROLLBACK;
BEGIN;
CREATE TEMP TABLE gone (id int) ON COMMIT DELETE ROWS;
ROLLBACK;
BEGIN;
SAVEPOINT s;
SAVEPOINT t;
DROP TABLE a;
CREATE TEMP TABLE gone (id int) ON COMMIT DELETE ROWS;
RELEASE t;
ROLLBACK TO s;
INSERT INTO a VALUES (1);
SELECT fastdrop.reset_stats();
COMMIT;
:temp;
SELECT checks.rows_in('a');

-- Deferred triggers and held cursors see the rows, and what a trigger writes goes too.
CREATE FUNCTION checks.late() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO a VALUES (2);
    RAISE NOTICE 'the trigger sees %', checks.rows_in('a');
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON kept INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION checks.late();
BEGIN;
INSERT INTO a VALUES (1);
UPDATE kept SET id = 1;
DECLARE held CURSOR WITH HOLD FOR SELECT id FROM a;
COMMIT;
FETCH ALL held;
CLOSE held;
SELECT checks.rows_in('a');

-- A commit inside a procedure, and one of a read-only transaction.
DO $$ BEGIN INSERT INTO a VALUES (1); COMMIT; RAISE NOTICE '%', checks.rows_in('a'); END $$;
BEGIN READ ONLY;
INSERT INTO a VALUES (1);
COMMIT;
SELECT checks.rows_in('a');

-- The foreign key error is raised even if every table is empty and clean.
BEGIN;
CREATE TEMP TABLE source (id int REFERENCES a);
COMMIT;
BEGIN;
CREATE TEMP TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE source (id int REFERENCES parted);
COMMIT;
BEGIN;
CREATE TEMP TABLE source (id int REFERENCES a) ON COMMIT DELETE ROWS;
INSERT INTO a VALUES (1);
INSERT INTO source VALUES (1);
COMMIT;
SELECT checks.rows_in('a'), count(*) FROM source;
DROP TABLE source;

-- A partition has an action of its own.
BEGIN;
CREATE TEMP TABLE parted (id int) PARTITION BY LIST (id) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE part1 PARTITION OF parted FOR VALUES IN (1) ON COMMIT DELETE ROWS;
CREATE TEMP TABLE part2 PARTITION OF parted FOR VALUES IN (2);
CREATE TEMP TABLE part3 PARTITION OF parted FOR VALUES IN (3) ON COMMIT DROP;
INSERT INTO parted VALUES (1), (2), (3);
COMMIT;
TABLE parted;
DROP TABLE parted;

-- A transaction that touched a temporary table cannot be prepared, clean or not.
BEGIN;
TABLE a;
PREPARE TRANSACTION 'on_commit';
BEGIN;
INSERT INTO a VALUES (1);
PREPARE TRANSACTION 'on_commit';
SELECT count(*) FROM pg_prepared_xacts WHERE gid = 'on_commit';

-- While there is a table whose statement we did not see, the server does the work.
PREPARE hidden AS SELECT 1 AS id INTO TEMP unseen;
DO $$ BEGIN EXECUTE 'EXPLAIN ANALYZE EXECUTE hidden'; END $$;
SELECT fastdrop.reset_stats();
INSERT INTO a VALUES (1);
:temp;
SELECT checks.rows_in('a'), id FROM unseen;
SELECT fastdrop.reset_stats();
DROP TABLE unseen;
:temp;

-- Under EXPLAIN the table that is made is the prepared statement's, which keeps its rows.
DO $$ BEGIN EXECUTE 'EXPLAIN ANALYZE CREATE TEMP TABLE unseen ON COMMIT DELETE ROWS AS EXECUTE hidden'; END $$;
INSERT INTO unseen VALUES (2);
TABLE unseen;
DROP TABLE unseen;
SELECT fastdrop.reset_stats();

-- Tables created and filled while the path is off are known when it comes on.
BEGIN;
SET LOCAL fastdrop.enabled = off;
CREATE TEMP TABLE quiet ON COMMIT DELETE ROWS AS SELECT 1 AS id;
INSERT INTO a VALUES (1);
SET LOCAL fastdrop.enabled = on;
COMMIT;
:temp;
BEGIN;
INSERT INTO quiet VALUES (1);
SET LOCAL fastdrop.disabled_paths = 'temp';
COMMIT;
:temp;
SELECT checks.rows_in('a'), count(*) FROM quiet;

-- VACUUM empties a heap and leaves its index large, so the table is not clean.
BEGIN;
INSERT INTO a SELECT generate_series(1, 2000);
ROLLBACK;
VACUUM a;
SELECT pg_relation_size('a'), pg_relation_size('a_pkey') / current_setting('block_size')::int;

-- Neither ANALYZE nor a VACUUM of another table makes clean tables unclean.
TABLE kept;
SELECT fastdrop.reset_stats();
BEGIN;
INSERT INTO quiet VALUES (1);
ANALYZE quiet;
COMMIT;
:temp;
VACUUM checks.plain;
TABLE kept;
:temp;

-- A rollback brings back the empty file of a heap that had moved, but not of its indexes.
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_on_commit LOCATION '';
BEGIN;
SAVEPOINT s;
ALTER TABLE a SET TABLESPACE regress_on_commit;
INSERT INTO a VALUES (1), (2);
ROLLBACK TO s;
COMMIT;
BEGIN;
INSERT INTO a VALUES (7);
SET LOCAL enable_seqscan = off;
SELECT id FROM a WHERE id = 1;
INSERT INTO a VALUES (1);
COMMIT;
BEGIN;
ALTER TABLE a SET TABLESPACE regress_on_commit;
INSERT INTO a VALUES (1), (2);
ROLLBACK;
TABLE kept;
SELECT pg_relation_size('a_pkey') / current_setting('block_size')::int;
DROP TABLESPACE regress_on_commit;

-- A rebuild sizes a hash index by the table's statistics, and takes up an index's options.
CREATE TEMP TABLE hashed (id int) ON COMMIT DELETE ROWS;
CREATE INDEX hashed_id ON hashed USING hash (id) WITH (fillfactor = 100);
SELECT pg_relation_size('hashed_id') AS at_first \gset
ALTER INDEX hashed_id SET (fillfactor = 10);
SELECT pg_relation_size('hashed_id') > :at_first AS grew;
ANALYZE hashed;
SELECT pg_relation_size('hashed_id') <= :at_first AS shrank;

-- Its guess also follows the columns, whose changes need not touch the table's own row.
CREATE TEMP TABLE narrowed (id int, wide char(500)) ON COMMIT DELETE ROWS;
CREATE INDEX narrowed_id ON narrowed USING hash (id) WITH (fillfactor = 10);
SELECT pg_relation_size('narrowed_id') AS at_first \gset
ALTER TABLE narrowed DROP wide;
SELECT pg_relation_size('narrowed_id') > :at_first AS grew;
DROP TABLE narrowed;

-- A child hears only of its column when its index is made anew on the old file.
CREATE TEMP TABLE child (PRIMARY KEY (id)) INHERITS (hashed) ON COMMIT DELETE ROWS;
ANALYZE child;
ALTER TABLE hashed ALTER id TYPE int;
SELECT relpages FROM pg_class WHERE oid = 'child_pkey'::regclass;
DROP TABLE child, hashed;

-- A table that is skipped has its statements parsed and planned again all the same.
SET datestyle = 'ISO, MDY';
PREPARE days AS SELECT '01/02/2020'::date - date '2020-01-01', count(*) FROM a;
EXECUTE days;
SET datestyle = 'ISO, DMY';
SELECT fastdrop.reset_stats() FROM kept;
EXECUTE days;
SELECT relations, skipped > 0 FROM fastdrop.stats WHERE path = 'temp';

-- But not once it has lost its last index.
CREATE TEMP TABLE unindexed (id int PRIMARY KEY) ON COMMIT DELETE ROWS;
ALTER TABLE unindexed DROP CONSTRAINT unindexed_pkey;
PREPARE same_days AS SELECT '01/02/2020'::date - date '2020-01-01', count(*) FROM unindexed;
EXECUTE same_days;
SET datestyle = 'ISO, MDY';
EXECUTE same_days;
DROP TABLE unindexed;
RESET datestyle;

-- An index expression writes a row while TRUNCATE has yet to replace the next index.
CREATE TEMP TABLE midway (id int) ON COMMIT DELETE ROWS;
CREATE FUNCTION checks.intrude() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('checks.intrude', true) = 'on' THEN
        SET LOCAL checks.intrude = off;
        INSERT INTO midway VALUES (1);
    END IF;
    RETURN 0;
END $$;
CREATE FUNCTION checks.zero() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN checks.intrude(); END';
CREATE INDEX ON midway ((id + checks.zero()));
CREATE INDEX midway_id ON midway (id);
BEGIN;
SET LOCAL checks.intrude = on;
TRUNCATE midway;
ROLLBACK;
TABLE midway;
SELECT pg_relation_size('midway_id') / current_setting('block_size')::int;

DISCARD TEMP;
TABLE checks.orphans;

:finish;
