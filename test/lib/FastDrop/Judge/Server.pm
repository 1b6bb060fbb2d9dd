# One of the two servers under comparison, seen from outside the script's sessions.
#
# Every script gets a new database.  The session that watches it is connected to
# another one, so that its snapshots hold back neither VACUUM nor CONCURRENTLY.

package FastDrop::Judge::Server;

use strict;
use warnings;

use FastDrop;
use FastDrop::Judge::Session;
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

# Nothing may happen at a time of its own choosing: a background process that
# pins a page makes VACUUM pass it by, and the deadlock check reorders lock queues.
my $CONF = q{
	autovacuum = off
	bgwriter_lru_maxpages = 0
	checkpoint_timeout = 1d
	deadlock_timeout = 1d
	max_wal_size = 10GB
	max_parallel_workers_per_gather = 0
	max_parallel_maintenance_workers = 0
	jit = off
	allow_in_place_tablespaces = on
	log_statement = none
	log_min_messages = log
	max_prepared_transactions = 10
	max_wal_senders = 0
	restart_after_crash = on
	shared_buffers = 256MB
	wal_level = replica
};

my @COUNTERS = qw(relations skipped by_lookup by_pass fallbacks);

# new(NAME) starts "ours" or "stock".
sub new
{
	my ($class, $name) = @_;
	my $ours = $name eq 'ours';
	my $node = new_node($name, stock => !$ours, conf => $CONF, start => 0);
	my $self = bless { node => $node, ours => $ours, wal_level => 'replica', counts => {} }, $class;

	# Foreign keys are checked in the order of their triggers' names, which hold OIDs.
	# That is the same on both servers only while no OID gains a digit.
	system_or_bail('pg_resetwal', '--next-oid=100000000', $node->data_dir);
	$node->start;
	$self->ask('CREATE EXTENSION pg_fastdrop') if $ours;
	$node->safe_psql('template1', slurp_file(dirname(__FILE__) . '/setup.sql'));

	# A stock server lets anyone set these, taking them for settings that nothing reads.
	$self->ask('GRANT SET ON PARAMETER fastdrop.enabled, fastdrop.disabled_paths, '
		  . 'fastdrop.defer_threshold TO PUBLIC')
	  if $ours;
	return $self;
}

sub node
{
	my ($self) = @_;
	return $self->{node};
}

# ask(SQL) runs a statement in the watching session.
sub ask
{
	my ($self, $sql) = @_;

	$self->{watcher} //= FastDrop::Judge::Session->new($self->{node}->connstr('postgres'));
	return $self->{watcher}->query($sql);
}

sub new_session
{
	my ($self) = @_;
	my $options = $self->{session_options} // '';

	return FastDrop::Judge::Session->new($self->{node}->connstr('judge') . " options='$options'");
}

# Gives the next script an empty database, whatever the last one left.
sub prepare
{
	my ($self, $wal_level) = @_;

	$self->roll_back_prepared;
	$self->ask('DROP DATABASE IF EXISTS judge (FORCE)');
	if ($wal_level ne $self->{wal_level})
	{
		$self->{node}->append_conf('postgresql.conf', "wal_level = $wal_level");
		$self->{wal_level} = $wal_level;
		$self->_collect_counts;
		$self->restart('fast');
	}
	$self->ask('CREATE DATABASE judge STRATEGY file_copy');
	$self->{log_offset} = -s $self->{node}->logfile;
	$self->{crash_left_files} = 0;
	return;
}

sub roll_back_prepared
{
	my ($self) = @_;

	$self->new_session->query("ROLLBACK PREPARED '$_'")
	  for split /\n/, $self->ask('SELECT gid FROM pg_prepared_xacts ORDER BY gid');
	return;
}

# Is the session waiting for a lock that another one, or a prepared transaction, stands in the way of?
sub is_blocked
{
	my ($self, $session) = @_;
	return $self->ask(sprintf q{SELECT pg_blocking_pids(%d) <> '{}'}, $session->pid) eq 't';
}

