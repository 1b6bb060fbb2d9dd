-- fastdrop.trim() on each kind of relation, and what counts as an empty page.
CREATE SCHEMA trimming;
SET search_path = trimming;
\getenv test_dir PG_ABS_SRCDIR
\set ECHO none
\i :test_dir/lib/trim_fixtures.sql
\set ECHO all
-- The detail holds times.
\set VERBOSITY terse
SET fastdrop.trim_lock_time = 0;
SELECT fastdrop.reset_stats();

-- A dead line pointer keeps its page, since an index still points to it.
CALL make('t', 5, 20);
CALL fastdrop.trim('t');
VACUUM (INDEX_CLEANUP off, TRUNCATE false) t;
CALL fastdrop.trim('t');
SELECT relations, skipped > 0 AS skipped FROM fastdrop.stats WHERE path = 'trim';

-- vacuum_truncate does not hold a trim back.  The planner learns the new size.
ALTER TABLE t SET (vacuum_truncate = off);
VACUUM t;
SELECT pages('t'), relpages, relallvisible >= 20 AS tail_counted, reltuples FROM pg_class WHERE oid = 't'::regclass;
CALL fastdrop.trim('t');
SELECT pages('t'), relpages, relallvisible > 5 AS tail_counted, reltuples FROM pg_class WHERE oid = 't'::regclass;
SELECT relations, buffers_discarded >= 20 AS discarded, by_lookup + by_pass AS cuts, fallbacks
FROM fastdrop.stats WHERE path = 'trim';

-- A table that has outgrown its statistics keeps their density of rows.
INSERT INTO t SELECT generate_series(6, 50);
SELECT add_zero_pages('t', 1);
CALL fastdrop.trim('t');
SELECT pages('t'), reltuples / relpages AS rows_per_page FROM pg_class WHERE oid = 't'::regclass;

-- Only the tail goes, and no gap before it, wherever among the scan's chunks it begins.
CREATE TABLE outcomes (pages_left_over bigint, rows bigint);
DO $$
DECLARE
    tail int;
BEGIN
    SET client_min_messages = warning;
    FOREACH tail IN ARRAY '{1, 2, 4, 5, 6, 20, 21, 22, 85, 86}'::int[] LOOP
        CALL make('edge', 1, 0);
        PERFORM add_zero_pages('edge', 3);
        INSERT INTO edge VALUES (2);
        PERFORM add_zero_pages('edge', tail);
        CALL fastdrop.trim('edge');
        INSERT INTO outcomes SELECT pages('edge') - 1 - max((ctid::text::point)[0]), count(*) FROM edge;
        DROP TABLE edge;
    END LOOP;
    RESET client_min_messages;
END $$;
SELECT pages_left_over, rows, count(*) FROM outcomes GROUP BY 1, 2;

-- The report adds up a table and its TOAST table.
CREATE PROCEDURE report(rel regclass) LANGUAGE plpgsql AS $$
DECLARE
    before bigint; after bigint; steps int; locked float8; longest float8; reason text;
BEGIN
    CALL fastdrop.trim_report(rel, before, after, steps, locked, longest, reason);
    RAISE NOTICE '% to % pages, % steps, times consistent: %, stopped: %',
        before, after, steps, locked >= longest AND (longest > 0) = (steps > 0), reason;
END $$;
CALL make('toasted', 2, 6, true);
VACUUM (TRUNCATE false) toasted;
CALL report('toasted');
CALL report('toasted');
SELECT pages('toasted'), pages(toast_of('toasted')), sum(length(doc || '')) FROM toasted;

-- A TOAST table by itself.
CALL fill('toasted', 0, 6, true);
VACUUM (TRUNCATE false) toasted;
CALL report(toast_of('toasted'));
SELECT pages('toasted'), pages(toast_of('toasted')), sum(length(doc || '')) FROM toasted;

-- Temporary and unlogged tables, one of them down to nothing.  Both can grow again.
CALL make('temporary', 2, 6, true, 'TEMP');
CALL make('unlogged', 0, 6, false, 'UNLOGGED');
VACUUM (TRUNCATE false) temporary, unlogged;
CALL report('temporary');
CALL report('unlogged');
INSERT INTO temporary SELECT generate_series(3, 10);
INSERT INTO unlogged SELECT generate_series(1, 10);
SELECT pages('temporary'), count(*), sum(length(doc || '')) FROM temporary;
SELECT pages('unlogged'), count(*) FROM unlogged;

-- A materialized view, filled or not.
CREATE MATERIALIZED VIEW summary WITH (autovacuum_enabled = off) AS SELECT 1 AS id WITH NO DATA;
CALL fastdrop.trim('summary');
REFRESH MATERIALIZED VIEW summary;
SELECT add_zero_pages('summary', 4);
CALL fastdrop.trim('summary');
TABLE summary;

-- Partitions at every level, but not children by inheritance.
CREATE TABLE parted (LIKE model) PARTITION BY RANGE (id);
CREATE TABLE middle PARTITION OF parted DEFAULT PARTITION BY RANGE (id);
CALL make('high', 2, 6);
CALL make('Low "one"', 0, 3);
CALL make('child', 1, 3);
VACUUM (TRUNCATE false) high, "Low ""one""", child;
ALTER TABLE parted ATTACH PARTITION high FOR VALUES FROM (1) TO (10);
ALTER TABLE middle ATTACH PARTITION "Low ""one""" DEFAULT;
ALTER TABLE child INHERIT t;
CALL fastdrop.trim('parted');
CALL fastdrop.trim('t');
SELECT count(*), pages('child') FROM parted;

-- From a loop that is reading the same table.
SELECT add_zero_pages('high', 2);
DO $$
DECLARE
    item record;
BEGIN
    FOR item IN SELECT id FROM high LOOP
        CALL fastdrop.trim('high');
    END LOOP;
END $$;

SELECT count(*) FROM fastdrop.progress;
SET client_min_messages = warning;
DROP TABLE temporary;
DROP SCHEMA trimming CASCADE;
