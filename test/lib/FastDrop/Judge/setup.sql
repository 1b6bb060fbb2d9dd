-- What the judge's scripts find in their database.

CREATE ROLE tenant IN ROLE pg_execute_server_program;
CREATE ROLE stranger;
CREATE TABLESPACE elsewhere LOCATION '';
GRANT CREATE ON TABLESPACE elsewhere TO tenant;
GRANT CREATE ON SCHEMA public TO tenant;

CREATE EXTENSION amcheck;
CREATE EXTENSION pg_buffercache;
CREATE EXTENSION pg_visibility;
GRANT EXECUTE ON FUNCTION pg_visibility_map_summary TO PUBLIC;

-- A value that goes to the TOAST table.
CREATE FUNCTION wide(id int) RETURNS text IMMUTABLE RETURN
    (SELECT string_agg(encode(sha256((id + i)::text::bytea), 'hex'), '')
     FROM generate_series(1, 40) i);

-- Runs a statement in the middle of a query, and says so.
CREATE FUNCTION run(statement text) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'runs: %', statement;
    EXECUTE statement;
    RETURN 1;
END $$;

-- A trigger that says that it fired, and runs its argument if it has one.
-- A deferred one that inserts into its own table would never stop, hence the count.
CREATE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    runs int := coalesce(nullif(current_setting('judge.runs', true), ''), '0');
BEGIN
    RAISE NOTICE '% % on % runs: %', tg_when, lower(tg_op), tg_table_name, tg_argv[0];
    IF tg_nargs > 0 AND pg_trigger_depth() = 1 AND runs < 50 THEN
        PERFORM set_config('judge.runs', (runs + 1)::text, true);
        EXECUTE tg_argv[0];
    END IF;
    RETURN new;
END $$;

CREATE FUNCTION announce() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% of %', tg_event, tg_tag;
END $$;

-- An old snapshot can see two versions of a row in pg_class: the one of its own time, and
-- the one that its transaction wrote for a new file.  An index that kept its file has one.
CREATE FUNCTION catalog_is_current() RETURNS bool
RETURN current_setting('transaction_isolation') = 'read committed';

-- The tables that this session can name.  It opens none of them.
CREATE FUNCTION tables() RETURNS TABLE (
    name name, kind "char", persistence "char", moved bool, large bool, has_body bool, parent regclass,
    indexes text, keys text)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF NOT catalog_is_current() THEN
        RAISE NOTICE 'tables unknown';
        RETURN;
    END IF;
    -- Names come from caches, which are brought up to date only when a new lock is taken.
    PERFORM pg_relation_size('pg_transform');
    RETURN QUERY
    SELECT relname, relkind, relpersistence, reltablespace <> 0, relpages >= 32,
           EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'body'),
           (SELECT min(inhparent)::regclass FROM pg_inherits WHERE inhrelid = c.oid),
           (SELECT string_agg(indexrelid::regclass::text, ' ' ORDER BY indexrelid)
            FROM pg_index WHERE indrelid = c.oid),
           (SELECT string_agg(conname, ' ' ORDER BY conname)
            FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('f', 'p', 'u'))
    FROM pg_class c
    WHERE relname = ANY ('{a,b,c,d,e,f,g,h}') AND pg_table_is_visible(c.oid)
    ORDER BY relname;
END $$;

-- A digest of the rows as a sequential scan finds them, and as each index does.  Column n
-- has one of its own, since its sequence may have a gap.
CREATE FUNCTION contents(t regclass) RETURNS SETOF text LANGUAGE plpgsql
SET enable_seqscan = off AS $$
DECLARE
    index record;
    result text;
    digest CONSTANT text := $d$
        format('(%s) numbered (%s)', sum(hashtext((to_jsonb(r) - 'n')::text)), sum(hashtext(r::text)))$d$;
BEGIN
    EXECUTE format('SELECT count(*) || %s FROM %s r TABLESAMPLE system (100)', digest, t) INTO result;
    RETURN NEXT format('rows of %s: %s', t, result);

    FOR index IN
        SELECT DISTINCT indexrelid::regclass::text AS name, pg_get_indexdef(indexrelid, 1, true) || CASE amname
            WHEN 'hash' THEN ' = ANY (''{0,1,2,3,4,5,6,7}'')'
            WHEN 'gin' THEN ' && ''{0,1,2,3,4,5,6,7}'''
            WHEN 'gist' THEN ' && ''(,)'''
            WHEN 'spgist' THEN ' <@ box ''(0,0),(1e9,1e9)'''
            ELSE ' >= ''0''' END AS everything
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
        WHERE indrelid = t AND indisvalid AND pg_relation_filenode(indexrelid) IS NOT NULL
        ORDER BY 1
    LOOP
        -- The count alone can come from an index-only scan, which trusts the visibility map.
        EXECUTE format('SELECT (SELECT count(*) FROM %1$s WHERE %2$s) || (SELECT %3$s FROM %1$s r WHERE %2$s)',
                       t, index.everything, digest)
        INTO result;
        RETURN NEXT format('rows by %s: %s', index.name, result);
    END LOOP;
END $$;

-- The table, its TOAST table and their indexes, under names that hold no OID.
CREATE FUNCTION parts(t regclass) RETURNS TABLE (part oid, label text) LANGUAGE plpgsql
SET enable_seqscan = off AS $$
DECLARE
    toast oid := (SELECT reltoastrelid FROM pg_class WHERE oid = t);
BEGIN
    RETURN QUERY
    SELECT t::oid, t::text
    UNION ALL SELECT toast, t || ' toast' WHERE toast <> 0
    UNION ALL SELECT indexrelid, indexrelid::regclass::text FROM pg_index WHERE indrelid = t
    UNION ALL SELECT indexrelid, t || ' toast index' FROM pg_index WHERE indrelid = toast;
