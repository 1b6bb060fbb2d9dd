# Plain VACUUM does what the stock server's does.  Each case runs on both, and
# their messages, sizes, page counts and statistics must agree.

use strict;
use warnings;

use FastDrop;
use FastDrop::Trim qw(trim_node make_tail start_paused resume);
use PostgreSQL::Test::Utils;
use Test::More;

my $fast = trim_node('fast');
my $stock = trim_node('stock', stock => 1);
my $major = int(sql($fast, 'SHOW server_version_num') / 10_000);

sql($_, q{
	CREATE ROLE alice;
	CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
	CREATE FOREIGN DATA WRAPPER nothing;
	CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
	CREATE VIEW heaps AS
		SELECT v.* FROM pg_class c,
			LATERAL (VALUES (relname::text, c.oid), (relname || '.toast', reltoastrelid)) v (name, oid)
		WHERE relkind IN ('r', 'm', 'p') AND v.oid <> 0
		  AND relnamespace IN (to_regnamespace('s'), pg_my_temp_schema());
	CREATE TABLE sizes (name text, pages bigint);
	VACUUM}) for $fast, $stock;

my $state = q{
	SELECT name, pages(oid), relpages, reltuples, relallvisible,
		   pg_stat_get_vacuum_count(oid), pg_stat_get_analyze_count(oid),
		   ARRAY(SELECT (staattnum, stainherit) FROM pg_statistic WHERE starelid = oid ORDER BY 1)
	FROM heaps JOIN pg_class USING (oid) ORDER BY name};
my $shortened = q{
	SELECT 'shortened:' || coalesce(string_agg(' ' || name, '' ORDER BY name COLLATE "C"), '')
	FROM heaps h JOIN sizes s USING (name) WHERE pages(h.oid) < s.pages};

