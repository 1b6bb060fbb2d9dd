# pg_fastdrop drop is killed at each step of a detach, and the next run finishes the job.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use Test::More;

my $node = use_node(new_node('killed', stock => 1, conf => 'autovacuum = off'));

# The program stops where the table "pause" says, while somebody has the advisory lock.
sql($node, q{
	CREATE TABLE pause (event text, tag text);
	CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		PERFORM pg_advisory_xact_lock(1) FROM pause WHERE event = TG_EVENT AND tag = TG_TAG; END $$;
	CREATE EVENT TRIGGER before ON ddl_command_start EXECUTE FUNCTION pause();
	CREATE EVENT TRIGGER after ON ddl_command_end EXECUTE FUNCTION pause()});

my @by_bound = qw(--partitions-of s.p --before 2024-02-01);
my @by_query = ('--query', q{SELECT inhrelid FROM pg_inherits WHERE inhrelid::regclass::text = 's.old'});
my @patient = qw(drop --yes --lock-timeout 3min --retry-time 3min);

sub make_family
{
	return sql($node, q{
		SET client_min_messages = error; DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s;
		CREATE TABLE s.p (k date) PARTITION BY RANGE (k);
		CREATE TABLE s.old PARTITION OF s.p FOR VALUES FROM (MINVALUE) TO ('2024-02-01');
		CREATE TABLE s.new PARTITION OF s.p FOR VALUES FROM ('2024-02-01') TO (MAXVALUE);
		COMMENT ON TABLE s.old IS 'January'});
}

sub state_of_old
{
	return sql($node, q{
		SELECT coalesce((SELECT CASE WHEN inhdetachpending THEN 'pending' ELSE 'attached' END
						 FROM pg_inherits WHERE inhrelid = oid), 'detached')
			|| CASE WHEN obj_description(oid, 'pg_class') ~ '^January\npg_fastdrop' THEN ', marked' ELSE '' END
		FROM pg_class WHERE oid = 's.old'::regclass});
}

# Its server processes must not get any further, either.
sub kill_outright
{
	my ($run) = @_;

	kill_program($run);
	sql($node, q{
		SELECT pg_terminate_backend(pid, 180000) FROM pg_stat_activity WHERE application_name = 'pg_fastdrop'});
	return;
}

# kill_at(EVENT, TAG, ARGUMENT, ...) runs the program against a busy parent, and
# kills it at an event trigger; or with no event, while it waits for the reader.
sub kill_at
{
	my ($event, $tag, @choice) = @_;
	my $is_late = $event eq 'ddl_command_end' && $tag ne 'COMMENT' || $tag eq 'DROP TABLE';

	sql($node, "INSERT INTO pause VALUES ('$event', '$tag')");
	my $gate = hold('SELECT pg_advisory_xact_lock(1)');
	my $reader = hold('TABLE s.p');
	my $run = start_program(@patient, @choice);

	wait_for_lock('virtualxid') if $is_late || !$event;
	release($reader) if $is_late;
	wait_for_lock('advisory') if $event;
	kill_outright($run);
	release($reader) unless $is_late;
	release($gate);
	return sql($node, 'DELETE FROM pause');
}

for my $step (
	[ 'while it is marked', 'ddl_command_end', 'COMMENT', 'attached' ],
	[ 'before the detach', 'ddl_command_start', 'ALTER TABLE', 'attached, marked' ],
	[ 'between its halves', '', '', 'pending, marked' ],
	[ 'in its second half', 'ddl_command_end', 'ALTER TABLE', 'pending, marked' ],
	[ 'before the DROP', 'ddl_command_start', 'DROP TABLE', 'detached, marked' ],
	[ 'before its commit', 'ddl_command_end', 'DROP TABLE', 'detached, marked' ])
{
	my ($name, $event, $tag, $state) = @{$step};

	make_family();
	kill_at($event, $tag, @by_bound);
	is(state_of_old(), $state, "killed $name: $state");
	my $run = program(qw(drop --yes -q), @by_bound);
	is("$run->{exit}$run->{err} " . relations('s'), '0 new p', 'the next run finishes');
}

# The parent is busy for the next runs too, and one of them is killed as well.
make_family();
kill_at('', '', @by_bound);
like(program(qw(drop --dry-run -t s.new))->{err}, qr/get them back, remove pg_fastdrop's line from its comment/,
	'whoever takes a marked partition back is told of the mark');
kill_at('ddl_command_start', 'ALTER TABLE', @by_bound);
my $session = hold('LOCK ONLY s.p IN ACCESS SHARE MODE');
is(drop_tables(@by_bound)->{json}{objects}[0]{detach} . ' ' . relations('s'),
	'done new p', 'a pending detach is finished under a busy parent');
release($session);

make_family();
kill_at('ddl_command_start', 'DROP TABLE', @by_query);
my $run = program(qw(drop --yes -q --partitions-of s.p --before 2024-01-31));
like($run->{err} . relations('s'), qr/earlier run detached table s.old .*\nnew old p/,
	'a run that would not have chosen the table only warns');
sql($node, q{
	ALTER TABLE s.old DROP CONSTRAINT IF EXISTS old_k_check;
	INSERT INTO s.old VALUES ('2024-01-15'), ('2024-02-01')});
$run = program(qw(drop --yes -q), @by_bound);
like($run->{err} . relations('s'), qr/old bound of table s.old: it holds newer rows.*\nnew old p/s,
	'a row that its old bound would not have admitted saves it');
sql($node, q{DELETE FROM s.old WHERE k = '2024-02-01'});
is(drop_tables(@by_bound, '--dry-run')->{json}{objects}[0]{name}, 's.old', '... and an older one does not');
sql($node, 'ALTER TABLE s.old RENAME TO saved');
is(drop_tables(@by_bound)->{json}{counts}{dropped}, 0, 'renaming it saves it');
sql($node, 'ALTER TABLE s.saved RENAME TO old');
is(drop_tables(@by_query)->{exit} . relations('s'), '0new p', 'the same --query finds it again');

make_family();
kill_at('ddl_command_start', 'DROP TABLE', @by_bound);
$session = hold('DROP TABLE s.old');
$run = start_program(qw(drop --yes -q), @by_bound);
wait_for_lock();
release($session);
is(finish_program($run)->{exit} . $run->{err}, '0', 'one that another run drops meanwhile is no cause for a warning');

# A leftover that is older than its parent, and has a key of its own.
sql($node, q{
	DROP TABLE s.p;
	CREATE TABLE s.old (k date, id int) PARTITION BY RANGE (id);
	CREATE TABLE s.old_rest PARTITION OF s.old DEFAULT;
	CREATE TABLE s.p (k date, id int) PARTITION BY RANGE (k);
	ALTER TABLE s.p ATTACH PARTITION s.old FOR VALUES FROM (MINVALUE) TO ('2024-02-01')});
kill_at('ddl_command_start', 'DROP TABLE', @by_bound);
is(state_of_old() . ' ' . program(qw(drop --yes -q), @by_bound)->{exit} . relations('s'),
	'detached 0p', 'a partitioned leftover is judged by the key of its former parent');

done_testing();
