# A discard that cannot get its memory leaves the work to the server.  After a
# commit an error would be a PANIC.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(allow_slow_worker arm_probe disarm_probe);
use Test::More;

my $node = new_drop_node('starved', 'temp_buffers = 256MB');
my $rows = 't AS SELECT generate_series(1, 1000) AS n';

allow_slow_worker($node);
for (
	[ 'drop', 'a commit',   "CREATE TABLE $rows; DROP TABLE t" ],
	[ 'drop', 'an abort',   "BEGIN; CREATE TABLE $rows; ROLLBACK" ],
	[ 'temp', 'local pages', "CREATE TEMP TABLE $rows; DROP TABLE t" ],
	[
		'deferred', 'the worker',
		"SET fastdrop.defer_threshold = 0; CREATE TABLE $rows; DROP TABLE t; SELECT fastdrop.drain()"
	],
	[ 'truncate', 'TRUNCATE in place', "BEGIN; CREATE TABLE $rows; TRUNCATE t; COMMIT" ])
{
	my ($path, $name, $statements) = @{$_};
	my $moment = $path eq 'truncate' ? 'truncate-before-wal' : 'drop-before-discard';

	reset_stats($node);
	arm_probe($node, $moment, 'starve');
	is(run_sql($node, split /;/, $statements), '', "no memory for $name: no error");
	disarm_probe($node, $moment);
	is(path_stats($node, $path)->{last_fallback_reason}, 'out of memory', '... but a fallback');
	is(stale_buffers($node), 0, '... and leaves no buffer');
	is(join(' ', orphan_files($node)), '', '... and no file');
}
is(sql($node, 'INSERT INTO t VALUES (7); TABLE t'), 7, 'no truncated row comes back');

stop_and_check_log($node);
done_testing();
