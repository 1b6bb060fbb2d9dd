# A file system in an image file, on a loop device, whose power can be cut.  This
# is root's side; the tests reach it through keeper.pl.
#
# The shutdown request stops whichever file system its descriptor is on, so a
# wrong one would stop the machine.  cut() is the only place that sends it, and
# only after it has checked that very descriptor.

package FastDrop::Torture::Disk;

use strict;
use warnings;

use Carp qw(croak);
use Fcntl qw(O_RDONLY O_DIRECTORY O_NOFOLLOW O_WRONLY O_CREAT O_EXCL);
use IPC::Run;
use Time::HiRes qw(sleep);

my $FS_IOC_SHUTDOWN = 0x8004587d;
my $NOLOGFLUSH = 2;
my $UNMOUNT_SECONDS = 30;

my %kinds = (
	ext4 => { make => [qw(mkfs.ext4 -q -b 4096 -m 0 -E lazy_journal_init=1)], options => 'loop,noinit_itable' },
	xfs => { make => [qw(mkfs.xfs -q)], options => 'loop' });

sub _run
{
	my @command = @_;

	system(@command) == 0 or croak "@command failed";
	return;
}

# new(DIRECTORY, NAME, KIND, MEGABYTES) makes DIRECTORY/NAME.img, to be mounted on DIRECTORY/NAME.
sub new
{
	my ($class, $directory, $name, $kind, $megabytes) = @_;
	my $path = "$directory/$name";

	croak "unknown file system \"$kind\"" if !$kinds{$kind};
	sysopen my $image, "$path.img", O_WRONLY | O_CREAT | O_EXCL, oct 600 or croak "could not create $path.img: $!";
	truncate $image, $megabytes * 2**20 or croak "could not size $path.img: $!";
	close $image;
	mkdir $path or croak "could not create $path: $!";
	_run(@{ $kinds{$kind}{make} }, "$path.img");
	return bless { directory => $directory, path => $path, kind => $kind }, $class;
}

sub path { my ($self) = @_; return $self->{path} }

# The kernel detaches the loop device at the unmount, or when the mount namespace ends.
sub mount
{
	my ($self) = @_;

	_run('mount', '-t', $self->{kind}, '-o', $kinds{ $self->{kind} }{options}, "$self->{path}.img", $self->{path});
	return;
}

# A server removes its PID file, and so counts as stopped, a little before it lets go of the disk.
sub unmount
{
	my ($self) = @_;
	my $deadline = time + $UNMOUNT_SECONDS;

	while (time < $deadline)
	{
		return if IPC::Run::run([ 'umount', $self->{path} ], '2>', '/dev/null');
		sleep 0.02;
	}
	_run('umount', $self->{path});
	return;
}

sub remove
{
	my ($self) = @_;

	$self->unmount;
	unlink "$self->{path}.img" and rmdir $self->{path} or croak "could not remove $self->{path}: $!";
	return;
}

# The numbers of the loop devices to which the kernel has attached an image.
sub loop_devices_of
{
	my ($image) = @_;

	open my $losetup, '-|', qw(losetup --list --noheadings --output NAME --associated), $image
	  or croak "could not run losetup: $!";
	chomp(my @names = <$losetup>);
	close $losetup or croak 'losetup failed';
	return map { (stat)[6] } grep { -b } @names;
}

sub device_of
{
	my ($file) = @_;

	return (stat $file)[0] // croak "could not stat $file: $!";
}

sub shut_down
{
	my ($handle) = @_;
	my $flags = pack 'L', $NOLOGFLUSH;

	ioctl $handle, $FS_IOC_SHUTDOWN, $flags or croak "could not shut the file system down: $!";
	return;
}

# Lose all that has not reached the image: dirty pages, and the open part of the journal.
sub cut
{
	my ($self) = @_;
	my $refusal = "refusing to shut down $self->{path}";

	sysopen my $handle, $self->{path}, O_RDONLY | O_DIRECTORY | O_NOFOLLOW or croak "$refusal: $!";
	my $device = device_of($handle);
	my @ours = loop_devices_of("$self->{path}.img");

	croak "$refusal: it is on the device of /" if $device == device_of('/');
	croak "$refusal: it is on the device of the work directory" if $device == device_of($self->{directory});
	croak "$refusal: it is not on the loop device of its image" if @ours != 1 || $device != $ours[0];
	shut_down($handle);
	close $handle;
	return;
}

1;
