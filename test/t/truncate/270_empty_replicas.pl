# A standby and a logical subscriber, both without the extension, follow a primary
# whose empty tables keep their files.

use strict;
use warnings;

use FastDrop;
use Test::More;

my $primary = new_node('primary', conf => "wal_level = logical\nautovacuum = off");
my $subscriber = new_node('subscriber', stock => 1);

sql(
	$_, q{
	CREATE TABLE lone (id int);
	CREATE TABLE parent (id serial PRIMARY KEY, body text);
	CREATE TABLE child (id serial PRIMARY KEY, parent int REFERENCES parent)})
  for $primary, $subscriber;
sql($primary, 'CREATE EXTENSION amcheck; CREATE PUBLICATION everything FOR ALL TABLES');
my $standby = new_standby($primary, 'standby', stock => 1);
my $source = $primary->connstr('postgres') =~ s/'/''/gr;
sql($subscriber,
	"CREATE SUBSCRIPTION follower CONNECTION '$source' PUBLICATION everything WITH (copy_data = false)");

sub replicas_have
{
	my ($query, $expected, $name) = @_;

	$primary->wait_for_catchup($_) for $standby, 'follower';
	is(sql($_, $query), $expected, $_->name . " $name") for $standby, $subscriber;
	return;
}

# The subscriber has rows of its own, which only the decoded statement removes.
sql($subscriber, 'INSERT INTO parent DEFAULT VALUES; INSERT INTO child VALUES (1, 1)');
sql($primary, 'TRUNCATE parent RESTART IDENTITY CASCADE');
is(path_stats($primary, 'empty')->{relations}, 8, 'both tables and their sequences keep their files');
replicas_have('SELECT (SELECT count(*) FROM parent) + count(*) FROM child', 0, 'has no rows');
is(sql($subscriber, q{SELECT nextval('parent_id_seq')}), 1, 'RESTART IDENTITY reaches the subscriber');

my $session = $primary->background_psql('postgres');
$session->query_safe('BEGIN; TRUNCATE parent, child');
sql($primary, 'SELECT pg_switch_wal()');
$primary->wait_for_catchup($standby);
is(sql($standby, q{SELECT mode FROM pg_locks WHERE relation = 'parent'::regclass}),
	'AccessExclusiveLock', 'the standby holds the lock');
$session->query_safe('ROLLBACK');
$session->quit;

# A plan holds the date as it was read when the statement was last analyzed.
my $reader = $standby->background_psql('postgres');
$reader->query_safe(q{SET datestyle = 'ISO, MDY'; PREPARE day AS SELECT date '01/02/2000', count(*) FROM parent;
	EXECUTE day; SET datestyle = 'ISO, DMY'});
sql($primary, 'TRUNCATE parent, child');
$primary->wait_for_catchup($standby);
is($reader->query_safe('EXECUTE day'), '2000-02-01|0', "the standby discards a kept table's plans");
$reader->quit;

# One table's rows go to its kept files, and the other's to new ones.
sql($primary, q{CREATE FUNCTION write_unseen(text) RETURNS void LANGUAGE C AS 'fastdrop_test'});
my $wide = q{(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i)};
reset_stats($primary);
sql(
	$primary, qq{
	BEGIN;
	TRUNCATE parent, child;
	SELECT write_unseen(\$\$INSERT INTO parent VALUES (1, $wide)\$\$);
	COPY parent (id) FROM PROGRAM 'seq 2 3' FREEZE;
	UPDATE parent SET id = 4 WHERE id = 1;
	INSERT INTO child VALUES (1, 2);
	TRUNCATE child;
	INSERT INTO child VALUES (2, 3);
	COMMIT});
is_deeply([ @{ path_stats($primary, 'empty') }{qw(skipped fallbacks)} ], [ 1, 1 ], 'a load starts with a skipped TRUNCATE');
replicas_have(
	"SET enable_seqscan = off; SELECT id, body = $wide FROM parent ORDER BY id; TABLE child",
	"2|\n3|\n4|t\n2|3", 'has the load');

# The subtransaction takes no new lock, which would have given it an XID.
sql($subscriber, 'INSERT INTO lone VALUES (1)');
sql($primary, 'BEGIN; LOCK lone; SAVEPOINT a; TRUNCATE lone; COMMIT');
replicas_have('SELECT count(*) FROM lone', 0, "has a savepoint's TRUNCATE");
is(amcheck_all($standby), '', 'the standby is sound');

stop_and_check_log($_) for $subscriber, $standby, $primary;

done_testing();
