# Plays random scripts on a stock server and on ours, and finds where they differ.
#
#   Judge/Author.pm     writes a script from Judge/Grammar/, as the stock server plays it
#   Judge/Player.pm     plays a script's sessions in a fixed interleaving
#   Judge/Shrink.pm     cuts a failing script down
#   Judge/Allowed.pm    says what may differ because an empty table kept its files
#
# The other deliberate differences are in things that no script looks at: file
# numbers, XIDs, statistics counters, WAL records and time.

package FastDrop::Judge;

use strict;
use warnings;

use FastDrop::Judge::Allowed qw(first_gap first_trace may_part without_numbers without_sizes);
use FastDrop::Judge::Author;
use FastDrop::Judge::Player;
use FastDrop::Judge::Server;
use FastDrop::Judge::Shrink qw(shrink);
use List::Util qw(any first min);

sub new
{
	my ($class) = @_;
	my $self = bless { tally => {} }, $class;

	$self->{$_} = FastDrop::Judge::Server->new($_) for qw(stock ours);
	$self->{version} = $self->{stock}->ask('SHOW server_version_num');
	$self->{paths} = [ sort keys %{ $self->{ours}->counts } ];
	return $self;
}

sub server
{
	my ($self, $name) = @_;
	return $self->{$name};
}

# How many rounds and steps there were, and how many of them went which way.
sub tally
{
	my ($self) = @_;
	return $self->{tally};
}

sub _play
{
	my ($self, $name, $steps) = @_;
	my $player = FastDrop::Judge::Player->new($self->{$name});

	return $player->run(sub { $player->play($_) for @$steps });
}

