# Rows written to the tail while it is being trimmed survive: on the primary, on
# standbys with and without the extension, and after a crash.

use strict;
use warnings;

use FastDrop;
use FastDrop::Trim qw(trim_node make_tail wait_for_waiter start_paused advance resume locked_at @MOMENTS);
use Test::More;

my $primary = trim_node('primary', conf => 'wal_retrieve_retry_interval = 20ms');
my @standbys = (new_standby($primary, 'fast'), new_standby($primary, 'stock', stock => 1));

# Each table's rows as they should be, by a sequential scan.
my %expected;

sub rows_query
{
	my ($table) = @_;

	return "SELECT '$table', string_agg(id || rtrim(pad), ',' ORDER BY id, pad) FROM $table;";
}

sub expect_rows
{
	my ($table, @rows) = @_;

	$expected{$table} = "$table|" . join ',', @rows;
	is(sql($primary, rows_query($table)), $expected{$table}, "$table: no row is lost");
	return;
}

sub catch_up
{
	$primary->wait_for_catchup($_, 'replay', $primary->lsn('flush')) for @standbys;
	return;
}

sub start_trim
{
	my ($table, $moment) = @_;

	return start_paused(
		$primary, $moment,
		'SET fastdrop.trim_lock_time = 1',
		"CALL fastdrop.trim('$table')");
}

# Trim the first 128 pages, and pause before the second step.
sub start_second_step
{
	my ($table) = @_;
	my $trim = start_trim($table, 'trim-locked');

	advance($trim, 'trim-after-step');
	return $trim;
}

my $stopped = qr/stopped trimming "\w+" because rows were written to the tail meanwhile/;
my %writes = (
	insert => [ 'INSERT INTO %s VALUES (4), (5)', 1 .. 5 ],
	update => [ q{UPDATE %s SET pad = 'u' WHERE id > 1}, 1, '2u', '3u' ],
	copy => [ q{COPY %s (id) FROM PROGRAM 'echo 4; echo 5'}, 1 .. 5 ]);

# Every kind of write at every moment.  Under the lock it has to wait its turn.
for my $moment (@MOMENTS)
{
	for my $kind (sort keys %writes)
	{
		my ($write, @rows) = @{ $writes{$kind} };
		my $table = "${kind}_$moment" =~ tr/-/_/r;

		make_tail($primary, $table, 3, 140);
		my $trim = $moment eq 'trim-after-step' ? start_second_step($table) : start_trim($table, $moment);
		my $writer = start_sql($primary, sprintf $write, $table);

		locked_at($moment) ? wait_for_waiter($primary, $table) : finish_sql($writer);
		advance($trim, 'trim-after-step') if locked_at($moment);
		is(finish_sql($writer), '', "$table: the write succeeds");
		like(
			resume($trim),
			$moment eq 'trim-after-chunk' ? qr/from 143 to \d\d? pages/ : $stopped,
			"$table: the trim sees it");
		expect_rows($table, @rows);
	}
}
is(path_stats($primary, 'trim')->{relations}, 3 * @MOMENTS, 'each of those tables was shortened');

# With a stale map, a write leaves the page's bit set.
sql($primary, 'CREATE EXTENSION pg_visibility');
for my $kind (sort keys %writes)
{
	my ($write, @rows) = @{ $writes{$kind} };
	my $table = "stale_$kind";

	make_tail($primary, $table, 3, 20);
	sql($primary, "SELECT unmark_page('$table', generate_series(3, 22))");
	my $trim = start_trim($table, 'trim-after-scan');
	is( sql(
			$primary,
			sprintf($write, $table)
			  . "; SELECT count(*) FROM pg_visibility_map('$table') WHERE blkno >= 3 AND all_visible"),
		20,
		"$table: the map does not show the write");
	like(resume($trim), $stopped, "$table: the trim sees it");
	expect_rows($table, @rows);
}

# Pages that were never initialized.  VACUUM enters them in the free space map.
make_tail($primary, 'zeroes', 3, 0);
sql($primary, q{SELECT add_zero_pages('zeroes', 20); VACUUM (TRUNCATE false) zeroes});
my $trim = start_trim('zeroes', 'trim-after-scan');
sql($primary, 'INSERT INTO zeroes VALUES (4)');
like(resume($trim), qr/from 23 to 4 pages.*$stopped/s, 'a row in a new page stops the trim');
expect_rows('zeroes', 1 .. 4);

