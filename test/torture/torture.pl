# The crash torture run.  scripts/torture starts it and sets its variables.
#
# A round starts the clients, with sessions that checkpoint, evict, read and
# vacuum beside them, kills a process, and checks both servers after recovery.
# The operating system survives, so this says nothing about a loss of power.

use strict;
use warnings;

use FastDrop;
use FastDrop::Probe qw(arm_probe disarm_probe);
use FastDrop::Torture::Client;
use FastDrop::Torture::Session;
use FastDrop::Torture::Workload
  qw(pick schema_sql contents_sql table_names random_operation every_operation);
use List::Util qw(all sum0);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

my ($mode, $seed, $crashes) = @ENV{qw(TORTURE_MODE TORTURE_SEED TORTURE_CRASHES)};
my $stock = $mode eq 'stock';
my $deferring = $mode eq 'on';

my $SCRIPT_LENGTH = 200;
my @PATHS = $stock ? () : (qw(drop truncate temp trim replay), $deferring ? 'deferred' : ());
my @COUNTERS = qw(relations by_lookup by_pass fallbacks);
my @MOMENTS = (
	qw(drop-before-discard drop-before-unlink truncate-before-wal truncate-before-discard
	  truncate-before-cut truncate-before-index-build trim-locked trim-after-step),
	$deferring
	? qw(deferred-before-hold deferred-holding deferred-admitted deferred-before-unlink
	  deferred-after-unlink)
	: ());

my ($primary, $standby, @clients);
my (%counted, %killed, %totals, %must_be_gone);

# Poll until the condition holds, or for so many seconds.  Returns whether it does.
sub eventually
{
	my ($condition, $seconds) = @_;
	my $deadline = time + $seconds;

	until ($condition->())
	{
		return 0 if time > $deadline;
		sleep 0.005;
	}
	return 1;
}

sub await
{
	my ($what, $condition) = @_;

	eventually($condition, $PostgreSQL::Test::Utils::timeout_default)
	  or die "timed out waiting for $what\n";
	return;
}

sub set_up
{
	# With fsync off the checkpointer would never look for a file that has gone.
	$primary = new_node(
		'primary',
		stock => $stock,
		test_module => !$stock,
		conf => q{
			fsync = on
			restart_after_crash = on
			autovacuum = off
			log_statement = none
			log_checkpoints = off
			max_wal_size = 1GB
			wal_keep_size = 256MB
			wal_retrieve_retry_interval = 20ms
			max_standby_streaming_delay = -1
			temp_buffers = 128MB
			maintenance_work_mem = 1MB
		} . ($deferring ? 'fastdrop.defer_threshold = 0' : ''));
	sql($primary, schema_sql() . '; CREATE EXTENSION amcheck');
	@clients = map { FastDrop::Torture::Client->new($primary, "client$_") } 1 .. 4;
	$standby = new_standby($primary, 'standby', stock => $stock, conf => 'restart_after_crash = off');

	# A table larger than the pool, in a database that the checks need not read.
	$primary->safe_psql(
		'template1', q{
		CREATE EXTENSION pg_prewarm;
		CREATE TABLE ballast WITH (fillfactor = 10) AS
			SELECT ''::char(450) FROM generate_series(1, 18000);
		CHECKPOINT});
	return;
}

sub repeated
{
	my ($node, $name, $database, $statement) = @_;

	return FastDrop::Torture::Session->new($node, $name, "dbname=$database",
		join '', map { $statement->() . ";\n" } 1 .. $SCRIPT_LENGTH);
}

sub any_table
{
	return pick(@clients)->name . '.' . pick(table_names());
}

sub pause_sql
{
	my ($longest) = @_;
	return sprintf 'SELECT pg_sleep(%.3f)', rand $longest;
}

# Returns once the pool is full.
sub start_evictor
{
	my $evictor = repeated($primary, 'evictor', 'template1',
		sub { "EXPLAIN (ANALYZE, BUFFERS) SELECT pg_prewarm('ballast');\n" . pause_sql(0.1) });

	await('the pool to fill', sub { $evictor->output =~ /Execution Time/ });
	return $evictor;
}

