# pg_fastdrop drop: options, choosing tables, the preview, and odd names.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use Test::More;

my $node = use_node(new_node('choice', stock => 1, init => [ extra => [qw(-E UTF8 --locale C)] ]));

sub chosen
{
	my @arguments = @_;

	return join ' ', sort keys %{ outcomes(drop_tables('--dry-run', @arguments)) };
}

like(program('--help')->{out}, qr/Usage:.*--from-file/s, '--help');
like(program(qw(drop --help))->{out}, qr/Usage:/, '--help after a command');
unlike(program(qw(trim --help))->{out}, qr/--cascade/, 'shows only the options of that command');
like(program('--version')->{out}, qr/^pg_fastdrop \d+[.]\d+/, '--version');

make_tables('w', 12);
sql($node, q{
	ALTER TABLE w.t1 SET (autovacuum_enabled = off);
	INSERT INTO w.t1 SELECT generate_series(1, 50000);
	CREATE SCHEMA x; CREATE TABLE x.t1 (); CREATE TABLE x."T1" (); CREATE TABLE public.t1 ();
	CREATE VIEW x.v AS SELECT 1;
	CREATE TABLE x.member (); ALTER EXTENSION plpgsql ADD TABLE x.member});
my $all = relations('w');

refuses('no command');
refuses('must be drop, .* or ', 'vacuum');
refuses('no tables chosen', qw(drop --yes));
refuses('no tables chosen', qw(drop --yes -T w.t1));
refuses('no terminal', qw(drop -n w), \"y\n");
refuses('must not be empty', qw(drop --yes -n), '');
refuses('in one way', qw(drop --yes -n w -f -));
refuses('needs --schema', qw(drop --yes -n w -t t1 --drop-schema));
refuses('does not apply', qw(trim -n w --cascade));
refuses('does not apply', qw(status -n w));
refuses('does not apply', qw(drop --yes -n w --measure));
refuses('--jobs must be in range', qw(drop --yes -n w -j 0));
refuses('--lock-timeout must be between', qw(drop --yes -n w --lock-timeout 0));
refuses('invalid value "soon"', qw(drop --yes -n w --retry-time soon));
refuses('too many command-line arguments', qw(drop --yes -n w postgres t1));
refuses('database "absent" does not exist', qw(drop --yes -n w absent));
refuses('too many dotted names', qw(drop --yes -t a.b.c));
refuses('unterminated quote', qw(drop --yes -t), 'w."t1');
refuses('system schema', qw(drop --yes -n pg_catalog));
refuses('system catalogs', qw(drop --yes -t pg_class));
refuses('system catalogs', qw(drop --yes -t information_schema.sql_parts));
refuses('belongs to an extension', qw(drop --yes -t x.member));
refuses('is not a table', qw(drop --yes -t x.v));
refuses('"w.typo" matches nothing', qw(drop --yes -n w -T w.typo --strict-names));

is(chosen(qw(-t w.t1? -t x.t1)), 'w.t10 w.t11 w.t12 x.t1', 'patterns add up');
is(chosen(qw(-t T1)), 'public.t1', 'a bare pattern is folded and follows the search path');
is(chosen('-t', 'x."T1"'), 'x."T1"', 'quotes keep the case');
is(chosen(qw(-n w -n x -t t1)), 'w.t1 x.t1', '--table narrows --schema');
is(chosen(qw(-n w -T t?)), 'w.t10 w.t11 w.t12', 'an exclusion holds in every schema');
is( chosen(qw(-t *.* -T w.*)),
	'public.t1 x."T1" x.t1',
	'wildcards pass over catalogs, views and members of extensions');
is(chosen(qw(-n * -T w.* -T x.*)), 'public.t1', 'and over system schemas');

is(chosen('--query', q{VALUES ('t1'::regclass), ('w.t2'), ('w.t2');}),
	'public.t1 w.t2', '--query');
is(chosen('--query', q{SELECT to_regclass('nothing')}, '--if-exists'), '', 'a null passed over');
for my $case (
	[ 'read-only transaction', q{WITH d AS (DELETE FROM w.t1) SELECT 'w.t2'::regclass} ],
	[ 'multiple commands', 'COMMIT; DROP TABLE w.t1' ],
	[ 'of type regclass', 'COMMIT' ],
	[ 'of type regclass', q{SELECT 'w.t1'} ],
	[ 'null value', 'SELECT NULL::regclass' ],
	[ 'not the OID of a relation', 'SELECT 7::oid' ],
	[ 'system catalogs', q{VALUES ('w.t1'::regclass), ('pg_class')} ],
	[ 'belongs to an extension', q{SELECT 'x.member'::regclass} ])
{
	refuses($case->[0], qw(drop --yes --query), $case->[1]);
}

