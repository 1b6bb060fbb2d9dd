# Discarding pages that are pinned, being written or being read.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use Test::More;

my $node = new_drop_node('busy');

declare_interference($node);

for (
	[
		'a write', 'true',
		q{EXISTS (SELECT FROM pg_stat_activity WHERE lower(wait_event) = 'bufferio')},
		qr/\Adrop: (relations=1 by_lookup=1|fallbacks=1 .*pinned.)\z/
	],
	[
		'a pin that lasts', 'false',
		q{fallbacks = 1 FROM fastdrop.stats WHERE path = 'drop'},
		qr/\Adrop: fallbacks=1 .a buffer stayed pinned.\z/
	])
{
	my ($what, $under_io, $waiting, $counts) = @{$_};
	my $file = make_table($node, 't');

	arm_probe($node, 'buffer-held');
	my $holder = start_sql($node, "SELECT hold_buffer('t', $under_io)");
	wait_for_probe($node, 'buffer-held');
	my $drop = start_sql($node, 'DROP TABLE t');
	await_sql($node, $waiting);
	like(on_disk($node, $file), qr/\Amain( |\z)/, "the file outlasts $what");
	disarm_probe($node, 'buffer-held');
	is(finish_sql($holder) . finish_sql($drop), '', '... then the drop ends');
	like(take_counts($node), $counts, '... as counted');
	is(on_disk($node, $file), $EMPTIED, '... and the file is emptied');
}

# Only faulty C code can pin a local page that is about to go.  The server answers
# with a PANIC, and we must not clear the page under that code instead.
my $stage = q{SET temp_buffers = '256MB'; BEGIN; CREATE TEMP TABLE t AS SELECT 1 AS n};

sql($node, "$stage; TRUNCATE t; COMMIT");
is(path_stats($node, 'truncate')->{by_lookup}, 1, 'we truncate a temporary table');
for my $enabled (qw(off on))
{
	my $offset = log_size($node);

	like(
		run_sql($node, "SET fastdrop.enabled = $enabled", split(/;/, $stage), q{SELECT keep_pin('t')}, 'TRUNCATE t'),
		qr/\A\nPANIC: +block 0 of \S+ is still referenced/,
		"... but not under a pin, with fastdrop.enabled = $enabled");
	await_restart($node, $offset);
}

# With fsync on, a request that outlives its file is a PANIC.  In the small pool
# the background writer and the other sessions evict the doomed pages too.
my $seed = $ENV{FASTDROP_SEED} // 1;
note "seed $seed";
sql($node, 'CREATE TABLE kept (n int PRIMARY KEY); CREATE SEQUENCE numbers');
$node->append_conf('postgresql.conf',
	"fsync = on\nsynchronous_commit = off\nbgwriter_delay = 10ms\nbgwriter_lru_multiplier = 10\n"
	  . 'log_statement = none');

my $churn = <<'SQL';
\set rows random(1, 6000)
CREATE TABLE t:client_id AS SELECT generate_series(1, :rows) AS n;
BEGIN;
CREATE TABLE u:client_id AS TABLE t:client_id;
ROLLBACK;
INSERT INTO kept SELECT nextval('numbers') FROM generate_series(1, 50);
DROP TABLE t:client_id;
SQL

for ([ '512MB', 'by_lookup' ], [ '1MB', 'by_pass' ])
{
	my ($pool, $method) = @{$_};

	$node->append_conf('postgresql.conf', "shared_buffers = $pool");
	$node->restart;
	$node->pgbench(
		"--no-vacuum --client=4 --transactions=25 --random-seed=$seed",
		0, [qr{processed: 100/100}], [qr/\A(?!.*(?:error|WARNING))/s],
		"drops race checkpoints in a pool of $pool",
		{ "churn_$pool\@5" => $churn, "checkpoint_$pool\@1" => 'CHECKPOINT' });
	cmp_ok(path_stats($node, 'drop')->{$method}, '>', 100, "... $method");
	is(stale_buffers($node),           0,  '... leave no buffer');
	is(join(' ', orphan_files($node)), '', '... and no file');
}
is(sql($node, 'SELECT count(*) = max(n) FROM kept'), 't', 'no other row is lost');

# From 18 a scan that fails leaves its read-ahead in flight, pinning pages of a
# table that the abort then drops.  Under io_uring only a waiter completes them.
$node->append_conf('postgresql.conf', "fsync = off\nshared_buffers = 16MB");
my @methods = split /,/, sql(
	$node, q{
	SELECT string_agg(m, ',') FROM pg_settings, unnest(enumvals) m
	WHERE name = 'io_method' AND m <> 'sync'});

for my $method (@methods ? @methods : 'plain reads')
{
  SKIP:
	{
		$node->stop;
		$node->append_conf('postgresql.conf', "io_method = $method") if @methods;
		if (!$node->start(fail_ok => $method eq 'io_uring'))
		{
			$node->append_conf('postgresql.conf', 'io_method = worker');
			$node->start;
			skip 'the kernel refuses io_uring', 2;
		}
		my $errors = run_sql(
			$node, 'BEGIN',
			'CREATE TABLE t WITH (fillfactor = 10) AS SELECT generate_series(1, 22000) AS n',
			'SELECT sum(1 / (n - 5000)) FROM t', 'ROLLBACK');
		is($errors, 'ERROR:  division by zero', "a scan fails under $method");
		like(take_counts($node), qr/\Adrop: relations=1 by_\w+=1\z/, '... and its table is dropped');
	}
}

is(amcheck_all($node), '', 'nothing is corrupt');
stop_and_check_log($node, qr/block 0 of \S+ is still referenced|terminated by signal 6:/);
done_testing();
