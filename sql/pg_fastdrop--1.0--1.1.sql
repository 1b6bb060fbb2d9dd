-- From 1.0 to 1.1.  A released script never changes: add an upgrade script.

\echo Use "ALTER EXTENSION pg_fastdrop UPDATE TO '1.1'" to load this file. \quit

CREATE FUNCTION fastdrop.paths(
    OUT path text,
    OUT active boolean,
    OUT reason text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fastdrop_paths'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

-- It commits, so it can be neither SECURITY DEFINER nor have a SET clause.
CREATE PROCEDURE fastdrop.drop_tables(
    tables regclass[] DEFAULT NULL,
    query text DEFAULT NULL,
    dry_run boolean DEFAULT false,
    lock_timeout interval DEFAULT '100 ms',
    retry_time interval DEFAULT '10 s',
    INOUT dropped bigint DEFAULT NULL,
    INOUT remaining jsonb DEFAULT NULL)
AS 'MODULE_PATHNAME', 'fastdrop_drop_tables'
LANGUAGE C;

-- What fastdrop.trim() would give back just now: a row for each heap, and for
-- one that has no empty tail, the reason.
CREATE FUNCTION fastdrop.trim_preview(
    relation regclass,
    OUT heap regclass,
    OUT pages bigint,
    OUT empty_pages bigint,
    OUT explanation text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fastdrop_trim_preview'
LANGUAGE C STRICT VOLATILE;
