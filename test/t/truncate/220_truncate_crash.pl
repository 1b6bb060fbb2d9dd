# In-place truncation against crashes, checkpoints, wal_level = minimal and
# files of several segments.

use strict;
use warnings;

use FastDrop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Scripts qw(transcript);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $node = new_node(
	'main',
	test_module => 1,
	conf        => "autovacuum = off\nrestart_after_crash = off\ntemp_buffers = 256MB");

sql(
	$node, q{
	CREATE TABLE t (id int PRIMARY KEY, body text);
	INSERT INTO t SELECT generate_series(1, 100)});
my $refill = 'BEGIN; TRUNCATE t; INSERT INTO t SELECT generate_series(1001, 3000);';
my $rows = q{
	SELECT count(*), min(id) FROM t;
	SET enable_seqscan = off;
	SELECT count(*) FROM t WHERE id > 0};

for my $moment (map { "truncate-before-$_" } qw(wal discard cut index-build))
{
	my $offset = -s $node->logfile;

	transcript(
		$node, qq{
		$refill CHECKPOINT; UPDATE t SET body = 'dirty';
		SET fastdrop_test.moment = '$moment'; SET fastdrop_test.action = 'kill';
		TRUNCATE t;});
	$node->wait_for_log(qr/terminated by signal 9.*database system is shut down/s, $offset);

	# The postmaster logs its shutdown just before it exits.
	usleep(10_000) while -e $node->data_dir . '/postmaster.pid';
	$node->_update_pid(0);
	$node->start;
	is(sql($node, $rows), "100|1\n100", "a crash at $moment keeps the old rows");
}

# Start the TRUNCATE in a session of its own, and leave it paused.
sub pause_truncate
{
	my ($session, $moment, $table) = @_;

	arm_probe($node, $moment);
	$session->query_until(qr/started/, "\\echo started\nTRUNCATE $table;\n");
	return wait_for_probe($node, $moment);
}

# A checkpoint must not get past a truncation that is logged but not yet done.
sql($node, q{
	CREATE FUNCTION start_holders() RETURNS int AS 'fastdrop_test', 'fastdrop_test_checkpoint_start_holders' LANGUAGE C;
	CREATE FUNCTION end_holders() RETURNS int AS 'fastdrop_test', 'fastdrop_test_checkpoint_holders' LANGUAGE C});
for my $moment (map { "truncate-before-$_" } qw(discard cut))
{
	my $session = $node->background_psql('postgres');
	my $checkpointer = $node->background_psql('postgres');
	my $redo = 'SELECT redo_lsn FROM pg_control_checkpoint()';

	$session->query_safe("$refill CHECKPOINT; UPDATE t SET body = 'dirty'");
	my $before = sql($node, $redo);
	pause_truncate($session, $moment, 't');
	$checkpointer->query_until(qr/started/, "\\echo started\nCHECKPOINT;\n");

	# Before 17 the wait has no name, and shows only as a checkpoint that does not end.
	my $waiting = sql($node, 'SHOW server_version_num') >= 170000
	  ? q{wait_event = 'CheckpointDelayStart'}
	  : q{wait_event = 'CheckpointStart' OR wait_event = 'CheckpointDone'};
	ok($node->poll_query_until('postgres', "SELECT count(*) > 0 FROM pg_stat_activity WHERE $waiting"),
		"a checkpoint starts at $moment");
	is(sql($node, "SELECT start_holders(), end_holders(), ($redo)"), "1|1|$before", 'and can neither write nor end');

	disarm_probe($node, $moment);
	$checkpointer->query_safe('SELECT');
	$session->query_safe('INSERT INTO t VALUES (7); COMMIT');
	$_->quit for $session, $checkpointer;
	crash_restart($node);
	is(sql($node, $rows), "1|7\n1", 'no truncated row returns after a crash');
}

# Grow the first segment to its full size with a hole, and add a second.
sub add_segment
{
	my ($session, $table) = @_;
	my ($file, $size) = split /[|]/, $session->query_safe(
		qq{SELECT pg_relation_filepath('$table'), pg_size_bytes(current_setting('segment_size'))});
	my $path = $node->data_dir . "/$file";

	truncate $path, $size or die "could not extend $path: $!";
	append_to_file("$path.1", "\0" x 32768);

	# Caches a dirty page of the new segment.
	$session->query_safe("INSERT INTO $table SELECT generate_series(1, 1000)");
	return $path;
}

for my $kind ('', 'TEMP')
{
	my $session = $node->background_psql('postgres');

	sql($node, 'CREATE DATABASE barrier; SELECT fastdrop.reset_stats()');
	$session->query_safe("BEGIN; CREATE $kind TABLE long (id int)");
	my $path = add_segment($session, 'long');

	# DROP DATABASE makes every process close its files.
	pause_truncate($session, 'truncate-before-wal', 'long');
	sql($node, 'DROP DATABASE barrier');
	disarm_probe($node, 'truncate-before-wal');
	$session->query_safe('COMMIT');
	is(-s $path || -s "$path.1" || 0, 0, "both segments of a $kind table are emptied");
	is(path_stats($node, 'truncate')->{by_pass}, 1, 'after our pass');
	is($session->query_safe('INSERT INTO long VALUES (1); TABLE long'), 1, 'and it can be used');

	unlink "$path.1";
	add_segment($session, 'long');
	$session->query_safe('DROP TABLE long');
	ok(!-e "$path.1", 'a drop removes the second segment');
	$session->quit;
}
is(path_stats($node, 'temp')->{relations}, 1, 'the temporary drop was ours');

# With wal_level = minimal, the new rows are synced or logged at commit.
$node->append_conf('postgresql.conf', "wal_level = minimal\nmax_wal_senders = 0");
$node->restart;
for my $threshold (qw(0 1GB))
{
	my $start = $node->lsn('insert');

	sql(
		$node, qq{
		SET wal_skip_threshold = '$threshold';
		$refill CHECKPOINT; TRUNCATE t; INSERT INTO t VALUES (8), (9); COMMIT});
	is(path_stats($node, 'truncate')->{by_lookup}, 2, "ours with wal_skip_threshold = $threshold");
	my $end = $node->lsn('flush');
	my ($dump) = run_command(
		[ 'pg_waldump', '-p', $node->data_dir . '/pg_wal', '-s', $start, '-e', $end ]);
	my $file = sql($node, q{SELECT pg_relation_filenode('t')});

	like($dump, qr/CREATE \S+\/$file$/m, 'the new file is logged');
	unlike($dump, qr/TRUNCATE|FPI .*\/$file /, 'but it is cut and synced without WAL');
	crash_restart($node);
	is(sql($node, $rows), "2|8\n2", 'and has just the new rows after a crash');
}

is(amcheck_all($node), '', 'the tables are sound');
stop_and_check_log($node, qr/terminated by signal 9:/);

done_testing();
