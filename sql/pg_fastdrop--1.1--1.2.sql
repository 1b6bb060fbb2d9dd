-- From 1.1 to 1.2.  A released script never changes: add an upgrade script.

\echo Use "ALTER EXTENSION pg_fastdrop UPDATE TO '1.2'" to load this file. \quit

-- The files of this database and of "global" that no relation owns, and the
-- folders that no database does.  Both routines are for superusers alone.
CREATE FUNCTION fastdrop.orphans(
    wait boolean DEFAULT true,
    OUT path text,
    OUT spcid oid,
    OUT relfilenode oid,
    OUT bytes bigint,
    OUT modified timestamptz,
    OUT removable boolean,
    OUT reason text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fastdrop_orphans'
LANGUAGE C STRICT VOLATILE;

CREATE PROCEDURE fastdrop.purge_orphans(
    older_than interval DEFAULT '1 day',
    paths text[] DEFAULT NULL,
    INOUT removed text[] DEFAULT NULL,
    INOUT bytes bigint DEFAULT NULL)
AS 'MODULE_PATHNAME', 'fastdrop_purge_orphans'
LANGUAGE C;
