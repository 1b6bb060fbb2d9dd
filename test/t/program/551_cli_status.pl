# pg_fastdrop status: when it says "working", its advice beside Citus, what it
# shows on a standby, the time saved, and --measure.

use strict;
use warnings;

use FastDrop;
use FastDrop::Probe qw(arm_probe disarm_probe);
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(
	new_node('status', test_module => 1, conf => "autovacuum = off\nfastdrop.verify = off"));

sub status
{
	my @arguments = @_;

	return program(qw(status --json), @arguments)->{json};
}

# The exit status, "working", and the codes of the advice that do not depend on the server at hand.
sub verdict
{
	my @arguments = @_;
	my $run = program(qw(status --json), @arguments);

	return join ' ', $run->{exit}, $run->{json}{working} ? 'working' : 'idle',
	  grep { $_ ne 'unchecked_release' } map { $_->{code} } @{ $run->{json}{advice} };
}

sub restart_with
{
	my ($settings) = @_;

	$node->append_conf('postgresql.conf', $settings);
	$node->restart;
	return;
}

sql($node, q{
	CREATE ROLE app LOGIN; CREATE DATABASE bare; CREATE DATABASE old;
	REVOKE ALL ON SCHEMA public FROM PUBLIC});
sql($node, q{CREATE EXTENSION pg_fastdrop VERSION '1.0'}, 'old');

my $json = status();
my @missing = grep { !exists $json->{$_} } qw(
  format command database working loaded loaded_first server_version shared_buffers
  shared_preload_libraries library_version extension_version newest_extension_version
  passive_reason worker_pid settings paths queue advice);
is("@missing", '', 'every key of release 1.0');
my ($deferred) = grep { $_->{path} eq 'deferred' } @{ $json->{paths} };
is($deferred->{inactive_reason}, 'fastdrop.defer_threshold is -1', 'why a path is off');
is(verdict('old'), '0 working update_extension', 'the SQL objects of 1.0');

my $newer = sql($node, q{SELECT (current_setting('server_version_num')::int
	> current_setting('fastdrop.checked_release')::int)::int});
is( (grep { $_->{code} eq 'unchecked_release' } @{ $json->{advice} }) . ' '
	  . ($json->{release_checked} ? 0 : 1),
	"$newer $newer",
	'a release that was not checked is pointed out, and no other');

my @paths = split /\n/, sql($node, 'SELECT path FROM fastdrop.paths() WHERE active');
for my $left_on ('', @paths)
{
	local $ENV{PGOPTIONS} = '-c fastdrop.disabled_paths=' . join ',', grep { $_ ne $left_on } @paths;
	my $state = $left_on ? '0 working' : '2 idle';

	is( verdict() . ', ' . verdict('bare'),
		"$state disabled_paths, $state create_extension disabled_paths",
		'with ' . ($left_on || 'no path') . ' on');
}

# Seven passes avoided: one for each transaction.  A temporary table does not count.
reset_stats($node);
sql($node, 'CREATE TABLE t AS SELECT 1; DROP TABLE t;' x 7 . 'CREATE TEMP TABLE t AS SELECT 1; DROP TABLE t');
is_deeply(
	[ @{ status()->{saved} }{qw(passes pass_ms measured)} ],
	[ 7, '0.075', JSON::PP::false() ],
	'the time saved, from the typical cost of a 128MB pool');
like(program('status')->{out}, qr/^Saved: +roughly .* 7 avoided passes/ms, 'and how it is made');
is(status('bare')->{saved}, undef, 'which needs the counters');

my $objects = 'SELECT (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_namespace)';
my $before = sql($node, $objects);

# The sides that --measure has timed.
sub measured
{
	my @arguments = @_;
	my $measure = status('--measure', @arguments)->{measure};

	return join ' ',
	  grep { $measure->{$_} && $measure->{$_}{rollback_ms} > 0 && $measure->{$_}{truncate_ms} > 0 }
	  qw(without_extension with_extension);
}
is(status()->{measure}, undef, 'nothing is measured unasked');
reset_stats($node);
is(measured(), 'without_extension with_extension', '--measure times both');
is(path_stats($node, 'drop')->{relations}, 15, 'with the extension really off for one');
$json = status('--measure');
ok($json->{saved}{measured} && $json->{saved}{pass_ms} == $json->{measure}{pass_ms},
	'the estimate then uses what was measured');
