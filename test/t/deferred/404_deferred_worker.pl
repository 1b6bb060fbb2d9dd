# The worker finishes what it has admitted whatever signal it gets, and comes
# back.  If it cannot finish, crash recovery does.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Worker;
use PostgreSQL::Test::Utils;
use Test::More;

my $capacity = 4096;
my $node = new_drop_node('worker', 'max_locks_per_transaction = 256');
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'pg_fastdrop worker'};

# A leftover init fork would wipe whichever table took the file number next.
sub defer_unlogged_drop
{
	my $file = make_table($node, 't', kind => 'UNLOGGED');
	my $pid  = hold_worker($node);

	sql($node, 'SET fastdrop.defer_threshold = 0; DROP TABLE t');
	like(on_disk($node, $file), qr/\Amain .*main_init/, 'an unlogged table is queued');
	return ($file, $pid);
}

# So far the worker is one that a drop launched.
my ($file, $pid) = defer_unlogged_drop();
advance_worker($node, 'deferred-before-unlink');
sql($node, "SELECT pg_cancel_backend($pid), pg_terminate_backend($pid)");
release_worker($node);
is(on_disk($node, $file), $EMPTIED, 'after SIGINT and SIGTERM the worker finishes its shift');
await_sql($node, "worker_pid <> $pid FROM fastdrop.status()");
ok($node->log_contains(qr/\(PID $pid\) exited with exit code 1/), '... exits and comes back');

for my $action (qw(kill error))
{
	my $offset = log_size($node);

	($file) = defer_unlogged_drop();
	arm_probe($node, 'deferred-before-unlink', $action);
	disarm_probe($node, 'deferred-holding');
	await_restart($node, $offset);
	disarm_probe($node, 'deferred-before-unlink');
	is(on_disk($node, $file), '', "$action in mid-shift: crash recovery finishes the drop");
}
hold_worker($node);
release_worker($node);
await_sql($node, "count(*) = 1 $workers");
is(take_counts($node), 'deferred: relations=1 by_lookup=1', 'one worker serves after the crashes');

sql($node, 'ALTER SYSTEM SET log_min_messages = debug4');
$node->append_conf('postgresql.conf', 'fastdrop.defer_threshold = 0');
$node->restart;
await_sql($node, "state = 'idle' $workers");
$pid = worker_pid($node);
is($pid, sql($node, "SELECT pid $workers"), 'with a threshold it starts at start-up');

# A process that never reads the shared queue of invalidations lets it fill up.
sql(
	$node, q{
	SET log_min_messages = warning;
	DO $$ BEGIN FOR i IN 1..500 LOOP
		CREATE VIEW passing AS SELECT 1; DROP VIEW passing; COMMIT;
	END LOOP; END $$});
ok($node->wait_for_log(qr/\[$pid\] DEBUG: +ProcessCatchupEvent/), 'an idle worker reads invalidations');
sql($node, 'ALTER SYSTEM RESET log_min_messages; SELECT pg_reload_conf()');

# Fill the queue to the brim.
$file = make_table($node, 't');
$pid  = hold_worker($node);
is(sql($node, "SELECT state, backend_xid, backend_xmin $workers"),
	'active||', 'a shift shows as activity, and holds VACUUM back by no XID');
sql(
	$node, qq{
	DO \$\$ BEGIN FOR i IN 2..$capacity LOOP
		EXECUTE format('CREATE SEQUENCE s%1\$s; DROP SEQUENCE s%1\$s', i);
	END LOOP; END \$\$});
is(pending_count($node), $capacity, 'the queue is full');
sql($node, 'DROP TABLE t');
is(on_disk($node, $file), $EMPTIED, 'the next drop is done in place');
like(take_counts($node), qr/by_lookup=1; deferred: fallbacks=1 .the queue is full/, '... and counted');

# Shut down now, with a session that has to abort.
my $late = $node->background_psql('postgres');
$late->query_safe('BEGIN; CREATE TABLE aborted AS SELECT 1 AS n');
my $offset = log_size($node);
system_or_bail('pg_ctl', '-D', $node->data_dir, '--mode=fast', '--no-wait', 'stop');
$node->wait_for_log(qr/terminating connection/, $offset);
is(checkpoints_since($node, $offset), 0, 'a fast shutdown waits for the worker');
disarm_probe($node, 'deferred-holding');
$node->wait_for_log(qr/database system is shut down/, $offset);
$late->quit;

sub start_after_shutdown
{
	Time::HiRes::usleep(5000) while -e $node->data_dir . '/postmaster.pid';
	$node->_update_pid(0);    ## no critic (ProtectPrivateSubs)
	$offset = log_size($node);
	$node->start;
	ok($node->log_contains(qr/database system was shut down at/, $offset), '... is clean');
	is(join(' ', orphan_files($node)), '', '... and leaves no orphan');
	return;
}
start_after_shutdown();

# The worker may leave before a session has asked for the final unlink.
sql(
	$node, q{
	CREATE TABLE t AS SELECT 1 AS n;
	CREATE TABLE first AS SELECT 1 AS n});
await_sql($node, "state = 'idle' $workers");
$pid = hold_worker($node);
arm_probe($node, 'deferred-admitted');
my $drop = start_sql($node, 'DROP TABLE t');
wait_for_probe($node, 'deferred-admitted');
release_worker($node);
$offset = log_size($node);
system_or_bail('pg_ctl', '-D', $node->data_dir, '--mode=fast', '--no-wait', 'stop');
$node->wait_for_log(qr/\(PID $pid\) exited/, $offset);
is(checkpoints_since($node, $offset), 0, 'a shutdown waits for a session that outlives the worker');
disarm_probe($node, 'deferred-admitted');
finish_sql($drop);
start_after_shutdown();

# Once it has exited, the worker is held back before it can take up its post.
await_sql($node, "state = 'idle' $workers");
arm_probe($node, 'deferred-starting');
sql($node, "SELECT pg_terminate_backend(pid) $workers");
await_sql($node, 'worker_pid IS NULL FROM fastdrop.status()');
$file = file_of($node, 'first');
sql($node, 'DROP TABLE first');
is(on_disk($node, $file), $EMPTIED, 'with the worker absent a drop is done in place');
like(take_counts($node), qr/deferred: fallbacks=1 .the worker is not running/, '... and counted');
disarm_probe($node, 'deferred-starting');

stop_and_check_log($node,
	qr/PANIC: +pg_fastdrop worker could not finish|"pg_fastdrop worker" .* terminated by signal [69]:/);
done_testing();
