# Random writers against repeated trims.  Every change also goes to a narrow
# ledger, which is never trimmed, and the two must agree on the primary, on a
# standby and after a crash.  FASTDROP_SEED picks the random choices.

use strict;
use warnings;

use FastDrop;
use FastDrop::Trim qw(trim_node start_paused advance resume);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $seed = $ENV{FASTDROP_SEED} // 1;
note "seed $seed";
srand $seed;

my $primary = trim_node('primary', conf => "wal_retrieve_retry_interval = 20ms\nfastdrop.trim_lock_time = 1");
sql($primary, q{
	CALL make('t', 0, 0);
	CREATE TABLE ledger (id int PRIMARY KEY, version int DEFAULT 0) WITH (vacuum_truncate = off);
	CREATE SEQUENCE ids;
	ALTER TABLE t ADD version int DEFAULT 0, ALTER id SET DEFAULT nextval('ids');

	CREATE PROCEDURE change(kind int, n int, client int) LANGUAGE plpgsql AS $$
	DECLARE
		-- Clients keep to their own rows, so they cannot deadlock.
		mine int[] := ARRAY(SELECT id FROM ledger WHERE id % 3 = client ORDER BY id DESC LIMIT 4 * n);
	BEGIN
		CASE kind
		WHEN 0 THEN
			INSERT INTO t (doc) SELECT repeat('x', 7900) FROM generate_series(1, n);
		WHEN 1 THEN
			EXECUTE format('COPY t (version) FROM PROGRAM %L', repeat('echo 0;', n));
		WHEN 2 THEN
			UPDATE t SET version = version + 1 WHERE id = ANY (mine[:n]);
			UPDATE ledger SET version = version + 1 WHERE id = ANY (mine[:n]);
		ELSE
			DELETE FROM t WHERE id = ANY (mine);
			DELETE FROM ledger WHERE id = ANY (mine);
		END CASE;
		INSERT INTO ledger SELECT id FROM t WHERE kind < 2 AND xmin = pg_current_xact_id()::xid;
	END $$});
my $standby = new_standby($primary, 'standby', stock => 1);

my $differences = q{
	SELECT count(*) > 0, count(*) FILTER (WHERE t.version IS DISTINCT FROM l.version OR length(doc || '') <> 7900)
	FROM t FULL JOIN ledger l USING (id)};

# First in lockstep: random changes between the passes, and again after a step.
for my $round (1 .. 10)
{
	my $changes = sub {
		sql($primary, join '',
			map { sprintf 'CALL change(%d, %d, %d);', rand 4, 1 + rand 12, rand 3 } 0 .. rand 3);
	};

	sql($primary, sprintf q{CALL fill('t', 0, %d); VACUUM (TRUNCATE false) t}, 130 + rand 100);
	my $trim = start_paused($primary, 'trim-after-scan', $round % 2 ? 'VACUUM t' : q{CALL fastdrop.trim('t')});
	$changes->();
	advance($trim, 'trim-locked', 'trim-after-step');
	$changes->();
	unlike(resume($trim), qr/ERROR|WARNING/, "round $round: the trim succeeds");
}
is(sql($primary, $differences), 't|0', 'no row is lost in lockstep');
cmp_ok(sql($primary, 'SELECT trimmed()'), '>=', 10, 'and every round trimmed');

# Then freely.
my $script = PostgreSQL::Test::Utils::tempdir() . '/writer';
append_to_file($script, q{
	\set kind random(0, 3)
	\set n random(1, 5)
	\set pause random(0, 30)
	CALL change(:kind, :n, :client_id);
	\sleep :pause ms
});
my $output = '';
my $writers = IPC::Run::start(
	[ qw(pgbench -n -c3 -t100), "--random-seed=$seed", '-f', $script, $primary->connstr('postgres') ],
	'>&', \$output);
my $messages = '';
reset_stats($primary);
while ($writers->pumpable || !sql($primary, 'SELECT trimmed()'))
{
	$messages .= run_sql($primary, map { (q{CALL fill('t', 0, 150, true)}, @$_) } ['VACUUM t'],
		[ 'VACUUM (TRUNCATE false) t', q{CALL fastdrop.trim('t')} ]);
	$writers->pump_nb if $writers->pumpable;
}
ok($writers->finish, 'the writers succeed') or diag $output;
unlike($messages, qr/ERROR|WARNING/, 'the trims succeed');
is(sql($primary, $differences), 't|0', 'no row is lost among free writers');

crash_restart($primary);
$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
for my $node ($primary, $standby)
{
	is(sql($node, $differences), 't|0', $node->name . ' has every row after the crash');
	is(amcheck_all($node), '', $node->name . ' passes amcheck');
}
check_log($_) for $primary, $standby;

done_testing();
