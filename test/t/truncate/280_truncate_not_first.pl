# Behind another library's hook we run no TRUNCATE, and count each that we could have served.

use strict;
use warnings;

use FastDrop;
use Test::More;

my $node = new_node('main',
	conf => "shared_preload_libraries = 'pg_stat_statements, pg_fastdrop'\nmax_prepared_transactions = 1");

sql(
	$node, q{
	CREATE ROLE stranger;
	CREATE TABLE old (id int PRIMARY KEY); INSERT INTO old VALUES (1);
	CREATE TABLE vacant (id int);
	CREATE TABLE parted (id int) PARTITION BY LIST (id)});

# Each with the fallbacks of paths "truncate" and "empty".
my @cases = (
	[ 'TRUNCATE old', 0, 0 ],
	[ 'TRUNCATE old, vacant', 0, 1 ],
	[ 'CREATE TABLE fresh (); TRUNCATE fresh, old', 1, 0 ],
	[ 'CREATE TABLE fresh (); TRUNCATE old, vacant, fresh, fresh', 1, 1 ],
	[ 'CREATE TABLE fresh (id int REFERENCES old); TRUNCATE old CASCADE', 1, 0 ],
	[ 'CREATE TABLE fresh PARTITION OF parted DEFAULT; TRUNCATE parted', 1, 0 ]);
for my $case (@cases)
{
	my ($statements, @fallbacks) = @{$case};

	sql($node, "SELECT fastdrop.reset_stats(); BEGIN; $statements; ROLLBACK");
	is_deeply([ map { @{ path_stats($node, $_) }{qw(relations fallbacks)} } qw(truncate empty) ],
		[ map { (0, $_) } @fallbacks ], $statements);
}
like(path_stats($node, 'truncate')->{last_fallback_reason}, qr/not first/, 'the reason is kept');

is( run_sql(
		$node, 'CREATE TEMP TABLE private ()',
		'BEGIN', 'SAVEPOINT a', 'SET LOCAL ROLE stranger', 'TRUNCATE private', 'ROLLBACK TO a',
		q{PREPARE TRANSACTION 'p'}, q{COMMIT PREPARED 'p'}),
	'ERROR:  permission denied for table private',
	'looking at a temporary table that is then refused does not forbid PREPARE');

stop_and_check_log($node);

done_testing();
