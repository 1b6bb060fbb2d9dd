# pg_fastdrop status and pg_fastdrop trim, from no extension to a working one.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

use FastDrop::Probe qw(allow_slow_worker arm_probe disarm_probe wait_for_probe);

my $node = use_node(new_node('status', stock => 1, conf => 'autovacuum = off'));

sub status
{
	my @arguments = @_;

	return program(qw(status --json), @arguments);
}

# The exit status and the codes of the advice, less one that depends on the server at hand.
sub verdict
{
	my @arguments = @_;
	my $run = status(@arguments);

	return join ' ', $run->{exit}, grep { $_ ne 'unchecked_release' }
	  map { $_->{code} } @{ $run->{json}{advice} };
}

sub preload
{
	my ($libraries) = @_;

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
	return;
}

sql($node, 'CREATE ROLE app LOGIN; CREATE DATABASE bare');
is(verdict(), '2 preload create_extension', 'a stock server');
like(program('status')->{out}, qr/not loaded.*not created.*shared_preload_libraries/s, 'in words');
sql($node, 'CREATE EXTENSION pg_fastdrop');
is(verdict(), '2 preload', 'created but not loaded');
refuses('shared_preload_libraries', qw(trim -n public));

preload('pg_stat_statements, pg_fastdrop');
is(verdict(), '0 list_first', 'not listed first');
is(verdict('bare'), '0 create_extension list_first', 'which shows without CREATE EXTENSION too');
refuses('CREATE EXTENSION', qw(trim -n public bare));

preload('pg_fastdrop, fastdrop_test');
is(verdict(), '0', 'all is well');
is(verdict(qw(-U app)), '0 grant_monitor', 'a role without pg_monitor');
is_deeply(
	[ @{ status(qw(-U app))->{json} }{qw(loaded loaded_first paths queue)} ],
	[ JSON::PP::true(), undef, undef, undef ],
	'gets null for what it may not see');
{
	local $ENV{PGOPTIONS} = '-c fastdrop.enabled=off';
	is(verdict(), '2 enable', 'switched off');
}
{
	local $ENV{PGOPTIONS} = '-c fastdrop.verify=on -c fastdrop.disabled_paths=temp';
	is(verdict(), '0 disabled_paths verify', 'costly settings');
	like(program('status')->{out}, qr/^drop +yes.*^temp +no/ms, 'active paths');
}

# A table whose file has gone is left to the server.
sql($node, 'CREATE TABLE sound (); CREATE TABLE damaged (); DROP TABLE sound');
unlink $node->data_dir . '/' . sql($node, q{SELECT pg_relation_filepath('damaged')});
sql($node, 'DROP TABLE damaged');
my ($drop) = grep { $_->{path} eq 'drop' } @{ status()->{json}{paths} };
my $expected = path_stats($node, 'drop');
is("$drop->{relations} $drop->{fallbacks}", "$expected->{relations} 1", 'the counters');
like(
	program('status')->{out},
	qr/drop: 1, most recently: \Q$expected->{last_fallback_reason}\E$/m,
	'fallbacks with their reason');

$node->append_conf('postgresql.conf', 'fastdrop.defer_threshold = 0');
$node->restart;
await_sql($node, 'worker_pid IS NOT NULL FROM fastdrop.status()');
allow_slow_worker($node);
arm_probe($node, 'deferred-before-unlink');
my $bytes = sql($node, q{
	CREATE TABLE queued AS SELECT generate_series(1, 10000);
	SELECT pg_relation_size('queued'); DROP TABLE queued});
my $worker = wait_for_probe($node, 'deferred-before-unlink');
my $json = status()->{json};
is("@{ $json->{queue} }{qw(relations bytes)} $json->{worker_pid}", "1 $bytes $worker", 'the queue');
like(program('status')->{out}, qr/^Queue: +1 relation, \d+ kB.*process $worker$/m, 'in words');
disarm_probe($node, 'deferred-before-unlink');
sql($node, 'SELECT fastdrop.drain()');
like(program('status')->{out}, qr/^Queue: +empty/m, 'and when it has drained');

my @tailed = ('w."Odd; name"', qw(w.part1 w.part2 w.busy));
sql($node, q{
	CREATE SCHEMA w; GRANT USAGE ON SCHEMA w TO app;
	CREATE TABLE w."Odd; name" (id int); CREATE TABLE w.busy (id int);
	CREATE TABLE w.parent (id int) PARTITION BY HASH (id);
	CREATE TABLE w.part1 PARTITION OF w.parent FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE w.part2 PARTITION OF w.parent FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE TABLE w.dense AS SELECT 1 AS id});
sql($node, "INSERT INTO w.$_ SELECT generate_series(1, 20000); DELETE FROM w.$_ WHERE id > 100;
	 VACUUM (TRUNCATE false) w.$_")
  for '"Odd; name"', 'parent', 'busy';
my $size = 'SELECT ' . join ' + ', map { "pg_relation_size('$_')" } @tailed;
my $before = sql($node, $size);

is_deeply(
	outcomes(program(qw(trim --json --dry-run -t w.parent -T w.part2))),
	{ 'w.part1' => 'planned' },
	'trim expands a parent, less exclusions');
is_deeply(
	outcomes(program(qw(trim --json -U app -f -), \"w.part1\r\n")),
	{ 'w.part1' => 'permission' },
	'and needs the right to vacuum');
is(sql($node, $size), $before, 'neither has changed anything');

my $session = hold('LOCK w.busy IN SHARE MODE');
my $run = program(qw(trim --json -n w --jobs 2));
is_deeply(
	outcomes($run),
	{ (map { $_ => 'trimmed' } @tailed), 'w.dense' => 'unchanged', 'w.busy' => 'busy' },
	'each table is trimmed once, and a locked one is reported');
is("$run->{exit} $run->{json}{bytes_freed}", '2 ' . ($before - sql($node, $size)), 'the space given back');
release($session);

# Stop it in mid-table, once the terminal has shown what the server is doing.
arm_probe($node, 'trim-after-chunk');
$run = start_on_terminal(qw(trim --json -t w.busy));
wait_for_probe($node, 'trim-after-chunk');
$run->{harness}->pump until $run->{err} =~ /scanning/;
$run->{harness}->signal('INT');
sql($node, q{SELECT pg_cancel_backend(pid) FROM fastdrop.progress});
disarm_probe($node, 'trim-after-chunk');
is(finish_program($run)->{json}{outcome}, 'interrupted', 'live progress, and an interrupt');

$run = program(qw(trim --query), q{SELECT 'w.busy'::regclass});
like("$run->{exit}$run->{out}", qr/^0  w.busy: \d+ kB to .*^Gave back \d+ kB/ms, 'a second run finishes');
is(sql($node, q{SELECT (SELECT count(*) FROM w.parent) + (SELECT count(*) FROM w.busy)}), 200, 'no row is lost');

done_testing();
