-- A shared catalog's old files go in a transaction that also has temporary ones.
SELECT FROM fastdrop.reset_stats();
BEGIN;
CREATE TEMP TABLE scratch ();
REINDEX TABLE pg_tablespace;
COMMIT;
SELECT relations, fallbacks FROM fastdrop.stats WHERE path = 'drop';

-- The same for their new files, in a rollback.
SELECT FROM fastdrop.reset_stats();
BEGIN;
TABLE scratch;
REINDEX INDEX pg_tablespace_oid_index;
ROLLBACK;
SELECT relations, fallbacks FROM fastdrop.stats WHERE path = 'drop';
