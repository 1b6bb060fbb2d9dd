# Retention that catches up: --limit, --keep, and the warning of a pending detach.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('catch_up', stock => 1));

# The partitions are made newest first, so that OIDs do not give the order.
sub ranges
{
	my ($table, @bounds) = @_;

	return join '', map {
		"CREATE TABLE ${table}_$_ PARTITION OF $table FOR VALUES FROM ($bounds[$_ - 1]) TO ($bounds[$_]);"
	} reverse 1 .. $#bounds;
}

sub chosen
{
	my @arguments = @_;
	my $run = drop_tables(qw(--dry-run --partitions-of), @arguments);

	return $run->{err} unless $run->{json};
	return join ' ', sort map { $_->{name} =~ s/^public[.]//r }
	  grep { $_->{origin} eq 'chosen' } @{ $run->{json}{objects} };
}

sql($node, q{
	CREATE TABLE n (k int) PARTITION BY RANGE (k); CREATE TABLE n_rest PARTITION OF n DEFAULT;
	CREATE TABLE tenants (t int, k int) PARTITION BY LIST (t);
	CREATE TABLE a PARTITION OF tenants FOR VALUES IN (1) PARTITION BY RANGE (k);
	CREATE TABLE b PARTITION OF tenants FOR VALUES IN (2) PARTITION BY RANGE (k);
	CREATE TABLE years (k int) PARTITION BY RANGE (k);
	CREATE TABLE old PARTITION OF years FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (k);
	CREATE TABLE new PARTITION OF years FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (k);
	CREATE TABLE days (k date) PARTITION BY RANGE (k);}
	  . ranges('n', qw(MINVALUE 9 10 100 1000 MAXVALUE))
	  . ranges('a', 0, 2, 4, 6) . ranges('b', 0, 1, 3)
	  . ranges('old', 0, 5, 10) . ranges('new', 10, 15, 20));

for my $case (
	[ 'n --before 1000 --limit 2', 'n_1 n_2', 'the oldest by their bounds' ],
	[ 'n --before 1000 --limit 2 -T n_1', 'n_2 n_3', 'an excluded one does not count' ],
	[ 'n --before 1000 --keep 3', 'n_1 n_2', 'the newest stay, of which the default is none' ],
	[ 'n --before 9 --keep 3', 'n_1', 'the point still holds' ],
	[ 'n --before 1000 --keep 9', '', 'all may stay' ],
	[ 'n --partitions-of a --before 1000 --limit 1 --keep 1', 'a_1 n_1', 'each table has its own limit' ],
	[ 'tenants --before 99 --keep 1', 'a_1 a_2 b_1', 'each tenant keeps its newest' ],
	[ 'tenants --before 99 --limit 2', 'a_1 b_1', 'and the oldest of all go first' ],
	[ 'years --before 99 --keep 1', 'old', 'a partition is kept whole' ],
	[ 'years --before 15 --limit 1', 'old', 'and counts as one' ])
{
	is(chosen(split ' ', $case->[0]), $case->[1], "$case->[0]: $case->[2]");
}
like(program(qw(drop --dry-run --partitions-of n --before 1000 --limit 1))->{out},
	qr/--limit leaves 3 of them/, 'the preview says how many are left');
refuses('need --partitions-of', qw(drop --yes -t n_1 --keep 1));
refuses('--limit', qw(drop --yes --partitions-of n --before 9 --limit 0));
refuses('needs a unit', qw(drop --yes --partitions-of days --older-than), $_) for q{'90'}, '@ 90';

sql($node, 'INSERT INTO a VALUES (1, 1)');
my $report = hold('SELECT FROM a');
my $detach = start_sql($node, 'ALTER TABLE a DETACH PARTITION a_1 CONCURRENTLY');
await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'virtualxid')});
sql($node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'virtualxid'});
finish_sql($detach);
release($report);

unlike(drop_tables(qw(--dry-run --partitions-of a --before 2))->{err}, qr/pending/, 'a run that takes the partition has no need to warn');
like(program('status')->{err}, qr/warning: the detach of public.a_1 is pending/, 'status warns');
my ($remedy) = program(qw(drop --yes --quiet -t n_1))->{err} =~ /detach of public.a_1 is pending.*"postgres": (.*)/;
is(sql($node, "SELECT count(*) FROM a; $remedy; SELECT count(*) FROM a"),
	"0\n1", 'any other warns, and says how to get the rows back');

done_testing();
