# Checkpoints and crashes at each moment of setting files aside and freeing them,
# on a primary and on a standby.

use strict;
use warnings;

use FastDrop;
use FastDrop::Aside;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Worker;
use Test::More;

# The server is not to tidy up for us.
my @nodes = my ($primary, $standby) =
  new_pair("remove_temp_files_after_crash = off\nfastdrop.free_rate = 0");

make_table($primary, 'kept');

# Drop a table of three segments, with the node's process stopped at the moment.
sub drop_until
{
	my ($node, $moment, $statement) = @_;
	my $file = big_table('t');

	# Recovery is not to go back to the rows, and fill in the gigabytes before them.
	replay('CHECKPOINT');
	sql($standby, 'CHECKPOINT');

	await_freed($node);
	arm_probe($node, $moment);
	await_sql($primary, 'worker_pid IS NOT NULL FROM fastdrop.status()');
	sql($primary, $statement // 'DROP TABLE t');
	return ($file, wait_for_probe($node, $moment));
}

sub kill_at
{
	my ($node, $moment, $pid) = @_;
	my $offset = log_size($node);

	arm_probe($node, $moment, 'pass');
	kill 'KILL', $pid or die "could not kill $pid: $!\n";
	$node->wait_for_log(qr/reinitializing.*ready to accept/s, $offset);
	disarm_probe($node, $moment);
	await_sql($node, 'true');
	return;
}

sub nothing_is_left
{
	my ($node, $file) = @_;

	replay('');
	await_freed($node);
	return is(join(' ', on_disk($node, $file) || (), aside_files($node)),
		'', '... and after a crash there nothing is left');
}

# The last segment goes first, and the first one's name never does.
for (
	[ 'aside-moved',       'main main.1 main_fsm' ],
	[ 'aside-linked',      'main main_fsm' ],
	[ 'aside-before-swap', 'main main_fsm' ])
{
	my ($moment, $files) = @{$_};
	my ($file, $pid) = drop_until($primary, $moment);

	is(on_disk($primary, $file), $files, "primary: at $moment no segment is missing");
	is(stale_buffers($primary),  0,      '... no page is cached');
	is(pending_count($primary),  1,      '... the view has the table once');
	kill_at($primary, $moment, $pid);
	nothing_is_left($primary, $file);
}

for my $node (@nodes)
{
	for my $moment (qw(reclaim-before-cut reclaim-before-unlink))
	{
		my ($file, $pid) = drop_until($node, $moment);

		ok(aside_files($node), $node->name . ": files wait at $moment");
		kill_at($node, $moment, $pid);
		nothing_is_left($node, $file);
	}
}

# For a DROP the server would flush by itself, before it drops the statistics.
my ($file) = drop_until($standby, 'replay-before-flush', 'TRUNCATE t');
like(on_disk($standby, $file), qr/\Amain main.1 main.2\b/, 'standby: no file moves before the flush');
is(sql($standby, 'SELECT count(*) FROM t'), 0, '... or before queries have the new file');
arm_probe($standby, 'aside-moved');
disarm_probe($standby, 'replay-before-flush');
wait_for_probe($standby, 'aside-moved');
is(sql($standby, 'SELECT min_recovery_end_lsn > pg_last_wal_replay_lsn() FROM pg_control_recovery()'),
	't', '... and at the first move recovery cannot end before the drop');
like(on_disk($standby, $file), qr/\Amain main.1(?! main.2)/, '... no segment is missing');
is(stale_buffers($standby), 0, '... no page is cached');
$standby->stop('immediate');
disarm_probe($standby, 'aside-moved');
$standby->start;
nothing_is_left($standby, $file);
replay('DROP TABLE t');

# With fsync on, a request that outlives its file is a PANIC.
for my $node (@nodes)
{
	sql($node, 'CHECKPOINT; ALTER SYSTEM SET fsync = on; SELECT pg_reload_conf()');
}
replay('CHECKPOINT');
big_table('t');
arm_probe($_, 'aside-moved') for @nodes;
sql($primary, 'DROP TABLE t');
wait_for_probe($_, 'aside-moved') for @nodes;
my $offset = log_size($standby);
sql($standby, 'CHECKPOINT');
ok($standby->log_contains(qr/restartpoint complete/, $offset), 'a restartpoint misses no moved file');
my $checkpoint = start_held_checkpoint($primary, sub { start_sql($primary, 'CHECKPOINT') });
disarm_probe($_, 'aside-moved') for @nodes;
is(finish_sql($checkpoint), '', '... and misses none either');

replay('CHECKPOINT');
for my $node (reverse @nodes)
{
	is(join(' ', orphan_files($node)),          '',   $node->name . ' has no orphan');
	is(sql($node, 'SELECT count(*) FROM kept'), 1000, '... and has its other rows');
	stop_and_check_log($node, qr/terminated by signal 9|because of crash of another/);
}
done_testing();
