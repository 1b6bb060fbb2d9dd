# What one torture run is asked to do, and its report.  scripts/torture starts
# copies of a workload that are named WORKLOAD_DEFERRAL_FAULT_SEED.pl.

package FastDrop::Torture::Run;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw(stock deferring file_system seed play_rounds tally tallied eventually await);

my ($mode, $fault, $seed) = $0 =~ /_([a-z]+)_([a-z\d]+)_(\d+)[.]pl\z/ or die "run this through scripts/torture\n";
my %tallies;

srand $seed;

sub stock     { return $mode eq 'stock' }
sub deferring { return $mode eq 'on' }
sub seed      { return $seed }

# The kind of file system that loses power, or false if only processes are killed.
sub file_system { return $fault ne 'kill' && $fault }

# tally(HEADING, WHAT, COUNT) adds to a figure of the report, by default 1.
sub tally
{
	my ($heading, $what, $count) = @_;

	$tallies{$heading}{$what} += $count // 1;
	return;
}

sub tallied
{
	my ($heading, $what) = @_;

	return ($tallies{$heading} // {})->{$what} // 0;
}

# play_rounds(CODE) calls it with the number of each round, until it returns false.
sub play_rounds
{
	my ($play) = @_;

	for my $round (1 .. $ENV{TORTURE_CRASHES})
	{
		note "round $round";
		next if eval { $play->($round) };

		# The server's module sends an error only to the test's log.
		diag "round $round of seed $seed failed: " . ($@ || 'it did damage');
		diag $_ for map { slurp_file($_) =~ /^(.*(?:TRAP|PANIC): .*)/mg } glob qq{"$PostgreSQL::Test::Utils::log_path/*_${seed}_*.log"};
		die "round $round failed\n";
	}
	diag "$ENV{TORTURE_CRASHES} rounds of $0";
	for my $heading (sort keys %tallies)
	{
		diag "  $heading: " . join ', ', map { "$_ $tallies{$heading}{$_}" } sort keys %{ $tallies{$heading} };
	}
	return;
}

# Poll until the condition holds, or for so many seconds.  Returns whether it does.
sub eventually
{
	my ($condition, $seconds) = @_;
	my $deadline = time + $seconds;

	until ($condition->())
	{
		return 0 if time > $deadline;
		sleep 0.005;
	}
	return 1;
}

sub await
{
	my ($what, $condition) = @_;

	eventually($condition, $PostgreSQL::Test::Utils::timeout_default)
	  or die "timed out waiting for $what\n";
	return;
}

1;
