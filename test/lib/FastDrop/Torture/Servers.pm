# The servers of a torture run: making them, and bringing them down and up.
# Each has a tablespace "cramped".  In a run that cuts the power a node has disks
# of its own, and the first primary a small one for that tablespace.

package FastDrop::Torture::Servers;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use FastDrop;
use FastDrop::Probe qw(arm_probe);
use FastDrop::Torture::Log qw(allow_in_log log_is_clean);
use FastDrop::Torture::Power qw(new_disk remove_disks sync_disks cut_power);
use FastDrop::Torture::Run qw(stock deferring file_system tally eventually);
use File::Basename qw(dirname);
use File::Path qw(remove_tree);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(first_primary standby_of cramped_disk set_library halt boot promote retire
  catch_up pid_at end_sessions);

my $DATA_MEGABYTES = 2048;
my $CRAMPED_MEGABYTES = 512;

my %tablespace;
my $standbys = 0;

# With fsync off the checkpointer would never look for a file that has gone.
my $CONF = qq{
	fsync = $ENV{TORTURE_FSYNC}
	restart_after_crash = on
	autovacuum_naptime = 1
	autovacuum_vacuum_threshold = 1000000
	autovacuum_analyze_threshold = 1000000
	autovacuum_vacuum_insert_threshold = -1
	autovacuum_vacuum_cost_delay = 0
	deadlock_timeout = 20ms
	log_line_prefix = '%m [%p] %b %q%a '
	log_lock_waits = off
	log_statement = none
	log_checkpoints = off
	max_prepared_transactions = 10
	max_wal_size = 1GB
	wal_keep_size = 256MB
	wal_retrieve_retry_interval = 20ms
	max_standby_streaming_delay = -1
	temp_buffers = 128MB
	maintenance_work_mem = 1MB
};

# The run's namespace takes with it any System V memory that a killed server leaves.
my $POWER_CONF = q{
	dynamic_shared_memory_type = sysv
	recovery_init_sync_method = syncfs
};

# first_primary(CONF) returns a running primary, with the extension unless the run is stock.
sub first_primary
{
	my ($conf) = @_;
	my $node = new_node(
		'primary',
		start => 0,
		stock => stock(),
		test_module => !stock(),
		conf => join "\n", $CONF, $conf // (), file_system() ? $POWER_CONF : (),
		deferring() ? ('fastdrop.defer_threshold = 0', 'fastdrop.free_rate = 4MB') : ());
	my $location = (file_system() ? new_disk($node, $CRAMPED_MEGABYTES) : $node->basedir) . '/cramped';

	if (file_system())
	{
		my $data = new_disk($node, $DATA_MEGABYTES) . '/pgdata';

		system_or_bail('mv', $node->data_dir, $data);
		symlink $data, $node->data_dir or croak "could not link to $data: $!";
	}
	mkdir($tablespace{primary} = $location) or croak "could not create $location: $!";
	boot($node);
	sql($node, (stock() ? '' : 'CREATE EXTENSION pg_fastdrop;')
		  . "CREATE EXTENSION amcheck; CREATE TABLESPACE cramped LOCATION '$location'");

	# No server syncs the folder that it makes there.
	sync_disks($node);
	return $node;
}

sub cramped_disk
{
	return dirname($tablespace{primary});
}

# standby_of(PRIMARY, WITH_LIBRARY) returns a running standby, from a base backup that it takes now.
sub standby_of
{
	my ($primary, $with_library) = @_;
	my $node = PostgreSQL::Test::Cluster->new('standby' . ++$standbys);
	my $home = file_system() ? new_disk($node, $DATA_MEGABYTES) : $node->basedir;
	my @backup = (
		qw(pg_basebackup --checkpoint=fast --no-sync --no-manifest), "--pgdata=$home/pgdata",
		'--dbname=' . $primary->connstr, "--tablespace-mapping=$tablespace{ $primary->name }=$home/cramped");

	# On any server, a backup fails if a database's folder goes just as it is opened.
	until (run_log(\@backup, '2>', \my $error))
	{
		croak "the base backup failed: $error" if $error !~ /could not open directory/;
		remove_tree("$home/pgdata", "$home/cramped");
	}
	symlink "$home/pgdata", $node->data_dir if file_system();
	$tablespace{ $node->name } = "$home/cramped";
	$node->append_conf('postgresql.conf', 'port = ' . $node->port . "\nrestart_after_crash = off");
	$node->enable_streaming($primary);
	set_library($node, $with_library);
	boot($node);
	tally('base backups', $with_library ? 'with the library' : 'without');
	return $node;
}

# set_library(NODE, LOADED) takes effect at the next start.
sub set_library
{
	my ($node, $loaded) = @_;

	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '" . ($loaded ? 'pg_fastdrop,fastdrop_test' : '') . "'");
	return;
}

# halt(NODE, COMMIT_JOURNAL) brings the whole node down at once, by the run's kind of fault.
sub halt
{
	my ($node, $commit_journal) = @_;

	file_system() ? cut_power($node, $commit_journal) : $node->stop('immediate');
	return;
}

# Any server fails its first recovery if the main fork of an unlogged relation is there and only
# replay makes its init fork, as after an abort whose record was lost.  The second then works.
sub _met_unlogged_file
{
	my ($node, $offset) = @_;
	my ($line, $file) =
	  slurp_file($node->logfile, $offset) =~ /^(.* startup FATAL:  could not create file "([^"]*)": File exists)$/m;

	return 0 if !$line || !-e $node->data_dir . "/${file}_init";
	allow_in_log("recovery met unlogged file $file", qr/\Q$line\E/);
	return 1;
}

# Starts a node that is down, with no probe armed, and waits for its recovery.
sub boot
{
	my ($node) = @_;
	my $offset = log_size($node);

	unlink map { glob '"' . $node->data_dir . "/$_.*\"" } qw(probe reached);
	sync_disks($node);
	return if $node->start(fail_ok => 1);
	return if _met_unlogged_file($node, $offset) && $node->start(fail_ok => 1);
	die $node->name . " did not recover\n";
}

# Shuts a node down for good.  Returns whether its log is clean.
sub retire
{
	my ($node) = @_;

	$node->stop;
	remove_disks($node);
	remove_tree($node->basedir);
	return log_is_clean($node);
}

sub catch_up
{
	my ($primary, $standby) = @_;

	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	return;
}

# promote(STANDBY, PRIMARY) retires the primary, once the standby has all of its WAL.
sub promote
{
	my ($standby, $primary) = @_;

	catch_up($primary, $standby);
	retire($primary) or die "the old primary was in trouble\n";
	$standby->promote;
	tally('checked', 'promotions');
	return $standby;
}

# Hold whichever process next reaches the moment.  Returns its PID, if one comes in so many seconds.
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

sub end_sessions
{
	my ($node) = @_;

	sql($node, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'torture'");
	return;
}

1;
