# Arming the extension's probes on a node that preloads fastdrop_test.
# test/module/probes.c describes the actions.

package FastDrop::Probe;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils;
use Time::HiRes qw(usleep);

our @EXPORT_OK = qw(arm_probe disarm_probe wait_for_probe allow_slow_worker);

# arm_probe(NODE, MOMENT, ACTION) applies to every process; the default is to pause.
sub arm_probe
{
	my ($node, $moment, $action) = @_;
	my $path = $node->data_dir . "/probe.$moment";

	unlink $node->data_dir . "/reached.$moment";
	append_to_file("$path.new", $action // 'pause');
	rename "$path.new", $path or croak "could not create $path: $!";
	return;
}

# This also lets paused processes go on.
sub disarm_probe
{
	my ($node, $moment) = @_;

	unlink $node->data_dir . "/probe.$moment"
	  or croak "$moment is not armed: $!";
	return;
}

# wait_for_probe(NODE, MOMENT) returns the PID of the process that paused there.
sub wait_for_probe
{
	my ($node, $moment) = @_;
	my $path = $node->data_dir . "/reached.$moment";

	for (1 .. 200 * $PostgreSQL::Test::Utils::timeout_default)
	{
		return 0 + slurp_file($path) if -s $path;
		usleep(5000);
	}
	croak "no process reached $moment";
}

# On a busy machine the worker can be too late for a drop, which is then done in
# place.  This gives it longer, for tests in which that drop must be deferred.
sub allow_slow_worker
{
	my ($node) = @_;

	arm_probe($node, 'deferred-overdue', 'nap');
	return;
}

1;
