# Each lock mode, and each CONCURRENTLY command, queues behind a VACUUM, an
# autovacuum and a fastdrop.trim(), and must fare as on the stock server, where
# a VACUUM stands in for the trim.

use strict;
use warnings;

use FastDrop;
use FastDrop::Trim qw(trim_node autovacuum_conf offer_to_autovacuum);
use Test::More;

my %commands = (
	(
		map { (lc($_) =~ tr/ /_/r => "BEGIN; LOCK TABLE %s IN $_ MODE; COMMIT") } 'ACCESS SHARE', 'ROW SHARE',
		'ROW EXCLUSIVE', 'SHARE UPDATE EXCLUSIVE', 'SHARE', 'SHARE ROW EXCLUSIVE', 'EXCLUSIVE', 'ACCESS EXCLUSIVE'
	),
	create_index => 'CREATE INDEX CONCURRENTLY ON %s (id)',
	reindex_table => 'REINDEX TABLE CONCURRENTLY %s',
	reindex_index => 'REINDEX INDEX CONCURRENTLY %s_pkey',
	drop_index => 'DROP INDEX CONCURRENTLY %s_extra',
	detach => 'ALTER TABLE %1$s_parent DETACH PARTITION %1$s CONCURRENTLY',
	refresh => 'REFRESH MATERIALIZED VIEW CONCURRENTLY %s');
my @kinds = sort keys %commands;

sub create_table
{
	my ($table, $kind) = @_;

	return qq{
		CREATE MATERIALIZED VIEW $table WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 3) AS id;
		CREATE UNIQUE INDEX ${table}_extra ON $table (id);
		SELECT add_zero_pages('$table', 20);} if $kind eq 'refresh';
	return "CALL make('$table', 3, 20); CREATE INDEX ${table}_extra ON $table (id);" . (
		$kind eq 'detach'
		? qq{CREATE TABLE ${table}_parent (LIKE model) PARTITION BY RANGE (id);
			 ALTER TABLE ${table}_parent ATTACH PARTITION $table FOR VALUES FROM (MINVALUE) TO (MAXVALUE);}
		: '');
}

# Do the command's locks let it pass a VACUUM?
sub passes
{
	my ($kind) = @_;

	return $kind =~ /^(?:access_share|row_share|row_exclusive)$/;
}

sub state_of
{
	my ($node, $table, $with_size) = @_;

	return sql($node, qq{
		SELECT array_agg(id ORDER BY id), CASE WHEN $with_size THEN pages('$table') END,
			(SELECT array_agg(indisvalid) FROM pg_index WHERE indrelid = '$table'::regclass),
			(SELECT relispartition FROM pg_class WHERE oid = '$table'::regclass)
		FROM $table});
}

my $conf = autovacuum_conf() . q{
	max_connections = 80
	max_prepared_transactions = 20
	deadlock_timeout = 50ms
	log_statement = none
};
my $fast = trim_node('fast', conf => $conf);
my $stock = trim_node('stock', stock => 1, conf => $conf);

