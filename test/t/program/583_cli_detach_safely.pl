# pg_fastdrop drop takes partitions away under row security, beside another run, and with a standby.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use Test::More;

my $node = use_node(new_node('primary', stock => 1, conf => 'autovacuum = off'));
my @old = qw(-U app --partitions-of s.ev --before 3);

sql($node, 'CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE postgres TO app');

sub make_family
{
	my ($more) = @_;

	return sql($node, q{
		SET client_min_messages = error; DROP SCHEMA IF EXISTS s CASCADE; SET ROLE app; CREATE SCHEMA s;
		CREATE TABLE s.ev (k int PRIMARY KEY) PARTITION BY RANGE (k);
		CREATE TABLE s.ev_1 PARTITION OF s.ev FOR VALUES FROM (1) TO (2);
		CREATE TABLE s.ev_2 PARTITION OF s.ev FOR VALUES FROM (2) TO (3);
		CREATE TABLE s.ev_3 PARTITION OF s.ev FOR VALUES FROM (3) TO (4);
		INSERT INTO s.ev VALUES (1), (2), (3);} . ($more // ''));
}

sub detaches
{
	my @arguments = @_;

	return join ' ', map { $_->{detach} // 'null' } @{ drop_tables(@old, @arguments)->{json}{objects} };
}

# With no policy, row security hides every row: of the table that refers, or of the partition.
for my $table (qw(s.note s.ev_1))
{
	for my $way ([], [qw(--retry-time 0)], [qw(--retry-time 0 --trash)])
	{
		make_family(qq{
			CREATE TABLE s.note (k int REFERENCES s.ev); INSERT INTO s.note VALUES (1);
			ALTER TABLE $table ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY});
		my $run = drop_tables(qw(-U app -t s.ev_1), @{$way});
		my $object = $run->{json}{objects}[0];
		like("$run->{exit} $object->{reason}: $object->{detail}",
			qr/^2 permission: row security could hide rows that refer to it/,
			"row security on $table keeps the partition (@{$way})");
	}
}
is(sql($node, q{SELECT count(*), obj_description('s.ev_1'::regclass) FROM s.ev}), '3|', 'as it was');
sql($node, 'ALTER ROLE app BYPASSRLS');
is_deeply(outcomes(drop_tables(@old)), { 's.ev_1' => 'referenced', 's.ev_2' => 'dropped' },
	'a role that sees all rows is told of them');

# The server's search misses a row on its way straight into a partition of the referring table.
make_family(q{
	CREATE TABLE s.note (k int REFERENCES s.ev) PARTITION BY LIST (k);
	CREATE TABLE s.note_all PARTITION OF s.note DEFAULT});
my $writer = hold('INSERT INTO s.note_all VALUES (1)');
my $overtaken = start_program(qw(drop --yes --json --retry-time 3min), @old);
wait_for_lock('virtualxid');
release($writer);
is_deeply(outcomes(finish_program($overtaken)), { 's.ev_1' => 'referenced', 's.ev_2' => 'dropped' },
	'a row that came to refer to a partition during its detach keeps it');
like(program(qw(drop --yes), @old)->{out}, qr/s.ev_1: rows of s.note refer to it, though it is detached.*remove that line/,
	'in the next run too');
sql($node, 'DELETE FROM s.note');
is_deeply(outcomes(drop_tables(@old)), { 's.ev_1' => 'dropped' }, 'until the row is gone');

# The second run plans while the first is in the middle of a detach.
make_family();
my $session = hold('TABLE s.ev');
my @runs = (start_program(qw(drop --yes --json --retry-time 3min), @old));
wait_for_lock('virtualxid');
push @runs, start_program(qw(drop --yes --json --retry-time 3min), @old);
$runs[1]{harness}->pump until $runs[1]{err} =~ /waiting for another run/;
release($session);
is( join(' ', map { (finish_program($_)->{exit}, @{ $_->{json}{counts} }{qw(dropped absent)}) } @runs),
	'0 2 0 0 0 2', 'two runs at once both end well');

# A run that tires of waiting for its turn finishes the other's detach, like this.
make_family();
$session = hold('LOCK ONLY s.ev IN ACCESS SHARE MODE');
my $first = start_program(qw(drop --yes --json --retry-time 3min --always-detach -t s.ev_1));
wait_for_lock('virtualxid');
sql($node, 'ALTER TABLE s.ev DETACH PARTITION s.ev_1 FINALIZE');
release($session);
is_deeply(outcomes(finish_program($first)), { 's.ev_1' => 'dropped' }, 'a run that is overtaken ends well too');

make_family();
$session = hold('LOCK ONLY s.ev IN ACCESS SHARE MODE');
$first = start_program(qw(drop --yes --json --retry-time 3min --always-detach), @old);
wait_for_lock('virtualxid');
sql($node, 'ALTER TABLE s.ev DETACH PARTITION s.ev_1 FINALIZE; DROP TABLE s.ev_1');
release($session);
is(finish_program($first)->{json}{objects}[1]{detach}, 'done', 'and still detaches the next, if that one was dropped too');

make_family();
is(detaches('--dry-run'), 'if_busy if_busy', 'without a standby, an idle parent needs no detach');
is(detaches('--always-detach'), 'done done', '--always-detach asks for one');
refuses('cannot be used together', qw(drop --yes --always-detach --no-detach), @old);
refuses('needs a --retry-time', qw(drop --yes --always-detach --retry-time 0), @old);
make_family('CREATE TABLE s.rest PARTITION OF s.ev DEFAULT');
like(drop_tables(@old, '--always-detach')->{err}, qr/cannot apply to table s.ev, because it has a default/,
	'and warns where there can be none');

make_family();
sql($node, q{SELECT pg_create_physical_replication_slot('away')});
is(detaches('--dry-run'), 'first first', 'the slot of a standby that is away counts');
sql($node, q{SELECT pg_drop_replication_slot('away')});

# Replay would wait for the report for ever, if it needed the parent.
my $standby = new_standby($node, 'standby', stock => 1, conf => 'max_standby_streaming_delay = -1');
$node->wait_for_catchup($standby);
like(program(qw(drop --dry-run), @old)->{out}, qr/detached concurrently .* because the server has a standby/,
	'any role can see a standby');
is(detaches(qw(--dry-run --no-detach)), 'null null', '--no-detach still holds');
my $report = $standby->background_psql('postgres');
$report->query_safe('BEGIN; SELECT * FROM s.ev WHERE k = 3');
is(detaches(), 'done done', 'with a standby, an idle parent counts as busy');
$node->wait_for_catchup($standby);
is(sql($standby, 'TABLE s.ev'), 3, 'so replay and readers there get past a long report');
$report->quit;

done_testing();