# compare(STATEMENT, SHORTENED, OPTION => VALUE, ...), where tables a and b, and
# a's TOAST table, have a tail of dead rows.
#
#   setup => [...]    statements to run first
#   role => NAME      who runs the statement
#   catalogs => 1     catalogs may be trimmed too, so the counter is not checked
#   by_server => 1    the extension must leave the truncation to the server
#   trimmed => N      or it must trim just so many
#   only => REGEXP    compare only the messages that match
#   run => CODE       takes the node, and runs in place of the statement
sub compare
{
	my ($statement, $expected, %options) = @_;
	my @setup = @{ $options{setup} // [] };
	my $name = join '; ', @setup, $statement;
	my $path = 'SET search_path = s, public';
	my %output;

	for my $node ($fast, $stock)
	{
		my @before = (
			qq{SET client_min_messages = warning; DROP SCHEMA IF EXISTS s CASCADE; DELETE FROM sizes;
			   CREATE SCHEMA s; GRANT USAGE ON SCHEMA s TO alice; $path;
			   CALL make('a', 2, 6, true); CALL make('b', 2, 6)},
			@setup,
			'INSERT INTO sizes SELECT name, pages(oid) FROM heaps',
			$node == $fast ? 'DO $$ BEGIN PERFORM fastdrop.reset_stats(); END $$' : (),
			$options{role} ? "SET ROLE $options{role}" : ());
		my @after = ('RESET ROLE', $state, $shortened);
		my $text =
		  $options{run}
		  ? join("\n", run_sql($node, @before), $options{run}->($node), run_sql($node, $path, @after))
		  : run_sql($node, @before, $statement, @after);

		$text =~ s/(pg_toast_|on relation )\d+/$1N/g;
		$text = join "\n", sort grep { /$options{only}|[|]|^shortened:/ } split /\n/, $text
		  if $options{only};
		$output{ $node->name } = $text;
	}

	my @names = split ' ', $expected;
	is($output{fast}, $output{stock}, "$name: as on the stock server");
	like($output{fast}, qr/^shortened:\Q@{[ map { " $_" } $expected || () ]}\E$/m, "$name: shortens ($expected)");
	is(sql($fast, 'SELECT trimmed()'), $options{trimmed} // ($options{by_server} ? 0 : @names), "$name: who did it")
	  if !$options{catalogs};
	return;
}

sub fallbacks
{
	return join ' ', @{ path_stats($fast, 'trim') }{qw(fallbacks last_fallback_reason)};
}

my $all = 'a a.toast b';

# Options.
compare('VACUUM a', 'a a.toast');
compare('VACUUM (FREEZE, DISABLE_PAGE_SKIPPING, PARALLEL 0) b, a, b', $all);
compare('VACUUM (TRUNCATE false) a', '');
compare('VACUUM (TRUNCATE false, TRUNCATE) b', 'b');
compare('VACUUM (INDEX_CLEANUP off) a', '');
compare('VACUUM (PROCESS_TOAST false) a', 'a');
compare('VACUUM (PROCESS_MAIN false, ANALYZE) a', $major >= 16 ? 'a.toast' : '');
compare(q{VACUUM (BUFFER_USAGE_LIMIT '256kB', SKIP_DATABASE_STATS, ANALYZE) b}, $major >= 16 ? 'b' : '');
compare('VACUUM (ONLY_DATABASE_STATS)', '');
compare('VACUUM FULL a', 'a a.toast', by_server => 1);
compare('VACUUM VERBOSE a, b', $all, only => qr/truncated/);
compare('VACUUM b', 'b', setup => ['SET fastdrop.enabled = off'], by_server => 1);
compare('VACUUM b', 'b', setup => ['SET fastdrop.disabled_paths = trim'], by_server => 1);
compare('VACUUM ANALYZE b', 'b', setup => ['SET default_transaction_isolation = serializable']);

# Storage parameters, and the setting that version 18 added.
my $off = 'ALTER TABLE a SET (vacuum_truncate = off)';
my $toast_off = 'ALTER TABLE a SET (toast.vacuum_truncate = off)';
compare('VACUUM a', 'a.toast', setup => [$off]);
compare('VACUUM a', 'a', setup => [$toast_off]);
compare('VACUUM (TRUNCATE) a', 'a a.toast', setup => [ $off, $toast_off ]);
compare(
	'VACUUM a, b',
	$major >= 18 ? 'b' : $all,
	setup => [ 'SET vacuum_truncate = off', 'ALTER TABLE b SET (vacuum_truncate = on)' ]);

# ANALYZE.
compare('VACUUM ANALYZE a', 'a a.toast');
compare('VACUUM ANALYZE a (id), b (doc, id)', $all);
compare('VACUUM (ANALYZE, VERBOSE) b', 'b', only => qr/truncated|analyzing|scanned \d+ of/);
compare('VACUUM ANALYZE b (missing)', 'b');
compare('ANALYZE a', '');
compare(
	'VACUUM ANALYZE of a TOAST table', 'a.toast',
	run => sub { run_sql($_[0], 'VACUUM ANALYZE ' . sql($_[0], q{SELECT toast_of('s.a')})) });

# Its work is committed, whatever becomes of the rest of a pipeline.
my $script = PostgreSQL::Test::Utils::tempdir() . '/pipeline';
append_to_file($script, "\\startpipeline\nVACUUM ANALYZE s.b;\nSELECT 1 / 0;\n\\endpipeline\n");
compare(
	'VACUUM ANALYZE in a pipeline that fails', 'b',
	run => sub {
		my (undef, $errors) = run_command([ qw(pgbench -n -t1 -M extended -f), $script, $_[0]->connstr('postgres') ]);
		return $errors =~ /(division by zero)/ ? $1 : $errors;
	});

# A table is finished before the next is begun, so an error there costs it nothing.
compare(
	'VACUUM ANALYZE a, b, while b is locked', 'a a.toast',
	run => sub {
		my ($node) = @_;
		my $holder = $node->background_psql('postgres');

		$holder->query_safe('BEGIN; LOCK s.b IN SHARE MODE');
		my $messages = run_sql($node, 'SET lock_timeout = 10', 'VACUUM ANALYZE s.a, s.b');
		$holder->quit;
		return $messages;
	});

# A TOAST table that is skipped does not give its owner a second turn.
compare(
	'VACUUM (SKIP_LOCKED, VERBOSE) a, b, while the TOAST table is locked', 'a b',
	only => qr/truncated|skipping|table "a"/,
	run => sub {
		my ($node) = @_;
		my $holder = $node->background_psql('postgres');

		$holder->query_safe(q{BEGIN; SELECT lock_for_vacuum(toast_of('s.a'))});
		my $messages = run_sql($node, 'VACUUM (SKIP_LOCKED, VERBOSE) s.a, s.b');
		$holder->quit;
		return $messages;
	});

# Errors and warnings.
compare($_, '')
  for 'VACUUM a, missing', 'VACUUM (SKIP_LOCKED) a, missing.a', 'VACUUM (NONSENSE) a', 'VACUUM (TRUNCATE 7) a',
  'VACUUM (NONSENSE, TRUNCATE 7) a', 'VACUUM (VERBOSE 7, NONSENSE) missing',
  'VACUUM a (id)', 'SELECT 1; VACUUM a', 'DO $$ BEGIN EXECUTE $x$VACUUM a$x$; END $$';
compare('VACUUM ANALYZE v, a_pkey, f, b', 'b',
	setup => [ 'CREATE VIEW v AS SELECT 1', 'CREATE FOREIGN TABLE f () SERVER nowhere' ]);
compare('VACUUM ANALYZE v', '', setup => ['CREATE VIEW v AS SELECT 1']);

# Kinds of table.
my @family = (
	'CREATE TABLE p (LIKE model) PARTITION BY RANGE (id)',
	'ALTER TABLE p ATTACH PARTITION a DEFAULT');
compare('VACUUM ANALYZE p', 'a a.toast', setup => \@family);
compare('VACUUM ANALYZE ONLY p', '', setup => \@family);
compare('VACUUM ANALYZE a', $major >= 18 ? $all : 'a a.toast', setup => ['ALTER TABLE b INHERIT a']);
compare('VACUUM ANALYZE t, u', 't t.toast u',
	setup => [ q{CALL make('t', 2, 6, true, 'TEMP')}, q{CALL make('u', 0, 6, false, 'UNLOGGED')} ]);
compare(
	'VACUUM b, o', 'b o',
	setup => [ 'SET default_table_access_method = other', q{CALL make('o', 2, 6)} ]);

# Thresholds: a sixteenth of the table, or 1000 pages.
compare('VACUUM under, over', 'over', setup => [ q{CALL make('under', 61, 3)}, q{CALL make('over', 60, 4)} ]);

# A shorter tail goes too if the vacuum skips the last rows, which takes a run of 32 all-visible pages.
my @short = (q{CALL make('short', 61, 3)}, 'VACUUM (TRUNCATE false) short');
compare('VACUUM short', 'short', setup => \@short);
compare('VACUUM (DISABLE_PAGE_SKIPPING) short', '', setup => \@short);
compare('VACUUM (FREEZE) short', '', setup => [ @short, 'SELECT FROM short WHERE id = 61 FOR UPDATE' ]);
for ([ 31, 'short' ], [ 32, '' ], [ 61, '' ])
{
	my ($id, $expected) = @$_;

	compare('VACUUM short', $expected, setup => [ @short, "BEGIN; DELETE FROM short WHERE id = $id; ROLLBACK" ]);
}

# Here a sixteenth is more than 1000 pages.
for my $tail (999, 1000)
{
	compare(
		'VACUUM big', $tail == 1000 ? 'big' : '',
		setup => [
			'CREATE UNLOGGED TABLE big (id int)', q{SELECT add_zero_pages('big', 16000)},
			'INSERT INTO big VALUES (1)', "SELECT add_zero_pages('big', $tail)"
		]);
}

# Near wraparound nothing is truncated.
compare(
	'VACUUM a, b', 'a.toast b',
	only => qr/bypassing/,
	setup => [
		'VACUUM (TRUNCATE false) a',
		'SET vacuum_failsafe_age = 0',
		q{UPDATE pg_class SET relfrozenxid = '4000000000' WHERE oid = 'a'::regclass}
	]);

# Permissions.
my $give_b = 'ALTER TABLE b OWNER TO alice';
compare('VACUUM ANALYZE a, b', 'b', role => 'alice', setup => [ 'VACUUM (TRUNCATE false) a', $give_b ]);
compare('VACUUM ANALYZE p', 'a a.toast', role => 'alice', setup => [ @family, 'ALTER TABLE a OWNER TO alice' ]);
compare('VACUUM a', $major >= 17 ? 'a a.toast' : '', role => 'alice', setup => ['GRANT ALL ON a TO alice']);
compare('VACUUM ANALYZE', 'b', role => 'alice', setup => [$give_b], only => qr/"(?:[ab]|a_pkey|heaps|pg_\w+)"/);
compare('VACUUM a', 'a a.toast', role => 'alice', setup => ['ALTER DATABASE postgres OWNER TO alice']);

# The whole database.  Catalogs may be shortened too.
compare('VACUUM ANALYZE', $all, catalogs => 1, setup => \@family);
cmp_ok(sql($fast, 'SELECT trimmed()'), '>=', 3, 'a database-wide VACUUM trims');
compare(
	'vacuumdb', $all,
	run => sub {
		return join '', run_command([ qw(vacuumdb --analyze --jobs 2 -t s.a -t s.b -d), $_[0]->connstr('postgres') ]);
	});

# Under old_snapshot_threshold, which version 17 removed, no page may go.
if ($major < 17)
{
	for my $node ($fast, $stock)
	{
		$node->append_conf('postgresql.conf', 'old_snapshot_threshold = 60');
		$node->restart;
	}
	compare('VACUUM a', '');
	is(fallbacks(), '2 old_snapshot_threshold is enabled', 'that is counted');
	like(
		run_sql($fast, q{CALL fastdrop.trim('s.a')}),
		qr/ERROR:  cannot trim while "old_snapshot_threshold" is enabled/,
		'nor does a trim remove any');
	for my $node ($fast, $stock)
	{
		$node->append_conf('postgresql.conf', 'old_snapshot_threshold = -1');
		$node->restart;
	}
}

# Another access method must not be given our option, so the heaps are masked instead.
sql($_, q{
	CREATE FUNCTION lookalike_heap_handler(internal) RETURNS table_am_handler LANGUAGE C AS 'fastdrop_test';
	CREATE ACCESS METHOD lookalike TYPE TABLE HANDLER lookalike_heap_handler}) for $fast, $stock;
compare(
	'VACUUM o, b', 'b o',
	trimmed => 1,
	setup => [ 'CREATE TABLE o (id int) USING lookalike', q{SELECT add_zero_pages('o', 5)} ]);
is(fallbacks(), '1 a table uses another access method', 'the other table is counted');

# So they are behind another library's hook.
$fast->append_conf('postgresql.conf', q{shared_preload_libraries = 'pg_stat_statements, pg_fastdrop, fastdrop_test'});
$fast->restart;
compare('VACUUM ANALYZE a', 'a a.toast');
compare('VACUUM p, b', 'a.toast b', setup => [ @family, $off ]);
compare('VACUUM', $all, catalogs => 1);
cmp_ok(sql($fast, 'SELECT trimmed()'), '>=', 3, 'behind another library, a database-wide VACUUM trims');
compare('VACUUM (TRUNCATE) b', 'b', by_server => 1);
is(fallbacks(), '2 pg_fastdrop is not first in shared_preload_libraries', 'TRUNCATE overrides a mask');

# The cache entry is rebuilt between our look and the server's, which must be obeyed.
for my $change ('fillfactor = 99', 'vacuum_truncate = off')
{
	make_tail($fast, 'rebuilt', 3, 20);
	reset_stats($fast);
	my $vacuum = start_paused($fast, 'vacuum-after-mask', 'VACUUM rebuilt', q{SELECT pages('rebuilt')});
	sql($fast, "ALTER TABLE rebuilt SET ($change)");
	is( resume($vacuum) . ' ' . fallbacks(),
		$change =~ /off/ ? '23 0 ' : "3 1 a table's cache entry was rebuilt before it was vacuumed",
		"a mask is lost to $change");
}

# No mask outlasts its statement, even on a table that was not reached, or a nailed catalog.
compare(
	'VACUUM b', 'b',
	by_server => 1,
	setup => [ 'VACUUM ANALYZE a (missing), b', 'SET fastdrop.enabled = off' ]);
like(
	run_sql(
		$fast, 'VACUUM pg_proc', q{SELECT pages('pg_proc')}, q{SELECT add_zero_pages('pg_proc', 50)},
		'VACUUM ANALYZE s.a (missing), pg_proc', 'SET fastdrop.enabled = off',
		'VACUUM pg_proc', q{SELECT pages('pg_proc')}),
	qr/^(\d+)\n.*ERROR.*\n\1\z/s,
	'the server truncates a catalog that was once masked');

is(amcheck_all($fast), '', 'amcheck finds nothing');
check_log($fast, qr/WARNING: +(?:skipping "|permission denied to |bypassing nonessential|VACUUM ONLY of)/);

done_testing();
