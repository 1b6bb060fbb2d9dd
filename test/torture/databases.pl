# The torture of DROP DATABASE, under fastdrop.defer_databases.
#
# Two clients create, fill and drop databases, and each round crashes at the next
# step of a drop.  Every third round replaces the standby by a base backup taken in
# mid-work, in turn without and with the library.  Every second recovers without the
# library, and what waits is then dropped by hand, or left to the library's return,
# or to the standby once promoted.
#
# The clients choose the OIDs.  So we can tell the folder that a CREATE DATABASE
# leaves when it is cut short, on any server, from one that a drop has left.

use strict;
use warnings;

use FastDrop;
use FastDrop::Torture::Counters qw(collect_counters path_counted);
use FastDrop::Torture::Log qw(allow_in_log log_is_clean);
use FastDrop::Torture::Run qw(stock file_system seed play_rounds tally await);
use FastDrop::Torture::Servers qw(first_primary standby_of set_library halt boot promote retire catch_up pid_at);
use FastDrop::Torture::Session;
use FastDrop::Torture::Workload qw(pick pause_sql);
use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use Test::More;

my $SCRIPT_LENGTH = 200;
my $ROWS = 500;
my @MOMENTS = map { "database-$_" } qw(locked marked before-lock before-discard discarded before-checkpoint
  after-checkpoint after-barrier folder-removed logged before-commit);
my $INVALID = 'SELECT datname FROM pg_database WHERE datconnlimit = -2';
my $NO_FOLDER = qr/could not open directory "[^"]*\d": No such file/;

allow_in_log('a backup lost a race with a drop', qr/pg_basebackup ERROR:  $NO_FOLDER/);
allow_in_log('a replayed drop found its folder gone',
	qr/startup WARNING:  (?:$NO_FOLDER|some useless files may be left behind in old database directory)/);

my $primary = first_primary(stock() ? '' : 'fastdrop.defer_databases = on');
my $standby_has_library = !stock();
my $standby = standby_of($primary, $standby_has_library);

# For each OID, the last that its client reported: creating, created, filled, dropping or dropped.
my %state;
my (%filled, %cut_short, %unlogged, %excused);
my $last_oid = 100_000;

# A database is named after its OID.  Its own dropped table may still be waiting when it goes.
sub create_sql
{
	my ($oid) = @_;
	my $options = 'STRATEGY ' . pick(qw(wal_log file_copy)) . (rand() < 0.1 ? ' TABLESPACE cramped' : '');

	return "\\echo creating $oid", "CREATE DATABASE d$oid OID $oid $options;", "\\echo created $oid",
	  "\\connect d$oid",
	  map({ "CREATE TABLE $_ AS SELECT $oid AS n FROM generate_series(1, $ROWS);" } qw(kept gone)),
	  'DROP TABLE gone;', "\\echo filled $oid", '\\connect postgres', pause_sql(0.3) . ';';
}

sub drop_sql
{
	my ($oid) = @_;

	return "\\echo dropping $oid", "DROP DATABASE d$oid" . pick('', ' WITH (FORCE)') . ';', "\\echo dropped $oid";
}

# A client drops what it inherits, and then always keeps one database beside the one that it drops.
sub start_client
{
	my ($number, @inherited) = @_;
	my @oids = map { ++$last_oid } 0 .. $SCRIPT_LENGTH;

	return FastDrop::Torture::Session->new(
		$primary, "client$number", 'dbname=postgres',
		join "\n", '\\set ON_ERROR_STOP on', map({ drop_sql($_) } @inherited), create_sql($oids[0]),
		map { (create_sql($oids[$_]), drop_sql($oids[ $_ - 1 ])) } 1 .. $SCRIPT_LENGTH);
}

sub drops_of
{
	my ($client) = @_;

	die "a client failed: $1\n" if $client->errors =~ /(ERROR: .*)/;
	return scalar(() = $client->output =~ /^dropped/mg);
}

sub named_oids
{
	my ($node) = @_;

	return split /\n/, sql($node, q{SELECT oid FROM pg_database WHERE datname = 'd' || oid AND datconnlimit <> -2});
}

# Decide the statements that were in flight, by what recovery has made of them.
sub settle
{
	my (@clients) = @_;
	my %named = map { $_ => 1 } named_oids($primary);

	for my $client (@clients)
	{
		tally('checked', 'acknowledged drops', drops_of($client));
		my $output = $client->output;
		$state{$2} = $1 while $output =~ /^(\w+) (\d+)$/mg;
		tally('last heard from a client', $output =~ /^(\w+) \d+\n(?!.*^\w+ \d)/ms ? $1 : 'nothing');
		$filled{$_} = 1 for $output =~ /^filled (\d+)$/mg;
	}
	for my $oid (keys %state)
	{
		$cut_short{$oid} = 1 if $state{$oid} eq 'creating' && !$named{$oid};
		$state{$oid} = $named{$oid} ? 'created' : 'dropped' if $state{$oid} =~ /^(?:creating|dropping)\z/;
		delete $state{$oid} if $state{$oid} eq 'dropped';
	}
	return;
}

