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
  autovacuum_conf offer_to_autovacuum await_autovacuum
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

# Settings under which autovacuum comes soon, and only to the tables that it is offered.
sub autovacuum_conf
{
	return q{
		autovacuum = on
		autovacuum_naptime = 1
		autovacuum_vacuum_threshold = 1000000
		autovacuum_vacuum_insert_threshold = -1
		autovacuum_analyze_threshold = 1000000
	};
}

# offer_to_autovacuum(NODE, TABLE...) has each vacuumed once, and its TOAST table unless that is empty.
sub offer_to_autovacuum
{
	my ($node, @tables) = @_;

	sql($node, join '', map { qq{
		ALTER TABLE $_ RESET (autovacuum_enabled, toast.autovacuum_enabled);
		SELECT report_dead_rows('$_');
		SELECT report_dead_rows(toast_of('$_')) WHERE pages(toast_of('$_')) > 0;} } @tables);
	return;
}

# await_autovacuum(NODE, TABLE...) waits until those first vacuums have committed.
sub await_autovacuum
{
	my ($node, @tables) = @_;
	my $heaps = join ', ', map { "('$_'::regclass), (toast_of('$_'))" } @tables;

	await_sql($node, qq{
		bool_and(pg_stat_get_autovacuum_count(heap) > 0 OR (relkind = 't' AND pg_stat_get_tuples_inserted(heap) = 0))
		FROM (VALUES $heaps) v (heap) JOIN pg_class ON oid = heap});
	await_sql($node, qq{
		NOT EXISTS (SELECT FROM pg_locks WHERE relation IN (VALUES $heaps) AND mode = 'ShareUpdateExclusiveLock')});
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
