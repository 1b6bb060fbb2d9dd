# Helpers for the tests of files that are set aside, which do everything on a
# primary and on its standby.

package FastDrop::Aside;

use strict;
use warnings;

use Exporter qw(import);

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(allow_slow_worker);

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  new_pair replay big_table drop_aside aside_files set_rate await_freed
);
## use critic

my ($primary, $standby);

# new_pair(CONF) returns a primary and a standby that defer every drop.  The
# other functions work on these.
sub new_pair
{
	my ($conf) = @_;

	$primary = new_drop_node('primary',
		"fastdrop.defer_threshold = 0\nshared_buffers = 128MB\nwal_retrieve_retry_interval = 20ms\n"
		  . ($conf // ''));
	sql($primary, 'CREATE EXTENSION pg_buffercache');
	$standby = new_standby($primary, 'standby', test_module => 1);
	allow_slow_worker($primary);
	await_sql($_, 'worker_pid IS NOT NULL FROM fastdrop.status()') for $primary, $standby;
	return ($primary, $standby);
}

# replay(TEXT) runs a script on the primary and waits for the standby.
sub replay
{
	my ($text) = @_;
	my $lsn = sql($primary, "$text; SELECT pg_logical_emit_message(true, 'flush', '')");

	$lsn =~ s/.*\n//s;
	await_sql($standby, "pg_last_wal_replay_lsn() > '$lsn'");
	return;
}

# big_table(NAME, OPTION => VALUE, ...) is make_table() for a table that has
# three segments and a free space map on both nodes.  Each node has just extended
# the last segment, and so has an fsync of it pending.
sub big_table
{
	my ($name, %options) = @_;
	my $file = make_table($primary, $name, %options, rows => 0);

	replay('');
	pad_segments($_, $file, 0) for $primary, $standby;
	replay("INSERT INTO $name SELECT generate_series(1, 1000)");
	return $file;
}

# drop_aside(TABLE...) returns once both nodes have moved the files, and does not
# hurry their freeing.  A checkpoint waits for just that.
sub drop_aside
{
	my @tables = @_;

	replay('DROP TABLE ' . join(', ', @tables) . '; CHECKPOINT');
	return;
}

# aside_files(NODE) lists the files that wait to be freed, in every tablespace.
sub aside_files
{
	my ($node) = @_;
	my $data = $node->data_dir;
	my @files = map { glob qq{"$data/$_/pgsql_tmp/pgsql_tmp_fastdrop_*"} } 'base', 'pg_tblspc/*/*';

	return @files;
}

sub set_rate
{
	my ($node, $rate) = @_;

	sql($node, "ALTER SYSTEM SET fastdrop.free_rate = '$rate'; SELECT pg_reload_conf()");
	await_sql($node, "current_setting('fastdrop.free_rate') = '$rate'");
	return;
}

# await_freed(NODE) waits for the reclaimer, without helping it.
sub await_freed
{
	my ($node) = @_;

	await_sql($node, 'NOT EXISTS (TABLE fastdrop.pending)');
	return;
}

1;
