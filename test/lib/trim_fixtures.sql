-- Tables with empty tails, for the tests of trimming.  Everything goes into the
-- first schema of the search path.

-- A row fills a page, so an UPDATE has to move it, and a "doc" fills a TOAST page.
CREATE TABLE model (id int PRIMARY KEY, pad char(5000) DEFAULT '', doc text);
ALTER TABLE model ALTER pad SET STORAGE PLAIN, ALTER doc SET STORAGE EXTERNAL;

-- Add live rows, then dead ones.  Those are rolled back, so that no other
-- session's snapshot can keep VACUUM from removing them.
CREATE PROCEDURE fill(rel regclass, live int, dead int, toasted bool DEFAULT false)
LANGUAGE plpgsql AS $$
DECLARE
    command text := format('INSERT INTO %s (id, doc) SELECT generate_series($1, $2), $3', rel);
    doc text := CASE WHEN toasted THEN repeat('x', 7900) END;
BEGIN
    EXECUTE command USING 1, live, doc;
    BEGIN
        EXECUTE command USING -dead, -1, doc;
        RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN
    END;
END $$;

CREATE PROCEDURE make(name text, live int, dead int, toasted bool DEFAULT false,
                      persistence text DEFAULT '')
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE %s TABLE %I (LIKE model INCLUDING ALL) '
                   'WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off)',
                   persistence, name);
    CALL fill(quote_ident(name)::regclass, live, dead, toasted);
END $$;

CREATE FUNCTION pages(regclass) RETURNS bigint
RETURN pg_relation_size($1) / current_setting('block_size')::int;

CREATE FUNCTION toast_of(regclass) RETURNS regclass
RETURN (SELECT nullif(reltoastrelid, 0) FROM pg_class WHERE oid = $1);

-- How many relations the extension has shortened.
CREATE FUNCTION trimmed() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT relations FROM fastdrop.stats WHERE path = 'trim');
END $$;

CREATE FUNCTION add_zero_pages(regclass, int) RETURNS void STRICT LANGUAGE C AS 'fastdrop_test';
CREATE FUNCTION unmark_page(regclass, int) RETURNS void STRICT LANGUAGE C AS 'fastdrop_test';
CREATE FUNCTION lock_for_vacuum(regclass) RETURNS void STRICT LANGUAGE C AS 'fastdrop_test';
CREATE FUNCTION report_dead_rows(regclass) RETURNS void STRICT LANGUAGE C AS 'fastdrop_test';
CREATE FUNCTION cost_delay_is_active() RETURNS bool LANGUAGE C AS 'fastdrop_test';
