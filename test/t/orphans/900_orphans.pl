# fastdrop.orphans() and fastdrop.purge_orphans(): what a crash leaves goes, on a
# standby too, and nothing goes that is or may become a relation's.

use strict;
use warnings;

use FastDrop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('primary', test_module => 1,
	conf => "autovacuum = off\nmax_prepared_transactions = 2\nallow_in_place_tablespaces = on");
sql($node, q{
	CREATE TABLESPACE other LOCATION '';
	CREATE TABLE kept AS SELECT generate_series(1, 1000) AS n;
	CREATE ROLE plain;
	CHECKPOINT});
my $standby = new_standby($node, 'standby');
my $data = $node->data_dir;
my $kept = sql($node, q{SELECT pg_relation_filepath('kept')});
my ($folder, $kept_number) = $kept =~ m{(.*)/(\d+)};
my $purge_all = q{CALL fastdrop.purge_orphans('0')};
my $listing = q{SELECT path, removable, reason FROM fastdrop.orphans};

# Make a file under the data directory, as old as two days.
sub plant
{
	my ($path) = @_;

	copy("$data/$kept", "$data/$path") or BAIL_OUT("could not create $path: $!");
	utime time - 172_800, time - 172_800, "$data/$path";
	return $path;
}

# Leave a transaction open after some statements, until end_held() ends it.
sub hold
{
	my ($statements, $ending) = @_;
	my $job = start_sql($node, 'BEGIN', $statements, 'SELECT FROM pg_advisory_xact_lock(1)',
		q{DO $$ BEGIN WHILE pg_stat_file('go', true) IS NULL LOOP PERFORM pg_sleep(0.01); END LOOP; END $$},
		$ending // 'COMMIT');

	await_sql($node, q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory')});
	return $job;
}

sub end_held
{
	my ($job) = @_;

	append_to_file("$data/go", '');
	my $output = finish_sql($job);
	unlink "$data/go";
	return $output;
}

sub start_purge_until
{
	my ($moment) = @_;

	arm_probe($node, $moment);
	my $job = start_sql($node, $purge_all);
	wait_for_probe($node, $moment);
	return $job;
}

is(run_sql($node, 'CREATE TABLE gone AS TABLE kept', 'DROP TABLE gone', "$listing()", $purge_all),
	'{}|0', 'a dropped table is no orphan');

is(run_sql($node, 'BEGIN', 'REINDEX INDEX pg_class_oid_index', 'SAVEPOINT s', "$listing()", 'ROLLBACK'),
	'', "nor is the file of a mapped catalog that the caller's transaction is replacing");

# What a crash leaves.  The shared index must back no catalog cache, or a new session could wait for it.
my $job = hold('SET track_activities = off; REINDEX INDEX pg_shdescription_o_c_index');
is(sql($node, "$listing(wait => false)"), '', "a transaction's files are not listed if its start is unknown");
end_held($job);

$job = hold(q{
	CREATE TABLE lost AS TABLE kept;
	CREATE UNLOGGED TABLE lost_unlogged AS TABLE kept;
	CREATE TABLE lost_elsewhere TABLESPACE other AS TABLE kept;
	CREATE TABLE lost_empty (n int);
	REINDEX INDEX pg_catalog.pg_shdescription_o_c_index});
sql($node, 'CHECKPOINT');
is(sql($node, "$listing(wait => false)"), '', "an open transaction's files are not listed");
crash_restart($node);
finish_sql($job);
$node->wait_for_catchup($standby);

my @lost = split /\n/, sql($node, 'SELECT path FROM fastdrop.orphans() WHERE removable');
is(join(' ', map { m{^(\w+)/} } @lost), 'base global pg_tblspc', 'after a crash they are');
is(sql($node, "SELECT bytes = pg_relation_size('kept') FROM fastdrop.orphans() WHERE path = '$lost[0]'"),
	't', '... with their size');
is(sql($standby, q{SELECT count(*) FROM fastdrop.orphans() WHERE NOT removable AND reason ~ 'standby'}),
	3, 'a standby only reports them');
like(run_sql($standby, $purge_all), qr/ERROR: .* during recovery/, '... and removes none');
is(run_sql($node, 'CALL fastdrop.purge_orphans()'), '{}|0', 'they are too young for the default');

for my $case (
	[ qr/must be superuser to list/,   'SET ROLE plain', "$listing()" ],
	[ qr/must be superuser to remove/, 'SET ROLE plain', $purge_all ],
	[ qr/inside a transaction block/,  'BEGIN',          $purge_all ],
	[ qr/read-only transaction/,       'SET default_transaction_read_only = on', $purge_all ],
	[ qr/null or negative/,            q{CALL fastdrop.purge_orphans('-1 s')} ],
	[ qr/null or negative/,            q{CALL fastdrop.purge_orphans(NULL)} ])
{
	my ($error, @statements) = @{$case};

	like(run_sql($node, @statements), $error, "refused: @statements");
}

like(run_sql($node, "CALL fastdrop.purge_orphans('0', ARRAY['$lost[2]', '$kept'])"),
	qr/\A\{\Q$lost[2]\E\}\|\d+\z/, 'only the orphans among the named paths go');
like(run_sql($node, 'SET default_transaction_isolation = serializable', $purge_all),
	qr/\A\{(?:[^,]+,){3}[^,]+\}\|\d+\z/, 'the rest go, the empty ones too');
is(join(' ', orphan_files($node)), '', '... and leave nothing');
ok(!-e "$data/$lost[1]", '... in "global" either');
$node->wait_for_catchup($standby);
is(join(' ', grep { -e $standby->data_dir . "/$_" } @lost), '', 'the standby has lost them too');
stop_and_check_log($standby, qr/unexpected directory entry/);

# What is only reported.
my $other = sql($node, q{CREATE TABLE there (n int) TABLESPACE other; SELECT pg_relation_filepath('there')}) =~ s{/\d+$}{}r;
my %reported = (
	plant("$folder/900001.1")      => qr/segments is missing/,
	plant("$folder/900002_fsm")    => qr/segments is missing/,
	plant("$folder/900003")        => qr/segments is missing/,
	plant("$folder/t9_900004")     => qr/temporary/,
	plant("$other/$kept_number")   => qr/another tablespace/,
	plant("$folder/900005")        => qr/another name/,
	"$folder/900006"               => qr/a link/,
	'base/900007'                  => qr/database that does not exist/);
mkdir "$data/base/900007";
my @strangers = map { plant($_) } "$folder/900003.2", 'base/900007/1259',
  map { "$folder/$_" } qw(0900008 900008.bak 900008_old 900008.0 4294967296);
link "$data/$folder/900005", "$data/saved" or BAIL_OUT("could not link: $!");
symlink $kept_number, "$data/$folder/900006" or BAIL_OUT("could not link: $!");

my %reasons = map { split /[|]f[|]/ } split /\n/, sql($node, "$listing()");
is_deeply([ sort keys %reasons ], [ sort keys %reported ], 'odd files are listed, and strangers are not');
like($reasons{$_}, $reported{$_}, "... $_ with its reason") for sort keys %reported;
is(run_sql($node, $purge_all), '{}|0', 'none of them goes');
is(unlink(map { "$data/$_" } @strangers, grep { $_ ne 'base/900007' } keys %reported), 14, '... or is gone');
rmdir "$data/base/900007";

# Doubts remove nothing.
my $orphan = plant("$folder/900010");
sql($node, q{BEGIN; CREATE TABLE prepared AS TABLE kept; PREPARE TRANSACTION 'p'});
is(sql($node, "$listing()"), qq{$orphan|f|transaction "p" is prepared}, 'a prepared transaction is a doubt');
like(run_sql($node, $purge_all), qr/ERROR: .* because transaction "p" is prepared/, '... that stops a purge');
sql($node, q{COMMIT PREPARED 'p'});

my $shared = plant('global/900012');
sql($node, q{BEGIN; PREPARE TRANSACTION 'elsewhere'}, 'template1');
like(run_sql($node, 'SET lock_timeout = 50', $purge_all),
	qr/ERROR: .* because transaction "elsewhere" is prepared/, 'for "global", so does one in any database');
sql($node, q{ROLLBACK PREPARED 'elsewhere'}, 'template1');

# The snapshot keeps the row of the rewrite's transient heap, which is in "global" and not shared.
$job = hold('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT');
sql($node, 'VACUUM FULL pg_shdescription');
like(sql($node, "$listing(false)"), qr/^\Q$shared\E\|t/m, 'a shared catalog can be rewritten');
end_held($job);
unlink "$data/$shared";

$job = hold('SELECT');
like(run_sql($node, 'SET lock_timeout = 50', $purge_all),
	qr/ERROR: .* because process \d+ still has a transaction open/, 'so does one that stays open');
end_held($job);

rename "$data/$kept", "$data/$folder/900011" or BAIL_OUT("could not rename: $!");
like(run_sql($node, $purge_all), qr/ERROR: .* relation "kept" .* lacks its file/, 'so does a missing file');
rename "$data/$folder/900011", "$data/$kept" or BAIL_OUT("could not rename: $!");

sql($node, q{
	CREATE TABLE rowless AS TABLE kept;
	SELECT 'rowless'::regclass::oid AS oid \gset
	DELETE FROM pg_class WHERE oid = :oid;
	CREATE TABLE damage AS SELECT :oid::oid AS relid});
like(run_sql($node, $purge_all), qr/ERROR: .* has columns but no row/, 'so does a missing row');
ok(-s "$data/$orphan", 'the orphan has outlived all that');
sql($node, 'DELETE FROM pg_attribute WHERE attrelid = (TABLE damage); CHECKPOINT');
sql($node, $purge_all);

# A file that has no row yet.
for my $name (qw(by_commit by_prepare))
{
	my $ending = $name eq 'by_commit' ? 'COMMIT' : q{PREPARE TRANSACTION 'late'};
	my $blocker = hold('LOCK pg_type IN SHARE MODE');
	my $creator = start_sql($node, 'BEGIN', "CREATE TABLE $name AS TABLE kept", $ending);

	await_sql($node, q{EXISTS (SELECT FROM pg_locks WHERE NOT granted)});
	my $purge = start_purge_until('orphans-after-listing');
	like(run_sql($node, $purge_all), qr/because another session is removing them/, 'there is one cleaner at a time');
	disarm_probe($node, 'orphans-after-listing');
	await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE query LIKE 'CALL%' AND wait_event = 'Extension')});
	append_to_file("$data/go", '');
	finish_sql($creator);
	end_held($blocker);
	if ($ending eq 'COMMIT')
	{
		is(finish_sql($purge), '{}|0', 'a purge waits for a file to get its row');
	}
	else
	{
		like(finish_sql($purge), qr/"late" is prepared/, '... and sees a PREPARE during that wait');
		sql($node, q{COMMIT PREPARED 'late'});
	}
	is(sql($node, "SELECT count(*) FROM $name"), 1000, '... so the table is whole');
}

# Its number is free once a file has gone, and a new file may take it.
plant($orphan);
$job = start_purge_until('orphans-after-checkpoint');
unlink "$data/$orphan";
plant($orphan);
disarm_probe($node, 'orphans-after-checkpoint');
is(finish_sql($job), '{}|0', 'a file that was replaced meanwhile stays');

is(sql($node, 'SELECT count(*) FROM kept'), 1000, 'the live table is whole');
stop_and_check_log($node);
done_testing();
