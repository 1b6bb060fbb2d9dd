# What other sessions see of an empty table that keeps its files, and what waits for what.

setup
{
	CREATE TABLE vacant (id int PRIMARY KEY, body text);
	CREATE TABLE other (id int);
	DO $$ BEGIN PERFORM fastdrop.reset_stats(); END $$;
}

teardown { DROP TABLE vacant, other; }

session a
step begin			{ BEGIN; }
step serializable	{ BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM other; }
step truncate		{ TRUNCATE vacant; }
step truncate_both	{ TRUNCATE vacant, other; }
step load			{ INSERT INTO vacant VALUES (2); }
step read			{ TABLE vacant; }
step savepoint		{ SAVEPOINT a; }
step commit			{ COMMIT; }
step stats			{ SELECT skipped, fallbacks FROM fastdrop.stats WHERE path = 'empty'; }

session b
step b_begin		{ BEGIN; }
step b_snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM other; }
step b_serializable	{ BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO other VALUES (1); }
step b_insert		{ INSERT INTO vacant VALUES (1); }
step b_read			{ TABLE vacant; }
step b_rename		{ ALTER INDEX vacant_pkey RENAME TO vacant_key; }
step b_hold_toast	{
	DO $$ BEGIN
		EXECUTE 'TABLE ' || (SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'vacant');
	END $$;
}
step b_lock_catalog	{ LOCK pg_class IN SHARE MODE; }
step b_analyze		{ ANALYZE vacant; }
step b_grant		{ GRANT SELECT ON vacant TO PUBLIC; }
step b_grant_other	{ GRANT SELECT ON other TO PUBLIC; }
step b_fill_other	{ INSERT INTO other VALUES (1); }
step b_commit		{ COMMIT; }
step b_rollback		{ ROLLBACK; }

# It is empty or not only once the lock is ours.
permutation b_begin b_read truncate b_insert b_commit b_read stats

# The table stays locked, and nobody can alter its indexes.
permutation begin truncate b_insert commit b_read stats
permutation begin truncate b_rename load commit

# It waits for an index as the server does, without a lock on pg_class.
permutation b_begin b_rename truncate b_lock_catalog b_commit stats

# A write does not wait for the stronger locks that new files need.
permutation begin truncate b_begin b_hold_toast b_read load commit b_commit stats

# Neither a read nor a savepoint writes to pg_class.  The first write does.
permutation begin truncate b_begin b_lock_catalog b_read savepoint read commit b_commit stats
permutation begin truncate b_begin b_lock_catalog load b_commit commit stats

# Before 18 GRANT takes no lock on the table, but both write a stale row of pg_class.
permutation b_analyze b_begin b_grant truncate b_rollback stats

# While it waits for that row it has not gone on to the next table.
permutation b_analyze b_fill_other b_begin b_grant truncate_both b_grant_other b_rollback stats

permutation b_snapshot begin truncate load commit b_read b_commit stats

# Truncating is a write that conflicts with having read nothing.
permutation serializable b_serializable b_read b_commit truncate commit
