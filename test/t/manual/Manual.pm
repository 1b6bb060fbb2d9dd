# Takes code blocks from the manual, and runs them as a reader would.

package Manual;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use File::Path qw(make_path);
use IPC::Run;
use List::Util qw(first);
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(read_as page blocks untaken_blocks on_path shell cron);

my ($node, $home, %taken);

# read_as(NODE) points the commands at a node, and returns the reader's home folder.
sub read_as
{
	($node) = @_;
	return $home //= PostgreSQL::Test::Utils::tempdir;
}

# page(NAME) returns its text.  scripts/test copies docs/ into the tests' folder.
sub page
{
	my ($name) = @_;

	return slurp_file("docs/$name.md");
}

# Maps each heading of a page to the code blocks below it.  Samples of output do not count.
sub _sections
{
	my ($name) = @_;
	my $text = page($name);
	my ($heading, %sections);

	while ($text =~ /^[#]+ ([^\n]+)|^```(\w*)\n(.*?)^```/msg)
	{
		$heading = $1 // $heading;
		push @{ $sections{$heading} }, $3 if defined $2 && $2 ne 'text';
	}
	return \%sections;
}

# blocks(PAGE, HEADING, COUNT) returns the blocks of a section, which must have that many.
sub blocks
{
	my ($name, $heading, $count) = @_;
	my @blocks = @{ _sections($name)->{$heading} // [] };

	croak "\"$heading\" in $name.md has " . @blocks . " blocks, not $count" if @blocks != $count;
	$taken{$name}{$heading} = 1;
	return @blocks;
}

# untaken_blocks(PAGE) returns the headings whose blocks nobody has asked for, sorted.
sub untaken_blocks
{
	my ($name) = @_;

	return [ sort grep { !$taken{$name}{$_} } keys %{ _sections($name) } ];
}

# on_path(PROGRAM) returns its file, or undef.
sub on_path
{
	my ($program) = @_;

	return first { -x } map { "$_/$program" } split /:/, $ENV{PATH};
}

sub _environment
{
	return (%ENV,
		HOME => $home, PGHOST => $node->host, PGPORT => $node->port, PGDATABASE => 'postgres');
}

sub _timeout
{
	return IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
}

# shell(BLOCK, EXIT) runs a block on a terminal, says yes to each question, tests the
# exit code, which is 0 unless given, and returns all that was printed.
sub shell
{
	my ($block, $exit) = @_;
	my ($keys, $out, $screen, $answered) = ('', '', '', 0);

	local %ENV = _environment();
	my $run = IPC::Run::start([ 'sh', '-ec', "cd; $block" ],
		'0<pty<', \$keys, '>', \$out, '2>pty>', \$screen, _timeout());
	while ($run->pumpable)
	{
		$run->pump;
		$keys .= "y\n" if $answered < (() = $screen =~ m{\[y/N\] }g) && ++$answered;
	}
	$run->finish;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	is(($run->full_results)[0], ($exit // 0) << 8, 'exit code of ' . substr $block =~ s/\s+/ /gr, 0, 70)
	  or diag("$out$screen");
	return "$out$screen";
}

# cron(CRONTAB) runs each job once, as cron would, and returns what cron would mail,
# with any exit code but 0.  PATH is taken as if under a root that holds nothing but
# the link which "make install" puts in /usr/local/bin.
sub cron
{
	my ($crontab) = @_;
	my $root = "$home/root";
	my $mail = '';

	make_path("$root/usr/local/bin");
	symlink on_path('pg_fastdrop'), "$root/usr/local/bin/pg_fastdrop";
	local %ENV = (_environment(), PATH => '/usr/bin:/bin');
	for my $line (split /\n/, $crontab)
	{
		if ($line =~ /^(\w+)=(.*)/)
		{
			$ENV{$1} = $2;    ## no critic (RequireLocalizedPunctuationVars)
			next;
		}

		# A percent sign would end the command.
		my ($command) = $line =~ /^(?:[\d*,\/-]+ +){5}([^%]+)$/ or croak "not a cron job: $line";
		my $output = '';

		local $ENV{PATH} = join ':', map { "$root$_" } split /:/, $ENV{PATH};
		IPC::Run::run([ '/bin/sh', '-c', "cd; $command" ], '<', \undef, '>&', \$output, _timeout())
		  or $output .= 'exit ' . ($? >> 8) . "\n";
		$mail .= $output;
	}
	return $mail;
}

1;
