# Plays a script on one server, so that its course depends on the script alone.
#
# A script is a list of steps, each "SESSION: STATEMENT" or one of these:
#
#   0: \wal_level LEVEL   as the first step; the default is replica
#   N: \quit              ends session N; its next step starts a new one
#   0: \crash             ends every session by a crash
#   0: \audit             ends every session, and looks for pages and files left behind
#
# Any list of steps is a script, which is what lets one be shrunk.
#
# Only one session ever runs.  A step is over when its statement has finished or
# the lock manager says that it is blocked, and a statement that it set free has
# done the same.  The clock decides only when we ask.  Two waiters could be set
# free together and race, so the second to block is cancelled.  That also breaks
# every deadlock.  A step for the session that waits cancels its wait.

package FastDrop::Judge::Player;

use strict;
use warnings;

use FastDrop::Judge::Block;
use List::Util qw(any min);

my $TAG = qr/^(?!SQLSTATE)[A-Z][A-Z \d]*$/;

sub new
{
	my ($class, $server) = @_;
	return bless { server => $server, sessions => {}, blocks => {}, results => [] }, $class;
}

sub block
{
	my ($self, $name) = @_;
	return $self->{blocks}{$name} //= FastDrop::Judge::Block->new;
}

# The name of the session that is blocked, or the empty string.
sub waiter
{
	my ($self) = @_;
	return $self->{waiting} ? $self->{waiting}{session} : '';
}

