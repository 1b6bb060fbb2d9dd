# Runs one psql script on a stock server and on one with the extension, so that
# a test can compare what a fault does to each.
#
# An outcome is the script's output, the complaints in the server's log, and the
# state left behind.  Numbers in messages are masked, since files differ in them.
#
# A script runs in the data directory, goes on after an error, and can use:
#
#   :ours        whether this server has the extension
#   :trim        gives back the empty tail of table t
#   :defer       defers this session's drops
#   :drain       waits for deferred drops
#   :columns     the definition of a table that takes a page for each row
#   fill(N)      inserts N rows into table t

package FastDrop::Twins;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;
use FastDrop::Probe qw(allow_slow_worker);
use IPC::Run;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(new_twins start_script finish_script run_script complaints path_ran);

# new_twins(CONF, OUR_CONF) returns the stock node and ours.  Both are optional.
sub new_twins
{
	my ($conf, $our_conf) = @_;

	$conf //= '';
	$our_conf //= '';
	$conf = qq{
		autovacuum = off
		restart_after_crash = on
		shared_buffers = 256MB
		temp_buffers = 256MB
		$conf};
	my @twins = (
		new_node('stock', stock => 1, conf => $conf),
		new_node('ours', test_module => 1, conf => "$conf\n$our_conf"));

	sql(
		$_, q{
		CREATE EXTENSION pg_buffercache;
		CREATE PROCEDURE fill(n int) LANGUAGE plpgsql AS
			'BEGIN INSERT INTO t SELECT generate_series(1, n); END'}) for @twins;
	allow_slow_worker($twins[1]);
	return @twins;
}

# complaints(NODE, OFFSET) lists the warnings and worse that were logged since.
sub complaints
{
	my ($node, $offset) = @_;
	my $log = slurp_file($node->logfile, $offset);

	return map { s/(?:t\d+_)?\d+/N/gr }
	  $log =~ /\b((?:WARNING|ERROR|FATAL|PANIC):  .*|TRAP: .*|terminated by signal.*)/g;
}

# start_script(NODE, SCRIPT) returns a handle for finish_script() without waiting.
sub start_script
{
	my ($node, $script) = @_;
	my $ours = $node->name eq 'ours';
	my $run = { node => $node, offset => -s $node->logfile, output => '' };
	my %variables = (
		ours => $ours ? 'true' : 'false',
		trim => $ours ? q{CALL fastdrop.trim('t')} : 'VACUUM t',
		defer => 'SET fastdrop.defer_threshold = 0',
		drain => $ours ? 'DO $$ BEGIN PERFORM fastdrop.drain(); END $$' : '',
		columns => q{(n int PRIMARY KEY, pad char(450) DEFAULT '') WITH (fillfactor = 10)});
	my $file = $node->basedir . '/script.sql';

	reset_stats($node) if $ours;
	unlink $file;
	append_to_file($file, $script);
	$run->{process} = IPC::Run::start(
		[
			'psql', '-XAtq', '-d', $node->connstr('postgres'), '-f', $file,
			map { "--set=$_=$variables{$_}" } keys %variables
		],
		'<', '/dev/null', '>', \$run->{output}, '2>', '/dev/null',
		init => sub { chdir $node->data_dir or die "could not enter the data directory: $!\n" });
	return $run;
}

# Returns the outcome as text.  By then the script must have dropped its tables.
sub finish_script
{
	my ($run) = @_;
	my $node = $run->{node};

	$run->{process}->finish;
	my @complaints = complaints($node, $run->{offset});

	# A server that has crashed may not come back.
	return join "\n", @complaints if grep { /^PANIC/ } @complaints;
	return join "\n", $run->{output} . 'stale buffers: ' . stale_buffers($node),
	  'orphan files: ' . orphan_files($node), complaints($node, $run->{offset});
}

sub run_script
{
	my ($node, $script) = @_;
	return finish_script(start_script($node, $script));
}

# path_ran(NODE, PATH) tells whether the last script had the path handle a relation.
sub path_ran
{
	my ($node, $path) = @_;
	return path_stats($node, $path)->{relations} > 0;
}

1;
