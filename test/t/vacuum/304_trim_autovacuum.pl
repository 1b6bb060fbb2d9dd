# Autovacuum trims: what, when not, what it logs, and how it gives way.

use strict;
use warnings;

use FastDrop;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Trim qw(trim_node make_tail autovacuum_conf offer_to_autovacuum await_autovacuum);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = trim_node('main', conf => autovacuum_conf() . "deadlock_timeout = 50ms\nlog_autovacuum_min_duration = -1");
my $major = int(sql($node, 'SHOW server_version_num') / 10_000);

sub counters
{
	return join ' ', grep { $_ ne '' } @{ path_stats($node, 'autovacuum') }{qw(relations fallbacks last_fallback_reason)};
}

sub autovacuum
{
	my (@tables) = @_;

	reset_stats($node);
	offer_to_autovacuum($node, @tables);
	await_autovacuum($node, @tables);
	return sql($node, 'SELECT ' . join ', ', map { "pages('$_')" } @tables);
}

sub configure
{
	my ($lines) = @_;

	$node->append_conf('postgresql.conf', $lines);
	$node->restart;
	return;
}

# Names that the activity string makes ambiguous, TOAST, and the storage parameters.
my @odd = ('"a.b"."c"', '"a"."b.c"', '"ANALYZE a"."x (to prevent wraparound)"');
sql($node, join '', map {
	my ($schema, $table) = /^(".*")[.]"(.*)"$/;
	"CREATE SCHEMA $schema; SET search_path = $schema, public; CALL make('$table', 3, 20);"
} @odd);
sql($node, q{
	CALL make('toasted', 3, 20, true);
	CALL make('forbidden', 3, 20, true);
	ALTER TABLE toasted SET (log_autovacuum_min_duration = 0, fillfactor = 90);
	ALTER TABLE forbidden SET (vacuum_truncate = off)});
is(autovacuum(@odd, 'toasted', 'forbidden'), '3|3|3|3|23', 'autovacuum trims, and obeys vacuum_truncate');
is(sql($node, q{SELECT pages(toast_of('toasted')), pages(toast_of('forbidden'))}), '3|3', 'TOAST has its own turn');
is(counters(), '6 0', 'all of that was our work');
is(sql($node, q{SELECT relpages, reltuples, reloptions::text ~ 'truncate' FROM pg_class WHERE relname = 'toasted'}),
	'3|3|f', 'the statistics are right, and nothing is stored');
my $log = slurp_file($node->logfile);
is_deeply(
	[ sort $log =~ /LOG:  automatic trim of table "(.*)": truncated 23 to 3 pages\n.*DETAIL:  Locked for/g ],
	[ sort $log =~ /LOG:  automatic vacuum of table "(.*)"/g ],
	'it logs for the tables that autovacuum logs for');
like($log, qr/automatic trim of table "postgres.public.toasted"/, 'which are some');

# A short tail goes once a vacuum skips the last rows.
sql($node, q{CALL make('fresh', 61, 3); CALL make('settled', 61, 3); VACUUM (TRUNCATE false) settled});
is(autovacuum('fresh', 'settled'), '64|61', 'autovacuum cuts a short tail when the server would');

# A nailed and a shared catalog.
my $sizes = q{SELECT pages('pg_proc'), pages('pg_authid')};
my $before = sql($node, $sizes);
reset_stats($node);
sql($node, q{
	SELECT add_zero_pages('pg_proc', 50), add_zero_pages('pg_authid', 50);
	SELECT report_dead_rows('pg_proc'), report_dead_rows('pg_authid')});
await_sql($node, q{relations + fallbacks >= 2 FROM fastdrop.stats WHERE path = 'autovacuum'});
is(sql($node, $sizes) . ' ' . counters(), "$before 2 0", 'catalogs are trimmed');

# Against wraparound it trims as ever, until the failsafe forbids that.
make_tail($node, $_, 3, 20) for qw(aged ancient);
reset_stats($node);
sql($node, q{
	UPDATE pg_class SET relfrozenxid = (2 ^ 32 - age)::bigint::text::xid
	FROM (VALUES ('aged', 3e8), ('ancient', 17e8)) v (name, age) WHERE relname = name});
