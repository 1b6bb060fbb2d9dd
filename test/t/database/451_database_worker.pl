# The worker that removes dropped databases: what it touches, its limits, and its failures.

use strict;
use warnings;

use FastDrop;
use FastDrop::Database;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Worker;
use PostgreSQL::Test::Utils;
use Test::More;

my $node    = new_database_node('worker', "allow_in_place_tablespaces = on\nmax_prepared_transactions = 1");
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'pg_fastdrop database worker'};
my $drain   = 'SELECT fastdrop.drain() \gset';

sql($node, 'CREATE EXTENSION pg_buffercache; CREATE ROLE alice CREATEDB');
await_sql($node, "NOT EXISTS (SELECT $workers)");

# Keep the worker from looking at anything, with one database waiting.
sub hold_database_worker
{
	arm_probe($node, 'database-before-discard');
	sql($node, join '', hollow_databases($node, 60_000));
	return wait_for_probe($node, 'database-before-discard');
}

# A name alone is no mark, and nor is being invalid.
sql(
	$node, q{
	CREATE DATABASE pg_fastdrop_dropped_50001_1 OID 50001 ALLOW_CONNECTIONS false});
hollow_databases($node, 50_002 .. 50_005);
sql(
	$node, q{
	UPDATE pg_database SET datconnlimit = -2 WHERE oid BETWEEN 50002 AND 50005;
	ALTER DATABASE hollow50003 RENAME TO pg_fastdrop_dropped_50001_2;
	ALTER DATABASE hollow50004 OWNER TO alice;
	GRANT CONNECT ON DATABASE hollow50005 TO alice;
	ALTER DATABASE hollow50005 RENAME TO pg_fastdrop_dropped_50005_1;
	SET ROLE alice;
	ALTER DATABASE hollow50004 RENAME TO pg_fastdrop_dropped_50004_1});

my $oid    = create_database($node, 'd', 'OWNER alice');
my $cached = "SELECT count(*) > 0 FROM pg_buffercache WHERE reldatabase = $oid";
is(sql($node, $cached), 't', 'a new database has cached pages');
hold_database_worker();
my $offset = log_size($node);
sql($node, join '', 'DROP DATABASE d;', hollow_databases($node, 60_001 .. 60_018));
is(checkpoints_since($node, $offset), 0, 'drops wait for no checkpoint');
is( sql(
		$node, qq{
		SELECT spcid, relfilenode, bytes = pg_database_size(datid), queued_at BETWEEN now() - interval '1h' AND now(),
			   in_progress FROM fastdrop.pending WHERE datid = $oid}),
	'1663||t|t|f',
	'fastdrop.pending shows a database');

my $name = waiting_name($node, $oid);
my @changes = (
	"GRANT CONNECT ON DATABASE postgres, $name TO alice",
	"COMMENT ON DATABASE $name IS 'x'",
	"SECURITY LABEL ON DATABASE $name IS 'x'",
	"ALTER ROLE alice IN DATABASE $name SET work_mem = '5MB'",
	map { "ALTER DATABASE $name $_" } 'OWNER TO alice', 'RENAME TO back', 'SET TABLESPACE pg_default',
	'CONNECTION LIMIT -1', 'REFRESH COLLATION VERSION', q{SET work_mem = '5MB'});
is( scalar(() = run_sql($node, @changes) =~ /ERROR: +database with OID $oid has been dropped/g),
	scalar @changes,
	'a waiting database cannot be changed');
like(run_sql($node, "CREATE DATABASE copy TEMPLATE $name"), qr/cannot use invalid database/, '... or copied');
like(run_sql($node, { database => $name }, 'SELECT'), qr/invalid database/, '... or connected to');

arm_probe($node, 'database-after-checkpoint');
my $drainer = start_sql($node, 'SELECT fastdrop.drain()');
await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity
	WHERE query = 'SELECT fastdrop.drain()' AND wait_event_type = 'Extension')});
