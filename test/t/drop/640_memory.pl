# A connection's memory does not grow with the number of tables that it drops.
# FASTDROP_TEST_DROPS sets that number.

use strict;
use warnings;

use FastDrop;
use POSIX qw(ceil);
use Test::More;

my $node = new_node(
	'main',
	conf => q{
		autovacuum = off
		log_statement = none
		temp_buffers = 128MB
	});

# Each drops one table.
my $create = 'CREATE TABLE t (n int); INSERT INTO t VALUES (1);';
my $create_temp = $create =~ s/TABLE/TEMP TABLE/r;
my @kinds = (
	"$create DROP TABLE t;",
	"$create_temp DROP TABLE t;",
	"BEGIN; $create ROLLBACK;",
	"BEGIN; SAVEPOINT s; $create ROLLBACK TO s; COMMIT;",
	"$create TRUNCATE t; DROP TABLE t;",
	"$create_temp TRUNCATE t; DROP TABLE t;",
	"BEGIN; $create TRUNCATE t; DROP TABLE t; COMMIT;",
	'CREATE TEMP TABLE t (n int) ON COMMIT DELETE ROWS; INSERT INTO t VALUES (1); DROP TABLE t;',
	"CREATE TABLE t (n int); BEGIN; INSERT INTO t VALUES (1); ROLLBACK; VACUUM t; DROP TABLE t;",
	"$create SET fastdrop.defer_threshold = 0; DROP TABLE t; RESET fastdrop.defer_threshold;");

my $ROUNDS_A_BATCH = 20;
my $batches = ceil(($ENV{FASTDROP_TEST_DROPS} // 1000) / @kinds / $ROUNDS_A_BATCH);
my $rounds = $batches * $ROUNDS_A_BATCH;

# Local buffers are allocated as they are first used, up to temp_buffers.
my $batch = "@kinds\n" x $ROUNDS_A_BATCH . q{
	VACUUM pg_class, pg_attribute, pg_type, pg_depend;
	SELECT sum(used_bytes) FROM pg_backend_memory_contexts
	WHERE name NOT IN ('LocalBufferContext', 'Local Buffer Lookup Table');};

# The first two batches fill the caches.
my (undef, @used) = split /\n/, sql($node, $batch x (2 + $batches));
my @steps = sort { $a <=> $b } map { $used[$_] - $used[ $_ - 1 ] } 1 .. $#used;

note "bytes in use after each batch: @used";
diag sprintf '%d bytes in use before %d drops, and %d after', $used[0], $rounds * @kinds, $used[-1]
  if $ENV{FASTDROP_TEST_DROPS};

# The server's caches come and go by a little.  A leak in any one kind would add
# at least 16 bytes a round, in every batch.
cmp_ok($steps[ $#steps / 2 ], '<', 16 * $ROUNDS_A_BATCH, 'the median batch leaks nothing');
cmp_ok($used[-1] - $used[0], '<', 128 * 1024, 'memory is flat');
cmp_ok(path_stats($node, $_)->{relations}, '>', 0, "path $_ ran")
  for qw(drop truncate temp trim deferred);

done_testing();
