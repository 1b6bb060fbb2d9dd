# DROP DATABASE gives a stock server's errors, notices and catalogs.

use strict;
use warnings;

use FastDrop;
use FastDrop::Database;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use IPC::Run;
use Test::More;

my $conf  = "wal_level = logical\nmax_prepared_transactions = 2\nautovacuum = off";
my $ours  = new_database_node('ours', $conf);
my $stock = new_node('stock', stock => 1, conf => $conf);
my @nodes = ($ours, $stock);

# Messages with their SQLSTATE, but not their place in the source.
sub start_verbose
{
	my ($node, @statements) = @_;

	return start_sql($node, '\set VERBOSITY verbose', @statements);
}

sub finish_verbose
{
	my ($job) = @_;

	return finish_sql($job) =~ s/^LOCATION: .*\n?//mgr;
}

sub both_say
{
	my ($name, $pattern, @statements) = @_;
	my ($got, $expected) = map { finish_verbose($_) } map { start_verbose($_, @statements) } @nodes;

	is($got, $expected, $name);
	return like($got, $pattern, '... as intended');
}

sub start_sleeper
{
	my ($node, $database) = @_;
	my $job = start_sql($node, { database => $database }, 'SELECT pg_sleep(600)');

	await_sql($node, "EXISTS (SELECT FROM pg_stat_activity WHERE datname = '$database' AND wait_event = 'PgSleep')");
	return $job;
}

sub await_waiters
{
	my ($node, $count) = @_;

	return await_sql($node, "count(*) >= $count FROM pg_locks WHERE NOT granted");
}

# Leave a transaction open after a statement.  The function that is returned runs the
# rest, commits, and returns the transaction's output.
sub leave_open
{
	my ($node, $statement, @rest) = @_;
	my $gate = start_sql($node, 'SELECT pg_advisory_lock(1), pg_sleep(600)');

	await_sql($node, q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory')});
	my $job = start_sql($node, 'BEGIN', $statement, 'SELECT pg_advisory_xact_lock(1)', @rest, 'COMMIT');
	await_waiters($node, 1);
	return sub {
		sql($node, q{SELECT pg_cancel_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted});
		finish_sql($gate);
		return finish_sql($job);
	};
}

# Every row that a shared catalog has of a database, by name where there still is one.
my $catalogs = q{
	SELECT datname, datdba::regrole, datconnlimit, datallowconn, datacl FROM pg_database ORDER BY 1;
	SELECT (SELECT datname FROM pg_database WHERE oid = dbid), classid::regclass, refobjid::regrole, deptype
	FROM pg_shdepend ORDER BY 1, 2, refobjid::regrole::text, 4;
	SELECT description FROM pg_shdescription ORDER BY 1;
	SELECT label FROM pg_shseclabel;
	SELECT setconfig FROM pg_db_role_setting ORDER BY 1;
	SELECT slot_name FROM pg_replication_slots};

# The checks that wait five seconds run beside the others.
my (@sleepers, @busy);
for my $node (@nodes)
{
	sql(
		$node, q{
		CREATE ROLE alice CREATEDB; CREATE ROLE bob;
		CREATE DATABASE used OWNER alice; CREATE DATABASE prepared; CREATE DATABASE mixed;
		CREATE DATABASE d OID 50000 OWNER alice;
		COMMENT ON DATABASE d IS 'a comment';
		INSERT INTO pg_shseclabel VALUES (50000, 'pg_database'::regclass, 'provider', 'a label');
		GRANT CONNECT ON DATABASE d TO bob;
		ALTER DATABASE d SET work_mem = '5MB';
		ALTER ROLE bob IN DATABASE d SET work_mem = '6MB';
		\c prepared
		BEGIN; PREPARE TRANSACTION 'prepared';
		\c mixed
		BEGIN; PREPARE TRANSACTION 'mixed';
		\c d
		CREATE TABLE t AS SELECT 1 AS n; ALTER TABLE t OWNER TO bob;
		CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (connect = false, slot_name = NONE)});
	push @sleepers, map { start_sleeper($node, $_) } qw(used mixed);
	push @busy, [ map { start_verbose($node, "DROP DATABASE $_") } qw(used prepared mixed) ];
}

both_say('no such database', qr/3D000.*\nNOTICE: .* skipping/s,
	'DROP DATABASE missing', 'DROP DATABASE IF EXISTS missing WITH (FORCE)');
both_say('not the owner', qr/must be owner/, 'SET ROLE bob', 'DROP DATABASE IF EXISTS d');
both_say('a template, and our own', qr/template database.*currently open/s,
	'DROP DATABASE template1', 'DROP DATABASE postgres WITH (FORCE)');
both_say('in a transaction or a function', qr/25001.*25001.*25001/s,
	'BEGIN', 'DROP DATABASE d', 'ROLLBACK', 'SELECT; DROP DATABASE d', 'DO $$BEGIN DROP DATABASE d; END$$');
both_say('read-only comes first', qr/25006.*25006/s,
	'SET default_transaction_read_only = on', 'DROP DATABASE d', 'BEGIN', 'DROP DATABASE d');
both_say('a subscription', qr/There is 1 subscription/, 'DROP DATABASE d WITH (FORCE)');

my @readers;
for my $node (@nodes)
{
	sql($node, q{DROP SUBSCRIPTION s; SELECT pg_create_physical_replication_slot('physical')}, 'd');
	sql($node, q{CREATE DATABASE decoded});
}

for my $i (0 .. 2)
{
	my ($got, $expected) = map { finish_verbose($_->[$i]) } @busy;

	is($got, $expected, 'in use');
	like($got, qr/being accessed by other users\nDETAIL: +There/, '... as intended');
}
both_say('FORCE and a prepared transaction', qr/being used by prepared/, 'DROP DATABASE mixed WITH (FORCE)');
both_say('FORCE without the right', qr/42501/, 'SET ROLE alice', 'DROP DATABASE used WITH (FORCE)');

# A logical slot is made only once no transaction is prepared.
for my $node (@nodes)
{
	sql($node, "ROLLBACK PREPARED '$_'", $_) for qw(prepared mixed);
	push @readers,
	  start_sql(
		$node,
		{ database => 'decoded' },
		q{SELECT FROM pg_create_logical_replication_slot('idle', 'pgoutput')},
		q{SELECT FROM pg_create_logical_replication_slot('active', 'pgoutput', true)},
		'SELECT pg_sleep(600)');
	await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE datname = 'decoded' AND wait_event = 'PgSleep')});
}
both_say('an active slot', qr/There is 1 active slot/, 'DROP DATABASE decoded WITH (FORCE)');
sql($_, q{SELECT pg_terminate_backend(pid, 180000) FROM pg_stat_activity WHERE datname = 'decoded'}) for @nodes;
finish_sql($_) for @readers;
is(take_database_counts($ours), '0/0', 'no refusal is counted');
is(sql($ours, $catalogs), sql($stock, $catalogs), '... or changes a catalog');

