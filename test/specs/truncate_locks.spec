# The checks before an in-place TRUNCATE neither wait for nor take another
# session's tables, and other sessions see what the server would show them.

setup
{
	CREATE TABLE shared (id int PRIMARY KEY);
	INSERT INTO shared VALUES (1);
	CREATE ROLE regress_fastdrop_stranger;
	DO $$ BEGIN PERFORM fastdrop.reset_stats(); END $$;
}

teardown
{
	DROP TABLE shared;
	DROP ROLE regress_fastdrop_stranger;
}

session loader
step begin		{ BEGIN; }
step truncate	{ TRUNCATE shared; }
step load		{ INSERT INTO shared VALUES (2); }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }
step stats		{ SELECT relations, fallbacks FROM fastdrop.stats WHERE path = 'truncate'; }

session other
step read		{ TABLE shared; }
step other_truncate	{ TRUNCATE shared; }
step stranger	{ SET LOCAL ROLE regress_fastdrop_stranger; TRUNCATE shared; }

permutation begin truncate load truncate load read commit stats
permutation begin truncate load truncate read rollback stats

# Files that are new to one session are not new to another.
permutation begin truncate load other_truncate commit read stats

# The permission error comes without a wait for the lock.
permutation begin truncate stranger rollback read
