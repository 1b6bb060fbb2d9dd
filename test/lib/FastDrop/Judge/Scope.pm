# What the grammar knows when it writes a statement for one session, and its ways of choosing.
#
# The knowledge need not be right: a statement that fails must fail in the same
# way on both servers.  It only keeps most statements from failing.

package FastDrop::Judge::Scope;

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(sum0 uniq);

our @EXPORT_OK = qw(chance maybe pick quote weighted);

# setup.sql has the same names.
my @NAMES = ('a' .. 'h');

sub chance
{
	my ($probability) = @_;
	return rand() < $probability;
}

sub pick
{
	my (@choices) = @_;
	return $choices[ int rand @choices ];
}

# maybe(PROBABILITY, TEXT...) returns one of the texts, or else the empty string.
sub maybe
{
	my ($probability, @choices) = @_;
	return chance($probability) ? pick(@choices) : '';
}

# weighted(WEIGHTS) returns a key of the hash, or undef if all weigh nothing.
sub weighted
{
	my ($weights) = @_;
	my @keys = sort keys %$weights;
	my $point = rand() * sum0 @$weights{@keys};

	for my $key (@keys)
	{
		return $key if ($point -= $weights->{$key}) < 0;
	}
	return;
}

sub quote
{
	my ($text) = @_;
	return q{'} . $text =~ s/'/''/gr . q{'};
}

# new(ROUND, BLOCK): ROUND is what the sessions share, and BLOCK this one's transaction block.
sub new
{
	my ($class, $round, $block) = @_;
	return bless { round => $round, block => $block, tables => [], prepared => {} }, $class;
}

# Takes in the output of tables().
sub learn
{
	my ($self, $output) = @_;

	return if $output =~ /tables unknown/;
	$self->{tables} = [];
	for my $line (grep { /^\w\|/ } split /\n/, $output)
	{
		my %table;

		@table{qw(name kind persistence moved large has_body parent indexes keys)} = split /[|]/, $line, -1;
		$table{$_} = [ split ' ', $table{$_} ] for qw(indexes keys);
		$table{$_} = $table{$_} eq 't' for qw(moved large has_body);
		$table{temp} = $table{persistence} eq 't';
		push @{ $self->{tables} }, \%table;
	}
	return;
}

sub tables
{
	my ($self) = @_;
	return @{ $self->{tables} };
}

# table([CONDITION]) returns a table for which CONDITION holds of $_, or undef.  It
# is mostly the one that was used last, since faults take several steps on one table.
sub table
{
	my ($self, $condition) = @_;
	my $round = $self->{round};
	my @fit = grep { $condition ? $condition->() : $_->{kind} ne 'm' } $self->tables or return;
	my ($recent) = grep { $_->{name} eq $round->{recent} } @fit;
	my $table = $recent && chance($round->{focus}) ? $recent : pick(@fit);

	$round->{recent} = $table->{name};
	return $table;
}

# relative(TABLE) returns another table that is temporary if this one is, or undef.
sub relative
{
	my ($self, $table) = @_;

	return pick(grep { $_->{temp} == $table->{temp} && $_->{name} ne $table->{name} && $_->{kind} ne 'm' }
		  $self->tables);
}

# The names of one table, a few or all.
sub several
{
	my ($self) = @_;
	my @all = map { $_->{name} } grep { $_->{kind} ne 'm' } $self->tables or return;

	return @all if chance(0.15);
	return uniq $self->table->{name}, map { pick(@all) } 1 .. pick(0, 0, 0, 1, 2);
}

# Names for new tables.  Now and then the first is taken, which fails or hides a table.
sub free_names
{
	my ($self) = @_;
	my %taken = map { $_->{name} => 1 } $self->tables;
	my @free = grep { !$taken{$_} } @NAMES[ 0 .. $self->{round}{tables} - 1 ];

	unshift @free, pick(@NAMES) if chance(0.04);
	$self->{round}{recent} = $free[0] if @free;
	return @free;
}

# The bounds of a range of IDs, which are mostly new.
sub ids
{
	my ($self) = @_;
	my $count = pick(1, 1, 3, 3, 40, 250);
	my $first = chance(0.05) ? 1 : $self->{round}{next_id};

	$self->{round}{next_id} += $count;
	return ($first, $first + $count - 1);
}

# taste(NAME, CHOICE...) picks with weights that stay the same throughout a round.
sub taste
{
	my ($self, $name, @choices) = @_;
	my $weights = $self->{round}{tastes}{$name} //= { map { $_ => pick(1, 1, 4, 16) } keys @choices };

	return $choices[ weighted($weights) ];
}

sub since
{
	my ($self, $major) = @_;
	return $self->{round}{version} >= $major * 10000;
}

# by_rule(NAME) returns the statements of that rule, without the gaps of the clauses that it left out.
sub by_rule
{
	my ($self, $name) = @_;
	return map { s/ +/ /gr =~ s/ (?=[,)]|$)//gr } $self->{round}{rules}{$name}{write}->($self);
}

# statements(PLACE...) returns the statements of a rule that is meant for one of the places.
sub statements
{
	my ($self, @places) = @_;
	my $rules = $self->{round}{rules};
	my %wanted = map { $_ => 1 } @places;
	my $weights = $self->{round}{weights}{"@places"} //=
	  { map { $_ => $rules->{$_}{weight} } grep { $wanted{ $rules->{$_}{place} } } keys %$rules };

	for (1 .. 20)
	{
		my @statements = $self->by_rule(weighted($weights));

		return @statements if @statements;
	}
	return 'SELECT 1';
}

# nested([COUNT]) returns statements that can stand inside a function.
sub nested
{
	my ($self, $count) = @_;
	return map { $self->statements('anywhere') } 1 .. $count // 1;
}

1;