disarm_probe($node, 'database-before-discard');
wait_for_probe($node, 'database-after-checkpoint');
is(sql($node, "SELECT in_progress FROM fastdrop.pending WHERE datid = 60000"), 't', 'work in progress is shown');
is(sql($node, "SELECT datid IS NULL $workers"), 't', 'the worker is connected to no database');
disarm_probe($node, 'database-after-checkpoint');
is(finish_sql($drainer), '', 'drain() returns');

# If the first database was due before the others came, it had a checkpoint to itself.
cmp_ok(checkpoints_since($node, $offset), '<=', 2, '... after twenty databases have shared a checkpoint');
is(sql($node, $cached) . stray_folders($node), 'f', '... and no page or folder is left');
is(take_database_counts($node), '20/0', '... and all are counted');
is(sql($node, 'SELECT count(*) FROM pg_database WHERE oid BETWEEN 50001 AND 50005'),
	5, 'look-alikes are left alone');

# By hand, and then the OID again: the worker must not take the new database for the old.
$oid = create_database($node, 'd');
hold_database_worker();
sql($node, 'DROP DATABASE d');
$name = waiting_name($node, $oid);
like(run_sql($node, 'SET ROLE alice', "DROP DATABASE $name"), qr/must be owner/, 'only a superuser');
arm_probe($node, 'database-before-lock');
disarm_probe($node, 'database-before-discard');
wait_for_probe($node, 'database-before-lock');
sql($node, "DROP DATABASE $name");
ok(!-e $node->data_dir . "/base/$oid", '... can drop a waiting database by hand');
hollow_databases($node, $oid);
disarm_probe($node, 'database-before-lock');
sql($node, $drain);
is(waiting_name($node, $oid) . stray_folders($node), "hollow$oid", '... and its OID can be used again');

# The worker's checkpoint waits for a deferred drop in the database.
$oid = create_database($node, 'd');
hold_worker($node);
sql($node, 'SET fastdrop.defer_threshold = 0; CREATE TABLE t AS SELECT 1 AS n; DROP TABLE t', 'd');
my $again = start_held_checkpoint($node, sub { start_sql($node, 'DROP DATABASE d', "CREATE DATABASE d OID $oid") });
sql($node, join '', hollow_databases($node, 60_001));
disarm_probe($node, 'deferred-holding');
is(finish_sql($again), '', 'CREATE DATABASE waits for the OID that it asks for');
await_sql($node, 'NOT EXISTS (TABLE fastdrop.pending)');
is(stray_folders($node), '', 'a drop during the checkpoint is finished unasked');

my $large = 'CREATE DATABASE large OID 3000000000';
is(run_sql($node, $large, 'DROP DATABASE large', $large), '', 'an OID beyond the integers is waited for too');
take_database_counts($node);

# Any role can lock a waiting database.
arm_probe($node, 'database-before-lock');
sql($node, join '', hollow_databases($node, 60_001 .. 60_002));
$name = waiting_name($node, 60_001);
my $sleeping = q{FROM pg_stat_activity WHERE wait_event = 'PgSleep'};
my $sleeper  = start_sql($node, 'SET ROLE alice', 'BEGIN',
	"SELECT pg_get_object_address('database', '{$name}', '{}')", 'SELECT pg_sleep(600)');
await_sql($node, "EXISTS (SELECT $sleeping)");
$drainer = start_sql($node, 'SELECT fastdrop.drain()');
disarm_probe($node, 'database-before-lock');
await_sql($node, 'NOT EXISTS (SELECT FROM pg_database WHERE oid = 60002)');
is(waiting_name($node, 60_001), $name, 'a locked database holds up no other');
sql($node, "SELECT pg_terminate_backend(pid) $sleeping");
finish_sql($sleeper);
is(finish_sql($drainer) . waiting_name($node, 60_001), '', '... and drain() waits for it');

