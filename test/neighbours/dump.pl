# A dump restores over itself, in parallel and in one transaction, and the result dumps the same.

use strict;
use warnings;

use FastDrop;
use FastDrop::Neighbours qw(workload_sql paths_that_ran check_health);
use PostgreSQL::Test::Utils;
use Test::More;

my $source = new_node('source');
my $target = new_node('target', conf => 'autovacuum = off');
my $archive = $source->basedir . '/archive';

# The key of \restrict is random.
sub plain_dump
{
	my ($node) = @_;
	my ($dump) = run_command([ 'pg_dump', '-d', $node->connstr('postgres') ]);

	return $dump =~ s/^\\(?:un)?restrict .*//gmr;
}

sql($source, workload_sql());
my $expected = plain_dump($source);

like($expected, qr/CREATE EXTENSION IF NOT EXISTS pg_fastdrop.*COPY public[.]kept/s,
	'the dump has the extension and the data');
command_ok([ 'pg_dump', '-Fc', '-f', $archive, '-d', $source->connstr('postgres') ], 'pg_dump');

# A parallel restore truncates each table before loading it.  The second restore drops the first's.
for my $options ('--jobs=2', '--single-transaction')
{
	reset_stats($target);
	command_ok(
		[
			qw(pg_restore --exit-on-error --clean --if-exists), $options,
			'-d', $target->connstr('postgres'), $archive
		],
		"pg_restore $options");
	is(plain_dump($target), $expected, "pg_restore $options: the same database");

	# A parallel restore truncates each new table before it loads it.
	is(paths_that_ran($target), $options =~ /jobs/ ? 'drop empty' : 'drop',
		"pg_restore $options: our path ran");
}
check_health($target, 'restored');

done_testing();
