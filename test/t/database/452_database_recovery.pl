# Dropped databases across crashes, on standbys, and without the library.

use strict;
use warnings;

use FastDrop;
use FastDrop::Database;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use Test::More;

my $primary = new_database_node('primary', "fastdrop.defer_databases = off\nrestart_after_crash = on");
my $standby = new_standby($primary, 'standby', stock => 1);
my $no_worker =
  q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'pg_fastdrop database worker')};
my $none_waits = 'NOT EXISTS (SELECT FROM pg_database WHERE datconnlimit = -2)';

# Replay warns of a folder that is gone already, on a stock server too.
my $replayed_twice = qr{could not (?:open|stat) directory "base/\d+"|useless files may be left behind};

sub catch_up
{
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	return;
}

sub stop_worker_at
{
	my ($moment, $database) = @_;

	arm_probe($primary, $moment);
	my $job = start_sql($primary, 'SET fastdrop.defer_databases = on', "DROP DATABASE $database",
		'SELECT fastdrop.drain()');
	wait_for_probe($primary, $moment);
	return $job;
}

sub crash_at
{
	my ($moment, $database) = @_;
	my $job = stop_worker_at($moment, $database);

	# Flush what the paused process has written.
	sql($primary, 'SELECT pg_current_xact_id(); CREATE TABLE flush (); DROP TABLE flush');
	$primary->stop('immediate');
	finish_sql($job);
	disarm_probe($primary, $moment);
	return;
}

sub new_database
{
	my $oid = create_database($primary, 'd');

	sql($primary, 'CREATE TABLE t AS SELECT generate_series(1, 1000) n; VACUUM FULL pg_class', 'd');
	return $oid;
}

new_database();
crash_at('database-marked', 'd');
$primary->start;
is(sql($primary, 'SELECT count(*) FROM t', 'd'), 1000, 'a crash before the commit loses nothing');

# The setting is off at each start.
for my $moment (qw(discarded folder-removed before-commit))
{
	new_database() if $moment ne 'discarded';
	crash_at("database-$moment", 'd');
	$primary->start;
	await_sql($primary, $none_waits);
	catch_up();
	is(stray_folders($primary) . stray_folders($standby), '', "after a crash at $moment both nodes are clean");
}
await_sql($primary, $no_worker);
pass('a worker that nobody has asked for gives its slot back');

my $oid = new_database();
crash_at('database-after-checkpoint', 'd');
$primary->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$primary->start;
sql($primary, 'DROP DATABASE ' . waiting_name($primary, $oid));
catch_up();
is(stray_folders($primary) . stray_folders($standby), '', 'without the library a plain drop finishes');

# A promotion finds a session in the database, which the standby has let stay.
for my $node ($primary, $standby)
{
	$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'pg_fastdrop, fastdrop_test'});
	$node->restart;
}
$oid = new_database();
catch_up();
my $reader = start_sql($standby, { database => 'd' }, 'SELECT pg_sleep(600)');
await_sql($standby, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')});
my $job = stop_worker_at('database-before-checkpoint', 'd');
catch_up();
is(sql($standby, "SELECT fastdrop.drain() \\gset\nSELECT datid, $no_worker FROM fastdrop.pending"),
	"$oid|t", 'a standby shows the database, and neither waits nor works');
$standby->promote;
like(finish_sql($reader), qr/terminating connection/, 'after a promotion the worker ends its sessions');
await_sql($standby, $none_waits);
is(stray_folders($standby), '', '... and removes it');

# After a backend's crash the postmaster starts the worker again.
my $offset = log_size($primary);
kill 'KILL', wait_for_probe($primary, 'database-before-checkpoint');
finish_sql($job);
disarm_probe($primary, 'database-before-checkpoint');
$primary->wait_for_log(qr/ready to accept connections/, $offset);
await_sql($primary, "$none_waits AND $no_worker");
is(stray_folders($primary), '', 'a worker that is killed is followed by another');

stop_and_check_log($primary, qr/$replayed_twice|terminated by signal 9|terminating connection because of (?:crash|immediate)/);
stop_and_check_log($standby, $replayed_twice);
done_testing();
