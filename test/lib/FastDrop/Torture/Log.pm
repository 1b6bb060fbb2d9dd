# The check of the servers' logs in a torture run.  Whatever is allowed here must
# be something that a server without the extension logs too.

package FastDrop::Torture::Log;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;

our @EXPORT_OK = qw(allow_in_log log_is_clean);

my @allowed = (qr/terminated by signal 9:/);
my %checked_up_to;

# allow_in_log(PATTERN...) holds for the rest of the run.  In a line, the kind of
# process and its application's name come just before the severity.
sub allow_in_log
{
	my @patterns = @_;

	push @allowed, @patterns;
	return;
}

# Tests what a node has logged since the last call.
sub log_is_clean
{
	my ($node) = @_;
	my $offset = $checked_up_to{ $node->name } // 0;
	my $allowed = join '|', @allowed;

	$checked_up_to{ $node->name } = log_size($node);
	return check_log($node, qr/$allowed/, $offset);
}

1;
