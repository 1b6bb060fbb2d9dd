# drop --trash, trash, restore and purge, case by case.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('commands', stock => 1, conf => 'autovacuum = off'));

sub trash { my @arguments = @_; return drop_tables('--trash', @arguments) }
sub restore { my @arguments = @_; return program(qw(restore --yes --json), @arguments) }
sub purge { my @arguments = @_; return program(qw(purge --yes --json), @arguments) }
sub listed { return join ' ', sort map { $_->{name} } @{ program(qw(trash --json))->{json}{objects} } }
sub bins { return sql($node, q{SELECT count(*) FROM pg_namespace WHERE nspname ~ '^fastdrop_trash'}) }

# start_over(SQL) leaves an empty trash, and what SQL makes in schema s.
sub start_over
{
	my ($script) = @_;

	return sql($node, q{
		SET client_min_messages = error;
		SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace WHERE nspname ~ '^(fastdrop_trash|.$)' \gexec
		CREATE SCHEMA s; SET search_path = s;} . $script);
}

subtest 'one name, trashed twice' => sub {
	my $make = q{CREATE TABLE s.t (id serial PRIMARY KEY, v text); CREATE STATISTICS s.st ON id, v FROM s.t;};
	start_over("CREATE SCHEMA o; $make INSERT INTO t (v) VALUES ('first')");
	my $file = sql($node, q{SELECT pg_relation_filenode('s.t')});
	my $first = trash(qw(-t s.t))->{json}{run};
	sql($node, "$make INSERT INTO s.t (v) VALUES ('second')");
	like(program(qw(drop --trash --yes -n s))->{out},
		qr/^Trashed 1 table .*\nTo undo this: pg_fastdrop restore --run \d/, 'says how to undo it');

	my $object = program(qw(trash --json --run), $first)->{json}{objects}[0];
	is_deeply([ @{$object}{qw(name type bytes by run)} ],
		[ 's.t', 'table', 32768, sql($node, 'SELECT session_user'), $first ], 'the list');
	like(program('trash')->{out}, qr/ s[.]t +[|] table [|] +32 kB [|] 20.*Z [|] .* $first\n.*^2 objects [(]64 kB[)]/ms, 'as text');
	is_deeply(outcomes(drop_tables(qw(-t *.t))), {}, 'patterns pass over the trash');
	is_deeply(outcomes(drop_tables('--query', q{SELECT oid FROM pg_class WHERE relname = 't'})), {}, 'and so do queries');
	refuses(qr/is in the trash/, qw(drop --yes -t), $object->{location});

	like(program(qw(restore --dry-run -t s.t))->{out}, qr/Older copies.*Would restore 1 table/s, 'a dry run');
	is(on_terminal(sub { 'n' }, qw(restore --last))->{exit}, 1, 'it asks');
	my $log = PostgreSQL::Test::Utils::tempdir() . '/log';
	is(on_terminal(sub { 'y' }, qw(restore -t s.t --log), $log)->{exit}, 0, 'and takes yes');
	like(slurp_file($log), qr/"name": "s[.]t".*"status": "restored"/, 'the log');
	my $taken = restore('--last');
	is_deeply([ $taken->{exit}, outcomes($taken) ], [ 2, { 's.t' => 'taken' } ], 'nothing is replaced');
	is_deeply(outcomes(restore(qw(--last --into nowhere))), { 's.t' => 'no_schema' }, 'a missing schema');
	is(restore(qw(--into o --run), $first)->{exit}, 0, '--into');
	is(sql($node, q{SELECT a.v, b.v, pg_relation_filenode('o.t') FROM o.t a, s.t b}), "first|second|$file",
		'both copies are back, and no row was copied');
	is(bins(), 0, 'and the trash is gone');
	like(on_terminal(sub { 'n' }, qw(drop -t s.t))->{err}, qr/cannot be undone.*--trash/, 'a plain drop mentions --trash');
};

