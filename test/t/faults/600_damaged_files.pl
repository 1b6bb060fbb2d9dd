# A file that is missing or unreadable does to each path what it does to a stock server.

use strict;
use warnings;

use FastDrop;
use FastDrop::Twins qw(new_twins run_script);
use Test::More;

# With fsync on, a request left behind for a lost file would be a PANIC.
my ($stock, $ours) = new_twins('max_files_per_process = 64', 'fsync = on');

# An open descriptor would hide the damage.  Reading every catalog pushes them all out.
my $close_files = q{
	DO $$ DECLARE c regclass; BEGIN
		FOR c IN SELECT oid FROM pg_class WHERE relkind = 'r' AND oid < 16384 LOOP
			EXECUTE format('SELECT FROM %s LIMIT 1', c);
		END LOOP;
	END $$;};

# The relation, the suffix of its file and what happens to it.
my %damages = (
	'no damage' => [ 't', '', 'test -f' ],
	'missing heap' => [ 't', '', 'rm' ],
	'unreadable heap' => [ 't', '', 'chmod 0' ],
	'missing index' => [ 't_pkey', '', 'rm' ],
	'missing map' => [ 't', '_fsm', 'rm' ],
	'unreadable map' => [ 't', '_fsm', 'chmod 0' ]);

# Each script has dirty pages when the damage is done.
my $table = 'CREATE TABLE t :columns; CALL fill(20); CHECKPOINT; DELETE FROM t WHERE n > 5;';
my $count = 'SELECT count(*) FROM t;';
my @cases = (
	[ 'DROP', 'drop', "$table DAMAGE DROP TABLE t;" ],
	[ 'ROLLBACK', 'drop', "BEGIN; $table DAMAGE ROLLBACK;" ],
	[ 'deferred DROP', 'deferred', ":defer; $table DAMAGE DROP TABLE t; :drain;" ],
	[ 'TRUNCATE in place', 'truncate', "BEGIN; $table DAMAGE TRUNCATE t; $count ROLLBACK;" ],
	[ 'temporary DROP', 'temp', 'CREATE TEMP TABLE t :columns; CALL fill(20); DAMAGE DROP TABLE t;' ],
	[
		'ON COMMIT DELETE ROWS', 'temp',
		"CREATE TEMP TABLE t :columns ON COMMIT DELETE ROWS;
		 BEGIN; CALL fill(20); DAMAGE COMMIT; $count DROP TABLE t;"
	],
	[
		'trim', 'trim',
		"$table VACUUM (TRUNCATE false) t; DAMAGE :trim; $count
		 \\! chmod -f 600 \"\$FILE\"
		 SELECT pg_relation_size('t') / 8192; DROP TABLE t;"
	]);

my $fatal_to_stock;
for my $case (@cases)
{
	my ($name, $path, $template) = @$case;

	for my $damage (sort keys %damages)
	{
		# A known gap: there is no looking up a temporary page whose fork has no file.
		next if $path eq 'temp' && $damage eq 'missing map';

		my ($relation, $suffix, $command) = @{ $damages{$damage} };
		my $script = $template =~ s{DAMAGE}{
			SELECT pg_relation_filepath('$relation') || '$suffix' AS file \\gset
			\\setenv FILE :file
			$close_files
			\\! $command "\$FILE" && echo done
		}r;
		my $outcome = run_script($ours, $script);
		my $stats = path_stats($ours, $path);

		cmp_ok($stats->{relations}, '>', 0, "$name: path $path ran") if $damage eq 'no damage';
		like($outcome, qr/\Adone\n(?!.*(?:PANIC|left behind))/s, "$name, $damage: no PANIC");
		if ($damage eq 'unreadable heap' && $name =~ /^(?:deferred )?DROP/)
		{
			is( $outcome,
				"done\nstale buffers: 0\norphan files: 0\n"
				  . 'WARNING:  could not truncate file "base/N/N": Permission denied',
				"$name, $damage: only a warning");
			$fatal_to_stock = $script;
			next;
		}

		# The server's VACUUM can fail on the cached pages of the lost map.
		if ($damage eq 'missing map' && $path eq 'trim')
		{
			is($outcome, "done\n5\n5\nstale buffers: 0\norphan files: 0", "$name, $damage: it works");
			next;
		}
		is($outcome, run_script($stock, $script), "$name, $damage: as on a stock server");
		is($stats->{last_fallback_reason}, "a relation's main file is missing",
			"$name, $damage: left to the server")
		  if $name =~ /DROP|ROLLBACK/ && $damage =~ /missing (?:heap|index)/;
	}
}

# It opens the file after the commit.  This comes last, as it may not recover.
like(run_script($stock, $fatal_to_stock), qr/^PANIC:  cannot abort transaction/m,
	'DROP, unreadable heap: a stock server crashes');
$stock->stop('immediate', fail_ok => 1);

done_testing();
