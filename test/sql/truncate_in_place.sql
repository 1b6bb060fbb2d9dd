-- TRUNCATE of tables whose files are new in the current subtransaction.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/lib/took.psql

SET temp_buffers = '256MB';

-- Until near the end, files are cut whether or not they hold anything.
SET fastdrop.disabled_paths = 'empty';

-- The heap, its key, TOAST and its index, for each persistence.
BEGIN;
CREATE TABLE logged (id int PRIMARY KEY, body text);
CREATE UNLOGGED TABLE unlogged (LIKE logged INCLUDING ALL);
CREATE TEMP TABLE private (LIKE logged INCLUDING ALL);
INSERT INTO logged SELECT i, checks.wide() FROM generate_series(1, 5) i;
INSERT INTO unlogged TABLE logged;
INSERT INTO private TABLE logged;
TRUNCATE logged, unlogged, private, logged;
:truncate;
SELECT relname, relfilenode = oid, pg_relation_size(oid), pg_relation_size(reltoastrelid)
FROM pg_class WHERE relname IN ('logged', 'unlogged', 'private') ORDER BY 1;
INSERT INTO logged VALUES (1, checks.wide());
INSERT INTO unlogged TABLE logged;
INSERT INTO private TABLE logged;
COMMIT;
SELECT checks.rows_in(t) FROM unnest('{logged,unlogged,private}'::regclass[]) t;
SELECT body = checks.wide() FROM (TABLE logged UNION ALL TABLE unlogged UNION ALL TABLE private) t;
SELECT pg_relation_size('unlogged_pkey', 'init') > 0 AS init_fork_kept;

-- The first TRUNCATE of an old table makes new files, and the second reuses them.
BEGIN;
TRUNCATE logged;
:truncate;
INSERT INTO logged VALUES (2), (3);
TRUNCATE logged;
:truncate;
ROLLBACK;
SELECT checks.rows_in('logged');

-- Files from an outer level must survive a rollback; those of a released one are ours.
BEGIN;
CREATE TABLE nested (id int PRIMARY KEY);
INSERT INTO nested VALUES (1), (2);
SAVEPOINT a;
TRUNCATE nested;
:truncate;
INSERT INTO nested VALUES (3);
TRUNCATE nested;
:truncate;
ROLLBACK TO a;
SELECT checks.rows_in('nested');
TRUNCATE nested;
INSERT INTO nested VALUES (4);
RELEASE a;
TRUNCATE nested;
:truncate;
SELECT checks.rows_in('nested');
ROLLBACK;

-- So must the file that an outer level's TRUNCATE gave to an older table.
CREATE TABLE renewed (id int PRIMARY KEY);
BEGIN;
TRUNCATE renewed;
INSERT INTO renewed VALUES (1), (2);
SAVEPOINT a;
TRUNCATE renewed;
ROLLBACK TO a;
COMMIT;
SELECT checks.rows_in('renewed');
DROP TABLE renewed;

-- PL/pgSQL, with a cached plan.  An exception block is a subtransaction.
DO $$
BEGIN
    CREATE TABLE staging (id int PRIMARY KEY);
    FOR round IN 1..10 LOOP
        TRUNCATE staging;
        INSERT INTO staging SELECT generate_series(1, round);
    END LOOP;
    BEGIN
        TRUNCATE staging;
        RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN
    END;
END $$;
:truncate;
SELECT checks.rows_in('staging');

-- A heap that is large against the pool takes a pass.
BEGIN;
CREATE TABLE large (id int PRIMARY KEY, pad char(900)) WITH (fillfactor = 10);
INSERT INTO large SELECT i, ''
FROM pg_settings, generate_series(1, setting::int / 15) i WHERE name = 'shared_buffers';
TRUNCATE large;
:truncate;
INSERT INTO large VALUES (1);
SELECT checks.rows_in('large');
ROLLBACK;

