-- The views and functions of pg_fastdrop.  The speed-ups themselves need only
-- shared_preload_libraries.  A released script never changes: add an upgrade script.

\echo Use "CREATE EXTENSION pg_fastdrop" to load this file. \quit

GRANT USAGE ON SCHEMA fastdrop TO PUBLIC;

CREATE FUNCTION fastdrop.status(
    OUT version text,
    OUT passive_reason text,
    OUT loaded_first boolean,
    OUT worker_pid integer)
AS 'MODULE_PATHNAME', 'fastdrop_status'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE FUNCTION fastdrop.get_stats(
    OUT path text,
    OUT active boolean,
    OUT relations bigint,
    OUT skipped bigint,
    OUT buffers_discarded bigint,
    OUT by_lookup bigint,
    OUT by_pass bigint,
    OUT fallbacks bigint,
    OUT last_fallback_reason text,
    OUT total_time double precision,
    OUT stats_reset timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fastdrop_get_stats'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE VIEW fastdrop.stats AS SELECT * FROM fastdrop.get_stats();

CREATE FUNCTION fastdrop.reset_stats() RETURNS void
AS 'MODULE_PATHNAME', 'fastdrop_reset_stats'
LANGUAGE C VOLATILE;

-- Reports with one NOTICE for each relation.  It has no output parameters, so
-- that PL/pgSQL can call it without declaring variables for them.
CREATE PROCEDURE fastdrop.trim(relation regclass)
AS 'MODULE_PATHNAME', 'fastdrop_trim'
LANGUAGE C;

-- The same work, reported as one row of totals.
CREATE PROCEDURE fastdrop.trim_report(
    relation regclass,
    INOUT pages_before bigint DEFAULT NULL,
    INOUT pages_after bigint DEFAULT NULL,
    INOUT steps integer DEFAULT NULL,
    INOUT lock_time double precision DEFAULT NULL,
    INOUT longest_lock_time double precision DEFAULT NULL,
    INOUT stop_reason text DEFAULT NULL)
AS 'MODULE_PATHNAME', 'fastdrop_trim_report'
LANGUAGE C;

CREATE FUNCTION fastdrop.get_progress(
    OUT pid integer,
    OUT datid oid,
    OUT relid oid,
    OUT phase text,
    OUT pages_total bigint,
    OUT pages_scanned bigint,
    OUT pages_trimmed bigint,
    OUT steps integer)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fastdrop_get_progress'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE VIEW fastdrop.progress AS SELECT * FROM fastdrop.get_progress();

CREATE FUNCTION fastdrop.get_pending(
    OUT datid oid,
    OUT spcid oid,
    OUT relfilenode oid,
    OUT bytes bigint,
    OUT queued_at timestamptz,
    OUT in_progress boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fastdrop_get_pending'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE VIEW fastdrop.pending AS SELECT * FROM fastdrop.get_pending();

CREATE FUNCTION fastdrop.drain() RETURNS void
AS 'MODULE_PATHNAME', 'fastdrop_drain'
LANGUAGE C VOLATILE;

REVOKE ALL ON FUNCTION
    fastdrop.status(), fastdrop.get_stats(), fastdrop.get_progress(),
    fastdrop.get_pending(), fastdrop.reset_stats()
FROM PUBLIC;

GRANT EXECUTE ON FUNCTION
    fastdrop.status(), fastdrop.get_stats(), fastdrop.get_progress(),
    fastdrop.get_pending()
TO pg_monitor;

GRANT SELECT ON fastdrop.stats, fastdrop.progress, fastdrop.pending TO pg_monitor;
