# pg_fastdrop drop: detaching a partition from a busy parent, or from under a foreign key.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use Test::More;

my $node = use_node(new_node('detach', stock => 1, conf => 'autovacuum = off'));
my @old = qw(--partitions-of s.head --before 3);

# s.head has partitions for 1, 2 and 3.  The second has partitions of its own.
sub make_family
{
	my ($more) = @_;

	return sql($node, q{
		SET client_min_messages = error; DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s;
		CREATE TABLE s.kinds (id int PRIMARY KEY); INSERT INTO s.kinds VALUES (1);
		CREATE TABLE s.head (id int REFERENCES s.kinds, m int, PRIMARY KEY (id, m)) PARTITION BY RANGE (m);
		CREATE TABLE s.head_1 PARTITION OF s.head FOR VALUES FROM (1) TO (2);
		CREATE TABLE s.head_2 PARTITION OF s.head FOR VALUES FROM (2) TO (3) PARTITION BY LIST (id);
		CREATE TABLE s.sub PARTITION OF s.head_2 DEFAULT;
		CREATE TABLE s.head_3 PARTITION OF s.head FOR VALUES FROM (3) TO (4);
		INSERT INTO s.head VALUES (1, 1), (1, 2), (1, 3);} . ($more // ''));
}

sub details
{
	my ($run, $key) = @_;

	return join ' ', map { $_->{$key} // 'null' } @{ $run->{json}{objects} };
}

my $default = 'CREATE TABLE s.rest PARTITION OF s.head DEFAULT;';
my $pending = 'SELECT inhrelid::regclass FROM pg_inherits WHERE inhdetachpending';

make_family();
like(program(qw(drop --dry-run), @old)->{out}, qr/If s.head is busy, its partitions are detached concurrently/,
	'the preview says what happens if the parent is busy');
my $run = drop_tables(@old);
is(details($run, 'detach') . " $run->{json}{transactions}", 'null null null 1', 'an idle parent needs no detach');

# Reports overlap: each begins before the last has ended, so the parent is never free.
for my $choice (\@old, [qw(-t s.head_1 -t s.head_2 -t s.sub --jobs 2)])
{
	make_family();
	my $report = hold('TABLE s.head');
	$run = start_program(qw(drop --yes --json --retry-time 3min), @{$choice});
	for my $partition (qw(s.head_1 s.head_2))
	{
		wait_for_lock('virtualxid');
		await_sql($node, "($pending) = '$partition'::regclass");
		my $next = hold('TABLE s.head');
		if ($partition eq 's.head_1')
		{
			is(sql($node, 'DELETE FROM s.head WHERE m = 3 RETURNING m'), 3, 'a writer works during a detach');
		}
		release($report);
		$report = $next;
	}
	finish_program($run);
	is("$run->{exit} " . relations('s'), '0 head head_3 kinds', "a parent that is never free: @{$choice}");
	release($report);
}

make_family();
my $session = hold('TABLE s.head');
$run = drop_tables(qw(--no-detach --retry-time 200ms), @old);
is(outcomes($run)->{'s.head_1'} . sql($node, $pending), 'busy', '--no-detach forbids it');
$run = drop_tables(qw(--retry-time 500ms), @old);
like("$run->{exit} " . details($run, 'detail'), qr/^2 .*its detach is pending/, 'a transaction that never ends');
release($session);
is(drop_tables(@old)->{exit} . relations('s'), '0head head_3 kinds', 'leaves the rest to the next run');

make_family($default);
like(program(qw(drop --dry-run), @old)->{out},
	qr/cannot be detached concurrently, because it has a default partition; short locks/,
	'a default partition rules it out');
$session = hold('TABLE s.head');
$run = program(qw(drop --yes --retry-time 200ms), @old);
like($run->{out}, qr/s.head is locked by another session; .* because it has a default partition/, 'as the report says');
release($session);

# The last step of a detach needs the partition itself.  We give way to those who queue behind us.
make_family();
$session = hold('TABLE s.head');
my $user = hold('TABLE s.head_1');
$run = start_program(qw(drop --yes -v -t s.head_1 --retry-time 3min));
wait_for_lock('virtualxid');
release($session);
wait_for_lock('relation');
is(sql($node, 'SELECT m FROM s.head_1'), 1, 'a reader gets past a detach that waits');
release($user);
is(finish_program($run)->{exit}, 0, 'which is finished later');

make_family();
$run = on_terminal(
	sub { sql($node, 'CREATE VIEW s.late AS TABLE s.sub'); $session = hold('TABLE s.head'); return 'y' },
	qw(drop --json -t s.head_2));
is(outcomes($run)->{'s.head_2'} . sql($node, $pending), 'changed', 'what could not be dropped is not detached');
release($session);

my $lines = q{
	CREATE TABLE s.line (id int, m int, CONSTRAINT key FOREIGN KEY (id, m) REFERENCES s.head) PARTITION BY LIST (m);
	CREATE TABLE s.line_1 PARTITION OF s.line FOR VALUES IN (1);
	CREATE TABLE s.line_rest PARTITION OF s.line DEFAULT;
	INSERT INTO s.line VALUES (1, 1), (1, 3); COMMENT ON TABLE s.head_1 IS 'it''s mine';};

sub key_holds
{
	return run_sql($node, 'INSERT INTO s.line VALUES (9, 3)') =~ /violates foreign key/ ? 'kept' : 'lost';
}

make_family($lines);
like(program(qw(drop --dry-run), @old)->{out}, qr/detached first, so that foreign key key on s.line stays/,
	'the preview says that a foreign key stays');
$run = drop_tables(qw(--no-detach --cascade -t s.head_1));
like(details($run, 'detail') . key_holds(), qr/key on s.line refers to it.*--no-detach forbids thatkept/, '--no-detach');

for my $more ('', $default)
{
	for my $options ([], [qw(--cascade --jobs 2)])
	{
		my $name = ($more ? 'in one transaction' : 'concurrently') . " (@{$options})";

		make_family($lines . $more);
		$run = drop_tables(@old, @{$options});
		is_deeply(
			outcomes($run),
			{ 's.head_1' => 'referenced', 's.head_2' => 'dropped', 's.sub' => 'dropped' },
			"$name: rows that refer to a partition stop it");
		like(details($run, 'detail'), qr/[(]1, 1[)] is still referenced from table "line"/, 'by name');
		is(sql($node, q{SELECT obj_description('s.head_1'::regclass), count(*) FROM s.head WHERE m = 1}),
			q{it's mine|1}, 'and it is as it was');
		$run = drop_tables(qw(-t s.*_1), @{$options});
		is("$run->{exit} $run->{json}{counts}{dropped} " . key_holds(), '0 2 kept', 'it goes after those rows');
	}
}

make_family("$lines CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA s TO app; ALTER TABLE s.head_1 OWNER TO app");
is(outcomes(drop_tables(qw(-U app -t s.head_1 --cascade)))->{'s.head_1'}, 'permission', 'only the owner of the parent can detach');

done_testing();
