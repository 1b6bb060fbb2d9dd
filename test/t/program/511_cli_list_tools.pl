# pg_fastdrop drop --from-file: a list as a tool saves it chooses the same tables
# as a clean one, or is refused with the cause, even under --if-exists.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

use Encode qw(decode encode);

my $node = use_node(new_node('list_tools', stock => 1));

sql($node, q{
	CREATE DATABASE utf8 TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C';
	CREATE DATABASE ascii TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'});
sql($node, q{
	SET client_encoding = utf8;
	CREATE SCHEMA w; CREATE SCHEMA x;
	CREATE TABLE w.name (); CREATE TABLE w."B; c,d" (); CREATE TABLE w."Upper" (); CREATE TABLE w."д" ();
	CREATE TABLE x.a (); CREATE TABLE x.b (); CREATE TABLE orders (); CREATE TABLE x ();
	CREATE TABLE x.dot (); CREATE TABLE "x.dot" (); CREATE TABLE x.both (); CREATE TABLE x."Both" ();
	CREATE TABLE x.pad (); CREATE TABLE x."pad " (); CREATE TABLE x."""q""" (); CREATE TABLE x.q ();
	CREATE TABLE x."back\slash" ();
	CREATE TABLE x."line
a" ()}, 'utf8');

my @drop = qw(drop --dry-run --json --if-exists -d utf8 -f -);

# The names of the tables that a list chooses, or else the error.  Ignored columns have their own test.
sub chosen
{
	my ($list) = @_;
	my $run = program(@drop, \$list);

	$run->{err} =~ s/.*ignoring these columns.*\n//;
	return $run->{exit} == 0 ? join(' ', sort keys %{ outcomes($run) }) . $run->{err} : $run->{err};
}

# What the real psql prints.
sub psql
{
	my @arguments = @_;
	local $ENV{PGCLIENTENCODING} = 'UTF8';
	my ($out, $err) = run_command([ qw(psql -Xq -d), $node->connstr('utf8'), @arguments ]);

	BAIL_OUT("psql failed: $err") if $err ne '';
	return "$out\n";
}

my $expected = 'w."B; c,d" w."Upper" w."д" w.name';
my %queries = (
	'one column' => q{SELECT oid::regclass FROM pg_class WHERE relnamespace = 'w'::regnamespace},
	'two columns' => q{SELECT schemaname, tablename FROM pg_tables WHERE schemaname = 'w'});
for my $shape (sort keys %queries)
{
	my $query = $queries{$shape};

	for my $options ('', '-t', '-A', '-At', '--csv', '-P border=2', '-P border=2 -P linestyle=unicode')
	{
		is(chosen(psql(split(' ', $options), '-c', $query)), $expected, "$shape: psql $options");
	}
	for my $options ('', 'csv', 'csv header', 'csv header force quote *', q{csv delimiter ';'})
	{
		is(chosen(psql('-c', "\\copy ($query) to stdout $options")),
			$expected, "$shape: \\copy $options");
	}

	my $csv = psql('-c', "\\copy ($query) to stdout csv header force quote *");
	my $export = "#TYPE System.Data.DataRow\n$csv" =~ s/\n/\r\n/gr;
	is(chosen(encode('UTF-16LE', "\x{feff}" . decode('UTF-8', $export))),
		$expected, "$shape: Export-Csv");
}
is(chosen(psql('-c', '\dt w.*')), $expected, '\dt');
is(chosen(psql('-c', q{SELECT * FROM pg_tables WHERE schemaname = 'w'})),
	$expected, 'a whole view');

for my $case (
	[ 'CSV quotes around a qualified name', qq{"x.a"\n"x.b"\n} ],
	[ 'a heading that we do not know, above a rule', " stale \n-------\n x.a\n x.b\n(2 rows)\n" ],
	[ 'or below #TYPE', qq{#TYPE Selected.Row\n"Stale"\n"x.a"\n"x.b"\n} ],
	[ 'columns in the other order', "Table Name;Schema\na;x\nb;x\n" ],
	[ 'a column of sizes', "name,size\nx.a,8192\nx.b,0\n" ],
	[ 'a regclass beside its schema', "x,x.a\nx,x.b\n" ],
	[ 'what a spreadsheet adds', "sep=;\n;;\nx ; a;\n;;\nx;b;\n" ])
{
	is(chosen($case->[1]), 'x.a x.b', $case->[0]);
}
is(chosen(qq{x,"Both"\n"x","both"\n}), 'x."Both" x."both"', 'quotes settle the case');
is(chosen(qq{public."x.dot"\n"x"."dot"\n}), 'public."x.dot" x.dot', 'and the dot');

for my $case (
	[ 'line 1: "x.dot" is ambiguous', qq{"x.dot"\n} ],
	[ 'line 1: x,Both is ambiguous', "x,Both\n" ],
	[ 'line 1: x[|]"q" is ambiguous', qq{x|"q"\n} ],
	[ 'line 1: x,pad is ambiguous', "x,pad \n" ],
	[ 'line 1: .*if you mean x.a', "X,A\n" ],
	[ 'line 1: .*if you mean x.a', qq{"x;a"\n} ],
	[ 'line 1: .*if you mean w."Upper"', qq{"w.Upper"\n} ],
	[ 'line 1: .*if you mean x."back.slash"', "x\tback\\\\slash\n" ],
	[ 'line 1: a,x does not begin with a schema', "a,x\n" ],
	[ 'line 1: x.a,x.b does not begin with a schema', "x.a,x.b\n" ],
	[ 'line 1: found 3 columns', "x,a,8192\n" ],
	[ 'line 2: x,b,c has more columns', "x,a\nx,b,c\n" ],
	[ 'line 2: orders lacks the column', "x,a\norders\n" ],
	[ 'line 2: orders needs its schema', "name,place\norders,x\n" ],
	[ 'line 1: x needs its schema', "x,\n" ],
	[ 'line 1: columns Name and Table could both', "Schema,Name,Table\nx,a_pkey,a\n" ],
	[ 'line 1: x.a looks like a header', "x.a\n---\nx.b\n" ],
	[ 'line 4: the row count says 2, but the list has 1', " oid\n-----\n x.a\n(2 rows)\n" ],
	[ 'line 1: schema heads a list of schemas', "schema\nx\n" ],
	[ 'line 1: .*if this is a title', "Old tables\nschema,table\nx,a\n" ],
	[ 'line 2: 16400 is a number', "oid\n16400\n" ],
	[ 'line 2: "Length" is what Export-Csv writes', qq{#TYPE System.String\n"Length"\n"3"\n} ],
	[ 'line 1: "Length" is what Export-Csv writes', qq{"Length"\n"3"\n} ],
	[ 'line 1: .*is not a table name', psql('-x', '-c', $queries{'one column'}) ],
	[ 'lacks the column', psql('-c', '\dt x.line*') ])
{
	refuses($case->[0], @drop, \$case->[1]);
}

like(chosen(qq{"Orders"\n}), qr/^pg_fastdrop: warning/, 'a missing "Orders" is not orders');
like(
	program(qw(drop --yes --quiet --if-exists -d utf8 -f -), \"x.gone\n")->{err},
	qr/the list matches nothing.*line 1: x.gone/,
	'--quiet does not hide a list that chooses nothing');
like(chosen(psql('-c', "$queries{'two columns'} LIMIT 0")), qr/the list is empty/, 'no rows');

sql($node, qq{SET client_encoding = sql_ascii; CREATE TABLE "caf\xe9" (); CREATE TABLE cafe ()}, 'ascii');
my $own = sql($node,
	q{SET client_encoding = sql_ascii; SELECT oid::regclass FROM pg_class WHERE relname ~ '^caf[^e]'},
	'ascii');
is( drop_tables(qw(-d ascii -f -), \$own)->{exit}
	  . sql($node, q{SELECT tablename FROM pg_tables WHERE schemaname = 'public'}, 'ascii'),
	'0cafe',
	"a SQL_ASCII database's own list");

done_testing();
