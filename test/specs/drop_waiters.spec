# Sessions that wait for a drop, or that it waits for, see what they would on
# the stock server.  The table's pages are dirty, so none may go too early.

setup
{
	CREATE TABLE doomed (n int);
	INSERT INTO doomed SELECT generate_series(1, 1000);
	DO $$ BEGIN PERFORM fastdrop.reset_stats(); END $$;
}

teardown { DROP TABLE IF EXISTS doomed; }

session dropper
setup			{ SET fastdrop.defer_threshold = -1; BEGIN; }
step drop		{ DROP TABLE doomed; }
step truncate	{ TRUNCATE doomed; INSERT INTO doomed VALUES (1); }
step rewrite	{ ALTER TABLE doomed ALTER n TYPE bigint; }
step savepoint	{ SAVEPOINT s; }
step undo		{ ROLLBACK TO s; }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }
step counts		{ SELECT relations, by_lookup, fallbacks FROM fastdrop.stats WHERE path = 'drop'; }

session other
step begin		{ BEGIN; }
step read		{ SELECT count(*) FROM doomed; }
step write		{ INSERT INTO doomed SELECT generate_series(1, 1000); }
step end		{ COMMIT; }

permutation drop read commit counts
permutation drop read rollback counts
permutation truncate read commit counts
permutation truncate read rollback counts
permutation rewrite write commit read counts
permutation savepoint truncate write undo read commit counts

# The pages that are added while the drop waits must go too.
permutation begin read drop write end commit counts
