# The crash torture run.  scripts/torture starts copies that are named for a
# mode and a seed.
#
# A round starts the clients, with sessions that checkpoint, evict, read and
# vacuum beside them, kills a process, and checks both servers after recovery.
# Every eighth round leaves all vacuuming to autovacuum, and kills its trim.
# The operating system survives, so this says nothing about a loss of power.

use strict;
use warnings;

use FastDrop;
use FastDrop::Aside qw(aside_files);
use FastDrop::Probe qw(arm_probe disarm_probe);
use FastDrop::Torture::Client;
use FastDrop::Torture::Session;
use FastDrop::Torture::Workload
  qw(pick schema_sql contents_sql amcheck_sql table_names random_operation tail_for_autovacuum every_operation);
use List::Util qw(all sum0);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

my ($mode, $seed) = $0 =~ /([a-z]+)_(\d+)[.]pl\z/;
my $crashes = $ENV{TORTURE_CRASHES};
my $stock = $mode eq 'stock';
my $deferring = $mode eq 'on';

my $SCRIPT_LENGTH = 100;
my @PATHS = $stock ? () : (qw(drop truncate temp trim replay autovacuum empty), $deferring ? 'deferred' : ());
my @COUNTERS = qw(relations skipped by_lookup by_pass fallbacks);
my @TRIM_MOMENTS = qw(trim-locked truncate-before-wal truncate-before-discard truncate-before-cut
  trim-after-step);
my @ASIDE_MOMENTS = qw(aside-before-move aside-moved reclaim-before-cut reclaim-before-unlink);
my @MOMENTS = (
	qw(drop-before-discard drop-before-unlink truncate-before-index-build), @TRIM_MOMENTS,
	$deferring
	? (qw(deferred-before-hold deferred-holding deferred-admitted deferred-before-unlink
	  deferred-after-unlink aside-linked aside-before-swap), @ASIDE_MOMENTS)
	: ());
my @STANDBY_MOMENTS = $deferring ? (qw(replay-before-flush drop-before-discard), @ASIDE_MOMENTS) : ();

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
			autovacuum_naptime = 1
			autovacuum_vacuum_threshold = 1000000
			autovacuum_analyze_threshold = 1000000
			autovacuum_vacuum_insert_threshold = -1
			autovacuum_vacuum_cost_delay = 0
			deadlock_timeout = 20ms
			log_lock_waits = off
			log_statement = none
			log_checkpoints = off
			max_wal_size = 1GB
			wal_keep_size = 256MB
			wal_retrieve_retry_interval = 20ms
			max_standby_streaming_delay = -1
			temp_buffers = 128MB
			maintenance_work_mem = 1MB
		} . ($deferring ? "fastdrop.defer_threshold = 0\nfastdrop.free_rate = 4MB" : ''));
	sql($primary, schema_sql() . '; CREATE EXTENSION amcheck');
	@clients = map { FastDrop::Torture::Client->new($primary, "client$_") } 1 .. 4;
	$standby = new_standby(
		$primary, 'standby',
		stock => $stock,
		test_module => !$stock,
		conf => 'restart_after_crash = off');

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
		sub { "EXPLAIN (ANALYZE, BUFFERS) SELECT pg_prewarm('ballast');\n" . pause_sql(0.3) });

	await('the pool to fill', sub { $evictor->output =~ /Execution Time/ });
	return $evictor;
}

