# Plays random scripts on a stock server and on ours, and finds where they differ.
#
#   Judge/Author.pm     writes a script from Judge/Grammar/, as the stock server plays it
#   Judge/Player.pm     plays a script's sessions in a fixed interleaving
#   Judge/Shrink.pm     cuts a failing script down
#
# The deliberate differences, in docs/internals.md, are in things that no script
# looks at: file numbers, XIDs, statistics counters, WAL records and time.

package FastDrop::Judge;

use strict;
use warnings;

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

sub _without_sizes
{
	my ($output) = @_;
	return $output =~ s/^size of .*//mgr;
}

# Returns the first difference between two lists of results, or undef.
sub _compare
{
	my ($stock, $ours) = @_;
	my $step = first { $stock->[$_]{output} ne $ours->[$_]{output} } 0 .. min($#$stock, $#$ours);

	return if !defined $step;
	return {
		step => $step,
		stock => $stock->[$step]{output},
		ours => $ours->[$step]{output} . ($step < $#$ours ? $ours->[-1]{output} : ''),
		in_sizes => _without_sizes($stock->[$step]{output}) eq _without_sizes($ours->[$step]{output})
	};
}

# difference(STEPS [, STOCK_RESULTS]) plays a script and returns how the servers differ, or undef.
sub difference
{
	my ($self, $steps, $stock) = @_;

	$stock //= $self->_play('stock', $steps);
	return if $stock->[-1]{broken};
	return _compare($stock, $self->_play('ours', $steps));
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
		die "seed $seed, at \"$steps[-1]\": $stock->[-1]{output}\n" if $stock->[-1]{output} !~ /terminated by signal/;
		$self->{tally}{'rounds that crashed the stock server'}++;
		return;
	}
	$self->_count($stock);

	my $difference = $self->difference(\@steps, $stock) or return;

	# The stock server can trip over a cached name of a table that is gone.  Taking any lock first spares it that.
	if ($difference->{stock} =~ /^ERROR:  cache lookup failed for relation/m
		&& $difference->{ours} =~ /^SQLSTATE 42P01/m)
	{
		$self->{tally}{'rounds in which the stock server met a stale cache'}++;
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
