-- Statements around a new table: each error is the server's, old tables get new
-- files, and what is left to the server is counted.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/lib/took.psql

CREATE TABLE old (id int PRIMARY KEY);
INSERT INTO old VALUES (1);
CREATE ROLE regress_fastdrop_truncater;
\set begin 'BEGIN; CREATE TABLE fresh (id serial PRIMARY KEY); INSERT INTO fresh DEFAULT VALUES'

-- An old table in the list, also if it is locked.
:begin;
TRUNCATE fresh, old;
:truncate;
ROLLBACK;
BEGIN;
LOCK old;
TRUNCATE old;
:truncate;
ROLLBACK;
SELECT checks.rows_in('old');

-- Wherever the new table stands, and however the statement reaches it.
CREATE TABLE family (id int) PARTITION BY LIST (id);
:begin;
TRUNCATE old, fresh;
:truncate;
CREATE TABLE source (id int REFERENCES old);
INSERT INTO source VALUES (NULL);
TRUNCATE old CASCADE;
:truncate;
CREATE TABLE member PARTITION OF family DEFAULT;
INSERT INTO family VALUES (1);
TRUNCATE family;
:truncate;
ROLLBACK;
DROP TABLE family;

-- An old child.
:begin;
ALTER TABLE old INHERIT fresh;
TRUNCATE fresh;
:truncate;
SELECT count(*) FROM fresh;
ROLLBACK;
SELECT checks.rows_in('old');

-- A new heap with an old index.
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_fastdrop_truncate LOCATION '';
CREATE TABLE moved (id int PRIMARY KEY);
BEGIN;
ALTER TABLE moved SET TABLESPACE regress_fastdrop_truncate;
INSERT INTO moved VALUES (1);
TRUNCATE moved;
:truncate;
COMMIT;
DROP TABLE moved;
DROP TABLESPACE regress_fastdrop_truncate;

-- Names that are not tables.
:begin;
TRUNCATE fresh, missing;
ROLLBACK;
:begin;
TRUNCATE fresh, missing.missing;
ROLLBACK;
:begin;
TRUNCATE fresh, fresh_id_seq;
ROLLBACK;
:begin;
CREATE MATERIALIZED VIEW summary AS SELECT 1;
TRUNCATE summary;
ROLLBACK;
:begin;
CREATE TABLE parted (id int) PARTITION BY LIST (id);
TRUNCATE fresh, ONLY parted;
ROLLBACK;
:truncate;

-- A catalog, even with new files.
BEGIN;
CLUSTER pg_seclabel USING pg_seclabel_object_index;
TRUNCATE pg_seclabel;
ROLLBACK;
:truncate;

-- Privileges.  The server asks for none on a child.
:begin;
SET LOCAL ROLE regress_fastdrop_truncater;
TRUNCATE fresh;
ROLLBACK;
:truncate;
:begin;
GRANT TRUNCATE ON fresh TO regress_fastdrop_truncater;
CREATE TABLE child () INHERITS (fresh);
INSERT INTO child VALUES (2);
SET LOCAL ROLE regress_fastdrop_truncater;
TRUNCATE ONLY fresh;
:truncate;
TRUNCATE fresh;
:truncate;
ROLLBACK;

-- A read-only transaction.
:begin;
SET TRANSACTION READ ONLY;
TRUNCATE fresh;
ROLLBACK;
:truncate;

-- An open cursor, and a pending trigger event.
:begin;
DECLARE reader CURSOR FOR TABLE fresh;
FETCH reader;
TRUNCATE fresh;
ROLLBACK;
:truncate;
:begin;
CREATE TABLE source (id int REFERENCES fresh INITIALLY DEFERRED);
INSERT INTO source VALUES (1);
TRUNCATE source;
ROLLBACK;
:truncate;

-- TRUNCATE triggers fire.
CREATE FUNCTION checks.announce() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE NOTICE '% with % rows', TG_WHEN, (SELECT count(*) FROM fresh); RETURN NULL; END $$;
:begin;
CREATE TRIGGER announce BEFORE TRUNCATE ON fresh EXECUTE FUNCTION checks.announce();
TRUNCATE fresh;
CREATE OR REPLACE TRIGGER announce AFTER TRUNCATE ON fresh EXECUTE FUNCTION checks.announce();
TRUNCATE fresh;
:truncate;
ROLLBACK;

-- RESTART IDENTITY.
:begin;
TRUNCATE fresh RESTART IDENTITY;
:truncate;
INSERT INTO fresh DEFAULT VALUES RETURNING id;
ROLLBACK;

-- A referencing table that is not named, also behind a partitioned table.
:begin;
CREATE TABLE source (id int REFERENCES fresh);
INSERT INTO source VALUES (1);
TRUNCATE fresh CASCADE;
SELECT count(*) FROM source;
TRUNCATE fresh;
ROLLBACK;
:truncate;
BEGIN;
CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE TABLE source (id int REFERENCES parted);
TRUNCATE part;
ROLLBACK;
:truncate;

DROP TABLE old;
DROP ROLE regress_fastdrop_truncater;

:finish;
