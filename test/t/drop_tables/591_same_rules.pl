# fastdrop.drop_tables() follows the program's rules: the same choices leave
# the same tables, and tables that stay are neither deadlocked nor held for long.
#
# FASTDROP_SEED repeats a run, and FASTDROP_FAMILIES makes it longer.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('same_rules', conf => "autovacuum = off\nfastdrop.verify = off"));
my $seed = $ENV{FASTDROP_SEED} // 1;

note "FASTDROP_SEED=$seed";
srand $seed;

# A family is these tables, with its number in place of each #.  No foreign key
# refers to a partitioned table, since only the program detaches.
my @tables = qw(lookup top left right left1 left2 other);
my $family = q{
	CREATE TABLE lookup_# (id int PRIMARY KEY);
	CREATE TABLE top_# (id int) PARTITION BY RANGE (id);
	CREATE TABLE left_# PARTITION OF top_# FOR VALUES FROM (0) TO (10) PARTITION BY LIST (id);
	CREATE TABLE right_# PARTITION OF top_# DEFAULT;
	CREATE TABLE left1_# PARTITION OF left_# FOR VALUES IN (1);
	CREATE TABLE left2_# PARTITION OF left_# FOR VALUES IN (2);
	CREATE TABLE other_# (id int PRIMARY KEY);
};
my %ties = (
	(map { ("view_$_" => "CREATE VIEW view_${_}_# AS TABLE ${_}_#;") } @tables),
	(map { ("type_$_" => "ALTER TABLE other_# ADD of_$_ ${_}_#;") } qw(top left right)),
	(map { ("key_$_" => "ALTER TABLE ${_}_# ADD FOREIGN KEY (id) REFERENCES lookup_#;") }
		  qw(top left1 other)),
	key_back => 'ALTER TABLE lookup_# ADD FOREIGN KEY (id) REFERENCES other_#;');

# What is chosen, the ties, and for the first few what must stay of the choice.
my @cases = (
	[ 'top right', 'view_top', 'right:held top:dependent' ],
	[ 'top left1', 'view_top', 'left1:held top:dependent' ],
	[ 'top left right', 'view_right', 'right:dependent top:held' ],
	[ 'top left left1 left2', 'view_left1 view_top', 'left:held left1:dependent left2:held top:dependent' ],
	[ 'top right other', 'view_other type_top', 'other:dependent right:held top:held' ],
	[ 'top right lookup', 'view_top key_top', 'lookup:held right:held top:dependent' ],
	[ 'lookup other', 'key_other key_back view_other', 'lookup:held other:dependent' ]);
push @cases, [ join(' ', grep { rand() < 0.7 } @tables), join(' ', grep { rand() < 0.15 } sort keys %ties) ]
  for 1 .. $ENV{FASTDROP_FAMILIES} // 25;

