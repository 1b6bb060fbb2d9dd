# A drop that the worker cannot take is visible while it waits and is then done
# in place.  Work that no path covers goes on as before.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe);
use FastDrop::Worker;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_drop_node('limits', 'max_locks_per_transaction = 256');

# This launches the worker.
hold_worker($node);
release_worker($node);

# The wait is short, so keep dropping until it has been seen.
arm_probe($node, 'deferred-before-hold');
my $event = $node->pg_version >= 17 ? 'FastdropHandover' : 'Extension';
my $job = start_sql($node, 'SET fastdrop.defer_threshold = 0',
	('CREATE SEQUENCE s', 'DROP SEQUENCE s') x 200, 'SELECT 1');
my $waiting = "FROM pg_stat_activity WHERE wait_event = '$event' AND query LIKE '%DROP SEQUENCE s'";
await_sql($node, "count(*) = 1 $waiting");
await_sql($node, q{fallbacks > 0 FROM fastdrop.stats WHERE path = 'deferred'});
is(path_stats($node, 'deferred')->{last_fallback_reason},
	'the worker did not answer in time',
	'a drop that was seen waiting is done in place');
disarm_probe($node, 'deferred-before-hold');
is(finish_sql($job), 1, '... and the session notices nothing');
sql($node, 'SELECT fastdrop.drain()');

reset_stats($node);
sql(
	$node, q{
	SET fastdrop.defer_threshold = 0;
	DO $$ BEGIN FOR i IN 0..4096 LOOP
		EXECUTE format('CREATE SEQUENCE s%1$s; DROP SEQUENCE s%1$s', i);
	END LOOP; END $$});
is(path_stats($node, 'drop')->{relations}, 4097, 'a drop larger than the queue is done in place');
like(
	path_stats($node, 'deferred')->{last_fallback_reason},
	qr/more relations than the queue holds/, '... and counted');

# The server flushes an unlogged sequence's init fork through a pass of its own.
is( sql(
		$node, q{
		CREATE UNLOGGED TABLE u (n serial);
		INSERT INTO u DEFAULT VALUES;
		SET fastdrop.defer_threshold = 0;
		TRUNCATE u RESTART IDENTITY;
		INSERT INTO u DEFAULT VALUES RETURNING n}),
	1,
	'an unlogged sequence restarts while its old file is queued');

# A shift is a transaction, so a timeout would end the worker after each long one.
if ($node->pg_version >= 17)
{
	sql($node, 'ALTER DATABASE postgres SET transaction_timeout = 0');
	sql($node, q{ALTER SYSTEM SET transaction_timeout = '2s'});
	$node->restart;
	my $pid = hold_worker($node);
	await_sql($node, "now() - xact_start > '2.2s' FROM pg_stat_activity WHERE pid = $pid");
	release_worker($node);
	is(hold_worker($node), $pid, 'transaction_timeout does not apply to the worker');
	release_worker($node);
}

is(join(' ', orphan_files($node)), '', 'no file is left');

stop_and_check_log($node);
done_testing();
