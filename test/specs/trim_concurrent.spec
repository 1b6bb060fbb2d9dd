# A trim, paused between its two passes, and what other sessions do meanwhile.
# A row fills a page.  Table t has two such pages and ten empty ones, and table
# earlier has one empty page.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, pad char(5000) DEFAULT '') WITH (autovacuum_enabled = off);
	CREATE TABLE earlier (id int) WITH (autovacuum_enabled = off);
	ALTER TABLE t ALTER pad SET STORAGE PLAIN;
	INSERT INTO t VALUES (1), (2);
	DO $$ BEGIN
		INSERT INTO t SELECT generate_series(3, 12);
		INSERT INTO earlier VALUES (1);
		RAISE division_by_zero;
	EXCEPTION WHEN division_by_zero THEN
	END $$;
	SELECT FROM fastdrop.reset_stats();
}
setup { VACUUM (TRUNCATE false) t; }
teardown { DROP TABLE IF EXISTS t, earlier; }

session trimmer
setup
{
	LOAD 'fastdrop_test';
	SET fastdrop_test.moment = 'trim-after-scan';
	SET fastdrop_test.action = 'lock';
	SET fastdrop.trim_lock_time = 0;
}
step trim
{
	DO $$
	DECLARE
		before bigint; after bigint; steps int; locked float8; longest float8; reason text;
	BEGIN
		CALL fastdrop.trim_report('t', before, after, steps, locked, longest, reason);
		RAISE NOTICE '% to % pages, stopped: %', before, after, reason;
	END $$;
}
step vacuum { VACUUM t; }
step vacuum_both { VACUUM earlier, t; }
step vacuum_skip { VACUUM (SKIP_LOCKED, ANALYZE) t; }
step result
{
	SELECT array_agg(id ORDER BY id) AS ids,
		   pg_relation_size('t') / current_setting('block_size')::int AS pages,
		   (SELECT relations FROM fastdrop.stats WHERE path = 'trim') AS trimmed
	FROM t;
}

session gate
setup { SELECT FROM pg_advisory_lock(1); }
step open { SELECT FROM pg_advisory_unlock(1); }

session other
step begin { BEGIN; }
step insert { INSERT INTO t VALUES (3); }
step update { UPDATE t SET id = 4 WHERE id = 2; }
step copy { COPY t (id) FROM PROGRAM 'echo 5'; }
step lock { LOCK t IN SHARE UPDATE EXCLUSIVE MODE; }
step drop { DROP TABLE t; }
step commit { COMMIT; }
step rollback { ROLLBACK; }
step mark_visible { VACUUM (SKIP_LOCKED, TRUNCATE false) t; }

# Writers.  A row that was rolled back keeps its page too, for the index's sake.
permutation trim insert open result
permutation trim update open result
permutation trim copy open result
permutation trim begin insert rollback open result
permutation vacuum insert update copy open result

# A row that the scan meets before it is committed.
permutation begin insert trim commit open result

# No VACUUM can hide a write by marking its page all-visible again.
permutation trim insert mark_visible open result

# A trim waits its turn as VACUUM does, and the table may be gone by then.
permutation open begin lock trim commit result
permutation open begin drop trim commit

# VACUUM waits too, for a table that was taken while it trimmed an earlier one.
permutation vacuum_both begin lock open commit result

# SKIP_LOCKED warns once, and waits neither to trim nor to analyze.
permutation open begin lock vacuum_skip commit result
permutation open vacuum_skip result