# These change no rows, and their errors, such as a missing table, do not matter.
sub start_background
{
	my ($with_vacuum) = @_;

	# The timeout keeps VACUUM from waiting out a client, and cancels some trims.
	my @sessions = !$with_vacuum ? () : repeated(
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

# operations(CLIENT, COUNT, MAKER, ARGUMENT...) chains what MAKER returns.
sub operations
{
	my ($client, $count, $maker, @arguments) = @_;
	my $model = $client->model;
	my @operations;

	for (1 .. $count)
	{
		push @operations, $maker->($model, $stock, @arguments);
		$model = $operations[-1]{model};
	}
	return @operations;
}

# For autovacuum, one client leaves empty tails alone and the rest truncate nothing.
sub start_clients
{
	my ($for_autovacuum) = @_;
	my ($first, @others) = @clients;

	return map { $_->start(operations($_, $SCRIPT_LENGTH, \&random_operation)) } @clients
	  if !$for_autovacuum;
	return $first->start(operations($first, $SCRIPT_LENGTH, \&tail_for_autovacuum)),
	  map { $_->start(operations($_, 30, \&random_operation, qw(refill drop leave_tail))) } @others;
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
	await_sql($primary, q{relations > 0 FROM fastdrop.stats WHERE path = 'autovacuum'}) if !$stock;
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
	my ($node, $moment, $seconds) = @_;
	my $reached = $node->data_dir . "/reached.$moment";

	arm_probe($node, $moment);
	my $pid = eventually(sub { -s $reached }, $seconds) ? 0 + slurp_file($reached) : undef;

	# Recovery passes some of the same moments.
	arm_probe($node, $moment, 'pass');
	return $pid;
}

sub kill_process
{
	my ($pid, $label) = @_;

	kill 'KILL', $pid // die "there is no $label to kill\n";
	$killed{$label}++;
	return;
}

# Tests that a restart has removed the files that were waiting before it.
sub restart_removed
{
	my ($node, @files) = @_;

	$totals{waiting} += @files;
	is(join(' ', grep { -e } @files), '', $node->name . ': no file that was set aside outlives a restart')
	  or die "a file was left\n";
	return;
}

sub crash_standby
{
	my ($victim, $moment) = @_;
	my $held = $moment && pid_at($standby, $moment, 0.5);

	kill_process($held || pid_of($standby, $victim, 0), $held ? "standby at $moment" : "standby's $victim");
	return;
}

sub restart_standby
{
	my ($moment) = @_;

	await('the standby to exit', sub { !-e $standby->data_dir . '/postmaster.pid' });
	$standby->stop('immediate', fail_ok => 1);
	disarm_probe($standby, $moment) if $moment;
	my @waiting = aside_files($standby);

	$standby->start;
	restart_removed($standby, @waiting);
	return;
}

# The dice are all thrown first, so that timing cannot change a seed's choices.
sub crash
{
	my ($for_autovacuum) = @_;
	my $moment = $stock ? undef : $for_autovacuum ? pick(@TRIM_MOMENTS) : rand() < 0.6 ? pick(@MOMENTS) : undef;
	my $standby_victim = rand() < 0.3 ? pick('startup', 'checkpointer') : undef;
	my $standby_moment = $standby_victim && $deferring && rand() < 0.7 ? pick(@STANDBY_MOMENTS) : undef;
	my $victim = pick(('client backend') x 3, 'checkpointer', 'background writer', 'walwriter',
		'every process', $deferring ? 'pg_fastdrop worker' : ());
	my ($dice, $delay, $tidies) = (rand, rand 0.1, pick(qw(on on off)));
	my $offset = -s $primary->logfile;
	my $logged = sub { slurp_file($primary->logfile, $offset) =~ $_[0] };

	sql($primary, "ALTER SYSTEM SET remove_temp_files_after_crash = $tidies; SELECT pg_reload_conf()");
	collect_counters($_) for $primary, $standby;
	crash_standby($standby_victim, $standby_moment) if $standby_victim;
	my $held = $moment && pid_at($primary, $moment, $for_autovacuum ? 3 : 0.5);
	my $pid = $held || pid_of($primary, $victim, $dice);

	sleep $delay;
	my @waiting = aside_files($primary);
	if ($pid || $victim ne 'every process')
	{
		kill_process($pid, !$held ? $victim : $for_autovacuum ? "autovacuum at $moment" : "at $moment");

		# An autovacuum that is held can be cancelled, and so be gone before the signal.
		if ($held && !eventually(sub { $logged->(qr/terminated by signal 9/) }, 10))
		{
			crash_restart($primary);
			$killed{'too late, so every process'}++;
		}
	}
	else
	{
		crash_restart($primary);
		$killed{$victim}++;
	}
	restart_standby($standby_moment) if $standby_victim;
	await('recovery', sub { $logged->(qr/ready to accept connections|is shut down\n\z/) });
	log_is_clean($primary) or die "recovery failed\n";
	disarm_probe($primary, $moment) if $moment;
	restart_removed($primary, @waiting) if $tidies eq 'on';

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

	# The janitor's VACUUM can lose a race with a DROP, on any server.
	return check_log($node,
		qr/terminated by signal 9:|terminating connection because of crash|relation no longer exists/, $offset);
}

sub node_is_intact
{
	my ($node) = @_;
	my $name = $node->name;
	my @orphans = grep { -s $node->data_dir . "/$_" || !m{/\d+$} } orphan_files($node);

	$totals{"orphans on $name"} = @orphans;
	sql($node, 'SELECT fastdrop.drain()') if $deferring;
	return is_deeply(
		[ sort split /\n/, sql($node, contents_sql()) ],
		[ sort map { $_->expected_contents } @clients ],
		"$name: the tables hold the committed rows and no others")
	  && is(sql($node, amcheck_sql()), '', "$name: amcheck finds nothing")
	  && is(join(' ', grep { m{/(\d+)[^/]*$} && $must_be_gone{$1} } @orphans),
		'', "$name: no file is left that a stock server removes")
	  && is(join(' ', aside_files($node)), '', "$name: no file that was set aside is lost track of")
	  && log_is_clean($node);
}

sub play_round
{
	my $for_autovacuum = ($totals{crashes} // 0) % 8 == 0;
	my $evictor = start_evictor();
	my @sessions = ($evictor, start_background(!$for_autovacuum), start_clients($for_autovacuum));
	my $goal = 10 + int rand 40;

	await('the clients', sub { sum0(map { $_->progress } @clients) >= $goal });
	await('the sessions', sub { all { $_->output ne '' } @sessions });
	my $redo = crash($for_autovacuum);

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
	diag "$totals{waiting} files were waiting to be freed at a restart" if $deferring;
	diag 'killed: ' . join ', ', map { "$_ $killed{$_}" } sort keys %killed;
	diag sprintf '%-10s' . ' %10s' x @COUNTERS, 'path', @COUNTERS if @PATHS;
	diag sprintf '%-10s' . ' %10d' x @COUNTERS, $_, @{ $counted{$_} }{@COUNTERS} for @PATHS;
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

my %proof = (autovacuum => ['relations'], empty => ['skipped']);

# With deferral on, only aborts are left to path "drop", and the tour has none.
for my $path (grep { !$deferring || $_ ne 'drop' } @PATHS)
{
	cmp_ok($counted{$path}{$_}, '>', 0, "path $path counted $_")
	  for @{ $proof{$path} // [qw(by_lookup by_pass)] };
}

# A clean shutdown does not wait for the files of these drops either.
sql($primary, 'DROP TABLE ballast; CHECKPOINT', 'template1');
$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
for my $node ($standby, $primary)
{
	is(amcheck_all($node), '', $node->name . ': the catalogs are intact');
	$node->restart;
	is(join(' ', glob $node->data_dir . '/base/pgsql_tmp/*'), '', $node->name . ': a restart leaves no file');
	$node->stop;
	log_is_clean($node);
}
done_testing();