my $run = program(qw(drop -n w --dry-run));
is(scalar(() = $run->{out} =~ /^  table w[.]t/mg), 12, '--dry-run lists everything');
is( drop_tables(qw(-n w --dry-run))->{json}{bytes},
	sql($node, q{SELECT sum(pg_total_relation_size('w.t' || i)) FROM generate_series(1, 12) i}),
	'and measures it');

$run = on_terminal(sub { 'n' }, qw(drop -n w));
like(
	$run->{err},
	qr/w[.]t1 [(].*and 2 more.*About to drop 12 tables [(][\d.]+ MB[)]/s,
	'the preview has a sample, the count and the size');
is($run->{exit}, 1, 'the answer no');
is(relations('w'), $all, 'nothing so far has dropped a table');

$run = on_terminal(sub { 'yes' }, qw(drop -t w.t1?));
like($run->{err}, qr{\[#+\] 3/3 [(]100%[)], [\d.]+/s, 0:00:00 left}, 'a bar on a terminal');
$run = program(qw(drop -n w --yes));
like($run->{err}, qr{^dropping: 9/9 [^\r]*$}, 'plain lines elsewhere');
like($run->{out}, qr/^Dropped 9 tables .*0 skipped, 0 failed/, 'the summary');
is($run->{exit} . relations('w'), '0', 'all are gone');
$run = program(qw(drop -t w.* --yes --quiet));
is( "$run->{exit}$run->{out} $run->{err}",
	qq{0 pg_fastdrop: warning: --table "w.*" matches nothing\n},
	'nothing left to do is a success, but not even --quiet hides it');
$run = program(qw(drop -n w --yes --quiet --strict-names));
is("$run->{exit}$run->{out}$run->{err}", '0', 'an empty schema is a quiet success');

# Names are data, whatever the session's settings.
my @names = (
	'a"b', q{it's}, 'x"; DROP TABLE public.t1; --', 'two words',
	"new\nline", 'dot.ted', 'UPPER', 'таблица',
	'表', 'back\\slash', '{a,b}', 'NULL',
	'select', "\e[2Jesc", '%s%n', '$1');
my $create = join '', map { 'CREATE TABLE "o.d d"."' . s/"/""/gr . '" (a serial);' } @names;
sql($node, qq{
	CREATE SCHEMA "o.d d"; $create
	CREATE FUNCTION public.quote_ident(name) RETURNS text RETURN 't1';
	ALTER DATABASE postgres SET search_path = public, pg_catalog});
sql($node, 'ALTER DATABASE postgres SET standard_conforming_strings = off')
  if sql($node, 'SHOW server_version_num') < 190_000;
$run = program(qw(drop --dry-run -n), '"o.d d"');
like($run->{out}, qr/"new\\nline".*"\\u001b\[2Jesc"/s, 'control characters are shown escaped');
is(chosen('-t', qq{"o.d d"."new\nline"}), qq{"o.d d"."new\nline"}, 'a newline in a pattern');
{
	local $ENV{PGCLIENTENCODING} = 'SJIS';
	$run = drop_tables('-n', '"o.d d"');
}
is($run->{json}{counts}{dropped}, scalar @names, 'odd names are dropped');
is(relations('"o.d d"') . relations('public'), 't1', 'and nothing else');

for my $encoding (qw(LATIN1 SQL_ASCII))
{
	sql($node, qq{CREATE DATABASE "$encoding" TEMPLATE template0 ENCODING '$encoding'});
	sql($node, qq{SET client_encoding = latin1; CREATE TABLE "caf\xe9" (); CREATE TABLE cafe ()},
		$encoding);
	$run = drop_tables('-d', $encoding, qw(-n public -T cafe));
	is( "$run->{json}{counts}{dropped} "
		  . sql($node, q{SELECT tablename FROM pg_tables WHERE schemaname = 'public'}, $encoding),
		'1 cafe',
		"a database in $encoding");
}

sql($node, q{
	CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA x TO app;
	ALTER TABLE x.t1 OWNER TO app;
	CREATE SCHEMA own AUTHORIZATION app; CREATE TABLE own.others ()});
is_deeply(
	outcomes(drop_tables(qw(-U app -n x -n own))),
	{ 'x.t1' => 'dropped', 'x."T1"' => 'permission', 'own.others' => 'dropped' },
	'an ordinary role drops its own tables, and those in its own schema');

done_testing();
