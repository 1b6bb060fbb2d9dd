# pg_fastdrop drop: dependent objects, partitions, --cascade and --drop-schema.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('dependencies', stock => 1));

sub diamond
{
	my ($n) = @_;
	my $top = 'd.j' . ($n - 1);

	return "CREATE TABLE d.l$n () INHERITS ($top); CREATE TABLE d.r$n () INHERITS ($top);"
	  . "CREATE TABLE d.j$n () INHERITS (d.l$n, d.r$n);";
}

sql($node, q{
	CREATE SCHEMA a; CREATE SCHEMA keep;
	CREATE TABLE a.parent (id serial PRIMARY KEY);
	CREATE TABLE a.child (id int GENERATED ALWAYS AS IDENTITY, p int REFERENCES a.parent);
	CREATE TABLE a.ring1 (id int PRIMARY KEY);
	CREATE TABLE a.ring2 (id int PRIMARY KEY REFERENCES a.ring1);
	CREATE TABLE a.ring3 (id int PRIMARY KEY REFERENCES a.ring2);
	ALTER TABLE a.ring1 ADD FOREIGN KEY (id) REFERENCES a.ring3;
	CREATE TABLE a.base (id int); CREATE TABLE a.heir () INHERITS (a.base);
	CREATE TABLE a.rowuser (r a.base, n int DEFAULT nextval('a.parent_id_seq'));
	CREATE TABLE a.parted (id int PRIMARY KEY, up int REFERENCES a.parted) PARTITION BY LIST (id);
	CREATE TABLE keep.part1 PARTITION OF a.parted FOR VALUES IN (1);
	CREATE TABLE a.part2 PARTITION OF a.parted DEFAULT;
	CREATE TABLE a.toparted (id int REFERENCES a.parted);
	CREATE FOREIGN DATA WRAPPER dummy; CREATE SERVER nowhere FOREIGN DATA WRAPPER dummy;
	CREATE TABLE a.mixed (id int) PARTITION BY LIST (id);
	CREATE FOREIGN TABLE keep.remote PARTITION OF a.mixed DEFAULT SERVER nowhere});
my $run = drop_tables(qw(-n a --jobs 3 --batch-size 1 --verbose));
is($run->{exit} . relations('a') . relations('keep'), '0', 'tables that depend on each other');
unlike($run->{err}, qr/rolled back/, 'go in the right order at the first attempt');

sql($node, q{
	CREATE TABLE a.free ();
	CREATE TABLE a.root (id int PRIMARY KEY);
	CREATE TABLE a.viewed (id int REFERENCES a.root);
	CREATE VIEW keep.v AS TABLE a.viewed; CREATE MATERIALIZED VIEW keep.m AS TABLE keep.v;
	CREATE TABLE a.referenced (id int PRIMARY KEY);
	CREATE TABLE a.typed (); CREATE TABLE a.base ();
	CREATE TABLE keep.t (id int REFERENCES a.referenced, r a.typed);
	CREATE TABLE keep.heir () INHERITS (a.base);
	CREATE TABLE a.wanted (); CREATE VIEW keep.member AS TABLE a.wanted;
	CREATE VIEW keep.innocent AS TABLE a.wanted;
	CREATE TABLE a.wanted2 (); CREATE TABLE keep.member2 (r a.wanted2);
	ALTER EXTENSION plpgsql ADD VIEW keep.member; ALTER EXTENSION plpgsql ADD TABLE keep.member2});
$run = program(qw(drop -n a --yes));
is($run->{exit}, 2, 'dependents outside the choice');
like($run->{out}, $_, "are named: $_")
  for qr/a.viewed: view keep.v depends on it/,
  qr/a.root: table a.viewed stays/,
  qr/a.referenced: table constraint t_id_fkey on keep.t depends/,
  qr/a.typed: table column keep.t.r depends/,
  qr/a.base: table keep.heir depends/,
  qr/Dropped 1 table .* 7 skipped/;

is_deeply(
	outcomes(drop_tables(qw(-t a.base -t a.typed --cascade -T keep.heir -T keep.t))),
	{ 'a.base' => 'excluded', 'a.typed' => 'excluded' },
	'--cascade takes neither an excluded table nor its column');

my @victims = ('keep.v', 'keep.m', 'keep.t.r', 'keep.heir', 't_id_fkey on keep.t');
$run = on_terminal(sub { 'y' }, qw(drop -n a --cascade --json));
like($run->{err}, qr/Because of --cascade:.* \Q$_\E\s.*To be skipped/s, "the preview lists $_")
  for @victims;
is_deeply(
	outcomes($run),
	{
		(map { $_ => 'dropped' } @victims, qw(a.root a.viewed a.referenced a.typed a.base)),
		'a.wanted' => 'extension',
		'a.wanted2' => 'extension'
	},
	'--cascade drops those, and stops short of an extension');
is(relations('keep'), 'innocent member member2 t', 'the rest is still there');

