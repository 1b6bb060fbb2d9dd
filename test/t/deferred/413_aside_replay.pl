# Replay takes the list of files out of a record that it defers.  Everything else
# in the record must still be applied, and recovery must end where it would have.

use strict;
use warnings;

use FastDrop;
use FastDrop::Aside;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use PostgreSQL::Test::Utils;
use Test::More;

# At this rate the files wait until the test frees them.
my ($primary, $standby) =
  new_pair("fastdrop.free_rate = 1kB\ntrack_commit_timestamp = on");
my $cascade = new_standby($standby, 'cascade', test_module => 1, start => 0);

sql($standby, q{SELECT pg_create_physical_replication_slot('keep', true)});
make_table($primary, 'kept');

# A record lists subtransactions before its files.  After them come statistics,
# invalidations, the prepared transaction and the origin.
sql($primary, q{SELECT pg_replication_origin_create('far')});
my $serial = 0;
for (
	[ 'COMMIT',                                       1 ],
	[ q{PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'},   1 ],
	[ 'ROLLBACK',                                     0 ],
	[ q{PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'}, 0 ])
{
	my ($ending, $commits) = @{$_};
	my $old = make_table($primary, 'old' . ++$serial);

	replay('');
	my $reader = $standby->background_psql('postgres');
	my $oid = $reader->query_safe("SELECT tableoid FROM old$serial LIMIT 1");

	$reader->query_safe('SELECT pg_stat_force_next_flush()');
	reset_stats($standby);
	replay(
		qq{SELECT pg_replication_origin_session_setup('far');
		BEGIN;
		SELECT pg_replication_origin_xact_setup('0/$serial', '200$serial-01-01');
		SAVEPOINT a; INSERT INTO kept VALUES (-$serial);
		SAVEPOINT b; DROP TABLE old$serial; CREATE TABLE new$serial AS SELECT 1 AS n;
		$ending});
	like(take_counts($standby), qr/deferred: relations=1$/, "$ending: replay sets the file aside");

	my $state = qq{
		SELECT to_regclass('old$serial'), to_regclass('new$serial'),
			(SELECT pg_xact_commit_timestamp_origin(xmin) FROM kept WHERE n = -$serial),
			(SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock'),
			(SELECT remote_lsn FROM pg_replication_origin_status),
			pg_stat_have_stats('relation', oid, $oid)
		FROM pg_database WHERE datname = current_database()};
	is($reader->query_safe($state), sql($primary, $state), '... and applies the rest of the record');
	is(on_disk($standby, $old) eq '', !!$commits, '... and the old file is gone only if it commits');
	$reader->quit;
}

# Files that belong to no database, that only an unlogged table has, or whose database goes.
sql($primary, 'CREATE DATABASE other');
make_table($primary, 't', database => 'other');
sql($primary, 'DROP TABLE t', 'other');
replay(
	q{DROP DATABASE other;
	VACUUM FULL pg_authid;
	CREATE UNLOGGED TABLE unlogged (n serial PRIMARY KEY);
	INSERT INTO unlogged DEFAULT VALUES;
	DROP TABLE unlogged;
	CHECKPOINT});
for my $node ($primary, $standby)
{
	is(sql($node, 'SELECT count(*) > 0 FROM fastdrop.pending WHERE spcid = 1664'),
		't', $node->name . ": a shared catalog's files wait");
	sql($node, 'SELECT fastdrop.drain()');
	is(join(' ', aside_files($node), orphan_files($node)), '', '... and in the end nothing is left');
}

# A standby of the standby stops just short of a drop, and then just after it.
my $file = make_table($primary, 't');
my $xid = sql($primary, 'BEGIN; DROP TABLE t; SELECT pg_current_xact_id(); COMMIT');
replay('');
$cascade->append_conf('postgresql.conf', "recovery_target_xid = $xid\nrecovery_target_inclusive = off");
$cascade->start;
await_sql($cascade, q{pg_get_wal_replay_pause_state() = 'paused'});
is(on_disk($cascade, $file), 'main main_fsm', 'a recovery target before the drop keeps the files');
$cascade->append_conf('postgresql.conf', 'recovery_target_inclusive = on');
$cascade->restart;
await_sql($cascade, q{pg_get_wal_replay_pause_state() = 'paused'});
is(on_disk($cascade, $file), '', '... and one after it does not');
sql($cascade, 'SELECT pg_wal_replay_resume()');
await_sql($cascade, 'NOT pg_is_in_recovery()');
is(join(' ', orphan_files($cascade)), '', '... nor leaves an orphan when recovery ends');

# A promotion that is asked for in mid-move.
$file = make_table($primary, 't');
arm_probe($standby, 'aside-moved');
sql($primary, 'TRUNCATE t');
wait_for_probe($standby, 'aside-moved');
sql($standby, 'SELECT pg_promote(wait => false)');
disarm_probe($standby, 'aside-moved');
await_sql($standby, 'NOT pg_is_in_recovery()');
is(on_disk($standby, $file), '', 'a promotion waits for the move');

# Recovery with no postmaster, which is how pg_rewind runs it, can have no reclaimer.
$file = file_of($primary, 't');
sql($primary, 'INSERT INTO t VALUES (1); DROP TABLE t');
$primary->stop('immediate');
my @before = aside_files($primary);
ok(run_log([ 'postgres', '--single', '-D', $primary->data_dir, 'postgres' ], '<', \''),
	'single-user mode recovers');
is(join(' ', on_disk($primary, $file) || (), aside_files($primary)), "@before", '... and frees in place');

# A pgsql_tmp that is a link to the same disk is used, and emptied at the next start.
my $folder = $primary->data_dir . '/base/pgsql_tmp';
rename $folder, $primary->basedir . '/tmp' or die "could not move $folder: $!\n";
symlink $primary->basedir . '/tmp', $folder or die "could not link $folder: $!\n";
$primary->start;
is(join(' ', aside_files($primary)), '', 'a start empties a linked pgsql_tmp');
await_sql($primary, 'worker_pid IS NOT NULL FROM fastdrop.status()');
make_table($primary, 't', rows => 10_000);
sql($primary, 'DROP TABLE t; CHECKPOINT');
ok(aside_files($primary), '... and files are set aside there');

for my $node ($cascade, $standby, $primary)
{
	sql($node, 'SELECT fastdrop.drain()');
	is(join(' ', aside_files($node)),           '',   $node->name . ' frees what waits');
	is(sql($node, 'SELECT count(*) FROM kept'), 1002, '... and has its other rows');
	stop_and_check_log($node);
}
done_testing();
