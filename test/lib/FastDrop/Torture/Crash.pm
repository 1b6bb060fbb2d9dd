# The crash that ends a round of tables.pl: which process or node it strikes, at
# which moment, and the recovery.

package FastDrop::Torture::Crash;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;
use FastDrop::Aside qw(aside_files);
use FastDrop::Probe qw(disarm_probe);
use FastDrop::Torture::Log qw(log_is_clean);
use FastDrop::Torture::Power qw(unfill_disk);
use FastDrop::Torture::Run qw(stock deferring file_system tally eventually await);
use FastDrop::Torture::Servers qw(cramped_disk halt boot pid_at);
use FastDrop::Torture::Workload qw(pick);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

our @EXPORT_OK = qw(crash);

my @TRIM_MOMENTS = qw(trim-locked truncate-before-wal truncate-before-discard truncate-before-cut
  trim-after-step);
my @ASIDE_MOMENTS = qw(aside-before-move aside-moved reclaim-before-cut reclaim-before-unlink);
my @MOMENTS = (
	qw(drop-before-discard drop-before-unlink truncate-before-index-build), @TRIM_MOMENTS,
	deferring()
	? (qw(deferred-before-hold deferred-holding deferred-admitted deferred-before-unlink
	  deferred-after-unlink aside-linked aside-before-swap), @ASIDE_MOMENTS)
	: ());
my @STANDBY_MOMENTS = deferring() ? (qw(replay-before-flush drop-before-discard), @ASIDE_MOMENTS) : ();

sub _pid_of
{
	my ($node, $type, $dice) = @_;
	my @pids = split /\n/, sql(
		$node, qq{
		SELECT pid FROM pg_stat_activity
		WHERE backend_type = '$type' AND (datname IS NULL OR application_name = 'torture')});

	return $pids[ $dice * @pids ];
}

sub _kill
{
	my ($pid, $label) = @_;

	kill 'KILL', $pid // die "there is no $label to kill\n";
	tally('killed', $label);
	return;
}

sub _logged
{
	my ($node, $offset, $pattern) = @_;

	return slurp_file($node->logfile, $offset) =~ $pattern;
}

# Tests that a restart has removed the files that were waiting before it.
sub _restart_removed
{
	my ($node, @files) = @_;

	tally('checked', 'files waiting to be freed at a restart', scalar @files) if deferring();
	is(join(' ', grep { -e } @files), '', $node->name . ': no file that was set aside outlives a restart')
	  or die "a file was left\n";
	return;
}

sub _reboot
{
	my ($node) = @_;
	my @waiting = aside_files($node);

	boot($node);
	_restart_removed($node, @waiting);
	return;
}

sub _strike_standby
{
	my ($standby, $plan) = @_;
	my ($victim, $moment) = @{$plan}{qw(standby_victim standby_moment)};
	my $held = $moment && pid_at($standby, $moment, 0.5);

	if (file_system())
	{
		halt($standby, $plan->{commit_journal});
		tally('power lost on the standby', $held ? "at $moment" : 'anywhere');
		return;
	}
	_kill($held || _pid_of($standby, $victim, 0), $held ? "standby at $moment" : "standby's $victim");
	await('the standby to exit', sub { !-e $standby->data_dir . '/postmaster.pid' });
	$standby->stop('immediate', fail_ok => 1);
	return;
}

sub _black_out_primary
{
	my ($primary, $plan, $held) = @_;

	sleep $plan->{delay};
	halt($primary, $plan->{commit_journal});
	tally('power lost on the primary', $held ? $plan->{label} : 'anywhere');

	# No server recovers without room.
	unfill_disk(cramped_disk());
	_reboot($primary);
	return;
}

# The postmaster lives on, and recovers by itself, unless every process is the victim.
sub _kill_in_primary
{
	my ($primary, $plan, $held) = @_;
	my $pid = $held || _pid_of($primary, $plan->{victim}, $plan->{dice});
	my $offset = log_size($primary);

	sleep $plan->{delay};
	my @waiting = aside_files($primary);
	if ($pid || $plan->{victim} ne 'every process')
	{
		_kill($pid, $held ? $plan->{label} : $plan->{victim});

		# An autovacuum that is held can be cancelled, and so be gone before the signal.
		if ($held && !eventually(sub { _logged($primary, $offset, qr/terminated by signal 9/) }, 10))
		{
			crash_restart($primary);
			tally('killed', 'too late, so every process');
		}
	}
	else
	{
		crash_restart($primary);
		tally('killed', $plan->{victim});
	}
	await('recovery', sub { _logged($primary, $offset, qr/ready to accept connections|is shut down\n\z/) });
	disarm_probe($primary, $plan->{moment}) if $plan->{moment};
	_restart_removed($primary, @waiting) if $plan->{tidies} eq 'on';
	return;
}

# The dice are all thrown first, so that timing cannot change a seed's choices.
sub _plan
{
	my ($for_autovacuum) = @_;
	my $moment = stock() ? undef : $for_autovacuum ? pick(@TRIM_MOMENTS) : rand() < 0.6 ? pick(@MOMENTS) : undef;

	return {
		moment => $moment,
		label => ($for_autovacuum ? 'autovacuum at ' : 'at ') . ($moment // ''),
		victim => pick(('client backend') x 3, 'checkpointer', 'background writer', 'walwriter',
			'every process', deferring() ? 'pg_fastdrop worker' : ()),
		standby_victim => rand() < (file_system() ? 0.5 : 0.3) ? pick('startup', 'checkpointer') : undef,
		standby_moment => deferring() && rand() < 0.7 ? pick(@STANDBY_MOMENTS) : undef,
		commit_journal => rand() < 0.5,
		tidies => pick(qw(on on off)),
		delay => rand(0.1),
		dice => rand(1)
	};
}

# crash(PRIMARY, STANDBY, FOR_AUTOVACUUM) returns, with both up again, the point where recovery began.
sub crash
{
	my ($primary, $standby, $for_autovacuum) = @_;
	my $plan = _plan($for_autovacuum);
	my $offset = log_size($primary);

	sql($primary, "ALTER SYSTEM SET remove_temp_files_after_crash = $plan->{tidies}; SELECT pg_reload_conf()");
	_strike_standby($standby, $plan) if $plan->{standby_victim};
	my $held = $plan->{moment} && pid_at($primary, $plan->{moment}, $for_autovacuum ? 3 : 0.5);

	file_system() ? _black_out_primary($primary, $plan, $held) : _kill_in_primary($primary, $plan, $held);
	log_is_clean($primary) or die "recovery failed\n";
	_reboot($standby) if $plan->{standby_victim};

	my ($high, $low) = _logged($primary, $offset, qr{redo starts at (\w+)/(\w+)})
	  or die "recovery replayed nothing\n";
	return hex($high) * 2**32 + hex($low);
}

1;