await_autovacuum($node, qw(aged ancient));
is(sql($node, q{SELECT pages('aged'), pages('ancient')}) . ' ' . counters(), '3|23 1 0', 'the failsafe is obeyed');

# A waiter cancels it in mid-trim.  The vacuum stays done, and a row in the tail stays.
sql($node, q{CALL make('t', 3, 300)});
my $watcher = $node->background_psql('postgres');
$watcher->query_safe('EXPLAIN TABLE t');
arm_probe($node, 'trim-after-step');
sql($node, 'ALTER SYSTEM SET fastdrop.trim_lock_time = 1; SELECT pg_reload_conf()');
arm_probe($node, 'trim-locked');
offer_to_autovacuum($node, 't');
wait_for_probe($node, 'trim-locked');
$watcher->query_safe('SELECT pg_sleep(0.002)');
disarm_probe($node, 'trim-locked');
wait_for_probe($node, 'trim-after-step');
sql($node, 'INSERT INTO t VALUES (4)');
my $offset = log_size($node);
sql($node, 'ALTER TABLE t SET (autovacuum_enabled = off)');
disarm_probe($node, 'trim-after-step');
ok($node->log_contains(qr/canceling autovacuum task/, $offset), 'autovacuum gives way between steps');
is(sql($node, q{SELECT pages('t'), relpages, reltuples FROM pg_class WHERE relname = 't'}),
	'175|175|3', 'what it did stays done');
like($watcher->query_safe('EXPLAIN TABLE t'), qr/rows=3 /, 'and other sessions know');
$watcher->quit;
is(sql($node, 'SELECT array_agg(id ORDER BY id) FROM t'), '{1,2,3,4}', 'the rows are all there');

# This autovacuum would outlast the test.
make_tail($node, 't', 2000, 200);
sql($node, q{
	DELETE FROM t WHERE id NOT IN (1, 2000);
	ALTER TABLE t SET (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1)});
offer_to_autovacuum($node, 't');
await_sql($node, q{EXISTS (SELECT FROM pg_stat_progress_vacuum WHERE relid = 't'::regclass)});

$offset = log_size($node);
is(run_sql($node, 'VACUUM (SKIP_LOCKED) t', q{SELECT pages('t')}) =~ s/.*\n//sr,
	2200, 'SKIP_LOCKED passes over a table that autovacuum holds');
ok(!$node->log_contains(qr/canceling autovacuum task/, $offset), 'and leaves autovacuum to it');

like(run_sql($node, q{CALL fastdrop.trim_report('t')}), qr/^2200\|2000\|/, 'a trim gets the table');
ok($node->log_contains(qr/canceling autovacuum task/, $offset), 'because autovacuum gives way');
is(sql($node, 'SELECT array_agg(id ORDER BY id) FROM t'), '{1,2000}', 'the rows are all there');
sql($node, 'DROP TABLE t');

# Circumstances.
my @cases = (
	[ q{shared_preload_libraries = 'pg_stat_statements, pg_fastdrop, fastdrop_test'}, '3', qr/^1 0$/ ],
	[ 'track_activities = off', '3', qr/^0 [1-9]\d* track_activities is off$/ ],
	[ "track_activities = on\nfastdrop.disabled_paths = autovacuum", '3', qr/^0 0$/ ],
	$major >= 18 ? [ "fastdrop.disabled_paths = ''\nvacuum_truncate = off", '23', qr/^0 0$/ ] : ());
for (@cases)
{
	my ($setting, $pages, $counters) = @$_;

	configure($setting);
	sql($node, q{DROP TABLE IF EXISTS t; CALL make('t', 3, 20)});
	is(autovacuum('t'), $pages, "$setting: the size");
	like(counters(), $counters, "$setting: who did it");
}

is(amcheck_all($node), '', 'amcheck finds nothing');
check_log($node, qr/skipping vacuum of "t" --- lock not available|bypassing nonessential/);

done_testing();
