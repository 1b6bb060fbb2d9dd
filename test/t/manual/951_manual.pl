# The commands in the pages for test suites and operations work as they are printed,
# and the manual names every option, setting and SQL object.

use strict;
use warnings;

use FindBin;
use lib $FindBin::RealBin;

use FastDrop;
use FastDrop::Program;
use List::Util qw(uniq);
use Manual qw(read_as page blocks untaken_blocks shell);
use Test::More;

my $node = use_node(new_node('manual', stock => 1));
my ($compose, $switch, $clone, $sweep) = blocks('test-suites', 'A database for each test', 4);

read_as($node);
shell(blocks('test-suites', 'Setting up', 1));
$node->restart;
sql($node, 'CREATE EXTENSION pg_fastdrop');
is(sql($node, q{SELECT loaded_first, current_setting('pg_stat_statements.max') <> '' FROM fastdrop.status()}),
	't|t', 'both libraries are preloaded, and ours is first');

{
	my ($build, $check) = blocks('test-suites', 'Truncating between tests', 2);

	sql($node, q{
		CREATE TABLE "Users" (id serial PRIMARY KEY);
		CREATE TABLE posts (author int REFERENCES "Users");
		CREATE TABLE schema_migrations AS SELECT 1;
		INSERT INTO "Users" DEFAULT VALUES});
	sql($node, sql($node, $build));
	is(sql($node, q{SELECT count(*), nextval('"Users_id_seq"'), (TABLE schema_migrations) FROM "Users"}),
		'0|1|1', 'the statement empties and restarts all but the migrations');
	is(sql($node, $check), '1|0|', 'the empty table kept its files');
}

# Defer by SQL first.  Then start afresh, with the container's options and the other page's list.
{
	my (undef, $preload) = blocks('operations', 'Install', 2);
	my ($options) = $compose =~ /^ +command: postgres (.*)/m;

	shell($switch);
	await_sql($node, q{active FROM fastdrop.paths() WHERE path = 'database'});

	sql($node, 'ALTER SYSTEM RESET ALL');
	$node->stop;
	$node->append_conf('postgresql.conf', join "\n", $preload, $options =~ /-c (\S+)/g);
	$node->start;

	sql($node, 'CREATE DATABASE app_template');
	sql($node, $clone x 2);
	sql($node, 'SELECT fastdrop.drain()');
	is(path_stats($node, 'database')->{relations}, 2, 'both drops of one name were deferred');

	sql($node, 'CREATE DATABASE test_leaked');
	my $session = $node->background_psql('test_leaked');
	$session->query_safe('SELECT');
	shell($sweep);
	$session->quit;
	sql($node, 'SELECT fastdrop.drain()');
	is(sql($node, 'SELECT datname FROM pg_database WHERE oid >= 16384'),
		'app_template', 'the sweep takes a database that is in use, and no other');
}

{
	my ($alerts) = blocks('operations', 'Monitor', 1);

	sql($node, 'CREATE ROLE watcher IN ROLE pg_monitor');
	is(sql($node, "SET ROLE watcher; $alerts"), '', 'a sound server raises no alert');

	sql($node, blocks('operations', 'Deferred drops', 1));
	await_sql($node, q{active FROM fastdrop.paths() WHERE path = 'deferred'});
	sql($node, blocks('operations', 'Switch off', 1));
	await_sql($node, 'NOT bool_or(active) FROM fastdrop.paths()');
	like(sql($node, "SET ROLE watcher; $alerts"), qr/^drop[|]/, 'one that is switched off does');
}

is_deeply([ map { @{ untaken_blocks($_) } } qw(test-suites operations program reference) ],
	['In a container'], 'only the build of the image is left out, which needs an engine');

# Test that a page names each of a list of things.
sub names_all
{
	my ($name, $what, @things) = @_;
	my $text = page($name);

	return is_deeply([ @things ? grep { $text !~ /\Q$_\E(?![\w-])/ } @things : 'none was found' ],
		[], "$name.md names every $what");
}

names_all('program', 'option', uniq program('--help')->{out} =~ /(--[a-z-]+)/g);
names_all('reference', 'setting', split /\n/,
	sql($node, q{SELECT name FROM pg_settings WHERE name LIKE 'fastdrop.%'}));
names_all('reference', 'path', map { "`$_`" } split /\n/, sql($node, 'SELECT path FROM fastdrop.paths()'));
names_all('reference', 'view, routine, argument and column', split /\n/, sql($node, q{
	SELECT 'fastdrop.' || relname FROM pg_class WHERE relnamespace = 'fastdrop'::regnamespace
	UNION SELECT unnest(proargnames::text[] || ('fastdrop.' || proname)) FROM pg_proc
	WHERE pronamespace = 'fastdrop'::regnamespace}));

stop_and_check_log($node, qr/last_fallback_reason ~/);

done_testing();