both_say('an idle slot', qr/\A\z/, 'DROP DATABASE decoded');
is(take_database_counts($ours), '0/1 the database has a replication slot', '... is left to the server');

# A change of the row takes no lock on the database, and the drop waits for its commit.
# From 18 on, a GRANT that follows takes that lock, and deadlocks on the stock server too.
sub drop_during
{
	my (@statements) = @_;

	for my $node (@nodes)
	{
		my ($drop) = hollow_databases($node, 60_001);
		my $commit = leave_open($node, @statements);
		my $job    = start_sql($node, $drop);

		await_waiters($node, 2);
		is($commit->() . finish_sql($job), '', $node->name . ": a drop during @statements");
		sql($node, 'SELECT fastdrop.drain()') if $node == $ours;
	}
	return take_database_counts($ours);
}

my $alter = 'ALTER DATABASE hollow60001 ALLOW_CONNECTIONS false';
is(drop_during($alter), '1/0', '... is deferred');

# The drop can wake before the commit has released the GRANT's lock.
like(
	drop_during($alter, 'GRANT CONNECT ON DATABASE hollow60001 TO PUBLIC'),
	qr{\A(?:1/0|0/1 another transaction is granting .*)\z},
	'... is deferred, or left to the server') if sql($ours, 'SHOW server_version_num') < 180_000;

