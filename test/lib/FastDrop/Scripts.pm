# Running whole SQL scripts, errors and all, for the tests of truncation and
# temporary tables.

package FastDrop::Scripts;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;
use IPC::Run;
use Test::More;

our @EXPORT_OK = qw(transcript wait_until_alone same_lines);

# transcript(NODE, SQL) runs a script in one session, going on after errors.
# It returns rows and messages in their order, without the session's number.
sub transcript
{
	my ($node, $sql) = @_;
	my $output = '';

	IPC::Run::run(
		[ 'psql', '-XAtq', '-d', $node->connstr('postgres') ],
		'<', \$sql, '>&', \$output);
	chomp $output;
	return $output =~ s/\b(pg_(?:toast_)?temp)_\d+/$1/gr;
}

# A session drops its temporary tables after its client has gone.
sub wait_until_alone
{
	my ($node) = @_;

	await_sql($node, q{count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'});
	return;
}

# same_lines(OURS, STOCK, NAME) is a test that shows only the first difference.
sub same_lines
{
	my ($ours, $stock, $name) = @_;
	my @ours = (split(/\n/, $ours), '(end)');
	my @stock = (split(/\n/, $stock), '(end)');
	my $line = 0;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$line++ while $line < $#ours && $line < $#stock && $ours[$line] eq $stock[$line];
	return 1 if is($ours[$line], $stock[$line], $name);
	diag(join "\n", "at line $line, after:", @ours[ grep { $_ >= 0 } $line - 10 .. $line - 1 ]);
	return 0;
}

1;
