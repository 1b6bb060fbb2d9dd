# Crashes and signals on either side of a drop's commit.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use Test::More;

my $node = new_drop_node('crash');
my $one  = 'relations=1 by_lookup=1';

make_table($node, 'kept');

my $session = $node->background_psql('postgres');
$session->query_safe('BEGIN; DROP TABLE kept; SELECT 1');
sql($node, 'CHECKPOINT');
crash_restart($node);
$session->quit;
is(sql($node, 'SELECT count(*) FROM kept'), 1000, 'a crash before the commit keeps the rows');

for my $moment (qw(drop-before-discard drop-before-unlink))
{
	my $file   = make_table($node, 't');
	my $offset = log_size($node);
	my $at     = "SET fastdrop_test.moment = '$moment'; SET fastdrop_test.action";

	run_sql($node, "$at = 'kill'", 'BEGIN', 'TRUNCATE t', 'INSERT INTO t VALUES (7)', 'COMMIT');
	await_restart($node, $offset);
	is(take_counts($node),    "replay: $one", "killed at $moment: recovery finishes the drop");
	is(on_disk($node, $file), '',             '... the old file is gone');
	is(sql($node, 'TABLE t'), 7,              '... and the new one is whole');

	# The cancel comes too late for the statement, but may hit the next.
	$file = file_of($node, 't');
	run_sql($node, "$at = 'cancel'", 'DROP TABLE t');
	is(take_counts($node),    "drop: $one", "a cancel at $moment does not stop the drop");
	is(on_disk($node, $file), $EMPTIED,     '... or keep the file');

	# A checkpoint here writes the doomed pages, or finds them gone.
	$file = make_table($node, 't');
	arm_probe($node, $moment);
	my $drop = start_sql($node, 'DROP TABLE t');
	my $pid  = wait_for_probe($node, $moment);
	sql($node, "CHECKPOINT; SELECT pg_terminate_backend($pid)");
	disarm_probe($node, $moment);
	finish_sql($drop);
	is(take_counts($node),    "drop: $one", "nor do a checkpoint and SIGTERM at $moment");
	is(on_disk($node, $file), $EMPTIED,     '... or keep the file');
	sql($node, 'CHECKPOINT');
}

# A session that ends in a transaction aborts while it exits.
$session = $node->background_psql('postgres');
$session->query_safe('BEGIN; CREATE TABLE a AS TABLE kept; SAVEPOINT s; CREATE TABLE b ()');
$session->quit;
await_sql($node, q{relations = 2 FROM fastdrop.stats WHERE path = 'drop'});
is(take_counts($node), 'drop: relations=2 by_lookup=2', 'a lost session removes its new files');

# These drops are complete, so recovery meets files that are empty or missing.
make_table($node, $_) for qw(old prepared);
sql(
	$node, q{
	VACUUM old;
	CHECKPOINT;
	DELETE FROM old;
	DROP TABLE old;
	BEGIN; CREATE TABLE a AS TABLE kept; ROLLBACK;
	BEGIN; CREATE TABLE a AS TABLE kept; PREPARE TRANSACTION 'a'; ROLLBACK PREPARED 'a';
	CREATE UNLOGGED TABLE a AS TABLE kept;
	BEGIN; DROP TABLE a; PREPARE TRANSACTION 'a'; COMMIT PREPARED 'a';
	BEGIN; DROP TABLE prepared; CREATE TABLE b AS TABLE kept; PREPARE TRANSACTION 'open'});
crash_restart($node);
is(take_counts($node), 'replay: relations=4 by_lookup=4', 'recovery repeats each kind of drop');
sql($node, q{ROLLBACK PREPARED 'open'});
is(sql($node, 'SELECT count(*) FROM prepared'), 1000, '... but not one that is only prepared');

# Without WAL for its contents, a new file is synced at commit unless it is dropped.
$node->append_conf('postgresql.conf',
	"wal_level = minimal\nmax_wal_senders = 0\nwal_skip_threshold = 0");
$node->restart;
sql($node, 'BEGIN; CREATE TABLE a AS TABLE kept; CREATE TABLE b AS TABLE a; DROP TABLE a; COMMIT');
is(take_counts($node), "drop: $one", 'wal_level = minimal');
crash_restart($node);
is(sql($node, 'SELECT count(*) FROM b'), 1000, '... keeps the table that was not dropped');

is(join(' ', orphan_files($node)), '', 'no file is orphaned');
is(stale_buffers($node),           0,  'no buffer is stale');
is(amcheck_all($node),             '', 'nothing is corrupt');
stop_and_check_log($node, qr/terminated by signal 9:/);
done_testing();