# What differs between two stock servers too: file numbers, OIDs, XIDs, LSNs and PIDs, the
# numbers of temporary schemas, and which of several bad rows is met first.
sub _mask
{
	local $_ = shift;

	s/\b(pg_(?:toast_)?temp|pg_toast|RI_ConstraintTrigger_[ac])_\d+/$1/g;
	s{"(?:base|pg_tblspc)/[^"]*"}{"file"}g;
	s/\b(OID|database|relation|transaction|pivot|toast value|process) \d+/$1 N/gi;
	s/(?<=[ "])1\d{8}\b/N/g;    # any other OID: digests are in parentheses, and nothing else is that large
	s{\blsn=[0-9A-F]+/[0-9A-F]+}{lsn=N}g;
	s/^(DETAIL: .*?(?:=| contains )) ?\(.*\)/$1(row)/mg;

	# A cast to regclass takes no lock, so on any server a cache may still know a table that is gone.
	s/^ERROR:  (?:syntax error at or near "N"|relation "\w" does not exist).*?^SQLSTATE \w+/ERROR:  gone\nSQLSTATE 42P01/ms
	  if /^LINE \d: (?:SELECT contents|.*hashtext)/m;
	return $_;
}

sub _record
{
	my ($self, $result, $output) = @_;
	my $block = $self->block($result->{session});

	# psql prints a notice when it arrives, which may be before the tags of earlier statements.
	if ($result->{sql} =~ /\\;/)
	{
		my @lines = split /\n/, $output;

		$output = join "\n", (grep { !/$TAG/ } @lines), grep { /$TAG/ } @lines;
	}
	$result->{output} .= _mask($output);
	$result->{undid} = $block->follow($result->{sql}, $output);
	$result->{level} = $block->level;
	return;
}

# Returns true once the statement has finished, or false once it is blocked.
sub _settle
{
	my ($self, $result, $patience) = @_;
	my $session = $self->{sessions}{ $result->{session} };
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my $output;

	until (defined($output = $session->poll($patience)))
	{
		return 0 if $self->{server}->is_blocked($session);
		die "a statement hangs\n" if time > $deadline;
		$patience = min(2 * $patience + 0.001, 0.1);
	}
	$self->_record($result, $output);
	return 1;
}

sub _cancel
{
	my ($self, $result) = @_;
	my $session = $self->{sessions}{ $result->{session} };

	$self->{server}->cancel($session);
	$self->_record($result, $session->finish);
	return;
}

sub _cancel_waiter
{
	my ($self) = @_;

	$self->_cancel(delete $self->{waiting}) if $self->{waiting};
	return;
}

# Would the statement's effect depend on the clock, as things stand?
sub _would_race
{
	my ($self, $session, $sql) = @_;

	# These take no lock, so an open transaction learns of them whenever it next reads its messages.
	return $self->{waiting} || any { $_->level } values %{ $self->{blocks} }
	  if $sql =~ /^(?:GRANT|REVOKE|(?:CREATE|DROP) EVENT TRIGGER)/;

	# VACUUM tries for its exclusive lock for some seconds, unknown to the lock manager.
	# A session that ends goes on working after it has released its locks.
	return $self->{waiting} || !$self->{server}->is_alone($session)
	  if $sql eq '\quit' || $sql =~ /^VACUUM/ && $sql !~ /FULL|TRUNCATE off, INDEX_CLEANUP off/;
	return 0;
}

sub _quit
{
	my ($self, $name) = @_;
	my $session = delete $self->{sessions}{$name};

	delete $self->{blocks}{$name};
	$session->quit;
	$self->{server}->await_exit($session->pid);
	return;
}

sub _end_sessions
{
	my ($self) = @_;
	my @names = sort keys %{ $self->{sessions} };

	# One session's exit may need the locks of another.
	$self->_cancel_waiter;
	$self->{sessions}{$_}->query('ROLLBACK') for @names;
	$self->{server}->roll_back_prepared;
	$self->_quit($_) for @names;
	return;
}

sub _play_on_server
{
	my ($self, $result) = @_;

	if ($result->{sql} eq '\crash')
	{
		$self->_cancel_waiter;
		$self->{server}->crash;
		$self->{$_} = {} for qw(sessions blocks);
	}
	elsif ($result->{sql} eq '\audit')
	{
		$self->_end_sessions;
		$result->{output} = $self->{server}->audit;
	}
	return;
}

sub _play_in_session
{
	my ($self, $result) = @_;
	my ($name, $sql) = @$result{qw(session sql)};
	my $session = $self->{sessions}{$name} //= $self->{server}->new_session;

	$self->_cancel_waiter if $self->waiter eq $name;
	if ($self->_would_race($session, $sql))
	{
		@$result{qw(output level)} = ('(left out)', $self->block($name)->level);
		return;
	}
	if ($sql eq '\quit')
	{
		@$result{qw(undid level)} = (0, 0);
		return $self->_quit($name);
	}

	$self->{server}->flush_wal if $sql =~ /^VACUUM/;
	$session->start($sql);
	if (!$self->_settle($result, 0.003))
	{
		$result->{output} = "(blocked)\n";
		return $self->{waiting} = $result if !$self->{waiting};
		$self->_cancel($result);
	}
	if ($self->{waiting} && $self->_settle($self->{waiting}, 0))
	{
		$result->{output} .= "\n(sets session " . $self->waiter . ' free)';
		delete $self->{waiting};
	}
	return;
}

# play(STEP) returns its result, which is filled in later if the statement is blocked:
#
#   number, session, sql   the step
#   output                 what must be the same on both servers
#   level, undid           the session's level afterwards, and what was undone: see Block.pm
sub play
{
	my ($self, $step) = @_;
	my ($name, $sql) = $step =~ /^(\d): (.+)$/ or die "not a step: $step\n";
	my $result = { number => scalar @{ $self->{results} }, session => $name, sql => $sql, output => '' };

	$self->{server}->prepare($sql =~ /^\\wal_level (\w+)$/ ? $1 : 'replica') if !$result->{number};
	push @{ $self->{results} }, $result;
	$name ? $self->_play_in_session($result) : $self->_play_on_server($result);
	return $result;
}

# run(CODE) calls CODE, which plays the steps, and returns all their results.  A
# last one holds the log's alarms, and is "broken" if the server crashed or hung.
sub run
{
	my ($self, $code) = @_;
	my $broken = eval { $code->(); $self->_end_sessions; 1 } ? '' : $@;

	$self->{server}->restart('immediate') if $broken;
	$self->{sessions} = {};
	return [
		@{ $self->{results} },
		{ session => 0, sql => '\end', broken => $broken, output => $broken . $self->{server}->alarms }
	];
}

1;
