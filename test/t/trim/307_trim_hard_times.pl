# A trim among waiters that cannot get in, index builds, damaged pages, an absent
# synchronous standby, and in crash recovery.

use strict;
use warnings;

use FastDrop;
use FastDrop::Trim qw(trim_node make_tail wait_for_waiter start_paused resume);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = trim_node('main', conf => 'deadlock_timeout = 50ms');
my $major = int(sql($node, 'SHOW server_version_num') / 10_000);
my $report = q{CALL fastdrop.trim_report('t')};

sub await_event
{
	my ($event) = @_;

	await_sql($node, "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = '$event')");
	return;
}

# A trim that waits for CREATE INDEX CONCURRENTLY is not waited for in turn.
make_tail($node, 't', 3, 20);
my $holder = $node->background_psql('postgres');
$holder->query_safe('BEGIN; LOCK t IN ROW EXCLUSIVE MODE');
my $build = start_sql($node, 'CREATE INDEX CONCURRENTLY i ON t (id)');
await_event('virtualxid');
my $trim = start_sql($node, $report);
await_event('relation');
$holder->query_safe('COMMIT');
is(finish_sql($build), '', 'the index is built');
like(finish_sql($trim), qr/^23\|3\|/, 'and the table is trimmed');

# Waiters that could not get in do not end a step: one for ANALYZE's lock, and a reader behind an exclusive request.
for my $queue (['BEGIN; LOCK t IN SHARE UPDATE EXCLUSIVE MODE; COMMIT'], [ 'BEGIN; LOCK t; COMMIT', 'SELECT FROM t LIMIT 0' ])
{
	my @waiters;

	make_tail($node, 't', 3, 1000);
	$trim = start_paused($node, 'trim-locked', q{SET fastdrop.trim_lock_time = '1h'}, $report);
	for my $statement (@$queue)
	{
		push @waiters, start_sql($node, $statement);
		await_sql($node, @waiters . q{ = count(*) FROM pg_locks WHERE NOT granted});
	}
	like(resume($trim), qr/^1003\|3\|1\|/, "one step, with waiting @$queue");
	is(finish_sql($_), '', 'then the waiter gets in') for @waiters;
}

# VACUUM keeps its lock until it has trimmed, so a waiter cannot make it wait, or time out.
make_tail($node, 't', 3, 140);
$trim = start_paused($node, 'trim-locked', 'SET lock_timeout = 1; SET fastdrop.trim_lock_time = 1', 'VACUUM t');
$holder->query_until(qr/asked/, "\\echo asked\nBEGIN; LOCK t IN SHARE MODE;\n");
wait_for_waiter($node, 't');
is(resume($trim), '', 'VACUUM ends, though the next in line keeps the table');
is($holder->query_safe(q{SELECT pages('t'); COMMIT}), 3, 'and the whole tail is gone');

# SKIP_LOCKED judges each table when its turn comes.
make_tail($node, $_, 3, 20) for qw(t later);
$holder->query_safe('BEGIN; LOCK later IN SHARE MODE');
$trim = start_paused($node, 'trim-after-scan', 'VACUUM (ANALYZE, SKIP_LOCKED) t, later');
$holder->query_safe('COMMIT');
is(resume($trim), '', 'a table that was locked earlier is not skipped');
is(sql($node, q{SELECT pages('later'), pg_stat_get_analyze_count('later'::regclass)}), '3|1', 'nor is its ANALYZE');

# From version 19 a query sets the bit in the map that a write cleared.
for my $persistence ('', 'UNLOGGED')
{
	sql($node, qq{
		DROP TABLE t;
		CALL make('t', 3, 20, false, '$persistence');
		VACUUM (TRUNCATE false) t;
		CREATE EXTENSION IF NOT EXISTS pg_visibility});
	$trim = start_paused($node, 'trim-after-scan', q{CALL fastdrop.trim('t')});

	# A query prunes only a page that is nearly full.  A row on any later page would protect this one.
	sql($node, q{
		INSERT INTO t (id, doc) VALUES (4, NULL);
		INSERT INTO t (id, pad) SELECT g, NULL FROM generate_series(5, 74) g});
	my $marked = q{
		SELECT count(*) FROM t, pg_visibility_map('t', (ctid::text::point)[0]::bigint)
		WHERE id = 4 AND all_visible};
	sql($node, 'SELECT count(*) FROM t');
	is(sql($node, $marked), $major >= 19 ? 1 : 0, "$persistence: is the new row's page marked all-visible?");
	like(resume($trim), qr/because rows were written to the tail/, "$persistence: the trim sees the row");
	is(sql($node, 'SELECT count(*) FROM t TABLESAMPLE system (100)'), 74, "$persistence: it survives");
}

