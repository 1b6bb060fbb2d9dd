# In-place TRUNCATE writes the stock server's WAL, so that decoding, statistics
# and standbys come out the same.

use strict;
use warnings;

use FastDrop;
use FastDrop::Scripts qw(same_lines transcript wait_until_alone);
use PostgreSQL::Test::Utils;
use Test::More;

# Path "empty" writes less, so it is off.
my $workload = q{
	SET temp_buffers = '256MB';
	SET fastdrop.disabled_paths = 'empty';
	BEGIN;
	CREATE TABLE logged (id int PRIMARY KEY, body text);
	ALTER TABLE logged ALTER body SET STORAGE external;
	CREATE UNLOGGED TABLE unlogged (LIKE logged INCLUDING ALL);
	CREATE TEMP TABLE private (LIKE logged INCLUDING ALL);
	CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id);
	CREATE TABLE part PARTITION OF parted DEFAULT;
	INSERT INTO logged SELECT i, repeat('x', 3000 * (i % 100 / 99)) FROM generate_series(1, 600) i;
	INSERT INTO unlogged TABLE logged;
	INSERT INTO private TABLE logged;
	INSERT INTO parted VALUES (1);
	ANALYZE logged;
	TRUNCATE unlogged, private;
	TRUNCATE parted, unlogged, logged, part CASCADE;
	INSERT INTO logged VALUES (1, 'kept'), (2, 'gone');
	DELETE FROM logged WHERE id = 2;
	INSERT INTO parted VALUES (2);
	COMMIT;

	BEGIN;
	TRUNCATE logged;
	INSERT INTO logged VALUES (3);
	TRUNCATE logged;
	ROLLBACK;

	SELECT pg_replication_origin_session_setup('elsewhere');
	BEGIN;
	TRUNCATE parted;
	\copy part FROM PROGRAM 'seq 1000' WITH (FREEZE)
	TRUNCATE parted;
	INSERT INTO parted VALUES (3);
	SAVEPOINT s;
	TRUNCATE parted;
	TRUNCATE parted;
	ROLLBACK TO s;
	COMMIT;
	SELECT pg_replication_origin_session_reset();

	TRUNCATE private;
	DROP TABLE private;
};

# The counts depend on which transactions are reported together, so report each alone.
$workload =~ s/\b(COMMIT|ROLLBACK);/$1; SELECT pg_stat_force_next_flush();/g;

# The records between two positions, without the times and positions in them.
sub records
{
	my ($node, $start, $end) = @_;
	my ($dump) = run_command(
		[ 'pg_waldump', '-p', $node->data_dir . '/pg_wal', '-s', $start, '-e', $end ]);

	$dump =~ s/^.*RUNNING_XACTS.*\n?//gm;
	$dump =~ s/lsn: \S+ prev \S+//g;
	$dump =~ s/\d{4}-\d\d-\d\d [\d:.]+ \S+?\b//g;
	return $dump;
}

# Both servers must hand out the same OIDs, so CREATE EXTENSION waits until the end.
my (%node, %seen, @standbys);
for my $name (qw(ours stock))
{
	my $node = $node{$name} = new_node(
		$name,
		stock => $name eq 'stock',
		start => 0,
		conf  => "wal_level = logical\nautovacuum = off\nwal_keep_size = 1GB");

	$node->start;
	sql(
		$node, q{
		SELECT pg_replication_origin_create('elsewhere');
		SELECT pg_create_logical_replication_slot('slot', 'test_decoding');});
	@standbys = (new_standby($node, 'standby'), new_standby($node, 'plain', stock => 1))
	  if $name eq 'ours';

	my $start = sql($node, 'CHECKPOINT; SELECT pg_current_wal_insert_lsn()');
	unlike(transcript($node, $workload), qr/ERROR|WARNING/, "the workload runs on $name");
	wait_until_alone($node);
	my $end = sql($node, 'SELECT pg_switch_wal()');

	$seen{$name} = {
		WAL      => records($node, $start, $end),
		decoding => sql(
			$node, q{SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL)}),
		'decoding of local changes' => sql(
			$node,
			q{SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL, 'only-local', '1')}),
		statistics => sql(
			$node, q{
			SELECT c.relname, relpages, reltuples, relallvisible, pg_relation_size(c.oid),
				   seq_scan, n_tup_ins, n_tup_del, n_live_tup, n_dead_tup, n_mod_since_analyze,
				   n_ins_since_vacuum
			FROM pg_class c LEFT JOIN pg_stat_all_tables ON relid = c.oid
			WHERE c.oid >= 16384 ORDER BY c.oid}),
	};
}

same_lines($seen{ours}{$_}, $seen{stock}{$_}, "same $_") for sort keys %{ $seen{ours} };
like($seen{ours}{WAL}, qr/TRUNCATE \S+ to 0 blocks/, 'the WAL has truncated files');
like(
	$seen{ours}{decoding},
	qr/^table public.parted, public.part, public.logged: TRUNCATE: cascade$/m,
	'the statement is decoded, without its unlogged table');

my $ours = $node{ours};
sql($ours, 'CREATE EXTENSION pg_fastdrop');
is_deeply([ @{ path_stats($ours, 'truncate') }{qw(relations by_lookup fallbacks)} ],
	[ 26, 26, 0 ], 'every in-place truncation was ours');
is(amcheck_all($ours), '', 'the primary is sound');

for my $standby (@standbys)
{
	$ours->wait_for_catchup($standby);
	is( sql(
			$standby, q{TABLE logged; TABLE parted; SELECT pg_relation_size('part', 'vm')}),
		"1|kept\n3\n0",
		$standby->name . ' has the rows');
	is(amcheck_all($standby), '', $standby->name . ' is sound');
}

stop_and_check_log($_) for @standbys, values %node;

done_testing();
