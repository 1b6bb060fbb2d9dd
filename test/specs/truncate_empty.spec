# Other sessions cannot tell that an empty table kept its files.  The expected
# output is the stock server's, but for the counters.

setup
{
	CREATE TABLE vacant (id int PRIMARY KEY);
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
step commit			{ COMMIT; }
step rollback		{ ROLLBACK; }
step stats			{ SELECT skipped, fallbacks FROM fastdrop.stats WHERE path = 'empty'; }

session b
step b_begin		{ BEGIN; }
step b_snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM other; }
step b_serializable	{ BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO other VALUES (1); }
step b_insert		{ INSERT INTO vacant VALUES (1); }
step b_read			{ TABLE vacant; }
step b_index		{ SELECT pg_relation_size('vacant_pkey') > 0 AS has_pages; }
step b_grant		{ GRANT SELECT ON vacant TO PUBLIC; }
step b_grant_other	{ GRANT SELECT ON other TO PUBLIC; }
step b_fill_other	{ INSERT INTO other VALUES (1); }
step b_commit		{ COMMIT; }
step b_rollback		{ ROLLBACK; }

# It is empty or not only once the lock is ours.
permutation b_begin b_read truncate b_insert b_commit b_read stats

# The table and its indexes stay locked.
permutation begin truncate b_insert commit b_read stats
permutation begin truncate b_index commit stats

# Before 18 GRANT takes no lock on the table, but both write its pg_class row.
permutation begin truncate b_grant rollback stats
permutation b_begin b_grant truncate b_rollback stats

# While it waits for that row it has not gone on to the next table.
permutation b_fill_other b_begin b_grant truncate_both b_grant_other b_rollback stats

permutation b_snapshot begin truncate load commit b_read b_commit stats

# Truncating is a write that conflicts with having read nothing.
permutation serializable b_serializable b_read b_commit truncate commit
