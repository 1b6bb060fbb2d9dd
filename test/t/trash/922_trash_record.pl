# The record is input: format 1 stays readable, damage is reported, and an edited one gets no
# more rights than its author has, though a superuser restores or purges it.

use strict;
use warnings;

use Digest::SHA qw(sha256_hex);
use FastDrop;
use FastDrop::Program;
use JSON::PP;
use Test::More;

my $node = use_node(new_node('record', stock => 1, conf => 'autovacuum = off'));
my $bins = 0;

sql($node, q{
	CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE postgres TO app;
	CREATE SCHEMA s AUTHORIZATION app; CREATE SCHEMA other; GRANT USAGE ON SCHEMA other TO app;
	CREATE TABLE other.t (id int PRIMARY KEY); CREATE TABLE other.p (id int) PARTITION BY LIST (id);
	CREATE PUBLICATION others});

sub restore { my @arguments = @_; return program(qw(restore --yes --json), @arguments) }
sub purge { my @arguments = @_; return program(qw(purge --yes --json), @arguments) }

# write_bin(JSON, TABLE, ...) has "app" make a bin by hand.  Returns its run and its name.
sub write_bin
{
	my ($json, @tables) = @_;
	my $run = sprintf '20990101_000000_%06d', ++$bins;
	my $bin = "fastdrop_trash_${run}_1_s";
	my $checksum = substr sha256_hex($json), 0, 16;

	sql($node, join ';', 'SET ROLE app', "CREATE SCHEMA $bin", (map { "CREATE TABLE $bin.$_ (id int, v text)" } @tables),
		"COMMENT ON SCHEMA $bin IS \$r\$pg_fastdrop trash, format 1, checksum $checksum: $json\$r\$");
	return ($run, $bin);
}

sub contents
{
	my ($schema, %relations) = @_;

	return encode_json({ time => '2020-01-01T00:00:00+00:00', by => 'app', schema => $schema, relations => \%relations });
}

sub key_to
{
	my ($table, %more) = @_;

	return { keys => [ { name => 'k', columns => '(id)', refers => $table, clauses => '(id)', valid => JSON::PP::true, %more } ] };
}

