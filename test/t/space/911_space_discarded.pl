# pg_fastdrop space: what nobody uses any more.  Each command must give back what was reported.

use strict;
use warnings;

use File::Copy qw(copy);
use File::Find qw(find);
use FastDrop;
use FastDrop::Probe qw(allow_slow_worker arm_probe disarm_probe);
use FastDrop::Program;
use FastDrop::Space qw(space kinds unseen finding obey is_near);
use Test::More;

# One kilobyte a second leaves a deferred drop's files there for as long as we need.
my $node = use_node(
	new_node('discarded', test_module => 1, conf => q{
		autovacuum = off
		max_locks_per_transaction = 10
		fastdrop.free_rate = 1kB}));
my $data = $node->data_dir;
my $rows = q{SELECT i AS id, repeat('x', 200) AS note FROM generate_series(1, 6000) i};

sub await_solitude
{
	await_sql($node, q{count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'});
	return;
}

sql($node, qq{
	CREATE ROLE app LOGIN;
	CREATE DATABASE "other one"; CREATE DATABASE broken; CREATE DATABASE waiting;
	UPDATE pg_database SET datconnlimit = -2 WHERE datname = 'broken';
	CREATE TABLE indexed AS $rows;
	CREATE TABLE unwanted AS $rows; DELETE FROM unwanted;
	CREATE TABLE events (id int, note text) PARTITION BY RANGE (id);
	CREATE TABLE old_events PARTITION OF events FOR VALUES FROM (0) TO (10000);
	INSERT INTO events $rows});
sql($node, "CREATE TABLE emptied AS $rows; DELETE FROM emptied; CREATE EXTENSION pg_fastdrop", 'other one');

# This build has filled its index when it begins to wait, and is then cancelled.
my $session = hold('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1');
my $build = start_sql($node, 'CREATE INDEX CONCURRENTLY unfinished ON indexed (id, note)');
await_sql($node, q{phase = 'waiting for old snapshots' FROM pg_stat_progress_create_index});
is_deeply(kinds(space(qw(-U app -t indexed))), {}, 'an index that is being built is no waste');
sql($node, 'SELECT pg_cancel_backend(pid) FROM pg_stat_progress_create_index');
finish_sql($build);

# A run is killed while it detaches a partition, and someone finishes the detach.
$session->query_safe('SELECT FROM events LIMIT 0');
my $run = start_program(qw(drop --yes --partitions-of events --before 10000));
await_sql($node, 'inhdetachpending FROM pg_inherits');
kill_program($run);
$run = program(qw(status --json -U app));
like("$run->{json}{pending_detaches}[0]{name} $run->{err}", qr/^public.old_events .*warning: the detach of public.old_events is pending/,
	'status warns of a pending detach');
release($session);
await_solitude();
run_sql($node, 'ALTER TABLE events DETACH PARTITION old_events FINALIZE');

is(program(qw(drop --yes --trash -t unwanted))->{exit}, 0, 'a table goes to the trash');

# A session that has more temporary tables than there are locks cannot drop them as it ends.
$session = hold(qq{CREATE TEMP TABLE forgotten AS $rows; COMMIT; BEGIN});
my $temporary = sql($node, q{SELECT oid::regclass FROM pg_class WHERE relname = 'forgotten'});
ok(!kinds(space())->{$temporary}, "a live session's temporary table is no waste");
$session->query_safe(q{COMMIT; DO $$ BEGIN FOR i IN 1..1500 LOOP
	EXECUTE format('CREATE TEMP VIEW v%s AS SELECT', i); COMMIT; END LOOP; END $$});
ok(!kinds(space())->{$temporary}, 'nor when that session is idle');
$session->quit;
await_solitude();

allow_slow_worker($node);
sql($node, "SET fastdrop.defer_threshold = 0; CREATE TABLE deferred AS $rows; DROP TABLE deferred");
my $oid = sql($node, q{SELECT oid FROM pg_database WHERE datname = 'waiting'});
arm_probe($node, 'database-before-discard');
sql($node, 'SET fastdrop.defer_databases = on; DROP DATABASE waiting');
my $waiting = 'database ' . sql($node, "SELECT datname FROM pg_database WHERE oid = $oid");

my $source = sql($node, q{SELECT pg_relation_filepath('indexed')});
my @orphans = ($source =~ s/\d+$/999999/r, 'global/999998');
copy("$data/$source", "$data/$_") or BAIL_OUT("could not copy $source: $!") for @orphans;
utime time, time - 3600, map { "$data/$_" } @orphans;

my $report = space('--all');
is_deeply(
	kinds($report),
	{
		'public.unfinished' => 'invalid_index',
		'public.old_events' => 'leftover_partition',
		'the trash' => 'trash',
		$temporary => 'temporary_table',
		'database broken' => 'invalid_database',
		'deferred drops' => 'deferred_drop',
		$waiting => 'deferred_drop',
		'public.emptied' => 'dead_rows',
		map { $_ => 'orphan_files' } @orphans
	},
	'each kind is found once, in whichever database');
is(finding($report, 'public.emptied')->{database}, 'other one', 'which is named');
is(join(' ', map { $_->{name} } grep { $_->{estimated} } @{ $report->{findings} }),
	'public.emptied', 'the sizes of whole files are no estimates');
is_deeply(kinds(space(qw(-t indexed))), { 'public.unfinished' => 'invalid_index' }, 'a pattern leaves out the rest');
is( finding(space('--role', 'app', '-d', $node->connstr('postgres') . q{ password=secret options='-c work_mem=1MB'}),
		'leftover_partition')->{shell},
	join(' ', q{PGOPTIONS='-c work_mem=1MB'}, 'pg_fastdrop drop -t public.old_events -h', $node->host, '-p', $node->port,
		'-U', sql($node, 'SELECT session_user'), '--role app -d postgres'),
	'a command goes to the same server in the same way, and shows no password');
is(unseen(space(qw(-U app))), 'deferred orphans unreadable', 'an ordinary role is told what it may not see');

$session = hold('LOCK old_events, indexed');
my $busy = space();
ok(finding($busy, 'invalid_index') && unseen($busy) =~ /^locked/, 'locks are not waited for');
release($session);

sub bytes_on_disk
{
	my $bytes = 0;

	find(sub { $bytes += -s _ if -f }, "$data/base", "$data/global");
	return $bytes;
}

# Findings that share a command are given back together.
my (%first, %bytes);
for my $finding (@{ $report->{findings} })
{
	my $kind = $finding->{kind};

	$first{$kind} //= $finding;
	$first{$kind} = $finding if $finding->{database};
	$bytes{$kind} += $finding->{bytes};
}
for my $kind (sort { ($b eq 'deferred_drop') <=> ($a eq 'deferred_drop') || $a cmp $b } keys %first)
{
	my $before = bytes_on_disk();

	disarm_probe($node, 'database-before-discard') if $kind eq 'deferred_drop';
	obey($node, $first{$kind});
	is_near($bytes{$kind}, $before - bytes_on_disk(), 0.2, $first{$kind}{sql} // $first{$kind}{shell});
}
is_deeply(kinds(space('--all')), {}, 'then nothing is left');

sql($node, qq{CREATE TABLE "two\nlines" AS $rows; DELETE FROM "two\nlines"});
like(program('space')->{out}, qr/run: .*"two\\nlines";\n +note: .*--json/, 'a command that cannot be shown says so');
obey($node, space()->{findings}[0]);
is_deeply(kinds(space()), {}, '... and works from the JSON');

done_testing();