# This GRANT has looked up both names, and waits for the first row.  Anyone may send it.
{
	my ($drop) = hollow_databases($ours, 60_002);
	my $commit = leave_open($ours, 'ALTER DATABASE d CONNECTION LIMIT -1');
	my $grant  = start_sql($ours, 'SET ROLE bob', 'GRANT CONNECT ON DATABASE d, hollow60002 TO bob');

	await_waiters($ours, 2);
	arm_probe($ours, 'database-before-lock');
	my $job = start_sql($ours, $drop);

	# From 18 on, GRANT locks the database.
	await_sql($ours, q{NOT EXISTS (SELECT FROM pg_database WHERE datname = 'hollow60002')
		OR (SELECT count(*) > 2 FROM pg_locks WHERE NOT granted)});
	sql($ours, q{SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
	$commit->();
	finish_sql($grant);
	is(finish_sql($job), '', 'a drop during GRANT');
	disarm_probe($ours, 'database-before-lock');
	sql($ours, 'SELECT fastdrop.drain()');
	is(waiting_name($ours, 60_002), '', '... leaves no row behind');
	take_database_counts($ours);
}

# This REASSIGN OWNED has found the database, and waits for a table.
{
	my ($drop) = hollow_databases($ours, 60_003);

	sql($ours, q{
		CREATE ROLE leaver; CREATE TABLE first (); ALTER TABLE first OWNER TO leaver;
		ALTER DATABASE hollow60003 OWNER TO leaver});
	my $commit = leave_open($ours, 'LOCK first');
	my $job    = start_sql($ours, 'REASSIGN OWNED BY leaver TO bob');

	await_waiters($ours, 2);
	arm_probe($ours, 'database-before-lock');
	sql($ours, $drop);
	$commit->();
	finish_sql($job);
	disarm_probe($ours, 'database-before-lock');
	sql($ours, 'SELECT fastdrop.drain(); DROP TABLE first; DROP ROLE leaver');
	is(waiting_name($ours, 60_003), '', 'a drop during REASSIGN OWNED leaves no row behind');
	take_database_counts($ours);
}

# All that follows happens while the worker can remove nothing.
arm_probe($ours, 'database-before-checkpoint');
both_say('FORCE', qr/\A\z/, 'DROP DATABASE used (FORCE)', 'DROP DATABASE IF EXISTS mixed WITH (FORCE, FORCE)');
like(finish_sql($_), qr/terminating connection due to administrator command/, '... ends a session')
  for @sleepers;
both_say(
	'at once the name is free and the roles can go', qr/\A[^\n]*"d" does not exist\n0\z/,
	'SET ROLE alice', 'DROP DATABASE d', 'DROP DATABASE d', 'RESET ROLE', 'DROP ROLE alice, bob',
	'CREATE DATABASE d', '\c d', q{SELECT count(*) FROM pg_class WHERE relname = 't'});

both_say(
	'CREATE DATABASE waits for no OID but the one that it could have',
	qr/25001.*does not exist.*numeric value/s,
	q{SET statement_timeout = '60s'}, 'BEGIN', 'CREATE DATABASE e OID 50000', 'ROLLBACK',
	'CREATE DATABASE e OID 50010 TEMPLATE missing', 'CREATE DATABASE e OID DEFAULT');

# Others find the old name, and then wait for the drop's lock.
arm_probe($ours, 'database-marked');
my $drop = start_sql($ours, 'DROP DATABASE prepared');
wait_for_probe($ours, 'database-marked');
my @late = (
	start_sql($ours, { database => 'prepared' }, 'SELECT'),
	map { start_sql($ours, $_) } 'DROP DATABASE prepared', 'CREATE DATABASE copy TEMPLATE prepared');
my $setting = start_sql($ours, q{ALTER DATABASE prepared SET work_mem = '7MB'});
push @late, start_sql($ours, 'GRANT CONNECT ON DATABASE prepared TO PUBLIC');
await_waiters($ours, 5);
disarm_probe($ours, 'database-marked');
is(finish_sql($drop), '', 'a drop that others wait for');
like(finish_sql($_), qr/database "prepared" does not exist/, '... leaves them no database') for @late;
like(finish_sql($setting), qr/has been dropped/, '... to store a setting for either');
sql($stock, 'DROP DATABASE prepared');

is(take_database_counts($ours), '4/0', 'all were deferred');
is(sql($ours, 'SELECT count(*) FROM fastdrop.pending'), 4, '... and still wait');
is( sql($ours, $catalogs) =~ s/^pg_fastdrop_dropped_\d+_\d+[|]\w+[|]-2[|]f[|]\n//mgr,
	sql($stock, $catalogs),
	'the waiting rows are the only difference');
ok( IPC::Run::run([ $ours->installed_command('pg_dumpall'), '-d', $ours->connstr('postgres') ], '>', \my $dump),
	'pg_dumpall works');
unlike($dump, qr/pg_fastdrop_dropped/, '... and passes over them');

disarm_probe($ours, 'database-before-checkpoint');
sql($ours, 'SELECT fastdrop.drain()');
is(sql($ours, $catalogs), sql($stock, $catalogs), 'after drain() there is none');
is(stray_folders($ours), '', '... and no folder is left');
both_say('... nor any statistics', qr/\A0\z/, 'SELECT pg_stat_get_db_xact_commit(50000)');

stop_and_check_log($ours, qr/subscription was created|tables were not subscribed|no privileges were granted/);
done_testing();