# Writers and queries change the map's page that the tail shares with the rows.  The tail is still read only once.
for my $persistence ('', 'UNLOGGED')
{
	my @fetched = ('SELECT FROM pg_stat_force_next_flush()', q{SELECT pg_stat_get_blocks_fetched('t'::regclass)});

	sql($node, qq{DROP TABLE t; CALL make('t', 3, 400, false, '$persistence'); VACUUM (TRUNCATE false) t; $fetched[0]});
	$trim = start_paused($node, 'trim-after-scan', $fetched[1], $report, @fetched);
	sql($node, q{INSERT INTO t (id, pad) SELECT g, NULL FROM generate_series(4, 74) g; SELECT count(*) FROM t WHERE ctid < '(3,0)'});
	my ($before, $pages, $after) = resume($trim) =~ /^(\d+)\n403\|(\d+)\|.*\n+(\d+)\z/;
	cmp_ok($pages, '<', 10, "$persistence: the tail goes");
	cmp_ok($after - $before, '<', 600, "$persistence: its pages are not read again under the lock");
}

# Damage that the server's VACUUM would not read: below the last row, and in a tail that is too short.
sub damage
{
	my ($table, $block) = @_;
	my ($file, $offset) = split /[|]/,
	  sql($node, "SELECT pg_relation_filepath('$table'), $block * current_setting('block_size')::int");

	return sub {
		open my $stream, '+<:raw', $node->data_dir . "/$file" or BAIL_OUT("could not open $file: $!");
		seek $stream, $offset, 0;
		print {$stream} "\xff" x 24;
		close $stream or BAIL_OUT("could not write $file: $!");
	};
}
make_tail($node, 'below', 100, 30);
make_tail($node, 'short', 1000, 40);
sql($node, q{
	VACUUM (FREEZE, TRUNCATE false) below, short;
	SELECT FROM short WHERE id = 1000 FOR UPDATE});
my @damage = (damage('below', 98), damage('short', 1020));
$holder->quit;
$node->stop;
$_->() for @damage;
$node->start;
reset_stats($node);
unlike(run_sql($node, 'VACUUM (FREEZE) below, short'), qr/ERROR/, 'VACUUM does not fail');
is(sql($node, q{SELECT pages('below'), pages('short')}), '100|1040', 'and trims what it should');
is(path_stats($node, 'trim')->{last_fallback_reason}, 'a page near the end of a table is damaged', 'the other is counted');
like(run_sql($node, q{CALL fastdrop.trim('short')}), qr/ERROR:  invalid page in block 1020/, 'a trim that needs the page fails');
sql($node, 'DROP TABLE below, short');

# After a crash, only the last of a trim's records finds the file long enough to look for pages.
make_tail($node, 'cut', 3, 1000);
sql($node, q{CHECKPOINT; SELECT fastdrop.reset_stats(); SET fastdrop.trim_lock_time = 1; VACUUM cut});
my $cuts = sql($node, q{SELECT by_lookup + by_pass FROM fastdrop.stats WHERE path = 'trim'});
cmp_ok($cuts, '>', 1, 'the trim wrote several records');
sql($node, 'INSERT INTO cut VALUES (4); ALTER SYSTEM SET fastdrop_test.decoy = on');
crash_restart($node);
is(path_stats($node, 'replay')->{skipped}, $cuts - 1, 'recovery passes over all but the last');
is_deeply([ slurp_file($node->logfile) =~ /the decoy (.*)/g ], [ ('survived') x $cuts ], 'and reads the pool for none');
is(sql($node, q{SELECT array_agg(id ORDER BY id), pages('cut') FROM cut}), '{1,2,3,4}|4', 'the table is right');

# With the synchronous standby away, VACUUM waits once and a trim not at all.
make_tail($node, $_, 3, 1000) for qw(t later);
sql($node, q{ALTER SYSTEM SET synchronous_standby_names = 'away'});
$node->restart;
my $vacuum = start_sql($node, 'SET fastdrop.trim_lock_time = 1; SET fastdrop.trim_standby_lock_time = 0', 'VACUUM later');
await_event('SyncRep');
is(sql($node, q{SELECT pages('later')}), 3, 'the tail is gone before VACUUM waits');
sql($node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'});
is(scalar(() = finish_sql($vacuum) =~ /canceling wait/g), 1, 'one cancel ends it');
like(run_sql($node, 'SET fastdrop.trim_lock_time = 1', $report, 'SHOW synchronous_commit'),
	qr/^1003\|3\|.*\non\z/, 'a trim needs none');

check_log($node, qr/invalid page in block 1020|page verification failed|canceling wait for synchronous/);

done_testing();
