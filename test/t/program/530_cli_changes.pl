# pg_fastdrop drop: whatever happens after the preview, nothing else is dropped.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('changes', stock => 1));

make_tables('a', 9);
sql($node, 'CREATE SCHEMA keep; CREATE TABLE keep.p (id int NOT NULL, note text) PARTITION BY LIST (id)');
my $run = drop_after(
	q{
	ALTER TABLE a.t1 RENAME TO saved;
	DROP TABLE a.t2; CREATE TABLE a.t2 ();
	DROP TABLE a.t3;
	ALTER TABLE a.t4 RENAME TO swap; ALTER TABLE a.t5 RENAME TO t4; ALTER TABLE a.swap RENAME TO t5;
	ALTER TABLE a.t6 SET SCHEMA keep;
	ALTER TABLE keep.p ATTACH PARTITION a.t7 DEFAULT;
	CREATE VIEW keep.v AS TABLE a.t8;
	CREATE TABLE a.late ()}, qw(-n a));
is_deeply(
	outcomes($run),
	{
		(map { ("a.t$_" => 'renamed') } 1, 4, 5, 6),
		'a.t2' => 'replaced',
		'a.t3' => 'absent',
		'a.t7' => 'changed',
		'a.t8' => 'dependent',
		'a.t9' => 'dropped'
	},
	'changed tables are reported');
is("$run->{exit} " . relations('a'), '2 late saved t2 t4 t5 t7 t8', 'and left alone');

make_tables('b', 8);
sql($node, 'CREATE VIEW keep.known AS TABLE b.t1; CREATE VIEW keep.moved AS TABLE b.t2');
sql($node, join '', map { "CREATE VIEW b.v$_ AS TABLE b.t$_;" } 3 .. 8);
$run = drop_after(
	q{
	CREATE VIEW keep.late AS TABLE keep.known;
	ALTER VIEW keep.moved RENAME TO saved;
	CREATE TABLE keep.columns (r b.t3);
	CREATE TABLE keep.heir () INHERITS (b.t4);
	CREATE SEQUENCE b.precious OWNED BY b.t5.id;
	ALTER EXTENSION plpgsql ADD VIEW b.v6;
	CREATE TABLE keep.refers (id int REFERENCES b.t7)}, qw(-n b --cascade));
my @names = ((map { "b.t$_" } 1 .. 8), qw(keep.known b.v8));
is_deeply(
	[ @{ outcomes($run) }{@names} ],
	[ ('changed') x 7, qw(dropped spared dropped) ],
	'--cascade takes no victim that the preview did not list');
like($run->{out}, qr/would take along \Q$_\E,/, "and names $_")
  for 'view keep.late', 'table column keep.columns.r', 'table keep.heir', 'sequence b.precious';
is(relations('b'), 't1 t2 t3 t4 t5 t6 t7 v3 v4 v5 v6 v7', 'those tables are still there');

my $family = q{
	DROP SCHEMA IF EXISTS p CASCADE; CREATE SCHEMA p;
	CREATE TABLE p.top (id int) PARTITION BY LIST (id);
	CREATE TABLE p.mid PARTITION OF p.top FOR VALUES IN (1) PARTITION BY LIST (id);
	CREATE TABLE p.leaf PARTITION OF p.mid FOR VALUES IN (1);
	CREATE TABLE p.z (id int)};
for my $case (
	[ 'ALTER TABLE p.top ATTACH PARTITION p.z DEFAULT', '-t p.top', 'leaf mid top z' ],
	[ 'ALTER TABLE p.mid DETACH PARTITION p.leaf', '-t p.top', 'leaf mid top z' ],
	[ 'ALTER TABLE p.mid DETACH PARTITION p.leaf', '-t p.leaf', 'leaf mid top z' ],
	[ 'CREATE VIEW p.v AS TABLE p.top', '-t p.top', 'leaf mid top v z' ],
	[ 'ALTER TABLE p.top RENAME TO saved', '-n p --batch-size 1', 'leaf mid saved' ],
	[ 'ALTER TABLE p.mid RENAME TO renamed', '-t p.leaf', 'renamed top z' ],
	[ 'CREATE TABLE p.late ()', '-n p --drop-schema --cascade', 'late' ])
{
	my ($change, $arguments, $remaining) = @{$case};

	sql($node, $family);
	drop_after($change, split / /, $arguments);
	is(relations('p'), $remaining, "$arguments, then $change");
}

sql($node, $family);
$run = on_terminal(
	sub {
		my $reader = hold('TABLE p.top');
		my $detach = start_sql($node, 'ALTER TABLE p.top DETACH PARTITION p.mid CONCURRENTLY');

		await_sql($node, 'EXISTS (SELECT FROM pg_inherits WHERE inhdetachpending)');
		sql($node, q{
			SELECT pg_terminate_backend(pid, 180000) FROM pg_stat_activity WHERE query LIKE 'ALTER%'});
		finish_sql($detach);
		release($reader);
		return 'y';
	},
	qw(drop --json -t p.top));
is(outcomes($run)->{'p.mid'} . ' ' . relations('p'),
	'changed leaf mid top z', 'a partition whose detach began after the preview stays');

# Renaming a schema locks no table, so it can come between our check and our
# DROP.  An event trigger holds the program at just that point.
sql($node, q{
	CREATE SCHEMA old; CREATE TABLE old.t (); CREATE SCHEMA new; CREATE TABLE new.t ();
	CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM pg_advisory_xact_lock(1); END';
	CREATE EVENT TRIGGER pause ON ddl_command_start WHEN TAG IN ('DROP TABLE')
		EXECUTE FUNCTION pause()});
my $session = hold('SELECT pg_advisory_xact_lock(1)');
$run = start_program(qw(drop --yes --json -n old --lock-timeout 3min));
wait_for_lock();
sql($node, 'ALTER SCHEMA old RENAME TO older; ALTER SCHEMA new RENAME TO old');
release($session);
is_deeply(outcomes(finish_program($run)), { 'old.t' => 'changed' }, 'a name that moves at the last moment');
is(relations('old') . relations('older'), 'tt', 'costs neither table');

done_testing();
