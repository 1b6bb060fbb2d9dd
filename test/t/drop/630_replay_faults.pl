# Replay of a drop meets a cancel, a missing file and an unreadable one, on a
# standby with the extension and on a stock one.

use strict;
use warnings;

use FastDrop;
use FastDrop::Scripts qw(wait_until_alone);
use FastDrop::Twins qw(complaints path_ran);
use Test::More;

my $primary = new_node(
	'primary',
	conf => q{
		autovacuum = off
		shared_buffers = 256MB
		max_standby_streaming_delay = 0
	});
sql($primary, 'CREATE EXTENSION pg_buffercache');
my $stock = new_standby($primary, 'stock', stock => 1);
my $ours = new_standby($primary, 'ours');

# Returns the table's file.  Its pages are dirty on the standbys.
sub create_table
{
	my $file = sql(
		$primary, q{
		CREATE TABLE t AS SELECT generate_series(1, 5000) n;
		VACUUM t;
		SELECT pg_relation_filepath('t')});

	$primary->wait_for_catchup($_, 'replay', $primary->lsn('flush')) for $stock, $ours;
	reset_stats($ours);
	return $file;
}

# Drop the table, and have the standbys write out whatever is dirty.  Returns their outcomes.
sub drop_table
{
	my @standbys = @_;
	my @offsets = map { -s $_->logfile } @standbys;

	sql($primary, 'DROP TABLE t; CHECKPOINT');
	$primary->wait_for_catchup($_, 'replay', $primary->lsn('flush')) for @standbys;
	return map {
		join "\n", 'stale buffers: ' . stale_buffers($_), 'orphan files: ' . orphan_files($_),
		  complaints($_, shift @offsets)
	} @standbys;
}

# A conflict ends the query, the session or both, as the timing falls.
my $cancelled = qr/\nERROR:  canceling statement due to conflict with recovery/;
my $terminated = qr/\nFATAL:  terminating connection due to conflict with recovery/;

sub check_drop
{
	my ($name, $complaint) = @_;
	my ($outcome, $expected) =
	  map { s/$cancelled$terminated?|$terminated/\nconflict/r } drop_table($ours, $stock);

	is($outcome, "stale buffers: 0\norphan files: 0$complaint", "$name: the table is gone");
	is($outcome, $expected, "$name: as on a stock standby");
	ok(path_ran($ours, 'replay'), "$name: the path ran");
	return;
}

# Replay cancels a query that is in its way, and cannot be cancelled itself.
create_table();
my @readers;
for my $standby ($stock, $ours)
{
	push @readers, start_sql($standby, 'BEGIN', 'SELECT count(*) FROM t', 'SELECT pg_sleep(600)');
	await_sql($standby, q{count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
	kill 'INT', sql($standby,
		q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'})
	  or die "could not signal the startup process: $!\n";
}
check_drop('cancel', "\nconflict");
like(finish_sql($_), qr/due to conflict with recovery/, 'cancel: the reader is told why') for @readers;
wait_until_alone($_) for $stock, $ours;

for my $suffix ('', '_vm')
{
	my $file = create_table() . $suffix;

	unlink $_->data_dir . "/$file" or die "could not remove $file: $!\n" for $stock, $ours;
	check_drop("missing file t$suffix", '');
}

# After a restart nothing has the file open.  To learn its size the stock server
# must open it, and that ends recovery.  We need not, and only warn.
my $file = create_table();
sql($primary, 'CHECKPOINT');
for my $standby ($stock, $ours)
{
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	$standby->restart;
	chmod 0, $standby->data_dir . "/$file" or die "could not protect $file: $!\n";
}
my $offset = -s $stock->logfile;
is( (drop_table($ours))[0],
	"stale buffers: 0\norphan files: 0\n"
	  . 'WARNING:  could not truncate file "base/N/N": Permission denied',
	'unreadable file: a warning');
ok(path_ran($ours, 'replay'), 'unreadable file: the path ran');
ok($stock->wait_for_log(qr/FATAL: .* could not open file "\Q$file\E": Permission denied/, $offset),
	'unreadable file: a stock standby stops');
$stock->stop('immediate', fail_ok => 1);

done_testing();