my ($script, @chosen) = ('');
for my $number (0 .. $#cases)
{
	my ($choice, $ties) = @{ $cases[$number] };

	$script .= join('', $family, @ties{ split ' ', $ties }) =~ s/#/$number/gr;
	push @chosen, map { "${_}_$number" } split ' ', $choice;
}
sql($node, join '', map { "CREATE SCHEMA $_; SET search_path = $_; $script" } qw(program proc));

sub choice_in
{
	my ($schema) = @_;

	return "SELECT oid FROM pg_class WHERE relnamespace = '$schema'::regnamespace"
	  . " AND relname = ANY ('{" . join(',', @chosen) . "}')";
}

# Returns the reason of each table that remains, by its name without the schema.
sub remaining
{
	my ($row) = @_;

	return { map { $_->{name} =~ s/.*[.]//r => $_->{reason} }
		  @{ JSON::PP->new->decode($row =~ s/^\d+[|]//r) } };
}

my $call = 'CALL fastdrop.drop_tables(query => $$' . choice_in('proc') . '$$, dry_run => %s)';
my $foreseen = remaining(sql($node, sprintf $call, 'true'));
my $by_procedure = remaining(sql($node, sprintf $call, 'false'));
my $by_program = outcomes(drop_tables('--query', choice_in('program')));

is_deeply([ split ' ', relations('proc') ], [ split ' ', relations('program') ],
	'the procedure leaves the tables that the program leaves');
is_deeply($foreseen, $by_procedure, 'as its dry run foresaw');
for my $number (grep { $cases[$_][2] } 0 .. $#cases)
{
	my ($choice, $ties, $expected) = @{ $cases[$number] };
	my @names = sort split ' ', $choice;

	is_deeply(
		[
			join(' ', map { "$_:" . $by_procedure->{"${_}_$number"} } grep { $by_procedure->{"${_}_$number"} } @names),
			join(' ', grep { !/dropped/ } map { "$_:" . $by_program->{"program.${_}_$number"} } @names)
		],
		[ $expected, $expected ],
		"both give the same reasons for $choice with $ties");
}

sub start_call
{
	my ($tables) = @_;

	return start_sql($node, 'SET client_min_messages = error',
		"CALL fastdrop.drop_tables('{$tables}', lock_timeout => '1 h', retry_time => '1 h')");
}

sub await_waiter
{
	my ($table) = @_;

	return await_sql($node, "EXISTS (SELECT FROM pg_locks WHERE NOT granted AND relation = '$table'::regclass)");
}

sql($node, q{
	CREATE TABLE customers (id int PRIMARY KEY); INSERT INTO customers VALUES (1);
	CREATE TABLE orders (id int REFERENCES customers) PARTITION BY LIST (id);
	CREATE TABLE orders1 PARTITION OF orders FOR VALUES IN (1);
	CREATE TABLE orders2 PARTITION OF orders FOR VALUES IN (2);
	CREATE TABLE orders3 PARTITION OF orders FOR VALUES IN (3);
	CREATE TABLE counted (id serial)});

# The application takes the two tables in the order opposite to ours.
my $first = hold('SELECT FROM orders');
my $second = hold('SELECT FROM customers');
my $job = start_call('orders2');
await_waiter('orders');
release($first);
await_waiter('customers');
is($second->query_safe('INSERT INTO orders VALUES (1) RETURNING id'),
	1, 'it holds no table while it waits for another');
release($second);
is(finish_sql($job), '1|[]', 'and the partition goes');

$first = hold(q{SELECT nextval('counted_id_seq')});
$job = start_call('counted');
await_waiter('counted_id_seq');
is($first->query_safe('INSERT INTO counted DEFAULT VALUES RETURNING id'), 2, 'nor for a sequence');
release($first);
finish_sql($job);

# Like autovacuum, this holds the TOAST table without its owner.
sql($node, 'CREATE TABLE noted (body text)');
my $toast = sql($node, q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'noted'});
$first = hold("TABLE $toast");
$job = start_call('noted');
await_waiter($toast);
is(sql($node, q{SELECT count(*) FROM pg_locks WHERE relation = 'noted'::regclass}), 0, 'nor for a TOAST table');
release($first);
is(finish_sql($job), '1|[]', 'which goes with its owner');

sql($node, 'CREATE TABLE notes (body text) PARTITION BY LIST (body); CREATE TABLE noted PARTITION OF notes DEFAULT');
$toast = sql($node, q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'noted'});
$first = hold("TABLE $toast");
$job = start_sql($node, q{SET deadlock_timeout = '1 h'},
	q{CALL fastdrop.drop_tables('{notes}'::regclass[], lock_timeout => '1 h')});
await_waiter($toast);
is(sql($node, q{SELECT count(*) FROM pg_locks WHERE relation = 'noted'::regclass}),
	1, 'but it keeps the partitions while it waits for the TOAST table of one');
release($first);
finish_sql($job);

$first = hold('SELECT FROM orders');
$job = start_call('orders, orders3');
await_waiter('orders');
$first->query_safe('ALTER TABLE orders RENAME TO precious');
release($first);
is_deeply(
	remaining(finish_sql($job)),
	{ orders => 'renamed', orders3 => 'held' },
	'a parent that changes during the call keeps its partitions too');

# Those who queued behind a long wait are about to look for a deadlock.
sql($node, q{
	CREATE TABLE awaited ();
	CREATE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql
		AS $$BEGIN RAISE LOG 'would wait %', current_setting('lock_timeout'); END$$;
	CREATE EVENT TRIGGER tell ON ddl_command_start WHEN TAG IN ('DROP TABLE') EXECUTE FUNCTION tell()});
$first = hold('TABLE awaited');
$job = start_sql($node, q{SET deadlock_timeout = '200ms'},
	q{CALL fastdrop.drop_tables(ARRAY['awaited']::regclass[], lock_timeout => '1 min')});
await_sql($node, q{EXISTS (SELECT FROM pg_locks WHERE waitstart < now() - interval '150 ms')});
release($first);
finish_sql($job);
is(join(' ', slurp_file($node->logfile) =~ /would wait (\d\w*)/g),
	'1ms', 'after a long wait for one table there is none for another');

sql($node, 'CREATE TABLE awaited ()');
$first = hold('TABLE awaited');
$job = start_sql($node, q{SET deadlock_timeout = '1 h'},
	q{CALL fastdrop.drop_tables(ARRAY['awaited']::regclass[], lock_timeout => '1 min')});
await_sql($node, q{EXISTS (SELECT FROM pg_locks WHERE NOT granted)});
release($first);
finish_sql($job);
is((slurp_file($node->logfile) =~ /would wait (\d\w*)/g)[-1], '1min', 'after a short one there is the usual');
sql($node, 'DROP EVENT TRIGGER tell');

like(
	run_sql($node, q{
		CREATE TABLE lone (); CREATE TABLE pair1 (); CREATE TABLE pair2 ();
		CREATE OR REPLACE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql
			AS $$BEGIN RAISE NOTICE 'looks after %', current_setting('deadlock_timeout'); END$$;
		CREATE EVENT TRIGGER tell ON ddl_command_start WHEN TAG IN ('DROP TABLE') EXECUTE FUNCTION tell()},
		q{SET deadlock_timeout = '1 h'},
		q{CALL fastdrop.drop_tables('{lone}'::regclass[])},
		q{CALL fastdrop.drop_tables('{pair1, pair2}'::regclass[])},
		'DROP EVENT TRIGGER tell'),
	qr/looks after 50ms.*looks after 1h/s,
	'only a lone group waits until autovacuum is cancelled');

# An event trigger can leave work for the commit, which can wait or fail.
sql($node, q{
	CREATE TABLE fine (); CREATE TABLE refused (); CREATE TABLE delayed (); CREATE TABLE audit (name text);
	CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN
		INSERT INTO audit SELECT object_name FROM pg_event_trigger_dropped_objects() WHERE original; END$$;
	CREATE FUNCTION review() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
		IF NEW.name = 'refused' THEN RAISE 'not this one'; END IF;
		IF NEW.name = 'delayed' THEN PERFORM pg_advisory_xact_lock(1); END IF;
		RETURN NULL; END$$;
	CREATE CONSTRAINT TRIGGER review AFTER INSERT ON audit INITIALLY DEFERRED
		FOR EACH ROW EXECUTE FUNCTION review();
	CREATE EVENT TRIGGER note ON sql_drop EXECUTE FUNCTION note()});
$first = hold('SELECT pg_advisory_xact_lock(1)');
my $row = run_sql($node, 'SET client_min_messages = error',
	q{CALL fastdrop.drop_tables('{refused, fine, delayed}'::regclass[], retry_time => '0')});
like($row, qr/^1[|].*not this one/, 'a commit that fails does not end the call');
is_deeply(remaining($row), { refused => 'error', delayed => 'busy' }, 'and its table has the reason');
is(sql($node, q{SELECT name, to_regclass('refused'), to_regclass('fine'), to_regclass('delayed') FROM audit}),
	'fine|refused||delayed', 'the catalogs agree');

$job = start_sql($node, q{CALL fastdrop.drop_tables('{delayed}'::regclass[], retry_time => '1 h')});
await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'Extension' AND query ~ '^CALL')});
release($first);
is(finish_sql($job), '1|[]', 'a commit that met a lock is tried again');
sql($node, 'DROP EVENT TRIGGER note');

# Each statement is made to outlast lock_timeout.
sql($node, q{
	CREATE TABLE batches (id serial, size int);
	CREATE FUNCTION slow() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO batches (size) SELECT count(*) FROM pg_event_trigger_dropped_objects() WHERE original;
		PERFORM pg_sleep(0.05); END $$;
	CREATE TABLE viewed (id int PRIMARY KEY); CREATE VIEW v AS TABLE viewed;
	CREATE EVENT TRIGGER slow ON sql_drop EXECUTE FUNCTION slow()});
for my $case (
	[ '(id int)', '11', 'tables that lock no other go in one batch' ],
	[ '(id int REFERENCES customers)', '8 1 1 1', 'a table that stays is held for short batches' ],
	[ '(id int REFERENCES viewed)', '8 1 1 1', 'also if it was chosen' ])
{
	my ($definition, $sizes, $name) = @{$case};

	make_tables('s', 11, $definition);
	like(
		sql($node, q{
			CALL fastdrop.drop_tables(lock_timeout => '10 ms', query =>
				$$SELECT oid FROM pg_class WHERE relnamespace = 's'::regnamespace OR relname = 'viewed'$$);
			WITH gone AS (DELETE FROM batches RETURNING *) SELECT string_agg(size::text, ' ' ORDER BY id) FROM gone}),
		qr/\n$sizes$/,
		$name);
}

# A plain error brings no second round, so the only pauses are those after failed batches.
make_tables('s', 30, '(id int REFERENCES customers)');
sql($node, q{
	CREATE OR REPLACE FUNCTION slow() RETURNS event_trigger LANGUAGE plpgsql
		AS $$BEGIN PERFORM pg_sleep(0.3); RAISE 'no'; END$$});
$job = start_sql($node,
	q{CALL fastdrop.drop_tables(query => $$SELECT oid FROM pg_class WHERE relnamespace = 's'::regnamespace$$)});
ok( $node->poll_query_until('postgres', q{
		SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'Extension' AND query ~ '^CALL'}),
	'it stands back after a batch that fails');
finish_sql($job);

# Autovacuum locks a TOAST table without its owner, and this one would take minutes.
sql($node, 'DROP EVENT TRIGGER slow; ALTER SYSTEM SET autovacuum = on; ALTER SYSTEM SET autovacuum_naptime = 1');
$node->reload;
for my $case (
	[ procedure => sub { sql($node, q{CALL fastdrop.drop_tables('{toasty}'::regclass[])}) } ],
	[ program => sub { $node->command_ok([qw(pg_fastdrop drop --yes -t toasty)], 'the program succeeds') } ])
{
	sql($node, q{
		CREATE TABLE toasty (body text) WITH (autovacuum_enabled = off, toast.autovacuum_enabled = on,
			toast.autovacuum_vacuum_cost_delay = 100, toast.autovacuum_vacuum_cost_limit = 1);
		ALTER TABLE toasty ALTER body SET STORAGE EXTERNAL;
		INSERT INTO toasty SELECT repeat('x', 8000) FROM generate_series(1, 5000); DELETE FROM toasty});
	await_sql($node, q{EXISTS (SELECT FROM pg_stat_progress_vacuum JOIN pg_class ON reltoastrelid = relid
		WHERE relname = 'toasty')});
	$case->[1]->();
	is(sql($node, q{SELECT to_regclass('toasty')}), '', "the $case->[0] cancels autovacuum of a TOAST table");
}

stop_and_check_log($node, qr/not dropped/);
done_testing();
