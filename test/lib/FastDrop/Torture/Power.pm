# The disks of a node in a run that cuts the power, as keeper.pl provides them.
#
# To cut the power we stop every process, shut the file systems down, and only
# then kill.  So no process sees an I/O error, or acts after the loss.  What the
# kernel had already sent to the device survives: a disk's own cache is not modelled.

package FastDrop::Torture::Power;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use FastDrop::Torture::Run qw(await file_system);
use IO::Handle;
use IO::Socket::UNIX;
use List::Util qw(all none);
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(new_disk remove_disks sync_disks cut_power fill_disk unfill_disk);

# For each node's name, { DISK => MOUNT POINT }.
my %disks;

sub _ask
{
	my ($request) = @_;

	await('the keeper', sub { -S $ENV{TORTURE_KEEPER} });
	my $keeper = IO::Socket::UNIX->new(Peer => $ENV{TORTURE_KEEPER}) or croak "could not reach the keeper: $!";

	print {$keeper} "$request\n";
	my $answer = <$keeper> // 'no answer';
	return $answer =~ /\Aok (.*)/ ? $1 : croak "could not $request: $answer";
}

# new_disk(NODE, MEGABYTES) returns the mount point of a disk that loses power with the node.
sub new_disk
{
	my ($node, $megabytes) = @_;
	my $name = join '_', $node->name, $$, scalar keys %{ $disks{ $node->name } };

	return $disks{ $node->name }{$name} = _ask("create $name " . file_system() . " $megabytes");
}

sub remove_disks
{
	my ($node) = @_;

	_ask("remove $_") for keys %{ delete $disks{ $node->name } // {} };
	return;
}

# Make durable what the test itself has written there.
sub sync_disks
{
	my ($node) = @_;

	system_or_bail('sync', '--file-system', $_) for values %{ $disks{ $node->name } // {} };
	return;
}

# A process's state and parent, or nothing if it is gone.
sub _status
{
	my ($pid) = @_;

	open my $file, '<', "/proc/$pid/stat" or return;
	my $line = <$file> // '';
	close $file;
	return $line =~ /.*[)] (\S) (\d+)/s;
}

sub _freeze
{
	my @pids = @_;

	kill 'STOP', @pids;
	await('processes to stop', sub { all { ((_status($_))[0] // 'X') =~ /[TZX]/ } @pids });
	return @pids;
}

# As another program's fsync would.  Cuts and unlinks then survive, and unsynced data still does not.
sub _commit_journal
{
	my ($path) = @_;

	utime undef, undef, $path or croak "could not touch $path: $!";
	open my $folder, '<', $path or croak "could not open $path: $!";
	$folder->sync or croak "could not sync $path: $!";
	close $folder;
	return;
}

# cut_power(NODE, COMMIT_JOURNAL) returns with the node down, and its disks as a reboot finds them.
sub cut_power
{
	my ($node, $commit_journal) = @_;
	my $own = $disks{ $node->name };
	my ($postmaster) = _freeze(slurp_file($node->data_dir . '/postmaster.pid') =~ /\A(\d+)/);
	my @children = _freeze(grep { ((_status($_))[1] // 0) == $postmaster } map { m{(\d+)\z} } glob '/proc/[0-9]*');

	_commit_journal($_) for $commit_journal ? values %$own : ();
	_ask("cut $_") for keys %$own;
	kill 'KILL', @children, $postmaster;
	await('processes to end', sub { none { -e "/proc/$_" } $postmaster, @children });
	_ask("remount $_") for keys %$own;

	unlink $node->data_dir . '/postmaster.pid';
	$node->_update_pid(0);
	return;
}

# fill_disk(MOUNT POINT) takes whatever room there is now.
sub fill_disk
{
	my ($path) = @_;

	for my $bytes (map { 2**$_ } 26, 22, 18, 14)
	{
		1 while run_log([ 'fallocate', '--offset', -s "$path/filler" || 0, '--length', $bytes, "$path/filler" ],
			'2>', '/dev/null');
	}
	return;
}

sub unfill_disk
{
	my ($path) = @_;

	unlink "$path/filler";
	system_or_bail('sync', '--file-system', $path);
	return;
}

1;