# These change no rows, and their errors, such as a missing table, do not matter.
sub start_background
{
	# The timeout keeps VACUUM from waiting out a client, and cancels some trims.
	my @sessions = repeated(
		$primary, 'janitor', 'postgres',
		sub {
			my $table = pick(any_table(), any_table(), qw(pg_class pg_attribute));
			"SET statement_timeout = 50;\nVACUUM $table;\n" . pause_sql(0.04);
		});
	for my $node ($primary, $standby)
	{
		push @sessions,
		  repeated($node, 'checkpoints', 'postgres', sub { "CHECKPOINT;\n" . pause_sql(0.2) }),
		  repeated($node, 'reader', 'postgres',
			sub { 'SELECT count(*) FROM ' . any_table() . ";\n" . pause_sql(0.04) });
	}
	return @sessions;
}

sub random_operations
{
	my ($model) = @_;
	my @operations;

	for (1 .. $SCRIPT_LENGTH)
	{
		push @operations, random_operation($model, $stock);
		$model = $operations[-1]{model};
	}
	return @operations;
}

# Before the first round, one client alone takes every path, however short the run.
sub tour_the_paths
{
	my $client = $clients[0];
	my @tour = every_operation($client->model, $stock);

	# The worker would merge drops that overlap, and choose one method for them.
	push @{ $_->{afterwards} }, 'SELECT FROM fastdrop.drain()' for $deferring ? @tour : ();
	my $session = $client->start(@tour);

	await('the tour', sub { $client->progress == @tour });
	sql($primary, ($deferring ? 'SELECT fastdrop.drain();' : '')
		  . "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'torture'");
	$session->finish;
	$client->recover(scalar @tour);
	$primary->wait_for_catchup($standby);
	return;
}

# A crash zeroes the counters, so collect them shortly before.
sub collect_counters
{
	my ($node) = @_;

	return if $stock;
	my $rows = sql($node,
		'SELECT path, ' . join(', ', @COUNTERS) . ' FROM fastdrop.stats; SELECT FROM fastdrop.reset_stats()');
	for my $row (split /\n/, $rows)
	{
		my ($path, @values) = split /[|]/, $row;

		$counted{$path}{$_} += shift @values for @COUNTERS;
	}
	return;
}

sub pid_of
{
	my ($node, $type, $dice) = @_;
	my @pids = split /\n/, sql(
		$node, qq{
		SELECT pid FROM pg_stat_activity
		WHERE backend_type = '$type' AND (datname IS NULL OR application_name = 'torture')});

	return $pids[ $dice * @pids ];
}

# Hold whichever process next reaches the moment.  Returns its PID, if one comes soon.
sub pid_at
{
	my ($moment) = @_;
	my $reached = $primary->data_dir . "/reached.$moment";

	arm_probe($primary, $moment);
	return eventually(sub { -s $reached }, 1) ? 0 + slurp_file($reached) : undef;
}

sub kill_process
{
	my ($pid, $label) = @_;

	kill 'KILL', $pid // die "there is no $label to kill\n";
	$killed{$label}++;
	return;
}

# The dice are all thrown first, so that timing cannot change a seed's choices.
sub crash
{
	my $moment = !$stock && rand() < 0.5 ? pick(@MOMENTS) : undef;
	my $standby_victim = rand() < 0.3 ? pick('startup', 'checkpointer') : undef;
	my $victim = pick(('client backend') x 3, 'checkpointer', 'background writer', 'walwriter',
		'every process', $deferring ? 'pg_fastdrop worker' : ());
	my ($dice, $delay) = (rand, rand 0.1);
	my $offset = -s $primary->logfile;
	my $logged = sub { slurp_file($primary->logfile, $offset) =~ $_[0] };

	collect_counters($_) for $primary, $standby;
	my $held = $moment && pid_at($moment);
	my $pid = $held || pid_of($primary, $victim, $dice);

	sleep $delay;
	kill_process(pid_of($standby, $standby_victim, 0), "standby's $standby_victim") if $standby_victim;
	if ($pid || $victim ne 'every process')
	{
		kill_process($pid, $held ? "at $moment" : $victim);
	}
	else
	{
		crash_restart($primary);
		$killed{$victim}++;
	}
	await('recovery', sub { $logged->(qr/ready to accept connections|is shut down\n\z/) });
	log_is_clean($primary) or die "recovery failed\n";
	disarm_probe($primary, $moment) if $moment;

	if ($standby_victim)
	{
		await('the standby to exit', sub { !-e $standby->data_dir . '/postmaster.pid' });
		$standby->stop('immediate', fail_ok => 1);
		$standby->start;
	}
	my ($high, $low) = $logged->(qr{redo starts at (\w+)/(\w+)}) or die "recovery replayed nothing\n";
	return hex($high) * 2**32 + hex($low);
}

