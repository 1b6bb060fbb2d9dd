# Every recipe works as it is printed.

use strict;
use warnings;

use FindBin;
use lib $FindBin::RealBin;

use FastDrop;
use FastDrop::Program;
use Manual qw(read_as blocks untaken_blocks on_path shell cron);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('recipes', conf => 'autovacuum = off'));
my $home = read_as($node);
my $no_jq = on_path('jq') ? undef : 'jq is not installed';

sub app
{
	my ($text) = @_;

	return sql($node, $text, 'app');
}

sub tables
{
	my ($schema) = @_;

	return app(qq{
		SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
		WHERE relnamespace = to_regnamespace('$schema') AND relkind IN ('r', 'p', 'v')});
}

sub recipe
{
	my ($heading, $count) = @_;

	return blocks('recipes', $heading, $count);
}

sql($node, 'CREATE DATABASE app');
app('CREATE EXTENSION pg_fastdrop;' . join '',
	map { "CREATE SCHEMA $_;" } qw(metrics sales scratch tenant_42 archive shop chunks work staging));

{
	my ($crontab, $joined) = recipe('Old partitions', 2);

	app('CREATE TABLE metrics.events (at date) PARTITION BY RANGE (at);' . join '', map {
		"CREATE TABLE metrics.events_$_ PARTITION OF metrics.events FOR VALUES FROM ('$_-01-01') TO ('@{[ $_ + 1 ]}-01-01');"
	} 2009 .. 2020);
	like(cron($crontab =~ s/^PATH=.*\n//r), qr/exit 127/, 'the job needs its PATH');
	is(cron($crontab), '', 'retention sends no mail');
	is(tables('metrics'), 'events events_2016 events_2017 events_2018 events_2019 events_2020',
		'the first night takes the oldest seven');
	is(cron($crontab), '', 'nor on the second night');
	is(tables('metrics'), 'events events_2018 events_2019 events_2020', 'which leaves the newest three');
	is(scalar(() = slurp_file("$home/pg_fastdrop.jsonl") =~ /"dropped"/g), 9, 'the log has each');

	app(q{
		SET search_path = sales;
		CREATE TABLE orders (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE order_lines (id int REFERENCES orders) PARTITION BY RANGE (id);
		CREATE TABLE o1 PARTITION OF orders FOR VALUES FROM (0) TO (5000000);
		CREATE TABLE o2 PARTITION OF orders FOR VALUES FROM (5000000) TO (MAXVALUE);
		CREATE TABLE l1 PARTITION OF order_lines FOR VALUES FROM (0) TO (5000000);
		CREATE TABLE l2 PARTITION OF order_lines FOR VALUES FROM (5000000) TO (MAXVALUE);
		INSERT INTO orders VALUES (1); INSERT INTO order_lines VALUES (1)});
	shell($joined);
	is(tables('sales'), 'l2 o2 order_lines orders', 'both tables lose their old partitions');
	like(run_sql($node, { database => 'app' }, 'INSERT INTO sales.order_lines VALUES (6000000)'),
		qr/violates foreign key/, 'and the key stays');
}

{
	my ($crontab, $undo) = recipe('Trash tonight, purge after a week', 2);
	my $trashed = sub { join ' ', sort keys %{ outcomes(program(qw(trash --json --dbname app))) } };

	app(join '', map { "CREATE TABLE scratch.$_ AS SELECT 1 AS a;" } qw(watermarks totals junk));
	is(cron($crontab), '', 'trash and purge send no mail');
	is(tables('scratch'), 'watermarks', 'the excluded table stays');
	like(shell($undo), qr/scratch[.]junk/, 'the trash is listed');
	is(app('TABLE scratch.totals'), 1, 'a table comes back with its row');
	is($trashed->(), 'scratch.junk', 'the other is not purged on the first night');

	# Move the record back a week, and give it the checksum that cli/trash/README.md describes.
	app(q{
		SELECT format('COMMENT ON SCHEMA %I IS %L', nspname, format('pg_fastdrop trash, format 1, checksum %s: %s',
			left(encode(sha256(convert_to(aged, 'UTF8')), 'hex'), 16), aged))
		FROM pg_namespace, CAST(substring(obj_description(oid, 'pg_namespace') FROM '{.*}')::jsonb
			|| jsonb_build_object('time', now() - interval '8 days') AS text) AS aged
		WHERE nspname ~ '^fastdrop_trash_' \gexec});
	is(cron($crontab), '', 'a week later there is no mail');
	is($trashed->(), 'scratch.totals', 'and only that night\'s table is in the trash');
	is(cron($crontab), '', 'nor is there on a night with nothing to do');
}

{
	app('CREATE TABLE twice AS VALUES (1), (1); CREATE INDEX sound ON twice (column1)');
	run_sql($node, { database => 'app' }, 'CREATE UNIQUE INDEX CONCURRENTLY broken ON twice (column1)');
	like(shell(recipe('Invalid indexes', 1)), qr/broken/, 'the invalid index is previewed');
	is(app(q{SELECT indexname FROM pg_indexes WHERE tablename = 'twice'}), 'sound', 'and alone goes');
}

{
	my ($mend) = recipe('Getting back the rows of a pending detach', 1);
	my $reader = $node->background_psql('app');

	app(q{INSERT INTO metrics.events VALUES ('2020-06-01')});
	$reader->query_safe('BEGIN; SELECT FROM metrics.events');
	my $run = start_program(qw(drop --yes --dbname app --table metrics.events_2020 --always-detach --retry-time 1h));
	wait_for_lock('virtualxid');
	$run->{harness}->signal('INT');
	finish_program($run);
	release($reader);

	is(app('SELECT count(*) FROM metrics.events'), 0, 'a pending detach hides the row');
	my $statements = $mend =~ s/;\s*COMMENT.*//sr =~ s/\s+/ /gr;
	like(program(qw(status --dbname app))->{err}, qr/\Q$statements/, 'status prints the statements');
	app($mend);
	is(app(q{SELECT count(*), obj_description('metrics.events_2020'::regclass) FROM metrics.events}),
		'1|', 'the row is back, and the mark is gone');
}

{
	my ($remove) = recipe('Removing a tenant', 1);

	app(q{
		CREATE ROLE tenant_42;
		CREATE TABLE tenant_42.h (k int) PARTITION BY LIST (k);
		CREATE TABLE archive.h0 PARTITION OF tenant_42.h FOR VALUES IN (0);
		CREATE TABLE archive.shared (k int) PARTITION BY LIST (k);
		CREATE TABLE tenant_42.share PARTITION OF archive.shared FOR VALUES IN (42);
		CREATE VIEW archive.report AS TABLE tenant_42.h;
		ALTER TABLE tenant_42.h OWNER TO tenant_42;
		GRANT SELECT ON archive.shared TO tenant_42;
		SET ROLE tenant_42; SELECT lo_create(0)});
	like(shell("set +e; $remove", 1), qr/archive[.]report/, 'a view elsewhere is named');
	is(tables('tenant_42'), 'h share', 'and nothing is dropped, whatever the shell does after an error');
	app('DROP VIEW archive.report');
	shell($remove);
	is(tables('archive'), 'shared', 'a partition in another schema goes along');
	is(app(q{SELECT to_regnamespace('tenant_42'), to_regrole('tenant_42'), count(*) FROM pg_largeobject_metadata}),
		'||0', 'the schema, the role and its large object are gone');
}

{
	app('CREATE TABLE shop.items (id int PRIMARY KEY); INSERT INTO shop.items VALUES (1)');
	shell('pg_dump --format custom --schema shop --file shop.dump app');
	app(q{
		INSERT INTO shop.items VALUES (2);
		CREATE TABLE shop.newer (id int REFERENCES shop.items);
		CREATE VIEW archive.newer AS TABLE shop.items});
	like(shell('pg_restore --dbname app --clean --exit-on-error shop.dump', 1),
		qr/other objects depend/, 'pg_restore alone fails');
	like(shell(recipe('pg_restore --clean over newer objects', 1)),
		qr/archive[.]newer/, 'the preview names what goes elsewhere');
	is(tables('shop') . ' ' . app('TABLE shop.items'), 'items 1', 'the schema is as it was dumped');
}

# TimescaleDB's stand-in: chunks are heirs of their table, and a function lists the old ones.
{
	app(q{
		CREATE TABLE metrics.readings (at timestamptz);
		CREATE TABLE chunks.age_100 () INHERITS (metrics.readings);
		CREATE TABLE chunks.age_10 () INHERITS (metrics.readings);
		CREATE FUNCTION show_chunks(relation regclass, older_than interval) RETURNS SETOF regclass
		LANGUAGE sql STABLE AS $$
			SELECT inhrelid FROM pg_inherits WHERE inhparent = relation
			AND substring(inhrelid::regclass::text FROM '\d+')::int * interval '1 day' > older_than $$});
	shell(recipe('More TimescaleDB chunks than there are locks', 1));
	is(tables('chunks'), 'age_10', 'only the old chunk goes');
}

# pg_cron's stand-in returns the job, which psql then sends by itself.
{
	my ($schedule, $strict) = recipe('From pg_cron', 2);
	my $today = app(q{SELECT to_char(current_date, 'YYYYMMDD')});

	app(qq{
		CREATE SCHEMA cron;
		CREATE FUNCTION cron.schedule(name text, schedule text, command text) RETURNS text RETURN command;
		CREATE TABLE work.job_20200131_17 (); CREATE TABLE work.job_${today}_1 ();
		CREATE TABLE work.a (); CREATE TABLE work.b (); CREATE VIEW work.v AS TABLE work.b});
	app(app($schedule));
	is(tables('work'), "a b job_${today}_1 v", 'the job drops the old table');
	like(run_sql($node, { database => 'app' }, $strict), qr/ERROR: +tables remain.*work[.]b/, 'a call can fail');
	is(tables('work'), "b job_${today}_1 v", 'and keeps what it has done');
}

SKIP:
{
	my ($review) = recipe('Review a list, then drop it', 1);

	skip $no_jq, 2 if $no_jq;
	app('CREATE TABLE staging."Odd; name" (); CREATE TABLE staging.wanted ()');
	local $ENV{EDITOR} = 'sed -i /wanted/d';
	shell($review);
	is(tables('staging'), 'wanted', 'the table that was struck from the list stays');
}

{
	app(q{
		CREATE TABLE metrics.samples AS SELECT i, repeat('x', 1000) FROM generate_series(1, 10000) i;
		DELETE FROM metrics.samples WHERE i > 7});
	my $orphan = $node->data_dir . '/' . app(q{SELECT pg_relation_filepath('twice')}) =~ s/\d+$/999999/r;

	append_to_file($orphan, "\0" x 8192);
	utime time - 2 * 86_400, time - 2 * 86_400, $orphan;
	like(shell(recipe('The disk is still full', 1)),
		qr/VACUUM \(TRUNCATE, INDEX_CLEANUP ON\) metrics[.]samples/, 'space prints that VACUUM');
	is(app(q{SELECT pg_relation_size('metrics.samples')}), 8192, 'which gives the tail back');
	ok(!-s $orphan, 'and the orphan is gone');
}

SKIP:
{
	my ($find, $settings) = recipe('Recovering to just before a drop', 2);

	skip $no_jq, 4 if $no_jq;
	$node->backup('base');
	app('CREATE TABLE sales.invoices AS SELECT 7 AS total');
	drop_tables(qw(--dbname app --table sales.invoices --log), "$home/pg_fastdrop.jsonl");
	my ($xid) = shell($find) =~ /^(\d+)\n\z/ or BAIL_OUT('the log has no transaction ID');

	# The primary keeps its WAL, so that folder serves as the archive.
	my $copy = PostgreSQL::Test::Cluster->new('copy');
	$copy->init_from_backup($node, 'base');
	$copy->append_conf('postgresql.conf', "restore_command = 'cp \"" . $node->data_dir . "/pg_wal/%f\" %p'");
	$copy->append_conf('postgresql.conf', $settings =~ s/\d+/$xid/r);
	$copy->set_recovery_mode;
	$copy->start;
	await_sql($copy, 'NOT pg_is_in_recovery()');
	read_as($copy);
	like(shell('pg_dump --table sales.invoices app'), qr/^7$/m, 'the table is there, with its row');
	like(slurp_file($copy->logfile), qr/stopping before commit of transaction $xid\b/, 'just before its drop');
	$copy->stop('immediate');
}

is_deeply(untaken_blocks('recipes'), [], 'no recipe is left out');
stop_and_check_log($node, qr/1 table was not dropped/);

done_testing();
