# The trash with a logical subscriber, on a standby, and after a failover.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use Test::More;

my $primary = use_node(new_node('primary', stock => 1, conf => "autovacuum = off\nwal_level = logical"));

# An event trigger plays an application that writes as soon as a transaction has brought the table back.
sql($primary, q{
	CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE postgres TO app; CREATE SCHEMA s AUTHORIZATION app;
	CREATE FUNCTION write_once() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		IF (SELECT xmin <> pg_current_xact_id()::xid FROM pg_class WHERE oid = to_regclass('s.t')) AND current_query() ~ 'NOT VALID' THEN
			INSERT INTO s.t VALUES (2, 1) ON CONFLICT DO NOTHING;
		END IF; END $$;
	SET ROLE app;
	CREATE TABLE s.r (id int PRIMARY KEY); CREATE TABLE s.t (id int PRIMARY KEY, r int REFERENCES s.r);
	CREATE PUBLICATION p FOR TABLE s.t WHERE (id < 10); INSERT INTO s.r VALUES (1);
	RESET ROLE; SELECT pg_create_logical_replication_slot('sub', 'pgoutput'); CREATE DATABASE subscriber});
sql($primary, qq{
	CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY, r int);
	CREATE SUBSCRIPTION sub CONNECTION \$c\$${\$primary->connstr('postgres')}\$c\$ PUBLICATION p
		WITH (create_slot = false, copy_data = false)}, 'subscriber');

sql($primary, 'INSERT INTO s.t VALUES (1, 1)');
is(drop_tables(qw(--trash -U app -t s.t))->{exit}, 0, 'a published table is trashed');
my $location = program(qw(trash --json))->{json}{objects}[0]{location};
sql($primary, "INSERT INTO $location VALUES (9, 1); CREATE EVENT TRIGGER app ON ddl_command_start EXECUTE FUNCTION write_once()");
is(program(qw(restore --yes --last))->{exit}, 0, 'and restored');
sql($primary, 'DROP EVENT TRIGGER app; INSERT INTO s.t VALUES (10, 1), (3, 1)');
$primary->poll_query_until('subscriber', 'SELECT count(*) = 1 FROM s.t WHERE id = 3');
is(sql($primary, q{SELECT string_agg(id::text, ' ' ORDER BY id) FROM s.t}, 'subscriber'), '1 2 3',
	'the subscriber gets every row from the moment that it is back, and none from the trash');
sql($primary, 'DROP SUBSCRIPTION sub', 'subscriber');

my $standby = new_standby($primary, 'standby', stock => 1);
my $run = drop_tables(qw(--trash -U app -n s))->{json}{run};
$primary->wait_for_catchup($standby);
$primary->stop('immediate');

use_node($standby);
is_deeply(outcomes(program(qw(trash --json))), { 's.r' => 'trashed', 's.t' => 'trashed' }, 'a standby lists the trash');
refuses(qr/read-only|standby/, $_, qw(--yes --run), $run) for qw(restore purge);
$standby->promote;
is(program(qw(restore --yes -U app --run), $run)->{exit}, 0, 'after a failover it is restored');
is(sql($standby, q{
	SELECT count(*) FROM s.t; SELECT convalidated FROM pg_constraint WHERE contype = 'f'; SELECT rowfilter FROM pg_publication_tables}),
	"5\nt\n(id < 10)", 'with its rows and ties');

done_testing();
