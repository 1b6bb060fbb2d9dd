# The extension's counters, added up over the crashes that zero them.

package FastDrop::Torture::Counters;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;
use FastDrop::Torture::Run qw(stock tally tallied);
use Test::More;

our @EXPORT_OK = qw(collect_counters path_counted);

my @COUNTERS = qw(relations skipped by_lookup by_pass fallbacks);

# Call this shortly before a crash.
sub collect_counters
{
	my ($node) = @_;

	return if stock();
	my $rows = sql($node,
		'SELECT path, ' . join(', ', @COUNTERS) . ' FROM fastdrop.stats; SELECT FROM fastdrop.reset_stats()');
	for my $row (split /\n/, $rows)
	{
		my ($path, @values) = split /[|]/, $row;

		tally("path $path", $COUNTERS[$_], $values[$_]) for grep { $values[$_] > 0 } 0 .. $#COUNTERS;
	}
	return;
}

# path_counted(PATH, COUNTER...) tests that each has risen at some time.
sub path_counted
{
	my ($path, @counters) = @_;

	cmp_ok(tallied("path $path", $_), '>', 0, "path $path counted $_") for stock() ? () : @counters;
	return;
}

1;
