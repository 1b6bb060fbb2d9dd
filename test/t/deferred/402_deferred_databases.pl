# Commands that remove or copy whole folders, straight after a deferred drop.
# Each forces a checkpoint, which is all that makes it wait for the worker.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Worker;
use Test::More;

my $node = new_drop_node('databases', 'fastdrop.defer_threshold = 0');

# Copies of this database have the same file numbers.
sql($node, q{CREATE TABLESPACE elsewhere LOCATION ''; CREATE DATABASE model});
make_table($node, 't', database => 'model');
sql($node, 'VACUUM t', 'model');
my $create = 'CREATE DATABASE copy TEMPLATE model OID 50000 STRATEGY file_copy';

sub waits_for_worker
{
	my ($command) = @_;
	my $run = start_held_checkpoint($node, sub { start_sql($node, $command) });

	release_worker($node);
	return is(finish_sql($run), '', "... then $command succeeds");
}

# A stale request to unlink would be carried out by one of these checkpoints.
sub check_new_copy
{
	sql($node, "$create; CHECKPOINT; CHECKPOINT");
	is(on_disk($node, file_of($node, 't', 'copy')),
		'main main_fsm main_vm',
		'a new database with the same OID keeps its files');
	is(sql($node, 'SELECT count(*) FROM t', 'copy'), 1000, '... and its rows');
	return;
}

sql($node, $create);
for my $moment (undef, 'deferred-before-unlink', 'deferred-after-unlink')
{
	hold_worker($node);
	sql($node, 'DELETE FROM t; DROP TABLE t', 'copy');
	is(pending_count($node), 2, 'a drop is queued');
	advance_worker($node, $moment) if $moment;
	waits_for_worker('DROP DATABASE copy');
	check_new_copy();
}

# FORCE meets one session that must abort, and one that has handed its drop over
# but not yet asked for the final unlink.
hold_worker($node);
my $idle = $node->background_psql('copy');
$idle->query_safe('BEGIN; CREATE TABLE u AS SELECT 1 AS n');
arm_probe($node, 'deferred-admitted');
my $drop = start_sql($node, { database => 'copy' }, 'DROP TABLE t');
wait_for_probe($node, 'deferred-admitted');
my $force = start_held_checkpoint(
	$node,
	sub {
		my $offset = log_size($node);
		my $run    = start_sql($node, 'DROP DATABASE copy WITH (FORCE)');

		$node->wait_for_log(qr/terminating connection/, $offset);
		disarm_probe($node, 'deferred-admitted');
		return $run;
	});
release_worker($node);
is(finish_sql($force), '', '... then DROP DATABASE WITH (FORCE) succeeds');
finish_sql($drop);
$idle->quit;
is( take_counts($node),
	'drop: relations=1 by_lookup=1; deferred: relations=2 by_lookup=1',
	'... after one abort in place and one deferred drop');
check_new_copy();

hold_worker($node);
sql($node, 'DROP TABLE t', 'copy');
waits_for_worker('CREATE DATABASE second TEMPLATE copy STRATEGY file_copy');
is(join(' ', orphan_files($node, 'second')), '', '... and copies no orphan');

# This strategy copies only what the catalog lists, and need not wait.
make_table($node, 't', database => 'copy');
hold_worker($node);
sql($node, 'DROP TABLE t', 'copy');
sql($node, 'CREATE DATABASE third TEMPLATE copy STRATEGY wal_log');
release_worker($node);
is(join(' ', orphan_files($node, 'third')), '', 'nor does the other strategy');

# The target must be empty, and the source is copied file by file.
make_table($node, 'here',  database => 'copy');
make_table($node, 'there', database => 'copy', tablespace => 'elsewhere');
hold_worker($node);
sql($node, 'DROP TABLE here, there', 'copy');
waits_for_worker('ALTER DATABASE copy SET TABLESPACE elsewhere');
is(join(' ', orphan_files($node, 'copy')), '', '... and moves no orphan');
sql($node, 'DROP DATABASE copy');

make_table($node, 't', tablespace => 'elsewhere', kind => 'UNLOGGED');
hold_worker($node);
sql($node, 'DROP TABLE t');
waits_for_worker('DROP TABLESPACE elsewhere');

# DROP DATABASE waits for every process to answer, the idle worker included.
my $pid = worker_pid($node);
sql($node, 'DROP DATABASE second');
is(worker_pid($node), $pid, 'an idle worker does not block DROP DATABASE');

# Until the worker is done, the old file keeps its number from being reused.
# After TRUNCATE that number is no OID, so nothing else would.
declare_interference($node);
make_table($node, 't');
sql($node, 'TRUNCATE t; SELECT fastdrop.drain()');
my $file = file_of($node, 't');
my ($number) = $file =~ /(\d+)\z/;
hold_worker($node);
sql($node, 'DROP TABLE t');
advance_worker($node, 'deferred-before-unlink');
my $checkpoint = start_held_checkpoint($node, sub { start_sql($node, 'CHECKPOINT') });
sql($node, "SELECT set_next_oid($number)");
isnt(make_table($node, 'early'), $file, 'a queued file number is not reused');
release_worker($node);
finish_sql($checkpoint);
sql($node, "SELECT set_next_oid($number)");
is(make_table($node, 'late'), $file, '... until the checkpoint has completed');
sql($node, 'CHECKPOINT; CHECKPOINT');
$node->restart;
is(sql($node, 'SELECT count(*) FROM (TABLE early UNION ALL TABLE late) both_tables'),
	2000, '... and nothing removes the new files');

stop_and_check_log($node);
done_testing();
