# Runs as root beside the torture run, whose servers and tests do not, and keeps
# its disks.  scripts/torture starts it inside the run's mount namespace.
#
# Usage: keeper.pl DIRECTORY SOCKET USER
#
# A connection carries one line and its answer, "ok PATH" or an error.  A request
# names a disk, never a path or a device:
#
#   create NAME KIND MEGABYTES | cut NAME | remount NAME | remove NAME

use strict;
use warnings;

use FastDrop::Torture::Disk;
use IO::Socket::UNIX;

my ($directory, $socket, $user) = @ARGV;
my ($uid, $gid) = (getpwnam $user)[ 2, 3 ];
my %disks;

sub serve
{
	my ($request) = @_;
	my ($verb, $name, @arguments) = $request =~ /\A(\w+) (\w+)(?: (\w+) (\d+))?\n\z/a or die "malformed request\n";

	if ($verb eq 'create')
	{
		$disks{$name} = FastDrop::Torture::Disk->new($directory, $name, @arguments);
		$disks{$name}->mount;
		chown $uid, $gid, $disks{$name}->path or die "could not hand over $name: $!\n";
		return $disks{$name}->path;
	}

	my $disk = $disks{$name} // die "there is no disk $name\n";
	if    ($verb eq 'cut')     { $disk->cut }
	elsif ($verb eq 'remount') { $disk->unmount; $disk->mount }
	elsif ($verb eq 'remove')  { delete($disks{$name})->remove }
	else                       { die "unknown request $verb\n" }
	return $disk->path;
}

local $SIG{PIPE} = 'IGNORE';
umask oct 77;
my $listener = IO::Socket::UNIX->new(Local => "$socket.new", Listen => 100) or die "could not listen: $!\n";
chown $uid, $gid, "$socket.new" and rename "$socket.new", $socket or die "could not hand over $socket: $!\n";

while (my $client = $listener->accept)
{
	print {$client} eval { 'ok ' . serve(scalar <$client> // '') . "\n" } // $@;
	close $client;
}