# Returns the first difference between two lists of results, or undef.  If given, a
# function of the step and an output returns the part of that output which counts.
sub _compare
{
	my ($stock, $ours, $counts) = @_;

	$counts //= sub { $_[1] };
	my $step =
	  first { $counts->($_, $stock->[$_]{output}) ne $counts->($_, $ours->[$_]{output}) } 0 .. min($#$stock, $#$ours);

	return if !defined $step;
	return {
		step => $step,
		stock => $stock->[$step]{output},
		ours => $ours->[$step]{output} . ($step < $#$ours ? $ours->[-1]{output} : ''),
		in_sizes => without_sizes($stock->[$step]{output}) eq without_sizes($ours->[$step]{output})
	};
}

# The first difference that path "empty" is not allowed to make, or undef.
sub _forbidden_difference
{
	my ($stock, $ours) = @_;
	my $gap = first_gap($stock);
	my $trace = first_trace($stock);
	my $difference = _compare(
		$stock, $ours,
		sub {
			my ($step, $output) = @_;

			$output = without_numbers($stock->[$step]{sql}, $output) if $step >= $gap;
			return $step >= $trace ? without_sizes($output) : $output;
		}) or return;
	my $step = $difference->{step};

	return $difference if !may_part($stock, $step, $ours->[$step]{output});

	# Whichever way it went, the log must have no alarm.
	return _compare($stock, $ours, sub { $_[0] == $#$ours ? $_[1] : '' });
}

# difference(STEPS [, STOCK_RESULTS]) plays a script and returns how the servers differ, or undef.
sub difference
{
	my ($self, $steps, $stock) = @_;

	$stock //= $self->_play('stock', $steps);
	return if $stock->[-1]{broken};

	my $ours = $self->_play('ours', $steps);

	return if !_compare($stock, $ours);
	my $forbidden = _forbidden_difference($stock, $ours);

	return $forbidden if $forbidden;

	# No other path is allowed any of it.
	$self->{tally}{'scripts played again without path "empty"'}++;
	local $self->{ours}{session_options} = '-c fastdrop.disabled_paths=empty';
	return _compare($stock, $self->_play('ours', [ map { s/disabled_paths = '+\K/empty,/gr } @$steps ]));
}

# replay(STEP...) plays a given script.  It returns the difference as round() does.
sub replay
{
	my ($self, @steps) = @_;

	die "the script has no steps\n" if !@steps;
	my $stock = $self->_play('stock', \@steps);

	die "the stock server could not play the script: $stock->[-1]{output}\n" if $stock->[-1]{broken};
	my $difference = $self->difference(\@steps, $stock) or return;

	return { %$difference, steps => \@steps };
}

sub _count
{
	my ($self, $results) = @_;
	my %pattern = (steps => qr/^/, errors => qr/^SQLSTATE/m, blocked => qr/^\(blocked/, 'set free' => qr/ free\)$/);

	$self->{tally}{rounds}++;
	for my $name (keys %pattern)
	{
		$self->{tally}{$name} += grep { $_->{output} =~ $pattern{$name} } @$results;
	}
	return;
}

# Has a read gone past a file's end, or left its trace?  Or has an index found more rows than its table has?
sub _shows_damage
{
	my ($output) = @_;
	my ($rows) = $output =~ /^rows of \S+: (\d+)/m;

	return $output =~ /^ERROR:  (?:could not read block|.* should be empty but is not)|caught XX001$/m
	  || defined $rows && any { $_ > $rows } $output =~ /^rows by \S+: (\d+)/mg;
}

# round(SEED) writes and plays one script.  It returns the difference, with the script as "steps", or undef.
sub round
{
	my ($self, $seed) = @_;
	my $player = FastDrop::Judge::Player->new($self->{stock});
	my $author = FastDrop::Judge::Author->new($player, $seed, %$self{qw(version paths)});
	my $stock = $player->run(sub { $author->write_script });
	my @steps = map { "$_->{session}: $_->{sql}" } @$stock[ 0 .. $#$stock - 1 ];

	# A fault of the stock server's own leaves nothing to compare with.  Anything else is the judge's.
	if ($stock->[-1]{broken})
	{
		die "seed $seed, at \"$steps[-1]\": $stock->[-1]{output}\n"
		  if $stock->[-1]{output} !~ /terminated by signal|^TRAP: /m;
		$self->{tally}{'rounds that crashed the stock server'}++;
		return;
	}
	$self->_count($stock);

	my $difference = $self->difference(\@steps, $stock) or return;

	# A rolled-back SET TABLESPACE can leave an index pointing past its heap's end, unless we had
	# rebuilt it for the move.  A read there fails, and on either server the next extension adopts
	# that buffer with whatever it happened to hold before.  So nothing later can be compared.
	if (any { _shows_damage($_->{output}) } @$stock[ 0 .. $difference->{step} ])
	{
		$self->{tally}{'rounds in which the stock server met its own damage'}++;
		return;
	}

	# Where a row lands depends a little on when a backend reads its invalidation
	# messages, on any server.  So a difference in sizes alone has to come again.
	if ($difference->{in_sizes} && !any { $self->difference(\@steps) } 1 .. 2)
	{
		$self->{tally}{'rounds whose sizes differed only once'}++;
		return;
	}
	return { %$difference, steps => \@steps };
}

# shrunk(DIFFERENCE) returns one like it with as few steps as will do.
sub shrunk
{
	my ($self, $difference) = @_;
	my @steps = @{ $difference->{steps} };
	my %passed;
	my $fails = sub {
		my @trial = @_;
		my $key = join "\n", @trial;
		my $found = !$passed{$key} && $self->difference(\@trial);

		$found ? ($difference = { %$found, steps => \@trial }) : ($passed{$key} = 1);
		return $found;
	};

	$fails->(@steps[ 0 .. min($difference->{step}, $#steps) ]);
	shrink($fails, @{ $difference->{steps} });
	return $difference;
}

# Returns a difference as a script that can be played again, with the two answers in comments.
sub describe
{
	my ($difference) = @_;
	my @lines = @{ $difference->{steps} };

	splice @lines, min($difference->{step} + 1, scalar @lines), 0,
	  map { ("-- $_:", $difference->{$_} =~ s/^/--     /mgr) } qw(stock ours);
	return join "\n", @lines, '';
}

1;
