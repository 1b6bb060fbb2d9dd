# Beside a library that, like Citus, must be the first to set a utility hook, the
# server starts in either order.  That library sees every statement unchanged,
# and the paths that do not need to be first still work.

use strict;
use warnings;

use FastDrop;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('citus', conf => "autovacuum = off\ntemp_buffers = 64MB");
my ($libdir) = run_command([ 'pg_config', '--pkglibdir' ]);
my $citus = $node->basedir . '/citus';

symlink "$libdir/fastdrop_test.so", "$citus.so" or BAIL_OUT("could not link $citus: $!");

for my $list ("pg_fastdrop, $citus", "$citus, pg_fastdrop")
{
	my $offset = log_size($node);

	note $list;
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '$list'\nfastdrop_disguise.as = 'citus'");
	$node->restart;
	ok($node->log_contains(qr/DETAIL: .* Citus must be that one/, $offset), 'the log says why');
	ok(!$node->log_contains(qr/List pg_fastdrop first/, $offset), '... and gives no bad advice');
	is(sql($node, 'SELECT loaded_first FROM fastdrop.status()'), 'f', 'we are not first');
	is(sql($node, 'SHOW fastdrop.inactive_paths'), 'truncate,deferred,empty,database', 'paths that are off');

	is( run_sql(
			$node,
			'BEGIN; CREATE TABLE t (n int); TRUNCATE t; COMMIT',
			'TRUNCATE t',
			'INSERT INTO t SELECT generate_series(1, 10000); DELETE FROM t',
			'VACUUM t', q{SELECT pg_relation_size('t')}),
		join("\n",
			('NOTICE:  citus sees TRUNCATE') x 2, 'NOTICE:  citus sees VACUUM with 0 options', '0'),
		'the other library sees the statements as they were sent');

	reset_stats($node);
	is( sql($node, q{
			INSERT INTO t SELECT generate_series(1, 10000); DELETE FROM t;
			VACUUM (TRUNCATE false) t;
			CALL fastdrop.trim('t');
			SELECT pg_relation_size('t');
			DROP TABLE t;
			CREATE TEMP TABLE t ON COMMIT DELETE ROWS AS SELECT 1;
			SELECT count(*) FROM t;
			CREATE TEMP TABLE u (n varchar(5) PRIMARY KEY);
			INSERT INTO u VALUES ('kept');
			ALTER TABLE u ALTER n TYPE varchar(9);
			TABLE u;
			DROP TABLE t, u}),
		"0\n0\nkept", 'results are right');
	is(path_stats($node, $_->[0])->{relations}, $_->[1], "path $_->[0] works")
	  for [ 'trim', 1 ], [ 'drop', 1 ], [ 'temp', 3 ];
}

stop_and_check_log($node);
done_testing();
