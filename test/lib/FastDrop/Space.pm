# Runs "pg_fastdrop space" for the TAP tests, and the commands that it prints.

package FastDrop::Space;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use FastDrop;
use FastDrop::Program;
use IPC::Run ();
use Test::More;

our @EXPORT_OK = qw(space kinds unseen finding obey is_near);

# space(ARGUMENT, ...) returns the report as JSON.
sub space
{
	my @arguments = @_;
	my $run = program(qw(space --json), @arguments);

	croak "space exited with $run->{exit}: $run->{err}" if $run->{exit};
	return $run->{json};
}

# kinds(REPORT) maps each name to its kinds of waste, the largest first.
sub kinds
{
	my ($report) = @_;
	my %kinds;

	push @{ $kinds{ $_->{name} } }, $_->{kind} for @{ $report->{findings} };
	return { map { $_ => "@{ $kinds{$_} }" } keys %kinds };
}

# unseen(REPORT) returns the codes of what it could not see, in one string.
sub unseen
{
	my ($report) = @_;

	return join ' ', sort map { $_->{code} } @{ $report->{unseen} };
}

# finding(REPORT, NAME) returns the largest finding that has that name, or that kind.
sub finding
{
	my ($report, $name) = @_;

	return (grep { $_->{name} eq $name || $_->{kind} eq $name } @{ $report->{findings} })[0]
	  // croak "nothing is reported for $name";
}

# obey(NODE, FINDING) runs its command as printed, and agrees where that would ask.
sub obey
{
	my ($node, $finding) = @_;
	my $database = $finding->{database};

	return sql($node, $finding->{sql}, $database) if defined $finding->{sql};

	my $command = $finding->{shell} . ($finding->{shell} =~ /^\S+ (?:drop|purge) / ? ' --yes' : '');
	local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
	my $output;
	IPC::Run::run([ 'sh', '-c', $command ], '<', \undef, '>&', \$output)
	  or croak "$command failed: $output";
	return $output;
}

# is_near(ESTIMATE, TRUTH, SHARE, NAME) tests that they differ by at most a share of the smaller.
sub is_near
{
	my ($estimate, $truth, $share, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	return ok(abs($estimate - $truth) <= $share * ($estimate < $truth ? $estimate : $truth),
		"$name: $estimate bytes foretold, $truth in truth");
}

1;
