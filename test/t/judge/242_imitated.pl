# The check of imitated server functions sees every change of code and nothing
# else.  It runs here on a small made-up server and checkout.

use strict;
use warnings;

use File::Basename qw(dirname);
use File::Path qw(make_path);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $root = PostgreSQL::Test::Utils::tempdir;
my $code = <<'END';
#define LIMIT(n) \
	((n) + 1)
static int cut(int n);
static const char *const names[] = {"cut(", "}"};

/* cut(n) { is not here } */
static int
cut(int n)
{
#ifdef WIDE
	if (n > 1) {
#else
	if (n > 0) {
#endif
		report("a  /* b */ }", '}');
	}
	return n - -1;
}

void
unlisted(void)
{
	cut(2);
}
END

sub put
{
	my ($path, $text) = @_;

	make_path(dirname("$root/$path"));
	unlink "$root/$path";
	append_to_file("$root/$path", $text);
	return;
}

sub server
{
	my ($version, $text) = @_;

	put('server/configure', "PACKAGE_VERSION='$version'\n");
	put('server/src/backend/cut.c', $text);
	return;
}

sub declare
{
	my (@releases) = @_;
	return put('ours/src/compat/version.h', join '', map { "#define NEWEST_CHECKED_RELEASE $_\n" } @releases);
}

sub list
{
	my ($line) = @_;
	return put('ours/test/imitated/functions.txt', "# A comment\n[src/compat]\n$line\n");
}

# Returns "passes" or "fails", and then the output.
sub check
{
	my (@options) = @_;
	my $check = dirname(__FILE__) . '/../../imitated/check.pl';
	my $passed = IPC::Run::run([ $^X, $check, @options, "$root/ours", "$root/server" ], '>&', \my $output);

	return ($passed ? 'passes' : 'fails') . "\n$output";
}

make_path("$root/ours/test/imitated/digests");
list('cut.c: cut LIMIT later(16-)');
declare(150003);
server('15.3', $code);
like(check(), qr/^fails\nno version is recorded/, 'there must be a record');
like(check('--record', 'made up'), qr/^passes\nrecorded 2 functions of 15.3/, 'a version is recorded');
like(slurp_file("$root/ours/test/imitated/digests/15.3.txt"), qr/^# made up\n/, 'with its label');
like(check(), qr/^passes\n0 of 2 /, 'and then passes');

for my $case (
	[ 'a comment', 'return n', "// why\n\treturn /* one\nmore */ n" ],
	[ 'white space', "static int\ncut(int n)\n{", "  static  int cut (\nint n ) {" ],
	[ 'a joined line', "\\\n\t((n) + 1)", '((n)+1)' ],
	[ 'another function', 'cut(2)', 'cut(3)' ],
	[ 'an operator', 'n - -1', 'n --1', 'cut' ],
	[ 'the return type', "int\ncut", "long\ncut", 'cut' ],
	[ 'space in a string', 'a  /*', 'a /*', 'cut' ],
	[ 'a comment in a string', '/* b */', '/* c */', 'cut' ],
	[ 'a condition of the preprocessor', 'WIDE', 'NARROW', 'cut' ],
	[ 'a macro', '+ 1', '+ 2', 'LIMIT' ])
{
	my ($what, $old, $new, $name) = @$case;
	my $changed = $code;

	$changed =~ s/\Q$old\E/$new/ or die "the code has no \"$old\"\n";
	server('15.3', $changed);
	like(
		check(),
		$name ? qr{^fails\nchanged: $name in cut.c, for src/compat\n1 of 2 } : qr/^passes\n0 of 2 /,
		"$what is " . ($name ? 'a change' : 'no change'));
}
like(check('--tolerate-unrecorded'), qr/^fails\nchanged/, 'a change in a recorded version is never tolerated');

server('15.10', $code);
like(check(), qr/^passes\n.*record of 15.3\nwarning: 15.10 is not recorded/, 'a newer release that changed nothing');
server('15.10', $code =~ s/n > 0/n >= 0/r);
like(check(), qr/^fails\nchanged: cut /, 'one that changed something');
like(check('--tolerate-unrecorded'), qr/^passes\nchanged: cut .*\nwarning/s, 'which can be a warning');
like(
	check('--record', 'newer'),
	qr/^fails\nrecorded .*\nmismatch: .* for 15 is 150003 .* is 150010/,
	'recording it calls for a change of the header');
declare(150010);
like(check(), qr/^passes\n0 of 2 .*record of 15.10\n$/, 'after which all is well');
declare(150010, 160000);
like(check(), qr/^fails\n.*for 16 is 160000 .* is none/s, 'the header may not claim a version without a record');
declare(150010);

list('cut.c: cut LIMIT unlisted');
like(check(), qr/^fails\n.*not in the record of 15.10: unlisted/s, 'a new entry needs a digest');
list('cut.c: cut LIMIT later(16-)');

server('16beta1', $code);
like(check('--tolerate-unrecorded'), qr/^fails\nmissing: later in cut.c/, 'a missing function always fails');
like(check('--record', 'lacking'), qr/^fails\nmissing: later/, 'also when recording');
ok(!-e "$root/ours/test/imitated/digests/16beta1.txt", 'and nothing is recorded');

server('15.10', $code);
unlink "$root/server/src/backend/cut.c";
like(check(), qr/^fails\nmissing: cut .*\nmissing: LIMIT /, 'so does a missing file');
list('cut.c cut');
like(check(), qr/^fails\n.*makes no sense: cut.c cut/, 'a bad line of the list is named');
put('ours/test/imitated/functions.txt', "[src/gone.c]\n");
like(check(), qr{^fails\n.*names src/gone.c, which does not exist}, 'and a file of ours that has gone');
unlink "$root/server/configure";
like(check(), qr/^fails\n.*is not a PostgreSQL source folder/, 'and a folder that holds no server');

done_testing();
