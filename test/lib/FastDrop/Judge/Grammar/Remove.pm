# Rules that remove or shorten files: DROP, TRUNCATE and VACUUM.

package FastDrop::Judge::Grammar::Remove;

use strict;
use warnings;

use FastDrop::Judge::Grammar::Rows qw(copy_into);
use FastDrop::Judge::Scope qw(chance maybe pick);
use List::Util qw(any);

sub _drop
{
	my ($scope) = @_;
	my $table = $scope->table(sub { 1 }) or return;

	return "DROP MATERIALIZED VIEW $table->{name} CASCADE" if $table->{kind} eq 'm';
	return join ' ', 'DROP TABLE', maybe(0.1, 'IF EXISTS'),
	  join(', ', chance(0.8) ? $table->{name} : $scope->several), maybe(0.03, ', missing'), maybe(0.6, 'CASCADE');
}

sub _truncate
{
	my ($scope) = @_;
	my @names = $scope->several or return;

	push @names, pick(@names, 'missing') if chance(0.05);
	return join ' ', 'TRUNCATE', join(', ', map { maybe(0.1, 'ONLY ') . $_ } @names),
	  maybe(0.3, 'RESTART IDENTITY'), maybe(0.5, 'CASCADE');
}

# The way to load a table, with or without something in between.
sub _reload
{
	my ($scope) = @_;
	my $table = $scope->table or return;

	return "TRUNCATE $table->{name} " . maybe(0.2, 'RESTART IDENTITY') . ' CASCADE',
	  chance(0.3) ? $scope->nested : (), copy_into($scope, $table, 0.6);
}

# Where the server skips a run of 32 all-visible pages it overrates the empty tail, and
# cuts one that is below its own thresholds.  We are allowed to leave such a tail.
sub _vacuum_of
{
	my ($scope, $option, @names) = @_;
	my @options = grep { $_ } $option, $option ne 'FULL' && (any { $_->{large} } $scope->tables) && 'DISABLE_PAGE_SKIPPING';

	return 'VACUUM ' . (@options ? '(' . join(', ', @options) . ') ' : '') . join ', ', @names;
}

sub _vacuum
{
	my ($scope) = @_;
	my @names = $scope->several or return;
	my $option = maybe(0.5, 'FREEZE', 'ANALYZE', 'SKIP_LOCKED', 'DISABLE_PAGE_SKIPPING', 'INDEX_CLEANUP on',
		'INDEX_CLEANUP off', 'PROCESS_TOAST off', 'TRUNCATE on', 'FULL');

	# This one may run beside other sessions, so it must not wait for their pins.
	return 'VACUUM (TRUNCATE off, INDEX_CLEANUP off) ' . join ', ', @names if chance(0.1);
	return _vacuum_of($scope, $option, @names);
}

# Leaves an empty tail for VACUUM to cut.
sub _trim
{
	my ($scope) = @_;
	my $table = $scope->table or return;
	my $name = $table->{name};

	return chance(0.5) ? copy_into($scope, $table, 0) : (),
	  "DELETE FROM $name " . maybe(0.5, "WHERE id > (SELECT avg(id) FROM $name)"),
	  _vacuum_of($scope, '', $name), "SELECT sizes('$name')";
}

sub rules
{
	return (
		'drop!' => [ 3, 'anywhere', \&_drop ],
		'truncate!' => [ 8, 'anywhere', \&_truncate ],
		'reload' => [ 3, 'inside', \&_reload ],
		'vacuum' => [ 5, 'outside', \&_vacuum ],
		'trim!' => [ 2, 'outside', \&_trim ],
		'discard' => [ 0.5, 'top', sub { pick('DISCARD TEMP', 'DISCARD PLANS', 'DISCARD SEQUENCES') } ],
		'drop owned' => [ 0.3, 'anywhere', sub { 'DROP OWNED BY stranger CASCADE' } ],
		'quit' => [ 0.5, 'top', sub { '\quit' } ]);
}

1;
