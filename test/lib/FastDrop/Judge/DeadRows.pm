# Finds the steps that can lead to the one difference that the path "empty" is allowed.
#
# An empty table keeps its files through a TRUNCATE.  If rows are then inserted
# and the TRUNCATE is rolled back, they stay there as dead rows, where the stock
# server would have removed the files that held them.  COPY is not excused.

package FastDrop::Judge::DeadRows;

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(any min);

our @EXPORT_OK = qw(undone_truncations);

# A prepared statement may be an INSERT, and an UPDATE may move rows to another partition.
my $INSERTS = qr/\b(?:INSERT INTO|MERGE INTO|UPDATE \w+ SET id|EXECUTE)\b/;
my $TRUNCATES = qr/\bTRUNCATE (?:TABLE |ONLY )*[a-h]\b/;

sub _is_committed
{
	my ($results, $prepare) = @_;
	my ($name) = $prepare->{sql} =~ /('.*')/;

	return any { $_->{sql} eq "COMMIT PREPARED $name" && $_->{output} =~ /^COMMIT PREPARED$/m } @$results;
}

# undone_truncations(RESULTS) returns the numbers of the steps with a TRUNCATE
# that was followed by an INSERT and then rolled back.
sub undone_truncations
{
	my ($results) = @_;
	my (%open, @undone);

	for my $result (@$results)
	{
		my ($name, $sql) = @$result{qw(session sql)};

		# The end of all sessions is the end of their transactions.
		if (!$name)
		{
			push @undone, grep { $_->{filled} } map { @$_ } values %open;
			%open = ();
			next;
		}

		# What a trigger or a query runs is in a notice.
		my $text = ($sql =~ /^CREATE .*TRIGGER|^PREPARE/ ? '' : $sql) . "\n$result->{output}";
		my $truncations = $open{$name} //= [];
		my $undid = $result->{undid};

		$_->{filled} ||= $text =~ $INSERTS for @$truncations;
		if ($text =~ $TRUNCATES)
		{
			my $new = { %$result, filled => scalar($text =~ /$TRUNCATES.*$INSERTS/s) };

			push @$truncations, $new;
			push @undone, $new if $new->{filled} && $sql =~ /^DO .*(?:EXCEPTION|ROLLBACK)/;
		}
		$undid //= 0 if $sql =~ /^PREPARE TRANSACTION/ && !_is_committed($results, $result);
		if (defined $undid)
		{
			push @undone, grep { $_->{filled} && $_->{level} >= $undid } @$truncations;
			@$truncations = grep { $_->{level} < $undid } @$truncations;
		}
		$_->{level} = min($_->{level}, $result->{level}) for @$truncations;
		@$truncations = () if !$result->{level} || $sql eq 'COMMIT AND CHAIN';
	}
	return map { $_->{number} } @undone;
}

1;
