# The workers run the library that was preloaded, wherever that is, and a drop
# that has no worker says why.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(allow_slow_worker);
use File::Copy qw(copy);
use File::Path qw(make_path);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_drop_node('loading');
my $installed = sql($node, q{SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'});

allow_slow_worker($node);

# Preload a copy.  The installed library stays where the server looks by default,
# so the functions that the test needs are declared anew.
sub preload_from
{
	my ($folder, $threshold) = @_;
	my $path = $node->data_dir . "/$folder";

	$node->stop;
	make_path($path);
	copy("$installed/pg_fastdrop.so", $path) or die "could not copy the library: $!\n";
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = './$folder/pg_fastdrop, fastdrop_test'\n"
		  . "fastdrop.defer_threshold = $threshold");
	$node->start;
	sql($node, qq{UPDATE pg_proc SET probin = './$folder/pg_fastdrop' WHERE probin LIKE '%pg_fastdrop'});
	await_sql($node, 'worker_pid IS NOT NULL FROM fastdrop.status()') if $threshold >= 0;
	return;
}

sub counts_of_a_drop
{
	make_table($node, 't');
	sql($node, 'SET fastdrop.defer_threshold = 0; DROP TABLE t; SELECT fastdrop.drain()');
	return take_counts($node);
}

my $deferred = 'deferred: relations=1 by_lookup=1';
my $in_place = 'drop: relations=1 by_lookup=1; deferred: fallbacks=1';

preload_from('copy', -1);
is(counts_of_a_drop(), $deferred, 'preloaded by path: a drop launches the worker');
preload_from('copy', 0);
is(counts_of_a_drop(), $deferred, '... and so does start-up');

preload_from('x' x 100, -1);
is( counts_of_a_drop(),
	$node->pg_version >= 17
	? $deferred
	: "$in_place (the library's path is too long for a background worker)",
	'a long path is never cut short');

# From 18 on, the server looks for a worker's "$libdir/name" along the search path.
sql($node, qq{UPDATE pg_proc SET probin = '$installed/pg_fastdrop' WHERE probin LIKE '%pg_fastdrop'});
$node->append_conf('postgresql.conf',
	    q{shared_preload_libraries = '$libdir/pg_fastdrop, $libdir/fastdrop_test'} . "\n"
	  . q{dynamic_library_path = '} . $node->data_dir . q{/copy:$libdir'});
$node->restart;
is(counts_of_a_drop(), $deferred, 'another copy comes first on the search path');

$node->append_conf('postgresql.conf',
	"shared_preload_libraries = './copy/pg_fastdrop'\n"
	  . "fastdrop.defer_threshold = 0\nmax_worker_processes = 0");
sql($node, q{UPDATE pg_proc SET probin = './copy/pg_fastdrop' WHERE probin LIKE '%pg_fastdrop'});
$node->restart;
is(counts_of_a_drop(), "$in_place (no background worker slot is free)", 'no slot at start-up');

unlike(slurp_file($node->logfile), qr/terminated by signal|not preloaded/, 'no worker failed');
stop_and_check_log($node);
done_testing();
