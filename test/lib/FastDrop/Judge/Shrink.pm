# Cuts a script down to the steps without which it no longer fails.

package FastDrop::Judge::Shrink;

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(min);

our @EXPORT_OK = qw(shrink);

# Removes runs of items, ever shorter ones, for as long as what is left passes the test.
sub _minimize
{
	my ($test, @items) = @_;

	for (my $run = int(@items / 2) || 1;; $run = int($run / 2) || 1)
	{
		my $before = @items;

		for (my $end = @items; $end > 0; $end -= $run)
		{
			my @rest = @items;
			my $length = min($run, $end);

			splice @rest, $end - $length, $length;
			@items = @rest if @rest && $test->(@rest);
		}
		last if $run == 1 && @items == $before;
	}
	return @items;
}

# Removes statements from inside a step that has several.
sub _simplify_step
{
	my ($fails, $steps, $index) = @_;
	my ($head, $body, $tail) = $steps->[$index] =~ /^(\d: (?:DO \$\$ BEGIN )?)(.*?)(END \$\$|)$/;

	# A semicolon in a string does not end a statement, and half a string would hang psql.
	my @statements = $body =~ /((?:'[^']*'|[^';])+(?:; |$))/g;

	return if join('', @statements) ne $body;
	_minimize(
		sub {
			my @trial = @$steps;

			$trial[$index] = join '', $head, @_, $tail;
			return $fails->(@trial) && ($steps->[$index] = $trial[$index]);
		},
		@statements);
	return;
}

# shrink(FAILS, STEP...) returns fewer and simpler steps for which FAILS->(STEP...) still holds.
sub shrink
{
	my ($fails, @steps) = @_;

	# Most steps only look, and most failures need one session: try those large cuts first.
	for my $idle (qr/^\d: SELECT \* FROM tables/, qr/^\d: SELECT (?:contents|sizes|damage|locks)/,
		map { qr/^$_:/ } 0 .. 3)
	{
		my @rest = ((grep { !/$idle/ } @steps[ 0 .. $#steps - 1 ]), $steps[-1]);

		@steps = @rest if @rest < @steps && $fails->(@rest);
	}
	@steps = _minimize($fails, @steps);
	_simplify_step($fails, \@steps, $_) for keys @steps;
	return @steps;
}

1;
