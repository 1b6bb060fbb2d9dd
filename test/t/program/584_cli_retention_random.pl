# Retention under random transactions, on tables that foreign keys join.  Nobody may meet a
# deadlock or an error, and every old partition must go.
#
# FASTDROP_SEED varies the run.  FASTDROP_SECONDS repeats it for so long.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use List::Util qw(shuffle);
use PostgreSQL::Test::Utils;
use Test::More;

my $seed = $ENV{FASTDROP_SEED} // 1;
srand $seed;
note "seed $seed";

my $node = use_node(new_node('retention', conf => "autovacuum = off\nlog_statement = none"));
my $folder = PostgreSQL::Test::Utils::tempdir();

# Each client has rows of its own, so the application has no deadlock by itself.
my @statements = (
	'INSERT INTO s.note VALUES (100 + :client_id, 100)',
	'INSERT INTO s.tag VALUES (100 + :client_id)',
	'DELETE FROM s.note WHERE k = 100 + :client_id',
	'DELETE FROM s.tag WHERE k = 100 + :client_id',
	'INSERT INTO s.ev VALUES (200 + :client_id, :client_id) ON CONFLICT DO NOTHING',
	'DELETE FROM s.ev WHERE k = 200 + :client_id',
	'UPDATE s.kinds SET uses = uses + 1 WHERE id = :client_id',
	'SELECT count(*) FROM s.ev',
	'SELECT count(*) FROM s.note',
	'SELECT count(*) FROM s.tag',
	'SELECT count(*) FROM s.kinds');

# s.note refers to s.ev, and both lose partitions.  Two more keys are there by chance.
sub make_tables_with_keys
{
	my ($with_default) = @_;
	my $sql = sprintf q{
		SET client_min_messages = error; DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s;
		CREATE TABLE s.kinds (id int PRIMARY KEY, uses int DEFAULT 0);
		CREATE TABLE s.ev (k int PRIMARY KEY, kind int %s) PARTITION BY RANGE (k);
		CREATE TABLE s.note (k int REFERENCES s.ev, day int) PARTITION BY RANGE (day);
		CREATE TABLE s.tag (k int %s);},
	  rand() < 0.5 ? 'REFERENCES s.kinds' : '', rand() < 0.5 ? 'REFERENCES s.ev' : '';

	for my $table (qw(ev note))
	{
		$sql .= "CREATE TABLE s.${table}_old_$_ PARTITION OF s.$table FOR VALUES FROM ($_) TO ($_ + 1);" for 1 .. 3;
		$sql .= "CREATE TABLE s.${table}_now PARTITION OF s.$table FOR VALUES FROM (100) TO (300);";
		$sql .= "CREATE TABLE s.${table}_rest PARTITION OF s.$table DEFAULT;" if $with_default;
	}
	return sql($node, $sql . q{
		INSERT INTO s.kinds SELECT generate_series(0, 9);
		INSERT INTO s.ev SELECT k, 9 FROM generate_series(1, 109) k WHERE k NOT BETWEEN 4 AND 99;
		INSERT INTO s.note SELECT k, k FROM generate_series(1, 3) k});
}

# Returns the options of pgbench for some transactions that take the tables in random orders.
sub write_scripts
{
	my @options;

	for my $number (1 .. 6)
	{
		my $file = "$folder/script_$number";
		my @chosen = (shuffle @statements)[ 0 .. 1 + int rand 3 ];

		unlink $file;
		append_to_file($file, "BEGIN;\n" . join("\\sleep 1 ms\n", map { "$_;\n" } @chosen) . "COMMIT;\n");
		push @options, '-f', $file;
	}
	return @options;
}

my $end = time + ($ENV{FASTDROP_SECONDS} // 0);
for (my $round = 1; $round <= 4 || time < $end; $round++)    ## no critic (ProhibitCStyleForLoops)
{
	my $with_default = $round % 2;
	my @options = ('--lock-timeout', (qw(100ms 3s))[ rand 2 ], '--jobs', 1 + int rand 2);
	my $traffic = '';

	push @options, '--always-detach' if !$with_default && rand() < 0.3;
	make_tables_with_keys($with_default);
	my $pgbench = IPC::Run::start(
		[
			qw(pgbench -n -c 4 -R 200 -T 3600), "--random-seed=$seed",
			'-M', (qw(simple prepared))[ rand 2 ],
			write_scripts(), $node->connstr('postgres')
		],
		'>&', \$traffic);
	await_sql($node, q{(SELECT count(*) FROM pg_stat_activity WHERE query ~ '^(BEGIN|COMMIT);') > 0});
	my $run = program(qw(drop --yes -v --retry-time 2min --partitions-of s.ev --partitions-of s.note --before 100),
		@options);
	$pgbench->signal('ALRM');    # as when its time is up
	$pgbench->finish;

	my $name = "round $round, " . ($with_default ? 'with' : 'without') . " a default partition, @options";
	is("$run->{exit} " . (relations('s') =~ /old/ ? 'left' : 'gone'), '0 gone', "$name: the old partitions go")
	  or diag "seed $seed\n$run->{err}$run->{out}";
	like($pgbench->result(0) . $traffic, qr/^0.*failed transactions: 0 /s, 'the application has no error')
	  or diag "seed $seed";
}
ok(!$node->log_contains(qr/deadlock detected/), 'nobody has met a deadlock') or diag "seed $seed";

done_testing();
