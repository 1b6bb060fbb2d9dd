# Gives a test a file system of 8MB: a tmpfs, in a mount namespace that ends with
# the test.  It runs the test again inside that namespace, so it must be loaded
# before the test modules take over the output.

package FastDrop::SmallDisk;

use strict;
use warnings;

use Cwd qw(getcwd);
use Exporter qw(import);

our @EXPORT_OK = qw(small_disk);

my $disk = getcwd() . '/small_disk';

sub small_disk
{
	return $disk;
}

if (!$ENV{FASTDROP_DISK_MOUNTED} && !$^C)
{
	# Mounting takes a user namespace in which we are root, and the server one in which we are not.
	my @inside = (
		qw(unshare --map-root-user --mount sh -c),
		'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"', $disk,
		'unshare', "--map-user=$>", '--map-group=' . (split ' ', $))[0]);

	mkdir $disk;
	local $ENV{FASTDROP_DISK_MOUNTED} = 1;
	exec @inside, $^X, (map { "-I$_" } @INC), $0 if system(@inside, 'true') == 0;
	print "1..0 # SKIP this user may not mount a file system in a namespace of its own\n";
	exit;
}

1;
