# Files that are set aside meet DROP TABLESPACE, a restart, a promotion, the
# server's programs, the removal of the extension and a lack of worker slots.

use strict;
use warnings;

use FastDrop;
use FastDrop::Aside;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Worker;
use PostgreSQL::Test::Utils;
use Test::More;

# At this rate a large table's files wait for weeks.
my @nodes = my ($primary, $standby) = new_pair("fastdrop.free_rate = 1kB\nwal_keep_size = 256MB");

sub tablespace_is_gone
{
	replay('');
	is(join(' ', glob $_->data_dir . '/pg_tblspc/*'), '', '... and leaves no folder on the ' . $_->name)
	  for @nodes;
	return;
}

# Tests that a program's report of its files names some, and none that is set aside.
sub passes_them_by
{
	my @command = @_;
	my $report = join '', run_command(\@command);

	like($report, qr{base/\d+/1259}, "$command[0] goes through the files");
	unlike($report, qr/pgsql_tmp_fastdrop/, '... but not those that are set aside');
	return;
}

sub table_elsewhere
{
	replay(q{CREATE TABLESPACE elsewhere LOCATION ''});
	return big_table('t', tablespace => 'elsewhere');
}

table_elsewhere();
big_table('here');
drop_aside('t', 'here');
is(pending_count($_), 2, $_->name . ': files wait in two tablespaces') for @nodes;
is(run_sql($primary, 'DROP TABLESPACE elsewhere'), '', 'DROP TABLESPACE frees its own');
tablespace_is_gone();
is(pending_count($_), 1, '... and no others on the ' . $_->name) for @nodes;

# The worker reaches this drop only after the command has looked for files.
table_elsewhere();
hold_worker($primary);
sql($primary, 'DROP TABLE t');
my $command = start_held_checkpoint($primary, sub { start_sql($primary, 'DROP TABLESPACE elsewhere') });
release_worker($primary);
is(finish_sql($command), '', '... then DROP TABLESPACE succeeds');
like(take_counts($primary), qr/fallbacks=1 .a tablespace is being dropped/, '... as nothing is set aside');
tablespace_is_gone();

# And here it has already decided to move the files.
table_elsewhere();
arm_probe($primary, 'aside-before-move');
sql($primary, 'DROP TABLE t');
wait_for_probe($primary, 'aside-before-move');
my $waits = q{FROM pg_stat_activity WHERE wait_event = 'Extension' AND query LIKE 'DROP TABLESPACE%'};
$command = start_sql($primary, 'DROP TABLESPACE elsewhere');
await_sql($primary, "count(pg_cancel_backend(pid)) = 1 $waits");
like(finish_sql($command), qr/canceling statement/, 'DROP TABLESPACE waits for a move, and can be cancelled');
$command = start_sql($primary, 'DROP TABLESPACE elsewhere');
await_sql($primary, "count(*) = 1 $waits");
disarm_probe($primary, 'aside-before-move');
is(finish_sql($command), '', '... or else succeeds');
tablespace_is_gone();

reset_stats($primary);
table_elsewhere();
drop_aside('t');
is(take_counts($primary), 'deferred: relations=1 by_pass=1', 'neither command bars later drops');
replay('DROP TABLESPACE elsewhere');
big_table('t');
drop_aside('t');

ok(aside_files($_), $_->name . ': files wait') for @nodes;
$standby->stop;
ok(aside_files($standby), 'a shutdown does not wait for them');
my $mode = sql($primary, 'SHOW data_checksums') eq 'on' ? '--check' : '--enable';
$primary->stop;
passes_them_by('pg_checksums', $mode, '--no-sync', '--verbose', $primary->data_dir);
$primary->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$primary->start;
is(join(' ', aside_files($primary)), '', 'a server without the extension removes them at its start');

