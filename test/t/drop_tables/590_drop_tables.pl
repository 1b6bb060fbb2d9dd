# fastdrop.drop_tables(): batches, order, rights, and what it says of the tables that remain.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

# The lock table has room for about 200 objects.
my $node = use_node(
	new_node(
		'drop_tables',
		conf => q{
			autovacuum = off
			max_locks_per_transaction = 10
			max_connections = 8
			max_wal_senders = 0
			max_prepared_transactions = 0
			fastdrop.verify = off}));

sql($node, q{
	CREATE FUNCTION tables_in(regnamespace) RETURNS regclass[] RETURN (
		SELECT array_agg(oid::regclass) FROM pg_class
		WHERE relnamespace = $1 AND relkind IN ('r', 'p', 'f'));
	CREATE ROLE app});

# Returns the number dropped, and each remaining table with its reason.
sub summary
{
	my ($row) = @_;
	my ($dropped, $json) = split /[|]/, $row, 2;

	return join ' ', $dropped,
	  sort map { "$_->{name}:$_->{reason}" } @{ JSON::PP->new->decode($json) };
}

sub call
{
	my ($arguments, $before) = @_;

	return summary(sql($node, ($before // '') . "; CALL fastdrop.drop_tables($arguments)"));
}

sub error_of
{
	my ($sql) = @_;

	return ($node->psql('postgres', $sql))[2];
}

# Many more locks than fit.
make_tables('many', 400);
like(
	error_of('DROP SCHEMA many CASCADE'),
	qr/max_locks_per_transaction/,
	'one transaction cannot drop them');
reset_stats($node);
my $offset = log_size($node);
is(call(q{tables_in('many')}, 'SET log_min_messages = debug5') . relations('many'),
	'400', 'the procedure can');
unlike(slurp_file($node->logfile, $offset), qr/AbortSubTransaction|SUBABORT/, 'with no failed batch');
is(path_stats($node, 'drop')->{relations}, 400 * 4, 'through the fast path');

# The order is not that of creation, and the chain is longer than a batch.
make_tables('chain', 30, '(id int PRIMARY KEY, next int)');
sql($node, "ALTER TABLE chain.t$_ ADD FOREIGN KEY (next) REFERENCES chain.t" . ($_ + 1)) for 1 .. 3;
sql($node, join '',
	map { "ALTER TABLE chain.t$_ ADD FOREIGN KEY (next) REFERENCES chain.t" . ($_ - 1) . ';' }
	  6 .. 30);
is(call(q{query => 'SELECT unnest(tables_in(''chain''))'}), '30', 'chains of foreign keys');

sql($node, q{
	CREATE SCHEMA w;
	CREATE FOREIGN DATA WRAPPER nowhere; CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
	CREATE TABLE w.hen (id int PRIMARY KEY); CREATE TABLE w.egg (id int PRIMARY KEY REFERENCES w.hen);
	ALTER TABLE w.hen ADD FOREIGN KEY (id) REFERENCES w.egg;
	CREATE TABLE w.parent (id serial) PARTITION BY LIST (id); CREATE INDEX ON w.parent (id);
	CREATE TABLE w.part PARTITION OF w.parent FOR VALUES IN (1);
	CREATE FOREIGN TABLE w.far PARTITION OF w.parent FOR VALUES IN (2) SERVER nowhere;
	CREATE TABLE unchosen_part PARTITION OF w.parent DEFAULT;
	CREATE TABLE w.base (); CREATE TABLE w."Heir; ""x" () INHERITS (w.base);
	CREATE TABLE w.needed (id int PRIMARY KEY); CREATE TABLE w.viewed (id int REFERENCES w.needed);
	CREATE VIEW outside AS TABLE w.viewed;
	CREATE TABLE w.referred (id int PRIMARY KEY); CREATE TABLE live (id int REFERENCES w.referred);
	CREATE TABLE w.member (); ALTER EXTENSION plpgsql ADD TABLE w.member});
my $expected = '7 w.member:dependent w.needed:held w.referred:dependent w.viewed:dependent';
my $before = relations('w');
my $session = hold('LOCK w.hen');
is(call(q{tables_in('w'), dry_run => true}, 'BEGIN READ ONLY'),
	$expected, 'a dry run needs no lock and no commit');
release($session);
is(relations('w'), $before, 'and drops nothing');
like(
	error_of(q{CALL fastdrop.drop_tables('{w.hen, w.egg}', dry_run => true)}),
	qr/would drop table w.hen.*would drop table w.egg/s,
	'but names what would go');
is(call(q{tables_in('w') || tables_in('w')}), $expected, 'the real run agrees');
is( relations('w') . ' ' . relations('public') . ' '
	  . sql($node, q{SELECT count(*) FROM pg_constraint WHERE conrelid = 'live'::regclass}),
	'member needed referred viewed live outside 1',
	'nothing cascades');
like(
	error_of(q{CALL fastdrop.drop_tables('{w.viewed}')}),
	qr/WARNING: +1 table was not dropped.*view outside depends on table w.viewed/s,
	'a warning gives the cause');

sql($node, 'CREATE TABLE wide (id int) PARTITION BY LIST (id); CREATE TABLE small ();'
	  . join '',
	map { "CREATE TABLE many.p$_ PARTITION OF wide FOR VALUES IN ($_);" } 1 .. 3);
sql($node, q{DO $$ BEGIN FOR i IN 1..2000 LOOP
	EXECUTE format('CREATE POLICY p%s ON many.p1', i); COMMIT; END LOOP; END $$});
is(call(q{'{wide, small}'}), '1 public.wide:too_many_locks', 'a table that cannot fit');

# Rights are those of DROP TABLE, and no lock is taken without them.
sql($node, q{
	CREATE SCHEMA mine AUTHORIZATION app; CREATE TABLE mine.in_my_schema ();
	CREATE SCHEMA open; GRANT USAGE ON SCHEMA open TO app; CREATE SCHEMA shut;
	CREATE TABLE open.owned (); ALTER TABLE open.owned OWNER TO app;
	CREATE TABLE shut.owned (); ALTER TABLE shut.owned OWNER TO app;
	CREATE TABLE open.theirs (); GRANT ALL ON open.theirs TO app});
$session = hold('LOCK open.theirs, shut.owned');
for my $dry_run (qw(true false))
{
	is( call(
			"query => \$\$SELECT oid FROM pg_class WHERE relname IN ('in_my_schema', 'owned', 'theirs')\$\$,
			 dry_run => $dry_run", 'SET ROLE app'),
		'2 open.theirs:permission shut.owned:permission',
		"rights, with dry_run $dry_run");
}
release($session);

sql($node, q{
	CREATE SCHEMA trap; CREATE SCHEMA e; CREATE TABLE e.t (); CREATE TABLE trap.t ();
	CREATE TABLE trap.pg_class (); CREATE TABLE trap.pg_depend ();
	CREATE FUNCTION trap.spring(oid, oid) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE ''sprung''; END';
	CREATE OPERATOR trap.= (LEFTARG = oid, RIGHTARG = oid, FUNCTION = trap.spring)});
is( call(q{'{e.t}'}, 'SET search_path = trap, e, pg_catalog; CREATE TEMP TABLE t ()')
	  . relations('e') . ' '
	  . relations('trap'),
	'1 pg_class pg_depend t',
	'a hostile search path');

# Event triggers see each table, and can save one.
make_tables('e', 9, '()');
sql($node, q{
	CREATE TABLE seen (name text);
	CREATE FUNCTION watch() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO seen SELECT object_name FROM pg_event_trigger_dropped_objects()
		WHERE original AND tg_tag = 'DROP TABLE';
		IF 't5' IN (TABLE seen) THEN RAISE 'keep t5'; END IF; END $$;
	CREATE EVENT TRIGGER watch ON sql_drop EXECUTE FUNCTION watch()});
is(call(q{tables_in('e')}), '8 e.t5:error', 'an event trigger stops one table only');
is( sql($node, q{DROP EVENT TRIGGER watch; SELECT string_agg(name, ' ' ORDER BY name) FROM seen}),
	't1 t2 t3 t4 t6 t7 t8 t9',
	'and has seen each of the others once');

# The name changes hands after the table is locked.
sql($node, q{
	CREATE TABLE trap.t5 ();
	CREATE FUNCTION swap() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		ALTER SCHEMA e RENAME TO e_old; ALTER SCHEMA trap RENAME TO e; END $$;
	CREATE EVENT TRIGGER swap ON ddl_command_start WHEN TAG IN ('DROP TABLE') EXECUTE FUNCTION swap()});
is( call(q{'{e.t5}'}) . ' ' . relations('trap'),
	'0 e.t5:error pg_class pg_depend t t5',
	'a swap of schemas costs no other table');
sql($node, 'DROP EVENT TRIGGER swap');

# Busy tables: the table itself, a partition's parent, and what a foreign key refers to.
sql($node, q{
	CREATE SCHEMA b; CREATE TABLE b.free (); CREATE TABLE b.read ();
	CREATE TABLE b.part PARTITION OF wide FOR VALUES IN (9);
	CREATE TABLE b.first (id int PRIMARY KEY);
	CREATE TABLE b.refers (id int REFERENCES w.needed REFERENCES b.first)});
$session = hold('LOCK b.read, ONLY wide, w.needed IN ACCESS SHARE MODE');
my $busy = 'b.first:held b.part:busy b.read:busy b.refers:busy';
is(call(q{tables_in('b'), retry_time => '0', lock_timeout => '1 h'}),
	"1 $busy", 'the first round does not wait');
is(call(q{tables_in('b'), retry_time => '50 ms', lock_timeout => '5 ms'}),
	"0 $busy", 'retries come to an end');
like(
	error_of(q{SET statement_timeout = 200; CALL fastdrop.drop_tables('{b.read}', retry_time => '1 h')}),
	qr/statement timeout/,
	'a cancel ends the call');

# Runs SQL in $session once the call waits for it, and commits.
sub call_during
{
	my ($tables, $sql) = @_;
	my $call = start_sql($node, 'SET client_min_messages = error',
		"CALL fastdrop.drop_tables($tables, lock_timeout => '1 h', retry_time => '1 h')");

	await_sql($node, 'EXISTS (SELECT FROM pg_locks WHERE NOT granted)');
	$session->query_safe($sql);
	release($session);
	return summary(finish_sql($call));
}
is(call_during(q{tables_in('b')}, 'SELECT 1'), '4', 'busy tables go once they are free');

sql($node, 'CREATE TABLE b.swapped (); CREATE TABLE b.gone (); CREATE TABLE b.attached (id int)');
$session = hold('LOCK b.swapped, b.gone, b.attached');
is( call_during(
		q{tables_in('b')}, q{
		ALTER TABLE b.swapped RENAME TO old; CREATE TABLE b.swapped (); DROP TABLE b.gone;
		ALTER TABLE wide ATTACH PARTITION b.attached FOR VALUES IN (9)})
	  . ' '
	  . relations('b'),
	'0 b.attached:changed b.swapped:renamed attached old swapped',
	'tables that change meanwhile are left alone');

sql($node, q{
	CREATE SCHEMA c; CREATE TABLE c.top (id int) PARTITION BY LIST (id);
	CREATE TABLE c.middle PARTITION OF c.top DEFAULT PARTITION BY LIST (id);
	CREATE TABLE c.newcomer (id int); CREATE TABLE c.widened PARTITION OF wide FOR VALUES IN (10)});
$session = hold('LOCK c.top, wide');
is( call_during(
		q{'{c.top, c.widened}'}, q{
		ALTER TABLE c.middle ATTACH PARTITION c.newcomer DEFAULT;
		ALTER TABLE wide DETACH PARTITION c.widened;
		ALTER TABLE wide ATTACH PARTITION c.widened FOR VALUES IN (10, 11)})
	  . ' '
	  . relations('c'),
	'0 c.top:changed c.widened:changed middle newcomer top widened',
	'so are a table that gains a partition, and a partition that gets other bounds');

is( sql($node, q{
		SET lock_timeout = '7s';
		DO $$ DECLARE n bigint; r jsonb; BEGIN
			CREATE TABLE b.fresh (); CREATE TEMP TABLE fresh ();
			CALL fastdrop.drop_tables(dropped => n, remaining => r, query =>
				'SELECT oid FROM pg_class, set_config(''work_mem'', ''77kB'', false) WHERE relname = ''fresh''');
			CREATE TEMP TABLE result AS SELECT n, r;
		END $$;
		SELECT *, current_setting('lock_timeout'), current_setting('work_mem') FROM result}),
	'2|[]|7s|4MB',
	'from PL/pgSQL, with the settings left as they were');
is(call(q{'{}'}) . call('ARRAY[4000000000]::oid[]::regclass[]'), '00', 'nothing to do');

$session = hold('CREATE TEMP TABLE private (); COMMIT; BEGIN');
for my $case (
	[ 'exactly one of', '' ],
	[ 'exactly one of', q{'{b.old}', 'SELECT 1'} ],
	[ 'must not be null', q{'{b.old, NULL}'} ],
	[ 'must not be null', q{'{b.old}', dry_run => NULL} ],
	[ '"lock_timeout" must be between', q{'{b.old}', lock_timeout => '0'} ],
	[ '"retry_time" must be between', q{'{b.old}', retry_time => '1 year'} ],
	[ 'public.outside is not a table', q{'{b.old, outside}'} ],
	[ 'belongs to the system catalogs', q{'{b.old, pg_class}'} ],
	[ 'of another session', q{query => $$SELECT oid FROM pg_class WHERE relname = 'private'$$} ],
	[ 'of type regclass or oid', q{query => $$SELECT 'b.old'$$} ],
	[ 'must be one SELECT', q{query => $$SELECT 'b.old'::regclass; SELECT 1$$} ],
	[ 'must be one SELECT', q{query => 'DROP TABLE b.old'} ],
	[ 'read-only', q{query => 'WITH d AS (DELETE FROM seen RETURNING tableoid) TABLE d'} ],
	[ 'inside a transaction block', q{'{b.old}'}, 'BEGIN;' ],
	[ 'read-only', q{'{b.old}'}, 'SET default_transaction_read_only = on;' ])
{
	my ($message, $arguments, $setup) = @{$case};

	like(error_of(($setup // '') . "CALL fastdrop.drop_tables($arguments)"),
		qr/ERROR: .*\Q$message/, "refuses: $message");
}
release($session);
is(relations('b'), 'attached old swapped', 'a refused call drops nothing');

stop_and_check_log($node, qr/not dropped|out of shared memory/);
done_testing();
