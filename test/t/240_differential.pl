# Random work gives the same output on a stock server and on ours, leaves no
# page or file behind, and has the same contents after a crash.
#
# FASTDROP_SEED is a number, or "random".  FASTDROP_DIFFERENTIAL_SECONDS keeps
# starting rounds for that long.  A seed always gives the same rounds.

use strict;
use warnings;

use FastDrop;
use FastDrop::RandomSql;
use FastDrop::Scripts qw(same_lines transcript wait_until_alone);
use Test::More;

my $seed = $ENV{FASTDROP_SEED} // 1;
my $seconds = $ENV{FASTDROP_DIFFERENTIAL_SECONDS} // 0;

$seed = int rand 2**31 if $seed eq 'random';
BAIL_OUT('FASTDROP_SEED must be a number or "random"') if $seed !~ /^\d+$/;
BAIL_OUT('FASTDROP_DIFFERENTIAL_SECONDS must be a number') if $seconds !~ /^\d+$/;
diag("FASTDROP_SEED=$seed");

my $conf = "autovacuum = off\nshared_buffers = 512MB\nlog_statement = none";
my $ours = new_node('ours', conf => $conf);
my $stock = new_node('stock', conf => $conf, stock => 1);

# Making a node draws random numbers too.
srand $seed;
my $generator = FastDrop::RandomSql->new;
my @temp_buffers = qw(256MB 800kB 32MB 8MB);
my %work;

sub compare
{
	my ($sql, $name) = @_;
	my @outputs = map { transcript($_, $sql) } $ours, $stock;

	wait_until_alone($_) for $ours, $stock;
	same_lines(@outputs, $name);
	return $outputs[0];
}

compare(FastDrop::RandomSql::setup(), 'setup');
my $deadline = time + $seconds;
for (my $round = 0; $round < @temp_buffers || time < $deadline; $round++)
{
	my $pool = $temp_buffers[ $round % @temp_buffers ];
	my $output = compare(
		"\\set ECHO queries\nSET temp_buffers = '$pool';\n" . $generator->session(400),
		"round $round: same output");

	unlike($output, qr/transaction is aborted/, 'no transaction was wasted');
	is(stale_buffers($ours), 0, 'no page is left behind');

	for my $path (qw(drop truncate temp))
	{
		my $stats = path_stats($ours, $path);

		$work{"$path $_"} += $stats->{$_} for qw(by_lookup by_pass skipped);
	}
	reset_stats($ours);

	# The commit flushes the records of earlier aborts, whose files would else return.
	if ($round % 3 == 1)
	{
		sql($_, 'ALTER FUNCTION wide COST 100')
		  for $ours, $stock;
		crash_restart($_) for $ours, $stock;
		compare(FastDrop::RandomSql::contents(), 'same contents after a crash');
	}

	# This takes a checkpoint, so a round that is to crash also replays the one before.
	is_deeply([ orphan_files($ours) ], [], 'no file is left behind') if $round % 3 != 0;
	last if !Test::More->builder->is_passing;
}

is_deeply([ orphan_files($ours) ], [], 'no file is left at the end');
is(amcheck_all($ours), '', 'the tables are sound');
cmp_ok($work{$_}, '>', 0, "$_ ran")
  for 'drop by_lookup', 'truncate by_lookup', 'temp by_lookup', 'temp by_pass', 'temp skipped';

stop_and_check_log($_) for $ours, $stock;

done_testing();
