# A client of the torture run, which alone changes the tables of its schema.
#
# Its script is written in advance, with the model after each operation.  Every
# transaction also records its number in table "ledger", so after a crash the
# database tells whether the one that was in flight committed.

package FastDrop::Torture::Client;

use strict;
use warnings;

use Carp qw(croak);
use FastDrop::Torture::Run qw(stock);
use FastDrop::Torture::Session;
use FastDrop::Torture::Workload qw(after_crash describe_model);

my $REPORT_FILES = q{SELECT 'files', string_agg(relfilenode::text, ' ') FROM pg_class }
  . q{WHERE relowner = current_user::regrole AND relpersistence <> 't'};
my $REPORT_LSN = q{SELECT 'lsn', pg_current_wal_insert_lsn() - '0/0'};

# At the edge of a page, a redo point lies this far past the insert position at most.
my $WAL_PAGE_HEADER = 40;

sub new
{
	my ($class, $node, $name) = @_;

	$node->safe_psql(
		'postgres', qq{
		CREATE ROLE $name SUPERUSER LOGIN;
		CREATE SCHEMA $name;
		INSERT INTO ledger VALUES ('$name', 0)});
	return bless { name => $name, model => {}, committed => 0 }, $class;
}

sub name  { my ($self) = @_; return $self->{name} }
sub model { my ($self) = @_; return $self->{model} }

# A prepared transaction's name says how it is to end, should a crash leave it.
sub _ending
{
	my ($self, $operation) = @_;
	my $verb = $operation->{commits} ? 'COMMIT' : 'ROLLBACK';
	my $name = "'$verb $self->{name}'";

	return "$verb;" if !$operation->{prepared};
	return "PREPARE TRANSACTION $name;", 'SELECT FROM pg_sleep(0.03);', "$verb PREPARED $name;";
}

sub _script
{
	my ($self, $number, $operation) = @_;

	return map { "$_\n" } 'BEGIN;',
	  "UPDATE ledger SET operation = $number WHERE client = current_user;",
	  (map { /^(?:CREATE|TRUNCATE)/ ? "$_;\n$REPORT_FILES;" : "$_;" } @{ $operation->{statements} }),
	  "$REPORT_FILES;", "$REPORT_LSN;", $self->_ending($operation),
	  "\\echo done|$number", "$REPORT_LSN;", map { "$_;" } @{ $operation->{afterwards} };
}

# start(NODE, COUNT, MAKER, ARGUMENT...) starts a session on so many operations from MAKER.
sub start
{
	my ($self, $node, $count, $maker, @arguments) = @_;
	my $model = $self->{model};
	my @operations;

	for (1 .. $count)
	{
		push @operations, $maker->($model, stock(), @arguments);
		$model = $operations[-1]{model};
	}
	return $self->play($node, @operations);
}

# play(NODE, OPERATION...) starts a session on those.
sub play
{
	my ($self, $node, @operations) = @_;
	my $number = $self->{committed};

	$self->{plan} = { map { ++$number => $_ } @operations };
	$self->{session} = FastDrop::Torture::Session->new(
		$node, $self->{name}, "dbname=postgres user=$self->{name}",
		join '', "\\set ON_ERROR_STOP on\n$REPORT_FILES;\n",
		map { $self->_script($_, $self->{plan}{$_}) } $self->{committed} + 1 .. $number);
	return $self->{session};
}

# From now on an error that matches the pattern only ends the script.  Any other fails the run.
sub tolerate
{
	my ($self, $pattern) = @_;

	$self->{tolerated} = $pattern;
	return;
}

# Has such an error ended the script?
sub gave_up
{
	my ($self) = @_;
	my ($error) = $self->{session}->errors =~ /(ERROR: .*)\n/ or return 0;

	croak "$self->{name} failed: $error" if !$self->{tolerated} || $error !~ $self->{tolerated};
	return 1;
}

# How many operations of this script have been acknowledged?
sub progress
{
	my ($self) = @_;

	$self->gave_up;
	return scalar(() = $self->{session}->output =~ /^done/mg);
}

# Has the script ended, at its end or by a tolerated error?
sub has_ended
{
	my ($self) = @_;

	return $self->gave_up || $self->progress == keys %{ $self->{plan} };
}

# End the session, if an error has not.
sub stop
{
	my ($self, $node) = @_;

	$node->safe_psql('postgres', "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '$self->{name}'")
	  if !$self->gave_up;
	return;
}

# Once the session has ended, adopt the model of the last transaction that committed.
sub settle
{
	my ($self, $in_ledger) = @_;

	$self->{session}->finish;
	my $in_flight = $self->{committed} + $self->progress + 1;
	my ($acknowledged) = grep { $self->{plan}{$_}{commits} } reverse $self->{committed} + 1 .. $in_flight - 1;

	$acknowledged //= $self->{committed};
	croak "$self->{name} committed up to $acknowledged, but the database has $in_ledger"
	  if $in_ledger != $acknowledged
	  && !($in_ledger == $in_flight && $self->{plan}{$in_flight}{commits});

	$self->{model} = $self->{plan}{$in_ledger}{model} if $in_ledger != $self->{committed};
	$self->{committed} = $in_ledger;
	return;
}

# A crash has emptied the unlogged tables.
sub recover
{
	my ($self) = @_;

	after_crash($self->{model});
	return;
}

sub expected_contents
{
	my ($self) = @_;
	return describe_model($self->{name}, $self->{model});
}

# The file numbers that a stock server is sure to have removed: those that were
# out of use at an acknowledged commit.  It keeps the files of a transaction that
# was in flight, or whose abort record was not flushed by a later commit.
#
# It also keeps them if it crashes after a checkpoint that began in mid-commit.
# A deferred drop may have been acknowledged by then, so pass the point where
# recovery began to have such a commit excused.
sub removed_files
{
	my ($self, $redo) = @_;
	my (%seen, @current, $lsn, @removed);
	my @lines = map { [ split /[|]/ ] } split /\n/, $self->{session}->output;

	while (my $line = shift @lines)
	{
		my ($kind, $value) = @$line;

		$lsn = $value if $kind eq 'lsn';
		@seen{ @current = split ' ', $value // '' } = () if $kind eq 'files';
		next if $kind ne 'done' || !$self->{plan}{$value}{commits};

		delete @seen{@current};
		push @removed, keys %seen
		  if !defined $redo || $redo <= $lsn || @lines && $redo > $lines[0][1] + $WAL_PAGE_HEADER;
		%seen = map { $_ => undef } @current;
	}
	return @removed;
}

1;
