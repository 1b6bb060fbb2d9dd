# What the tests of trimming share: a quiet node with trim_fixtures.sql loaded,
# and walking a trim from probe to probe.

package FastDrop::Trim;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use Time::HiRes qw(usleep);

our @EXPORT_OK = qw(
  trim_node make_tail wait_for_waiter start_paused advance resume locked_at @MOMENTS
);

# The probes that a trim passes, in order.
our @MOMENTS = qw(
  trim-after-chunk trim-after-scan trim-before-lock trim-locked
  truncate-before-wal truncate-before-discard truncate-before-cut trim-after-step
);

my $fixtures = slurp_file(dirname(__FILE__) . '/../trim_fixtures.sql');

# Does a trim hold the exclusive lock at this moment?
sub locked_at
{
	my ($moment) = @_;

	return scalar $moment =~ /^(?:trim-locked|truncate-)/;
}

# Takes new_node's options.  No background process pins a page that VACUUM wants.
sub trim_node
{
	my ($name, %options) = @_;
	my $node = new_node(
		$name, %options,
		test_module => 1,
		conf => "autovacuum = off\nbgwriter_lru_maxpages = 0\ncheckpoint_timeout = 1h\n"
		  . "max_wal_size = 1GB\nwal_keep_size = 1GB\n"
		  . ($options{conf} // ''));

	sql($node, "$fixtures; CREATE EXTENSION amcheck");
	return $node;
}

# make_tail(NODE, TABLE, LIVE, EMPTY) replaces TABLE with one of so many pages of each kind.
sub make_tail
{
	my ($node, $table, $live, $empty) = @_;

	sql($node, qq{
		SET client_min_messages = warning;
		DROP TABLE IF EXISTS $table;
		CALL make('$table', $live, $empty);
		VACUUM (TRUNCATE false) $table});
	return;
}

sub wait_for_waiter
{
	my ($node, $table) = @_;

	await_sql($node,
		"EXISTS (SELECT FROM pg_locks WHERE relation = '$table'::regclass AND NOT granted)");
	return;
}

# start_paused(NODE, MOMENT, STATEMENT...) returns a job that has paused there.
sub start_paused
{
	my ($node, $moment, @statements) = @_;

	arm_probe($node, $moment);
	my $job = start_sql($node, @statements);
	$job->{pid} = wait_for_probe($node, $moment);
	$job->{moment} = $moment;
	return $job;
}

# advance(JOB, MOMENT...) lets a paused job run to each in turn.  Every pause
# outlasts a fastdrop.trim_lock_time of 1ms, so under that setting a step that
# paused with the lock ends after one slice.
sub advance
{
	my ($job, @moments) = @_;

	for my $moment (@moments)
	{
		usleep(2000);
		arm_probe($job->{node}, $moment);
		disarm_probe($job->{node}, $job->{moment});
		wait_for_probe($job->{node}, $moment);
		$job->{moment} = $moment;
	}
	return;
}

# Lets a paused job run to its end, and returns its output.
sub resume
{
	my ($job) = @_;

	disarm_probe($job->{node}, $job->{moment});
	return finish_sql($job);
}

1;
