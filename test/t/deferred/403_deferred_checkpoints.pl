# A checkpoint or base backup that starts after a deferred drop leaves no
# orphan, and deferred drops cannot put checkpoints off for ever.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(disarm_probe);
use FastDrop::Worker;
use IPC::Run;
use Test::More;

my $node = new_drop_node('checkpoints', 'fastdrop.defer_threshold = 0');

make_table($node, 'kept');

sub defer_a_drop
{
	my (%options) = @_;
	my $file = make_table($node, 't', %options);

	hold_worker($node);
	sql($node, 'DROP TABLE t');
	is(pending_count($node), 2, 'a drop is queued');
	return $file;
}

# Had the checkpoint completed, recovery would start after the commit record.
for my $moment ('deferred-holding', 'deferred-before-unlink')
{
	my $file = defer_a_drop($moment eq 'deferred-holding' ? () : (kind => 'UNLOGGED'));

	advance_worker($node, $moment) if $moment ne 'deferred-holding';
	my $checkpoint = start_held_checkpoint($node, sub { start_sql($node, 'CHECKPOINT') });
	$node->stop('immediate');
	finish_sql($checkpoint);
	disarm_probe($node, $moment);
	$node->start;
	is(on_disk($node, $file), '', "a crash at $moment leaves no file");
	like(take_counts($node), qr/\Areplay: relations=2 /, '... as replay drops it');
	await_sql($node, 'NOT EXISTS (TABLE fastdrop.pending)');
}

my $file   = defer_a_drop();
my $backup = start_held_checkpoint(
	$node,
	sub {
		IPC::Run::start(
			[
				'pg_basebackup', '--no-sync', '--checkpoint=fast',
				'-d', $node->connstr('postgres'), '-D', $node->backup_dir . '/held'
			]);
	});
release_worker($node);
ok($backup->finish, '... then the base backup succeeds');
is(join(' ', glob $node->backup_dir . "/held/$file*"), '', '... and has no file of the table');

my $standby = PostgreSQL::Test::Cluster->new('restored');
$standby->init_from_backup($node, 'held', has_streaming => 1);
$standby->start;
$file = defer_a_drop();
$node->wait_for_catchup($standby, 'replay', $node->lsn('flush'));
is(on_disk($standby, $file), '', 'a standby does not wait for the worker');
is(sql($standby, q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_fastdrop worker'}),
	0, '... and has none');
release_worker($node);
$standby->promote;
hold_worker($standby);
release_worker($standby);
is(take_counts($standby), 'deferred: relations=1 by_lookup=1', '... until it is promoted');
is(join(' ', orphan_files($standby)), '', 'the restored server has no orphan');
stop_and_check_log($standby);

$file = defer_a_drop();
my $checkpoint = start_held_checkpoint($node, sub { start_sql($node, 'CHECKPOINT') });
release_worker($node);
is(finish_sql($checkpoint),       '', '... then it completes');
is(on_disk($node, $file), '', '... and leaves not even an empty file');

# Drops from several sessions race the worker and checkpoints in a small pool.
# With fsync on, a request that outlives its file is a PANIC.
my $seed = $ENV{FASTDROP_SEED} // 1;
note "seed $seed";
$node->append_conf('postgresql.conf', "fsync = on\nshared_buffers = 1MB");
$node->restart;
hold_worker($node);
release_worker($node);
$node->pgbench(
	"--no-vacuum --client=4 --transactions=30 --random-seed=$seed",
	0, [qr{processed: 120/120}], [qr/\A(?!.*(?:error|WARNING))/s],
	'deferred drops race checkpoints',
	{
		'drop@5' => 'CREATE TABLE t:client_id AS TABLE kept; DROP TABLE t:client_id;',
		'checkpoint@1' => 'CHECKPOINT'
	});
sql($node, 'SELECT fastdrop.drain()');
cmp_ok(path_stats($node, 'deferred')->{relations}, '>', 1, '... through the worker');
is(stale_buffers($node), 0, '... and leave no buffer');

# Feed the worker a new drop during every round, so that its queue is never empty.
$node->append_conf('postgresql.conf', 'fsync = off');
$node->restart;
hold_worker($node);
$checkpoint = start_held_checkpoint($node, sub { start_sql($node, 'CHECKPOINT') });
for (1 .. 500)
{
	advance_worker($node, 'deferred-before-unlink');
	sql($node, 'CREATE TABLE t (); DROP TABLE t');
	advance_worker($node, 'deferred-after-unlink');
	last if !sql($node, 'SELECT count(*) FROM fastdrop.pending WHERE NOT in_progress');
}
like(take_counts($node), qr/did not answer in time/, 'a long shift stops admitting drops');
release_worker($node);
is(finish_sql($checkpoint), '', '... so that the checkpoint completes');

is(sql($node, 'SELECT count(*) FROM kept'), 1000, 'no other row is lost');
is(join(' ', orphan_files($node)),          '',   'no file is orphaned');
stop_and_check_log($node);
done_testing();
