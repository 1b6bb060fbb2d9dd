# pg_fastdrop drop left to itself: the preview, the guards and the log.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('guards', stock => 1, conf => 'autovacuum = off'));
my ($host, $port) = ($node->host, $node->port);

make_tables('a', 14, '(id int)');
make_tables('b', 2, '(id int)');
sql($node, q{
	INSERT INTO a.t13 SELECT generate_series(1, 50000); INSERT INTO a.t7 VALUES (1);
	CREATE VIEW outside AS TABLE b.t2});
my $all = relations('a') . relations('b');

my $shown = on_terminal(sub { 'n' }, qw(drop -n a -n b -T typo))->{err} =~ s/\r//gr;
like($shown, qr/^ a +[|] +14 [|] +0 [|] +1[.]\d MB\n b +[|] +1 [|]/m, 'the preview has totals for each schema');
like($shown, qr/^Chosen:\n  table a.t13 .*\n  table a.t7 /m, 'and the largest tables first');
like(
	$shown,
	qr/"typo" matches nothing\nAbout to drop 15 tables .*\nDrop them/,
	'a warning stands next to the question');
like($shown, qr/database "postgres" on host \Q$host\E, port $port; 1 would stay/, 'and so does the server');

refuses('15 tables, more than --max-tables=14', qw(drop --yes --json -n a -n b --max-tables 14));
refuses('more than --max-tables=0', qw(drop --dry-run -t b.t1 --max-tables 0));
refuses('MB, more than --max-size=1MB', qw(drop --yes -n a --max-size 1MB));
refuses('invalid value for --max-size', qw(drop --yes -n a --max-size big));
refuses('must not be negative', qw(drop --yes -n a --max-size=-1));
refuses('b.t2: view public.outside depends.*--require-complete', qw(drop --yes -n b --require-complete));
refuses('could not open log file', qw(drop --yes -n a --log), $node->basedir . '/absent/log');

# The planner's figure for this table is 0.
my $session = hold('LOCK a.t13');
refuses('could not check --max-size', qw(drop --yes -n a --max-size 1MB --retry-time 0));
release($session);
is(relations('a') . relations('b'), $all, 'a refusal changes nothing');

sql($node, q{
	CREATE TABLE family (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF family DEFAULT;
	CREATE TABLE base (); CREATE TABLE child () INHERITS (base);
	INSERT INTO family SELECT generate_series(1, 1000)});
refuses('has 4 tables', qw(drop --yes -t family -t base --cascade --max-tables 3));
refuses('more than --max-size', qw(drop --yes -t family --max-size 8kB));
my $run = program(qw(drop --yes -q -t a.t1? --max-tables 5 --max-size 2MB --require-complete));
is("$run->{exit}$run->{out}$run->{err}", '0', 'a plan within the limits goes, quietly');

my $log = $node->basedir . '/drop.log';

sub logged
{
	return [ map { JSON::PP->new->decode($_) } split /\n/, slurp_file($log) ];
}

$run = program(qw(drop --yes -q -n b --cascade --log), $log);
like($run->{out}, qr/because of --cascade:\n  view public.outside\n/, '--quiet shows what a cascade took');
is_deeply(
	[ sort map { "@{$_}{qw(database type name origin status)}" } @{ logged() } ],
	[
		'postgres table b.t1 chosen dropped',
		'postgres table b.t2 chosen dropped',
		'postgres view public.outside cascade dropped'
	],
	'the log has a line for each object');
like(logged()->[0]{time}, qr/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/, 'with the time');

sql($node, qq{CREATE TABLE a."new\nline" ()});
$session = hold('TABLE a.t3');
$run = start_program(qw(drop --yes -n a --lock-timeout 3min --log), $log);
wait_for_lock();
kill_program($run);
release($session);
is_deeply(
	[ sort map { $_->{name} } @{ logged() } ],
	[ qq{a."new\nline"}, (map { "a.t$_" } 1, 2, 4 .. 9), qw(b.t1 b.t2 public.outside) ],
	'a run that is killed has appended what went');
is(relations('a'), 't3', 'and no more');

SKIP:
{
	skip 'there is no /dev/full', 2 unless -c '/dev/full';
	make_tables('c', 3);
	$run = program(qw(drop --yes -n c --batch-size 1 --log /dev/full));
	is("$run->{exit} " . relations('c'), '2 t2 t3', 'a log that cannot be written stops the run');
	like($run->{err}, qr/could not write to log file/, 'and says so');
}

is(program(qw(drop --dry-run -q --table nothing --lo 1s --re 1s --b 5 --no))->{exit},
	0, 'the abbreviations that 1.0 accepted still work');
is(program(qw(drop --dry-run -q --t nothing --e x --al --k table --max-t 9 --ma postgres)
	)->{exit}, 1, 'an abbreviation that was ambiguous still is');
is(program(qw(drop --dry-run -q --t nothing --e x --al --k table --max-t 9 --mai postgres)
	)->{exit}, 0, 'the abbreviations that 1.1 accepted still work');
is(program(qw(drop --dry-run -q --t nothing --alw --al --exclude-d x --exclude- x))->{exit},
	0, 'and those of 1.2, which take none from an earlier release');

done_testing();
