# The judge itself: it interleaves sessions as it says, and notices and shrinks a difference.

use strict;
use warnings;

use FastDrop::Judge;
use FastDrop::Judge::Player;
use Test::More;

my $judge = FastDrop::Judge->new;

sub play
{
	my (@steps) = @_;
	my $player = FastDrop::Judge::Player->new($judge->server('stock'));

	return $player->run(sub { $player->play($_) for @steps });
}

my @outputs = map { $_->{output} } @{
	play(
		'1: CREATE TABLE a (id int)', '1: BEGIN', '1: INSERT INTO a SELECT 7 FROM pg_sleep(0.05)',
		'1: LOCK a', '2: TABLE a', '3: TABLE a', '3: VACUUM a', '1: COMMIT')
};
is($outputs[2], 'INSERT 0 1', 'a slow statement is not taken for a blocked one');
is($outputs[4], "(blocked)\n7", 'a blocked statement has its answer in the end');
like($outputs[5], qr/^\(blocked\)\n.*SQLSTATE 57014$/s, 'the second to block is cancelled');
is($outputs[6], '(left out)', 'VACUUM is left out while it could wait by the clock');
is($outputs[7], "COMMIT\n(sets session 2 free)", 'the step that ends a wait says so');

# The setting is the one thing in which the two servers are sure to differ.
my $plant = q{INSERT INTO a SELECT length(current_setting('shared_preload_libraries')); };
my $difference = $judge->replay(
	'1: CREATE TABLE a (id int)',
	'2: CREATE TABLE b (id int)',
	"1: DO \$\$ BEGIN TRUNCATE a; $plant" . 'END $$',
	q{1: SELECT contents('a')},
	'2: DROP TABLE b');
is($difference->{step}, 3, 'a difference in rows is found');
is_deeply(
	$judge->shrunk($difference)->{steps},
	[ '1: CREATE TABLE a (id int)', "1: DO \$\$ BEGIN $plant" . 'END $$', q{1: SELECT contents('a')} ],
	'and shrunk to the statements that it needs');

ok( $judge->replay(
		'1: CREATE TABLE a (id int)',
		q{1: DO $$ BEGIN INSERT INTO a SELECT generate_series(1, length(current_setting('shared_preload_libraries'))); END $$},
		q{1: SELECT sizes('a')})->{in_sizes},
	'so is a difference in size alone');

# What path "empty" is allowed.
my @start = ('1: CREATE TABLE a (id int, n serial)', '1: BEGIN', '1: TRUNCATE a RESTART IDENTITY', '1: SAVEPOINT s');
my @traces = ('1: INSERT INTO a VALUES (1)', '1: ROLLBACK TO s', '1: INSERT INTO a VALUES (2)');
my $again = 'scripts played again without path "empty"';

my $replays = $judge->tally->{$again};
$difference = $judge->replay(
	@start, @traces, '1: ROLLBACK', q{1: SELECT sizes('a')},
	'1: INSERT INTO a VALUES (3)', q{1: SELECT contents('a')}, '1: TRUNCATE a',
	@start[ 1 .. 3 ], q{1: COPY a (id) FROM PROGRAM 'seq 3' FREEZE});
is($difference && FastDrop::Judge::describe($difference),
	undef, 'dead rows, a gap and COPY FREEZE in a later savepoint are let pass');
is($judge->tally->{$again}, $replays + 1, 'though they did differ');

# This gives a row another number, but only where the table kept its file.
ok( $judge->replay(
		@start[ 0 .. 2 ], '1: COMMIT',
		q{1: INSERT INTO a SELECT 1, (pg_relation_filenode('a') = 'a'::regclass)::int},
		q{1: SELECT contents('a')}),
	'a number may not differ if nothing was rolled back');

ok( $judge->replay(
		$start[0], '1: TRUNCATE a',
		q{1: UPDATE pg_class SET relpages = (relfilenode = oid)::int WHERE oid = 'a'::regclass},
		q{1: SELECT sizes('a')}),
	'nor may a size after a TRUNCATE that was a transaction of its own');

# A file of no relation, in the database's folder.
like(
	play(
		q{1: SELECT run(format('COPY (SELECT) TO %L', current_setting('data_directory') || '/' || }
		  . q{pg_relation_filepath('pg_class') || '99999'))},
		'0: \audit')->[1]{output},
	qr/^file\|1$/,
	'the audit sees a file that was left behind');

done_testing();