cmp_ok($json->{measure}{saving_ms}, '<=', $json->{measure}{pass_ms}, 'no more is promised than the pass takes');
like(
	program(qw(status --measure))->{out},
	qr/without pg_fastdrop: .*Expect to save (?:only about (?:0[.]|1[.]00).*helps if you|[1-9]).*pg_fastdrop space/s,
	'in words, with the other features if the saving is small');
refuses('needs the right to create a table', qw(status --measure -U app));
sql($node, 'GRANT CREATE ON DATABASE postgres TO app');
is(measured(qw(-U app)), 'with_extension', 'a role that can only create a schema');
is(sql($node, $objects) . join('', orphan_files($node)), $before, 'nothing is left behind');

restart_with(
	"fastdrop_disguise.as = 'old-release'\nshared_preload_libraries = 'fastdrop_test, pg_fastdrop'");
is(verdict(qw(-U app bare)), '2 idle create_extension passive', 'passive, as anyone can see');
like(status('bare')->{passive_reason}, qr/later minor release/, 'with the reason');

my ($libdir) = run_command([ 'pg_config', '--pkglibdir' ]);
my $citus = $node->basedir . '/citus';
symlink "$libdir/fastdrop_test.so", "$citus.so" or BAIL_OUT("could not link $citus: $!");
for my $list ("$citus, pg_fastdrop", "pg_fastdrop, $citus")
{
	restart_with("fastdrop_disguise.as = 'citus'\nshared_preload_libraries = '$list'");
	is( verdict() . ', ' . verdict('bare'),
		'0 working citus, 0 working create_extension citus',
		'beside Citus there is no advice to go first');
}
like(status()->{advice}[0]{text}, qr/left to the server: truncate,empty,database[.]/, 'the library says what that costs');
restart_with("shared_preload_libraries = '$citus'");
like(status()->{advice}[0]{text}, qr/after citus/, 'nor when the library is still to be added');
is(measured(), 'without_extension', '--measure needs no library');
$json = status('--measure');
is( join(' ', grep { /preload|little_gain/ } map { $_->{code} } @{ $json->{advice} }),
	$json->{measure}{saving_ms} < 1 ? 'little_gain' : 'preload',
	'and advises loading it only for a saving of a millisecond');

restart_with(q{
	fastdrop_disguise.as = ''
	shared_preload_libraries = 'pg_fastdrop'
	fastdrop.defer_threshold = 0
	fastdrop.defer_databases = on
	max_worker_processes = 0});
sql($node, 'CREATE TABLE t AS SELECT 1; DROP TABLE t; DROP DATABASE old');
my ($advice) = grep { $_->{code} eq 'no_worker' } @{ status(qw(-U app bare))->{advice} };
like($advice->{text}, qr/: deferred,database[.]/, 'the library itself names the paths that lack a worker');

# One kilobyte a second leaves the files there for as long as we need.
restart_with(q{
	shared_preload_libraries = 'pg_fastdrop, fastdrop_test'
	max_worker_processes = 8
	fastdrop.free_rate = 1kB});
sql($node, 'SELECT fastdrop.drain()');
arm_probe($node, 'database-before-discard');
sql($node, 'DROP DATABASE bare');
$json = status();
is(join(' ', @{ $json->{queue} }{qw(relations bytes databases)}, $json->{queue}{database_bytes} > 0),
	'0 0 1 1', 'a database that waits is counted apart from relations');
like(program('status')->{out}, qr/^ +1 dropped database waits.*^database +yes +1 /ms, 'in words, with its path');
disarm_probe($node, 'database-before-discard');
sql($node, 'SELECT fastdrop.drain()');

my $standby = use_node(new_standby($node, 'standby'));
sql($node, 'CREATE TABLE large AS SELECT generate_series(1, 300000); DROP TABLE large');
$node->wait_for_catchup($standby);
$json = status();
ok($json->{standby} && $json->{queue}{bytes} > 0, 'a standby shows what is still to be freed');
is($json->{queue}{seconds_to_free} + 0, $json->{queue}{bytes} / 1024, 'and how long that will take');
like(program('status')->{out}, qr/a standby.*^Queue: +\d+ relations?, .* still to be freed/ms, 'in words');
refuses('standby', qw(status --measure));

done_testing();