subtest 'what could not come back stays' => sub {
	start_over(q{
		CREATE TABLE typed (a int); CREATE FUNCTION f(typed) RETURNS int RETURN 1;
		CREATE TABLE counted (a serial); CREATE TABLE counting (a int DEFAULT nextval('counted_a_seq'));
		CREATE TABLE parent (a int); CREATE TABLE child () INHERITS (parent); CREATE INDEX i ON parent (a);
		CREATE TABLE seen (a int); CREATE VIEW v AS TABLE seen; CREATE TABLE late (a int);
		CREATE PUBLICATION everything FOR ALL TABLES});
	is_deeply(outcomes(trash(qw(-t s.seen))), { 's.seen' => 'dependent' }, 'a view is an obstacle');
	my $run = trash('--cascade', '--kind', 'table,index', map { ('-t', "s.$_") } qw(typed counted child i seen));
	is_deeply(outcomes($run),
		{ 's.seen' => 'trashed', 's.v' => 'trashed', map { ("s.$_" => 'irreversible') } qw(typed counted child i) },
		'--cascade takes only views along');
	like($run->{err}, qr/publication everything is FOR ALL TABLES/, 'a warning');
	is_deeply(outcomes(drop_after('CREATE VIEW s.w AS TABLE s.late; DROP PUBLICATION everything', qw(--trash -t s.late))),
		{ 's.late' => 'changed' }, 'a dependent that came after the preview');
	refuses(qr/--trash cannot be used with --kind database/, qw(drop --trash --yes --kind database -t nothing));
	refuses(qr/--drop-schema/, qw(drop --trash --yes -n s --drop-schema));
	is_deeply(outcomes(restore(qw(-t s.seen))), { 's.seen' => 'restored', 's.v' => 'restored' }, 'the view returns with its table');

	sql($node, 'CREATE TABLE s._late (); DROP VIEW s.w');
	trash(qw(-t s._late -t s.late));
	sql($node, 'CREATE TABLE s."late" ()');
	is(restore(qw(-t s._late))->{exit}, 0, 'an array type gives way');
};

subtest 'who still sees a trashed table' => sub {
	start_over(q{
		CREATE TABLE t (id int); CREATE PUBLICATION whole FOR TABLES IN SCHEMA s;
		CREATE ROLE granted; GRANT USAGE ON SCHEMA s TO granted; GRANT ALL ON t TO granted;
		CREATE ROLE all_data IN ROLE pg_read_all_data, pg_write_all_data});
	my $published = q{SELECT count(*) FROM pg_publication_tables WHERE pubname = 'whole'};
	trash(qw(-t s.t));
	my $location = program(qw(trash --json))->{json}{objects}[0]{location};
	like(run_sql($node, 'SET ROLE granted', "TABLE $location"), qr/permission denied for schema/,
		'not a role with grants on it');
	is(sql($node, "SET ROLE all_data; INSERT INTO $location VALUES (1); TABLE $location"), 1, 'a role for all data does');
	is(sql($node, $published), 0, 'not a publication of its schema');
	restore('--last');
	is(sql($node, "$published; SET ROLE granted; TABLE s.t"), "1\n1", 'both do after a restore');
	sql($node, 'DROP PUBLICATION whole');
};

subtest 'foreign keys' => sub {
	start_over(q{
		CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY REFERENCES a ON DELETE CASCADE);
		CREATE TABLE c (id int REFERENCES b); CREATE SCHEMA o;
		INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1), (2)});
	my $keys = q{SELECT string_agg(conrelid::regclass || ' ' || pg_get_constraintdef(oid), '; ' ORDER BY conname)
		FROM pg_constraint WHERE contype = 'f'};
	trash(qw(-t s.c));
	trash(qw(-t s.b));
	sql($node, 'DELETE FROM s.a WHERE id = 2');

	is_deeply(outcomes(restore(qw(-t s.c -T b))), { 's.c' => 'held' }, 'an exclusion holds what needs it');
	my $writer = hold('INSERT INTO s.a VALUES (3)');
	is_deeply(outcomes(restore(qw(-t s.c --into o --retry-time 0))), { 's.b' => 'unfinished', 's.c' => 'restored' },
		'a table comes with what it refers to, and a busy key waits');
	release($writer);
	like(program('trash')->{out}, qr/s[.]b +[|] unfinished restore/, 'the list says so');
	my $run = restore('--last');
	is_deeply([ $run->{exit}, outcomes($run) ], [ 2, { 's.b' => 'not_valid' } ], 'a key that no longer holds');
	is(sql($node, "SELECT count(*) FROM o.b; $keys"),
		"2\no.b FOREIGN KEY (id) REFERENCES s.a(id) ON DELETE CASCADE NOT VALID; o.c FOREIGN KEY (id) REFERENCES o.b(id)",
		'the rows are back, and the keys follow --into');
	is(bins(), 0, 'nothing is left to do');
};

