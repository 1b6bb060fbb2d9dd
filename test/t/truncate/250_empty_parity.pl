# TRUNCATE of empty tables against the stock server.  Each case is a script whose
# rows, messages and catalogs must be the same on both, and what path "empty" did.

use strict;
use warnings;

use FastDrop;
use FastDrop::Scripts qw(same_lines transcript);
use Test::More;

my $conf = "autovacuum = off\nmax_prepared_transactions = 1\nallow_in_place_tablespaces = on\n"
  . 'full_page_writes = off';
my ($stock, $ours) = map { new_node($_, stock => $_ eq 'stock', conf => $conf) } qw(stock ours);
my $version = sql($ours, 'SHOW server_version_num');

sql(
	$_, q{
	CREATE ROLE stranger;
	CREATE TABLESPACE elsewhere LOCATION '';
	CREATE EXTENSION file_fdw;
	CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;

	-- The relations of schema "s", with TOAST under names that do not depend on OIDs.
	CREATE VIEW parts AS
	WITH own AS (SELECT oid, relname::text AS name, reltoastrelid FROM pg_class
				 WHERE relnamespace IN ('s'::text::regnamespace, pg_my_temp_schema()))
	SELECT oid, name FROM own
	UNION ALL SELECT reltoastrelid, name || ' toast' FROM own WHERE reltoastrelid <> 0
	UNION ALL SELECT indexrelid, name || ' toast index' FROM own JOIN pg_index ON indrelid = reltoastrelid;

	CREATE VIEW catalog AS
	SELECT name, relpages, reltuples, relallvisible, relhasindex, indisvalid, indisready, indcheckxmin
	FROM parts JOIN pg_class USING (oid) LEFT JOIN pg_index ON indexrelid = oid ORDER BY 1;
	CREATE VIEW sizes AS SELECT name, pg_relation_size(oid) AS main, pg_table_size(oid) FROM parts ORDER BY 1;
	CREATE VIEW locks AS
	SELECT name, mode FROM parts JOIN pg_class USING (oid) JOIN pg_locks ON relation = oid
	WHERE pid = pg_backend_pid() AND relkind IN ('r', 'S') AND mode <> 'ShareLock' ORDER BY 1, 2;
	CREATE VIEW activity AS
	SELECT name, n_tup_ins, n_tup_del, n_live_tup, n_dead_tup, n_ins_since_vacuum
	FROM parts JOIN pg_stat_all_tables ON relid = oid ORDER BY 1;

	CREATE FUNCTION write_unseen(text) RETURNS void LANGUAGE C AS 'fastdrop_test';
	CREATE FUNCTION in_subtransaction(text, bool) RETURNS void LANGUAGE C AS 'fastdrop_test';

	CREATE FUNCTION wide() RETURNS text
	RETURN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i);
	CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		RAISE NOTICE '% % on %', TG_WHEN, TG_OP, TG_TABLE_NAME;
		EXECUTE TG_ARGV[0];
		RETURN NULL;
	END $$;}) for $stock, $ours;

my $prelude = <<'END';
\set shape '(id serial PRIMARY KEY, body text)'
\set flush 'SELECT FROM pg_stat_force_next_flush()'
\set rows 'SELECT id, length(body) FROM t ORDER BY 1; SET enable_seqscan = off; SELECT id FROM t WHERE id > 0; RESET enable_seqscan'
\set copy 'COPY t (id) FROM PROGRAM ''seq 100 102'''
CREATE SCHEMA s;
GRANT USAGE ON SCHEMA s TO PUBLIC;
SET search_path = s, public;
CREATE TABLE t :shape;
END

# check(NAME, EXPECTED, SCRIPT).  EXPECTED has the tables that kept their files to the end of
# a transaction.  It may have the number of relations that did, and the fallbacks with their
# last reason.  "late" stands for those of tables that got their files just before a write.
sub check
{
	my ($name, $expected, $script) = @_;
	my $whole = qq{$prelude$script;
		TABLE catalog;
		SET client_min_messages = warning; DROP SCHEMA s CASCADE; DISCARD TEMP;};

	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	reset_stats($ours);
	my $output = transcript($ours, $whole);
	same_lines($output, transcript($stock, $whole), $name);
	note $output;

	my $stats = path_stats($ours, 'empty');
	my %wanted = (fallbacks => 0, errors => 0, %{$expected});
	my $reason = delete $wanted{reason};
	if (my $late = delete $wanted{late})
	{
		$wanted{fallbacks} += $late;
		$reason //= qr/went on to write/;
	}
	$stats->{errors} = () = $output =~ /ERROR: /g;
	is_deeply({ map { $_ => $stats->{$_} } keys %wanted }, \%wanted, "$name: counters");
	like($stats->{last_fallback_reason}, $reason, "$name: reason") if $reason;
	return;
}

# Statements

check('locks, estimates and statistics', { skipped => 6, relations => 24 }, q{
	CREATE UNLOGGED TABLE u :shape; CREATE TEMP TABLE private :shape;
	CREATE TABLE filled :shape; INSERT INTO filled VALUES (1, wide());
	ANALYZE t, u, private; :flush;
	BEGIN; TRUNCATE t, u, private, filled, t; TABLE locks; TABLE catalog; ROLLBACK;
	TABLE catalog; :flush;
	TRUNCATE t, u, private, filled; :flush;
	TABLE activity; TABLE sizes;
	INSERT INTO t VALUES (1, wide()); :rows});

