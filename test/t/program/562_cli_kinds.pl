# pg_fastdrop drop with --kind, --owner and --all.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use Test::More;

my $node = use_node(new_node('kinds', stock => 1, conf => 'autovacuum = off'));

sub names
{
	my ($schema) = @_;

	return sql($node, qq{
		SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
		WHERE relnamespace = '$schema'::regnamespace});
}

my $objects = q{
	SET client_min_messages = error; DROP SCHEMA IF EXISTS k CASCADE; CREATE SCHEMA k;
	CREATE TABLE k.t (id serial PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY);
	CREATE INDEX i ON k.t (n); CREATE SEQUENCE k.s;
	CREATE VIEW k.v AS TABLE k.t; CREATE VIEW k.w AS TABLE k.v;
	CREATE MATERIALIZED VIEW k.m AS TABLE k.w; CREATE INDEX mi ON k.m (id);
	CREATE TABLE k.p (id int) PARTITION BY LIST (id); CREATE TABLE k.p1 PARTITION OF k.p DEFAULT;
	CREATE INDEX pi ON k.p (id)};
sql($node, $objects);

refuses('invalid kind "function"', qw(drop --yes -n k --kind), 'view,function');
refuses('cannot be used with --kind', qw(drop --yes -n k --kind view --drop-schema));
refuses('k.v is not a table; its kind is view', qw(drop --yes -t k.v));
refuses('k.t is not of a kind in --kind', qw(drop --yes -t k.t --kind view));
like(program(qw(drop --yes -q -t k.v*))->{err},
	qr/matches nothing but objects of other kinds [(]view[)].*--kind/,
	'a pattern that matches only other kinds says so');
refuses('has 3 objects, more than', qw(drop --yes -n k --max-tables 2 --kind), 'view,matview');

is_deeply(
	outcomes(drop_tables(qw(-n k --kind sequence))),
	{ 'k.s' => 'dropped', 'k.t_id_seq' => 'dependent', 'k.t_n_seq' => 'required' },
	'sequences go unless a table needs them');
is_deeply(
	outcomes(drop_tables(qw(-t k.p1_id_idx --kind index))),
	{ 'k.p1_id_idx' => 'required' },
	'a partition of an index cannot go alone');
is(join(' ', sort keys %{ outcomes(drop_tables(qw(-n k --kind index -T k.t -T pi -T p1 --dry-run))) }),
	'k.mi', 'an exclusion covers an index, and those of a table');
my $run = drop_tables(qw(-n k --kind index --cascade -v));
is_deeply(
	outcomes($run),
	{ 'k.t_pkey' => 'required', map { ("k.$_" => 'dropped') } qw(i mi pi p1_id_idx) },
	'indexes go, but not that of a constraint');
like($run->{out}, qr/constraint t_pkey on k.t needs it/, 'which is named');
is(join(' ', $run->{err} =~ /index (\S+), concurrently: dropped/g), 'k.i k.mi', 'concurrently where possible');
is(names('k'), 'm p p1 t t_id_seq t_n_seq t_pkey v w', 'the rest is untouched');

sql($node, $objects);
$run = drop_tables(qw(-n k -v --jobs 2 --kind), 'table,view,matview', '--kind', 'sequence,index');
is("$run->{exit} $run->{json}{counts}{dropped}" . names('k'), '0 14', 'chosen objects do not stop each other');
unlike($run->{err}, qr/rolled back/, 'and go at the first attempt');

# A reader keeps the index in use.  Others go on working meanwhile.
sql($node, $objects);
my $session = hold('TABLE k.t');
$run = start_program(qw(drop --yes --json -t k.i --kind index --retry-time 3min));
wait_for_lock('virtualxid');
is(sql($node, 'SET lock_timeout = 1; INSERT INTO k.t DEFAULT VALUES RETURNING id'), 1, 'a writer does not wait');
$run->{harness}->signal('INT');
is(finish_program($run)->{exit}, 2, 'an interrupted drop');
like($run->{out}, qr/it is not valid/, 'says that it leaves an invalid index');
release($session);
is_deeply(
	outcomes(drop_tables(qw(--all --kind index --query), q{
		SELECT indexrelid FROM pg_index JOIN pg_class ON oid = indexrelid
		WHERE NOT indisvalid AND relkind = 'i' AND NOT relispartition
		  AND relnamespace <> 'pg_toast'::regnamespace
		  AND indrelid NOT IN (SELECT relid FROM pg_stat_progress_create_index
							   WHERE datname = current_database() AND relid IS NOT NULL)})),
	{ 'k.i' => 'dropped' },
	'which the recipe for those finds');

sql($node, $objects);
is(outcomes(drop_after('ALTER INDEX k.i RENAME TO saved; CREATE INDEX i ON k.t (id)', qw(-t k.i --kind index)))->{'k.i'},
	'renamed', 'an index is checked against the preview too');

make_tables('o', 3);
sql($node, 'CREATE ROLE "Owner"; ALTER TABLE o.t2 OWNER TO "Owner"');
refuses('role "owner" does not exist', qw(drop --yes -n o --owner owner));
for my $choice ([qw(-n o)], [ '--query', q{VALUES ('o.t1'::regclass), ('o.t2')} ], [ qw(-f -), \"o.t2\no.t3\n" ])
{
	is_deeply(
		outcomes(drop_tables(qw(--owner Owner --dry-run), @{$choice})),
		{ 'o.t2' => 'planned' },
		"--owner narrows $choice->[0]");
}

my $odd = 'dbname=odd one';
sql($node, qq{CREATE DATABASE "$odd"; CREATE DATABASE closed ALLOW_CONNECTIONS false});
sql($node, 'CREATE TABLE tmp_1 (); CREATE TABLE tmp_2 (); CREATE TABLE kept ()', $_) for 'postgres', $odd;
refuses('--all cannot be used with a database', qw(drop --yes --all -t tmp_* postgres));
refuses('4 tables, more than', qw(drop --yes --all -t tmp_* --max-tables 3));
refuses('"typo" matches nothing', qw(drop --yes --all -t tmp_* -T typo --strict-names));
refuses('postgres: .*--query failed', qw(drop --yes --all --query),
	q{SELECT 'tmp_1'::regclass WHERE 1 / (current_database() <> 'postgres')::int = 1});
$run = on_terminal(sub { 'y' }, qw(drop --all -t tmp_1 --strict-names --json));
like($run->{err}, qr/Database "\Q$odd\E".*Database "postgres".*2 tables .* in 2 databases/s, '--all asks once');
is_deeply(
	[ $run->{json}{databases}, map { "$_->{database}: $_->{name} $_->{status}" } @{ $run->{json}{objects} } ],
	[ [ $odd, qw(postgres template1) ], "$odd: public.tmp_1 dropped", 'postgres: public.tmp_1 dropped' ],
	'and drops in every database');

# The first database is done, so this is not a run that changed nothing.
$run = on_terminal(
	sub { sql($node, 'ALTER DATABASE postgres ALLOW_CONNECTIONS false', 'template1'); return 'y' },
	qw(drop --all -t tmp_2 --json));
is("$run->{exit} " . join(' ', map { $_->{status} } @{ $run->{json}{objects} }),
	'2 dropped skipped', 'a database that closes meanwhile is reported');
sql($node, 'ALTER DATABASE postgres ALLOW_CONNECTIONS true', 'template1');
$run = program(qw(drop --yes --all --if-exists -f -), \"public.tmp_2\n");
is("$run->{exit} " . relations('public'), '0 kept', 'one list serves all databases');

done_testing();
