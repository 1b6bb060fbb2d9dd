# pg_fastdrop drop --from-file: how a list was saved must not matter, and a bad
# line must stop everything.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

use Encode qw(decode encode);

my $node = use_node(new_node('list', stock => 1, init => [ extra => [qw(-E UTF8 --locale C)] ]));

my $longest = 'n' x 63;
sql($node, qq{
	CREATE SCHEMA w; CREATE SCHEMA x;
	CREATE TABLE w.a (); CREATE TABLE w."B; c" (); CREATE TABLE w."д😀" (); CREATE TABLE plain ();
	CREATE TABLE twice (); CREATE TABLE x.twice (); CREATE TABLE x.hidden ();
	CREATE TABLE w.both (); CREATE TABLE w."Both" (); CREATE TABLE w."Upper" ();
	CREATE TABLE w.dot (); CREATE TABLE "w.dot" ();
	CREATE TABLE tablename (); CREATE TABLE w.$longest (); CREATE VIEW w.v AS SELECT 1});

my $clean = qq{w.a\nw."B; c"\nw.д😀\nplain\n};
my $text = decode('UTF-8', $clean =~ s/\n/\r\n/gr);
my @names = ('w.a', 'w."B; c"', 'w."д😀"', 'public.plain');
my %forms = (
	'clean' => $clean,
	'CRLF' => $clean =~ s/\n/\r\n/gr,
	'CR' => $clean =~ s/\n/\r/gr,
	'no last newline' => $clean =~ s/\n$//r,
	'byte-order mark' => "\xef\xbb\xbf$clean",
	'blank lines' => "\n" . $clean =~ s/\n/\n \n\n/gr,
	'stray spaces' => $clean =~ s/^(.+)$/ \t$1\xc2\xa0 /mgr,
	'duplicates' => qq{$clean${clean}W.A\n"public"."plain"\n},
	map { ($_ => encode($_, $text), "$_ with a mark" => encode($_, "\x{feff}$text")) }
	  qw(UTF-16LE UTF-16BE));
for my $form (sort keys %forms)
{
	my $run = drop_tables(qw(--dry-run -f -), \$forms{$form});

	is_deeply(outcomes($run), { map { $_ => 'planned' } @names }, $form);
}

my $before = relations('w');
for my $case (
	[ 'line 3: table w.nothing does not exist', "w.a\r\n\r\nw.nothing\r\n" ],
	[ 'line 2: twice is ambiguous', "w.a\ntwice\n" ],
	[ 'line 1: w.Both is ambiguous', "w.Both\n" ],
	[ 'line 1: w.dot is ambiguous', "w.dot\n" ],
	[ 'line 1: .*if you mean w."Upper"', "w.Upper\n" ],
	[ 'line 1: x.hidden is not on the search path', "hidden\n" ],
	[ 'line 1: table w.n+x does not exist', "w.${longest}x\n" ],
	[ 'line 1: tablename looks like a header', "tablename\nw.a\n" ],
	[ 'line 1: Old Tables is not a table name', "Old Tables\nw.a\n" ],
	[ 'line 1: table obsolete does not exist', "obsolete\nw.a\n" ],
	[ 'line 2: w.a; DROP TABLE plain is not', "w.a\nw.a; DROP TABLE plain\n" ],
	[ 'line 1: w.[*] is not a table name', "w.*\n" ],
	[ 'line 1: w."a is not a table name', qq{w."a\n} ],
	[ 'line 2: w.v is not a table', "w.a\nw.v\n" ],
	[ 'line 1: pg_catalog.pg_class belongs to the system', "pg_class\n" ],
	[ 'line 2: invalid UTF-8', "w.a\ncaf\xe9\nw.b\n" ],
	[ 'line 2: invalid UTF-16LE', encode('UTF-16LE', "w.a\n") . "\x00\xdcw\x00" ],
	[ 'line 1: found a zero byte', encode('UTF-32LE', "w.a\n") ],
	[ 'line 2: the file ends in the middle', encode('UTF-16LE', "w.a\n") . 'w' ],
	[ 'line 2: the line is longer than 1024 bytes', "w.a\n" . 'x' x 1025 ],
	[ 'too many errors', "nothing\n" x 100 ])
{
	refuses($case->[0], qw(drop --yes -f -), \$case->[1]);
}

my $file = PostgreSQL::Test::Utils::tempdir() . '/list';
refuses('could not open file', qw(drop --yes -f), $file);
append_to_file($file, "\n" x 1_000_001);
refuses('more than 1000000 lines', qw(drop --yes -f), $file);
truncate $file, 2**30 or BAIL_OUT("could not grow $file: $!");
refuses('the list is larger than 64MB', qw(drop --yes -f), $file);
is(relations('w'), $before, 'a bad list drops nothing');

my $empty = drop_tables(qw(-f -));
like("$empty->{exit} $empty->{err}", qr/^0 .*the list is empty/, 'an empty list is only a warning');

unlink $file;
append_to_file($file, $forms{'UTF-16LE with a mark'});
is_deeply(
	outcomes(drop_tables('-f', $file, qw(-T plain))),
	{ map { $_ => 'dropped' } @names[ 0 .. 2 ] },
	'a file from Windows, less an exclusion');
is_deeply(
	outcomes(drop_tables('-f', $file, '--if-exists')),
	{ 'public.plain' => 'dropped' },
	'--if-exists finishes a list that is partly done');

done_testing();
