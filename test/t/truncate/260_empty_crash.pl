# Tables that kept their files in a TRUNCATE, against crashes, wal_level = minimal
# and damaged files.

use strict;
use warnings;

use FastDrop;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('main', conf => "autovacuum = off\nallow_in_place_tablespaces = on");
my $wide = q{(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i)};
my $rows = q{SELECT count(*) FROM t; SET enable_seqscan = off; SELECT count(*) FROM t WHERE id > 0};
my $late = 'the transaction went on to write to an empty table';
my $copy = q{COPY t (id) FROM PROGRAM 'seq 100 102'};

# A plain INSERT would get new files first, and leave nothing in the old ones to lose.
my $write_to_old_files = "SELECT write_unseen(\$\$INSERT INTO t VALUES (1, $wide)\$\$)";

sql(
	$node, q{
	CREATE TABLESPACE elsewhere LOCATION '';
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER nowhere FOREIGN DATA WRAPPER postgres_fdw OPTIONS (truncatable 'false');
	CREATE FOREIGN TABLE remote () SERVER nowhere;
	CREATE FUNCTION write_unseen(text) RETURNS void LANGUAGE C AS 'fastdrop_test';
	CREATE TABLE progress ()});

sub new_table
{
	my ($kind) = @_;

	sql($node, 'DROP TABLE IF EXISTS t; CREATE ' . ($kind // '') . ' TABLE t (id serial PRIMARY KEY, body text)');
	reset_stats($node);
	return;
}

# The paths of the files of table t, by the names t, t_pkey, toast and toast_index.
sub files
{
	my %paths = split /[|\n]/, sql(
		$node, q{
		SELECT name, pg_relation_filepath(part) FROM pg_class c JOIN pg_index ON indrelid = reltoastrelid,
			LATERAL (VALUES ('t', c.oid), ('t_pkey', 't_pkey'::regclass), ('toast', reltoastrelid),
							('toast_index', indexrelid)) v (name, part)
		WHERE c.oid = 't'::regclass});

	return { map { $_ => $node->data_dir . "/$paths{$_}" } keys %paths };
}

# Whoever runs a second TRUNCATE, it must not cut a file that the crash brings back.
my %second = (
	'by us'                => 'TRUNCATE t',
	'by the server'        => 'SET fastdrop.enabled = off; TRUNCATE t',
	'after a move'         => 'ALTER TABLE t SET TABLESPACE elsewhere; TRUNCATE t',
	'after a move, by the server' =>
	  'ALTER TABLE t SET TABLESPACE elsewhere; SET fastdrop.enabled = off; TRUNCATE t',
	'after COPY' => "$copy; SET fastdrop.disabled_paths = 'truncate'; TRUNCATE t");
for my $how (sort keys %second)
{
	new_table();
	my $files = files();
	my $session = $node->background_psql('postgres');

	$session->query_safe("BEGIN; TRUNCATE t; $write_to_old_files");
	sql($node, 'CHECKPOINT');
	ok(-s $files->{t}, 'the first TRUNCATE keeps the files');
	$session->query_safe("INSERT INTO progress DEFAULT VALUES; $second{$how}");
	is(join(' ', map { -s $files->{$_} } qw(t_pkey toast_index)), '16384 16384',
		"a second one $how leaves the old indexes alone");

	crash_restart($node);
	$session->{run}->kill_kill;
	is(sql($node, "INSERT INTO t VALUES (1, $wide); $rows"), "1\n1", 'which work after a crash');
}

new_table();
is( run_sql($node, 'BEGIN', 'TRUNCATE t', 'INSERT INTO t VALUES (1)', 'TRUNCATE t, remote', 'ROLLBACK'),
	'ERROR:  foreign table "remote" does not allow truncates',
	'a statement with a foreign table is finished by the server');
like(path_stats($node, 'truncate')->{last_fallback_reason}, qr/foreign table/, 'and is counted');

# Rows that went to the old files are as safe as any.
for my $kind ('', 'UNLOGGED')
{
	new_table($kind);
	sql($node, "CHECKPOINT; BEGIN; TRUNCATE t; $write_to_old_files; $copy FREEZE; COMMIT");
	is(path_stats($node, 'empty')->{skipped}, 1, "COPY follows a skipped TRUNCATE of a $kind table");
	crash_restart($node);
	is( sql($node, "INSERT INTO t VALUES (2, $wide); $rows; SELECT count(*) FROM t WHERE body = $wide"),
		$kind ? "1\n1\n1" : "5\n5\n2",
		'and it recovers');
}
is(amcheck_all($node), '', 'the tables are sound');

# TRUNCATE repairs a damaged table, empty or not.
my %damage = (
	'a missing heap'        => sub { unlink $_[0]{t} },
	'a missing TOAST table' => sub { unlink $_[0]{toast} },
	'a missing index'       => sub { unlink $_[0]{t_pkey} },
	'an index of no pages'  => sub { truncate $_[0]{toast_index}, 0 },
	'a zeroed metapage'     => sub { truncate $_[0]{t_pkey}, $_ for 0, 8192 },
	'a garbled metapage'    => sub { truncate $_[0]{t_pkey}, 0; append_to_file($_[0]{t_pkey}, 'x' x 8192) });
for my $what (sort keys %damage)
{
	new_table();
	sql($node, 'CHECKPOINT');
	$damage{$what}->(files());
	is( run_sql($node, 'SET client_min_messages = error', 'TRUNCATE t', "INSERT INTO t VALUES (1, $wide)", $rows),
		"1\n1", "$what is replaced");
}

# An unlogged relation's initial fork is read only after a crash.
for my $part (qw(t t_pkey))
{
	new_table('UNLOGGED');
	my $fork = files()->{$part} . '_init';

	$node->stop;
	$part eq 't' ? unlink $fork : truncate $fork, 0 or die "could not damage $fork: $!";
	$node->start;
	sql($node, 'TRUNCATE t; INSERT INTO t VALUES (1); CHECKPOINT');
	is(path_stats($node, 'empty')->{fallbacks}, 1, "a damaged initial fork of $part is noticed");
	crash_restart($node);
	is(sql($node, "INSERT INTO t VALUES (2); $rows"), "1\n1", 'and replaced');
}

# These are built in the pool, and reach their files later.
new_table('UNLOGGED');
sql($node, 'ALTER TABLE t ADD tags int[], ADD spot point; CREATE INDEX ON t USING gin (tags); CREATE INDEX ON t USING gist (spot)');
sql($node, q{BEGIN; TRUNCATE t; INSERT INTO t VALUES (1, '', '{1}', '(1,1)'); COMMIT});
is(path_stats($node, 'empty')->{last_fallback_reason}, $late, 'an unlogged table with GIN and GiST keeps its files, until it gets a row');
crash_restart($node);
is( sql($node, q{INSERT INTO t VALUES (2, '', '{1}', '(1,1)'); SET enable_seqscan = off;
		SELECT id FROM t WHERE tags && '{1}'; SELECT id FROM t WHERE spot <@ box '(0,0),(2,2)'}),
	"2\n2", 'and their new files work after a crash');

new_table();
my $index = files()->{t_pkey};
is( run_sql(
		$node, 'TRUNCATE t',
		"\\! sleep 0.05; dd if=/dev/zero of='$index' bs=8192 count=1 conv=notrunc status=none",
		'TRUNCATE t', "INSERT INTO t VALUES (1); $rows"),
	"1\n1", 'so is an index that the session had found sound before');

sql($node, 'CREATE TABLE bare AS SELECT 1 AS id');
truncate $node->data_dir . '/' . sql($node, q{SELECT pg_relation_filepath('bare')}), 0;
is(sql($node, 'TRUNCATE bare; INSERT INTO bare VALUES (2); TABLE bare'),
	2, 'so is a heap that was emptied under its cached pages');

# With wal_level = minimal, only new files spare their rows the WAL.
$node->append_conf('postgresql.conf', "wal_level = minimal\nmax_wal_senders = 0\nwal_skip_threshold = 0");
$node->restart;
new_table();
my $files = files();
sql($node, 'TRUNCATE t; BEGIN; TRUNCATE t RESTART IDENTITY; COMMIT');
is_deeply(files(), $files, 'under wal_level = minimal a transaction that only truncates keeps the files');

new_table();
is( sql(
		$node, q{
		BEGIN; INSERT INTO progress DEFAULT VALUES; TRUNCATE t;
		SELECT pg_current_wal_insert_lsn() AS start \gset
		INSERT INTO t SELECT generate_series(1, 30000);
		SELECT pg_current_wal_insert_lsn() - :'start' < 1000000; COMMIT}),
	't', 'rows that follow are not logged');
is(path_stats($node, 'empty')->{last_fallback_reason}, $late, 'though the TRUNCATE kept the files');
crash_restart($node);
is(sql($node, $rows), "30000\n30000", 'and they survive a crash');

# Rebuilding an index under this setting, which went in 17, changes pg_index.
if (sql($node, q{SELECT count(*) FROM pg_settings WHERE name = 'old_snapshot_threshold'}))
{
	$node->append_conf('postgresql.conf', 'old_snapshot_threshold = 10');
	$node->restart;
	new_table();
	is(sql($node, q{TRUNCATE t; SELECT indcheckxmin FROM pg_index WHERE indrelid = 't'::regclass}),
		't', 'old_snapshot_threshold has its effect');
	like(path_stats($node, 'empty')->{last_fallback_reason}, qr/old_snapshot/, 'and is counted');
}

is(amcheck_all($node), '', 'the tables are still sound');
stop_and_check_log($node, qr/could not (?:remove|truncate) file/);

done_testing();
