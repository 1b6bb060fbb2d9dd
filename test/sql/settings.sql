-- The settings, the counters, and who may use them.
SET fastdrop.defer_threshold = -1;
\pset format unaligned

SELECT name, boot_val, unit, context, min_val FROM pg_settings
WHERE name IN ('fastdrop.enabled', 'fastdrop.disabled_paths', 'fastdrop.verify',
               'fastdrop.defer_threshold', 'fastdrop.free_rate', 'fastdrop.trim_standby_lock_time')
ORDER BY name COLLATE "C";
SELECT passive_reason, loaded_first FROM fastdrop.status();

CREATE VIEW active_paths AS SELECT string_agg(path, ' ') FROM fastdrop.stats WHERE active;
CREATE VIEW drop_counts AS
SELECT relations, buffers_discarded, by_lookup, by_pass, fallbacks, last_fallback_reason,
       total_time > 0 AS timed
FROM fastdrop.stats WHERE path = 'drop';
CREATE PROCEDURE drop_one_page() LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE one_page (n int);
    INSERT INTO one_page VALUES (1);
    DROP TABLE one_page;
END $$;

-- Counting and resetting
SELECT fastdrop.reset_stats();
CALL drop_one_page();
CALL drop_one_page();
TABLE drop_counts;
SELECT max(stats_reset) AS earlier FROM fastdrop.stats \gset
SELECT fastdrop.reset_stats();
TABLE drop_counts;
SELECT bool_and(stats_reset <> :'earlier') AS all_reset FROM fastdrop.stats;

-- Switching off everything, or one path
TABLE active_paths;
SET fastdrop.enabled = off;
TABLE active_paths;
CALL drop_one_page();
RESET fastdrop.enabled;
SET fastdrop.disabled_paths = 'drop';
CALL drop_one_page();
TABLE drop_counts;
SET fastdrop.disabled_paths = ' TRIM,temp , "replay",trim';
TABLE active_paths;
CALL drop_one_page();
TABLE drop_counts;

-- Deferring needs a threshold and the drop path
SET fastdrop.defer_threshold = '1GB';
SET fastdrop.disabled_paths = '';
TABLE active_paths;
SET fastdrop.disabled_paths = 'drop';
TABLE active_paths;
SELECT path, reason FROM fastdrop.paths() WHERE NOT active;
SET fastdrop.disabled_paths = deferred, truncate;
TABLE active_paths;

-- A bad value changes nothing, nor does one that is rolled back
SET fastdrop.disabled_paths = 'drop, vacuum';
SET fastdrop.disabled_paths = 'drop,,temp';
SET fastdrop.disabled_paths = 'drop temp';
SET fastdrop.enable = off;
BEGIN;
SET fastdrop.disabled_paths = 'drop';
ROLLBACK;
TABLE active_paths;
RESET fastdrop.disabled_paths;
SET fastdrop.defer_threshold = -1;

-- What counts is the setting at the end of the transaction
SELECT fastdrop.reset_stats();
BEGIN;
CALL drop_one_page();
SET LOCAL fastdrop.enabled = off;
COMMIT;
TABLE drop_counts;
SET fastdrop.enabled = off;
BEGIN;
CALL drop_one_page();
RESET fastdrop.enabled;
COMMIT;
TABLE drop_counts;

-- An ordinary user gets the fast path, but can neither see nor steer it
CREATE ROLE regress_fastdrop_user;
CREATE SCHEMA regress_fastdrop_user AUTHORIZATION regress_fastdrop_user;
SET ROLE regress_fastdrop_user;
CALL drop_one_page();
SET fastdrop.enabled = off;
SET fastdrop.disabled_paths = 'drop';
SET fastdrop.verify = off;
SET fastdrop.defer_threshold = 0;
TABLE fastdrop.stats;
TABLE fastdrop.pending;
SELECT fastdrop.get_stats();
SELECT fastdrop.get_pending();
SELECT fastdrop.status();
SELECT fastdrop.reset_stats();
SELECT fastdrop.drain();

-- Anyone can see whether it works
SHOW fastdrop.passive_reason;
SHOW fastdrop.inactive_paths;
SELECT path, reason FROM fastdrop.paths() WHERE NOT active;
SELECT current_setting('fastdrop.checked_release')::int / 10000
       = current_setting('server_version_num')::int / 10000 AS same_major;
SET fastdrop.inactive_paths = '';

-- A monitor can see it
RESET ROLE;
GRANT pg_monitor TO regress_fastdrop_user;
SET ROLE regress_fastdrop_user;
SELECT relations FROM fastdrop.stats WHERE path = 'drop';
SELECT count(*) FROM fastdrop.pending;
SELECT loaded_first FROM fastdrop.status();
SELECT fastdrop.reset_stats();

RESET ROLE;
DROP SCHEMA regress_fastdrop_user;
DROP ROLE regress_fastdrop_user;
DROP VIEW active_paths, drop_counts;
DROP PROCEDURE drop_one_page;
