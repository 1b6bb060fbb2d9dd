# Helpers for the tests of deferred drops, which stop the worker in mid-shift.
#
# A backend that is not admitted within half a second drops in place, and on a
# busy machine that can happen to any drop.  But a worker that is paused in a
# shift admits at once, so the tests pause it first and drop afterwards.

package FastDrop::Worker;

use strict;
use warnings;

use Exporter qw(import);
use Time::HiRes qw(usleep);

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  hold_worker advance_worker release_worker worker_pid pending_count
  start_held_checkpoint checkpoints_since
);
## use critic

my %paused_at;

sub pending_count
{
	my ($node) = @_;

	return sql($node, 'SELECT count(*) FROM fastdrop.pending');
}

sub worker_pid
{
	my ($node) = @_;

	return sql($node, 'SELECT worker_pid FROM fastdrop.status()');
}

# hold_worker(NODE) pauses the worker at the start of a shift, resets the
# counters and returns its PID.  The queue then has one entry, an empty table.
sub hold_worker
{
	my ($node) = @_;
	my $queued = 0;

	sql($node, 'SELECT fastdrop.drain()');
	await_sql($node, q{NOT EXISTS (SELECT FROM pg_stat_activity
		WHERE backend_type = 'pg_fastdrop worker' AND state = 'active')});
	arm_probe($node, $paused_at{ $node->name } = 'deferred-holding');
	for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
	{
		$queued = sql(
			$node, q{
			SET fastdrop.defer_threshold = 0;
			CREATE TABLE opener ();
			DROP TABLE opener;
			SELECT fastdrop.reset_stats() \gset
			SELECT count(*) FROM fastdrop.pending});
		last if $queued;
		usleep(100_000);
	}
	return wait_for_probe($node, 'deferred-holding');
}

# advance_worker(NODE, MOMENT) lets it go on as far as another probe.
sub advance_worker
{
	my ($node, $moment) = @_;

	arm_probe($node, $moment);
	disarm_probe($node, $paused_at{ $node->name });
	$paused_at{ $node->name } = $moment;
	return wait_for_probe($node, $moment);
}

# release_worker(NODE) lets it go on, and waits for the queue to empty.
sub release_worker
{
	my ($node) = @_;

	disarm_probe($node, $paused_at{ $node->name });
	sql($node, 'SELECT fastdrop.drain()');
	return;
}

sub checkpoints_since
{
	my ($node, $offset) = @_;
	my @completed =
	  PostgreSQL::Test::Utils::slurp_file($node->logfile, $offset) =~ /checkpoint complete/g;

	return scalar @completed;
}

# start_held_checkpoint(NODE, START) calls START, which is to set off a
# checkpoint without waiting, and tests that the checkpoint stops short of
# completing.  It returns what START returned.
sub start_held_checkpoint
{
	my ($node, $start) = @_;
	my $offset = log_size($node);
	my $result = $start->();

	$node->wait_for_log(qr/checkpoint starting/, $offset);

	# Before 17 the wait has no name, so ask what the checkpointer asks.
	await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'CheckpointDelayComplete')})
	  if $node->pg_version >= 17;
	my $holders = sql(
		$node, q{
		CREATE OR REPLACE FUNCTION checkpoint_holders() RETURNS int
		AS 'fastdrop_test', 'fastdrop_test_checkpoint_holders' LANGUAGE C;
		SELECT checkpoint_holders()});

	Test::More::is("$holders holding, " . checkpoints_since($node, $offset) . ' completed',
		'1 holding, 0 completed', 'the checkpoint waits for the worker');
	return $result;
}

1;