check('partitions, children and ONLY', { skipped => 4, errors => 1 }, q{
	CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id);
	CREATE TABLE one PARTITION OF parted FOR VALUES IN (1);
	CREATE TABLE rest PARTITION OF parted DEFAULT;
	CREATE TABLE child () INHERITS (t);
	INSERT INTO parted VALUES (2); INSERT INTO child VALUES (3);
	TRUNCATE ONLY parted;
	TRUNCATE parted; TABLE parted;
	TRUNCATE ONLY t; TABLE t;
	TRUNCATE ONLY t, t; TABLE t;
	TRUNCATE t; TABLE t});

check('foreign keys', { skipped => 2, errors => 3 }, q{
	CREATE TABLE child (id int PRIMARY KEY, t int REFERENCES t);
	CREATE TABLE grandchild (child int REFERENCES child);
	INSERT INTO grandchild VALUES (NULL);
	TRUNCATE t;
	TRUNCATE t, child;
	GRANT TRUNCATE ON t, child TO stranger;
	SET ROLE stranger; TRUNCATE t CASCADE; RESET ROLE;
	TRUNCATE t CASCADE; SELECT count(*) FROM grandchild});

check('a foreign key without triggers', { skipped => 0, late => 2 }, q{
	CREATE TABLE child (t int REFERENCES t NOT ENFORCED);
	BEGIN; TRUNCATE t CASCADE; INSERT INTO t VALUES (1); INSERT INTO child VALUES (1);
	TRUNCATE t CASCADE; COMMIT;
	SELECT count(*) FROM child}) if $version >= 180000;

check('errors and their order', { skipped => 0, errors => 10 }, q{
	CREATE VIEW v AS SELECT; CREATE FOREIGN TABLE f () SERVER files OPTIONS (filename '/dev/null');
	TRUNCATE t, missing, v; TRUNCATE t, v, missing; TRUNCATE t, f; TRUNCATE t, pg_seclabel;
	BEGIN READ ONLY; TRUNCATE t; ROLLBACK;
	BEGIN; DECLARE reader CURSOR FOR TABLE t; TRUNCATE t, missing; ROLLBACK;
	SET ROLE stranger; TRUNCATE t, missing; TRUNCATE v; RESET ROLE;
	GRANT TRUNCATE ON t TO stranger;
	SET ROLE stranger; TRUNCATE t RESTART IDENTITY; RESET ROLE;
	CREATE TABLE child (t int REFERENCES t INITIALLY DEFERRED);
	BEGIN; INSERT INTO child VALUES (1); TRUNCATE t CASCADE; ROLLBACK});