# Would a stock server leave this folder too?  It drops the databases of other tablespaces
# itself and syncs no removal, so on a disk without the WAL a loss of power can undo one.
sub is_excused
{
	my ($path, $oid) = @_;
	my $excuse =
		$cut_short{$oid} ? 'CREATE DATABASE was cut short'
	  : $unlogged{$oid} ? 'the server dropped a database that had lost its folder'
	  : file_system() && $path =~ m{/pg_tblspc/} ? 'the server dropped from another disk'
	  : return 0;

	tally('excused', "folders where $excuse") if !$excused{$oid}++;
	return 1;
}

# A folder must have a row at all times, and a database that can be connected to must have its rows.
sub node_is_intact
{
	my ($node) = @_;
	my ($name, $data) = ($node->name, $node->data_dir);
	my @filled = grep { $filled{$_} } sort keys %state;

	# The rows come first, because a worker may be removing folders, and then their rows.
	my %rows = map { $_ => 1 } split /\n/, sql($node, 'SELECT oid FROM pg_database');
	my @strays = grep { m{/(\d+)\z} && !$rows{$1} && !is_excused($_, $1) } glob qq{"$data/base/*" "$data/pg_tblspc/*/*/*"};

	return is_deeply([ sort(named_oids($node)) ], [ sort keys %state ], "$name: the databases are those that were committed")
	  && is("@strays", '', "$name: no folder is left without a row")
	  && is_deeply(
		[ map { sql($node, "SELECT count(*) FROM kept WHERE n = $_", "d$_") } @filled ],
		[ ($ROWS) x @filled ],
		"$name: they have their rows")
	  && log_is_clean($node);
}

# The server tells its standbys only of the folders that it finds.  So they keep one that
# it had removed, but not yet logged, when it crashed.
sub drop_by_hand
{
	my ($label) = @_;
	my $data = $primary->data_dir;

	for my $name (split /\n/, sql($primary, $INVALID))
	{
		my $oid = sql($primary, "SELECT oid FROM pg_database WHERE datname = '$name'");

		$unlogged{$oid} = 1 if !grep { -d } "$data/base/$oid", glob qq{"$data/pg_tblspc/*/*/$oid"};
		sql($primary, "DROP DATABASE $name");
		tally('invalid databases', $label);
	}
	return;
}

sub restart_with_library
{
	$primary->stop;
	set_library($primary, 1);
	boot($primary);
	return;
}

# The primary has recovered without the library.  Do one of the things that its owner might.
sub go_on_without_library
{
	my $choice = pick('dropped by hand', 'left to a restart', $standby_has_library ? 'left to a promotion' : ());

	tally('checked', 'recoveries without the library');
	tally('invalid databases', $choice, scalar(my @names = split /\n/, sql($primary, $INVALID)))
	  if $choice ne 'dropped by hand';
	if ($choice eq 'left to a promotion')
	{
		$primary = promote($standby, $primary);
		$standby = standby_of($primary, $standby_has_library);
		return;
	}
	drop_by_hand($choice) if $choice eq 'dropped by hand';
	restart_with_library();
	return;
}

sub replace_standby
{
	retire($standby) or die "the standby was in trouble\n";
	$standby_has_library = !stock() && !$standby_has_library;
	$standby = standby_of($primary, $standby_has_library);
	return;
}

# Crash the primary at the moment, and perhaps the standby in its replay.
sub crash_at
{
	my ($moment) = @_;
	my ($flush, $commit_journal, $both) = map { rand() < 0.5 } 1 .. 3;

	pid_at($primary, $moment, $PostgreSQL::Test::Utils::timeout_default) or die "no process reached $moment\n"
	  if $moment;

	collect_counters($primary);

	# Someone else's commit makes durable what has been logged so far.
	sql($primary, q{SELECT pg_logical_emit_message(true, 'flush', '')}) if $flush;
	halt($_, $commit_journal) for $primary, $both ? $standby : ();
	boot($standby) if $both;
	tally('crashed', $moment ? "at $moment" : 'anywhere');
	tally('crashed', 'the standby too') if $both;
	return;
}

sub play_round
{
	my ($round) = @_;
	my $without_library = !stock() && $round % 2 == 0;
	my @inherited = sort keys %state;
	my @clients = map { my $n = $_; start_client($n, grep { $_ % 2 == $n } @inherited) } 0, 1;
	my @hurry = stock() ? () : FastDrop::Torture::Session->repeated($primary, 'drain', 'postgres', 10 * $SCRIPT_LENGTH,
		sub { pause_sql(0.5) . ";\nSELECT fastdrop.drain()" });

	replace_standby() if $round % 3 == 0;
	await('the clients', sub { sum0(map { drops_of($_) } @clients) >= 2 });
	crash_at(stock() ? undef : $MOMENTS[ (seed() + $round) % @MOMENTS ]);
	$_->finish for @clients, @hurry;

	set_library($primary, 0) if $without_library;
	boot($primary);
	settle(@clients);
	return 0 if !node_is_intact($primary);
	go_on_without_library() if $without_library;

	# The worker must finish unasked.
	await_sql($primary, "NOT EXISTS ($INVALID AND datname <> 'd' || oid)");

	# A drop that was left to the server, and cut short, is for its owner to repeat.
	drop_by_hand("left by the server's own drop");
	catch_up($primary, $standby);
	return node_is_intact($primary) && node_is_intact($standby);
}

play_rounds(\&play_round);
collect_counters($primary);
path_counted('database', qw(relations by_pass));
retire($_) for $standby, $primary;
done_testing();
