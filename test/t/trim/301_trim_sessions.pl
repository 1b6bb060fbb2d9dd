# A trim among other sessions: its locks, its progress, its cost delay, and what
# it leaves behind when it is interrupted.

use strict;
use warnings;

use FastDrop;
use FastDrop::Probe qw(disarm_probe);
use FastDrop::Trim qw(trim_node make_tail wait_for_waiter start_paused advance resume @MOMENTS);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $node = trim_node('main');
my $call = q{CALL fastdrop.trim('t')};
my $report = q{CALL fastdrop.trim_report('t')};

sub locks_on
{
	my ($table) = @_;

	return "SELECT string_agg(DISTINCT mode, ',') FROM pg_locks WHERE relation = '$table'::regclass";
}

sub wait_for_event
{
	my ($event, $table) = @_;

	await_sql($node, qq{
		EXISTS (SELECT FROM fastdrop.progress JOIN pg_stat_activity USING (pid)
				WHERE relid = '$table'::regclass AND wait_event = '$event')});
	return;
}

sub cancel_trim_of
{
	my ($table) = @_;

	sql($node, "SELECT pg_cancel_backend(pid) FROM fastdrop.progress WHERE relid = '$table'::regclass");
	return;
}

# It never queues for the exclusive lock, and in the end gives up.
my $reader = $node->background_psql('postgres');
make_tail($node, $_, 3, 20) for qw(busy_call busy_vacuum t);
$reader->query_safe('BEGIN; LOCK busy_call, busy_vacuum IN ACCESS SHARE MODE');
my $hopeless_call = start_sql($node, q{CALL fastdrop.trim_report('busy_call')});
my $hopeless_vacuum = start_sql($node, 'VACUUM (VERBOSE) busy_vacuum');

# It takes the lock when that comes free.
my $passer = $node->background_psql('postgres');
$passer->query_safe('BEGIN; LOCK t IN ACCESS SHARE MODE');
my $trim = start_sql($node, $report);
wait_for_event('VacuumTruncate', 't');
is(run_sql($node, 'BEGIN', 'LOCK t IN ROW EXCLUSIVE MODE NOWAIT', 'SELECT count(*) FROM t'),
	3, 'nobody queues behind a waiting trim');
$passer->quit;
like(finish_sql($trim), qr/^23\|3\|1\|[\d.e-]+\|[\d.e-]+\|$/, 'it goes on when the table is free');

# The cost delay applies to the scan, which can be cancelled while it sleeps.
make_tail($node, 't', 3, 1000);
my @slowly = ('SET vacuum_cost_delay = 100', 'SET vacuum_cost_limit = 1');
$trim = start_sql($node, @slowly, $call, 'SELECT cost_delay_is_active()');
wait_for_event('VacuumDelay', 't');
cancel_trim_of('t');
like(finish_sql($trim), qr/^ERROR:  canceling statement due to user request\nf$/, 'the scan obeys the cost delay');

# A cancelled parallel VACUUM leaves the server's shared cost balance pointing nowhere.
sql($node, q{
	CREATE TABLE wide AS SELECT i AS a, i AS b FROM generate_series(1, 50000) i;
	CREATE INDEX ON wide (a) WITH (fillfactor = 10);
	CREATE INDEX ON wide (b) WITH (fillfactor = 10);
	VACUUM wide;
	BEGIN; INSERT INTO wide VALUES (0, 0); ROLLBACK});
$trim = start_sql(
	$node, 'SET vacuum_cost_delay = 20', 'SET vacuum_cost_limit = 4',
	'VACUUM (PARALLEL 1, INDEX_CLEANUP on) wide', 'SET vacuum_cost_limit = 10000', $report);
await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE leader_pid <> pid AND wait_event = 'VacuumDelay')});
sql($node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_progress_vacuum WHERE relid = 'wide'::regclass});
like(finish_sql($trim), qr/canceling statement.*^1003\|3\|/ms, 'a trim works after a cancelled parallel VACUUM');

like(finish_sql($hopeless_call), qr/^23\|23\|0\|0\|0\|the table stayed locked by other sessions$/,
	'a trim gives up and says why');
like(finish_sql($hopeless_vacuum), qr/INFO:  "busy_vacuum": stopping truncate due to conflicting lock request/, 'so does VACUUM');
$reader->quit;

# Progress and locks at each moment.
my $progress = q{
	SELECT phase, pages_total, pages_scanned, pages_trimmed, steps FROM fastdrop.progress p, pg_database d
	WHERE relid = 't'::regclass AND p.datid = d.oid AND datname = current_database() AND pid = };
my $share = 'ShareUpdateExclusiveLock';
make_tail($node, 't', 3, 140);
$trim = start_paused($node, 'trim-after-chunk', 'SET fastdrop.trim_lock_time = 1', $call, 'TABLE fastdrop.progress');
for (
	[ 'trim-after-chunk', 'scanning|143|1|0|0', $share ],
	[ 'trim-after-scan', 'scanning|143|141|0|0', $share ],
	[ 'trim-before-lock', 'waiting for lock|143|141|0|0', $share ],
	[ 'trim-locked', 'truncating|143|141|0|1', "AccessExclusiveLock,$share" ],
	[ 'trim-after-step', 'truncating|143|141|128|1', $share ],
	[ 'trim-before-lock', 'waiting for lock|143|141|128|1', $share ])
{
	my ($moment, $row, $locks) = @$_;

	advance($trim, $moment) if $moment ne $trim->{moment};
	is(sql($node, "$progress $trim->{pid};" . locks_on('t')), "$row\n$locks", "progress and locks at $moment");
}
is(sql($node, q{SELECT relpages, relallvisible FROM pg_class WHERE oid = 't'::regclass}),
	'15|15', 'each step updates the page counts');
