# A standby replays drops by lookups, and either server can do without the
# extension.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use Test::More;

my $primary = new_drop_node('primary');
sql($primary, 'CREATE EXTENSION pg_buffercache; CREATE EXTENSION amcheck');
my $standby = new_standby($primary, 'standby');
my $stock = new_standby($primary, 'stock', stock => 1);

# An abort record is not flushed, so follow it with a commit that is.
sub replay
{
	my ($text) = @_;

	sql($primary, "$text; SELECT pg_logical_emit_message(true, 'flush', '')");
	$primary->wait_for_catchup($_, 'replay', $primary->lsn('flush')) for $standby, $stock;
	return;
}

sub replays_as
{
	my ($text, $counts, $name) = @_;

	replay($text);
	return is(take_counts($standby), $counts, $name);
}

sub restart_standby
{
	replay('CHECKPOINT');
	sql($standby, 'CHECKPOINT');
	$standby->restart;
	return;
}

my $one    = 'replay: relations=1 by_lookup=1';
my $create = 'CREATE TABLE t AS SELECT generate_series(1, 1000) AS n';

replay("$create; CREATE TABLE kept (n int PRIMARY KEY); INSERT INTO kept TABLE t; VACUUM t");
my $file = file_of($primary, 't');
my $cached = sql($standby,
	q{SELECT count(*) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('t')});
replay('DROP TABLE t');
is(path_stats($standby, 'replay')->{buffers_discarded}, $cached, 'every fork is discarded');
is(take_counts($standby), $one, 'commit');
is(on_disk($_, $file), '', 'the files are gone from ' . $_->name) for $standby, $stock;

replays_as("BEGIN; $create; ROLLBACK", $one, 'abort');
replays_as("BEGIN; SAVEPOINT s; $create; ROLLBACK TO s; COMMIT", $one, 'subtransaction abort');
replays_as(
	'CREATE TABLE t (id int PRIMARY KEY, body text); DROP TABLE t',
	'replay: relations=4 by_lookup=1',
	'relations that were never written');
replays_as('CREATE UNLOGGED TABLE t AS SELECT 1 AS n; DROP TABLE t',
	$one, 'an unlogged table, which has no main fork there');
replays_as(
	'CREATE TABLE t (n int, pad char(500)) WITH (fillfactor = 10);'
	  . q{INSERT INTO t SELECT generate_series(1, 2100), ''; DROP TABLE t},
	'replay: relations=1 by_pass=1',
	'a table too large for lookups');

# On the primary the server finishes prepared transactions by itself.
replay($create);
reset_stats($primary);
replays_as(q{BEGIN; DROP TABLE t; PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'},
	'', 'a prepared drop that is rolled back');
is(sql($_, 'SELECT count(*) FROM t'), 1000, '... keeps its rows') for $primary, $standby;
replays_as(q{BEGIN; DROP TABLE t; PREPARE TRANSACTION 'p'}, '',   'PREPARE');
replays_as(q{COMMIT PREPARED 'p'},                          $one, 'COMMIT PREPARED');
replays_as("BEGIN; $create; PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'",
	$one, 'ROLLBACK PREPARED');
is(take_counts($primary), '', 'the primary left those to the server');

replay("$create; CHECKPOINT");
replays_as('DROP TABLE t', $one, 'a table untouched since the last checkpoint');

make_table($primary, 't');
my %cut = map { $_ => make_table($primary, $_, rows => 5000) } qw(near far);
restart_standby();
sql($standby, 'SELECT count(*) FROM t');
replays_as('DROP TABLE t', $one, 'a table that only queries have touched since start-up');

sql($standby, q{SELECT FROM near WHERE ctid = '(1,1)'; SELECT FROM far WHERE ctid = '(15,1)'});
truncate $standby->data_dir . "/$_", 0 or die "could not truncate $_: $!" for values %cut;
replays_as(
	'DROP TABLE near',
	'replay: fallbacks=1 (a page is cached past the end of its file)',
	'a file that was shortened behind the server');

# Only lookups could miss this page, so here is proof that the server used them.
replays_as(
	'DROP TABLE far',
	'replay: relations=1 by_lookup=1 fallbacks=1 (verification found pages left behind)',
	'verification finds a page far past the end');

sql($standby, q{ALTER SYSTEM SET fastdrop.disabled_paths = 'replay'});
restart_standby();
replays_as("$create; DROP TABLE t", '', 'the path can be switched off');
sql($standby, 'ALTER SYSTEM RESET ALL');
restart_standby();

$primary->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$primary->restart;
replays_as("$create; DROP TABLE t", $one, 'behind a stock primary');

for my $node ($standby, $stock)
{
	is(stale_buffers($node), 0, $node->name . ' has no stale buffer');
	is(join(' ', orphan_files($node)), '', '... and no orphan');
	is(sql($node, 'SELECT count(*) FROM kept'), 1000, '... and has the other rows');
}

$standby->promote;
sql($standby, 'DROP TABLE kept');
is(take_counts($standby), 'drop: relations=2 by_lookup=1', 'after promotion');
is(amcheck_all($standby), '', 'nothing is corrupt');

stop_and_check_log($standby, qr/left behind block 15 in fork 0/);
stop_and_check_log($_) for $stock, $primary;
done_testing();