# Growth after the scan, and into the place of pages that the first step cut off.
make_tail($primary, 'grown', 3, 10);
$trim = start_trim('grown', 'trim-after-scan');
sql($primary, 'INSERT INTO grown SELECT generate_series(4, 20)');
like(resume($trim), $stopped, 'growth after the scan stops the trim');
expect_rows('grown', 1 .. 20);

make_tail($primary, 'regrown', 3, 140);
$trim = start_second_step('regrown');
sql($primary, 'INSERT INTO regrown SELECT generate_series(4, 30)');
like(resume($trim), $stopped, 'growth between steps stops the trim');
expect_rows('regrown', 1 .. 30);

make_tail($primary, 'padded', 3, 140);
$trim = start_second_step('padded');
sql($primary, q{SELECT add_zero_pages('padded', 200)});
like(resume($trim), qr/from 143 to 3 pages/, 'empty pages added between steps go too');
expect_rows('padded', 1 .. 3);

# A standby keeps the lock between steps, until trim_standby_lock_time is up.
my $state = q{
	SELECT count(*) FROM pg_locks WHERE relation = 'stepped'::regclass AND mode = 'AccessExclusiveLock'};
sql($primary, 'CREATE EXTENSION pg_walinspect');

# The table's exclusive locks on each node: in a step, between steps, and before the commit.
sub locks_through_trim
{
	my ($statement, $time) = @_;
	my @seen;

	make_tail($primary, 'stepped', 3, 140);
	my $start = $primary->lsn('flush');
	my $job = start_paused($primary, 'truncate-before-cut',
		"SET fastdrop.trim_lock_time = 1; SET fastdrop.trim_standby_lock_time = $time", $statement);
	for my $moments ([], ['trim-after-step'], [ 'trim-locked', 'trim-after-step' ])
	{
		advance($job, @$moments);
		catch_up();
		push @seen, join '', map { sql($_, $state) } $primary, @standbys;
	}
	push @seen, resume($job) =~ /(ERROR|WARNING)/, sql($primary, q{SELECT pages('stepped')});

	# The background writer's record of running locks keeps a standby locked until the commit.
	return locks_through_trim($statement, $time) if sql($primary, qq{
		SELECT count(*) FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())
		WHERE record_type = 'LOCK' AND xid = '0'});
	return "@seen";
}

for my $statement (q{CALL fastdrop.trim('stepped')}, 'VACUUM stepped')
{
	is(locks_through_trim($statement, q{'1h'}), '111 011 000 3', "$statement: standbys take the lock once");
	is(locks_through_trim($statement, 0), '111 000 000 3', "$statement: or again when their time is up");
}
expect_rows('stepped', 1 .. 3);

like(
	run_sql($standbys[0], q{CALL fastdrop.trim('stepped')}),
	qr/ERROR:  cannot execute fastdrop.trim\(\) during recovery/,
	'a standby refuses to trim');
like(
	run_sql($standbys[0], 'VACUUM stepped'),
	qr/ERROR:  cannot execute VACUUM during recovery/,
	'and to vacuum');

# A crash in mid-trim.  The checkpoint puts the dead rows on disk, where they
# would come back if the cut were lost after their cleaned pages were discarded.
my %pages_after_crash = (
	'truncate-before-wal' => 143,
	'truncate-before-discard' => 15,
	'truncate-before-cut' => 15,
	'trim-after-step' => 15);
for my $moment (sort keys %pages_after_crash)
{
	my $table = "crash_$moment" =~ tr/-/_/r;

	sql($primary, "CALL make('$table', 3, 140); CHECKPOINT; VACUUM (TRUNCATE false) $table");
	$trim = start_trim($table, 'trim-after-scan');
	sql($primary, "INSERT INTO $table VALUES (4)");
	advance($trim, 'trim-locked', $moment);
	$primary->stop('immediate');
	resume($trim);
	$primary->start;

	is(sql($primary, "SELECT pages('$table')"), $pages_after_crash{$moment}, "$table: size after recovery");
	sql($primary, "INSERT INTO $table SELECT generate_series(5, 20); CALL fastdrop.trim('$table')");
	expect_rows($table, 1 .. 20);
}

my @tables = sort keys %expected;
my $sizes = join '', map { "SELECT pages('$_');" } grep { !/grown|^crash|^copy/ } @tables;
catch_up();
for my $node ($primary, @standbys)
{
	is( sql($node, join '', map { rows_query($_) } @tables),
		join("\n", @expected{@tables}),
		$node->name . ' has every row');
	is(amcheck_all($node), '', $node->name . ' passes amcheck');
}
is(sql($_, $sizes), sql($primary, $sizes), $_->name . ' has the same sizes') for @standbys;
check_log($_) for $primary, @standbys;

done_testing();
