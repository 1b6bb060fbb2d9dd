# The ways in which a script may go differently because an empty table kept its files.
#
# Each is allowed only where its cause is in the script.  The judge also requires that
# the difference goes away when path "empty" is off.  RESULTS are the stock server's.

package FastDrop::Judge::Allowed;

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(any first);

our @EXPORT_OK = qw(first_gap first_trace may_part without_numbers without_sizes);

# Dead rows after a rollback, rows that are not frozen, and the estimates that follow from them.
sub without_sizes
{
	my ($output) = @_;
	return $output =~ s/^size of .*//mgr =~ s/^([a-h][|].[|].[|][tf])[|][tf]/$1/mgr;
}

# without_numbers(SQL, OUTPUT) leaves out what came from a sequence.
sub without_numbers
{
	my ($sql, $output) = @_;

	$output =~ s/^\d+$/N/mg if $sql =~ /\b(?:nextval|currval)[(]/;
	return $output =~ s/ numbered .*//gr;
}

# The statement, and those that it had triggers and functions run.
sub _text
{
	my ($result) = @_;
	return "$result->{sql}\n$result->{output}";
}

# Might the transaction that a step is in undo any of its work from there on?
sub _may_be_undone
{
	my ($results, $step) = @_;

	for my $result (@$results[ $step .. $#$results ])
	{
		return 1 if !$result->{session};
		next if $result->{session} != $results->[$step]{session};
		return 1 if _text($result) =~ /ROLLBACK|SQLSTATE \w{5}$|caught \w{5}$|PREPARE TRANSACTION|^\\quit/m;
		return 0 if !$result->{level};
	}
	return 0;
}

# first_gap(RESULTS) returns the step from which on a sequence may have a gap.
sub first_gap
{
	my ($results) = @_;

	return (first { _text($results->[$_]) =~ /RESTART IDENTITY/ && _may_be_undone($results, $_) } keys @$results)
	  // scalar @$results;
}

# Is the step a TRUNCATE that is a whole transaction, in which no trigger runs anything?
sub _is_lone_truncate
{
	my ($result) = @_;
	return $result->{sql} =~ /^TRUNCATE [^;]*$/ && !$result->{level} && $result->{output} !~ /runs:/;
}

# first_trace(RESULTS) returns the step from which on sizes may differ: a write has to follow a
# TRUNCATE in its transaction.
sub first_trace
{
	my ($results) = @_;

	return (first { _text($results->[$_]) =~ /TRUNCATE/ && !_is_lone_truncate($results->[$_]) } keys @$results)
	  // scalar @$results;
}

# The text of a session's transaction up to a step.
sub _transaction
{
	my ($results, $step, $session) = @_;
	my $text = '';

	for my $result (grep { $_->{session} == $session } @$results[ 0 .. $step ])
	{
		$text .= _text($result) . "\n";
		$text = '' if !$result->{level} && $result->{number} < $step;
	}
	return $text;
}

# may_part(RESULTS, STEP, OUR_OUTPUT): may the servers go separate ways from here?
sub may_part
{
	my ($results, $step, $ours) = @_;
	my $result = $results->[$step];
	my $own = _transaction($results, $step, $result->{session});
	my $refusal = qr/not created or truncated in the current subtransaction|caught 55000/;
	my $grant = qr/GRANT|REVOKE|DROP OWNED/;

	# COPY FREEZE succeeds in a later savepoint.
	return 1
	  if $result->{output} =~ $refusal
	  && (() = $ours =~ /$refusal/g) < (() = $result->{output} =~ /$refusal/g)
	  && $own =~ /TRUNCATE.*FREEZE/s
	  && $own =~ /SAVEPOINT|EXCEPTION/;

	# A GRANT does not wait, or the wait for its row in pg_class moves to the first write.
	return 0 if ($result->{output} =~ /^[(]blocked/) eq ($ours =~ /^[(]blocked/);
	return $ours !~ /^[(]blocked/ if $result->{sql} =~ $grant;
	return $own =~ /TRUNCATE/ && any { $_ != $result->{session} && _transaction($results, $step, $_) =~ $grant } 1 .. 9;
}

1;
