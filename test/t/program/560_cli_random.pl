# pg_fastdrop drop over random tangles of dependencies.  What disappears must be
# just what the dry run listed, and the plan must be right at the first attempt.
# FASTDROP_SEED and FASTDROP_ROUNDS vary the run.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('random', stock => 1, conf => "max_locks_per_transaction = 16\nautovacuum = off"));

my $seed = $ENV{FASTDROP_SEED} // 1;
srand $seed;
note "seed $seed";

sub pick
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

# Schema w is chosen and schema o is not.  The server refuses some of these
# statements, which does no harm.
sub random_statements
{
	my (@tables, @parents, @views, @statements);

	for my $i (1 .. 20)
	{
		my $name = pick(qw(w w w o)) . ".t$i";
		my $form = pick(
			('(id serial PRIMARY KEY)') x 2,
			@parents ? ('PARTITION OF ' . pick(@parents) . " FOR VALUES IN ($i)") x 3 : (),
			@parents ? 'PARTITION OF ' . pick(@parents) . ' DEFAULT PARTITION BY LIST (id)' : (),
			@tables ? '() INHERITS (' . pick(@tables) . ')' : (),
			'(id int PRIMARY KEY) PARTITION BY LIST (id)');

		push @statements, "CREATE TABLE $name $form";
		push @tables, $name;
		push @parents, $name if $form =~ /PARTITION BY/;
	}
	for my $i (1 .. 14)
	{
		my ($one, $other, $schema) = (pick(@tables), pick(@tables), pick(qw(w o)));
		my $source = pick(@tables, @views);
		my $statement = pick(
			("ALTER TABLE $one ADD FOREIGN KEY (id) REFERENCES $other") x 5,
			("CREATE VIEW $schema.v$i AS SELECT a.id FROM $one a, $source b") x 2,
			"ALTER TABLE $one ADD c$i $other",
			"ALTER TABLE $one ADD c$i int DEFAULT nextval('${other}_id_seq')",
			"CREATE INDEX i$i ON $one (id)",
			"CREATE CONSTRAINT TRIGGER g$i AFTER UPDATE ON $one FROM $other"
			  . ' FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()',
			"CREATE POLICY p$i ON $one USING (EXISTS (TABLE $source))",
			"CREATE FUNCTION $schema.f$i() RETURNS SETOF $source LANGUAGE sql AS 'TABLE $source'");

		push @statements, $statement;
		push @views, "$schema.v$i" if $statement =~ /^CREATE VIEW/;
	}
	return @statements;
}

my $tables_and_views = q{
	SELECT oid::regclass FROM pg_class WHERE relkind IN ('r', 'p', 'v') AND oid >= 16384};
my $dropped = 0;
for my $round (1 .. $ENV{FASTDROP_ROUNDS} // 12)
{
	my @arguments = (
		'-n', "w$round", '--retry-time', pick(0, 10), '--jobs', pick(1 .. 3), '--batch-size', pick(1, 3, 100),
		pick([], ['--cascade'], ['--drop-schema'], [qw(--cascade --drop-schema)],
			map { ([ '--kind', $_ ], [ '--cascade', '--kind', $_ ]) } 'table,view,sequence,index', 'view,index')->@*,
		pick([], [], [ '-T', 't' . pick(1 .. 20) ])->@*);
	my @statements = random_statements();

	sql($node, "CREATE SCHEMA w$round; CREATE SCHEMA o$round;" . join '',
		map { "DO \$do\$ BEGIN $_; EXCEPTION WHEN others THEN END \$do\$;" }
		map { s/\b([wo])[.]/$1$round./gr } @statements);

	my @before = sort split /\n/, sql($node, $tables_and_views);
	my $planned = outcomes(drop_tables('--dry-run', @arguments));
	my $run = drop_tables('--verbose', @arguments);
	my @remaining = grep { ($planned->{$_} // '') ne 'planned' } @before;

	s/^planned$/dropped/ for values %{$planned};
	is_deeply(
		[ outcomes($run), [ sort split /\n/, sql($node, $tables_and_views) ], $run->{err} =~ /(.*rolled back.*)/ ],
		[ $planned, \@remaining ],
		"round $round: @arguments")
	  or diag "seed $seed\n", map { "$_;\n" } @statements;
	$dropped += $run->{json}{counts}{dropped};
}
cmp_ok($dropped, '>', 0, 'the rounds dropped something');

done_testing();
