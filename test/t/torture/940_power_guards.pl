# The torture run shuts down no file system but its own.  The request itself is
# replaced throughout, and no device is touched, so this needs no rights.

use strict;
use warnings;

use FastDrop::Torture::Disk;
use File::Temp qw(tempdir);
use Test::More;

my $work = tempdir(CLEANUP => 1);
my $path = "$work/disk";
my $requests = 0;

mkdir $path or BAIL_OUT("could not create $path: $!");
symlink $path, "$work/link" or BAIL_OUT("could not create a link: $!");

no warnings qw(redefine once);    ## no critic (ProhibitNoWarnings)
local *FastDrop::Torture::Disk::shut_down = sub { $requests++ };

sub outcome
{
	my ($where, @loop_devices) = @_;
	my $disk = bless { directory => $work, path => $where }, 'FastDrop::Torture::Disk';

	local *FastDrop::Torture::Disk::loop_devices_of = sub { @loop_devices };
	$requests = 0;
	return (eval { $disk->cut; 'done' } // $@) . " after $requests requests";
}

# As if the mount had failed, even with a losetup that agrees.
like(outcome($path, (stat $path)[0]), qr{device of (?:/|the work directory) .* after 0}s, 'a plain folder is refused');

# From here on / is device 1, the work directory 2, and the descriptor as given.
my $opened;
local *FastDrop::Torture::Disk::device_of = sub { ref $_[0] ? $opened : $_[0] eq '/' ? 1 : 2 };

for (
	[ 1, [1], qr{device of / .* after 0}s, 'the device of / is refused' ],
	[ 2, [2], qr/device of the work directory .* after 0/s, 'so is that of the work directory' ],
	[ 3, [], qr/not on the loop device .* after 0/s, 'and any device, if the image has none' ],
	[ 3, [4], qr/not on the loop device .* after 0/s, "and one that is not the image's" ],
	[ 3, [ 3, 4 ], qr/not on the loop device .* after 0/s, 'and one of two' ],
	[ 3, [3], qr/^done after 1/, "the image's own is shut down" ])
{
	($opened, my ($loop_devices, $expected, $name)) = @$_;
	like(outcome($path, @$loop_devices), $expected, $name);
}
like(outcome("$work/link", 3), qr/^refusing.* after 0/s, 'but not through a link');

done_testing();
