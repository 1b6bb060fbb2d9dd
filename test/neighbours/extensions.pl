# pg_stat_statements, pgaudit, pg_partman and pg_cron do their jobs, and the
# first two see what they see on a stock server, wherever we are in the list.

use strict;
use warnings;

use FastDrop;
use FastDrop::Neighbours qw(workload_sql paths_that_ran check_health);
use PostgreSQL::Test::Utils;
use Test::More;

my $neighbours = 'pg_stat_statements, pgaudit, pg_partman_bgw, pg_cron';

sub start_node
{
	my ($name, $libraries, %options) = @_;
	my $node = new_node(
		$name, %options,
		conf => qq{
			shared_preload_libraries = '$libraries'
			autovacuum = off
			cron.use_background_workers = on
			pg_stat_statements.track = all
		});

	sql(
		$node, q{
		CREATE EXTENSION pg_stat_statements;
		CREATE EXTENSION pgaudit;
		CREATE EXTENSION pg_cron;
		CREATE SCHEMA partman;
		CREATE EXTENSION pg_partman SCHEMA partman});
	return $node;
}

# Run the workload, and return the audit trail and the statement statistics.
sub observe
{
	my ($node) = @_;
	my $offset = -s $node->logfile;
	my $statements = sql($node,
			q{SELECT FROM pg_stat_statements_reset(); SET pgaudit.log = 'all';}
		  . workload_sql()
		  . 'SELECT query, calls, rows FROM pg_stat_statements ORDER BY 1, 2, 3');
	my @audit = slurp_file($node->logfile, $offset) =~ /AUDIT: (.*)/g;

	return (join("\n", @audit), $statements);
}

sub await
{
	my ($node, $query, $name) = @_;
	return ok($node->poll_query_until('postgres', $query), $name);
}

# Retention is run by pg_partman's own worker.
sub check_partman
{
	my ($node, $name) = @_;

	sql(
		$node, q{
		CREATE TABLE events (id int NOT NULL) PARTITION BY RANGE (id);
		SELECT partman.create_parent('public.events', 'id', 'native', '100', p_premake => 10);
		INSERT INTO events SELECT generate_series(0, 999);
		UPDATE partman.part_config SET retention = '300', retention_keep_table = false;
		SELECT fastdrop.reset_stats()});
	$node->append_conf('postgresql.conf',
		"pg_partman_bgw.dbname = 'postgres'\npg_partman_bgw.interval = 1\n"
		  . "pg_partman_bgw.role = '" . sql($node, 'SELECT current_user') . "'");
	$node->reload;
	await($node, q{SELECT relations >= 6 FROM fastdrop.stats WHERE path = 'drop'},
		"$name: pg_partman's drops take our path");
	is(sql($node, 'SELECT min(id), count(*) FROM events'),
		'600|400', "$name: retention keeps the recent rows");
	$node->append_conf('postgresql.conf', 'pg_partman_bgw.interval = 3600');
	$node->reload;
	return;
}

# Jobs for @reboot spare us the wait for the next minute.
sub check_cron
{
	my ($node, $name) = @_;

	sql(
		$node, q{
		CREATE TABLE expired AS SELECT generate_series(1, 1000) n;
		CREATE TABLE vacuumed AS SELECT generate_series(1, 10000) n;
		DELETE FROM vacuumed WHERE n > 10;
		CREATE TABLE trimmed AS SELECT generate_series(1, 10000) n;
		DELETE FROM trimmed WHERE n > 10;
		VACUUM (TRUNCATE false) trimmed;
		SELECT cron.schedule('@reboot', 'DROP TABLE expired');
		SELECT cron.schedule('@reboot', 'VACUUM vacuumed');
		SELECT cron.schedule('@reboot', $$CALL fastdrop.trim('trimmed')$$)});
	$node->restart;
	await($node, 'SELECT count(end_time) = 3 FROM cron.job_run_details', "$name: pg_cron runs its jobs");
	is( sql($node,
			q{SELECT command, return_message FROM cron.job_run_details WHERE status <> 'succeeded'}),
		'', "$name: the jobs succeed");
	is( sql($node,
			q{SELECT to_regclass('expired'), pg_relation_size('trimmed') / 8192, count(*) FROM vacuumed}),
		'|1|10', "$name: the jobs had their effect");
	is(paths_that_ran($node), 'drop trim', "$name: the jobs take our paths");
	return;
}

my $stock = start_node('stock', $neighbours, stock => 1);
my ($stock_audit, $stock_statements) = observe($stock);

like($stock_audit, qr/(?:TRUNCATE reloaded.*){2}VACUUM kept/s, 'pgaudit logs the workload');
like($stock_statements, qr/^TRUNCATE reloaded[|]2[|]/m, 'pg_stat_statements counts it');
$stock->stop;

# Listed last, we leave alone the statements that the others would then not see.
for my $order (
	[ 'first', "pg_fastdrop, $neighbours", 'drop empty temp trim truncate' ],
	[ 'last', "$neighbours, pg_fastdrop", 'drop temp trim' ])
{
	my ($name, $libraries, $paths) = @$order;
	my $node = start_node($name, $libraries);

	reset_stats($node);
	my ($audit, $statements) = observe($node);

	is($audit, $stock_audit, "$name: the audit trail is a stock server's");
	is($statements, $stock_statements, "$name: so are the statement statistics");
	is(paths_that_ran($node), $paths, "$name: our paths ran");
	check_cron($node, $name);
	check_partman($node, $name);
	check_health($node, $name);
	$node->stop;
}

done_testing();
