-- Why a trim gives nothing back, and the preview of one.
CREATE SCHEMA trimming;
SET search_path = trimming;
\getenv test_dir PG_ABS_SRCDIR
\set ECHO none
\i :test_dir/lib/trim_fixtures.sql
\set ECHO all
\pset format unaligned
\set preview 'SELECT pages, empty_pages, explanation FROM fastdrop.trim_preview(''t'')'

-- A temporary table, so that no other session's snapshot matters.
CALL make('t', 0, 0, false, 'TEMP');
CALL fastdrop.trim('t');
CALL fill('t', 20, 0);
CALL fastdrop.trim('t');

BEGIN;
DELETE FROM t WHERE id = 20;
:preview;
COMMIT;
CALL fastdrop.trim('t');
VACUUM (INDEX_CLEANUP off) t;
CALL fastdrop.trim('t');

DELETE FROM t WHERE id < 19;
VACUUM t;
CALL fastdrop.trim('t');

-- Space that the fillfactor keeps free is not worth a rewrite.
CREATE TEMP TABLE roomy WITH (fillfactor = 10) AS SELECT generate_series(1, 200) AS id;
VACUUM roomy;
SELECT explanation FROM fastdrop.trim_preview('roomy');

-- The preview changes nothing, and covers partitions and TOAST.
DROP TABLE t;
CREATE TABLE t (LIKE model) PARTITION BY RANGE (id);
CALL make('part', 2, 6, true);
VACUUM (TRUNCATE false) part;
ALTER TABLE t ATTACH PARTITION part DEFAULT;
:preview;
SELECT pages('part'), pages(toast_of('part'));

SET client_min_messages = warning;
DROP SCHEMA trimming CASCADE;