sql($node, q{CALL make('bystander', 5, 0); DELETE FROM bystander; VACUUM (TRUNCATE false) bystander});
is(sql($node, q{SELECT max(empty_pages) FROM fastdrop.trim_preview('bystander')}), 5, 'a trim holds back no clean-up');
like(resume($trim), qr/from 143 to 3 pages\nDETAIL: .* in 2 steps[.]\z/, 'no progress is shown afterwards');

# However long a step may be, a waiter ends it after one slice.  0 means one step regardless.
for ([ q{'1h'}, 15, 2 ], [ 0, 3, 1 ])
{
	my ($lock_time, $pages_seen, $steps) = @$_;

	make_tail($node, 't', 3, 140);
	$trim = start_paused($node, 'trim-locked', "SET fastdrop.trim_lock_time = $lock_time", $report);
	my $waiter = start_sql($node, q{SELECT pages('t') FROM t LIMIT 1});
	wait_for_waiter($node, 't');
	advance($trim, 'trim-after-step');
	is(finish_sql($waiter), $pages_seen, "trim_lock_time $lock_time: the waiter gets in at $pages_seen pages");
	like(resume($trim), qr/^143\|3\|$steps\|/, "trim_lock_time $lock_time: $steps steps");
}

# Cancel and terminate at each moment.  A cut that has begun is completed first.
my $leftovers = locks_on('t') . ' UNION ALL SELECT phase FROM fastdrop.progress';
for my $moment (@MOMENTS)
{
	for ([ cancel => $call ], [ cancel => 'VACUUM t' ], [ terminate => $call ])
	{
		my ($signal, $statement) = @$_;
		my $name = "$signal $statement at $moment";
		my $cut = $moment =~ /discard|cut|after-step/;

		make_tail($node, 't', 3, 140);
		$trim = start_paused(
			$node, $moment eq 'trim-after-step' ? 'trim-locked' : $moment,
			'SET fastdrop.trim_lock_time = 1; SET vacuum_cost_delay = 0.01; SET vacuum_cost_limit = 10000',
			$statement, $leftovers, 'SELECT cost_delay_is_active()');
		advance($trim, $moment) if $moment ne $trim->{moment};
		sql($node, "SELECT pg_${signal}_backend($trim->{pid})");

		if ($signal eq 'cancel')
		{
			like(resume($trim), qr/^ERROR:  canceling statement due to user request\n\nf\z/,
				"$name: the session keeps nothing");
		}
		else
		{
			like(resume($trim), qr/^FATAL:  terminating connection/, "$name: the session ends");
			await_sql($node, "NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $trim->{pid})");
		}
		is( sql(
				$node, qq{
				SELECT pages('t'), relpages = pages('t') OR '$signal' = 'terminate' FROM pg_class WHERE relname = 't';
				$leftovers; INSERT INTO t VALUES (4); $call;
				SELECT count(*), bt_index_check('t_pkey', true) FROM t}),
			($cut ? 15 : 143) . "|t\n\n4|",
			"$name: the table is whole and free");
	}
}

# One cancel ends a trim that waits for pg_class: for the table's row, or for all of it.
my $blocker = $node->background_psql('postgres');
my $waits = q{SELECT count(*) FROM pg_locks WHERE NOT granted};
for my $block (q{UPDATE pg_class SET relacl = NULL WHERE oid = 't'::regclass}, 'LOCK pg_class')
{
	for my $statement ($call, 'VACUUM t')
	{
		make_tail($node, 't', 3, 140);
		$trim = start_paused($node, 'trim-locked', $statement, 'SHOW lock_timeout');
		$blocker->query_safe("BEGIN; $block");
		disarm_probe($node, 'trim-locked');
		my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
		usleep(5000) while !$blocker->query_safe($waits) && time < $deadline;
		kill 'INT', $trim->{pid};
		$trim->{run}->pump until $trim->{output} =~ /ERROR.*\n/;
		$blocker->query_safe('ROLLBACK');
		like(finish_sql($trim), qr/^ERROR:  canceling statement due to user request\n(?:(?:CONTEXT|while).*\n)*0\z/,
			"one cancel ends $statement behind $block");
	}
}
$blocker->quit;

# Catalogs, among them a shared one and the one that a trim itself updates.
for my $catalog (qw(pg_class pg_attribute pg_authid))
{
	my $size = "SELECT pages('$catalog')";
	like(
		run_sql($node, $size, "SELECT add_zero_pages('$catalog', 50)", "CALL fastdrop.trim('$catalog')"),
		qr/^(\d+)\n+NOTICE:  trimmed "$catalog" from \d+ to \1 pages/,
		"$catalog can be trimmed");
}

my $owner = $node->background_psql('postgres');
my $temporary = $owner->query_safe(q{CREATE TEMP TABLE mine (id int); SELECT 'mine'::regclass::oid});
is( run_sql($node, "CALL fastdrop.trim($temporary)"),
	'ERROR:  cannot trim temporary tables of other sessions',
	"another session's temporary table is refused");
$owner->quit;

is(amcheck_all($node), '', 'amcheck finds nothing');
check_log($node);

done_testing();
