# What a managed service needs: --role, --exclude-database, and --all among
# databases that the role may not enter.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('managed', stock => 1));

sql($node, q{
	CREATE ROLE keeper; CREATE ROLE stranger; CREATE ROLE admin LOGIN NOINHERIT IN ROLE keeper;
	CREATE DATABASE revoked; REVOKE CONNECT ON DATABASE revoked FROM PUBLIC;
	CREATE DATABASE rejected;
	CREATE SCHEMA w AUTHORIZATION keeper; SET ROLE keeper;
	CREATE TABLE w.a (); CREATE TABLE w.b (); CREATE TABLE w.c ()});
my $hba = slurp_file($node->data_dir . '/pg_hba.conf');
unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', "local rejected admin reject\n$hba");
$node->restart;

is_deeply(outcomes(drop_tables(qw(-U admin -t w.a))), { 'w.a' => 'permission' }, 'the user may not drop');
is_deeply(
	outcomes(drop_tables(qw(-U admin --role keeper -t w.a -t w.b --jobs 2 --batch-size 1))),
	{ 'w.a' => 'dropped', 'w.b' => 'dropped' },
	'--role may, in every job');
refuses('--role: permission denied', qw(drop --yes -U admin --role stranger -t w.c));

my @all = qw(--all --dry-run -U admin --role keeper -t w.c);
my $run = drop_tables(@all);
is("$run->{exit} @{ $run->{json}{databases} }", '0 postgres template1', '--all goes where it may');
like($run->{err}, qr/"rejected", because .*pg_hba.conf.*\n.*"revoked", because .*CONNECT/, 'and says why not elsewhere');

$run = drop_tables(@all, qw(--exclude-database re* --exclude-database TEMPLATE1));
is("@{ $run->{json}{databases} }$run->{err}", 'postgres', '--exclude-database takes patterns, and ends the warnings');
like(drop_tables(@all, qw(--exclude-database "TEMPLATE1"))->{err}, qr/"TEMPLATE1"" matches nothing/, 'a mistyped one is a warning');
refuses('--strict-names forbids', 'drop', @all, qw(--exclude-database typo --strict-names));
refuses('leaves no database', 'drop', @all, qw(--exclude-database *));
refuses('--exclude-database needs --all', qw(drop --yes -t w.c --exclude-database postgres));

sql($node, 'ALTER DATABASE template1 CONNECTION LIMIT 0');
refuses('too many connections', 'drop', @all);

done_testing();
