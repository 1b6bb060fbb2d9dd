# pg_fastdrop drop says what else would break, and does not stop pg_partman.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('cautions', stock => 1, conf => "autovacuum = off\nwal_level = logical"));

# Maps each object that has cautions to their codes.
sub cautions
{
	my @arguments = @_;
	my $run = drop_tables('--dry-run', @arguments);

	return $run->{err} if !$run->{json};
	return {
		map { $_->{name} => join ' ', sort map { $_->{code} } @{ $_->{cautions} } }
		grep { @{ $_->{cautions} } } @{ $run->{json}{objects} }
	};
}

sql($node, q{
	CREATE SCHEMA i; CREATE TABLE i.t (id int NOT NULL, email text);
	CREATE UNIQUE INDEX identity ON i.t (id); CREATE UNIQUE INDEX email ON i.t (email);
	CREATE INDEX idle ON i.t (email, id); ALTER TABLE i.t REPLICA IDENTITY USING INDEX identity;
	CREATE TABLE i.p (id int) PARTITION BY LIST (id); CREATE TABLE i.p1 PARTITION OF i.p DEFAULT;
	CREATE INDEX scanned ON i.p (id);

	CREATE SCHEMA w; CREATE SCHEMA archive; CREATE SCHEMA shared;
	CREATE TABLE w.idle (id int PRIMARY KEY, name text UNIQUE); CREATE TABLE w.read (id int PRIMARY KEY);
	CREATE TABLE w.named (); CREATE TABLE shared.t ();
	CREATE TABLE w.p (k int) PARTITION BY RANGE (k);
	CREATE TABLE w.near PARTITION OF w.p FOR VALUES FROM (1) TO (2);
	CREATE TABLE archive.far PARTITION OF w.p FOR VALUES FROM (0) TO (1);
	CREATE PUBLICATION pub FOR TABLE w.named, w.p, TABLES IN SCHEMA shared;

	SET enable_seqscan = off; SELECT FROM i.p WHERE id = 1; SELECT FROM w.read WHERE id = 1;
	SELECT pg_stat_force_next_flush()});

is_deeply(
	cautions(qw(--kind index -n i)),
	{ 'i.identity' => 'replica_identity unique', 'i.email' => 'unique', 'i.scanned' => 'used' },
	'indexes that are needed or used');
is_deeply(cautions('--kind', 'table,index', qw(-t i.t -t i.email)), {}, 'but not those that go with their table');
is_deeply(
	cautions(qw(-n w -n shared)),
	{
		'w.read' => 'used',
		'archive.far' => 'other_schema published',
		map { $_ => 'published' } qw(w.named w.p w.near shared.t)
	},
	'tables that are published, used or in another schema');
is(cautions(qw(--partitions-of w.p --before 1))->{'archive.far'}, 'other_schema published', 'old partitions too');

my $unique = qr/index i[.]email is unique; without it i[.]t accepts duplicates/;
like(program(qw(drop --dry-run --kind index -t i.email))->{out}, qr/What else may break:\n  $unique/, '--dry-run says so');
like(on_terminal(sub { 'n' }, qw(drop --kind index -t i.email))->{err}, qr{$unique.*\[y/N\]}s, 'and the preview');
like(program(qw(drop --yes --quiet --kind index -t i.email))->{err}, qr/warning: $unique/, 'and --yes');
like(program(qw(drop --yes --kind index -t i.scanned))->{err}, qr/warning: index i.scanned .*scan/, 'of use too');
is( join(' ', sort(program(qw(drop --yes --quiet -n w))->{err} =~ /warning: table (\S+ \w+)/g)),
	'archive.far lies w.named is w.p is',
	'--quiet hides only what a nightly job would meet every time');

# A subscription that never connects, and the row that a refresh would have given it.
sql($node, q{
	SET client_min_messages = error; CREATE TABLE fed (); CREATE ROLE plain;
	ALTER TABLE fed OWNER TO plain;
	CREATE SUBSCRIPTION feed CONNECTION '' PUBLICATION none WITH (connect = false);
	INSERT INTO pg_subscription_rel SELECT oid, 'fed'::regclass, 'r' FROM pg_subscription});
is_deeply(cautions(qw(-t fed --role plain)), { 'public.fed' => 'subscribed' }, 'a table that a subscription writes to');
sql($node, 'REVOKE SELECT ON pg_subscription_rel FROM PUBLIC');
my $run = drop_tables(qw(-t fed --role plain));
like("$run->{exit} $run->{err}", qr/^0 .*cannot see all that may break/, 'a closed catalog is only a warning');
sql($node, 'GRANT SELECT ON pg_subscription_rel TO PUBLIC');

# A stand-in for pg_partman: its row in pg_extension, and the columns that we read.
sql($node, q{
	CREATE SCHEMA "Partman"; CREATE ROLE keeper; CREATE SCHEMA m AUTHORIZATION keeper;
	INSERT INTO pg_extension VALUES (4000000000, 'pg_partman', 10, '"Partman"'::regnamespace, false, '0');
	CREATE TABLE "Partman".part_config (parent_table text PRIMARY KEY, template_table text);
	INSERT INTO "Partman".part_config VALUES ('m.logs', 'm.template'), ('m.It''s', NULL), ('m.gone', NULL);
	SET ROLE keeper;
	CREATE TABLE m.template (); CREATE TABLE m.logs (k int) PARTITION BY RANGE (k);
	CREATE TABLE m.newest PARTITION OF m.logs FOR VALUES FROM (10) TO (11);
	CREATE TABLE m.older PARTITION OF m.logs FOR VALUES FROM (9) TO (10);
	CREATE TABLE m.rest PARTITION OF m.logs DEFAULT;
	CREATE TABLE m."It's" PARTITION OF m.logs FOR VALUES FROM (0) TO (9) PARTITION BY RANGE (k);
	CREATE TABLE m.day PARTITION OF m."It's" FOR VALUES FROM (0) TO (1)});

sub configured
{
	return sql($node, q{SELECT string_agg(parent_table, ' ' ORDER BY parent_table) FROM "Partman".part_config});
}

my @oldest = qw(--partitions-of m.logs --before 9);
my $kept = { q{m."It's"} => 'managed', 'm.day' => 'held' };
is_deeply(cautions(@oldest, qw(--role keeper)), { q{m."It's"} => 'partman' }, 'a role that cannot tell is warned');
sql($node, 'GRANT USAGE ON SCHEMA "Partman" TO keeper; GRANT SELECT ON "Partman".part_config TO keeper');
is_deeply(outcomes(drop_tables(@oldest, qw(--role keeper))), $kept, 'one that cannot mend the configuration drops nothing');
like(outcomes(drop_tables(@oldest, '--trash'))->{q{m."It's"}}, qr/managed|irreversible/, 'nor does --trash');
is_deeply(outcomes(drop_tables(qw(-t m.template))), { 'm.template' => 'managed' }, 'a template stays');
is_deeply(cautions(qw(-t m.older)), { 'm.older' => 'partman' }, 'a partition is only noted');

is_deeply(
	outcomes(drop_tables(qw(--partitions-of m.logs --before 99))),
	{ 'm.newest' => 'managed', map { $_ => 'dropped' } q{m."It's"}, qw(m.day m.older) },
	'the last partition stays');
is(configured(), 'm.gone m.logs', 'a managed table takes its row along');
is(drop_tables(qw(-n m))->{exit} . relations('m') . configured(), '0m.gone', 'and can go with its template');

done_testing();
