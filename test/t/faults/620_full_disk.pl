# A full disk does to each path what it does to a stock server.
#
# The disk is a tablespace.  The WAL is elsewhere: when that fills, the server
# stops whatever we do.

use strict;
use warnings;

use FastDrop::SmallDisk qw(small_disk);

use FastDrop;
use FastDrop::Twins qw(new_twins run_script complaints path_ran);
use Test::More;

my ($stock, $ours) = new_twins();
my $disk = small_disk();

for my $node ($stock, $ours)
{
	my $location = "$disk/" . $node->name;

	mkdir $location or die "could not create $location: $!\n";
	sql(
		$node, qq{
		CREATE TABLESPACE small LOCATION '$location';
		ALTER DATABASE postgres SET default_tablespace = small;
		ALTER DATABASE postgres SET temp_tablespaces = small});
}
local $ENV{FILLER} = "$disk/filler";

my $fill_disk = qq{\n\\! cat /dev/zero >"\$FILLER" 2>/dev/null\n};
my $table = 'CREATE TABLE t :columns; CALL fill(60);';
my $overflow = 'INSERT INTO t SELECT generate_series(1001, 2000);';
my $count = 'SELECT count(*) FROM t;';

# This fits only if the space of the first table came back.
my $reload = "CREATE TABLE t :columns; CALL fill(40); $count DROP TABLE t;";

# The name, the path, the number of rows at the end, and the script.
my @cases = (
	[ 'DROP', 'drop', 40, "$table $fill_disk $overflow DROP TABLE t; $reload" ],
	[ 'ROLLBACK', 'drop', 40, "BEGIN; $table $fill_disk $overflow ROLLBACK; $reload" ],
	[
		'ROLLBACK TO', 'drop', 40,
		"BEGIN; SAVEPOINT s; $table $fill_disk $overflow ROLLBACK TO s; $reload COMMIT;"
	],
	[
		'DROP, which a full disk keeps from being deferred', 'drop', 40,
		":defer; $table $fill_disk $overflow DROP TABLE t; :drain; $reload :drain;"
	],
	[
		'TRUNCATE in place', 'truncate', 40,
		"BEGIN; $table $fill_disk SAVEPOINT s; $overflow ROLLBACK TO s; RELEASE s;
		 TRUNCATE t; CALL fill(40); COMMIT; $count DROP TABLE t;"
	],
	[
		'temporary DROP', 'temp', 40,
		"CREATE TEMP TABLE t :columns; CALL fill(60); $fill_disk $overflow DROP TABLE t; $reload"
	],
	[
		'ON COMMIT DELETE ROWS', 'temp', 40,
		"CREATE TEMP TABLE t :columns ON COMMIT DELETE ROWS;
		 BEGIN; CALL fill(60); $fill_disk SAVEPOINT s; $overflow ROLLBACK TO s; COMMIT;
		 BEGIN; CALL fill(40); $count COMMIT; DROP TABLE t;"
	],
	[
		'VACUUM', 'trim', 5,
		"$table VACUUM t; $fill_disk $overflow DELETE FROM t WHERE n > 5; VACUUM t;
		 CREATE TABLE u AS SELECT generate_series(1, 5000); $count DROP TABLE t, u;"
	]);

sub run_and_free_disk
{
	my ($node, $script) = @_;
	my $outcome = run_script($node, $script);

	unlink $ENV{FILLER} or die "the disk was not filled: $!\n";
	return $outcome;
}

for my $case (@cases)
{
	my ($name, $path, $rows, $script) = @$case;
	my $outcome = run_and_free_disk($ours, $script);

	like($outcome, qr/\A$rows\n.*^ERROR: [^\n]*No space left on device\z/ms,
		"$name: the disk was full, and has room again");
	is($outcome, run_and_free_disk($stock, $script), "$name: as on a stock server");
	ok(path_ran($ours, $path), "$name: path $path ran");
}

# Recover from a crash on a full disk and, if that fails, with room.
sub recovery_outcome
{
	my ($node, $sql) = @_;

	sql($node, $sql);
	$node->stop('immediate');
	system 'cat /dev/zero >"$FILLER" 2>/dev/null';

	my $offset = -s $node->logfile;
	my $started = $node->start(fail_ok => 1);

	unlink $ENV{FILLER} or die "the disk was not filled: $!\n";
	$node->start if !$started;
	return join "\n", "started: $started", 'orphan files: ' . orphan_files($node),
	  grep { !/the database system is/ } complaints($node, $offset);
}

my $create = 'CREATE TABLE t AS SELECT generate_series(1, 5000);';
for my $case (
	[ 'a drop', 1, "$create CHECKPOINT; DROP TABLE t" ],
	[ 'a load and a drop', 0, "CHECKPOINT; $create DROP TABLE t" ])
{
	my ($name, $starts, $sql) = @$case;
	my $outcome = recovery_outcome($ours, $sql);

	like($outcome, qr/\Astarted: $starts\norphan files: 0/, "replay of $name");
	is($outcome, recovery_outcome($stock, $sql), "replay of $name: as on a stock server");
	ok(path_ran($ours, 'replay'), "replay of $name: the path ran");
}

done_testing();