subtest 'a key waits for the partitions that it refers to' => sub {
	start_over(q{
		CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE mid PARTITION OF p DEFAULT PARTITION BY LIST (id);
		CREATE TABLE leaf PARTITION OF mid FOR VALUES IN (1); CREATE TABLE k (id int REFERENCES p);
		INSERT INTO p VALUES (1); INSERT INTO k VALUES (1)});
	trash(qw(-t s.k));
	trash(qw(-t s.leaf));
	like(restore(qw(-t s.k))->{out}, qr/"unfinished".*stays NOT VALID.*such as s[.]leaf/s, 'and names one');
	is(restore(qw(-t s.k -t s.leaf))->{exit} . sql($node, q{SELECT convalidated FROM pg_constraint WHERE conname = 'k_id_fkey'}),
		'0t', 'it is validated when they are back');
};

subtest 'a tie that is lost, or that follows --into, is told' => sub {
	start_over(q{
		CREATE SCHEMA o; CREATE TABLE r (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY REFERENCES r ON DELETE CASCADE);
		CREATE TABLE k (id int REFERENCES t); CREATE PUBLICATION gone FOR TABLE t WHERE (id > 1)});
	trash(qw(-t s.t --cascade));
	like(program(qw(restore --dry-run --last --into o))->{err},
		qr/k_id_fkey of s[.]k will refer to o[.]t, not to s[.]t.*publication gone will have o[.]t/s, 'a new name');
	sql($node, 'DROP TABLE s.r; DROP PUBLICATION gone');
	my $object = restore('--last')->{json}{objects}[0];
	like("$object->{status} $object->{reason} $object->{detail}",
		qr/^restored tie_lost .* s[.]t [(]id[)] to s[.]r [(]id[)] ON DELETE CASCADE.* gone WHERE [(]+id > 1/, 'the definitions');
};

subtest 'partitions' => sub {
	start_over(q{
		CREATE TABLE r (id int PRIMARY KEY); INSERT INTO r VALUES (1);
		CREATE TABLE p (k int, r int REFERENCES r) PARTITION BY RANGE (k);
		CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10); COMMENT ON TABLE p1 IS 'old';
		CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
		INSERT INTO p SELECT i, 1 FROM generate_series(0, 19) i});
	my $state = q{SELECT relispartition, obj_description(oid), (SELECT string_agg(conname, ' ') FROM pg_constraint
		WHERE conrelid = c.oid) FROM pg_class c WHERE oid = 's.p1'::regclass};
	my @old = qw(--partitions-of s.p --before 10);

	my $reader = hold('TABLE s.p2; TABLE s.p');
	my $killed = start_program(qw(drop --trash --yes --retry-time 3min), @old);
	wait_for_lock('virtualxid');
	kill_program($killed);
	sql($node, q{SELECT pg_terminate_backend(pid, 180000) FROM pg_stat_activity WHERE application_name = 'pg_fastdrop'});
	release($reader);
	is_deeply(outcomes(trash(@old)), { 's.p1' => 'trashed' }, 'a run that was killed in a concurrent detach is finished');
	my $writer = hold('INSERT INTO s.p VALUES (15, NULL)');
	is(restore('--last')->{exit}, 0, 'an attach passes a writer of the parent');
	release($writer);
	is(sql($node, $state), 't|old|p_r_fkey', 'the mark and the CHECK of the detach are gone');

	sql($node, q{
		CREATE TABLE s.rest PARTITION OF s.p DEFAULT;
		INSERT INTO s.p SELECT i % 2 * 100, NULL FROM generate_series(1, 70000) i;
		ALTER DATABASE postgres SET log_min_messages = debug1});
	trash(@old);
	my $offset = log_size($node);
	is(restore('--last')->{exit}, 0, 'large tables');
	like(slurp_file($node->logfile, $offset), qr/table "p1" is implied by existing.*default partition "rest" is implied by/s,
		'are not read under the locks of the attach');
	is(sql($node, q{ALTER DATABASE postgres RESET ALL; SELECT count(*) FROM pg_constraint WHERE conname ~ 'fastdrop'}), 0,
		'and no constraint of ours is left');

	# The attach queues for the default partition first, and needs s.r too.
	trash(@old);
	$offset = log_size($node);
	$reader = hold('TABLE s.r');
	{
		local $ENV{PGOPTIONS} = '-c log_min_messages=debug1';
		my $run = start_program(qw(restore --last --yes --lock-timeout 3min));
		wait_for_lock();
		release($reader);
		is(finish_program($run)->{exit}, 0, 'a busy table is awaited');
	}
	is(scalar(() = slurp_file($node->logfile, $offset) =~ /verifying table "p1"/g), 1, 'without a second scan');

	# An event trigger sees the table as it is when the attach begins.
	trash(@old);
	sql($node, q{
		CREATE TABLE s.n (id int PRIMARY KEY); INSERT INTO s.n SELECT generate_series(0, 100);
		ALTER TABLE s.p ADD CONSTRAINT gained FOREIGN KEY (k) REFERENCES s.n, ADD CONSTRAINT once UNIQUE (k, r) DEFERRABLE;
		CREATE INDEX " ON ONLY " ON s.p (abs(k) DESC) WHERE r > 0;
		CREATE TABLE s.seen (indexes int, keys int);
		CREATE FUNCTION s.look() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO s.seen SELECT (SELECT count(*) FROM pg_index WHERE indrelid = to_regclass('s.p1')), count(*) FROM pg_constraint
			WHERE conrelid = to_regclass('s.p1') AND contype = 'f' AND convalidated HAVING current_query() ~ 'ATTACH'; END $$;
		CREATE EVENT TRIGGER look ON ddl_command_start EXECUTE FUNCTION s.look()});
	is(restore('--last')->{exit} . sql($node, 'DROP EVENT TRIGGER look; SELECT DISTINCT * FROM s.seen'), '02|2',
		'indexes and keys that the parent has gained are made before the attach, which adopts them');
	sql($node, 'ALTER TABLE s.p DROP CONSTRAINT gained, DROP CONSTRAINT once');

	trash(@old);
	sql($node, 'INSERT INTO s.p VALUES (5, 1)');
	$offset = log_size($node);
	like(restore('--last')->{out}, qr/"unfinished".*default partition s[.]rest has rows/s, 'a row in the default partition is in the way');
	unlike(slurp_file($node->logfile, $offset), qr/ATTACH PARTITION/, 'and is not looked for under the locks of an attach');
	sql($node, 'INSERT INTO s.p VALUES (6, 1); DELETE FROM s.rest WHERE k < 10');
	is(restore('--last')->{exit} . sql($node, $state), '0t|old|p_r_fkey', 'until it is gone');

	trash(qw(-t s.p));
	is_deeply([ sort keys %{ outcomes(restore(qw(-t s.p2))) } ], [qw(s.p s.p1 s.p2 s.rest)], 'a family comes back whole');
};

