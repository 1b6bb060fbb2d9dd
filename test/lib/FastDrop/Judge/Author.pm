# Writes one random script, a step at a time, while the stock server plays it.
#
# The server's answers tell which tables exist and which sessions are blocked, so
# we keep no model of the database.  A seed gives the same script on the same
# server version.  Each round draws its own weights for the grammar's rules and
# leaves many out, since a fault that needs three rare statements in a row would
# hardly ever come up in an even mix.
#
# A rule is NAME => [WEIGHT, PLACE, CODE].  CODE takes a Scope and returns
# statements, or nothing if it finds no table to work on.  The places are:
#
#   anywhere   also inside a function, a trigger or a list of statements
#   top        only as a statement of its own
#   inside     only in a transaction block
#   outside    only outside one
#
# A rule whose name ends in "!" is never left out.

package FastDrop::Judge::Author;

use strict;
use warnings;

use Digest::MD5 qw(md5);
use FastDrop::Judge::Grammar::Alter;
use FastDrop::Judge::Grammar::Control;
use FastDrop::Judge::Grammar::Create;
use FastDrop::Judge::Grammar::Remove;
use FastDrop::Judge::Grammar::Rows;
use FastDrop::Judge::Scope qw(chance pick);

my $STEPS = 300;

my %RULES = (
	FastDrop::Judge::Grammar::Alter::rules(),
	FastDrop::Judge::Grammar::Control::rules(),
	FastDrop::Judge::Grammar::Create::rules(),
	FastDrop::Judge::Grammar::Remove::rules(),
	FastDrop::Judge::Grammar::Rows::rules());

sub _draw_rule
{
	my ($name) = @_;
	my ($weight, $place, $write) = @{ $RULES{$name} };

	$weight *= $name =~ /!$/ ? pick(1, 1, 2) : pick(0, 0, 0, 1, 1, 5);
	return { weight => $weight, place => $place, write => $write };
}

# new(PLAYER, SEED, version => NUMBER, paths => [NAME...])
sub new
{
	my ($class, $player, $seed, %server) = @_;

	# Neighbouring seeds would begin with nearly the same numbers.
	srand unpack 'N', md5($seed);
	my $round = {
		%server,
		rules => { map { $_ => _draw_rule($_) } sort keys %RULES },
		sessions => pick(1, 2, 3),
		tables => pick(2, 3, 5, 8),
		focus => pick(0.4, 0.7, 0.9),
		recent => '',
		next_id => 1,
		gids => [],

		# A change takes a restart, so it comes once in many rounds.
		wal_level => (qw(logical replica logical minimal))[ $seed / 16 % 4 ]
	};

	return bless { player => $player, round => $round, sessions => {} }, $class;
}

sub _play
{
	my ($self, $name, $sql) = @_;

	return $self->{player}->play("0: $sql") if !$name;

	my $session = $self->_session($name);
	my $result = $self->{player}->play("$name: $sql");

	# Look again at the tables when they may have changed, or a change was undone or became public.
	$session->{stale} = $session->{has_changed} = 1
	  if "$sql $result->{output}" =~ /CREATE|DROP|ALTER|DISCARD|EXECUTE|VACUUM|INTO [A-Z]/;
	$session->{stale} = 1 if $session->{has_changed} && defined $result->{undid};
	if (!$result->{level} && delete $session->{has_changed} || $sql =~ /PREPARED/)
	{
		$_->{stale} = 1 for values %{ $self->{sessions} };
	}
	delete $self->{sessions}{$name} if $sql eq '\quit' && $result->{output} eq '';
	return $result;
}

# "plan" holds the statements that have been written for a session and not played yet.
sub _session
{
	my ($self, $name) = @_;

	return $self->{sessions}{$name} //= {
		scope => FastDrop::Judge::Scope->new($self->{round}, $self->{player}->block($name)),
		stale => 1,
		plan => [
			'SET temp_buffers = ' . pick(100, 4096, 32768, 32768),
			'SET fastdrop.defer_threshold = ' . pick(-1, -1, 0, 64) ]
	};
}

sub _look
{
	my ($self, $name) = @_;
	my $session = $self->_session($name);

	$session->{scope}->learn($self->_play($name, 'SELECT * FROM tables()')->{output});
	$session->{stale} = 0;
	return;
}

sub _step
{
	my ($self, $name) = @_;
	my $session = $self->_session($name);
	my $block = $self->{player}->block($name);
	my $plan = $session->{plan};

	if ($block->failed)
	{
		return $self->_play($name, pick('ROLLBACK', 'COMMIT', map { ("ROLLBACK TO $_") x 4 } $block->savepoints));
	}
	return $self->_look($name) if !@$plan && $session->{stale};
	@$plan = $session->{scope}->statements(qw(anywhere top), $block->level ? 'inside' : 'outside') if !@$plan;
	return $self->_play($name, shift @$plan);
}

# Examines every table that the session can see.
sub _examine
{
	my ($self, $name) = @_;

	$self->_play($name, 'RESET ROLE');
	$self->_look($name);
	for my $table (map { $_->{name} } $self->_session($name)->{scope}->tables)
	{
		$self->_play($name, "SELECT $_('$table')") for qw(contents sizes damage);
	}
	return;
}

sub _finish
{
	my ($self) = @_;
	my $player = $self->{player};
	my @names = sort keys %{ $self->{sessions} };

	# The waiter goes last, so that the others may set it free.
	for my $name (sort { ($a eq $player->waiter) <=> ($b eq $player->waiter) } @names)
	{
		$self->_play($name, pick('COMMIT', 'COMMIT', 'ROLLBACK'));
	}
	$self->_play(1, pick('COMMIT', 'ROLLBACK') . " PREPARED '$_'") for @{ $self->{round}{gids} };
	$self->_examine($_) for @names;
	$self->_play(1, 'SELECT decoded()') if $self->{round}{wal_level} eq 'logical';
	return;
}

sub write_script
{
	my ($self) = @_;
	my $round = $self->{round};
	my $crash_at = chance(0.1) ? $STEPS - int rand $STEPS / 2 : 0;
	my $name = 1;

	$self->_play(0, "\\wal_level $round->{wal_level}");
	$self->_play($name, q{SELECT FROM pg_create_logical_replication_slot('judge', 'test_decoding')})
	  if $round->{wal_level} eq 'logical';

	for my $step (1 .. $STEPS)
	{
		my $waiter = $self->{player}->waiter;

		# A waiter that nobody sets free is cancelled sooner or later.
		$name = pick(grep { $_ ne $waiter || chance(0.05) } 1 .. $round->{sessions}) // $waiter
		  if $name eq $waiter || chance(0.2);
		$self->_step($name);
		next if $step != $crash_at;
		$self->_play(0, '\crash');
		$self->{sessions} = {};
	}
	$self->_finish;
	$self->_play(0, '\audit');
	return;
}

1;