check('a refusal leaves no trace', { skipped => 0, errors => 1 }, q{
	CREATE TEMP TABLE private ();
	BEGIN; INSERT INTO t VALUES (1);
	SAVEPOINT a; SET LOCAL ROLE stranger; TRUNCATE private; ROLLBACK TO a;
	PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'; :rows});

check('two-phase commit', { skipped => 2, late => 1, errors => 1 }, q{
	CREATE TEMP TABLE private ();
	BEGIN; TRUNCATE t RESTART IDENTITY; PREPARE TRANSACTION 'p';
	BEGIN; :flush; ROLLBACK; COMMIT PREPARED 'p';
	BEGIN; TRUNCATE t; :copy; PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'; TABLE sizes;
	BEGIN; TRUNCATE private; PREPARE TRANSACTION 'p'});

check('triggers', { skipped => 1 }, q{
	CREATE TABLE other :shape;
	CREATE TRIGGER fill BEFORE TRUNCATE ON other EXECUTE FUNCTION run('INSERT INTO t VALUES (1)');
	CREATE TRIGGER load AFTER TRUNCATE ON other
		EXECUTE FUNCTION run($$COPY other (id) FROM PROGRAM 'seq 3'$$);
	BEGIN; TRUNCATE t, other; SELECT count(*) FROM other; ROLLBACK;
	TRUNCATE t, other; :rows; SELECT count(*) FROM other});

check('old, empty and new tables together', { skipped => 2 }, q{
	CREATE TABLE filled (t int REFERENCES t); INSERT INTO filled VALUES (NULL);
	BEGIN;
	CREATE TABLE fresh (id serial, t int REFERENCES t); INSERT INTO fresh DEFAULT VALUES;
	CREATE TABLE unused (id serial PRIMARY KEY, t int REFERENCES t);
	TRUNCATE t RESTART IDENTITY CASCADE; TABLE catalog; TABLE sizes;
	INSERT INTO fresh DEFAULT VALUES RETURNING id;
	ROLLBACK; SELECT count(*) FROM filled});
is_deeply([ @{ path_stats($ours, 'truncate') }{qw(relations fallbacks)} ],
	[ 1, 0 ], 'the new table with rows was emptied in place by us');

check('cached plans are discarded', { skipped => 3 }, q{
	TRUNCATE t; SET datestyle = 'ISO, MDY';
	PREPARE by_table AS SELECT date '01/02/2000', count(*) FROM t;
	PREPARE by_sequence AS SELECT date '01/02/2000', 't_id_seq'::regclass;
	EXECUTE by_table; EXECUTE by_sequence; SET datestyle = 'ISO, DMY';
	TRUNCATE t; EXECUTE by_table; EXECUTE by_sequence;
	TRUNCATE t RESTART IDENTITY; EXECUTE by_sequence});

check('a join that was prepared on empty tables is planned anew', { skipped => 4 }, q{
	CREATE TABLE u :shape; TRUNCATE t, u;
	PREPARE j AS SELECT FROM t JOIN u USING (id) WHERE t.body = 'x'; EXPLAIN (COSTS off) EXECUTE j;
	TRUNCATE t, u;
	INSERT INTO t SELECT generate_series(1, 20000), 'x'; INSERT INTO u VALUES (1);
	EXPLAIN EXECUTE j});

check('and before the AFTER triggers run', { skipped => 1 }, q{
	CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN RAISE NOTICE '%', (SELECT date '01/02/2000' + count(*)::int FROM t); RETURN NULL; END $$;
	CREATE TRIGGER tell AFTER TRUNCATE OR DELETE ON t EXECUTE FUNCTION tell();
	SET datestyle = 'ISO, MDY'; DELETE FROM t; SET datestyle = 'ISO, DMY'; TRUNCATE t});

check('the commit is flushed', { skipped => 1, late => 1 }, q{
	SET synchronous_commit = off;
	SELECT pg_current_wal_insert_lsn() AS earlier \gset
	TRUNCATE t; SELECT pg_current_wal_flush_lsn() > :'earlier';
	BEGIN; TRUNCATE t; INSERT INTO t VALUES (1); SELECT pg_current_wal_insert_lsn() AS written \gset
	COMMIT; SELECT pg_current_wal_flush_lsn() >= :'written'});

# What counts as empty

check('each kind of index that can be proved empty', { skipped => 1, relations => 10 }, q{
	ALTER TABLE t ADD tags int[], ADD spot point, ADD span int4range, ADD EXCLUDE USING gist (span WITH &&);
	CREATE INDEX ON t USING gin (tags); CREATE INDEX ON t USING gist (spot);
	CREATE INDEX ON t USING spgist (spot);
	CREATE INDEX ON t (lower(body)); CREATE INDEX ON t (id) WHERE body IS NULL; :flush;
	TRUNCATE t; :flush; TABLE activity; TABLE sizes});

check("a $_ index", { skipped => 0, fallbacks => 1, reason => qr/not known to be empty/ },
	"CREATE INDEX ON t USING $_ (id); TRUNCATE t; TABLE sizes")
  for qw(hash brin);

check('indexes that VACUUM left large', { skipped => 1, fallbacks => 1 }, q{
	INSERT INTO t SELECT generate_series(1, 1000); DELETE FROM t; VACUUM t;
	SELECT pg_relation_size('t'); TRUNCATE t; TABLE sizes; TRUNCATE t});

check('maps that VACUUM left', { skipped => 0, fallbacks => 1, reason => qr/as good as new/ }, q{
	CREATE TABLE bare AS SELECT generate_series(1, 1000); DELETE FROM bare; VACUUM bare;
	TRUNCATE bare; TABLE sizes});

check('rows in TOAST alone', { skipped => 0, fallbacks => 1 }, q{
	INSERT INTO t VALUES (1, wide()); DELETE FROM t; VACUUM (PROCESS_TOAST false) t; REINDEX TABLE t;
	BEGIN; ALTER TABLE t SET TABLESPACE elsewhere; COMMIT;
	TRUNCATE t; TABLE sizes});

# SET TABLESPACE gives only the heap a new file, so its rollback leaves entries in the index.
for my $index ('btree (id)', 'gin (tags) WITH (fastupdate = off)', 'gist (spot)', 'spgist (spot)')
{
	check("stale entries in $index", { skipped => 0, fallbacks => 1 }, qq{
		CREATE TABLE x (id int, tags int[], spot point); CREATE INDEX ON x USING $index;
		BEGIN; ALTER TABLE x SET TABLESPACE elsewhere; INSERT INTO x VALUES (1, '{1}', '(1,1)'); ROLLBACK;
		TRUNCATE x; INSERT INTO x VALUES (7, '{7}', '(7,7)'); SET enable_seqscan = off;
		SELECT id FROM x WHERE id = 1 UNION ALL SELECT id FROM x WHERE tags && '{1}'
		UNION ALL SELECT id FROM x WHERE spot <@ box '(0,0),(2,2)'});
}

# The rows fit in one page, so that the heap is left with no map.
check('hints that an SP-GiST index inherited', { skipped => 0, fallbacks => 1, reason => qr/not known/ }, q{
	BEGIN; CREATE TABLE x (id int); CREATE INDEX ON x USING spgist (repeat(md5(id::text), 10));
	INSERT INTO x SELECT generate_series(1, 200); TRUNCATE x; COMMIT;
	TRUNCATE x; INSERT INTO x SELECT generate_series(1, 200)});

check('and those of a temporary table', { skipped => 0 }, q{
	CREATE TEMP TABLE x (id int) ON COMMIT DELETE ROWS; CREATE INDEX ON x USING spgist (point(id, id));
	INSERT INTO x SELECT generate_series(1, 2000); CREATE TEMP TABLE y ();
	INSERT INTO x SELECT generate_series(1, 2000)});

for my $flag ('indisvalid = false', 'indcheckxmin = true')
{
	check("an index with $flag", { skipped => 0, fallbacks => 1, reason => qr/not usable/ },
		"UPDATE pg_index SET $flag WHERE indrelid = 't'::regclass; TRUNCATE t");
}

check('an index that runs a function', { skipped => 0, fallbacks => 1, reason => qr/function/ }, q{
	CREATE FUNCTION noisy() RETURNS int IMMUTABLE LANGUAGE plpgsql
	AS $$ BEGIN RAISE NOTICE 'called'; RETURN 1; END $$;
	CREATE INDEX ON t ((id + noisy()));
	\c
	SET search_path = s, public; TRUNCATE t});

check("a table that an index's function uses in mid-statement", { skipped => 2, fallbacks => 2, errors => 1 }, q{
	CREATE TABLE first (id int); CREATE TABLE last (id int);
	CREATE FUNCTION meddle() RETURNS void LANGUAGE plpgsql
	AS $$ BEGIN EXECUTE current_setting('test.meddling'); END $$;
	CREATE FUNCTION one() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN PERFORM s.meddle(); RETURN 1; END $$;
	SET test.meddling = 'SELECT'; CREATE INDEX ON t ((id + one()));
	\c
	SET search_path = s, public;
	SET test.meddling = 'DROP TABLE s.last'; TRUNCATE first, t, last;
	SET test.meddling = 'INSERT INTO s.last VALUES (1); INSERT INTO s.first VALUES (1); ANALYZE s.first';
	TRUNCATE first, t, last; TABLE last});

check('a built-in function that the owner may not execute', { skipped => 0, fallbacks => 1, errors => 1 }, q{
	CREATE INDEX ON t (id) WHERE lower(body) = 'x'; ALTER TABLE t OWNER TO stranger;
	BEGIN; REVOKE EXECUTE ON FUNCTION lower(text) FROM PUBLIC; TRUNCATE t; ROLLBACK});

check('an index that casts to a domain', { skipped => 0, fallbacks => 1, reason => qr/function/ }, q{
	CREATE DOMAIN d AS int; CREATE INDEX ON t (id) WHERE id::d > 0;
	CREATE FUNCTION noisy() RETURNS int IMMUTABLE LANGUAGE plpgsql
	AS $$ BEGIN RAISE NOTICE 'called'; RETURN 1; END $$;
	ALTER DOMAIN d ADD CHECK (VALUE > noisy());
	\c
	SET search_path = s, public; TRUNCATE t});

# From 18 the rebuild looks even at this one, and finds that it should have no version.
my %mismatch = (fallbacks => 1, reason => qr/collation/, errors => $version >= 180000 ? 1 : 0);
check('a collation whose version has changed', { skipped => 1, %mismatch }, q{
	CREATE COLLATION k (locale = 'C'); CREATE INDEX ON t (body COLLATE k); TRUNCATE t;
	UPDATE pg_collation SET collversion = '0' WHERE collname = 'k';
	\c
	SET search_path = s, public; TRUNCATE t});

check('a cursor from before any write', { skipped => 1, errors => 1 }, q{
	CREATE TABLE other (id int);
	BEGIN; DECLARE reader CURSOR FOR TABLE t; TRUNCATE other; TRUNCATE t; ROLLBACK});

check('old horizons advance', { skipped => 2 }, q{
	TRUNCATE t; SELECT pg_current_xact_id()::xid AS before \gset
	SET vacuum_freeze_min_age = 0; TRUNCATE t;
	SELECT name, age(relfrozenxid) < age(:'before'::xid) FROM parts JOIN pg_class USING (oid)
	WHERE relkind IN ('r', 't') ORDER BY 1});

# What follows in the transaction

for my $kind ('', 'UNLOGGED', 'TEMP')
{
	check("COPY into a $kind table", { skipped => 0, late => 4 }, qq{
		DROP TABLE t; CREATE $kind TABLE t :shape;
		BEGIN; TRUNCATE t; :copy; ROLLBACK; TABLE sizes;
		BEGIN; TRUNCATE t; :copy FREEZE; TABLE sizes; ROLLBACK; TABLE sizes; :rows;
		BEGIN; TRUNCATE t; COPY t FROM PROGRAM 'echo 1,\$(seq -s. 9000)' (FORMAT csv, FREEZE); ROLLBACK;
		TABLE sizes;
		BEGIN; TRUNCATE t; INSERT INTO t SELECT i, wide() FROM generate_series(1, 3) i; ANALYZE t;
		:copy FREEZE; TABLE catalog; COMMIT; :rows; TABLE sizes;
		SELECT count(*) FROM t WHERE body = wide()});
}

check('rows that are rolled back leave nothing', { skipped => 0, late => 5 }, q{
	CREATE TABLE parted (LIKE t) PARTITION BY LIST (id); ALTER TABLE parted ATTACH PARTITION t DEFAULT;
	CREATE VIEW v AS TABLE t; PREPARE add AS INSERT INTO t VALUES (1);
	BEGIN; TRUNCATE t; INSERT INTO t VALUES (1, wide()); ROLLBACK; TABLE sizes;
	BEGIN; TRUNCATE t; INSERT INTO parted VALUES (1); ROLLBACK; TABLE sizes;
	BEGIN; TRUNCATE t; EXPLAIN (ANALYZE, BUFFERS off, SUMMARY off, TIMING off) INSERT INTO v VALUES (1);
	ROLLBACK; TABLE sizes;
	BEGIN; TRUNCATE t; EXECUTE add; ROLLBACK; TABLE sizes;
	BEGIN; TRUNCATE t; COPY (INSERT INTO t VALUES (1) RETURNING id) TO STDOUT; ROLLBACK; TABLE sizes});

check('what only reads, and what writes elsewhere', { skipped => 1 }, q{
	CREATE TABLE other (id int);
	BEGIN; TRUNCATE t; SAVEPOINT a; :rows; COPY t TO STDOUT; EXPLAIN (COSTS off) INSERT INTO t VALUES (1);
	DO $$ BEGIN PERFORM FROM t FOR UPDATE; EXCEPTION WHEN OTHERS THEN END $$;
	ALTER TABLE t DISABLE TRIGGER ALL; INSERT INTO other VALUES (1); CREATE INDEX ON other (id); COMMIT});

check('writes in subtransactions', { skipped => 0, late => 3 }, q{
	BEGIN; TRUNCATE t; SAVEPOINT a; INSERT INTO t VALUES (1); ROLLBACK TO a; :rows;
	SAVEPOINT b; INSERT INTO t VALUES (2); RELEASE b; SAVEPOINT c; INSERT INTO t VALUES (3); ROLLBACK TO c;
	COMMIT; :rows; TRUNCATE t;
	BEGIN; TRUNCATE t; SAVEPOINT a; INSERT INTO t VALUES (1); RELEASE a; ROLLBACK; TABLE sizes;
	DO $$ BEGIN TRUNCATE t; BEGIN INSERT INTO t VALUES (4); EXCEPTION WHEN OTHERS THEN END; END $$; :rows});

check('a partition that a running INSERT has yet to reach', { skipped => 1 }, q{
	CREATE TABLE parted (LIKE t) PARTITION BY LIST (id); ALTER TABLE parted ATTACH PARTITION t DEFAULT;
	CREATE FUNCTION clear() RETURNS int LANGUAGE sql AS 'TRUNCATE t; SELECT 1';
	BEGIN; INSERT INTO parted SELECT clear(); INSERT INTO parted VALUES (2); COMMIT; :rows});

check("a write by an index's function", { skipped => 1 }, q{
	CREATE TABLE other AS SELECT 1 AS id;
	CREATE FUNCTION add() RETURNS int LANGUAGE sql AS 'INSERT INTO s.t VALUES (DEFAULT); SELECT 1';
	CREATE FUNCTION one(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN s.add(); END';
	CREATE INDEX ON other (one(id)); TRUNCATE t;
	BEGIN; TRUNCATE t; REINDEX TABLE other; COMMIT; :rows});

check('queries on pg_class', { skipped => 5 }, q{
	PREPARE locking AS SELECT relname FROM pg_class WHERE relnamespace = 's'::regnamespace ORDER BY 1 FOR UPDATE;
	BEGIN; TRUNCATE t RESTART IDENTITY; EXECUTE locking; ROLLBACK;
	BEGIN; TRUNCATE t RESTART IDENTITY;
	DECLARE c CURSOR FOR SELECT relname FROM pg_class WHERE relnamespace = 's'::regnamespace ORDER BY 1 FOR UPDATE;
	INSERT INTO t DEFAULT VALUES; FETCH ALL c; COMMIT; TRUNCATE t;
	BEGIN; TRUNCATE t;
	WITH added AS (INSERT INTO t VALUES (1)) UPDATE pg_class SET reltuples = 7 WHERE oid = 't'::regclass;
	COMMIT; TABLE catalog; TRUNCATE t;
	BEGIN; TRUNCATE t; UPDATE pg_class SET reltuples = 9 WHERE oid = 't'::regclass; INSERT INTO t VALUES (1);
	COMMIT; TABLE catalog; TRUNCATE t;
	BEGIN; TRUNCATE t RESTART IDENTITY; UPDATE pg_class SET relacl = NULL WHERE oid = 't_id_seq'::regclass; COMMIT});

check('estimates that were restored', { skipped => 1 }, q{
	BEGIN; TRUNCATE t; SELECT pg_restore_relation_stats('schemaname', 's', 'relname', 't', 'reltuples', 9::real);
	:copy FREEZE; COMMIT}) if $version >= 180000;

check('a snapshot that is older than its query', { skipped => 1 }, q{
	CREATE TABLE x (i int);
	CREATE FUNCTION add() RETURNS int LANGUAGE sql AS 'INSERT INTO x VALUES (1) RETURNING 1';
	PREPARE p (int) AS SELECT (SELECT count(*) FROM x) FROM pg_class WHERE oid = 'x'::regclass FOR SHARE;
	BEGIN; TRUNCATE t; EXECUTE p (add()); COMMIT});

check('COPY from the trigger of a TRUNCATE in a trigger', { skipped => 2 }, q{
	CREATE TABLE other ();
	CREATE TRIGGER first AFTER TRUNCATE ON t EXECUTE FUNCTION run('TRUNCATE other');
	CREATE TRIGGER load AFTER TRUNCATE ON other
		EXECUTE FUNCTION run($$COPY t (id) FROM PROGRAM 'seq 3' FREEZE$$);
	TRUNCATE t; :rows});

# Sizes may differ here, but no row may.
check("another library's writes and subtransactions", { skipped => 0, late => 1 }, q{
	BEGIN; TRUNCATE t; SELECT write_unseen('INSERT INTO t VALUES (1, wide())');
	SELECT in_subtransaction($$COPY t (id) FROM PROGRAM 'seq 2 3'; TRUNCATE t$$, false); :rows;
	SELECT in_subtransaction($$INSERT INTO t VALUES (4)$$, true); :copy; COMMIT; :rows;
	TRUNCATE t;
	BEGIN; TRUNCATE t; SELECT in_subtransaction('TRUNCATE t', false); :copy; :rows; ROLLBACK});

check('COPY through a partitioned table', { skipped => 0, late => 1 }, q{
	CREATE TABLE parted (LIKE t) PARTITION BY LIST (id); ALTER TABLE parted ATTACH PARTITION t DEFAULT;
	BEGIN; TRUNCATE parted; COPY s.parted (id) FROM PROGRAM 'seq 3'; ROLLBACK; TABLE sizes});

check('COPY FREEZE and savepoints', { skipped => 3, late => 3, errors => 3 }, q{
	BEGIN; TRUNCATE t; SAVEPOINT a; :copy FREEZE; ROLLBACK;
	BEGIN; TRUNCATE t; SAVEPOINT a; :copy; ROLLBACK TO a; RELEASE a; :copy FREEZE; :rows; ROLLBACK;
	BEGIN; SAVEPOINT a; TRUNCATE t; RELEASE a; :copy FREEZE; TABLE sizes; ROLLBACK; TABLE sizes;
	BEGIN; SAVEPOINT a; TRUNCATE t; ROLLBACK TO a; :copy FREEZE; ROLLBACK;
	BEGIN; TRUNCATE t; COMMIT; BEGIN; :copy FREEZE; ROLLBACK});

# The cursor has the table open, so the row goes to its old files.
my $miss = 'DECLARE reader CURSOR FOR TABLE t; INSERT INTO t VALUES (1); FETCH ALL reader; CLOSE reader';
check('COPY FREEZE when it is too late for new files', { skipped => 3, errors => 1 }, qq{
	CREATE FUNCTION load() RETURNS int LANGUAGE plpgsql
	AS \$\$ BEGIN COPY t (id) FROM PROGRAM 'seq 100 102' FREEZE; RETURN 1; END \$\$;
	BEGIN; TRUNCATE t; DECLARE reader CURSOR FOR TABLE t; :copy FREEZE; ROLLBACK;
	BEGIN; TRUNCATE t; SELECT count(*), load() FROM t; COMMIT; :rows; TRUNCATE t;
	BEGIN; TRUNCATE t; $miss; :copy FREEZE; COMMIT; :rows});

for my $what ('t', 'ALL IN TABLESPACE pg_default OWNED BY stranger')
{
	my $move = "ALTER TABLE $what SET TABLESPACE elsewhere";
	my $refill = 'INSERT INTO t VALUES (7), (8), (2); SELECT id FROM t ORDER BY 1; TRUNCATE t';

	check("a move of $what that is rolled back", { skipped => 1, late => 1, fallbacks => 1, reason => qr/ALTER/ }, qq{
		ALTER TABLE t OWNER TO stranger;
		BEGIN; TRUNCATE t; $move; INSERT INTO t VALUES (2); ROLLBACK; TABLE sizes; $refill;
		BEGIN; TRUNCATE t; $miss; $move; INSERT INTO t VALUES (2); ROLLBACK; $refill;
		CREATE FUNCTION clear() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN TRUNCATE s.t; END';
		CREATE EVENT TRIGGER clear ON ddl_command_start EXECUTE FUNCTION clear();
		BEGIN; $move; INSERT INTO t VALUES (2); ROLLBACK; DROP EVENT TRIGGER clear; $refill});
}

# Unlike a move of one table, this one does not refuse a table that is open.
check('a move of all tables under a cursor', { skipped => 1 }, q{
	ALTER TABLE t OWNER TO stranger;
	BEGIN; TRUNCATE t; DECLARE reader CURSOR FOR TABLE t;
	ALTER TABLE ALL IN TABLESPACE pg_default OWNED BY stranger SET TABLESPACE elsewhere;
	INSERT INTO t VALUES (2); ROLLBACK;
	INSERT INTO t VALUES (7), (2); :rows});

check('a move of one table under a cursor', { skipped => 1, errors => 1 }, q{
	BEGIN; TRUNCATE t; SET LOCAL enable_seqscan = off; DECLARE reader CURSOR FOR SELECT FROM t WHERE id = 1;
	ALTER TABLE t SET TABLESPACE elsewhere; ROLLBACK});

check('a move before a TRUNCATE in a savepoint', { skipped => 0, fallbacks => 1, reason => qr/outer/ }, q{
	BEGIN; ALTER TABLE t SET TABLESPACE elsewhere; SAVEPOINT a; TRUNCATE t; INSERT INTO t VALUES (2); ROLLBACK;
	INSERT INTO t VALUES (7), (2); :rows});

check('rows of an outer level survive', { skipped => 0, late => 1 }, q{
	BEGIN; TRUNCATE t; INSERT INTO t VALUES (1, wide());
	SAVEPOINT a; :copy; TRUNCATE t; :rows; ROLLBACK TO a;
	SAVEPOINT b; TRUNCATE t; INSERT INTO t VALUES (2); TRUNCATE t; ROLLBACK TO b; COMMIT; :rows});

check('estimates that a rollback takes back', { skipped => 2, late => 4 }, q{
	TRUNCATE t;
	BEGIN; TRUNCATE t; INSERT INTO t VALUES (1); ANALYZE t; TABLE catalog; ROLLBACK; TABLE catalog;
	TRUNCATE t;
	BEGIN; TRUNCATE t; SAVEPOINT a; ANALYZE t; ROLLBACK; TABLE catalog;
	CREATE TABLE bare (id int);
	BEGIN; TRUNCATE bare; CREATE INDEX ON bare (id); ROLLBACK; TABLE catalog;
	BEGIN; TRUNCATE bare; INSERT INTO bare VALUES (1); ALTER TABLE bare ADD PRIMARY KEY (id); ROLLBACK});

check('a second TRUNCATE', { skipped => 1, late => 1 }, q{
	:flush;
	BEGIN; TRUNCATE t; TRUNCATE t; INSERT INTO t VALUES (1, wide()); ANALYZE t; TRUNCATE t;
	TABLE catalog; TABLE sizes; :copy FREEZE; COMMIT; :flush; TABLE activity; :rows;
	TRUNCATE t; BEGIN; TRUNCATE t; DROP TABLE t; CREATE TABLE t :shape; ANALYZE t; :copy; COMMIT});

# Sequences

check('untouched sequences', { skipped => 4, relations => 20 }, q{
	CREATE UNLOGGED TABLE u (id int GENERATED ALWAYS AS IDENTITY (START 5) PRIMARY KEY, body text);
	TRUNCATE t, u RESTART IDENTITY;
	BEGIN; TRUNCATE t RESTART IDENTITY; TRUNCATE u RESTART IDENTITY; COMMIT;
	SELECT nextval('t_id_seq'), nextval('u_id_seq')});

check('COPY FREEZE into a table of which only the sequence was kept', { skipped => 0, relations => 0 }, q{
	INSERT INTO t VALUES (50);
	BEGIN; TRUNCATE t RESTART IDENTITY; COPY t (body) FROM PROGRAM 'seq 3' FREEZE; ROLLBACK;
	SELECT nextval('t_id_seq')});

check("a sequence's lock outlives a savepoint", { relations => 5 }, q{
	BEGIN; SAVEPOINT a; TRUNCATE t RESTART IDENTITY; ROLLBACK TO a; TABLE locks; COMMIT});

check('a temporary sequence', { skipped => 2, relations => 5 }, q{
	CREATE TEMP TABLE private (id serial PRIMARY KEY);
	TRUNCATE private RESTART IDENTITY; SELECT nextval('private_id_seq');
	TRUNCATE private RESTART IDENTITY; SELECT nextval('private_id_seq')});

check('used sequences', { skipped => 3, relations => 12 }, q{
	SELECT nextval('t_id_seq'); TRUNCATE t RESTART IDENTITY; TABLE t_id_seq;
	SELECT setval('t_id_seq', 9, false); TRUNCATE t RESTART IDENTITY; TABLE t_id_seq;
	ALTER SEQUENCE t_id_seq CACHE 10; TRUNCATE t RESTART IDENTITY; TABLE t_id_seq});

my $restart = 'TRUNCATE t RESTART IDENTITY';
check("a rollback undoes the nextval() of a table's rows", { skipped => 0, late => 3, errors => 1 }, qq{
	CREATE TABLE u (id int GENERATED ALWAYS AS IDENTITY);
	BEGIN; $restart; $restart; INSERT INTO t DEFAULT VALUES; ROLLBACK; TABLE t_id_seq;
	$restart \\; INSERT INTO t DEFAULT VALUES \\; SELECT 1 / 0; TABLE t_id_seq;
	BEGIN; TRUNCATE u RESTART IDENTITY; INSERT INTO u DEFAULT VALUES; ROLLBACK; TABLE u_id_seq});

check('no value is handed out twice', { skipped => 0, late => 3 }, qq{
	BEGIN; $restart; SELECT nextval('t_id_seq'); INSERT INTO t DEFAULT VALUES RETURNING id; COMMIT; $restart;
	BEGIN; $restart; SAVEPOINT a; INSERT INTO t DEFAULT VALUES RETURNING id; ROLLBACK TO a;
	INSERT INTO t DEFAULT VALUES RETURNING id; COMMIT; $restart;

	-- The planner calls an operator's function with no hook.
	CREATE TABLE m AS SELECT 1 AS v FROM generate_series(1, 10); ANALYZE m;
	CREATE FUNCTION eq(a int, b int) RETURNS bool STABLE LANGUAGE plpgsql
	AS 'BEGIN RAISE NOTICE ''drew %'', nextval(''s.t_id_seq''); RETURN a = b; END';
	CREATE OPERATOR === (FUNCTION = eq, LEFTARG = int, RIGHTARG = int, RESTRICT = eqsel);
	BEGIN; $restart; SELECT FROM m WHERE v === 7 LIMIT 0; INSERT INTO t DEFAULT VALUES RETURNING id; COMMIT});

# A statement with many tables checks their keys and discards their plans in its own way.

my $many = join ', ', map { "m$_" } 1 .. 260;
sql($ours, join '', 'CREATE TABLE outsider (id int);',
	map { "CREATE TABLE m$_ (id int PRIMARY KEY, body text);" } 1 .. 260);
my $prepare = q{SET datestyle = 'ISO, MDY'; PREPARE day AS SELECT date '01/02/2000', count(*) FROM m9;
	EXECUTE day; SET datestyle = 'ISO, DMY'};
my $other = $ours->background_psql('postgres');

sql($ours, "ALTER TABLE m2 ADD FOREIGN KEY (id) REFERENCES m1; TRUNCATE $many");
$other->query_safe($prepare);
reset_stats($ours);
is(sql($ours, "$prepare; BEGIN; TRUNCATE $many; EXECUTE day; COMMIT"),
	"2000-01-02|0\n2000-02-01|0", 'the plans of many kept tables are discarded at once');
is($other->query_safe('EXECUTE day'), '2000-02-01|0', 'and in other sessions');
is(path_stats($ours, 'empty')->{relations}, 1040, 'though they kept their files');
$other->quit;

sql($ours, 'ALTER TABLE outsider ADD FOREIGN KEY (id) REFERENCES m260');
like(run_sql($ours, "TRUNCATE $many"), qr/referenced in a foreign key/, 'a key from outside is refused');
like(run_sql($ours, "TRUNCATE $many CASCADE"), qr/cascades to table "outsider"/, 'or followed');

# Programs that load with TRUNCATE and COPY

reset_stats($ours);
$ours->command_ok([qw(pgbench --initialize --init-steps=tg --quiet postgres)], 'pgbench -i runs');
is(path_stats($ours, 'empty')->{fallbacks}, 3, 'and three tables get their files late');
is( sql($ours, q{SELECT count(*), pg_relation_size('pgbench_accounts', 'vm') > 0 FROM pgbench_accounts}),
	'100000|t', 'and loads frozen rows');

my $dump = $ours->basedir . '/dump';
$ours->command_ok([ qw(pg_dump --format=custom --table=pgbench_tellers --file), $dump, 'postgres' ],
	'a table is dumped');
$ours->command_ok([ qw(pg_restore --jobs=2 --clean --dbname=postgres), $dump ], 'and restored in parallel');
is(path_stats($ours, 'empty')->{fallbacks}, 4, 'into files that are made late');
is(sql($ours, 'SELECT count(*) FROM pgbench_tellers'), 10, 'with its rows');

# What is allowed to differ, and the switch

my $files = q{SELECT string_agg(pg_relation_filenode(oid) || ' ' || pg_class.xmin, ' ' ORDER BY oid)
	FROM parts JOIN pg_class USING (oid)};
sql($ours, 'CREATE SCHEMA s; CREATE TABLE s.t (id serial PRIMARY KEY, a int UNIQUE, body text); TRUNCATE s.t');
my $before = sql($ours, $files);
sql($ours, q{BEGIN; TRUNCATE s.t RESTART IDENTITY; SAVEPOINT a; TABLE s.t; TABLE s.t_id_seq; COMMIT});
is(sql($ours, $files), $before, 'an empty table and its sequence keep their files and their rows in pg_class');

like(
	run_sql(
		$ours, 'ALTER TABLE s.t OWNER TO stranger', 'BEGIN', 'TRUNCATE s.t', 'SET enable_seqscan = off',
		'DECLARE reader CURSOR FOR SELECT FROM s.t WHERE id = 1',
		'ALTER TABLE ALL IN TABLESPACE pg_default OWNED BY stranger SET TABLESPACE elsewhere'),
	qr/being used by active queries/,
	'it is not moved away from an old index that is in use');

is( sql(
		$ours, q{
		BEGIN; TRUNCATE s.t; SAVEPOINT a; TRUNCATE s.t; COPY s.t (id) FROM PROGRAM 'seq 3' FREEZE;
		SELECT pg_relation_size('s.t', 'vm') > 0; ROLLBACK}),
	't', 'COPY FREEZE works in a later savepoint that truncates again');

my $wal = q{
	CREATE TABLE w (id int PRIMARY KEY, a int UNIQUE, b text UNIQUE);
	SELECT pg_current_wal_insert_lsn() AS start \gset
	BEGIN; TRUNCATE w; INSERT INTO w VALUES (1); COMMIT;
	SELECT pg_current_wal_insert_lsn() - :'start'};
cmp_ok(sql($ours, $wal), '<', sql($stock, $wal) + 8192, 'files that are made late cost no page of WAL');

sql($ours, "SET fastdrop.disabled_paths = 'empty'; TRUNCATE s.t");
isnt(sql($ours, $files), $before, 'a table gets new files with the path disabled');

sql($ours, "DROP TABLE $many, outsider");
is(amcheck_all($ours), '', 'the tables are sound');
stop_and_check_log($ours);

done_testing();
