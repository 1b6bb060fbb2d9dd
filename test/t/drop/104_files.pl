# Drops of relations whose files are elsewhere, many, large, damaged, or named
# like another's.

use strict;
use warnings;

use FastDrop;
use FastDrop::Drop;
use Test::More;

my $node = new_drop_node('files', 'max_locks_per_transaction = 256');
my $data = $node->data_dir;
my $one  = 'drop: relations=1 by_lookup=1';

sql(
	$node, q{
	CREATE TABLESPACE elsewhere LOCATION '';
	CREATE EXTENSION pg_buffercache});
declare_interference($node);

# A checkpoint fails if a dirty page has outlived its file.
sub drops_as
{
	my ($text, $counts, $name) = @_;

	sql($node, "$text; CHECKPOINT");
	is(take_counts($node),             $counts, $name);
	is(stale_buffers($node),           0,       '... leaves no buffer');
	is(join(' ', orphan_files($node)), '',      '... and no file');
	return;
}

make_table($node, 't');
drops_as('ALTER TABLE t SET TABLESPACE elsewhere', $one, 'moving to a tablespace');
drops_as('VACUUM t; DROP TABLE t',                 $one, 'dropping there');

# This schedules the old file number in the new tablespace, where it never was.
make_table($node, 't');
drops_as(
	'CREATE INDEX i ON t (n); REINDEX (TABLESPACE elsewhere) INDEX i',
	q{drop: fallbacks=1 (a relation's main file is missing)},
	'REINDEX to a tablespace');

sql($node, 'DROP INDEX i; SELECT fastdrop.reset_stats()');
sql($node, 'TRUNCATE t; SELECT fastdrop.reset_stats()');
add_segments($node, 't');
is(on_disk($node, file_of($node, 't')), 'main main.1 main.2', 'a table has three segments');
drops_as('DROP TABLE t', 'drop: relations=1 by_pass=1', 'dropping it');

# Emptying a file would give it a new time.
my $empty = "$data/" . make_table($node, 't', rows => 0);
utime 1, 1, $empty or die "could not set the time: $!";
sql($node, 'DROP TABLE t');
is((stat $empty)[9], 1, 'a file that is empty is not emptied');
drops_as('SELECT', $one, '... but its drop');

$empty = "$data/" . make_table($node, 't', rows => 0);
PostgreSQL::Test::Utils::append_to_file("$empty.$_", '') for 1, 2;
drops_as('DROP TABLE t', $one, 'an empty table with the segments that a truncation leaves');

my $past_end = 'drop: fallbacks=1 (a page is cached past the end of its file)';

unlink "$data/" . make_table($node, 't') or die "could not remove: $!";
drops_as(
	'DROP TABLE t',
	q{drop: fallbacks=1 (a relation's main file is missing)},
	'a lost main file');

truncate "$data/" . make_table($node, 't'), 8192 or die "could not truncate: $!";
drops_as('DROP TABLE t', $past_end, 'a shortened file');

my $file = make_table($node, 't');
sql($node, 'VACUUM t');
unlink "$data/${file}_vm" or die "could not remove: $!";
drops_as('DROP TABLE t', $past_end, 'a lost fork');

# The storage manager would raise an error for this, which after a commit is a PANIC.
$file = make_table($node, 't');
symlink "$data/${file}_vm", "$data/${file}_vm" or die "could not link: $!";
like(
	run_sql($node, 'DROP TABLE t'),
	qr/\AWARNING: +could not truncate file "\Q$file\E_vm".*\z/,
	'a fork that cannot be examined draws only the warning of the server');
is(take_counts($node), 'drop: fallbacks=1 (could not find the size of a file)', '... which drops it');

# No probe past the end reaches this page, so it shows that verification works.
$file = make_table($node, 't', rows => 20_000);
$node->restart;
sql($node, q{DELETE FROM t WHERE ctid = '(80,1)'});
truncate "$data/$file", 0 or die "could not truncate: $!";
drops_as(
	'DROP TABLE t',
	'drop: fallbacks=1 (verification found pages left behind)',
	'a page far past the end');

# read_past_end(BLOCK, SETTING) follows an index to a block of a table that has
# lost all pages but its first.  It returns the table's file and any error.
sub read_past_end
{
	my ($block, $zero_damaged_pages) = @_;
	my $path = make_table($node, 't', rows => 20_000);
	my $key  = sql($node, "CREATE INDEX ON t (n); SELECT n FROM t WHERE ctid = '($block,1)'");

	$node->restart;
	truncate "$data/$path", 8192 or die "could not truncate: $!";
	my $output = run_sql(
		$node, "SET zero_damaged_pages = $zero_damaged_pages",
		'SET enable_seqscan = off', 'SET enable_bitmapscan = off', "SELECT * FROM t WHERE n = $key");

	return ($path, $output);
}

# What such reads leave is never written, so one far past the end can wait for the sweep.
my (undef, $error) = read_past_end(1, 'off');
like($error, qr/could not read block/, 'a failed read leaves a tag past the end');
drops_as('DROP TABLE t', 'drop: relations=2 by_pass=1', '... which a pass takes out');

SKIP:
{
	skip 'from 18 such a read fails whatever the setting', 6 if $node->pg_version >= 18;

	read_past_end(1, 'on');
	drops_as('DROP TABLE t', $past_end, 'a zeroed page just past the end');

	($file) = read_past_end(80, 'on');
	sql($node, 'SET fastdrop.verify = off; DROP TABLE t; CHECKPOINT');
	is(take_counts($node),    'drop: relations=2 by_lookup=1', 'a zeroed page far past the end');
	is(stale_buffers($node),  1,                               '... stays in the pool');
	is(on_disk($node, $file), '',                              '... and does not stop the checkpoint');
	$node->restart;
}

# A truncated table's file number is no OID, so a temporary table can take it.
sub collide
{
	make_table($node, 't');
	sql($node, 'TRUNCATE t; INSERT INTO t SELECT generate_series(1, 1000)');
	reset_stats($node);
	my $session = $node->background_psql('postgres');

	$session->query_safe(
		q{
		CREATE TEMP TABLE first ();
		SELECT set_next_oid(pg_relation_filenode('t'));
		CREATE TEMP TABLE twin AS SELECT 7 AS n});
	is($session->query_safe(q{SELECT pg_relation_filenode('twin') = pg_relation_filenode('t')}),
		't', 'a temporary and a permanent table share a file number');
	return ($session, $session->query_safe(q{SELECT pg_relation_filepath('twin')}));
}

for my $drop ('t, twin', 't', 'twin')
{
	my ($session, $twin) = collide();

	$session->query_safe("BEGIN; TABLE first; DROP TABLE $drop; COMMIT");
	is(on_disk($node, $twin), $drop eq 't' ? 'main' : '', "DROP TABLE $drop: the temporary file");
	is($session->query_safe('TABLE twin'), 7, '... its rows') if $drop eq 't';
	if ($drop eq 'twin')
	{
		is($session->query_safe('SELECT count(*) FROM t'), 1000, '... the permanent rows');
		$session->query_safe('DROP TABLE t');
	}
	$session->query_safe('DISCARD TEMP');
	$session->quit;
	drops_as(
		'SELECT',
		$drop eq 'twin' ? $one : 'drop: fallbacks=1 (a temporary relation has the same file number)',
		'... the permanent table');
}

# Taking entries off the server's list one by one is quadratic, so for many it
# is done in one go, or else not at all.
my $many = q{
	DO $$ BEGIN FOR i IN 1..1000 LOOP
		EXECUTE format('CREATE TABLE many.t%s AS SELECT 1 AS n', i);
	END LOOP; END $$};
my $all       = 'drop: relations=1000 by_pass=1';
my $long_list = 'drop: fallbacks=1 (too many files are pending to take them over one by one)';

make_table($node, 'kept');
sql($node, 'CREATE SCHEMA many');
drops_as("BEGIN; $many; ROLLBACK",                          $all,       'many tables, rolled back');
drops_as("BEGIN; SAVEPOINT s; $many; ROLLBACK TO s; COMMIT", $long_list, 'many, to a savepoint');
sql($node, "$many; INSERT INTO kept TABLE kept; SET client_min_messages = warning; "
	  . 'DROP SCHEMA many CASCADE');
is(path_stats($node, 'drop')->{buffers_discarded}, 1000, 'a pass takes the pages of many tables');
drops_as('SELECT', $all, '... at one commit');
is(sql($node, 'SELECT count(*) FROM kept'), 2000, '... and no others');

stop_and_check_log($node,
	qr/left behind block 80 in fork 0|could not truncate file "\S+_vm"|ERROR: +could not read block/);
done_testing();
