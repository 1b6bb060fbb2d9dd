# pg_fastdrop drop: getting a connection, and losing it or being stopped.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use POSIX ();
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('connection', stock => 1));
my ($run, $session);
my $log = $node->basedir . '/drop.log';

sql($node, q{CREATE ROLE app LOGIN SUPERUSER PASSWORD 'secret'});

for my $case (
	[ interrupted => sub { $_[0]{harness}->signal('INT') } ],
	[ connection_lost => sub { sql($node, "SELECT pg_terminate_backend($_[1])") } ])
{
	my ($outcome, $stop) = @{$case};

	make_tables('i', 5);
	$session = hold('TABLE i.t3');
	$run = start_program(qw(drop --yes --json -n i --lock-timeout 3min --jobs 2));
	$stop->($run, wait_for_lock());
	finish_program($run);
	is("$run->{exit} $run->{json}{outcome} $run->{json}{counts}{dropped} " . relations('i'),
		"2 $outcome 4 t3", "$outcome: the report is true");
	like($run->{err}, qr/interrupted; stopping/, 'Ctrl-C is acknowledged') if $outcome eq 'interrupted';
	release($session);
	is(drop_tables(qw(-n i))->{exit} . relations('i'), '0', "$outcome: a second run finishes");
}

# Nobody answers for a synchronous standby, so the commit is done but not acknowledged.
make_tables('c', 3);
sql($node, q{ALTER SYSTEM SET synchronous_standby_names = 'nobody'});
$node->restart;
my $committing = q{FROM pg_stat_activity WHERE application_name = 'pg_fastdrop' AND wait_event = 'SyncRep'};
$run = start_program(qw(drop --yes --json -n c --batch-size 2 --log), $log);
await_sql($node, "count(*) = 1 $committing");
sql($node, "SELECT pg_terminate_backend(pid, 180000) $committing");
finish_program($run);
is("$run->{exit} $run->{json}{outcome} " . relations('c'), '2 connection_lost t3', 'lost during COMMIT');
is_deeply(
	[ map { $_->{name} } grep { ($_->{detail} // '') =~ /may have been dropped/ } @{ $run->{json}{objects} } ],
	[qw(c.t1 c.t2)], 'the report names the tables whose fate it cannot know');
is(scalar(() = slurp_file($log) =~ /"status": "in_doubt"/g), 2, 'and so does the log');
sql($node, 'ALTER SYSTEM RESET synchronous_standby_names');

my $rules = $node->data_dir . '/pg_hba.conf';
unlink $rules;
append_to_file($rules, "local all app scram-sha-256\nlocal all all trust\n");
$node->restart;
refuses('no password supplied', qw(drop --yes -n c -U app -w));
{
	local $ENV{PGPASSWORD} = 'secret';
	is(drop_tables(qw(-n c -U app -w))->{exit} . relations('c'), '0', 'PGPASSWORD');
}

for my $options ([], ['-W'])
{
	make_tables('p', 4);
	$run = start_on_terminal(qw(drop --yes -n p -U app --jobs 2), @{$options});
	$run->{harness}->pump until $run->{err} =~ /Password: $/;
	$run->{keys} .= "secret\n";
	finish_program($run);
	is($run->{exit} . relations('p'), '0', "the password can be typed (@{$options})");
	is(scalar(() = $run->{err} =~ /Password|secret/g), 1, 'once for all connections, and unseen');
}

# run_with(REDIRECTION, ARGUMENT, ...) returns the exit status, as a shell would show it.
sub run_with
{
	my ($redirect, @arguments) = @_;
	my $pid = fork // die "could not fork: $!\n";

	if ($pid == 0)
	{
		local $SIG{PIPE} = 'DEFAULT';
		$redirect->();
		exec 'pg_fastdrop', @arguments, $node->connstr('postgres') or POSIX::_exit(127);
	}
	waitpid $pid, 0;
	return $? & 127 ? 128 + ($? & 127) : $? >> 8;
}

sub break_pipe
{
	my ($fd) = @_;
	my ($reader, $writer) = POSIX::pipe();

	POSIX::close($reader);
	return POSIX::dup2($writer, $fd);
}

for my $case (
	[ 'standard error closed', 0, sub { POSIX::close(2) } ],
	[ 'all streams closed', 2, sub { POSIX::close($_) for 0 .. 2 } ],
	[ 'nobody reading standard error', 0, sub { break_pipe(2) } ],
	[ 'nobody reading standard output', 2, sub { break_pipe(1) } ])
{
	my ($name, $status, $redirect) = @{$case};

	make_tables('s', 3);
	is(run_with($redirect, qw(drop --yes -v -n s -T typo --batch-size 1)) . relations('s'),
		$status, "$name: the work is done");
}

make_tables('r', 1);
{
	local $ENV{PGOPTIONS} = '-c default_transaction_read_only=on';
	refuses('standby, or default_transaction_read_only', qw(drop --yes -n r));
}

done_testing();