subtest 'no bound makes the attach read a large table' => sub {
	start_over(q{
		CREATE TABLE top (k int, "T" text) PARTITION BY HASH (k);
		CREATE TABLE hashed PARTITION OF top FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE mid PARTITION OF top FOR VALUES WITH (MODULUS 2, REMAINDER 1) PARTITION BY LIST (lower("T"));
		CREATE TABLE listed PARTITION OF mid FOR VALUES IN ('it''s', NULL); CREATE TABLE rest PARTITION OF mid DEFAULT;
		CREATE TABLE plain (k int) PARTITION BY LIST (k); CREATE TABLE one PARTITION OF plain FOR VALUES IN (0);
		CREATE TABLE others PARTITION OF plain DEFAULT; INSERT INTO plain SELECT generate_series(1, 30000);
		INSERT INTO top SELECT i, CASE WHEN i % 2 = 0 THEN 'It''s' ELSE 'else' END FROM generate_series(1, 110000) i});
	trash(qw(-t s.hashed -t s.listed -t s.others));
	sql($node, q{
		CREATE TABLE s.seen (proof text);
		CREATE FUNCTION s.look() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO s.seen SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'fastdrop_restoring'; END $$;
		CREATE EVENT TRIGGER look ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION s.look()});
	my $offset = log_size($node);
	local $ENV{PGOPTIONS} = '-c log_min_messages=debug1';
	is(restore('--last')->{exit}, 0, 'all are attached');
	is(join(' ', sort(slurp_file($node->logfile, $offset) =~ /"(\w+)" is implied by existing/g)), 'hashed listed others rest',
		'on the word of a constraint');
	is(sql($node, q{DROP EVENT TRIGGER look; SELECT bool_and(proof ~ 's[.]top') FROM s.seen WHERE proof ~ 'satisfies_hash'}), 't',
		'which a dump could load, as it has the name of a parent and not its OID');
};

