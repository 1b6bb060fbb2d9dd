# pg_fastdrop purge --orphans: the preview, the age, the guards and the report.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('orphans', conf => 'max_prepared_transactions = 1'));
my $data = $node->data_dir;
my $log  = $node->basedir . '/purge.log';

sql($node, 'CREATE ROLE plain LOGIN; CREATE DATABASE other');
sql($node, 'CREATE EXTENSION pg_fastdrop', 'other');
my ($here, $there) =
  map { 'base/' . sql($node, "SELECT oid FROM pg_database WHERE datname = '$_'") } qw(postgres other);

sub plant
{
	my ($path, $days) = @_;

	append_to_file("$data/$path", "\0" x 8192);
	utime time - $days * 86_400, time - $days * 86_400, "$data/$path";
	return $path;
}

sub purge
{
	my @arguments = @_;
	my $run = program(qw(purge --orphans --json), @arguments);

	return join ' ', $run->{exit}, sort map { "$_->{path}:$_->{status}" } @{ $run->{json}{orphans} };
}

sub present
{
	my @paths = @_;

	return join ' ', grep { -s "$data/$_" } @paths;
}

is(program(qw(purge --orphans --yes))->{out}, "There are no orphan files.\n", 'a new cluster has none');

my ($old, $young) = (plant("$here/900001", 2), plant("$here/900002", 0.5));
is(purge('--dry-run'), "0 $old:planned $young:too_young", 'a dry run goes by the age of a day');
for my $case (
	[ qr/only a superuser/,        qw(--yes --username plain) ],
	[ qr/needs version.*UPDATE/s,  qw(--yes --dbname template1) ],
	[ qr/needs a unit/,            qw(--yes --older-than 7) ],
	[ qr/needs a unit/,            qw(--yes --older-than '7') ],
	[ qr/more than --max-size/,    qw(--yes --max-size 1kB) ],
	[ qr/takes only --older-than/, qw(--yes --table x) ],
	[ qr/--jobs cannot be used/,   qw(--yes --jobs 2) ],
	[ qr/--strict-names cannot/,   qw(--yes --all --exclude-database typo --strict-names) ],
	[qr/no terminal/])
{
	my ($error, @arguments) = @{$case};
	my $run = program(qw(purge --orphans), @arguments);

	like("$run->{exit} $run->{err}", qr/\A1 .*$error/s, "refused: @arguments");
}
is(present($old, $young), "$old $young", 'nothing has gone so far');

sql($node, q{BEGIN; CREATE TABLE t (); PREPARE TRANSACTION 'p'});
my $run = program(qw(purge --orphans --yes));
like("$run->{exit} $run->{out}", qr/\A2 .*\Q$old\E .*: transaction "p" is prepared/s, 'a doubt is named');
refuses(qr/is prepared.*require-complete/s, qw(purge --orphans --yes --require-complete));
sql($node, q{ROLLBACK PREPARED 'p'});

my $session = hold('SELECT 1');
is(purge(qw(--yes --lock-timeout 50ms)), "2 $old:skipped $young:too_young", 'an open transaction is a doubt');
release($session);

$run = on_terminal(sub { plant("$here/900009", 2); return 'n' }, qw(purge --orphans));
like("$run->{exit} $run->{err}", qr/\A1 .* 1 orphan, .*\Q$old\E.*on host .*not confirmed/s, 'it previews and asks');
unlink "$data/$old";
$run = on_terminal(sub { plant($old, 2); return 'y' }, qw(purge --orphans));
is(present($old, "$here/900009"), $old, '... and takes nothing that the preview lacked');

is(purge('--yes', '--log', $log), "0 $old:removed $young:too_young", 'the old one is removed');
is(present($old, $young), $young, '... and only that');
is(decode_json(slurp_file($log))->{name}, $old, '... and is logged');

my ($shared, $elsewhere, $broken) = map { plant($_, 2) } 'global/900003', "$there/900004", "$there/900005.1";
like(program(qw(purge --orphans --all --dry-run))->{out}, qr/\Q$elsewhere\E .*, in database other$/m, '--all says where');
is( purge(qw(--yes --all --older-than), '1 hour'),
	join(' ', 2, sort "$young:removed", "$shared:removed", "$elsewhere:removed", "$broken:skipped"),
	'--all takes each once, and leaves what the server cannot remove');
is(present($young, $shared, $elsewhere, $broken), $broken, '... as it says');

stop_and_check_log($node);
done_testing();
