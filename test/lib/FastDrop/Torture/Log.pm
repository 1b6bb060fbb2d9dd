# The check of the servers' logs in a torture run.  Whatever is allowed here must
# be something that a server without the extension logs too.  The report
# counts such lines, so a run with --stock shows that it is.

package FastDrop::Torture::Log;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;
use FastDrop::Torture::Run qw(tally);
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(allow_in_log log_is_clean);

my %allowed = ('we killed a process' => qr/terminated by signal 9:/);
my %checked_up_to;

# allow_in_log(CAUSE, PATTERN) holds for the rest of the run.  In a line, the kind of
# process and its application's name come just before the severity.
sub allow_in_log
{
	my ($cause, $pattern) = @_;

	$allowed{$cause} = $pattern;
	return;
}

# Tests what a node has logged since the last call.
sub log_is_clean
{
	my ($node) = @_;
	my $offset = $checked_up_to{ $node->name } // 0;
	my $allowed = join '|', values %allowed;
	my @lines = grep { /$allowed/ } split /\n/, slurp_file($node->logfile, $offset);

	for my $cause (keys %allowed)
	{
		tally('log lines excused', $cause) for grep { $_ =~ $allowed{$cause} } @lines;
	}
	$checked_up_to{ $node->name } = log_size($node);
	return check_log($node, qr/$allowed/, $offset);
}

1;
