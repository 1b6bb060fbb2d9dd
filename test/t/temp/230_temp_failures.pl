# Temporary tables and TRUNCATE when something goes wrong: errors in the middle
# of the work, damaged files, terminated sessions and other extensions.

use strict;
use warnings;

use FastDrop;
use FastDrop::Scripts qw(transcript wait_until_alone);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('main', test_module => 1, conf => "autovacuum = off\ntemp_buffers = 256MB");
my $data = $node->data_dir;

sql(
	$node, q{
	CREATE FUNCTION run_unhooked(text) RETURNS void AS 'fastdrop_test' LANGUAGE C STRICT;
	CREATE FUNCTION refuse_truncate(regclass) RETURNS void AS 'fastdrop_test' LANGUAGE C STRICT;
	CREATE FUNCTION lookalike_heap_handler(internal) RETURNS table_am_handler
	AS 'fastdrop_test' LANGUAGE C;
	CREATE ACCESS METHOD lookalike TYPE TABLE HANDLER lookalike_heap_handler;
	CREATE FUNCTION reason(text) RETURNS text
	RETURN (SELECT last_fallback_reason FROM fastdrop.stats WHERE path = $1)});

sub start_afresh
{
	wait_until_alone($node);
	reset_stats($node);
	return;
}

sub script_gives
{
	my ($name, $sql, @lines) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	start_afresh();
	return is(transcript($node, "\\set VERBOSITY terse\n$sql") =~ s/^\n//gmr,
		join("\n", @lines), $name);
}

# The heap is empty by then, but the table must not pass for clean.
for my $case (
	[ 'truncate-before-index-build', 'error',  'error injected at truncate-before-index-build' ],
	[ 'truncate-before-index-build', 'cancel', 'canceling statement due to user request' ],
	[ 'truncate-before-wal',         'error',  'error injected at truncate-before-wal' ])
{
	my ($moment, $action, $message) = @$case;

	script_gives(
		"the next commit repairs a table after $action at $moment", qq{
		CREATE TEMP TABLE other ();
		CREATE TEMP TABLE t (id int PRIMARY KEY, twin int UNIQUE) ON COMMIT DELETE ROWS;
		SET fastdrop_test.moment = '$moment'; SET fastdrop_test.action = '$action';
		INSERT INTO t VALUES (1, 1);
		RESET fastdrop_test.moment;
		TABLE other;
		SET enable_seqscan = off;
		BEGIN;
		INSERT INTO t VALUES (2, 2), (1, 1);
		SELECT id FROM t WHERE id = 1 UNION ALL SELECT id FROM t WHERE twin = 1;
		COMMIT;}, "ERROR:  $message", 1, 1);
}

script_gives(
	'a table created out of our sight is emptied', q{
	CREATE TEMP TABLE seen (id int) ON COMMIT DELETE ROWS;
	SELECT run_unhooked('CREATE TEMP TABLE unseen (id int) ON COMMIT DELETE ROWS');
	INSERT INTO unseen VALUES (1);
	SELECT count(*), reason('temp') FROM unseen;},
	'0|the ON COMMIT action of a temporary table is unknown');

script_gives(
	'an index file that is reused out of our sight stays', q{
	CREATE TEMP TABLE t (label varchar(10) UNIQUE);
	INSERT INTO t VALUES ('a');
	SELECT pg_relation_filepath('t_label_key') AS file \gset
	SELECT run_unhooked('ALTER TABLE t ALTER label TYPE varchar(20)');
	SELECT pg_relation_filepath('t_label_key') = :'file', (pg_stat_file(:'file')).size > 0;
	INSERT INTO t VALUES ('a');},
	't|t', 'ERROR:  duplicate key value violates unique constraint "t_label_key"');

script_gives(
	'another access method empties its own tables', q{
	BEGIN;
	CREATE TEMP TABLE t (id int) USING lookalike ON COMMIT DELETE ROWS;
	TRUNCATE t;
	COMMIT;
	SELECT reason('truncate'), reason('temp') FROM (SELECT count(*) FROM t) t;},
	('NOTICE:  the access method empties "t"') x 3,
	'a table uses another access method|a table uses another access method');

script_gives(
	'a security module can refuse before any table is emptied', q{
	BEGIN;
	CREATE TEMP TABLE first AS SELECT 1;
	CREATE TEMP TABLE second ();
	SELECT refuse_truncate('second');
	SET fastdrop_test.moment = 'truncate-before-wal'; SET fastdrop_test.action = 'error';
	TRUNCATE first, second;},
	'ERROR:  the security module refuses');

