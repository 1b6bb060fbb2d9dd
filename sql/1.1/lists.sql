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