subtest 'a family that is too large for one transaction' => sub {
	start_over(q{
		CREATE TABLE r (id int PRIMARY KEY); CREATE TABLE p (id int PRIMARY KEY REFERENCES r) PARTITION BY LIST (id);
		CREATE TABLE k (id int REFERENCES p); CREATE VIEW v AS TABLE p});
	make_tables('s', 40, 'PARTITION OF s.p FOR VALUES IN (%1$s)');

	# Before 18, VALIDATE does not mark the copy that a key has for each partition that it refers to.
	my $state = q{
		SELECT count(*), sum(hashtext(concat(conrelid, confrelid, convalidated OR conparentid <> 0))) FROM pg_constraint};
	my $before = sql($node, $state);
	my $run = trash(qw(-t s.p --cascade --jobs 4));
	cmp_ok($run->{json}{transactions}, '>', 1, 'goes in several');
	is($run->{exit} . relations('s'), '0k r', 'all of it') or diag $run->{out};
	is(restore(qw(-t s.p))->{exit} . sql($node, $state) . bins(), "0${before}0", 'and comes back');
};

subtest 'purge' => sub {
	start_over(q{
		CREATE TABLE a (); CREATE TABLE b (); CREATE VIEW v AS TABLE b; CREATE TABLE c (); CREATE TABLE d (k int);
		CREATE TABLE e (k int) PARTITION BY LIST (k); CREATE TABLE live (k int) PARTITION BY LIST (k)});
	trash(qw(--kind view -t s.v));
	my $bin = sub { program(qw(trash --json -t), $_[0])->{json}{objects}[0]{location} =~ s/[.].*//r };
	is(trash(qw(-n s -T live))->{exit}, 0, 'a view in the trash is no obstacle');
	my $schema = $bin->('s.a');

	refuses(qr/nothing chosen/, qw(purge --yes));
	refuses(qr/needs a unit/, qw(purge --yes --older-than 7));
	refuses(qr/--max-tables/, qw(purge --yes -n s --max-tables 1));
	refuses(qr/matches nothing in the trash/, qw(purge --yes -t s.live --strict-names));
	is_deeply(outcomes(purge('--older-than', '7 days')), {}, 'nothing is that old');
	like(program(qw(purge --dry-run -t s.b))->{out}, qr/Would drop 1 table and 1 other/, 'a view goes with its table');
	my $run = on_terminal(sub { restore(qw(-t s.a)); 'y' }, qw(purge --json -t s.a -t s.b));
	is(listed() . ', ' . relations('s'), 's.c s.d s.e, a live', 'what another run has restored stays');

	sql($node, qq{
		CREATE TABLE $schema.stray (); CREATE VIEW s.w AS TABLE $schema.c;
		ALTER TABLE s.live ATTACH PARTITION $schema.d FOR VALUES IN (1);
		CREATE TABLE s.e1 PARTITION OF $schema.e DEFAULT});
	is_deeply(outcomes(purge('--older-than', '0 s')),
		{ "$schema.c" => 'dependent', "$schema.d" => 'required', "$schema.e" => 'held', 's.e1' => 'excluded' },
		'nothing outside the trash is touched');
	sql($node, "DROP VIEW s.w; DROP TABLE s.e1; ALTER TABLE s.live DETACH PARTITION $schema.d");
	is(purge('--older-than', '0 s')->{exit} . relations($schema), '0stray', 'nor what we did not put there');
	sql($node, "DROP TABLE $schema.stray");
	is(purge('--older-than', '0 s')->{exit} . bins(), '00', 'an empty bin goes');
};

subtest 'a purge that was killed is finished by the next' => sub {
	start_over('CREATE TABLE a (); CREATE TABLE b (); CREATE TABLE c ()');
	my @run = ('--run', trash(qw(-n s))->{json}{run});
	my $busy = program(qw(trash --json -t s.c))->{json}{objects}[0]{location};
	my $kill_behind = sub {
		my $holder = hold($_[0]);
		my $killed = start_program(qw(purge --yes --batch-size 1 --lock-timeout 3min --retry-time 3min), @run);

		wait_for_lock($_[1]);
		await_sql($node, q{NOT EXISTS (SELECT FROM pg_class WHERE relname IN ('a', 'b'))});
		kill_program($killed);
		sql($node, q{SELECT pg_terminate_backend(pid, 180000) FROM pg_stat_activity WHERE application_name = 'pg_fastdrop'});
		release($holder);
	};

	$kill_behind->("TABLE $busy", 'relation');
	is(listed(), 's.c', 'killed between two drops');
	$kill_behind->(q{SELECT pg_advisory_xact_lock(tableoid::int, oid::int) FROM pg_namespace WHERE nspname ~ '^fastdrop_trash'},
		'advisory');
	is(listed() . bins(), '1', 'killed after the last, with the record not yet updated');
	is(purge(@run)->{exit} . bins(), '00', 'the same command removes the bin');
};

subtest 'two runs overlap' => sub {
	start_over('CREATE TABLE r (id int PRIMARY KEY)');
	make_tables('s', 30, '(id int REFERENCES s.r)');
	for my $command ([qw(drop --trash -t s.t*)], [qw(restore -n s)])
	{
		my @logs = map { $node->basedir . "/overlap_$command->[0]_$_.log" } 1, 2;
		my @runs = map { start_program(@{$command}, qw(--yes --json --batch-size 3 --retry-time 3min --log), $_) } @logs;

		# The logs tell who moved a table.  A report also has those whose ties the run has finished.
		finish_program($_) for @runs;
		is_deeply([ (map { $_->{exit} } @runs), scalar grep { /"(?:trashed|restored)"/ } map { split /\n/, slurp_file($_) } @logs ],
			[ 0, 0, 30 ], "$command->[0]: each table is moved once") or diag map { $_->{out} . $_->{err} } @runs;
	}
	is(sql($node, q{SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated}) . ' ' . bins(), '30 0', 'all is back');

	trash(qw(-t s.t*));
	my @runs = map { start_program(qw(purge -n s --yes --json --batch-size 3 --retry-time 3min)) } 1, 2;
	finish_program($_) for @runs;
	is_deeply([ (map { $_->{exit} } @runs), $runs[0]{json}{counts}{dropped} + $runs[1]{json}{counts}{dropped}, bins() ],
		[ 0, 0, 30, 0 ], 'purge: each table is dropped once') or diag map { $_->{out} . $_->{err} } @runs;
};

subtest '--all' => sub {
	start_over('CREATE TABLE t (); CREATE TABLE u (); CREATE DATABASE other');
	sql($node, 'CREATE SCHEMA s; CREATE TABLE s.t ()', 'other');
	trash(qw(--all -t s.t));
	trash(qw(-t s.u));
	is(join(' ', map { "$_->{database}:$_->{name}" } @{ program(qw(trash --all --json))->{json}{objects} }),
		'other:s.t postgres:s.t postgres:s.u', 'the list');
	is_deeply(outcomes(restore(qw(--all --last))), { 's.u' => 'restored' }, 'the latest run is the latest anywhere');
	is(purge(qw(--all -t s.t --strict-names))->{json}{counts}{dropped}, 2, 'purge');
};

done_testing();
