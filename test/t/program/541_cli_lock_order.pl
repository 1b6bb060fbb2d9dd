# pg_fastdrop drop beside an application: the order of its locks, how long it holds them, and
# what it says of those that it cannot get.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('order', stock => 1, conf => q{
	autovacuum = off
	max_prepared_transactions = 1
	log_line_prefix = '%a: '}));
my @old = qw(--partitions-of s.ev --before 2);
my @patient = qw(drop --yes --json --lock-timeout 3min --retry-time 3min);

# s.note refers to s.ev, which refers to s.kinds.
sub make_family
{
	my ($more) = @_;

	return sql($node, q{
		SET client_min_messages = error; DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s;
		CREATE TABLE s.kinds (id int PRIMARY KEY);
		CREATE TABLE s.ev (k int PRIMARY KEY, kind int REFERENCES s.kinds) PARTITION BY RANGE (k);
		CREATE TABLE s.ev_1 PARTITION OF s.ev FOR VALUES FROM (1) TO (2);
		CREATE TABLE s.ev_2 PARTITION OF s.ev FOR VALUES FROM (2) TO (3);
		CREATE TABLE s.note (k int REFERENCES s.ev);} . ($more // ''));
}

# Waits until the program queues for a table, and returns the other tables that it then holds.
sub held_while_waiting
{
	my ($table) = @_;
	my $waiter = "SELECT pid FROM pg_locks WHERE relation = '$table'::regclass AND NOT granted";

	await_sql($node, "EXISTS ($waiter)");
	return sql($node, qq{
		SELECT string_agg(relation::regclass::text, ' ') FROM pg_locks
		WHERE pid IN ($waiter) AND granted AND relation >= 16384});
}

# Whichever table a transaction has, it can go on to all the others.
for my $table (qw(s.ev s.note s.kinds s.rest))
{
	make_family('CREATE TABLE s.rest PARTITION OF s.ev DEFAULT');
	my $session = hold("LOCK ONLY $table IN ROW EXCLUSIVE MODE");
	my $run = start_program(@patient, @old);

	is(held_while_waiting($table), '', "nothing is held while we wait for $table");
	$session->query_safe('LOCK s.note, s.kinds, s.ev IN ROW EXCLUSIVE MODE');
	release($session);
	is(finish_program($run)->{exit} . relations('s'), '0ev ev_2 kinds note rest', 'and the partition goes');
}

# A concurrent detach gives the partition a key of its own, and so its DROP locks s.kinds.
make_family('DROP TABLE s.note');
my $session = hold('TABLE s.kinds');
my $run = start_program(@patient, '--always-detach', @old);
is(held_while_waiting('s.kinds'), '', 'the same for a table that a detached partition refers to');
release($session);
is(finish_program($run)->{exit}, 0, 'which then goes');

make_family('DROP TABLE s.note');
$session = hold('TABLE s.kinds');
$run = start_program(@patient, '--trash', @old);
is(held_while_waiting('s.kinds'), '', 'and for a partition that goes to the trash');
release($session);
is(finish_program($run)->{exit}, 0, 'which it then does');

# The server locks s.kinds and then s.note for a concurrent detach, and we cannot change that.
make_family();
$session = hold('TABLE s.note');
$run = start_program(@patient, '--always-detach', @old);
held_while_waiting('s.note');
$session->query_safe('INSERT INTO s.kinds VALUES (1)');
release($session);
is(finish_program($run)->{exit} . relations('s'), '0ev ev_2 kinds note', 'a concurrent detach gives way');
ok(!$node->log_contains(qr/deadlock detected/), 'nobody has met a deadlock');

# A role that may not lock s.kinds leaves that to the DROP.  Those who queued behind a long
# wait for s.ev are about to look for a deadlock, so the DROP must not wait as well.
make_family(q{
	DROP TABLE s.note; CREATE ROLE app LOGIN; ALTER ROLE app SET deadlock_timeout = '200ms';
	GRANT USAGE ON SCHEMA s TO app; ALTER TABLE s.ev OWNER TO app; ALTER TABLE s.ev_1 OWNER TO app;
	CREATE FUNCTION s.tell() RETURNS event_trigger LANGUAGE plpgsql
		AS $$BEGIN RAISE LOG 'would wait %', current_setting('lock_timeout'); END$$;
	CREATE EVENT TRIGGER tell ON ddl_command_start WHEN TAG IN ('DROP TABLE') EXECUTE FUNCTION s.tell()});
$session = hold('TABLE s.ev');
$run = start_program(@patient, qw(-U app --no-detach), @old);
await_sql($node, q{EXISTS (SELECT FROM pg_locks WHERE waitstart < now() - interval '100 ms')});
release($session);
is(finish_program($run)->{exit} . join(' ', slurp_file($node->logfile) =~ /would wait (\d\w*)/g),
	'01ms', 'after a long wait for one table there is none for another');

# The server logs each message.  From the one that takes the locks, the next is the commit.
for my $choice ([ '--no-detach', '-t', 's.note' ], [ @old, '--retry-time', 0 ])
{
	make_family();
	my $offset = log_size($node);
	drop_tables(@{$choice});
	my @messages = slurp_file($node->logfile, $offset) =~ /^pg_fastdrop: LOG:  (?:statement|execute \S+): (.*)/mg;
	like(join("\n", @messages), qr/^BEGIN;.*LOCK TABLE.*DROP TABLE.*pg_locks.*\nCOMMIT$/m,
		"locks are held for one round trip: @{$choice}");
}

make_family();
$session = hold('TABLE s.kinds');
my $pid = $session->query_safe('SELECT pg_backend_pid()');
my $object = drop_tables(qw(--retry-time 300ms -t s.ev --cascade))->{json}{objects}[0];
is("$object->{reason} $object->{blocking_pid}", "busy $pid", 'a busy table comes with the process that has it');
like($object->{detail}, qr/s.kinds is locked by another session; it is process $pid .*--retry-time/,
	'and the option that would help');
$session->query_safe(q{PREPARE TRANSACTION 'forgotten'});
like(program(qw(drop --yes --retry-time 0 -t s.kinds --cascade))->{out}, qr/a prepared transaction/,
	'a prepared transaction has no process');
$session->query_safe(q{COMMIT PREPARED 'forgotten'});
$session->quit;

# The older of two readers leaves during our second wait.
my $older = start_sql($node, 'BEGIN', 'LOCK s.kinds IN ACCESS SHARE MODE', q{
	DO $$ DECLARE first timestamptz; latest timestamptz; BEGIN LOOP
		SELECT max(waitstart) INTO latest FROM pg_locks;
		first := coalesce(first, latest);
		EXIT WHEN latest > first;
		PERFORM pg_sleep(0.01); END LOOP; END $$}, 'COMMIT');
await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')});
$session = hold('TABLE s.kinds');
like(program(qw(drop --yes --lock-timeout 1s --retry-time 500ms -t s.ev --cascade))->{out},
	qr/in constant use, so a longer --lock-timeout/, 'another option helps where the holders change');
release($session);
finish_sql($older);

my $log = PostgreSQL::Test::Utils::tempdir() . '/log';
sql($node, q{
	CREATE TABLE dropped_in (xid xid8);
	CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql
		AS 'BEGIN INSERT INTO dropped_in VALUES (pg_current_xact_id()); END';
	CREATE EVENT TRIGGER note ON sql_drop EXECUTE FUNCTION note()});
drop_tables(qw(-n s --batch-size 1 --log), $log);
my %logged = map { decode_json($_)->{xid} => 1 } split /\n/, slurp_file($log);
is(join(' ', sort { $a <=> $b } keys %logged),
	sql($node, q{SELECT string_agg(xid::text, ' ' ORDER BY xid) FROM (SELECT DISTINCT xid FROM dropped_in) d}),
	'the log has the ID of each transaction');

done_testing();
