# pg_fastdrop drop --partitions-of: which partitions are old.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use Test::More;

my $node = use_node(new_node('retention', stock => 1, conf => "timezone = 'UTC'"));

# ranges(TABLE, BOUND, ...) returns the SQL for partitions TABLE_1, ... between the bounds.
sub ranges
{
	my ($table, @bounds) = @_;

	return join '', map {
		"CREATE TABLE ${table}_$_ PARTITION OF $table FOR VALUES FROM ($bounds[$_ - 1]) TO ($bounds[$_]);"
	} 1 .. $#bounds;
}

sub chosen
{
	my ($table, @arguments) = @_;
	my $run = drop_tables('--dry-run', '--partitions-of', $table, @arguments);

	return $run->{err} unless $run->{json};
	return join ' ', sort map { $_->{name} =~ s/^public[.]//r }
	  grep { $_->{origin} eq 'chosen' } @{ $run->{json}{objects} };
}

sql($node,
	'CREATE TABLE n (k int) PARTITION BY RANGE (k); CREATE TABLE n_rest PARTITION OF n DEFAULT;'
	  . ranges('n', qw(MINVALUE -5 9 10 100 MAXVALUE))
	  . 'CREATE TABLE m (k int, j int) PARTITION BY RANGE (k, j);'
	  . ranges('m', '0, 0', '1, MINVALUE', '1, 5', '2, MAXVALUE')
	  . 'CREATE TABLE s (k varchar(20) COLLATE "C") PARTITION BY RANGE (k);'
	  . ranges('s', q{''}, q{'A'') TO (''z'}, q{'MAXVALUE'}, q{'a\\b'}, q{'b'})
	  . 'CREATE TABLE f (k numeric(4, 1)) PARTITION BY RANGE (k);'
	  . ranges('f', qw(0 1.5 2.5))
	  . 'CREATE TABLE z (k timestamptz) PARTITION BY RANGE (k);'
	  . ranges('z', map { "'2024-0$_-01 00:00+00'" } 1 .. 3)
	  . 'CREATE TABLE e (k timestamp) PARTITION BY RANGE ((k::date));'
	  . ranges('e', map { "'2024-0$_-01'" } 1 .. 3));

is(chosen(qw(n --before 10)), 'n_1 n_2 n_3', 'bounds are compared as numbers, from MINVALUE');
is(chosen(qw(n --before 99)), 'n_1 n_2 n_3', 'a partition that holds the point stays');
is(chosen(qw(n --before=-6)), '', 'there may be none');
is(chosen(qw(n --before 2147483647)), 'n_1 n_2 n_3 n_4', 'never the default, nor one up to MAXVALUE');
is(chosen(qw(n --before 10 -T n_2)), 'n_1 n_3', 'exclusions apply');
is(chosen(qw(m --before 1)) . ', ' . chosen(qw(m --before 2)), 'm_1, m_1 m_2', 'a key of two columns');
is(chosen(qw(s --before N)) . ', ' . chosen('s', '--before', 'a\\b'), 's_1 s_2, s_1 s_2 s_3', 'text bounds are data');
is(chosen(qw(f --before 2.46)), 'f_1', 'the point is not rounded');
is(chosen(qw(e --before 2024-02-15)), 'e_1', 'a key that is an expression');
is(chosen(qw(z --before 2024-03-01 --partitions-of e)), 'e_1 e_2 z_1 z_2', 'two tables at once');
is(chosen('z', '--before', '2024-03-01 00:00+01'), 'z_1', 'a point with a time zone');
{
	local $ENV{PGTZ} = 'Asia/Kolkata';
	local $ENV{PGDATESTYLE} = 'SQL, DMY';
	is(chosen('z', '--before', '01/03/2024 05:29') . ', ' . chosen('z', '--before', '01/03/2024 05:30'),
		'z_1, z_1 z_2', 'one without is read in the time zone and date style of the session');
}

for my $type (qw(date timestamp timestamptz))
{
	sql($node, "CREATE TABLE ${type}s (k $type) PARTITION BY RANGE (k);"
		  . ranges("${type}s", map { "current_date - $_" } 90, 60, 33, 27, 0));
	is(chosen("${type}s", '--older-than', $_), "${type}s_1 ${type}s_2", "--older-than $_ on $type")
	  for '30 days', '30d', '1mon', 'P1M', '720h30m';
}

sql($node, q{
	CREATE TABLE y (k date, born date, who int) PARTITION BY RANGE (k);
	CREATE TABLE y22 PARTITION OF y FOR VALUES FROM ('2022-01-01') TO ('2023-01-01') PARTITION BY LIST (who);
	CREATE TABLE y22_rest PARTITION OF y22 DEFAULT;
	CREATE TABLE y23 PARTITION OF y FOR VALUES FROM ('2023-01-01') TO ('2024-01-01') PARTITION BY RANGE (k);
	CREATE TABLE y23_rest PARTITION OF y23 DEFAULT;
	CREATE TABLE y24 PARTITION OF y FOR VALUES FROM ('2024-01-01') TO ('2025-01-01') PARTITION BY RANGE (born);
	CREATE TABLE l (k date, born date, who int) PARTITION BY LIST (who);
	CREATE TABLE l1 PARTITION OF l FOR VALUES IN (1) PARTITION BY RANGE (k);
	CREATE TABLE l2 PARTITION OF l FOR VALUES IN (2) PARTITION BY RANGE (k);
	CREATE TABLE h (k int) PARTITION BY HASH (k);
	CREATE TABLE o (k text) PARTITION BY RANGE (k text_pattern_ops);}
	  . join('', map { ranges($_, q{'2023-01-01'}, q{'2023-06-01'}, q{'2023-12-01'}) } qw(y23 y24 l1 l2)));
is(chosen(qw(y --before 2023-07-01)), 'y22 y23_1', 'sub-partitions by the same key, and not by another');
is(chosen(qw(y --before 2024-01-01)), 'y22 y23', 'a whole family goes as one');
is(chosen(qw(l --before 2023-07-01)), 'l1_1 l2_1', 'ranges below a list');
like(program(qw(drop --dry-run --partitions-of l --before 2023-07-01))->{out},
	qr/partitions of public.l that lie wholly before k = 2023-07-01/, 'the preview shows the point');

sql($node, 'CREATE TABLE l3 PARTITION OF l FOR VALUES IN (3) PARTITION BY RANGE (born)');
for my $case (
	[ 'different range keys, k and born', qw(l --before 2023-07-01) ],
	[ 'partitioned by hash', qw(h --before 1) ],
	[ 'operator class is not the default', qw(o --before a) ],
	[ 'of type integer; --older-than needs a date', qw(n --older-than 1d) ],
	[ 'invalid value for --before', qw(n --before), '1); DROP TABLE n; --' ],
	[ 'invalid value for --older-than', qw(z --older-than soon) ],
	[ 'is negative', qw(z --older-than), '30 days ago' ],
	[ 'needs a unit', qw(z --older-than 30) ],
	[ 'is ambiguous', qw(z --older-than 6M) ],
	[ 'not a partitioned table', qw(n_1 --before 1) ],
	[ 'table absent does not exist', qw(absent --before 1) ],
	[ 'needs either', 'n' ],
	[ 'needs either', qw(z --before 1 --older-than 1d) ],
	[ 'in one way', qw(n --before 1 -t n_1) ])
{
	my ($message, @arguments) = @{$case};

	refuses($message, qw(drop --yes --partitions-of), @arguments);
}
refuses('need --partitions-of', qw(drop --yes -t n_1 --before 1));

my @command = qw(drop --yes -q --strict-names --partitions-of y --before 2023-07-01);
for my $turn ('the old partitions go', 'a night with nothing to do is quiet')
{
	my $run = program(@command);

	is("$run->{exit}$run->{out}$run->{err} " . sql($node, q{SELECT string_agg(relid::text, ' ' ORDER BY relid::text) FROM pg_partition_tree('y')}),
		'0 y y23 y23_2 y23_rest y24 y24_1 y24_2', $turn);
}

# The bounds change while the program waits for the parent.
my $session = hold('LOCK f');
my $waiting = start_program(qw(drop --yes --no-detach --lock-timeout 3min --retry-time 3min --partitions-of f --before 2));
wait_for_lock();
$session->query_safe(q{
	ALTER TABLE f DETACH PARTITION f_1; DROP TABLE f_2;
	ALTER TABLE f ATTACH PARTITION f_1 FOR VALUES FROM (0) TO (100); INSERT INTO f VALUES (99)});
release($session);
is(finish_program($waiting)->{exit} . ' ' . sql($node, 'TABLE f'), '2 99.0', 'a partition that gets other bounds stays');

done_testing();
