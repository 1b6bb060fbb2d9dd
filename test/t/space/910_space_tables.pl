# pg_fastdrop space: the space inside tables and indexes.  Each estimate is compared with
# what its command then gives back.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use FastDrop::Space qw(space kinds unseen finding obey is_near);
use Test::More;

my $node = use_node(new_node('space', conf => "autovacuum = off\nmax_prepared_transactions = 1"));

sub load
{
	my ($table, $options) = @_;

	$options //= '';
	return qq{
		CREATE TABLE $table (id int PRIMARY KEY, flag bool, at timestamptz, note text) $options;
		INSERT INTO $table SELECT i, true, now(), repeat('x', 100 + i % 200) FROM generate_series(1, 12000) i;};
}

# VACUUM sets the counters, and those that this session has not yet sent would be added later.
my $flush = 'SELECT pg_stat_force_next_flush();';
my $odd = q{w."It's; $odd"};

sql($node, q{
	CREATE ROLE owner LOGIN; CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE ROLE stranger LOGIN;
	CREATE SCHEMA w AUTHORIZATION owner; SET ROLE owner; SET search_path = w;
	CREATE TABLE padded (a bool, b int8, c bool, d int8, gone text);
	INSERT INTO padded SELECT true, i, NULL, i FROM generate_series(1, 30000) i;
	CREATE TABLE wide (doc text); ALTER TABLE wide ALTER doc SET STORAGE PLAIN;
	INSERT INTO wide SELECT repeat('x', 2800) FROM generate_series(1, 600);
	CREATE TABLE stubborn (doc text, note text); ALTER TABLE stubborn ALTER doc SET STORAGE PLAIN;
	INSERT INTO stubborn SELECT repeat('x', 3800), 'x' FROM generate_series(1, 600);
	CREATE TABLE toasty (id int, doc text); ALTER TABLE toasty ALTER doc SET STORAGE EXTERNAL;
	INSERT INTO toasty SELECT i, repeat('x', 5000 + i * 10) FROM generate_series(1, 400) i;
	CREATE TABLE middling (a text, b text, c text, d text);
	INSERT INTO middling SELECT s, s, s, s FROM generate_series(1, 1200) i,
		LATERAL (SELECT string_agg(md5(i || ' ' || j), '') FROM generate_series(1, 28) j) AS random (s);
	CREATE TABLE slimmed AS SELECT i, repeat('x', 200) AS gone FROM generate_series(1, 8000) i;
	CREATE TABLE filling (word text PRIMARY KEY); INSERT INTO filling VALUES (md5(''));
	CREATE TABLE keyed (id int8, word text, few int);
	CREATE INDEX keyed_word ON keyed (word); CREATE INDEX keyed_descending ON keyed ((-id));
	INSERT INTO keyed SELECT i, md5(i::text), i % 100 FROM generate_series(1, 60000) i;
	CREATE INDEX keyed_few ON keyed (few, (repeat('x', 60)));
	CREATE INDEX keyed_roomy ON keyed (id) WITH (fillfactor = 40);
	CREATE INDEX keyed_partial ON keyed (word) WHERE few < 50;}
	  . join('', map { load($_) } $odd, qw(hollow dead dead_tail both_ends lone))
	  . load('roomy', 'WITH (fillfactor = 70)') . $flush);

is_deeply(kinds(space()), {}, 'a freshly loaded database has nothing to give back');
sql($node, 'VACUUM ANALYZE');
my $report = space();
is(join(' ', %{ kinds($report) }) . unseen($report), '', 'nor after VACUUM ANALYZE, and all was seen');
is(program('space')->{out}, "Found no space worth giving back.\n", 'in words');
is_deeply(kinds(space('-U', $_)), {}, "nor for the $_") for qw(owner stranger);

sql($node, qq{
	SET search_path = w;
	DELETE FROM $odd WHERE id > 2000;
	DELETE FROM hollow WHERE id % 10 < 7;
	DELETE FROM both_ends WHERE id < 5000 OR id > 7000;
	DELETE FROM lone WHERE id NOT IN (1, 11500);
	DELETE FROM roomy WHERE id % 4 > 0;
	DELETE FROM toasty WHERE id % 4 > 0;
	DELETE FROM middling WHERE a > '5';
	ALTER TABLE slimmed DROP gone;
	CREATE TABLE heir () INHERITS (dead_tail);
	DELETE FROM keyed WHERE id % 7 > 0 AND id > 3000; $flush
	VACUUM (TRUNCATE false, ANALYZE);
	INSERT INTO keyed SELECT i, 'z' || md5(i::text), 100 + i % 100 FROM generate_series(60001, 105000) i;
	DELETE FROM dead WHERE id % 2 = 1;
	DELETE FROM dead_tail WHERE id > 4000; $flush
	ANALYZE keyed});