my $family = q{
	DROP SCHEMA IF EXISTS p CASCADE; CREATE SCHEMA p;
	CREATE TABLE p.top (id int PRIMARY KEY) PARTITION BY RANGE (id);
	CREATE TABLE p.mid PARTITION OF p.top FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
	CREATE TABLE p.leaf PARTITION OF p.mid FOR VALUES FROM (0) TO (5);
	CREATE TABLE p.old PARTITION OF p.top FOR VALUES FROM (10) TO (20);
	CREATE TABLE p.other PARTITION OF p.top DEFAULT;};
my $whole = 'leaf mid old other top';
for my $case (
	[ 'a parent takes its partitions', '', '-t p.top', '' ],
	[ 'partitions go without their parent', '', '-t p.old -t p.mid', 'other top' ],
	[ 'an excluded parent keeps its partitions', '', '-n p -T p.top', $whole ],
	[ 'an excluded partition keeps its parents', '', '-n p -T p.leaf', 'leaf mid top' ],
	[ 'and the partitions that were not chosen', '', '-t p.top -T p.leaf', $whole ],
	[ 'a parent in use is not emptied', 'CREATE VIEW p.v AS TABLE p.top', '-n p', "$whole v" ],
	[
		'nor one whose user is chosen but stays',
		'CREATE VIEW p.v AS TABLE p.top; CREATE VIEW keep.p AS TABLE p.v',
		'-n p --drop-schema', "$whole v"
	],
	[
		'nor one that an excluded view needs', 'CREATE VIEW p.v AS TABLE p.top',
		'-n p -T p.v --cascade', "$whole v"
	],
	[ 'a partition in use stays', 'CREATE VIEW p.v AS TABLE p.old', '-n p', 'old top v' ],
	[
		'a foreign key to a partition that goes holds it',
		'CREATE TABLE p.z (id int REFERENCES p.mid)',
		'-t p.mid', "$whole z"
	],
	[
		'unless --cascade', 'CREATE TABLE p.z (id int REFERENCES p.mid)',
		'-t p.mid --cascade', 'old other top z'
	])
{
	my ($name, $setup, $arguments, $remaining) = @{$case};

	sql($node, "$family $setup");
	$run = drop_tables('--verbose', split / /, $arguments);
	is(relations('p') . ($run->{err} =~ /rolled back/ ? $run->{err} : ''), $remaining, $name);
}

sql($node, "$family ALTER EXTENSION plpgsql ADD TABLE p.top");
is_deeply(
	outcomes(drop_tables(qw(-t p.leaf))),
	{ 'p.leaf' => 'extension' },
	'a table of an extension keeps its partitions');

sql($node, q{
	CREATE SCHEMA s;
	CREATE TYPE s.mood AS ENUM ('ok'); CREATE DOMAIN s.positive AS int CHECK (VALUE > 0);
	CREATE TYPE s.pair AS (a int, b s.mood); CREATE TYPE s.span AS RANGE (subtype = int);
	CREATE COLLATION s.plain FROM "C"; CREATE SEQUENCE s.counter;
	CREATE TABLE s.t (id serial PRIMARY KEY, m s.mood, p s.positive DEFAULT nextval('s.counter'),
					  c text COLLATE s.plain);
	CREATE TABLE s.typed OF s.pair;
	CREATE FUNCTION s.circular(s.t) RETURNS bool LANGUAGE sql AS 'SELECT true';
	ALTER TABLE s.t ADD CHECK (s.circular(t));
	CREATE VIEW s.v AS TABLE s.t; CREATE MATERIALIZED VIEW s.m AS TABLE s.v; CREATE INDEX ON s.m (id);
	CREATE STATISTICS s.stats ON id, p FROM s.t;
	CREATE FUNCTION s.fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
	CREATE TRIGGER fire BEFORE INSERT ON s.t EXECUTE FUNCTION s.fire();
	CREATE PROCEDURE s."odd; name"(a int, OUT b int) LANGUAGE sql AS 'SELECT 1';
	CREATE AGGREGATE s.tally(*) (sfunc = int8inc, stype = int8, initcond = 0);
	CREATE OPERATOR s.=== (function = int4eq, leftarg = int, rightarg = int);
	CREATE OPERATOR s.!! (function = int4um, rightarg = int);
	CREATE OPERATOR CLASS s.ops FOR TYPE int USING hash
		AS OPERATOR 1 s.===, FUNCTION 1 hashint4(int);
	CREATE OPERATOR FAMILY s.more USING hash;
	CREATE OPERATOR FAMILY s.most USING btree;
	CREATE TEXT SEARCH DICTIONARY s.words (template = simple);
	CREATE TEXT SEARCH CONFIGURATION s.config (copy = simple);
	CREATE CONVERSION s.conv FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
	ALTER DEFAULT PRIVILEGES IN SCHEMA s GRANT SELECT ON TABLES TO PUBLIC;
	CREATE SCHEMA s_empty;
	CREATE SCHEMA u; CREATE TYPE u.used AS ENUM (); CREATE TABLE u.t ();
	CREATE TABLE keep.uses (id int, e u.used);
	CREATE SCHEMA e; CREATE EXTENSION pg_buffercache SCHEMA e; CREATE TABLE e.t ();
	CREATE SCHEMA x; CREATE TABLE x.t (); CREATE TABLE x.kept (id serial)});
