-- From 1.0 to 1.1.  A released script never changes: add an upgrade script.

\echo Use "ALTER EXTENSION pg_fastdrop UPDATE TO '1.1'" to load this file. \quit

CREATE FUNCTION fastdrop.paths(
    OUT path text,
    OUT active boolean,
    OUT reason text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fastdrop_paths'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