my %expected = (
	$odd => 'empty_tail',
	'w.both_ends' => 'free_space empty_tail',
	'w.dead_tail' => 'dead_rows',
	'w.dead' => 'dead_rows',
	map { ("w.$_" => 'free_space') } qw(hollow lone middling roomy slimmed toasty));
my %indexes = map { ("w.keyed_$_" => 'index_free_space') } qw(word descending roomy partial);

my $reads = q{SELECT pg_stat_get_blocks_fetched('w.hollow'::regclass)};
my $others = q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'pg_fastdrop')};
await_sql($node, $others);
my $before = sql($node, $reads);
my $xid = sql($node, 'SELECT pg_snapshot_xmax(pg_current_snapshot())');
$report = space();
is_deeply(kinds($report), { %expected, %indexes }, 'each kind of waste is found, and nothing else');
is(sql($node, 'SELECT pg_snapshot_xmax(pg_current_snapshot())'), $xid, 'with no transaction that writes');
await_sql($node, $others);
cmp_ok(sql($node, $reads) - $before, '<', sql($node, q{SELECT pg_relation_size('w.hollow') / 8192 / 2}),
	'and only a part of each table is read');

like(finding($report, 'w.slimmed')->{why}, qr/dropped columns/, 'a dropped column is named as a cause');
like(finding($report, 'w.dead_tail')->{sql}, qr/ ONLY /, 'a VACUUM is not to spread to heirs')
  if $node->pg_version >= 18;

my @bytes = map { $_->{bytes} } @{ $report->{findings} };
my $total = 0;
$total += $_ for @bytes;
is("@bytes $report->{total_bytes}", join(' ', (sort { $b <=> $a } @bytes), $total), 'largest first, with a total');
is_deeply([ @{ space(qw(--top 2)) }{qw(findings total_bytes)} ],
	[ [ @{ $report->{findings} }[ 0, 1 ] ], $total ], '--top shortens the list, but not the total');
like(
	program(qw(space --top 1 -t w.hollow -t w.toasty -t w.dead))->{out},
	qr/\A +~[\d.]+ MB  w[.]\w+\n +why: .*\n +run: .*\n +locks: .*needs .* of room.*\n.* in 2 smaller places.*\n.* in total/,
	'the report in words');
is_deeply(kinds(space(qw(-n w -T *e* -T *odd -T *y -T *g))), { 'w.hollow' => 'free_space' }, 'patterns');
refuses('--top', qw(space --top 0));

is_deeply(kinds(space(qw(-U owner))), kinds($report), 'the owner finds the same');
is(unseen(space(qw(-U owner))), 'deferred orphans unreadable_toast', 'and is told what it could not see');
my $blind = space(qw(-U stranger -n w));
is(finding($blind, 'w.dead')->{basis} . ' ' . unseen($blind),
	'statistics no_statistics unreadable unreadable_toast', 'a stranger has only the counters');

sql($node, 'ALTER TABLE w.padded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
$blind = space(qw(-U owner -t w.padded));
is("$blind->{count} " . unseen($blind), '0 unreadable', 'rows that a policy hides are not free space');

# A role that may read no row has the server's own means.
for my $extension (qw(pgstattuple pg_freespacemap))
{
	sql($node, "CREATE EXTENSION $extension");
	my $seen = space(qw(-U monitor -n w));

	for my $table (qw(w.hollow w.toasty w.roomy))
	{
		my ($ours, $theirs) = map { finding($_, $table) } $report, $seen;

		is_near($theirs->{bytes} * ($theirs->{basis} eq 'free_space_map'), $ours->{bytes}, 0.2, "$table by $extension");
	}
	is(join(' ', grep { /wide|padded/ } keys %{ kinds($seen) }), '', 'which finds nothing in full tables');
}
is(finding(space(qw(-U monitor)), $odd)->{kind}, 'empty_tail', 'the map also shows a tail');
is_deeply(kinds(space()), kinds($report), 'and changes nothing for who can read');

# Only its name in the catalog tells us of a tool that rewrites tables.  From 19 none is needed.
sub rewrites
{
	my ($tool, @arguments) = @_;

	sql($node, "UPDATE pg_extension SET extname = '$tool' WHERE extname !~ 'plpgsql|drop|map'");
	my $seen = space(qw(-t w.hollow -t w.toasty), @arguments);
	return join ' / ', map { $_->{sql} // $_->{shell} } map { finding($seen, $_) } qw(w.hollow w.toasty);
}
my %online = (
	pg_repack => 'pg_repack --no-kill-backend -t w.hollow -d postgres',
	pg_squeeze => q{SELECT squeeze.squeeze_table('w', 'hollow');},
	pgstattuple => 'VACUUM FULL w.hollow;');
my $has_repack = sql($node, q{SELECT current_setting('server_version_num')::int >= 190000}) eq 't';
if (!$has_repack)
{
	like(rewrites('pg_repack', qw(-U owner)), qr/^VACUUM FULL/, 'a tool that the role may not use is not offered');
	sql($node, 'CREATE SCHEMA repack AUTHORIZATION owner');
	like(rewrites('pg_repack', qw(-U owner)), qr/^pg_repack .* --no-superuser-check /, 'one that it may use is');
}
is( rewrites($_),
	$has_repack ? 'REPACK (CONCURRENTLY) w.hollow; / REPACK w.toasty;' : "$online{$_} / VACUUM FULL w.toasty;",
	"beside $_, how a table with a key is rewritten, and one without")
  for sort keys %online;
sql($node, 'DROP EXTENSION pgstattuple, pg_freespacemap');

my $session = hold(q{
	LOCK w.dead; REINDEX INDEX w.keyed_few;
	INSERT INTO w.wide SELECT repeat('x', 2800) FROM generate_series(1, 600);
	INSERT INTO w.filling SELECT repeat(md5(i::text), 3) FROM generate_series(1, 15000) i;
	DELETE FROM w.hollow WHERE false});
sql($node, q{INSERT INTO w.filling SELECT repeat(md5(i::text), 4) FROM generate_series(1, 200) i});
my $offset = log_size($node);
my $busy = space(qw(-t w.dead -t w.keyed -t w.wide -t w.filling -t w.hollow));
is_deeply(
	[ kinds($busy), map { "$_->{code} $_->{count}" } sort { $a->{code} cmp $b->{code} } @{ $busy->{unseen} } ],
	[ { 'w.dead' => 'dead_rows', 'w.hollow' => 'free_space' }, 'loading 2', 'locked 2' ],
	'locked tables are judged by statistics, and a load under way is no waste');
unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile, $offset), qr/lock timeout/, 'no lock was waited for');
release($session);
sql($node, 'DROP TABLE w.filling');

