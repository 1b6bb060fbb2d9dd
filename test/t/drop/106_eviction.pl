# Drops of pages that other sessions evict, before or during the drop.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Worker;
use Test::More;

# With fsync on, a request that outlives its file is a PANIC.
my $node = new_drop_node('eviction', "shared_buffers = 4MB\nbgwriter_lru_maxpages = 0\nfsync = on");

# A row fills a page, so this dirties several times as many pages as the pool holds.
my $flood = 'INSERT INTO kept SELECT generate_series(1, 3000)';

sql(
	$node, q{
	CREATE TABLE kept (n int, pad char(5000) DEFAULT '');
	ALTER TABLE kept ALTER pad SET STORAGE PLAIN});
declare_interference($node);

# No lock is held between finding a buffer and emptying it.
my $file = make_table($node, 't');
reset_stats($node);
arm_probe($node, $_) for qw(buffer-held discard-buffer-busy);
my $holder = start_sql($node, q{SELECT hold_buffer('t', false)});
wait_for_probe($node, 'buffer-held');
my $drop = start_sql($node, 'DROP TABLE t');
wait_for_probe($node, 'discard-buffer-busy');
disarm_probe($node, 'buffer-held');
finish_sql($holder);
sql($node, $flood);
is(stale_buffers($node), 0, 'a buffer that a drop has found gets another page');
disarm_probe($node, 'discard-buffer-busy');
is(finish_sql($drop), '', '... then the drop ends');
like(take_counts($node), qr/\Adrop: relations=1 by_\w+=1\z/, '... without the server');
is(sql($node, 'SELECT count(*) FROM kept'), 3000, '... and leaves that page alone');

# Evicting a page opens its file, and only a storage invalidation closes it in mid-transaction.
my $evictor = $node->background_psql('postgres');
my $pid     = $evictor->query_safe('SELECT pg_backend_pid()');
my $open    = sub {
	return scalar grep { (readlink() // '') =~ m{/\Q$file\E(?: |\z)} } glob "/proc/$pid/fd/*";
};
$file = make_table($node, 't');
$evictor->query_safe("BEGIN; $flood");
is($open->(), 1, "a session that evicts a table's pages has its file open");
sql($node, 'DROP TABLE t');
$evictor->query_safe('LOCK kept IN SHARE MODE');
is($open->(), 0, '... and closes it after the drop');
$evictor->quit;

# A checkpoint passes over an unlogged table's pages.  Evicting them after that
# asks the next checkpoint to sync a file that this one is about to unlink.
$file = make_table($node, 't', kind => 'UNLOGGED');
hold_worker($node);
sql($node, 'SET fastdrop.defer_threshold = 0; DROP TABLE t');
my $checkpoint = start_held_checkpoint($node, sub { start_sql($node, 'CHECKPOINT') });
sql($node, $flood);
is(stale_buffers($node), 0, "a queued table's pages are evicted");
release_worker($node);
is(finish_sql($checkpoint),       '', '... then the checkpoint completes');
is(on_disk($node, $file), '', '... and removes the file');
is(run_sql($node, 'CHECKPOINT'), '', '... which the next one does not miss');

stop_and_check_log($node);
done_testing();
