-- What fastdrop.trim() refuses, and how it says so.
CREATE SCHEMA trimming;
SET search_path = trimming;
\getenv test_dir PG_ABS_SRCDIR
\set ECHO none
\i :test_dir/lib/trim_fixtures.sql
\set ECHO all
\set SHOW_CONTEXT never
CALL make('t', 2, 6);
VACUUM (TRUNCATE false) t;

-- Relations that have no heap.
CREATE VIEW v AS SELECT 1;
CREATE SEQUENCE s;
CREATE TYPE c AS (a int);
CREATE FOREIGN DATA WRAPPER trimming;
CREATE SERVER trimming FOREIGN DATA WRAPPER trimming;
CREATE FOREIGN TABLE f (id int NOT NULL, pad char(5000), doc text) SERVER trimming;
CREATE ACCESS METHOD trimming TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE other (LIKE model) USING trimming;
CALL fastdrop.trim('v');
CALL fastdrop.trim('t_pkey');
CALL fastdrop.trim('s');
CALL fastdrop.trim('c');
CALL fastdrop.trim('f');
CALL fastdrop.trim('other');
CALL fastdrop.trim('missing');
CALL fastdrop.trim(0);
CALL fastdrop.trim(NULL);
CALL fastdrop.trim_report(NULL);
SELECT * FROM fastdrop.trim_preview('v');

-- Places where it could not commit.
BEGIN;
CALL fastdrop.trim('t');
ROLLBACK;
SELECT 1 AS first \; CALL fastdrop.trim('t');
CREATE FUNCTION in_function() RETURNS void LANGUAGE plpgsql AS $$ BEGIN CALL fastdrop.trim('t'); END $$;
SELECT in_function();
DO $$ BEGIN CALL fastdrop.trim('t'); EXCEPTION WHEN division_by_zero THEN END $$;

-- Settings.
SET fastdrop.enabled = off;
CALL fastdrop.trim('t');
RESET fastdrop.enabled;
SET fastdrop.disabled_paths = trim;
CALL fastdrop.trim('t');
RESET fastdrop.disabled_paths;

-- Rights.
CREATE ROLE regress_trimmer;
GRANT USAGE ON SCHEMA trimming TO regress_trimmer;
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON t TO regress_trimmer;
SET ROLE regress_trimmer;
CALL fastdrop.trim('t');
CALL fastdrop.trim('pg_authid');
SELECT * FROM fastdrop.trim_preview('t');
TABLE fastdrop.progress;
RESET ROLE;
SELECT pages('t');

-- A partition that cannot be trimmed does not stop the others.
CREATE TABLE parted (LIKE model) PARTITION BY LIST (id);
CREATE TABLE not_mine PARTITION OF parted FOR VALUES IN (10);
ALTER TABLE parted ATTACH PARTITION f FOR VALUES IN (11);
ALTER TABLE parted ATTACH PARTITION other FOR VALUES IN (12);
ALTER TABLE parted ATTACH PARTITION t FOR VALUES IN (1, 2);
ALTER TABLE parted OWNER TO regress_trimmer;
ALTER TABLE other OWNER TO regress_trimmer;
ALTER TABLE t OWNER TO regress_trimmer;
SET ROLE regress_trimmer;
\set VERBOSITY terse
CALL fastdrop.trim_report('parted') \gset
\echo :pages_before :pages_after :stop_reason
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA trimming CASCADE;
DROP FOREIGN DATA WRAPPER trimming CASCADE;
DROP ACCESS METHOD trimming;
DROP ROLE regress_trimmer;
