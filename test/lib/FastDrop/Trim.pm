# What the tests of trimming share: a quiet node with trim_fixtures.sql loaded,
# statements that run in the background, and walking a trim from probe to probe.

package FastDrop::Trim;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use File::Basename qw(dirname);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

our @EXPORT_OK = qw(
  trim_node sql make_tail start_sql finish_sql run_sql wait_for_waiter
  start_paused advance resume locked_at check_log @MOMENTS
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

sub sql
{
	my ($node, $text) = @_;

	return $node->safe_psql('postgres', $text);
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

# start_sql(NODE, STATEMENT...) runs them in one new session, going on after errors.
sub start_sql
{
	my ($node, @statements) = @_;
	my $job = { node => $node, output => '' };

	$job->{run} = IPC::Run::start(
		[ 'psql', '-XAtq', '-d', $node->connstr('postgres'), map { ('-c', $_) } @statements ],
		'<', \undef, '>&', \$job->{output},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return $job;
}

# Waits for the job, and returns its results and messages.
sub finish_sql
{
	my ($job) = @_;

	$job->{run}->finish;
	return $job->{output} =~ s/\n\z//r;
}

sub run_sql
{
	my ($node, @statements) = @_;

	return finish_sql(start_sql($node, @statements));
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

sub check_log
{
	my (@nodes) = @_;

	for my $node (@nodes)
	{
		my @lines = grep { /pg_fastdrop left behind|TRAP:|PANIC:|terminated by signal|leak|not closed/ }
		  split /\n/, slurp_file($node->logfile);

		is_deeply(\@lines, [], 'nothing alarming in the log of ' . $node->name);
	}
	return;
}

1;