END $$;

-- VACUUM also freezes a page for which it has to log an image anyway.  Under wal_level = minimal
-- that depends on whether the page's file was logged or synced at commit, so it is left out.
CREATE FUNCTION visibility(heap regclass) RETURNS text LANGUAGE sql AS $$
    SELECT (all_visible, CASE WHEN current_setting('wal_level') <> 'minimal' THEN all_frozen END)::text
    FROM pg_visibility_map_summary(heap)
$$;

-- Each part's forks in pages, its visibility map, and what the planner is told of it.
-- A temporary index's row count is left out: a commit that passes over a clean table
-- rebuilds no index, so the count stays as VACUUM left it.
CREATE FUNCTION sizes(t regclass) RETURNS SETOF text LANGUAGE plpgsql
SET enable_seqscan = off AS $$
BEGIN
    -- Wait for whoever is changing the table before its parts are listed.
    PERFORM pg_relation_size(t);
    IF NOT catalog_is_current() THEN
        RETURN NEXT format('size of %s: %s bytes', t, pg_total_relation_size(t));
        RETURN;
    END IF;
    RETURN QUERY
    SELECT format('size of %s: main %s fsm %s vm %s init %s, visible and frozen %s, relpages %s reltuples %s',
                  label, pg_relation_size(part, 'main') / 8192, pg_relation_size(part, 'fsm') / 8192,
                  pg_relation_size(part, 'vm') / 8192, pg_relation_size(part, 'init') / 8192,
                  CASE WHEN relkind IN ('r', 'm', 't') THEN visibility(part) END,
                  relpages, CASE WHEN relkind <> 'i' OR relpersistence <> 't' THEN reltuples END)
    FROM parts(t) JOIN pg_class c ON c.oid = part ORDER BY label;
END $$;

-- What amcheck finds wrong with the table.  A damaged index is an error.
CREATE FUNCTION damage(t regclass) RETURNS SETOF text LANGUAGE plpgsql
SET enable_seqscan = off AS $$
BEGIN
    IF NOT catalog_is_current() THEN
        RETURN;
    END IF;
    RETURN QUERY SELECT msg FROM pg_class, verify_heapam(oid, check_toast => true)
    WHERE oid = t AND relkind IN ('r', 'm');
    PERFORM bt_index_check(part, true)
    FROM parts(t) JOIN pg_class c ON c.oid = part JOIN pg_index ON indexrelid = part
    WHERE relkind = 'i' AND indisvalid AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree');
END $$;

-- The session's locks on tables and sequences, less those that its exclusive ones make idle.
CREATE FUNCTION locks() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('lock on %s: %s', c.oid::regclass,
                  CASE WHEN bool_or(mode = 'AccessExclusiveLock') THEN 'AccessExclusiveLock'
                       ELSE string_agg(DISTINCT mode, ' ' ORDER BY mode) END)
    FROM pg_locks JOIN pg_class c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relkind IN ('r', 'p', 'm', 'S')
      AND relnamespace <> 'pg_catalog'::regnamespace AND pg_table_is_visible(c.oid) IS NOT NULL
    GROUP BY c.oid ORDER BY 1
$$;

-- What logical decoding makes of the script: each TRUNCATE, and a digest of the rest.
CREATE FUNCTION decoded() RETURNS SETOF text LANGUAGE sql AS $$
    WITH changes AS (
        SELECT data FROM pg_logical_slot_get_changes('judge', NULL, NULL, 'include-xids', 'off')
        WHERE data LIKE 'table %')
    SELECT data FROM changes WHERE data LIKE '%: TRUNCATE:%'
    UNION ALL
    SELECT format('%s(%s) numbered (%s)', count(*),
                  sum(hashtext(regexp_replace(data, ' n\[\w+\]:\d+', '', 'g'))), sum(hashtext(data)))
    FROM changes
$$;

-- Pages and files that belong to no relation, and files that were set aside.
CREATE VIEW left_behind AS
WITH here AS (SELECT oid FROM pg_database WHERE datname = current_database()),
     tablespaces AS (SELECT 'base' AS dir UNION ALL
                     SELECT concat_ws('/', 'pg_tblspc', t, pg_ls_dir('pg_tblspc/' || t))
                     FROM pg_ls_dir('pg_tblspc') t),
     files AS (SELECT substring(f FROM '^(?:t\d+_)?(\d+)')::oid AS relfilenode
               FROM tablespaces, here, pg_ls_dir(dir || '/' || oid, true, false) f),
     found AS (SELECT DISTINCT relfilenode,
                      CASE WHEN relfilenode IN (TABLE files) THEN 'page of a file' ELSE 'page' END AS what
               FROM pg_buffercache, here WHERE reldatabase = here.oid
               UNION ALL
               SELECT relfilenode, 'file' FROM files
               UNION ALL
               SELECT 0, 'file set aside'
               FROM tablespaces, pg_ls_dir(dir || '/pgsql_tmp', true, false))
SELECT what, count(*) FROM found
WHERE relfilenode NOT IN (SELECT f FROM pg_class, pg_relation_filenode(oid) f WHERE f IS NOT NULL)
GROUP BY what ORDER BY what;

CREATE PROCEDURE drop_temporary_schemas() LANGUAGE plpgsql AS $$
DECLARE
    name name;
BEGIN
    FOR name IN SELECT nspname FROM pg_namespace WHERE nspname ~ '^pg_temp_' LOOP
        EXECUTE format('DROP SCHEMA %I CASCADE', name);
    END LOOP;
END $$;

VACUUM FREEZE;
