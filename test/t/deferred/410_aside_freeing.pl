# A deferred drop's files are set aside and shrunk in steps, on a primary and on
# a standby.  Nobody waits for that, and no other file is touched.

use strict;
use warnings;

use FastDrop;
use FastDrop::Aside;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use Test::More;

my @nodes = my ($primary, $standby) = new_pair('fastdrop.free_rate = 1MB');
my $kept = make_table($primary, 'kept');

sub pending_bytes
{
	my ($node) = @_;

	return sql($node, 'SELECT sum(bytes) FROM fastdrop.pending');
}

my $file = big_table('big');
my $where = sql(
	$primary, q{
	SELECT oid, dattablespace, pg_relation_filenode('big') FROM pg_database
	WHERE datname = current_database()});

# An open descriptor keeps an unlinked file's space.
my (%held, %bytes);
for my $node (@nodes)
{
	my $main = $node->data_dir . "/$file";

	open $held{ $node->name }, '<', $main or die "could not open $main: $!\n";
	$bytes{ $node->name } = sum0 map { -s } glob qq{"$main*"};
	arm_probe($node, 'reclaim-before-step');
}
drop_aside('big');
is(take_counts($primary), 'deferred: relations=1 by_pass=1', 'the worker has done its part');
is(take_counts($standby), 'replay: relations=1 by_pass=1; deferred: relations=1', '... as has replay');

for my $node (@nodes)
{
	my $name = $node->name;
	my $bytes = $bytes{$name};

	wait_for_probe($node, 'reclaim-before-step');
	is(on_disk($node, $file), '', "$name: with the reclaimer stopped, a checkpoint leaves no file");
	is(stale_buffers($node),                 0,      '... and no page');
	is(sum0(map { -s } aside_files($node)), $bytes, '... and all the space is still taken');
	is(sql($node, 'SELECT datid, spcid, relfilenode, bytes, queued_at <= now() FROM fastdrop.pending'),
		"$where|$bytes|t", '... as the view shows');

	system_or_bail('pg_basebackup', '--no-sync', '--checkpoint=fast', '--wal-method=none',
		'-d', $node->connstr('postgres'), '-D', $node->backup_dir . '/skips');
	is(join(' ', glob $node->backup_dir . '/skips/base/pgsql_tmp/*'), '', '... but a backup has none of it');

	arm_probe($node, 'reclaim-before-cut');
	disarm_probe($node, 'reclaim-before-step');
	wait_for_probe($node, 'reclaim-before-cut');
	arm_probe($node, 'reclaim-before-step');
	disarm_probe($node, 'reclaim-before-cut');
	wait_for_probe($node, 'reclaim-before-step');
	is($bytes - pending_bytes($node), 32 * 1024, "$name: a step frees a 32nd of the rate");
	is(sql($node, 'SELECT in_progress FROM fastdrop.pending'), 't', '... and shows as progress');
}

# At this rate the large one takes half an hour.
make_table($primary, 'small');
drop_aside('small');
for my $node (@nodes)
{
	my $name = $node->name;

	is(sql($node, 'SELECT count(*) FROM fastdrop.pending'), 2, "$name: a small drop does not wait");
	disarm_probe($node, 'reclaim-before-step');
	await_sql($node, 'count(*) = 1 FROM fastdrop.pending');
	cmp_ok(pending_bytes($node), '>', 2**30, '... and is freed ahead of the large one');

	# Stop the reclaimer between its look at a file and its cut, and let others by.
	arm_probe($node, 'reclaim-before-cut');
	wait_for_probe($node, 'reclaim-before-cut');
	arm_probe($node, 'reclaim-before-cut', 'pass');
	sql($node, 'SELECT fastdrop.drain()');
	is(join(' ', aside_files($node)), '', "$name: drain() frees the rest without the reclaimer");
	is((stat $held{$name})[7],        0,  '... even a file that is held open');
	disarm_probe($node, 'reclaim-before-cut');
	close $held{$name} or die "could not close: $!\n";
}

big_table('big');
drop_aside('big');
for my $node (@nodes)
{
	set_rate($node, 0);
	await_freed($node);
	is(join(' ', aside_files($node)), '', $node->name . ': a new rate applies to what is waiting');
}

for my $node (@nodes)
{
	my $live = $node->data_dir . "/$kept";
	my $folder = $node->data_dir . '/base/pgsql_tmp';
	my $ours = "$folder/pgsql_tmp_fastdrop_1663_5_1_0_0_";
	my @foreign = ("$folder/pgsql_tmp1.0", "${ours}1.keep", "${ours}01", $ours =~ s/1663/1700/r . '1');
	my $size = -s $live;

	append_to_file($_, 'data') for @foreign;
	symlink $live, "${ours}2" or die "could not link: $!\n";
	link $live, "${ours}3" or die "could not link: $!\n";
	sql($node, 'SELECT fastdrop.drain()');
	is(sum0(map { -s } @foreign), 4 * @foreign, $node->name . ': names that are not ours are left');
	ok(!-e "${ours}3", '... a second name for a live file is removed');
	is(-s $live, $size, '... and the file is not shrunk through a link');
	unlink @foreign, "${ours}2";
}

# Replay goes by the standby's own threshold, and needs no commit.
arm_probe($standby, 'reclaim-before-step');
reset_stats($standby);
my $create = 'CREATE TABLE t AS TABLE kept';
replay("BEGIN; $create; ROLLBACK; $create; BEGIN; DROP TABLE t; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'");
is(sql($standby, 'SELECT count(*) FROM fastdrop.pending'), 2, 'replay defers aborts and prepared drops');
is(sql($standby, q{SELECT to_regclass('t')}), '', '... and applies the rest of the record');
disarm_probe($standby, 'reclaim-before-step');
for my $setting ('defer_threshold = 1024', 'disabled_paths = deferred')
{
	sql($standby, "ALTER SYSTEM RESET ALL; ALTER SYSTEM SET fastdrop.$setting");
	$standby->restart;
	replay('');
	reset_stats($standby);
	replay("$create; DROP TABLE t");
	is(take_counts($standby), 'replay: relations=1 by_lookup=1', "... but not with $setting");
}

for my $node (reverse @nodes)
{
	is(sql($node, 'SELECT count(*) FROM kept'), 1000, $node->name . ' has its other rows');
	stop_and_check_log($node);
}
done_testing();
