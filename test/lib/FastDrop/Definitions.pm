# Finds the functions and macros of a C file, and takes a digest of each.
#
# A digest covers the tokens of the definition, return type included, so neither
# comments nor white space can change it.

package FastDrop::Definitions;

use strict;
use warnings;

use Digest::SHA qw(sha256_hex);
use Exporter qw(import);

our @EXPORT_OK = qw(digests);

my $LITERAL = qr/"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/;
my $TOKEN = qr{$LITERAL|\w+|->|\+\+|--|&&|\|\||\#\#|(?:<<|>>)=?|[-+*/%&|^<>=!]=|\S};

# A preprocessor line comes back as one token, so that its braces do not count.
sub _tokens
{
	my ($text) = @_;

	$text =~ s/\\\r?\n//g;
	$text =~ s{($LITERAL)|/\*.*?\*/|//[^\n]*}{$1 // ' '}gse;
	return map { /^\s*#/ ? join(' ', /$TOKEN/g) : /$TOKEN/g } split /\n/, $text;
}

# digests(TEXT) returns a hash of the names that the text defines.  A name that is
# defined in several branches of an #if gets one digest of them all.
sub digests
{
	my ($text) = @_;
	my (%definition, @current, @depth_at_if, $name);
	my $depth = 0;

	for my $token (_tokens($text))
	{
		if ($token =~ /^#/)
		{
			$definition{$1} .= "$token\n" if $token =~ /^# define (\w+)/;

			# Each branch of an #if may open the same brace.
			push @depth_at_if, $depth if $token =~ /^# if/;
			$depth = $depth_at_if[-1] // $depth if $token =~ /^# el/;
			pop @depth_at_if if $token =~ /^# endif/;
			next if !$depth && !defined $name;
		}
		$name //= $current[-1] if $token eq '(' && !$depth;
		push @current, $token;
		$depth += ($token eq '{') - ($token eq '}');
		next if $depth || $token !~ /^[;}]$/;

		$definition{$name} .= "@current\n" if $token eq '}' && defined $name;
		($name, @current) = ();
	}
	return { map { $_ => substr sha256_hex($definition{$_}), 0, 16 } keys %definition };
}

1;
