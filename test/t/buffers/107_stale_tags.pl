# An extension or a read that fails leaves a tag past the end of the file.  If that
# outlives a drop, the next file of that number inherits the buffer and its flags.

use strict;
use warnings;

use FastDrop::SmallDisk qw(small_disk);

use FastDrop;
use FastDrop::Drop;
use FastDrop::Probe qw(allow_slow_worker);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_drop_node('tags');
my $disk = small_disk();

declare_interference($node);
allow_slow_worker($node);

# The last block that an extension can have tagged, counted from the end.
my $reach = $node->pg_version >= 16 ? 63 : 3;

# A statement that leaves a tag so many blocks past the end of a fork of table t.
sub leave_tag
{
	my ($fork, $distance) = @_;

	return qq{
		DO \$\$ BEGIN
			PERFORM read_block('t', '$fork', (pg_relation_size('t', '$fork') / 8192)::int + $distance);
		EXCEPTION WHEN data_corrupted THEN END \$\$;};
}

# Verification would count a fallback for any tag that was missed.
my $table = 'CREATE UNLOGGED TABLE t AS SELECT generate_series(1, 1000) AS n; VACUUM t;';
for my $fork (qw(main fsm vm init))
{
	sql($node, $table . leave_tag($fork, $reach) . 'DROP TABLE t');
	is(take_counts($node), 'drop: relations=1 by_pass=1', "a lone tag far past the $fork fork is found");
}

sql($node,
	$table . leave_tag('main', 0) . 'SET fastdrop.defer_threshold = 0; DROP TABLE t; SELECT fastdrop.drain()');
is(take_counts($node), 'deferred: relations=1 by_pass=1', 'the worker finds one too');

# After a truncation the tag would lie too far out for the drop to find it.
sql($node,
	'BEGIN; CREATE TABLE t AS SELECT generate_series(1, 20000) AS n;'
	  . leave_tag('main', $reach)
	  . 'TRUNCATE t; COMMIT; DROP TABLE t');
is(path_stats($node, 'truncate')->{by_pass}, 1, 'so does a truncation');
is(take_counts($node), 'drop: relations=1 by_lookup=1', '... which leaves none for the drop');

# Drop the unlogged table t, and give its number to a logged one.
sub rows_survive_reuse
{
	my ($name) = @_;

	sql(
		$node, q{
		SET fastdrop.verify = off;
		SELECT pg_relation_filenode('t') AS number \gset
		DROP TABLE t;
		CHECKPOINT;
		VACUUM pg_class;
		SELECT set_next_oid(:number);
		CREATE TABLE t (n int) TABLESPACE small;
		SELECT 1 / (pg_relation_filenode('t') = :number)::int;
		INSERT INTO t SELECT generate_series(1, 100000);
		CHECKPOINT});
	like(take_counts($node), qr/\Adrop: relations=1 by_\w+=1\z/, "$name: we drop the table");
	crash_restart($node);
	is(sql($node, 'SELECT count(*) FROM t; DROP TABLE t; SELECT fastdrop.reset_stats() \gset'),
		100000, '... and its successor keeps its rows in a crash');
	return;
}

mkdir "$disk/space" or die "could not create a folder: $!\n";
sql($node, "CREATE TABLESPACE small LOCATION '$disk/space'; CREATE UNLOGGED TABLE t (n int) TABLESPACE small");
append_to_file("$disk/filler", 'x' x (7 * 1024 * 1024));
like(run_sql($node, q{COPY t FROM PROGRAM 'seq 100000'}), qr/No space left/, 'a load fills the disk');
unlink "$disk/filler" or die "could not remove the filler: $!\n";
rows_survive_reuse('a failed extension');

# No probe reaches this far, so the tag has to be swept when the number comes round.
sql($node, 'CREATE UNLOGGED TABLE t (n int) TABLESPACE small;' . leave_tag('main', 200));
rows_survive_reuse('a failed read');

# A statement that has begun is past its sweep, so a number that the counter is near cannot wait for one.
sql($node, 'CREATE UNLOGGED TABLE t (n int);' . leave_tag('main', 200));
sql($node, q{SELECT set_next_oid((pg_relation_filenode('t')::int - 1)::oid); DROP TABLE t});
is(take_counts($node), 'drop: relations=1 by_pass=1', 'a number that is about to be reused gets a pass');

stop_and_check_log($node, qr/could not extend file/);
done_testing();
