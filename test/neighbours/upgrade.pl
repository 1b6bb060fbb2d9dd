# pg_upgrade works with the library preloaded, and deferral on, in both clusters.
# FASTDROP_TARGET_BIN is the folder of the new server's programs.

use strict;
use warnings;

use FastDrop;
use FastDrop::Neighbours qw(workload_sql paths_that_ran check_health);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $conf = "autovacuum = off\nfastdrop.defer_threshold = 0";
my $contents = q{
	SELECT count(*), sum(n), md5(string_agg(pad, '')) FROM kept;
	SELECT count(*), sum(n) FROM reloaded;
	SELECT lo_get(4242)};

sub work
{
	my ($node, $name) = @_;

	reset_stats($node);
	sql($node, workload_sql() . 'SELECT fastdrop.drain()');

	# A drop that the worker is slow to take stays with path "drop".  The tables
	# are empty only the first time.
	like(paths_that_ran($node), qr/^deferred (?:drop )?(?:empty )?temp trim truncate$/,
		"$name: our paths ran");
	return;
}

# Version 18 turns checksums on by default, and the two clusters must agree.
my @init = (extra => ['--data-checksums']);
my $old = new_node('old', conf => $conf, init => \@init);
my $old_bin = $old->config_data('--bindir');

work($old, 'old cluster');
sql($old, q{SELECT lo_from_bytea(4242, 'a large object')});
my $expected = sql($old, $contents);
my $old_version = sql($old, 'SHOW server_version');

# This drop may still be queued at shutdown.
sql($old, 'CREATE TABLE last AS SELECT generate_series(1, 100000); DROP TABLE last');
$old->stop;

local $ENV{PATH} = "$ENV{FASTDROP_TARGET_BIN}:$ENV{PATH}";
my $new = new_node('new', conf => $conf, init => \@init, start => 0);

# pg_upgrade writes its scripts in the current directory.
chdir $new->basedir or die "could not enter the new cluster's folder: $!\n";
command_ok(
	[
		'pg_upgrade', '--no-sync', '--socketdir', $new->host,
		'--old-bindir', $old_bin, '--old-datadir', $old->data_dir, '--old-port', $old->port,
		'--new-datadir', $new->data_dir, '--new-port', $new->port
	],
	'pg_upgrade');
chdir dirname($PostgreSQL::Test::Utils::tmp_check) or die "could not go back: $!\n";

$new->start;
diag "upgraded $old_version to " . sql($new, 'SHOW server_version');
is(sql($new, $contents), $expected, 'the data came across');
work($new, 'new cluster');
is(sql($new, $contents), $expected, 'the same work leaves the same rows');
check_health($new, 'new cluster');

done_testing();
