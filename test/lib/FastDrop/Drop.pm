# Helpers for the tests of drops: what the counters say, and what is left on disk.

package FastDrop::Drop;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils;

use FastDrop;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  new_drop_node declare_interference take_counts make_table file_of on_disk
  pad_segments add_segments await_restart $EMPTIED
);
## use critic

# What on_disk() says of a dropped relation until the next checkpoint.
our $EMPTIED = 'main=0';

# new_drop_node(NAME, CONF, OPTION => VALUE, ...) is new_node with the test
# module, and a pool so large that a few small relations are looked up.
sub new_drop_node
{
	my ($name, $conf, %options) = @_;

	return new_node(
		$name,
		test_module => 1,
		conf        => "shared_buffers = 512MB\nautovacuum = off\nrestart_after_crash = on\n"
		  . "log_checkpoints = on\nmax_prepared_transactions = 5\n"
		  . "allow_in_place_tablespaces = on\nmax_wal_size = 1GB\n"
		  . ($conf // ''),
		%options);
}

# declare_interference(NODE) creates the functions of test/module/interfere.c.
sub declare_interference
{
	my ($node) = @_;

	sql($node, q{
		CREATE FUNCTION hold_buffer(regclass, under_io boolean) RETURNS void
		AS 'fastdrop_test', 'fastdrop_test_hold_buffer' LANGUAGE C;
		CREATE FUNCTION keep_pin(regclass) RETURNS void
		AS 'fastdrop_test', 'fastdrop_test_keep_pin' LANGUAGE C;
		CREATE FUNCTION read_block(regclass, fork cstring, block int) RETURNS void
		AS 'fastdrop_test', 'fastdrop_test_read_block' LANGUAGE C;
		CREATE FUNCTION set_next_oid(oid) RETURNS void
		AS 'fastdrop_test', 'fastdrop_test_set_next_oid' LANGUAGE C});
	return;
}

# take_counts(NODE) describes the counters of the paths that drop relations, as
# in "drop: relations=1 by_lookup=1", leaving out zeroes.  Then it resets them.
sub take_counts
{
	my ($node) = @_;

	return sql(
		$node, q{
		SELECT string_agg(concat_ws(' ', path || ':', 'relations=' || nullif(relations, 0),
				'by_lookup=' || nullif(by_lookup, 0), 'by_pass=' || nullif(by_pass, 0),
				'fallbacks=' || nullif(fallbacks, 0), '(' || last_fallback_reason || ')'),
			'; ' ORDER BY path DESC)
		FROM fastdrop.stats
		WHERE path IN ('drop', 'replay', 'deferred') AND relations + fallbacks > 0;
		SELECT fastdrop.reset_stats() \gset
	});
}

# make_table(NODE, NAME, OPTION => VALUE, ...) creates a table that is a single
# relation, with its pages dirty, and returns the path of its main file.  The
# options are rows (1000), kind (such as UNLOGGED), tablespace and database.
sub make_table
{
	my ($node, $name, %options) = @_;
	my $rows  = $options{rows}       // 1000;
	my $kind  = $options{kind}       // '';
	my $space = $options{tablespace} ? "TABLESPACE $options{tablespace}" : '';

	return sql(
		$node, qq{
		CREATE $kind TABLE $name (n int) $space;
		INSERT INTO $name SELECT generate_series(1, $rows);
		SELECT pg_relation_filepath('$name')}, $options{database});
}

sub file_of
{
	my ($node, $name, $database) = @_;

	return sql($node, "SELECT pg_relation_filepath('$name')", $database);
}

# on_disk(NODE, PATH) describes a relation's files, as in "main main.1 main_fsm".
# An empty file is followed by "=0".
sub on_disk
{
	my ($node, $path) = @_;
	my $main = $node->data_dir . "/$path";

	return join ' ', map { 'main' . substr($_, length $main) . (-s $_ ? '' : '=0') }
	  sort grep { -e } glob qq{"$main" "$main.*" "${main}_*"};
}

# pad_segments(NODE, PATH, PAGES) grows a file to two full segments and a third
# of so many pages, all holes.  It returns the bytes.
sub pad_segments
{
	my ($node, $path, $pages) = @_;
	my $main = $node->data_dir . "/$path";
	my ($segment, $page) = split /[|]/,
	  sql($node, q{SELECT pg_size_bytes(current_setting('segment_size')),
						  current_setting('block_size')});

	for (['', $segment], ['.1', $segment], ['.2', $pages * $page])
	{
		my ($suffix, $size) = @{$_};

		append_to_file("$main$suffix", '');
		truncate "$main$suffix", $size or croak "could not extend $main$suffix: $!";
	}
	return 2 * $segment + $pages * $page;
}

# add_segments(NODE, NAME) gives a table three segments and a row in the last.
sub add_segments
{
	my ($node, $name) = @_;
	my $bytes = pad_segments($node, file_of($node, $name), 1);

	sql($node, "INSERT INTO $name VALUES (0)");
	return $bytes;
}

# await_restart(NODE, OFFSET) waits out a crash that is logged after OFFSET.
sub await_restart
{
	my ($node, $offset) = @_;

	$node->wait_for_log(qr/reinitializing.*ready to accept connections/s, $offset);
	await_sql($node, 'true');
	return;
}

1;