$run = drop_tables(qw(-n s* --drop-schema --jobs 2 --verbose));
is($run->{exit} . sql($node, q{SELECT nspname FROM pg_namespace WHERE nspname LIKE 's%'}),
	'0', '--drop-schema removes every kind of object')
  or diag $run->{out};
unlike($run->{err}, qr/rolled back/, 'at the first attempt');
is_deeply(
	outcomes(drop_tables(qw(-n u --drop-schema))),
	{ 'u.t' => 'dropped', 'u.used' => 'dependent', 'u' => 'held' },
	'it does not reach outside the schema without --cascade');
is_deeply(
	outcomes(drop_tables(qw(-n e -n x -T x.kept --drop-schema --cascade))),
	{ 'e.t' => 'dropped', 'e' => 'extension', 'x.t' => 'dropped', 'x' => 'excluded' },
	'nor touch an extension or an excluded table, even with it');

sql($node, q{
	CREATE SCHEMA c; CREATE TABLE c.doomed (); CREATE TABLE c.kept (id int);
	CREATE FUNCTION c.fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
	CREATE CONSTRAINT TRIGGER guard AFTER INSERT ON c.kept FROM c.doomed
		FOR EACH ROW EXECUTE FUNCTION c.fire();
	CREATE TABLE c.source (note text); CREATE MATERIALIZED VIEW c.m AS TABLE c.source});
like(program(qw(drop --yes -t c.doomed -T c.kept))->{out},
	qr/c.doomed: trigger guard on c.kept depends on it/,
	'a constraint trigger on another table is a dependent, not a part');
is_deeply(
	outcomes(drop_tables(qw(-n c -T c.kept --cascade))),
	{ map { $_ => 'dropped' } 'c.doomed', 'guard on c.kept', 'c.source', 'c.m' },
	'--cascade lists it, and no TOAST index');

# There are 2 ** 30 ways up from the last table.
sql($node, 'CREATE SCHEMA d; CREATE TABLE d.j0 ();' . join '', map { diamond($_) } 1 .. 30);
is(drop_tables(qw(-t d.j0 --cascade))->{json}{counts}{dropped}, 91, 'a chain of diamonds');

# TimescaleDB removes a table's children, or a companion, before the server looks for them.
sql($node, q{
	CREATE FUNCTION take_along() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		IF current_query() ~ 'h[.]hyper' AND current_setting('h.busy', true) IS DISTINCT FROM 'on' THEN
			SET LOCAL h.busy = on; DROP TABLE IF EXISTS h.chunk1, h.chunk2;
		END IF; END $$;
	CREATE EVENT TRIGGER take_along ON ddl_command_start WHEN TAG IN ('DROP TABLE')
		EXECUTE FUNCTION take_along()});
for my $case (
	[ 'INHERITS (h.hyper)', '-t h.hyper --cascade' ],
	[ '', '-n h' ],
	[ '', '-n h --batch-size 1 --retry-time 0' ])
{
	my ($kinship, $arguments) = @{$case};

	sql($node, qq{
		CREATE SCHEMA IF NOT EXISTS h; CREATE TABLE h.hyper ();
		CREATE TABLE h.chunk1 () $kinship; CREATE TABLE h.chunk2 () $kinship});
	is_deeply(
		outcomes(drop_tables(split / /, $arguments)),
		{ map { ("h.$_" => 'dropped') } qw(hyper chunk1 chunk2) },
		"a table that went with an earlier one is no failure: $arguments");
}
sql($node, 'CREATE TABLE h.hyper (); CREATE TABLE h.chunk1 ()');
is(outcomes(drop_tables(qw(-t h.hyper)))->{'h.hyper'} . ' ' . relations('h'),
	'changed chunk1 hyper', 'unless it was not previewed');
sql($node, 'DROP EVENT TRIGGER take_along');

make_tables('f', 9);
sql($node, q{
	CREATE TABLE vetoed AS SELECT 'f.t4' AS name;
	CREATE FUNCTION veto() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		IF EXISTS (SELECT FROM pg_event_trigger_dropped_objects() JOIN vetoed v ON object_identity = v.name)
		THEN RAISE 'not this one'; END IF; END $$;
	CREATE EVENT TRIGGER veto ON sql_drop EXECUTE FUNCTION veto()});
$run = program(qw(drop -n f --yes));
like($run->{out}, qr/^Failed:\n  table f.t4: not this one$/m, 'an error is reported');
is("$run->{exit} " . relations('f'), '2 t4', 'and costs only its own table');

done_testing();
