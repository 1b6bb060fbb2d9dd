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
	is(paths_that_ran($target), 'drop', "pg_restore $options: our path ran");
	like(
		path_stats($target, 'empty')->{last_fallback_reason},
		qr/went on to write/,
		'... and its tables got their files as they were loaded') if $options =~ /jobs/;
}
check_health($target, 'restored');

done_testing();
