# One psql that takes a statement at a time, without making the caller wait for it.
#
# A statement's output is its notices, rows, command tag and error, in the order
# in which a user would see them.

package FastDrop::Judge::Session;

use strict;
use warnings;

use IO::Select;
use IPC::Open3 qw(open3);

my $END = '-- end of output --';

sub new
{
	my ($class, $connection) = @_;

	# Errors share the pipe of the rows, which keeps the two in order.
	my $child = open3(my $to, my $from, undef, qw(psql -XAt -v SHOW_CONTEXT=never -d), $connection);
	my $self = bless { child => $child, to => $to, from => $from, output => '' }, $class;

	$self->{pid} = $self->query('SELECT pg_backend_pid()');
	return $self;
}

# The process ID of the session's backend.
sub pid
{
	my ($self) = @_;
	return $self->{pid};
}

sub start
{
	my ($self, $sql) = @_;

	$sql .= ' \g' if $sql !~ /\\g /;

	# A psql that has gone shows as the end of its output.
	local $SIG{PIPE} = 'IGNORE';
	syswrite $self->{to}, "$sql\n\\if :ERROR \\echo SQLSTATE :SQLSTATE \\endif \\echo '$END'\n";
	return;
}

# poll(SECONDS) returns the statement's output, or undef if it is still running by then.
sub poll
{
	my ($self, $seconds) = @_;
	my $pipe = IO::Select->new($self->{from});

	while ($pipe->can_read($seconds))
	{
		sysread $self->{from}, $self->{output}, 65536, length $self->{output}
		  or die "a session was lost: $self->{output}\n";
		next if $self->{output} !~ s/\n?\Q$END\E\n\z//;
		return substr $self->{output}, 0, length $self->{output}, '';
	}
	return;
}

# Waits for the statement's output.
sub finish
{
	my ($self) = @_;
	return $self->poll($PostgreSQL::Test::Utils::timeout_default) // die "a statement hangs\n";
}

# query(SQL) runs a statement of the judge's own, which must not fail.
sub query
{
	my ($self, $sql) = @_;

	$self->start($sql);
	my $output = $self->finish;

	die "$sql: $output\n" if $output =~ /^SQLSTATE /m;
	return $output;
}

sub quit
{
	my ($self) = @_;
	my $child = delete $self->{child} or return;

	# This also runs while the test exits, whose status must stay as it is.
	local $? = 0;
	kill 'TERM', $child;
	waitpid $child, 0;
	return;
}

sub DESTROY
{
	my ($self) = @_;
	return $self->quit;
}

1;
