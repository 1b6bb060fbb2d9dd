# Random scripts of several sessions get the same answers from a stock server and
# from ours, and leave no page or file behind.  See FastDrop/Judge.pm.
#
# By itself this plays a few fixed rounds.  scripts/judge sets JUDGE_SEED and
# JUDGE_MINUTES, or JUDGE_REPLAY.

use strict;
use warnings;

use FastDrop::Judge;
use List::Util qw(all);
use PostgreSQL::Test::Utils;
use Test::More;

# Without these the servers would agree because ours had done nothing.
my @PROOFS = (
	[qw(drop by_lookup)], [qw(truncate by_lookup)], [qw(temp by_lookup)], [qw(temp skipped)],
	[qw(empty skipped)], [qw(trim relations)], [qw(deferred relations)]);
my $FEWEST_ROUNDS = 4;
my $MOST_ROUNDS_FOR_PROOF = 60;

my $judge = FastDrop::Judge->new;
my $tally = $judge->tally;

sub paths_ran
{
	my $counts = $judge->server('ours')->counts;
	return all { $counts->{ $_->[0] }{ $_->[1] } } @PROOFS;
}

sub report
{
	my $counts = $judge->server('ours')->counts;

	diag(join ', ', map { "$tally->{$_} $_" } sort keys %$tally);
	for my $path (sort keys %$counts)
	{
		diag("$path: " . join ', ', map { "$counts->{$path}{$_} $_" } sort keys %{ $counts->{$path} });
	}
	return;
}

sub replay
{
	my ($file) = @_;
	my @steps = grep { !/^(?:--|$)/ } map { s/^# ?//r } split /\n/, slurp_file($file);
	my $difference = $judge->replay(@steps);

	ok(!$difference, 'the servers agree') or diag(FastDrop::Judge::describe($difference));
	return;
}

sub play_rounds
{
	my ($first_seed, $minutes) = @_;
	my $started = time;
	my $just_one = defined $minutes && $minutes == 0;

	diag("first seed: $first_seed");
	for (my $rounds = 1;; $rounds++)
	{
		my $seed = $first_seed + $rounds - 1;
		my $difference = $judge->round($seed);

		if (!ok(!$difference, "seed $seed: the servers agree"))
		{
			diag("found in round $rounds, after " . (time - $started) . ' s; shrinking');
			diag(FastDrop::Judge::describe($judge->shrunk($difference)));
			return;
		}
		return if $just_one;
		next if $rounds < $FEWEST_ROUNDS || time < $started + 60 * ($minutes // 0);
		last if $rounds >= $MOST_ROUNDS_FOR_PROOF || paths_ran() && $tally->{'set free'};
	}
	cmp_ok($judge->server('ours')->counts->{ $_->[0] }{ $_->[1] }, '>', 0, "path @$_") for @PROOFS;
	cmp_ok($tally->{'set free'}, '>', 0, 'statements were blocked and set free');
	return;
}

$ENV{JUDGE_REPLAY} ? replay($ENV{JUDGE_REPLAY}) : play_rounds($ENV{JUDGE_SEED} // 1, $ENV{JUDGE_MINUTES});
report() if defined $ENV{JUDGE_SEED};

# A clean stop needs a checkpoint to succeed.
$judge->server($_)->node->stop for qw(stock ours);

done_testing();
