# Compares the server functions in functions.txt with their recorded digests, or
# records them.  scripts/check-imitated runs this, and describes the options.
#
# Usage: check.pl [--record LABEL | --tolerate-unrecorded] CHECKOUT SOURCE

use strict;
use warnings;

use File::Basename qw(basename dirname);
use Getopt::Long qw(GetOptions);
use List::Util qw(first);

use lib dirname(__FILE__) . '/../lib';
use FastDrop::Definitions qw(digests);

GetOptions('record=s' => \my $label, 'tolerate-unrecorded' => \my $tolerant) && @ARGV == 2
  || die "usage: check.pl [--record LABEL | --tolerate-unrecorded] CHECKOUT SOURCE\n";
my ($checkout, $source) = @ARGV;
my $folder = "$checkout/test/imitated";
my $header = 'src/compat/version.h';

sub slurp
{
	my ($path) = @_;

	open my $file, '<', $path or die "could not read $path: $!\n";
	local $/ = undef;
	my $text = <$file>;
	close $file;
	return $text;
}

sub lines_of
{
	my ($path) = @_;
	return grep { !/^\s*(?:#|$)/ } split /\n/, slurp($path);
}

# As server_version_num has it: anything before a major version's first release counts as that.
sub number_of
{
	my ($version) = @_;
	my ($major, $minor) = $version =~ /^(\d+)(?:[.](\d+)|(?:devel|beta\d+|rc\d+))$/
	  or die "\"$version\" is not a version of PostgreSQL\n";

	return $major * 10000 + ($minor // 0);
}

sub major_of
{
	my ($version) = @_;
	return int(number_of($version) / 10000);
}

# Oldest first.
sub recorded_versions
{
	my @versions = sort { number_of($a) <=> number_of($b) || ($a =~ /[.]/) <=> ($b =~ /[.]/) || $a cmp $b }
	  map { basename($_, '.txt') } glob qq{"$folder/digests/*.txt"};

	return @versions;
}

sub recorded_digests
{
	my ($version) = @_;
	return { map { /^(\S+ \S+) (\S+)$/ } lines_of("$folder/digests/$version.txt") };
}

# The entries of the list that apply to a major version.
sub listed_functions
{
	my ($major) = @_;
	my ($ours, @functions);

	for my $line (lines_of("$folder/functions.txt"))
	{
		if ($line =~ /^\[(\S+)\]$/)
		{
			$ours = $1;
			-e "$checkout/$ours" or die "functions.txt names $ours, which does not exist\n";
			next;
		}
		my ($file, $names) = $line =~ /^(\S+[.][ch]):((?: +\w+(?:\(\d*-\d*\))?)+)$/;

		die "functions.txt has a line that makes no sense: $line\n" if !$names || !$ours;
		while ($names =~ /(\w+)(?:\((\d*)-(\d*)\))?/g)
		{
			next if $major < ($2 || 0) || $major > ($3 || $major);
			push @functions, { file => $file, name => $1, key => "$file $1", ours => $ours };
		}
	}
	return @functions;
}

# Gives each function the digest that it has in the source, unless it is not there.
sub read_source
{
	my (@functions) = @_;
	my %files;

	for my $function (@functions)
	{
		my $path = "$source/src/" . ($function->{file} =~ /[.]h$/ ? 'include' : 'backend') . "/$function->{file}";

		$files{$path} //= -e $path ? digests(slurp($path)) : {};
		$function->{digest} = $files{$path}{ $function->{name} };
	}
	return @functions;
}

# Prints a line for each function, and returns their number.
sub report
{
	my ($verdict, @functions) = @_;

	print "$verdict: $_->{name} in $_->{file}, for $_->{ours}\n" for @functions;
	return scalar @functions;
}

sub record
{
	my ($version, @functions) = @_;
	my %lines = map { ("$_->{key} $_->{digest}\n" => 1) } @functions;
	my $path = "$folder/digests/$version.txt";

	open my $file, '>', $path or die "could not write $path: $!\n";
	print {$file} "# $label\n", sort keys %lines;
	close $file or die "could not write $path: $!\n";
	print 'recorded ' . keys(%lines) . " functions of $version\n";
	return;
}

# Returns the number of functions that are not as in this version's record, or else the nearest one.
sub compare
{
	my ($version, @functions) = @_;
	my @recorded = recorded_versions() or die "no version is recorded\n";
	my @same_major = grep { major_of($_) == major_of($version) } @recorded;
	my @candidates = @same_major ? @same_major : @recorded;
	my $base = (first { $_ eq $version } @candidates)
	  // (first { number_of($_) <= number_of($version) } reverse @candidates) // $candidates[0];
	my $digests = recorded_digests($base);
	my $changed = report('changed', grep { $_->{digest} ne ($digests->{ $_->{key} } // '') } @functions);

	print "$changed of " . @functions . " entries differ between this source of $version and the record of $base\n";
	return $changed if $base eq $version;

	print "warning: $version is not recorded.  Read what changed, then record it with --record\n";
	return $tolerant ? 0 : $changed;
}

# "status" tells users the newest release that was checked, so that must be what the records say.
sub check_header
{
	my (%newest, %declared, %majors);
	my $faults = 0;

	$newest{ major_of($_) } = number_of($_) for recorded_versions();
	$declared{ int($_ / 10000) } = $_ for slurp("$checkout/$header") =~ /^#define NEWEST_CHECKED_RELEASE (\d+)/mg;
	%majors = (%newest, %declared);
	for my $major (sort keys %majors)
	{
		my ($says, $is) = map { $_->{$major} // 'none' } \%declared, \%newest;

		next if $says eq $is;
		print "mismatch: NEWEST_CHECKED_RELEASE for $major is $says in $header, but the newest record is $is\n";
		$faults++;
	}
	return $faults;
}

# A function that is added to the list needs a digest in the newest record of each major version.
sub check_records
{
	my %newest = map { major_of($_) => $_ } recorded_versions();
	my $faults = 0;

	for my $major (sort keys %newest)
	{
		my $digests = recorded_digests($newest{$major});

		$faults += report("not in the record of $newest{$major}", grep { !$digests->{ $_->{key} } } listed_functions($major));
	}
	return $faults;
}

my ($version) = -f "$source/configure" ? slurp("$source/configure") =~ /^PACKAGE_VERSION='(.*)'/m : ();
die "$source is not a PostgreSQL source folder\n" if !$version;

my @functions = read_source(listed_functions(major_of($version)));
my $faults = report('missing', grep { !$_->{digest} } @functions);

if (!defined $label)
{
	$faults += compare($version, grep { $_->{digest} } @functions) + check_records();
}
elsif (!$faults)
{
	record($version, @functions);
}
$faults += check_header();
exit($faults ? 1 : 0);
