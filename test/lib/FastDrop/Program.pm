# Runs the pg_fastdrop program for the TAP tests.  All text is bytes, in UTF-8.

package FastDrop::Program;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use FastDrop;
use IPC::Run;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  use_node make_tables relations program start_program finish_program
  start_on_terminal on_terminal drop_tables drop_after outcomes refuses
  kill_program hold release wait_for_lock
);
## use critic

my $node;

# use_node(NODE) points all that follows at the node's database postgres.
sub use_node
{
	($node) = @_;
	return $node;
}

# make_tables(SCHEMA, COUNT, DEFINITION) creates t1, t2, ...  The definition is
# a string for format(), with the table's number as %1$s.
sub make_tables
{
	my ($schema, $count, $definition) = @_;

	$definition //= '(id int PRIMARY KEY, note text)';
	sql($node, qq{
		CREATE SCHEMA IF NOT EXISTS $schema;
		DO \$\$ BEGIN FOR i IN 1..$count LOOP
			EXECUTE format(\$f\$CREATE TABLE $schema.t%1\$s $definition\$f\$, i);
			IF i % 10 = 0 THEN COMMIT; END IF;
		END LOOP; END \$\$});
	return;
}

# relations(SCHEMA) returns the names of its tables and views, sorted, in one string.
sub relations
{
	my ($schema) = @_;

	return sql($node, qq{
		SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
		WHERE relnamespace = to_regnamespace('$schema') AND relkind IN ('r', 'p', 'f', 'v', 'm')});
}

sub _start
{
	my ($run, $arguments, @redirections) = @_;

	local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
	delete local $ENV{PGAPPNAME};
	@{$run}{qw(out err)} = ('', '');
	$run->{harness} = IPC::Run::start([ 'pg_fastdrop', @{$arguments} ],
		@redirections, '>', \$run->{out},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return $run;
}

# The program may exit without reading, and a write after that would end the
# test.  So its input, which must fit in a pipe, is there before it starts.
sub _filled_pipe
{
	my ($text) = @_;

	pipe my $reader, my $writer or croak "could not create a pipe: $!";
	print {$writer} $text;
	close $writer or croak "could not fill a pipe: $!";
	return $reader;
}

# start_program(ARGUMENT, ...) returns at once.  A reference among the
# arguments is the text for standard input.
sub start_program
{
	my @arguments = @_;
	my $input = _filled_pipe(join '', map { ${$_} } grep { ref } @arguments);
	my $run = {};

	return _start($run, [ grep { !ref } @arguments ],
		'<', $input, '2>', \$run->{err});
}

# finish_program(RUN) returns a hash of exit, out, err and, if out is JSON, json.
sub finish_program
{
	my ($run) = @_;

	$run->{harness}->finish;
	my $status = ($run->{harness}->full_results)[0];
	croak "pg_fastdrop died of signal $status: $run->{err}" if $status & 127;
	$run->{exit} = $status >> 8;
	if ($run->{out} =~ /^[{]/)
	{
		decode_json($run->{out});    # dies unless it is valid UTF-8
		$run->{json} = JSON::PP->new->decode($run->{out});
	}
	return $run;
}

# kill_program(RUN) gives it no chance to tidy up.
sub kill_program
{
	my ($run) = @_;

	$run->{harness}->signal('KILL');
	$run->{harness}->finish;
	return;
}

sub program
{
	my @arguments = @_;

	return finish_program(start_program(@arguments));
}

# start_on_terminal(ARGUMENT, ...) returns at once.  err holds what the terminal shows.
sub start_on_terminal
{
	my @arguments = @_;
	my $run = { keys => '' };

	return _start($run, \@arguments, '0<pty<', \$run->{keys}, '2>pty>', \$run->{err});
}

# on_terminal(CODE, ARGUMENT, ...) calls CODE while the program waits at its
# prompt, and types what CODE returns.
sub on_terminal
{
	my ($at_prompt, @arguments) = @_;
	my $run = start_on_terminal(@arguments);

	$run->{harness}->pump until $run->{err} =~ m{\[y/N\] $};
	$run->{keys} .= $at_prompt->() . "\n";
	return finish_program($run);
}

sub drop_tables
{
	my @arguments = @_;

	return program(qw(drop --yes --json), @arguments);
}

# drop_after(SQL, ARGUMENT, ...) runs SQL between the preview and the drop.
sub drop_after
{
	my ($sql, @arguments) = @_;

	return on_terminal(sub { sql($node, $sql); return 'y' }, qw(drop --json), @arguments);
}

# outcomes(RUN) maps each object's name to its reason, or else its status.
sub outcomes
{
	my ($run) = @_;
	my $json = $run->{json} or croak "no report: $run->{err}";

	return { map { $_->{name} => $_->{reason} // $_->{status} }
		  @{ $json->{objects} // $json->{tables} } };
}

# refuses(PATTERN, ARGUMENT, ...) tests for exit status 1 and a message.
sub refuses
{
	my ($pattern, @arguments) = @_;
	my $run = program(@arguments);

	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	return like("exit $run->{exit}, $run->{out}: $run->{err}",
		qr/^exit 1, : .*$pattern/s, "refuses: $pattern");
}

# hold(SQL) returns a session that has run SQL in a transaction still open.
sub hold
{
	my ($sql) = @_;
	my $session = $node->background_psql('postgres');

	$session->query_safe("BEGIN; $sql");
	return $session;
}

sub release
{
	my ($session) = @_;

	$session->query_safe('COMMIT');
	$session->quit;
	return;
}

# wait_for_lock([TYPE]) returns the server process in which the program waits for
# a lock.  TYPE is a wait event, such as "virtualxid".
sub wait_for_lock
{
	my ($type) = @_;
	my $waiting = q{
		FROM pg_stat_activity WHERE application_name = 'pg_fastdrop' AND wait_event_type = 'Lock'};

	$waiting .= " AND wait_event = '$type'" if defined $type;

	$node->poll_query_until('postgres', "SELECT count(*) > 0 $waiting")
	  or croak 'pg_fastdrop never waited for a lock';
	return sql($node, "SELECT min(pid) $waiting");
}

1;
