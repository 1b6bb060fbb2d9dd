# pg_fastdrop trim: the dry run, --all, and why a table gave nothing back.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use FastDrop::Trim qw(trim_node);
use Test::More;

my $node = use_node(trim_node('main'));
my $page = sql($node, 'SHOW block_size');

sql($node, q{
	CREATE ROLE stranger LOGIN;
	CREATE SCHEMA w;
	GRANT USAGE ON SCHEMA w TO stranger;
	SET search_path = w, public;
	CALL make('tailed', 2, 6, true);
	CALL make('hollow', 20, 0);
	DELETE FROM hollow WHERE id < 20;
	VACUUM (TRUNCATE false) tailed, hollow;
	CALL make('unvacuumed', 1, 3);
	CREATE TABLE toasty (doc text);
	ALTER TABLE toasty ALTER doc SET STORAGE EXTERNAL;
	INSERT INTO toasty VALUES (repeat('x', 50000))});

my $size = q{SELECT pages('w.tailed') + pages(toast_of('w.tailed'))};
my $hollow = 'the last page holds a row; 94% of the table is free space further in, which needs a rewrite';

sub field
{
	my ($run, $key) = @_;

	return { map { $_->{name} =~ s/^w[.]//r => $_->{$key} } @{ $run->{json}{tables} } };
}

my $run = program(qw(trim --dry-run --json --jobs 2 -n w));
is("$run->{exit} $run->{json}{bytes_to_free} $run->{json}{bytes_freed}", '0 ' . 12 * $page . ' 0', 'a dry run adds up');
is_deeply(
	field($run, 'bytes_to_free'),
	{ tailed => 12 * $page, hollow => 0, unvacuumed => 0, toasty => 0 },
	'what each table would give back');
my $reasons = field($run, 'explanation');
is_deeply(
	$reasons,
	{
		tailed => undef,
		hollow => $hollow,
		unvacuumed => 'the last page holds dead rows, which a VACUUM with index cleanup must remove first',
		toasty => 'in its TOAST table, the last page holds a row'
	},
	'and why the others would give nothing');
like(
	program(qw(trim --dry-run -t w.tailed -t w.hollow))->{out},
	qr/\A  w.tailed: 96 kB\nWould trim 1 table, and give back 96 kB[.]\n1 other has no empty tail; .*space.*\n\z/,
	'the text lists only what would give something back');
like(
	program(qw(trim --dry-run --verbose -t w.hollow -t w.tailed))->{out},
	qr/\A  w.tailed: 96 kB\n  w.hollow: nothing: \Q$hollow\E\nWould trim 1 table, and give back 96 kB[.]\n\z/,
	'and with --verbose the rest');
like(
	program(qw(trim --dry-run -U stranger -f -), \"w.tailed\n")->{out},
	qr/w.tailed: not measured: .*permission denied.*\nWould trim 0 tables.*\n1 table could not be measured/,
	'it needs the rights of a trim');

my $session = hold('LOCK w.tailed');
like(
	program(qw(trim --dry-run --lock-timeout 10 -t w.tailed))->{out},
	qr/w.tailed: not measured: .*lock timeout/,
	'and obeys --lock-timeout');
release($session);
is(sql($node, $size), 16, 'no dry run has changed anything');

$run = program(qw(trim --json -n w));
is("$run->{exit} $run->{json}{bytes_freed}", '0 ' . 12 * $page, 'a trim gives back what was foretold');
is_deeply(field($run, 'explanation'), $reasons, 'with the same explanations');
like(program(qw(trim -t w.hollow))->{out}, qr/^  w.hollow: unchanged: \Q$hollow\E$/m, 'also as text');

sql($node, q{CREATE DATABASE bare; CREATE DATABASE second; SELECT add_zero_pages('w.tailed', 5)});
sql($node, 'CREATE TABLE plain ()', 'bare');
sql($node, q{
	CREATE EXTENSION pg_fastdrop;
	CREATE TABLE short AS SELECT generate_series(1, 500); CREATE TABLE long AS SELECT generate_series(1, 5000);
	DELETE FROM short; DELETE FROM long; VACUUM (TRUNCATE false)}, 'second');
$run = program(qw(trim --all --dry-run));
is( join(' ', $run->{exit}, $run->{out} =~ /^  (\S+), in database (\w+): \d+ kB$/mg),
	'2 public.long second w.tailed postgres public.short second',
	'--all takes every table of every database, and lists the largest tail first');
like($run->{err}, qr/bare: .*skipping 1 table: .*CREATE EXTENSION/, 'a database without the extension is named');
unlike($run->{err}, qr/template1/, 'unless it has no tables');
$run = program(qw(trim --all --json --jobs 2 -t public.* -t w.tailed -T short -T model));
is_deeply(
	{ map { ("$_->{database} $_->{name}" => $_->{reason} // $_->{status}) } @{ $run->{json}{tables} } },
	{ 'bare public.plain' => 'no_extension', 'postgres w.tailed' => 'trimmed', 'second public.long' => 'trimmed' },
	'patterns apply in each');
is(sql($node, q{SELECT pg_relation_size('long'), pg_relation_size('short') > 0}, 'second'), '0|t', 'and the space is back');
unlike(program(qw(trim --all -t w.hollow))->{out}, qr/hollow/, 'tables that give nothing are not listed');
refuses('no tables chosen', 'trim');

# The objects of version 1.0 have no preview.
sql($node, q{
	DROP EXTENSION pg_fastdrop;
	CREATE EXTENSION pg_fastdrop VERSION '1.0';
	SELECT add_zero_pages('w.tailed', 5)});
$run = program(qw(trim --dry-run -t w.tailed));
like("$run->{exit}$run->{out}", qr/^0  w.tailed\nWould trim 1 table[.] Sizes need version 1.1/, 'a dry run under 1.0 lists');
is_deeply(
	outcomes(program(qw(trim --json -t w.tailed -t w.hollow))),
	{ 'w.tailed' => 'trimmed', 'w.hollow' => 'unchanged' },
	'and a trim works');

check_log($node);

done_testing();