# A marked database with a session and a prepared transaction, as a promotion can leave one.
$oid     = create_database($node, 'used');
$sleeper = start_sql($node, { database => 'used' }, 'BEGIN', q{PREPARE TRANSACTION 'p'}, 'SELECT pg_sleep(600)');
await_sql($node, "EXISTS (SELECT $sleeping)");
sql($node, "UPDATE pg_database SET datname = 'pg_fastdrop_dropped_${oid}_1', datconnlimit = -2 WHERE oid = $oid");
sql($node, join '', hollow_databases($node, 60_001));
await_sql($node, 'NOT EXISTS (SELECT FROM pg_database WHERE oid = 60001)');
like(finish_sql($sleeper), qr/terminating connection/, 'nor does one with a prepared transaction');
sql($node, "UPDATE pg_database SET datname = 'used', datconnlimit = -1 WHERE oid = $oid");
sql($node, q{ROLLBACK PREPARED 'p'}, 'used');
sql($node, "DROP DATABASE used; $drain");
take_database_counts($node);

# Limits.  The file is sparse.
sql($node, q{CREATE TABLESPACE elsewhere LOCATION ''});
sql($node, 'CREATE TABLE t () TABLESPACE elsewhere', 'd');
sql($node, 'DROP DATABASE d; DROP TABLESPACE elsewhere');
is(take_database_counts($node), '0/1 the database has files outside the default tablespace', 'another tablespace');

my @drops = hollow_databases($node, 60_001 .. 60_002);
open my $file, '>', $node->data_dir . '/base/60001/1' or die "could not create a file: $!\n";
truncate $file, 17 * 2**30 or die "could not extend a file: $!\n";
close $file or die "could not close a file: $!\n";
sql($node, $drops[0]);
is(take_database_counts($node), '0/1 the waiting databases would take too much space', 'too large');
sql(
	$node, qq{
	UPDATE pg_database SET datcollversion = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)
	WHERE oid = 60002;
	$drops[1]});
like(take_database_counts($node), qr{^0/1 .* is too long}, 'a row that the worker could not delete');

hold_database_worker();
sql($node, join '', hollow_databases($node, 60_001 .. 60_064));
is(take_database_counts($node), '64/1 too many databases are waiting', 'too many');
disarm_probe($node, 'database-before-discard');
await_sql($node, 'NOT EXISTS (TABLE fastdrop.pending)');

# A statement that fails leaves the database whole.
$oid = create_database($node, 'd');
like(
	run_sql(
		$node, q{SET fastdrop_test.moment = 'database-marked'},
		q{SET fastdrop_test.action = 'error'}, 'DROP DATABASE d',
		'SELECT fastdrop.drain()',             '\c d',
		'SELECT current_database()'),
	qr/error injected.*\nd\z/s,
	'an error before the commit');
is(take_database_counts($node), '0/0', '... counts for nothing');

# The worker survives errors, and is started again when it is ended.
my $pid = sql($node, "SELECT pid $workers");
arm_probe($node, 'database-folder-removed', 'error');
like(run_sql($node, 'DROP DATABASE d', 'SELECT fastdrop.drain()'),
	qr/left because the worker failed/, 'drain() reports a failure');
disarm_probe($node, 'database-folder-removed');
arm_probe($node, 'database-after-barrier');
$drainer = start_sql($node, 'SELECT fastdrop.drain()');
is(wait_for_probe($node, 'database-after-barrier'), $pid, 'the same worker tries again');
sql($node, "SELECT pg_terminate_backend($pid, 180000)");
disarm_probe($node, 'database-after-barrier');
is(finish_sql($drainer) . stray_folders($node), '', 'its successor finishes');

# Shutdown does not wait for it.  With no slot the server does the work.
arm_probe($node, 'database-before-checkpoint');
@drops = hollow_databases($node, 60_001 .. 60_002);
$drainer = start_sql($node, $drops[0], 'SELECT fastdrop.drain()');
wait_for_probe($node, 'database-before-checkpoint');
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
finish_sql($drainer);
like(run_sql($node, $drops[1], 'SELECT fastdrop.drain()'),
	qr/left because no background worker slot is free/, 'drain() without a worker');
is(take_database_counts($node), '0/1 no background worker slot is free', '... and a drop');

stop_and_check_log($node, qr/could not remove dropped database/);
done_testing();
