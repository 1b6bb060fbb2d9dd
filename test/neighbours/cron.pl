# pg_cron can call fastdrop.drop_tables() in both of its modes, for more tables
# than the default lock table holds, and pgaudit sees each of them go.

use strict;
use warnings;

use FastDrop;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node(
	'cron',
	start => 0,
	conf => q{
		shared_preload_libraries = 'pg_fastdrop, pgaudit, pg_cron'
		max_connections = 100
		max_prepared_transactions = 1
		autovacuum = off
		log_statement = none
		fastdrop.verify = off});

$node->append_conf('postgresql.conf', "cron.host = '" . $node->host . "'");
$node->start;
sql($node,
	'CREATE EXTENSION pg_fastdrop; CREATE EXTENSION pg_cron; CREATE EXTENSION pgaudit; CREATE SCHEMA w');
is(sql($node, 'SHOW max_locks_per_transaction'), 64, 'the lock table has its default size');

my $tables = q{SELECT oid FROM pg_class WHERE relnamespace = 'w'::regnamespace AND relkind = 'r'};

# Has pg_cron drop that many tables, and one that is busy at first.
sub drop_by_cron
{
	my ($count, $background_workers) = @_;
	my $name = "$count tables with cron.use_background_workers $background_workers";

	sql($node, qq{
		DO \$\$ BEGIN FOR i IN 1..$count LOOP
			EXECUTE format('CREATE TABLE w.t%s (id int)', i);
			IF i % 100 = 0 THEN COMMIT; END IF;
		END LOOP; END \$\$;
		DELETE FROM cron.job; DELETE FROM cron.job_run_details;
		BEGIN; LOCK w.t1; PREPARE TRANSACTION 'busy';
		SELECT cron.schedule('\@reboot',
			\$j\$CALL fastdrop.drop_tables(query => \$q\$$tables\$q\$, retry_time => '1 h')\$j\$)});
	$node->append_conf('postgresql.conf',
		"cron.use_background_workers = $background_workers\npgaudit.log = ddl");
	my $offset = log_size($node);
	$node->restart;

	await_sql($node,
		"(SELECT count(*) FROM ($tables) t) = 1 OR EXISTS (SELECT FROM cron.job_run_details WHERE status = 'failed')"
	);
	sql($node, q{COMMIT PREPARED 'busy'});
	await_sql($node, q{count(*) = 1 FROM cron.job_run_details WHERE status IN ('succeeded', 'failed')});
	like(sql($node, 'SELECT status, return_message FROM cron.job_run_details'),
		qr/^succeeded/, "$name: the job succeeds");
	is(sql($node, $tables), '', "$name: none is left");
	is(scalar(() = slurp_file($node->logfile, $offset) =~ /AUDIT: .*,DROP TABLE,TABLE,w[.]t\d+,/g),
		$count, "$name: pgaudit names each");
	return;
}

drop_by_cron(20_000, 'off');
drop_by_cron(500, 'on');
stop_and_check_log($node);

done_testing();
