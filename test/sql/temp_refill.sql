-- A truncated temporary table must not get its old pages back when it grows again.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/lib/took.psql

SET temp_buffers = '256MB';

-- COPY extends by several pages at a time, and an index-only scan trusts the visibility map.
CREATE TEMP TABLE refilled (id int PRIMARY KEY, pad char(200) DEFAULT '');
SET enable_seqscan = off;
SET enable_bitmapscan = off;
EXPLAIN (COSTS OFF) SELECT count(*) FROM refilled WHERE id > -1;

-- By lookups.  FREEZE marks every page all-visible, and the rolled back rows must not be.
BEGIN;
TRUNCATE refilled;
\copy refilled (id) FROM PROGRAM 'seq 2000' WITH (FREEZE)
SELECT pg_relation_size('refilled', 'vm') > 0;
TRUNCATE refilled;
:truncate;
\copy refilled (id) FROM PROGRAM 'seq 5001 6000'
SAVEPOINT a;
\copy refilled (id) FROM PROGRAM 'seq 7001 8000'
ROLLBACK TO a;
COMMIT;
SELECT checks.rows_in('refilled'), min(id), max(id) FROM refilled;
VACUUM refilled;
SELECT checks.rows_in('refilled'), min(id), max(id) FROM refilled;

-- By the pass.  Moving a table caches no page, so lookups miss until they give up.
INSERT INTO refilled SELECT generate_series(10001, 11000);
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_fastdrop_refill LOCATION '';
BEGIN;
ALTER TABLE refilled SET TABLESPACE regress_fastdrop_refill;
ALTER INDEX refilled_pkey SET TABLESPACE regress_fastdrop_refill;
UPDATE refilled SET pad = 'dirty' WHERE id < 5300;
SELECT fastdrop.reset_stats();
TRUNCATE refilled;
SELECT by_pass > 0, fallbacks FROM fastdrop.stats WHERE path = 'truncate';
\copy refilled (id) FROM PROGRAM 'seq 20001 27000'
COMMIT;
VACUUM refilled;
SELECT checks.rows_in('refilled'), min(id), max(id) FROM refilled;
DROP TABLE refilled;
DROP TABLESPACE regress_fastdrop_refill;

-- At commit, with all three forks cached.
CREATE TEMP TABLE emptied (id int PRIMARY KEY, pad char(200) DEFAULT '') ON COMMIT DELETE ROWS;
BEGIN;
TRUNCATE emptied;
\copy emptied (id) FROM PROGRAM 'seq 2000' WITH (FREEZE)
INSERT INTO emptied SELECT generate_series(2001, 2100);
SELECT pg_relation_size('emptied', 'vm') > 0, pg_relation_size('emptied', 'fsm') > 0;
SELECT fastdrop.reset_stats();
COMMIT;
SELECT by_lookup, by_pass, fallbacks FROM fastdrop.stats WHERE path = 'temp';
BEGIN;
\copy emptied (id) FROM PROGRAM 'seq 5001 6000'
DELETE FROM emptied WHERE id > 5900;
SELECT checks.rows_in('emptied'), min(id), max(id) FROM emptied;
COMMIT;

-- So many cached pages that some versions leave them to the server.
BEGIN;
INSERT INTO emptied SELECT generate_series(1, 40000);
COMMIT;
BEGIN;
\copy emptied (id) FROM PROGRAM 'seq 50001 90000'
SELECT checks.rows_in('emptied'), min(id), max(id) FROM emptied;
COMMIT;

-- In a tiny pool the clock sweep reuses the discarded buffers, and must not write them.
\connect
CALL checks.wait_until_alone();
SELECT fastdrop.reset_stats();
SET temp_buffers = 400;
BEGIN;
CREATE TEMP TABLE small (id int);
CREATE TEMP TABLE filler (id int, pad char(900)) WITH (fillfactor = 10);
INSERT INTO small VALUES (1);
TRUNCATE small;
:truncate;
INSERT INTO filler SELECT generate_series(1, 1000), '';
SELECT pg_relation_size('small');
INSERT INTO small VALUES (2);
SELECT count(*) FROM filler;
TABLE small;
ROLLBACK;

:finish;