# A gate stops each while it holds its lock: a VACUUM at an index, a trim at a
# probe.  All run side by side, because before version 17 most then spend five
# seconds asking for the exclusive lock.
my @rounds = map { { node => $_->[0], name => $_->[1] } } [ $stock, 'stock' ], [ $fast, 'vacuum' ], [ $fast, 'trim' ];
for my $round (@rounds)
{
	my ($node, $name) = @{$round}{qw(node name)};
	my %table = map { $_ => "${name}_$_" } @kinds;

	sql($node, join '', map { create_table($table{$_}, $_) . "VACUUM (TRUNCATE false) $table{$_};" } @kinds);
	$round->{gate} = $node->background_psql('postgres');
	$round->{gate}->query_safe('BEGIN; SELECT pg_advisory_xact_lock(' . ($name eq 'trim' ? 1 : 2) . ');'
		  . join '', map { "ALTER INDEX ${_}_extra SET TABLESPACE pg_default;" } $name eq 'trim' ? () : values %table);
	$round->{holders}{$_} = start_sql(
		$node,
		$name eq 'trim'
		? q{SET fastdrop_test.moment = 'trim-after-scan'; SET fastdrop_test.action = 'lock'; SET client_min_messages = warning}
		: (),
		$name eq 'trim' ? "CALL fastdrop.trim('$table{$_}')" : "VACUUM $table{$_}") for @kinds;
	my $waiting = qq{count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ '\\m${name}_'};
	await_sql($node, @kinds . " = $waiting");

	$round->{commands}{$_} = start_sql($node, sprintf $commands{$_}, $table{$_}) for @kinds;
	$round->{output}{$_} = finish_sql(delete $round->{commands}{$_}) for grep { passes($_) } @kinds;
	await_sql($node, @kinds + keys(%{ $round->{commands} }) . " = $waiting");
}
$_->{gate}->quit for @rounds;
for my $round (@rounds)
{
	$round->{output}{$_} = finish_sql($round->{commands}{$_}) for keys %{ $round->{commands} };
	$round->{output}{$_} .= finish_sql($round->{holders}{$_}) . state_of($round->{node}, "$round->{name}_$_", 'true')
	  for @kinds;
}
for my $kind (@kinds)
{
	like($rounds[0]{output}{$kind}, qr/^[{]1,2,3[}][|]\d+[|][{][t,]+[}][|]f$/, "$kind succeeds on the stock server");
	is($_->{output}{$kind}, $rounds[0]{output}{$kind}, "$kind behind $_->{name}") for @rounds[ 1, 2 ];
}
cmp_ok(sql($fast, 'SELECT trimmed()'), '>=', 6, 'the truncations were ours');

# A prepared reader keeps autovacuum asking for the exclusive lock, until a waiter cancels it.
my @behind_our_trim;

sub behind_autovacuum
{
	my ($node) = @_;
	my $ours = $node == $fast ? 'pid IN (SELECT p.pid FROM fastdrop.progress p)' : 'false';
	my %todo = map { $_ => 1 } @kinds;
	my %output;

	while (%todo)
	{
		my $list = join ',', map { "'auto_$_'::regclass" } keys %todo;
		my $ready = qq{
			FROM unnest(ARRAY[$list]) t LEFT JOIN (pg_locks JOIN pg_stat_activity USING (pid))
				ON relation = t AND backend_type = 'autovacuum worker'
			WHERE wait_event = 'VacuumTruncate' OR pid IS NULL AND pg_stat_get_autovacuum_count(t) > 0};
		my ($kind, $pid, $in_trim) =
		  sql($node, "SELECT t, coalesce(pid, 0), $ours $ready LIMIT 1") =~ /^auto_(\w+)[|](\d+)[|](t?)/;

		if (!$kind)
		{
			await_sql($node, "EXISTS (SELECT $ready)");
			next;
		}
		push @behind_our_trim, $kind if $in_trim && !passes($kind);
		my $job = start_sql($node, sprintf $commands{$kind}, "auto_$kind");
		$output{$kind} = finish_sql($job) if passes($kind);
		await_sql($node, "NOT EXISTS (SELECT FROM pg_locks WHERE relation = 'auto_$kind'::regclass AND pid = $pid)")
		  if !passes($kind);
		sql($node, "COMMIT PREPARED '$kind'");
		$output{$kind} //= finish_sql($job);
		delete $todo{$kind};
	}
	return { map { $_ => $output{$_} . state_of($node, "auto_$_", 'false') } @kinds };
}

my %outcomes;
for my $node ($stock, $fast)
{
	sql($node, join '', map { create_table("auto_$_", $_) } @kinds);
	sql($node, join '', map { "BEGIN; SELECT FROM auto_$_ LIMIT 0; PREPARE TRANSACTION '$_';" } @kinds);
	offer_to_autovacuum($node, map { "auto_$_" } @kinds);
	$outcomes{ $node->name } = behind_autovacuum($node);
}
is($outcomes{fast}{$_}, $outcomes{stock}{$_}, "$_ behind autovacuum") for @kinds;
ok(scalar @behind_our_trim, "what they waited for was our trim: @behind_our_trim");
is(path_stats($fast, 'autovacuum')->{fallbacks}, 0, 'which left nothing to the server');

is(amcheck_all($fast), '', 'amcheck finds nothing');
check_log($fast);

done_testing();
