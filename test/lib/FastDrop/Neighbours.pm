# What the checks in test/neighbours share: work that takes every path of a
# primary, and ways to see that it did and did no harm.

package FastDrop::Neighbours;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;
use Test::More;

our @EXPORT_OK = qw(workload_sql paths_that_ran check_health);

# Leaves table "kept" with rows 1 to 10, and "reloaded" with rows 1 to 7.
sub workload_sql
{
	return q{
		CREATE TABLE IF NOT EXISTS kept (n int PRIMARY KEY, pad text);
		CREATE TABLE IF NOT EXISTS reloaded (n int PRIMARY KEY);

		CREATE TABLE dropped AS SELECT generate_series(1, 1000) n;
		DROP TABLE dropped;

		BEGIN;
		TRUNCATE reloaded;
		INSERT INTO reloaded SELECT generate_series(1, 1000);
		TRUNCATE reloaded;
		INSERT INTO reloaded SELECT generate_series(1, 7);
		COMMIT;

		CREATE TEMP TABLE scratch (n int PRIMARY KEY) ON COMMIT DELETE ROWS;
		INSERT INTO scratch VALUES (1);
		INSERT INTO scratch VALUES (1);
		DROP TABLE scratch;

		TRUNCATE kept;
		INSERT INTO kept SELECT n, repeat('x', 500) FROM generate_series(1, 500) n;
		DELETE FROM kept WHERE n > 10;
		VACUUM kept;
	};
}

# The paths that have handled a relation, by name and in one string.
sub paths_that_ran
{
	my ($node) = @_;

	return sql($node,
		q{SELECT string_agg(path, ' ' ORDER BY path) FROM fastdrop.stats WHERE relations > 0});
}

sub check_health
{
	my ($node, $name) = @_;

	is(amcheck_all($node), '', "$name: amcheck finds nothing");
	is(stale_buffers($node), 0, "$name: no stale buffers");
	is(join(' ', orphan_files($node)), '', "$name: no orphan files");
	check_log($node);
	return;
}

1;