# Tests what has been logged since the last call.
sub log_is_clean
{
	my ($node) = @_;
	my $key = 'log of ' . $node->name;
	my $offset = $totals{$key} // 0;

	$totals{$key} = log_size($node);
	return check_log($node, qr/terminated by signal 9:|terminating connection because of crash/, $offset);
}

sub node_is_intact
{
	my ($node) = @_;
	my $name = $node->name;
	my @orphans = grep { -s $node->data_dir . "/$_" || !m{/\d+$} } orphan_files($node);

	$totals{"orphans on $name"} = @orphans;
	return is_deeply(
		[ sort split /\n/, sql($node, contents_sql()) ],
		[ sort map { $_->expected_contents } @clients ],
		"$name: the tables hold the committed rows and no others")
	  && is(amcheck_all($node), '', "$name: amcheck finds nothing")
	  && is(join(' ', grep { m{/(\d+)[^/]*$} && $must_be_gone{$1} } @orphans),
		'', "$name: no file is left that a stock server removes")
	  && log_is_clean($node);
}

sub play_round
{
	my $evictor = start_evictor();
	my @sessions = (
		$evictor, start_background(), map { $_->start(random_operations($_->model)) } @clients);
	my $goal = 10 + int rand 40;

	await('the clients', sub { sum0(map { $_->progress } @clients) >= $goal });
	await('the sessions', sub { all { $_->output ne '' } @sessions });
	my $redo = crash();

	sql($standby,
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'torture'");
	$_->finish for @sessions;
	$totals{evicted} += sum0($evictor->output =~ /written=(\d+).*\nPlanning/g);

	my %ledger = split /[|\n]/, sql($primary, 'TABLE ledger');
	for my $client (@clients)
	{
		$totals{transactions} += $client->progress;
		$must_be_gone{$_} = 1 for $client->removed_files($deferring ? $redo : undef);
		$client->recover($ledger{ $client->name });
	}
	return 0 if !node_is_intact($primary);
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	return node_is_intact($standby);
}

sub report
{
	diag "$totals{crashes} crashes, $totals{transactions} acknowledged transactions, "
	  . "$totals{evicted} dirty pages evicted";
	diag keys(%must_be_gone) . ' dropped relations checked for files; left by unfinished transactions: '
	  . "$totals{'orphans on primary'} files";
	diag 'killed: ' . join ', ', map { "$_ $killed{$_}" } sort keys %killed;
	diag sprintf '%-9s' . ' %10s' x @COUNTERS, 'path', @COUNTERS if @PATHS;
	diag sprintf '%-9s' . ' %10d' x @COUNTERS, $_, @{ $counted{$_} }{@COUNTERS} for @PATHS;
	return;
}

diag "seed $seed, " . ($stock ? 'stock server' : "deferral $mode");
srand $seed;
set_up();
tour_the_paths();
for my $round (1 .. $crashes)
{
	note "round $round";
	play_round() or die "crash $round of seed $seed did damage\n";
	$totals{crashes}++;
}
report();

# With deferral on, only aborts are left to path "drop", and the tour has none.
for my $path (grep { !$deferring || $_ ne 'drop' } @PATHS)
{
	cmp_ok($counted{$path}{$_}, '>', 0, "$path ran $_") for qw(by_lookup by_pass);
}
for my $node ($primary, $standby)
{
	$node->stop;
	log_is_clean($node);
}
done_testing();
