# No pin keeps the worker, and with it every checkpoint, waiting.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Worker;
use Test::More;

# With fsync on, a write that follows the drop would be a PANIC.
my $node = new_drop_node('pins', "fastdrop.defer_threshold = 0\nfsync = on");

declare_interference($node);
sql($node, 'CREATE SEQUENCE s; CREATE EXTENSION pg_buffercache');

# ALTER SEQUENCE does not wait for a cursor's lock, so its commit meets the cursor's pin.
my $reader = $node->background_psql('postgres');
$reader->query_safe('BEGIN; DECLARE c CURSOR FOR TABLE s; FETCH c');
my $alter = start_sql($node, 'ALTER SEQUENCE s RESTART');
await_sql($node, q{fallbacks = 1 FROM fastdrop.stats WHERE path = 'drop'});
is( take_counts($node),
	'drop: fallbacks=1 (a buffer stayed pinned); '
	  . 'deferred: fallbacks=1 (another session is using a page of the drop)',
	'a sequence that a cursor reads is left to the server');
is(run_sql($node, 'CHECKPOINT'), '', '... and no checkpoint waits for the cursor');
$reader->query_safe('COMMIT');
is(finish_sql($alter), '', '... but only the statement');

# A cursor can also take its pin after the commit.
$reader->query_safe('BEGIN; DECLARE c CURSOR FOR TABLE s');
my $file = file_of($node, 's');
hold_worker($node);
sql($node, 'ALTER SEQUENCE s RESTART');
$reader->query_safe('FETCH c');
release_worker($node);
is(take_counts($node), 'deferred: relations=2 fallbacks=1 (a buffer stayed pinned)',
	'the worker gives up on a pin that came later');
is(join(' ', orphan_files($node)), '', '... and a checkpoint removes the file');
is(stale_buffers($node),           1,  '... while the page is still pinned');
$reader->query_safe('COMMIT');
$reader->quit;
await_sql($node,
	'NOT EXISTS (SELECT FROM pg_buffercache WHERE relfilenode = ' . ($file =~ s{.*/}{}r) . ')');
is(stale_buffers($node), 0, '... which goes once it is not');

# A dirty page, as a process that is about to write it out would pin it.
for ([ 'false', 'a pin on a dirty page' ], [ 'true', 'a write' ])
{
	my ($under_io, $what) = @{$_};

	$file = make_table($node, 't');
	arm_probe($node, 'buffer-held');
	my $holder = start_sql($node, "SELECT hold_buffer('t', $under_io)");
	wait_for_probe($node, 'buffer-held');

	# Without memory the worker goes straight to its last resort.
	hold_worker($node);
	arm_probe($node, 'drop-before-discard', 'starve');
	sql($node, 'DROP TABLE t');
	disarm_probe($node, 'deferred-holding');
	if ($under_io eq 'true')
	{
		await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE lower(wait_event) = 'bufferio')});
		like(on_disk($node, $file), qr/\Amain( |\z)/, "the file outlasts $what");
	}
	else
	{
		is(join(' ', orphan_files($node)), '', "a checkpoint gets past $what");
		is(sql($node, 'SELECT count(*) FROM pg_buffercache WHERE isdirty AND pinning_backends > 0'),
			0, '... which is clean now');
	}
	disarm_probe($node, 'buffer-held');
	is(finish_sql($holder) . run_sql($node, 'SELECT fastdrop.drain()'), '', '... and the drop ends');
	disarm_probe($node, 'drop-before-discard');
}

stop_and_check_log($node);
done_testing();
