# Where the extension is not preloaded, is switched off or cannot vouch for the
# server, it says so and drops are the server's own.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_drop_node('controls', '', stock => 1, test_module => 0);

sub restart_with
{
	my ($conf) = @_;
	my $offset = log_size($node);

	$node->append_conf('postgresql.conf', $conf);
	$node->restart;
	return $offset;
}

sub drop_a_table
{
	my $file = make_table($node, 't');

	sql($node, 'DROP TABLE t');
	return on_disk($node, $file);
}

sql($node, 'CREATE EXTENSION pg_fastdrop');
for my $call ('TABLE fastdrop.stats', 'TABLE fastdrop.pending',
	map { "SELECT fastdrop.$_()" } qw(status reset_stats drain))
{
	like(
		run_sql($node, $call),
		qr/must be loaded via "shared_preload_libraries"\nHINT: .*restart/,
		"not preloaded: $call says what to set");
}
my $file = make_table($node, 't');
sql($node, q{LOAD 'pg_fastdrop'; DROP TABLE t});
is(on_disk($node, $file), $EMPTIED, 'loading it late does no harm');

# The SQL functions load the copy in $libdir, which is not the one that holds the shared memory.
my ($libdir) = run_command([ 'pg_config', '--pkglibdir' ]);
my $copy = $node->basedir . '/renamed.so';
copy("$libdir/pg_fastdrop.so", $copy) or BAIL_OUT("could not write $copy: $!");
restart_with("shared_preload_libraries = '$copy'");
like(run_sql($node, 'TABLE fastdrop.stats'), qr/another copy of pg_fastdrop/, 'a second copy says so');
is(sql($node, 'SHOW fastdrop.inactive_paths'), 'deferred,database', '... and the first works under any name');

# Behind another library, and in a database that has not created the extension.
my $offset = restart_with(
	"shared_preload_libraries = 'fastdrop_test, pg_fastdrop'\nfastdrop.verify = on");
ok($node->log_contains(qr/HINT: +List pg_fastdrop first/, $offset), 'it asks to be first');
sql($node, 'CREATE TABLE t (); DROP TABLE t', 'template1');
is(take_counts($node), 'drop: relations=1 by_lookup=1', 'drops need only the preloading');

my $session = $node->background_psql('postgres');
for (['off', ''], ['on', 'drop: relations=1 by_lookup=1'])
{
	my ($value, $counts) = @{$_};

	sql($node, "ALTER SYSTEM SET fastdrop.enabled = $value; SELECT pg_reload_conf()");
	await_sql($node, "current_setting('fastdrop.enabled') = '$value'");
	$session->query_safe('CREATE TABLE t (); DROP TABLE t');
	is(take_counts($node), $counts, "a reload switches it $value in an open session");
}
$session->quit;

sub check_passive
{
	my ($reason, $since, $left) = @_;

	ok($node->log_contains(qr/pg_fastdrop is passive because .*$reason/, $since),
		"$reason: logged");
	like(sql($node, 'SELECT passive_reason FROM fastdrop.status()'), qr/$reason/, '... and shown');
	like(sql($node, 'SHOW fastdrop.passive_reason', 'template1'), qr/$reason/,
		'... also where the extension was not created');
	is(sql($node, 'SELECT count(*) FROM fastdrop.stats WHERE active'), 0, '... no path is active');
	is($left->(), 1, '... the server removes the files');
	is(take_counts($node), '', '... unaided');
	is(sql($node, 'SELECT worker_pid FROM fastdrop.status()'), '', '... with no worker');
	return;
}

$node->append_conf('postgresql.conf', 'fastdrop.defer_threshold = 0');
for (['old-release', 'later minor release'], ['other-locks', 'locks are not laid out'])
{
	my ($disguise, $reason) = @{$_};

	check_passive(
		$reason,
		restart_with("fastdrop_disguise.as = '$disguise'"),
		sub { drop_a_table() eq $EMPTIED });
}
crash_restart($node);
is(take_counts($node), '', 'replay is passive too');

# pg_upgrade reuses a file number at once, so not even an empty file may stay.
$file = make_table($node, 't');
$node->append_conf('postgresql.conf', "fastdrop_disguise.as = ''");
$node->stop;
$offset = log_size($node);
system_or_bail('pg_ctl', '-w', '-D', $node->data_dir, '-l', $node->logfile, '-o', '-b', 'start');
$node->_update_pid(1);    ## no critic (ProtectPrivateSubs)
check_passive('binary upgrade', $offset,
	sub { sql($node, 'DROP TABLE t'); on_disk($node, $file) eq '' });
$node->stop;

# A single-user server has no worker and no checkpointer.
my ($stdout, $stderr);
my $script = <<'SQL';
CREATE TABLE t AS SELECT 1 AS n
DROP TABLE t
SELECT concat_ws('/', path, relations, fallbacks) FROM fastdrop.stats
SQL
ok( IPC::Run::run(
		[ 'postgres', '--single', '-D', $node->data_dir, 'postgres' ],
		'<', \$script, '>', \$stdout, '2>', \$stderr),
	'single-user mode runs');
like($stdout, qr{"drop/1/0".*"deferred/0/1"}s, '... and drops in place');

$node->start;
is(scalar orphan_files($node), 0, 'no file is orphaned');
stop_and_check_log($node);
done_testing();