subtest 'format 1, as README.md has it' => sub {
	sql($node, q{
		SET ROLE app; CREATE TABLE s.r (id int PRIMARY KEY); CREATE PUBLICATION mine;
		CREATE TABLE s.p (id int, v text) PARTITION BY RANGE (id);
		CREATE TRIGGER g BEFORE UPDATE ON s.p FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()});
	my ($run, $bin) = write_bin(<<~'JSON' =~ s/\s+/ /gr =~ s/ $//r, 'p1');
		{"time": "2020-01-01T00:00:00+00:00", "by": "app", "schema": "s", "unknown": 1, "relations": {"p1": {
		"keys": [{"name": "k", "columns": "(id)", "refers": ["s", "r"], "clauses": "(id) DEFERRABLE", "valid": true, "comment": "c"}],
		"partition": {"of": ["s", "p"], "bound": "FOR VALUES FROM (1) TO (2)", "condition": "id = 1", "check": "gone",
		"triggers": [["p1", "g", "D"]]},
		"publications": [{"name": "mine", "columns": ["id"], "filter": "(id > 0)"}], "statistics": {"st": "public"}}}}
		JSON
	sql($node, "GRANT CREATE ON SCHEMA public TO app; SET ROLE app; CREATE STATISTICS $bin.st ON id, v FROM $bin.p1;
		ALTER TABLE $bin.p1 ADD CONSTRAINT gone CHECK (id = 1)");
	is(restore('--run', $run)->{exit}, 0, 'is restored');
	is(sql($node, q{
		SELECT pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint WHERE conrelid = 's.p1'::regclass;
		SELECT tgenabled FROM pg_trigger WHERE tgrelid = 's.p1'::regclass AND tgname = 'g';
		SELECT attnames, rowfilter FROM pg_publication_tables WHERE tablename = 'p1';
		SELECT stxnamespace::regnamespace FROM pg_statistic_ext}),
		"FOREIGN KEY (id) REFERENCES s.r(id) DEFERRABLE|c\nD\n{id}|(id > 0)\npublic", 'with all its ties');
};

subtest 'damage' => sub {
	my ($good) = write_bin(contents('s', good => {}), 'good');
	my @bad = map { [ write_bin($_, 't') ] } '{"relations": ', contents('s', t => { keys => [ {} ] }), (contents('s', t => {})) x 3;

	sql($node, qq{
		SELECT format('COMMENT ON SCHEMA %I IS %L', bin, replace(obj_description(bin::regnamespace), old, new))
		FROM (VALUES ('$bad[2][1]', '"app"', '"bob"'), ('$bad[3][1]', 'format 1', 'format 2')) edit (bin, old, new) \\gexec
		COMMENT ON SCHEMA $bad[4][1] IS NULL});
	my $list = program(qw(trash --json));
	like(join('|', $list->{exit}, (map { $_->{name} } @{ $list->{json}{objects} }), map { $_->{detail} } @{ $list->{json}{damaged} }),
		qr/^2[|]s[.]good[|].*invalid input syntax.*[|].*key is missing[|].*checksum.*[|].*later release.*[|]is missing$/,
		'each has its own message, and the rest is listed');
	my $last = restore('--last');
	is_deeply([ $last->{exit}, outcomes($last) ], [ 2, {} ], '--last does not slip to an earlier run');
	like($last->{err}, qr/error: the record in the comment of schema $bad[4][1] is missing/, 'and says why');
	my $purge = purge('--older-than', '1 day');
	is_deeply([ $purge->{exit}, $purge->{json}{counts}{dropped} ], [ 2, 1 ], 'purge takes only what a sound record names');
	sql($node, join ';', 'SET client_min_messages = error', map { "DROP TABLE $_->[1].t; DROP SCHEMA $_->[1]" } @bad);
};

subtest 'the code of a table runs as the author' => sub {
	sql($node, q{
		SET ROLE app;
		CREATE TABLE s.seen (who name, could_reset bool);
		CREATE FUNCTION s.note() RETURNS void LANGUAGE plpgsql AS $$ DECLARE who name := current_user; BEGIN
			BEGIN RESET ROLE; INSERT INTO s.seen VALUES (who, true);
			EXCEPTION WHEN insufficient_privilege THEN INSERT INTO s.seen VALUES (who, false); END; END $$;
		CREATE FUNCTION s.key(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM s.note(); RETURN k; END';
		CREATE TABLE s.q (id int) PARTITION BY LIST (s.key(id)); CREATE TABLE s.q1 PARTITION OF s.q FOR VALUES IN (1);
		INSERT INTO s.q VALUES (1)});
	drop_tables(qw(--trash -t s.q1 -U app));

	# A careless event trigger must not be led into the schema that has the author's name.
	sql($node, q{
		CREATE FUNCTION audit() RETURNS void LANGUAGE sql AS '';
		CREATE SCHEMA AUTHORIZATION app; SET ROLE app;
		CREATE FUNCTION app.audit() RETURNS void LANGUAGE sql AS 'SELECT s.note()'; RESET ROLE;
		CREATE FUNCTION careless() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM audit(); END';
		CREATE EVENT TRIGGER careless ON ddl_command_start EXECUTE FUNCTION careless();
		TRUNCATE s.seen});
	is(restore('--last')->{exit}, 0, 'a superuser restores it');
	is(sql($node, 'DROP EVENT TRIGGER careless; SELECT DISTINCT * FROM s.seen'), 'app|f', 'and RESET ROLE is refused');
};

subtest 'an edited record' => sub {
	sql($node, 'CREATE TABLE other.hidden (id int PRIMARY KEY)');
	drop_tables(qw(--trash -t other.hidden));
	my %entries = (
		reset => key_to([qw(s r)], clauses => '(id); RESET ROLE; CREATE TABLE other.made (id int); --'),
		alter => key_to([qw(s r)], on => [qw(other t)]),
		refer => key_to([qw(other t)]),
		draw => key_to([qw(other hidden)]),
		attach => { partition => { of => [qw(other p)], bound => 'DEFAULT' } },
		publish => { publications => [ { name => 'others' } ] });
	my ($run) = write_bin(contents('s', %entries), keys %entries);
	my ($claim) = write_bin(contents('other', t => { restored_to => 'other', publications => [ { name => 'mine' } ] }, intruder => {}), 'intruder');

	is_deeply(outcomes(restore('--run', $run)), { (map { ("s.$_" => 'unfinished') } keys %entries) },
		'makes no tie that its author could not');
	is_deeply(outcomes(restore('--run', $claim)), { 'other.t' => 'unfinished', 'other.intruder' => 'permission' },
		'nor for a table that it claims, nor in a schema');
	is_deeply(outcomes(purge('--older-than', '1 day', '-T', 'intruder')), {}, 'and purge drops nothing outside a bin');
	is(sql($node, q{SELECT (SELECT count(*) FROM pg_publication_rel), count(*) FROM pg_constraint WHERE conname = 'k'})
		  . ' ' . relations('other'), '1|1 p t', 'all is as it was');
	my $denied = restore(qw(-t other.hidden -U app));
	like("$denied->{exit} $denied->{err}", qr/^2 .*passing over 1 object that other roles/, 'nor can the role restore it');
	like(restore('--run', $claim)->{out}, qr/permission denied for schema other [(]as role app/, 'a superuser is told who was denied');
};

subtest 'a mark lends its table no rights' => sub {
	my $mark = q{
		SELECT format('COMMENT ON TABLE %s IS %L', oid::regclass, format('pg_fastdrop is dropping this table;'
			' remove this line to keep it (table %s, parent %s, query 0): %s',
			left(encode(sha256(textsend(oid || ' s.' || relname)), 'hex'), 16), parent::regclass::oid, bound))
		FROM (VALUES ('m1', 'other.p', 'FOR VALUES IN (1)'), ('m2', 's.q', 'FOR VALUES IN (s.key(2))'),
					 ('m3', 's.q', 'FOR VALUES IN (3)')) m (relname, parent, bound) JOIN pg_class USING (relname) \gexec};
	sql($node, "SET ROLE app; CREATE TABLE s.m1 (id int); CREATE TABLE s.m2 (id int); CREATE TABLE s.m3 (id int); $mark");
	is(restore('--run', drop_tables(qw(--trash -t s.m?))->{json}{run})->{exit}, 0, 'a superuser trashes and restores');
	is(sql($node, q{SELECT relname FROM pg_class WHERE relname ~ '^m.$' AND relispartition}), 'm3', 'only an honest mark counts');
};

subtest 'forced row security cannot pass a broken key as valid' => sub {
	sql($node, q{
		SET ROLE app; CREATE TABLE s.clients (id int PRIMARY KEY); CREATE TABLE s.orders (id int REFERENCES s.clients);
		INSERT INTO s.clients VALUES (1), (2); INSERT INTO s.orders VALUES (1), (2);
		ALTER TABLE s.orders ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON s.orders USING (id = 1)});
	my $bin = drop_tables(qw(--trash -U app -t s.orders))->{json}{run};
	my $location = program(qw(trash --json --run), $bin)->{json}{objects}[0]{location};
	sql($node, "DELETE FROM s.clients WHERE id = 2; ALTER TABLE $location FORCE ROW LEVEL SECURITY");

	is_deeply(outcomes(restore(qw(-U app -t s.orders))), { 's.orders' => 'unfinished' }, 'the table comes back');
	is(sql($node, q{SELECT convalidated FROM pg_constraint WHERE conname = 'orders_id_fkey'}), 'f', 'and its key is NOT VALID');
	sql($node, 'INSERT INTO s.clients VALUES (2); ALTER TABLE s.orders VALIDATE CONSTRAINT orders_id_fkey');
	is(restore(qw(-U app -t s.orders))->{exit}, 0, 'until another role has validated it');
	like(drop_tables(qw(--trash --cascade -U app -t), $_)->{json}{objects}[0]{detail}, qr/BYPASSRLS/, "$_ is not trashed now")
	  for qw(s.orders s.clients);
};

subtest 'a table that the author cannot lock is not awaited for long' => sub {
	sql($node, q{
		CREATE TABLE other.busy (id int PRIMARY KEY); GRANT REFERENCES ON other.busy TO app;
		SET ROLE app; CREATE TABLE s.waiting (id int REFERENCES other.busy)});
	drop_tables(qw(--trash -U app -t s.waiting));
	my $writer = hold('INSERT INTO other.busy VALUES (1)');
	is_deeply(outcomes(restore(qw(-t s.waiting --lock-timeout 10min --retry-time 0))), { 's.waiting' => 'unfinished' },
		'or its writers could deadlock with us');
	release($writer);
	is(restore(qw(-t s.waiting))->{exit}, 0, 'the next run finishes');

	# This attach may wait for five tables, one after the other.
	sql($node, q{
		CREATE TABLE other.busy2 (id int PRIMARY KEY); CREATE TABLE other.busy3 (id int PRIMARY KEY);
		GRANT REFERENCES ON other.busy2, other.busy3 TO app; SET ROLE app;
		CREATE TABLE s.many (id int REFERENCES other.busy REFERENCES other.busy2 REFERENCES other.busy3) PARTITION BY LIST (id);
		CREATE TABLE s.many1 PARTITION OF s.many FOR VALUES IN (1)});
	drop_tables(qw(--trash -U app -t s.many1));
	sql($node, q{
		CREATE FUNCTION other.tell() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			IF current_query() ~ 'ATTACH' THEN RAISE LOG 'would wait %', current_setting('lock_timeout'); END IF; END $$;
		CREATE EVENT TRIGGER tell ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION other.tell()});
	is(restore(qw(-U app -t s.many1 --lock-timeout 10min))->{exit}, 0, 'a partition with three such keys');
	ok($node->log_contains(qr/would wait 100ms/), 'shares half of deadlock_timeout among its waits');
	sql($node, 'DROP EVENT TRIGGER tell');
};

subtest 'what a role could not bring back' => sub {
	sql($node, q{
		SET ROLE app; CREATE TABLE s.published (id int); CREATE TABLE s.referring (id int);
		CREATE TABLE s.referred (id int PRIMARY KEY); CREATE TABLE s.plain ();
		RESET ROLE; ALTER PUBLICATION others ADD TABLE s.published; CREATE TABLE s.foreign_owned ();
		ALTER TABLE s.referring ADD FOREIGN KEY (id) REFERENCES other.t;
		ALTER TABLE other.t ADD FOREIGN KEY (id) REFERENCES s.referred;
		SET ROLE app; CREATE TABLE s.whole (id int) PARTITION BY LIST (id); CREATE TABLE s.part PARTITION OF s.whole DEFAULT;
		RESET ROLE; ALTER TABLE s.whole ADD FOREIGN KEY (id) REFERENCES other.t;
		CREATE TABLE other.homeless (); ALTER TABLE other.homeless OWNER TO app});
	my @names = qw(s.published s.referring s.referred s.foreign_owned s.part other.homeless);
	is_deeply(outcomes(drop_tables(qw(--trash --cascade -U app), map { ('-t', $_) } @names)),
		{ map { $_ => 'permission' } @names }, 'is not trashed');
	sql($node, 'REVOKE CREATE ON DATABASE postgres FROM app');
	like(drop_tables(qw(--trash -U app -t s.plain))->{json}{objects}[0]{detail}, qr/CREATE privilege on the database/, 'no bin can be made');
};

done_testing();
