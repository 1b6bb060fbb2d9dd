# A cluster that has used an earlier release gets this build, and is used again
# before and after ALTER EXTENSION UPDATE.  scripts/test builds each release, from
# git history, into another copy of the server, whose programs are in
# FASTDROP_RELEASE_BIN_1_0 and so on.

use strict;
use warnings;

use Digest::SHA qw(sha256_hex);
use FastDrop;
use FastDrop::Neighbours qw(workload_sql);
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Worker;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $current = '1.2';
my %released_scripts = (
	'1.0'      => '43ef62235e3818370a572788324e07ce27149107f3dac23a9aa6f09f9f4c2cec',
	'1.0--1.1' => 'f59322d349dc9d3e1f45dbb330c98ef23d5874929b228b24442c7b657b4d2e4f');

# What a user may have built on release 1.0.
my $dependents = q{
	CREATE VIEW my_stats AS SELECT * FROM fastdrop.stats;
	CREATE VIEW my_pending AS SELECT * FROM fastdrop.pending;
	CREATE VIEW my_progress AS SELECT * FROM fastdrop.progress;
	CREATE VIEW my_status AS SELECT * FROM fastdrop.status();
	CREATE ROLE watcher IN ROLE pg_monitor};

# Every member of the extension, with its definition, privileges and comment.
my $members = q{
	SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
		pg_get_functiondef(p.oid), p.proacl, pg_get_viewdef(c.oid), c.relacl, c.reloptions,
		(SELECT array_agg(attname || ' ' || atttypid::regtype ORDER BY attnum)
		 FROM pg_attribute WHERE attrelid = c.oid)
	FROM pg_depend JOIN pg_extension e ON e.oid = refobjid AND extname = 'pg_fastdrop'
		LEFT JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
		LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
	WHERE deptype = 'e' ORDER BY 1;
	SELECT extversion, nspacl FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
	WHERE extname = 'pg_fastdrop'};

my ($node, $release_bin);

sub versions
{
	return sql($node, q{
		SELECT extversion, substring(version FROM '^\d+\.\d+')
		FROM pg_extension, my_status WHERE extname = 'pg_fastdrop'});
}

sub make_tail
{
	sql($node, q{
		INSERT INTO kept SELECT n, repeat('x', 500) FROM generate_series(11, 500) n;
		DELETE FROM kept WHERE n > 10;
		VACUUM (TRUNCATE false, INDEX_CLEANUP on) kept});
	return;
}

# The report of a program, which is the one in $bin if that is given.
sub report
{
	my ($bin, @arguments) = @_;
	my ($out, $err) = run_command(
		[ ($bin ? "$bin/" : '') . 'pg_fastdrop', @arguments, '--json', '-d', $node->connstr('postgres') ]);

	return $out =~ /^[{]/ ? decode_json($out) : { error => $err };
}

sub use_programs
{
	my ($stage) = @_;

	for my $bin (undef, $release_bin // ())
	{
		my $whose = $bin ? 'the released program' : 'this program';

		sql($node, 'CREATE TABLE doomed AS TABLE kept');
		is(report($bin, qw(drop --yes --table doomed))->{objects}[0]{status},
			'dropped', "$stage: $whose drops");
		make_tail();
		is(report($bin, qw(trim --table kept))->{tables}[0]{status}, 'trimmed', '... trims');
		is(report($bin, 'status')->{working}, JSON::PP::true, '... and gives the status');
	}
	return;
}

sub use_extension
{
	my ($stage) = @_;

	reset_stats($node);
	sql($node, workload_sql());
	is( sql($node, q{
			SELECT string_agg(path, ' ' ORDER BY path) FROM my_stats
			WHERE relations > 0 AND path IN ('drop', 'temp', 'trim', 'truncate')}),
		'drop temp trim truncate', "$stage: the user's view shows that the paths ran");
	make_tail();
	like(sql($node, q{CALL fastdrop.trim_report('kept')}),
		qr/\A\d\d\|1\|[1-9]\d*\|/, '... trim_report() gives back a tail');

	# A paused worker keeps a row in the queue, for the view to show.
	hold_worker($node);
	is(sql($node, 'SELECT count(*) FROM my_pending WHERE relfilenode > 0 AND queued_at <= now()'),
		1, '... the view of the queue shows a deferred drop');
	release_worker($node);

	make_tail();
	arm_probe($node, 'trim-after-scan');
	my $trim = start_sql($node, q{CALL fastdrop.trim('kept')});
	my $pid = wait_for_probe($node, 'trim-after-scan');
	is(sql($node, 'SELECT pid, relid::regclass, pages_total > 1 FROM my_progress'),
		"$pid|kept|t", '... the view of progress shows a trim');
	disarm_probe($node, 'trim-after-scan');
	unlike(finish_sql($trim), qr/ERROR/, '... which ends');

	is( sql($node, q{
			SET ROLE watcher;
			SELECT count(*) > 0 FROM fastdrop.stats;
			SELECT FROM fastdrop.pending, fastdrop.progress}),
		't', '... a monitoring role reads the views');
	use_programs($stage);
	is(sql($node, 'SELECT count(*), sum(n) FROM kept; SELECT count(*) FROM reloaded'),
		"10|55\n7", "$stage: the rows are right");
	return;
}

sub start_released
{
	my ($release, $why_not) = @_;

	if (!$release_bin)
	{
		diag 'not starting from the released library: ' . ($why_not || "only scripts/test builds release $release");
		$node->start;
		sql($node, "CREATE EXTENSION pg_fastdrop VERSION '$release'; $dependents");
		return;
	}
	local $ENV{PATH} = "$release_bin:$ENV{PATH}";
	$node->start;
	sql($node, "CREATE EXTENSION pg_fastdrop; $dependents");
	is(versions(), "$release|$release", "release $release is installed");
	use_extension("release $release");

	# This drop may still be queued at shutdown.
	sql($node, 'SET fastdrop.defer_threshold = 0; CREATE TABLE last AS TABLE kept; DROP TABLE last');
	return;
}

for my $release (qw(1.0 1.1))
{
	my $suffix = $release =~ tr/./_/r;

	$release_bin = $ENV{"FASTDROP_RELEASE_BIN_$suffix"};
	$node = new_node("from_$suffix", test_module => 1, conf => 'autovacuum = off', start => 0);
	start_released($release, $ENV{"FASTDROP_NO_RELEASE_$suffix"});

	$node->stop;
	$node->start;
	is(versions(), "$release|$current", 'the new library runs under the old SQL objects');
	use_extension("before the update from $release");

	sql($node, 'ALTER EXTENSION pg_fastdrop UPDATE');
	is(versions(), "$current|$current", "the update goes through with the user's views in place");
	use_extension("after the update from $release");

	sql($node, 'CREATE DATABASE fresh');
	sql($node, 'CREATE EXTENSION pg_fastdrop', 'fresh');
	like(sql($node, $members), qr/^view fastdrop\.stats\|/m, 'the extension has members');
	is(sql($node, $members), sql($node, $members, 'fresh'), '... which are those of a new installation');

	is(amcheck_all($node), '', 'amcheck finds nothing');
	is(join(' ', orphan_files($node)), '', 'no file is orphaned');
	stop_and_check_log($node);
}

for my $script (sort keys %released_scripts)
{
	is(sha256_hex(slurp_file($node->config_data('--sharedir') . "/extension/pg_fastdrop--$script.sql")),
		$released_scripts{$script}, "the script $script is the released one");
}
done_testing();
