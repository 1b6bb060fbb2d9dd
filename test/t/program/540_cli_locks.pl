# pg_fastdrop drop on a server in use: the lock table and busy tables.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

# The lock table is meant for 10 * 30 locks.
my $node = use_node(new_node('locks', conf => 'max_locks_per_transaction = 10'));

# Returns the locks that --verbose shows for each committed batch.
sub batch_locks
{
	my ($run) = @_;

	return $run->{err} =~ /(\d+) locks: committed/g;
}

make_tables('a', 300, '(id serial PRIMARY KEY, note text)');
like(run_sql($node, 'DROP SCHEMA a CASCADE'),
	qr/out of shared memory/, 'too many tables for one transaction');
my $real = sql($node, q{
	BEGIN; DROP TABLE a.t1;
	SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock'; ROLLBACK});
is_deeply([ batch_locks(drop_tables(qw(-t a.t1 -v))) ], [$real], 'we count locks as the server does');
reset_stats($node);
my $run = drop_tables(qw(-n a -v --jobs 2));
is($run->{exit} . relations('a'), '0', 'they go in batches');
is_deeply([ grep { $_ > 75 } batch_locks($run) ], [], 'that leave half of the lock table free');
like($run->{err}, qr/job $_: .*committed/, "job $_ takes part") for 1, 2;
cmp_ok(path_stats($node, 'drop')->{relations}, '>=', 299, 'the extension serves the drops');

# Locks that cannot be foreseen.
make_tables('h', 16);
sql($node, q{
	CREATE FUNCTION greedy() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		PERFORM pg_advisory_xact_lock_shared(objid::int, n)
		FROM pg_event_trigger_dropped_objects(), generate_series(1, 400) n WHERE original; END $$;
	CREATE EVENT TRIGGER greedy ON sql_drop EXECUTE FUNCTION greedy()});
$run = drop_tables(qw(-n h -v));
like($run->{err}, qr/16 objects.*out of shared memory.* 8 objects/s, 'a full lock table halves a batch');
is($run->{exit} . relations('h'), '0', 'until it fits');
sql($node, 'DROP EVENT TRIGGER greedy');

sql($node, 'CREATE TABLE big (id int PRIMARY KEY) PARTITION BY LIST (id)');
make_tables('parts', 100, 'PARTITION OF big FOR VALUES IN (%1$s)');
make_tables('ring', 60, '(id int PRIMARY KEY)');
sql($node, join '', map { "ALTER TABLE ring.t$_ ADD FOREIGN KEY (id) REFERENCES ring.t" . ($_ % 60 + 1) . ';' }
	  1 .. 60);
$run = drop_tables(qw(-t big -t ring.* -v --jobs 3));
is("$run->{exit} $run->{json}{counts}{dropped}",
	'0 161', 'a family and a cycle that are too large for one transaction');
unlike($run->{err}, qr/rolled back/, 'jobs do not get in the way of each other');

sql($node, q{
	CREATE TABLE ring.a (id int PRIMARY KEY); CREATE TABLE ring.b (id int PRIMARY KEY REFERENCES ring.a);
	ALTER TABLE ring.a ADD FOREIGN KEY (id) REFERENCES ring.b; CREATE VIEW ring.v AS TABLE ring.a});
is(drop_tables(qw(-n ring --cascade --jobs 20))->{exit} . relations('ring'),
	'0', 'a cycle is broken up under --cascade too');

# The lock table holds more than it promises.
sql($node, 'CREATE TABLE big (id int PRIMARY KEY) PARTITION BY LIST (id)');
make_tables('parts', 80, 'PARTITION OF big FOR VALUES IN (%1$s)');
sql($node, 'CREATE TABLE referrer (id int REFERENCES big)');
like(program(qw(drop -t referrer --dry-run))->{out},
	qr/referrer takes \d+ locks.*tried once, alone/, 'a table that may not fit in the lock table');
is(outcomes(drop_tables(qw(-t referrer)))->{'public.referrer'}, 'dropped', 'is tried, and goes');

sql($node, q{
	CREATE TABLE wide (id int); CREATE TABLE narrow ();
	DO $$ BEGIN
		EXECUTE (SELECT 'ALTER TABLE wide ' || string_agg(format('ADD CONSTRAINT c%s CHECK (true)', i), ',')
				 FROM generate_series(1, 3000) i);
	END $$});
$run = drop_tables(qw(-t wide -t narrow -v));
is_deeply(
	[ outcomes($run), scalar(() = $run->{err} =~ /rolled back/g) ],
	[ { 'public.wide' => 'too_many_locks', 'public.narrow' => 'dropped' }, 1 ],
	'one that does not fit is tried only once');

$node->append_conf('postgresql.conf', 'max_locks_per_transaction = 128');
$node->restart;

# A hot table, and one chosen table held locked, under pgbench.
my $children = $ENV{FASTDROP_HOT_CHILDREN} // 150;
command_ok([ qw(pgbench -i -q -I dtGp), $node->connstr('postgres') ], 'pgbench -i');
make_tables('w', $children, '(id int REFERENCES pgbench_branches)');
sql($node, 'CREATE TABLE w.t0 ()');
my $session = hold('TABLE w.t0');
my $traffic = '';
my $pgbench = IPC::Run::start([ qw(pgbench -n -c 2 -R 200 -T 3600), $node->connstr('postgres') ],
	'>&', \$traffic);
$node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM pgbench_history');
$run = drop_tables(qw(-n w --jobs 2 --lock-timeout 2s --retry-time 1s));
$pgbench->signal('ALRM');    # as when its time is up
$pgbench->finish;
is("$run->{exit} " . relations('w'), '2 t0', 'all but the locked table are dropped');
is(outcomes($run)->{'w.t0'}, 'busy', 'which is reported');
like($traffic, qr/failed transactions: 0 /, 'pgbench has no failure');
is($pgbench->result(0), 0, 'and no error');

$run = start_program(qw(drop --yes -n w --lock-timeout 3min));
wait_for_lock();
release($session);
is(finish_program($run)->{exit} . relations('w'), '0', 'a busy table is retried');

make_tables('w', 20, '(id int REFERENCES pgbench_branches)');
$session = hold('TABLE pgbench_branches');
$run = drop_tables(qw(-n w -v --batch-size 2 --retry-time 0));
is(scalar(() = $run->{err} =~ /rolled back/g), 1, 'a busy table is queued for only once a round');
is(scalar(() = $run->{out} =~ /pgbench_branches is locked/g), 20, 'and is named');
release($session);

# Queries lock the parent first.  If we did not, this one would deadlock with us.
sql($node, 'CREATE TABLE events (id int) PARTITION BY LIST (id)');
make_tables('old', 2, 'PARTITION OF events FOR VALUES IN (%1$s)');
$session = hold('LOCK ONLY events IN ACCESS SHARE MODE');
$run = start_program(qw(drop --yes -n old --lock-timeout 3min --no-detach));
wait_for_lock();
is($session->query_safe('LOCK old.t1, old.t2 NOWAIT; SELECT 1'), 1, 'the parent is locked first');
release($session);
is(finish_program($run)->{exit}, 0, 'and then the partitions go');

# This autovacuum would outlast the test.
sql($node, q{
	CREATE TABLE vacuumed WITH (fillfactor = 10, autovacuum_vacuum_cost_delay = 100,
		autovacuum_vacuum_cost_limit = 1) AS SELECT generate_series(1, 100000) AS id;
	ALTER SYSTEM SET autovacuum_naptime = 1; SELECT pg_reload_conf()});
await_sql($node, q{EXISTS (SELECT FROM pg_stat_progress_vacuum WHERE relid = 'vacuumed'::regclass)});
my $offset = -s $node->logfile;
is_deeply(
	outcomes(drop_tables(qw(-t vacuumed --retry-time 1min))),
	{ 'public.vacuumed' => 'dropped' },
	'a table that autovacuum holds is dropped');
ok($node->log_contains(qr/canceling autovacuum task/, $offset), 'because autovacuum gives way');

done_testing();
