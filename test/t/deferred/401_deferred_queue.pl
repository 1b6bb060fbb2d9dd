# Which drops are deferred, what the queue shows, and when the work is done in
# place after all.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Worker;
use Test::More;

my $node = new_drop_node('queue', 'max_locks_per_transaction = 256');
my $one  = 'drop: relations=1 by_lookup=1';

sub set_threshold
{
	my ($value) = @_;

	sql($node, "ALTER DATABASE postgres SET fastdrop.defer_threshold = '$value'");
	return;
}

sub drop_is_in_place
{
	my ($name, $counts, $before) = @_;
	my $file = make_table($node, 't');

	sql($node, ($before // '') . '; DROP TABLE t');
	is(on_disk($node, $file), $EMPTIED, "$name: the drop is done in place");
	is(take_counts($node),    $counts,  '... as counted');
	return;
}

drop_is_in_place('by default', $one);
is(worker_pid($node), '', 'there is no worker');

set_threshold('128kB');
is(hold_worker($node), worker_pid($node), 'the first deferred drop starts it');
drop_is_in_place('below the threshold', $one);
drop_is_in_place('path switched off',
	$one, 'SET fastdrop.defer_threshold = 0; SET fastdrop.disabled_paths = deferred');

make_table($node, 'huge', rows => 0);
my $huge  = file_of($node, 'huge');
my $bytes = add_segments($node, 'huge');
my $where = sql(
	$node, q{
	SELECT oid, dattablespace, pg_relation_filenode('huge') FROM pg_database
	WHERE datname = current_database()});
sql($node, 'DROP TABLE huge');
is( sql(
		$node, q{
		SELECT datid, spcid, relfilenode, bytes, queued_at <= now(), in_progress
		FROM fastdrop.pending WHERE bytes > 0}),
	"$where|$bytes|t|f",
	'the view shows a deferred drop');
is(on_disk($node, $huge), 'main main.1 main.2', 'its space is not free yet');

my %old = map { $_ => make_table($node, $_, rows => 5000) } qw(truncated rewritten);
$old{unlogged} = make_table($node, 'unlogged', rows => 5000, kind => 'UNLOGGED');
sql($node, $_) for 'TRUNCATE truncated', 'VACUUM FULL rewritten', 'VACUUM unlogged; DROP TABLE unlogged';
is(pending_count($node), 5, 'so are the old files of TRUNCATE and of a rewrite');
is(take_counts($node),   '', 'the sessions discarded nothing');

# The cause of an abort is often a full disk, and its record may yet be lost.
my $create = 'CREATE TABLE t AS SELECT generate_series(1, 5000) AS n';
sql($node, "BEGIN; $create; ROLLBACK; BEGIN; SAVEPOINT s; $create; ROLLBACK TO s; COMMIT");
is(take_counts($node), 'drop: relations=2 by_lookup=2', 'aborts are done in place');

my $file = make_table($node, 't', rows => 5000);
sql($node, q{BEGIN; DROP TABLE t; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'});
is(on_disk($node, $file), $EMPTIED, 'so is COMMIT PREPARED');

# With no file to keep its number from being reused, an entry could hit a new relation.
unlink $node->data_dir . '/' . make_table($node, 't', rows => 5000) or die "could not remove: $!";
sql($node, 'DROP TABLE t');
like(take_counts($node), qr/deferred: fallbacks=1 .a relation's main file is missing/,
	'so is a table without a main file');
is(pending_count($node), 5, 'none of those was queued');

my $event = $node->pg_version >= 17 ? 'FastdropDrain' : 'Extension';
my $waits = qq{FROM pg_stat_activity WHERE wait_event = '$event' AND query LIKE '%.drain()'};
my $drain = start_sql($node, 'SELECT fastdrop.drain()');
await_sql($node, "count(pg_cancel_backend(pid)) = 1 $waits");
like(finish_sql($drain), qr/canceling statement/, 'drain() shows its wait and can be cancelled');

$drain = start_sql($node, 'SELECT fastdrop.drain()');
await_sql($node, "count(*) = 1 $waits");
advance_worker($node, 'deferred-before-unlink');
is(sql($node, 'SELECT count(*) FROM fastdrop.pending WHERE in_progress'), 5, 'the worker takes all');
is(stale_buffers($node),  0,                    '... and discards the pages');
is(on_disk($node, $huge), 'main main.1 main.2', '... before it touches a file');
advance_worker($node, 'deferred-after-unlink');
is(on_disk($node, $_), $EMPTIED, '... and then frees the space') for $huge, values %old;
is(sql($node, "SELECT count(*) $waits"), 1, 'drain() waits until then');
release_worker($node);
is(finish_sql($drain),         '',                                '... and no longer');
is(take_counts($node), 'deferred: relations=5 by_pass=1', 'it took a single pass');
is(sql($node, 'SELECT count(*) FROM rewritten'), 5000, 'the new file is whole');

set_threshold(0);
hold_worker($node);
truncate $node->data_dir . '/' . make_table($node, 't'), 0 or die "could not truncate: $!";
sql($node, 'DROP TABLE t');
release_worker($node);
is( take_counts($node),
	'deferred: relations=2 fallbacks=1 (a page is cached past the end of its file)',
	'the worker reads the pool for the pages of a shortened file');

# A worker that has not begun to hold checkpoints off is no use.
await_sql($node, q{state = 'idle' FROM pg_stat_activity WHERE backend_type = 'pg_fastdrop worker'});
arm_probe($node, 'deferred-before-hold');
drop_is_in_place('slow worker', "$one; deferred: fallbacks=1 (the worker did not answer in time)");
is(pending_count($node), 0, '... and the entry is taken back');
disarm_probe($node, 'deferred-before-hold');

is(join(' ', orphan_files($node)), '', 'no file is orphaned');
is(stale_buffers($node),           0,  'no buffer is stale');

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
drop_is_in_place('no slot', "$one; deferred: fallbacks=1 (no background worker slot is free)");

stop_and_check_log($node);
done_testing();
