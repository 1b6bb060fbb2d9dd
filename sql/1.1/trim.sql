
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
