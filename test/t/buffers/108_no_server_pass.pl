# Counters show that we discarded by lookups, but not that the server did not then
# read the pool anyway.  A decoy does: a clean page so far past the end of its file
# that only a pass finds it.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(allow_slow_worker);
use Test::More;

my $DECOY = 200;

my $node = new_drop_node('decoys', "fastdrop.verify = off\ntemp_buffers = 256MB");

declare_interference($node);
allow_slow_worker($node);
sql($node, q{
	CREATE EXTENSION pg_buffercache;
	CREATE FUNCTION can_read(regclass, int) RETURNS boolean LANGUAGE plpgsql COST 10000 AS $$
	BEGIN
		PERFORM read_block($1, 'main', $2);
		RETURN true;
	EXCEPTION WHEN data_corrupted THEN
		RETURN false;
	END $$});

my $session = $node->background_psql('postgres');
my $page_size = sql($node, 'SHOW block_size');

# Cache the decoy of table t while its file is made longer, and return the file's number.
sub plant_decoy
{
	my $file = $session->query_safe(q{SELECT pg_relation_filepath('t')});
	my $path = $node->data_dir . "/$file";
	my $size = -s $path;

	truncate $path, ($DECOY + 1) * $page_size or die "could not extend $path: $!\n";
	$session->query_safe("SELECT read_block('t', 'main', $DECOY)");
	truncate $path, $size or die "could not truncate $path: $!\n";
	return $file =~ s/.*\D//r;
}

sub shared_decoy_is_cached
{
	my ($number) = @_;

	return $session->query_safe(
		"SELECT count(*) FROM pg_buffercache WHERE relfilenode = $number AND relblocknumber = $DECOY");
}

# No view shows local buffers.  So have a table with that number read a block that its file lacks.
sub local_decoy_is_cached
{
	my ($number) = @_;

	$session->query_safe(
		qq{
		CREATE TEMP TABLE heir AS SELECT 1;
		SELECT set_next_oid($number);
		TRUNCATE heir}) if $session->query_safe(q{SELECT to_regclass('t') IS NULL}) eq 't';
	return $session->query_safe(
		qq{SELECT count(*) FROM pg_class WHERE relfilenode = $number AND can_read(oid, $DECOY)});
}

my $rows = 'AS SELECT generate_series(1, 1000) AS n';
my $defer = 'SET fastdrop.defer_threshold = 0; DROP TABLE t; RESET fastdrop.defer_threshold; SELECT fastdrop.drain()';
for (
	[ 'a commit', "CREATE TABLE t $rows", 'DROP TABLE t' ],
	[ 'a rollback', "BEGIN; CREATE TABLE t $rows", 'ROLLBACK' ],
	[ 'a rollback to a savepoint', "BEGIN; SAVEPOINT s; CREATE TABLE t $rows", 'ROLLBACK TO s; COMMIT' ],
	[ 'a deferred drop', "CREATE TABLE t $rows", $defer ],
	[ 'TRUNCATE in place', "BEGIN; CREATE TABLE t $rows", 'TRUNCATE t; COMMIT' ],
	[ 'VACUUM', "CREATE TABLE t $rows; DELETE FROM t", 'VACUUM t' ],
	[ 'a temporary drop', "CREATE TEMP TABLE t $rows", 'DROP TABLE t' ],
	[ 'ON COMMIT DELETE ROWS', "BEGIN; CREATE TEMP TABLE t ON COMMIT DELETE ROWS $rows", 'COMMIT' ])
{
	my ($name, $create, $remove) = @{$_};

	for my $enabled (qw(on off))
	{
		$session->query_safe("SET client_min_messages = warning; SET fastdrop.enabled = $enabled; $create");
		my $number = plant_decoy();

		$session->query_safe($remove);
		my $cached = $create =~ /TEMP/ ? local_decoy_is_cached($number) : shared_decoy_is_cached($number);

		is($cached, $enabled eq 'on' ? 1 : 0, $enabled eq 'on' ? "$name makes no pass" : '... unless we are off');

		# File numbers come round again here, so let the server's pass take the decoy.
		$session->query_safe('SET fastdrop.enabled = off; DROP TABLE IF EXISTS t, heir');
	}
}
$session->quit;

stop_and_check_log($node);
done_testing();
