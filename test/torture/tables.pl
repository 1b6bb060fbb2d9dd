# The torture of drops, truncations and trims.
#
# A round starts the clients, with sessions that checkpoint, evict, read and
# vacuum beside them, crashes, and checks both servers after recovery.  Every
# eighth round leaves all vacuuming to autovacuum, and strikes its trim.  In a
# run that cuts the power, every fourth fills a tablespace first.

use strict;
use warnings;

use FastDrop;
use FastDrop::Probe qw(allow_slow_worker disarm_probe);
use FastDrop::Torture::Clients qw(new_clients settle_clients tables_are_intact);
use FastDrop::Torture::Counters qw(collect_counters path_counted);
use FastDrop::Torture::Crash qw(crash);
use FastDrop::Torture::Log qw(allow_in_log);
use FastDrop::Torture::Power qw(fill_disk);
use FastDrop::Torture::Run qw(stock deferring file_system play_rounds tally await);
use FastDrop::Torture::Servers qw(first_primary standby_of cramped_disk catch_up end_sessions retire);
use FastDrop::Torture::Session;
use FastDrop::Torture::Workload qw(pick pause_sql table_names random_operation tail_for_autovacuum every_operation);
use List::Util qw(all sum0);
use Test::More;

my $SCRIPT_LENGTH = 100;
my @PATHS = (qw(drop truncate temp trim replay autovacuum empty), deferring() ? 'deferred' : ());
my $NO_ROOM = qr/"pg_tblspc.*(?:No space left on device|wrote only \d+ of)/;

my ($primary, $standby, @clients);
my %must_be_gone;

allow_in_log('a VACUUM lost a race with a DROP', qr/skipping (?:vacuum|analyze) of .* relation no longer exists/);
allow_in_log('the tablespace was full', qr/ERROR: .*$NO_ROOM/) if file_system();

sub set_up
{
	$primary = first_primary('autovacuum = off');
	@clients = new_clients($primary);
	$standby = standby_of($primary, !stock());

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

	return FastDrop::Torture::Session->repeated($node, $name, $database, $SCRIPT_LENGTH, $statement);
}

sub any_table
{
	return pick(@clients)->name . '.' . pick(table_names());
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

# For autovacuum, one client leaves empty tails alone and the rest truncate nothing.
sub start_clients
{
	my ($for_autovacuum) = @_;
	my ($first, @others) = @clients;

	return map { $_->start($primary, $SCRIPT_LENGTH, \&random_operation) } @clients
	  if !$for_autovacuum;
	return $first->start($primary, $SCRIPT_LENGTH, \&tail_for_autovacuum),
	  map { $_->start($primary, 30, \&random_operation, qw(refill drop leave_tail)) } @others;
}

# Before the first round, one client alone takes every path, however short the run.
sub tour_the_paths
{
	my $client = $clients[0];
	my @tour = every_operation($client->model, stock());

	# The worker would merge drops that overlap, and choose one method for them.
	push @{ $_->{afterwards} }, 'SELECT FROM fastdrop.drain()' for deferring() ? @tour : ();
	allow_slow_worker($primary);
	$client->play($primary, @tour);
	await('the tour', sub { $client->progress == @tour });
	disarm_probe($primary, 'deferred-overdue');

	# Any sooner, it could take a tail that was meant for another path.
	sql($primary, 'ALTER SYSTEM SET autovacuum = on; SELECT pg_reload_conf()');
	await_sql($primary, q{relations > 0 FROM fastdrop.stats WHERE path = 'autovacuum'}) if !stock();
	sql($primary, 'SELECT fastdrop.drain()') if deferring();
	end_sessions($primary);
	settle_clients($primary, $client);
	catch_up($primary, $standby);
	return;
}

# Keep the tablespace full until its clients have failed in it several times.  Each goes on with a new script.
sub run_out_of_room
{
	my @cramped = @clients[ 2, 3 ];

	$_->tolerate($NO_ROOM) for @cramped;
	for (1 .. 3)
	{
		await('a client to find no room', sub { fill_disk(cramped_disk()); grep { $_->has_ended } @cramped });
		for my $client (grep { $_->has_ended } @cramped)
		{
			tally('checked', 'statements that found the tablespace full') if $client->gave_up;
			$client->stop($primary);
			settle_clients($primary, $client);
			$client->start($primary, $SCRIPT_LENGTH, \&random_operation);
		}
	}
	return;
}

# No server syncs a folder after an unlink, so on a disk without the WAL a loss of power can undo one.
sub node_is_intact
{
	my ($node) = @_;
	my @orphans = grep { -s $node->data_dir . "/$_" || !m{/\d+$} } orphan_files($node);
	my $has_second_disk = file_system() && $node == $primary;
	my @ours = grep { m{/(\d+)[^/]*$} && $must_be_gone{$1} && !($has_second_disk && /^pg_tblspc/) } @orphans;

	return tables_are_intact($node, @clients)
	  && is("@ours", '', $node->name . ': no file is left that a stock server removes');
}

sub play_round
{
	my ($round) = @_;
	my $for_autovacuum = $round % 8 == 1;
	my $evictor = start_evictor();
	my @sessions = ($evictor, start_background(!$for_autovacuum), start_clients($for_autovacuum));
	my $goal = 10 + int rand 40;

	await('the clients', sub { sum0(map { $_->progress } @clients) >= $goal });
	await('the sessions', sub { all { $_->output ne '' } @sessions });
	run_out_of_room() if file_system() && $round % 4 == 2;
	collect_counters($_) for $primary, $standby;
	my $redo = crash($primary, $standby, $for_autovacuum);

	end_sessions($standby);
	$_->finish for @sessions;
	tally('checked', 'dirty pages evicted', sum0($evictor->output =~ /written=(\d+).*\nPlanning/g));

	my @removed = map { $_->removed_files(deferring() ? $redo : undef) } @clients;
	tally('checked', 'dropped relations', scalar @removed);
	$must_be_gone{$_} = 1 for @removed;
	settle_clients($primary, @clients);
	$_->recover for @clients;
	$_->tolerate(undef) for @clients;

	return 0 if !node_is_intact($primary);
	catch_up($primary, $standby);
	return node_is_intact($standby);
}

set_up();
tour_the_paths();
play_rounds(\&play_round);

my %proof = (autovacuum => ['relations'], empty => ['skipped']);

# With deferral on, only aborts are left to path "drop", and the tour has none.
path_counted($_, @{ $proof{$_} // [qw(by_lookup by_pass)] }) for grep { !deferring() || $_ ne 'drop' } @PATHS;

# A clean shutdown does not wait for the files of these drops either.
sql($primary, 'DROP TABLE ballast; CHECKPOINT', 'template1');
catch_up($primary, $standby);
for my $node ($standby, $primary)
{
	is(amcheck_all($node), '', $node->name . ': the catalogs are intact');
	$node->restart;
	is(join(' ', glob $node->data_dir . '/base/pgsql_tmp/*'), '', $node->name . ': a restart leaves no file');
	retire($node);
}
done_testing();