# With no queries allowed, an ordinary worker would never start.
$standby->append_conf('postgresql.conf', 'hot_standby = off');
$standby->start;
is(join(' ', aside_files($standby)), '', '... and so does one with it');
arm_probe($standby, 'reclaim-before-unlink');
make_table($primary, 't', rows => 1);
sql($primary, 'DROP TABLE t');
ok(wait_for_probe($standby, 'reclaim-before-unlink'), 'a standby that takes no queries frees files');
disarm_probe($standby, 'reclaim-before-unlink');

# Deferral is switched on while this one runs.
$standby->append_conf('postgresql.conf', "hot_standby = on\nfastdrop.defer_threshold = -1");
$standby->restart;
is(worker_pid($standby), '', 'with deferral off a standby has no worker');
sql($standby, 'ALTER SYSTEM SET fastdrop.defer_threshold = 0; SELECT pg_reload_conf()');
await_sql($standby, q{current_setting('fastdrop.defer_threshold') = '0'});

sub freed_for_want_of_reclaimer
{
	my ($name) = @_;

	big_table('u');
	reset_stats($standby);
	my @before = aside_files($standby);
	drop_aside('u');
	like(take_counts($standby), qr/deferred: .*the reclaimer is not running/, $name);
	is(join(' ', aside_files($standby)), "@before", '... so files are freed in place');
	return;
}
freed_for_want_of_reclaimer('the first drop finds no reclaimer');
await_sql($standby, 'worker_pid IS NOT NULL FROM fastdrop.status()');
big_table('t');
drop_aside('t');
await_sql($standby, 'in_progress FROM fastdrop.pending');
my $pid = worker_pid($standby);
arm_probe($standby, 'deferred-starting');
kill 'TERM', $pid or die "could not signal the reclaimer: $!\n";
wait_for_probe($standby, 'deferred-starting');
freed_for_want_of_reclaimer('nor does one after SIGTERM');
disarm_probe($standby, 'deferred-starting');
await_sql($standby, "worker_pid <> $pid FROM fastdrop.status()");
ok($standby->poll_query_until('postgres', 'SELECT in_progress FROM fastdrop.pending'),
	'replay launches the reclaimer, and after SIGTERM the next one carries on');

$standby->promote;
is(pending_count($standby), 1, 'the files still wait after a promotion');
sql($standby, 'CHECKPOINT');
$primary->stop;
passes_them_by('pg_rewind', '--dry-run', '--debug', '--target-pgdata', $primary->data_dir,
	'--source-server', $standby->connstr('postgres'));
set_rate($standby, 0);
await_freed($standby);
is(join(' ', aside_files($standby)), '', '... and are freed');
stop_and_check_log($standby);

# Crash recovery may need the space at the next record, whether or not a reclaimer runs.
$primary->append_conf('postgresql.conf', q{shared_preload_libraries = 'pg_fastdrop, fastdrop_test'});
$primary->start;
my $file = make_table($primary, 't', rows => 0);
add_segments($primary, 't');
hold_worker($primary);
sql($primary, 'DROP TABLE t');
$primary->stop('immediate');
disarm_probe($primary, 'deferred-holding');
$primary->start;
is(on_disk($primary, $file), '', 'crash recovery finishes a queued drop');
is(join(' ', aside_files($primary)), '', '... and sets nothing aside');
like(take_counts($primary), qr/deferred: .*recovery has not reached a consistent state/, '... as counted');

$primary->append_conf('postgresql.conf', "max_worker_processes = 1\nmax_logical_replication_workers = 0");
$primary->restart;
await_sql($primary, 'worker_pid IS NOT NULL FROM fastdrop.status()');
make_table($primary, 't');
sql($primary, 'DROP TABLE t; CHECKPOINT');
is( take_counts($primary),
	'deferred: relations=1 by_lookup=1 fallbacks=1 (no background worker slot is free for the reclaimer)',
	'with one slot a drop is still deferred');
is(join(' ', aside_files($primary), orphan_files($primary)), '', '... and freed at once');

stop_and_check_log($primary);
done_testing();
