# Follows a session's transaction block from the server's answers.
#
# Work is at level 0 outside a block, at 1 inside, and one deeper for each savepoint.

package FastDrop::Judge::Block;

use strict;
use warnings;

use List::Util qw(first);

sub new
{
	my ($class) = @_;

	# "levels" has an entry for the block, and then the names of its savepoints.
	return bless { levels => [], failed => 0 }, $class;
}

sub level
{
	my ($self) = @_;
	return scalar @{ $self->{levels} };
}

sub savepoints
{
	my ($self) = @_;
	return grep { $_ ne '' } @{ $self->{levels} };
}

# Does the block refuse everything but a rollback?
sub failed
{
	my ($self) = @_;
	return $self->{failed};
}

# follow(SQL, OUTPUT) returns the level from which on the statement undid all work, or undef.
sub follow
{
	my ($self, $sql, $output) = @_;
	my $levels = $self->{levels};
	my $error = $output =~ /^SQLSTATE /m;

	if ($sql =~ /^(?:(?:COMMIT|ROLLBACK)(?: AND CHAIN)?$|PREPARE TRANSACTION)/ && @$levels)
	{
		@$levels = $sql =~ /CHAIN/ && !$error ? ('') : ();
		$self->{failed} = 0;
		return $error || $output =~ /^ROLLBACK$/m ? 0 : undef;
	}
	if ($error)
	{
		$self->{failed} = @$levels > 0;
		return @$levels ? undef : 0;
	}
	if (my ($verb, $name) = $sql =~ /^(RELEASE|ROLLBACK TO) (\w+)$/)
	{
		my $index = first { $levels->[$_] eq $name } reverse keys @$levels;

		$self->{failed} = 0;
		splice @$levels, $verb eq 'RELEASE' ? $index : $index + 1;
		return $verb eq 'RELEASE' ? undef : $index + 1;
	}
	push @$levels, '' if $sql =~ /^BEGIN/ && !@$levels;
	push @$levels, $1 if $sql =~ /^SAVEPOINT (\w+)$/;
	return;
}

1;
