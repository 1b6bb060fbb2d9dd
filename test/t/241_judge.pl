# The judge itself: it interleaves sessions as it says, notices and shrinks a
# difference, and excuses dead rows only where they are allowed.

use strict;
use warnings;

use FastDrop::Judge;
use FastDrop::Judge::DeadRows qw(undone_truncations);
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

# The comments mark the steps that are to be excused.
my @steps = (
	'CREATE TABLE a (id int)',
	(
		map { ('BEGIN', @$_) }
		  [ 'TRUNCATE a /* excused */', 'INSERT INTO a VALUES (1)', 'ROLLBACK' ],
		[ 'TRUNCATE a /* excused */', 'INSERT INTO a VALUES (1), (1 / 0)', 'COMMIT' ],
		[ 'SAVEPOINT s', 'TRUNCATE a /* excused */', 'INSERT INTO a VALUES (1)', 'ROLLBACK TO s', 'COMMIT' ],
		[ 'TRUNCATE a /* excused */', 'INSERT INTO a VALUES (1)', q{PREPARE TRANSACTION 'x'}, q{ROLLBACK PREPARED 'x'} ],
		[ 'TRUNCATE a', 'INSERT INTO a VALUES (1)', q{PREPARE TRANSACTION 'y'}, q{COMMIT PREPARED 'y'} ],
		[ 'TRUNCATE a', 'INSERT INTO a VALUES (1)', 'COMMIT' ],
		[ 'TRUNCATE a', 'SAVEPOINT s', 'INSERT INTO a VALUES (1)', 'ROLLBACK TO s', 'COMMIT' ],
		[ 'INSERT INTO a VALUES (1)', 'TRUNCATE a', 'ROLLBACK' ],
		[ 'TRUNCATE a', q{COPY a FROM PROGRAM 'seq 3'}, 'ROLLBACK' ]),
	'TRUNCATE a \; INSERT INTO a VALUES (1 / 0) /* excused */',
	'TRUNCATE a');
is_deeply(
	[ undone_truncations(play(map { "1: $_" } @steps)) ],
	[ grep { $steps[$_] =~ /excused/ } keys @steps ],
	'only a TRUNCATE that is followed by INSERT and rolled back may leave dead rows');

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
		'1: CREATE TABLE a (id int)', '1: BEGIN', '1: TRUNCATE a', '1: INSERT INTO a VALUES (1)', '1: ROLLBACK',
		q{1: INSERT INTO a SELECT generate_series(1, 100 * length(current_setting('shared_preload_libraries'))) \g /dev/null},
		q{1: SELECT sizes('a')}),
	'dead rows do not excuse another difference in size');

# A file of no relation, in the database's folder.
like(
	play(
		q{1: SELECT run(format('COPY (SELECT) TO %L', current_setting('data_directory') || '/' || }
		  . q{pg_relation_filepath('pg_class') || '99999'))},
		'0: \audit')->[1]{output},
	qr/^file\|1$/,
	'the audit sees a file that was left behind');

done_testing();