-- Every kind of index is rebuilt, and no expression is evaluated for it.
BEGIN;
CREATE FUNCTION checks.noisy(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN RAISE NOTICE 'called with %', $1; RETURN $1; END $$;
CREATE TABLE indexed (id int, tags int[], spot point);
CREATE INDEX ON indexed USING hash (id);
CREATE INDEX ON indexed USING brin (id);
CREATE INDEX ON indexed USING gin (tags);
CREATE INDEX ON indexed USING gist (spot);
CREATE INDEX ON indexed USING spgist (spot);
INSERT INTO indexed SELECT i, ARRAY[i], point(i, i) FROM generate_series(1, 500) i;
TRUNCATE indexed;
INSERT INTO indexed VALUES (7, '{7}', '(7,7)');
SET LOCAL enable_seqscan = off;
SELECT id FROM indexed WHERE id = 7 UNION ALL SELECT id FROM indexed WHERE id < 99
UNION ALL SELECT id FROM indexed WHERE tags && '{7,8}'
UNION ALL SELECT id FROM indexed WHERE spot <@ box '(0,0),(99,99)';
CREATE TABLE computed (id int);
CREATE INDEX ON computed ((id + checks.noisy(1)));
TRUNCATE computed;
:truncate;
ROLLBACK;

-- Partitions, children and ONLY.
BEGIN;
CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF parted DEFAULT PARTITION BY HASH (id);
CREATE TABLE leaf PARTITION OF high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO parted VALUES (1), (11);
TRUNCATE parted;
:truncate;
SELECT count(*) FROM parted;
CREATE TABLE parent (id int);
CREATE TABLE child () INHERITS (parent);
INSERT INTO parent VALUES (1);
INSERT INTO child VALUES (2);
TRUNCATE ONLY parent;
TABLE parent;
-- The server does not expand a table that it has met before.
TRUNCATE ONLY parent, parent;
TABLE parent;
TRUNCATE parent;
TABLE parent;
:truncate;
ROLLBACK;

-- Both ends of a foreign key, a key to itself, and a referencing table alone.
BEGIN;
CREATE TABLE target (id int PRIMARY KEY, boss int REFERENCES target);
CREATE TABLE source (id int REFERENCES target);
INSERT INTO target VALUES (1, 1);
INSERT INTO source VALUES (1);
TRUNCATE source;
TRUNCATE target, source CASCADE;
:truncate;
SELECT checks.rows_in('target');
ROLLBACK;

-- A rewrite makes every file new.
BEGIN;
ALTER TABLE logged ALTER id TYPE bigint;
TRUNCATE logged;
:truncate;
ROLLBACK;
SELECT checks.rows_in('logged'), body = checks.wide() FROM logged;

-- COPY FREEZE is still allowed afterwards, and its visibility map goes with the next one.
BEGIN;
TRUNCATE staging;
TRUNCATE staging;
COPY staging FROM stdin FREEZE;
1
\.
SELECT pg_relation_size('staging', 'vm') > 0;
TRUNCATE staging;
SELECT pg_relation_size('staging', 'vm');
SAVEPOINT a;
INSERT INTO staging VALUES (2);
ROLLBACK TO a;
COMMIT;
:truncate;
SELECT checks.rows_in('staging');

-- The settings take effect from one statement to the next.
BEGIN;
TRUNCATE staging;
SET LOCAL fastdrop.enabled = off;
TRUNCATE staging;
SET LOCAL fastdrop.enabled = on;
SET LOCAL fastdrop.disabled_paths = 'truncate, empty';
TRUNCATE staging;
:truncate;
SET LOCAL fastdrop.disabled_paths = 'drop, temp, empty';
TRUNCATE staging;
:truncate;
COMMIT;

-- A TOAST table is passed over while it holds nothing, and so is a whole table.
RESET fastdrop.disabled_paths;
BEGIN;
CREATE TABLE toasted (id int PRIMARY KEY, body text);
INSERT INTO toasted VALUES (1);
TRUNCATE toasted;
:truncate;
INSERT INTO toasted VALUES (1, checks.wide());
TRUNCATE toasted;
:truncate;
TRUNCATE toasted;
SELECT checks.took('empty');
SELECT pg_relation_size(reltoastrelid), pg_stat_get_xact_numscans(reltoastrelid)
FROM pg_class WHERE relname = 'toasted';
INSERT INTO toasted VALUES (1, checks.wide());
SELECT checks.rows_in('toasted'), body = checks.wide() FROM toasted;
ROLLBACK;

DROP TABLE logged, unlogged, private, staging;

:finish;