# Looking up a page opens its file, and an error after the commit would be a PANIC.
my %damage = (
	"a relation's main file is missing" => sub { return unlink shift },
	'could not open a file'             => sub { return chmod 0, shift },
	'a page is cached past the end of its file' => sub { return truncate shift, 0 },
	'a permanent relation has the same file number' =>
	  sub { append_to_file(shift =~ s/t\d+_(\d+)$/$1/r, 'live'); return 1 });
for my $reason (sort keys %damage)
{
	start_afresh();
	my $session = $node->background_psql('postgres');
	my $path = "$data/"
	  . $session->query_safe(
		q{CREATE TEMP TABLE t AS SELECT generate_series(1, 1000); SELECT pg_relation_filepath('t')});

	$damage{$reason}->($path) or die "could not damage $path: $!";
	$session->query('SET client_min_messages = error; DROP TABLE t');
	is(path_stats($node, 'temp')->{last_fallback_reason}, $reason, "left to the server: $reason");
	ok(!-e $path, 'which removes the file');
	$session->quit;
	next if $reason !~ /permanent/;
	is(unlink($path =~ s/t\d+_(\d+)$/$1/r), 1, 'and keeps the permanent one');
}

# Sessions that are terminated: what they were doing is undone, and their tables go.
my $sleep = 'pg_sleep(1000)';
for my $statement (
	"DO \$\$ BEGIN DROP TABLE t; PERFORM $sleep; END \$\$",
	"CREATE TEMP TABLE u ON COMMIT DELETE ROWS AS SELECT 1 FROM $sleep",
	"ALTER TABLE t ALTER id TYPE bigint USING id + length(${sleep}::text)",
	'TRUNCATE t')
{
	start_afresh();
	my $session = $node->background_psql('postgres', on_error_stop => 0);

	$session->query_safe(
		qq{
		CREATE TEMP TABLE t (id int PRIMARY KEY, body text);
		INSERT INTO t VALUES (1);
		CREATE FUNCTION pg_temp.nap() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM $sleep; END';
		CREATE TRIGGER nap AFTER TRUNCATE ON t EXECUTE FUNCTION pg_temp.nap()});
	$session->query_until(qr/started/, "\\echo started\n$statement;\n");
	$node->poll_query_until('postgres',
		q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'})
	  or die 'the statement did not start';
	wait_until_alone($node);
	$session->{run}->finish;
	is_deeply([ glob qq{"$data/base/*/t[0-9]*"} ], [], "no file is left after $statement");
	is(path_stats($node, 'temp')->{relations}, 4, 'and we removed them') if $statement =~ /^DO/;
}

# A superuser can drop another session's table, whose files are not ours.
{
	start_afresh();
	my $owner = $node->background_psql('postgres');
	my $name = $owner->query_safe(
		q{CREATE TEMP TABLE theirs AS SELECT 1; SELECT pg_my_temp_schema()::regnamespace})
	  . '.theirs';

	is( transcript(
			$node, qq{
			CREATE TEMP TABLE mine AS SELECT 1;
			TRUNCATE $name;
			DROP TABLE $name;
			SELECT relations, fallbacks FROM fastdrop.stats WHERE path = 'temp'}),
		"ERROR:  cannot truncate temporary tables of other sessions\n0|0",
		"another session's table is left to the server");
	$owner->quit;
}

# A library that is loaded before us must go on seeing every statement.
my $loop = q{
	BEGIN;
	CREATE TEMP TABLE t ON COMMIT DELETE ROWS AS SELECT 1;
	TRUNCATE t;
	INSERT INTO t VALUES (1);
	COMMIT;
	SELECT relations, last_fallback_reason FROM fastdrop.stats WHERE path IN ('truncate', 'temp');
	SELECT count(*) FROM t;
	SELECT calls FROM pg_stat_statements WHERE query LIKE 'TRUNCATE%';};
my %outcome = (
	'pg_fastdrop, pg_stat_statements' => '1|',
	'pg_stat_statements, pg_fastdrop' => '0|pg_fastdrop is not first in shared_preload_libraries');

sql($node, 'CREATE EXTENSION pg_stat_statements');
for my $order (sort keys %outcome)
{
	my $offset = -s $node->logfile;

	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '$order'\npg_stat_statements.save = off");
	$node->restart;
	script_gives("loaded as $order", $loop, ($outcome{$order}) x 2, 0, 1);
	is( scalar(() = slurp_file($node->logfile, $offset) =~ /leaves TRUNCATE statements/g),
		$order =~ /^pg_fastdrop/ ? 0 : 1,
		'the log says so once if we are not first');
}

stop_and_check_log($node);

done_testing();