my $standby = new_standby($node, 'standby', stock => 1, conf => "hot_standby_feedback = on\nwal_receiver_status_interval = 1s");
use_node($standby);
my $there = space();
is(join(' ', sort grep { !$indexes{$_} } keys %{ kinds($there) }), join(' ', sort keys %expected),
	'a standby without the library finds the same tables');
is(finding($there, 'w.keyed_partial')->{bytes}, finding($report, 'w.keyed_partial')->{bytes}, 'and an index that is far too large');
is(unseen($there), 'orphans standby', 'and says what it cannot know');
use_node($node);

# The oldest of what holds dead rows is named.  Each is made older than the next.
sub holder
{
	my $held = finding(space(qw(-U owner -t w.dead)), 'w.dead')->{held_by};

	return $held ? "$held->{kind} $held->{name}" : 'none';
}
my $tick = 'SELECT pg_current_xact_id();';
my $reader = $standby->background_psql('postgres');
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
await_sql($node, 'backend_xmin IS NOT NULL FROM pg_stat_replication');
sql($node, $tick);
is(holder(), 'standby standby', 'a standby');

sql($node, q{SELECT pg_create_physical_replication_slot('forgotten')});
$standby->append_conf('postgresql.conf', 'primary_slot_name = forgotten');
$standby->reload;
await_sql($node, 'xmin IS NOT NULL FROM pg_replication_slots');
$reader->quit;
$standby->stop;
await_sql($node, 'NOT active FROM pg_replication_slots');
sql($node, "$tick BEGIN; $tick PREPARE TRANSACTION 'it''s stuck'");
$session = hold('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1');
my $pid = $session->query_safe('SELECT pg_backend_pid()');
sql($node, $tick);
is(holder(), 'slot forgotten', 'a slot');
sql($node, q{SELECT pg_drop_replication_slot('forgotten')});
is(holder(), "prepared_transaction it's stuck", 'a prepared transaction, before those that inherit its age');
like(program(qw(space -t w.dead))->{out}, qr/held: .* by prepared transaction 'it''s stuck'.*\n +first: .*COMMIT PREPARED/, 'in words');
sql($node, q{COMMIT PREPARED 'it''s stuck'});
is(holder(), "transaction $pid", 'a transaction');
release($session);
$session = $node->background_psql('template1');
$pid = $session->query_safe('BEGIN; SELECT pg_backend_pid() WHERE pg_current_xact_id() IS NOT NULL');
is(holder(), "transaction $pid", 'one that has written in another database');
release($session);
is(holder(), 'none', 'and at last nothing');

# The cheap commands go first, since a rewrite would do their work too.
for my $finding (sort { $a->{room_bytes} <=> $b->{room_bytes} } @{ $report->{findings} })
{
	my $size = 'SELECT pg_total_relation_size($n$' . $finding->{name} . '$n$)';

	$before = sql($node, $size);
	obey($node, $finding);
	is_near($finding->{bytes}, $before - sql($node, $size), $indexes{ $finding->{name} } ? 1 / 3 : 0.2,
		$finding->{sql} // $finding->{shell});
}
is_deeply(kinds(space(@{$_})), {}, 'then nothing is left') for [], [qw(-U owner -t w.toasty)];

check_log($node);

done_testing();