# Does nobody but this session hold a lock on a relation?
sub is_alone
{
	my ($self, $session) = @_;

	return 't' eq $self->ask(
		sprintf q{
		SELECT count(*) = 0 FROM pg_locks l JOIN pg_database d ON d.oid = l.database
		WHERE datname = 'judge' AND pid IS DISTINCT FROM %d}, $session->pid);
}

# A commit that wrote only to temporary tables is left to the WAL writer.  Until that comes,
# VACUUM cannot mark the pages of recent transactions as all-visible.
sub flush_wal
{
	my ($self) = @_;

	$self->ask(q{SELECT pg_logical_emit_message(true, 'flush', '')});
	return;
}

sub cancel
{
	my ($self, $session) = @_;

	$self->ask(sprintf 'SELECT pg_cancel_backend(%d)', $session->pid);
	return;
}

# A backend drops its temporary tables after its client has gone.
sub await_exit
{
	my ($self, $pid) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while ($self->ask("SELECT count(*) FROM pg_stat_get_activity($pid)"))
	{
		die "a session does not end\n" if time > $deadline;
		sleep 0.002;
	}
	return;
}

# restart(MODE) also serves after a failure, when the server may be in any state.
sub restart
{
	my ($self, $mode) = @_;

	delete $self->{watcher};
	$self->{node}->stop($mode, fail_ok => 1);

	# On any server, a first recovery can trip over an unlogged relation whose creation was rolled back.
	my $offset = -s $self->{node}->logfile;
	return if $self->{node}->start(fail_ok => 1);
	BAIL_OUT('a server does not start')
	  if !$self->{node}->log_contains(qr/FATAL:  could not create file .*: File exists/, $offset);
	$self->{node}->start;
	return;
}

sub crash
{
	my ($self) = @_;

	# On any server, the new files of an open transaction stay behind, with the pages that recovery read.
	$self->{crash_left_files} ||= $self->ask('SELECT count(backend_xid) FROM pg_stat_activity');
	$self->_collect_counts;

	# This commit flushes all earlier records, so recovery does not depend on the WAL writer.
	$self->ask(q{SELECT pg_logical_emit_message(true, '', '')});
	$self->restart('immediate');

	# Otherwise they would go when some session happens to get their owner's number.
	$self->new_session->query('CALL drop_temporary_schemas()');
	return;
}

# Describes the pages and files that belong to no relation.  No session may be left.
sub audit
{
	my ($self) = @_;

	$self->ask('SELECT fastdrop.drain()') if $self->{ours};

	# The server keeps a dropped relation's emptied first segment until a checkpoint.
	$self->ask('CHECKPOINT');
	return $self->new_session->query(
		'SELECT * FROM left_behind' . ($self->{crash_left_files} ? q{ WHERE what NOT IN ('file', 'page of a file')} : ''));
}

# What the log has had to say since prepare() that no session would have seen.
sub alarms
{
	my ($self) = @_;

	return join "\n",
	  slurp_file($self->{node}->logfile, $self->{log_offset}) =~
	  /(TRAP: .*|PANIC: .*|terminated by signal.*|pg_fastdrop left behind.*)/g;
}

# A restart loses the counters.
sub _collect_counts
{
	my ($self) = @_;

	return if !$self->{ours};
	for my $row (split /\n/, $self->ask('SELECT path, ' . join(', ', @COUNTERS) . ' FROM fastdrop.stats'))
	{
		my ($path, @values) = split /[|]/, $row;

		$self->{counts}{$path}{$_} += shift @values for @COUNTERS;
	}
	$self->ask('SELECT fastdrop.reset_stats()');
	return;
}

# Returns the totals of fastdrop.stats over all scripts, by path and column.
sub counts
{
	my ($self) = @_;

	$self->_collect_counts;
	return $self->{counts};
}

1;
