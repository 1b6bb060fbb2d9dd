# The SQL of the torture run, and a model of what it must leave.
#
# An operation changes the model and returns the statements that do the same to
# the database.  The model is { TABLE => { BATCH => ROWS } }.  No batch number
# is used twice, so a row that comes back from the dead matches nothing.
#
# With a pool of 128MB, a small table is discarded by lookups and a large one by
# a pass.  Each row fills a page, which makes many pages for little WAL.

package FastDrop::Torture::Workload;

use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use Exporter qw(import);
use List::Util qw(max);

our @EXPORT_OK = qw(pick pause_sql schema_sql contents_sql amcheck_sql describe_model table_names
  random_operation operation_with_new_files tail_for_autovacuum every_operation after_crash);

my $LARGE_ROWS = 1100;
my $last_batch = 0;

# The server's own thresholds are out of reach, so autovacuum takes only these tables.
my $OPTIONS = 'fillfactor = 10, autovacuum_vacuum_threshold = 1, autovacuum_vacuum_scale_factor = 0';

# Table "b" has a TOAST table, "c" has no index, and "u" is unlogged.
my %definitions = (
	a => 'TABLE %s (batch int, n int, body char(450), PRIMARY KEY (batch, n))',
	b => 'TABLE %s (batch int, n int, body text, PRIMARY KEY (batch, n))',
	c => 'TABLE %s (batch int, n int, body char(450))',
	u => 'UNLOGGED TABLE %s (batch int, n int, body char(450))');

sub pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

sub pause_sql
{
	my ($longest) = @_;
	return sprintf 'SELECT pg_sleep(%.3f)', rand $longest;
}

sub table_names
{
	my @names = sort keys %definitions;
	return @names;
}

sub schema_sql
{
	return q{
		CREATE TABLE ledger (client text PRIMARY KEY, operation int);
		CREATE FUNCTION body(batch int, n int) RETURNS text LANGUAGE sql IMMUTABLE
			RETURN repeat(md5(batch || ' ' || n), 14);
		CREATE PROCEDURE expect_rows(t regclass, expected bigint) LANGUAGE plpgsql AS $$
		DECLARE
			actual bigint;
		BEGIN
			EXECUTE format('SELECT count(*) FROM %s', t) INTO actual;
			ASSERT actual = expected, format('%s has %s rows, not %s', t, actual, expected);
		END $$};
}

# Prints what describe_model() does, if the clients' tables match their models.
sub contents_sql
{
	return q{
		SELECT format('SELECT %L', c.oid::regclass),
			   CASE WHEN relpersistence = 'p' OR NOT pg_is_in_recovery() THEN format($$
				   SELECT %1$L, batch, count(*), count(DISTINCT n), max(n),
						  bool_and(left(body, 448) = body(batch, n))
				   FROM %1$s GROUP BY batch$$, c.oid::regclass) END
		FROM pg_class c
		WHERE relkind = 'r' AND relnamespace::regnamespace::text LIKE 'client%' \gexec};
}

# Prints what amcheck finds wrong with the clients' tables, their TOAST and their keys.
sub amcheck_sql
{
	my $theirs = q{
		SELECT oid FROM pg_class
		WHERE relowner::regrole::text LIKE 'client%'
		  AND (relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery())};

	return qq{
		SELECT r.oid::regclass, v.* FROM ($theirs AND relkind IN ('r', 't') OFFSET 0) r, verify_heapam(r.oid) v;
		SELECT count(bt_index_check(oid, true)) FROM ($theirs AND relkind = 'i' OFFSET 0) i \\gset};
}

sub describe_model
{
	my ($schema, $model) = @_;
	my @lines;

	for my $table (keys %$model)
	{
		push @lines, "$schema.$table";
		while (my ($batch, $rows) = each %{ $model->{$table} })
		{
			push @lines, "$schema.$table|$batch|$rows|$rows|$rows|t";
		}
	}
	return @lines;
}

sub after_crash
{
	my ($model) = @_;

	$model->{u} = {} if $model->{u};
	return;
}

sub _create
{
	my ($model, $table) = @_;

	return if $model->{$table};
	$model->{$table} = {};
	return sprintf("CREATE $definitions{$table} WITH ($OPTIONS)", $table),
	  $table eq 'b' ? 'ALTER TABLE b ALTER body SET STORAGE external' : ();
}

sub _fill
{
	my ($model, $table, $rows) = @_;
	my @create = _create($model, $table);
	my $batch = ++$last_batch;
	my $padding = $table eq 'b' ? " || repeat('x', (n % 20 = 1)::int * 3000)" : '';

	$model->{$table}{$batch} = $rows;
	return @create, "INSERT INTO $table SELECT $batch, n, body($batch, n)$padding "
	  . "FROM generate_series(1, $rows) n";
}

sub _drop
{
	my ($model, @tables) = @_;
	my @present = grep { delete $model->{$_} } @tables;

	return @present ? 'DROP TABLE ' . join(', ', @present) : ();
}

sub _truncate
{
	my ($model, $table) = @_;
	my @create = _create($model, $table);

	$model->{$table} = {};
	return @create, "TRUNCATE $table";
}

# COPY FREEZE needs files that are new, which an empty table's TRUNCATE puts off making.
sub _copy
{
	my ($model, $table) = @_;
	my $batch = ++$last_batch;

	$model->{$table}{$batch} = 5;
	return join "\n", "COPY $table FROM STDIN (FREEZE);",
	  (map { "$batch\t$_\t" . md5_hex("$batch $_") x 14 } 1 .. 5), '\\.',
	  "CALL expect_rows('$table', 5)";
}

# Empty the tail by deleting most of the latest batch.
sub _delete_tail
{
	my ($model, $table) = @_;
	my $batch = max(keys %{ $model->{$table} // {} }) // return;
	my $kept = $model->{$table}{$batch} = int($model->{$table}{$batch} / 10);

	delete $model->{$table}{$batch} if $kept == 0;
	return "DELETE FROM $table WHERE batch = $batch AND n > $kept";
}

sub _temporary
{
	my ($rows) = @_;
	my $fill = "INSERT INTO scratch SELECT n, body(0, n) FROM generate_series(1, $rows) n";

	return 'CREATE TEMP TABLE scratch (n int PRIMARY KEY, body char(450)) '
	  . 'WITH (fillfactor = 10) ON COMMIT DELETE ROWS',
	  'BEGIN', $fill, "CALL expect_rows('scratch', $rows)", 'COMMIT',
	  "CALL expect_rows('scratch', 0)", $fill, 'DROP TABLE scratch';
}

# Each takes the model, a table, a number of rows and whether the server is stock.
# It returns the statements of a transaction, and any that are to follow it.
my %operations = (
	refill => sub { return [ _fill(@_) ] },
	drop => sub { return [ _drop(@_[ 0, 1 ]) ] },
	drop_all => sub { return [ _drop($_[0], table_names()) ] },
	replace => sub { return [ _drop(@_[ 0, 1 ]), _fill(@_) ] },
	truncate => sub { return [ _truncate(@_), _fill(@_) ] },
	truncate_in_place => sub {
		return [ _truncate(@_), _fill(@_), _truncate(@_), _fill(@_[ 0, 1 ], 7) ];
	},
	empty => sub {
		my ($model, $table) = @_;
		my @create = _create($model, $table);
		my @tables = grep { $model->{$_} && ($_ ne 'u' || $_ eq $table) } table_names();

		$model->{$_} = {} for @tables;
		return [ @create, 'TRUNCATE ' . join ', ', @tables ];
	},
	copy => sub { return [ _truncate(@_), _copy(@_) ] },
	leave_tail => sub {
		return [ _drop(@_[ 0, 1 ]), _fill(@_), _delete_tail(@_) ], ['SELECT FROM pg_stat_force_next_flush()'];
	},
	savepoint => sub {
		my ($model, $table) = @_;
		my $undone = $model->{$table} ? { $table => {} } : {};

		return [
			'SAVEPOINT s', _truncate($undone, $table), _fill($undone, @_[ 1, 2 ]),
			'ROLLBACK TO s', _fill($model, $table, 3)
		];
	},
	vacuum => sub { return [ _fill(@_), _delete_tail(@_) ], ["VACUUM $_[1]"] },
	trim => sub {
		my (undef, $table, $rows, $stock) = @_;

		# Only a cut in one piece is large enough for a pass.
		return [ _fill(@_), _delete_tail(@_) ], $stock ? ["VACUUM $table"] : [
			"VACUUM (TRUNCATE false) $table",
			'SET fastdrop.trim_lock_time = ' . ($rows == $LARGE_ROWS ? 0 : 1),
			"CALL fastdrop.trim('$table')"
		];
	},
	temporary => sub { return [], [ _temporary($_[2]) ] });

# These give a table that has rows new files, and are played only by name.
my %rewrites = (
	rewrite => sub { return [ _fill(@_), "ALTER TABLE $_[1] ALTER n TYPE int USING n + 0" ] },
	reindex => sub { return [ _fill(@_), "REINDEX TABLE $_[1]" ] },
	vacuum_full => sub { return [ _fill(@_) ], ["VACUUM FULL $_[1]"] },
	move => sub { return [ _fill(@_), "ALTER TABLE $_[1] SET TABLESPACE " . pick(qw(pg_default cramped)) ] });

# An operation is { statements, afterwards, commits, model }, the last as it leaves it.
sub _operation
{
	my ($before, $name, $commits, @arguments) = @_;
	my $model = { map { $_ => { %{ $before->{$_} } } } keys %$before };
	my ($statements, $afterwards) = ($operations{$name} // $rewrites{$name})->($model, @arguments);

	return {
		statements => $statements,
		afterwards => $commits && $afterwards || [],
		commits => $commits,
		model => $commits ? $model : $before
	};
}

# One of the named operations, or of all.
#
# The creation of an unlogged file is never rolled back.  If a crash loses that
# abort record, even a stock server fails its first recovery with "File exists".
sub random_operation
{
	my ($model, $stock, @names) = @_;
	my $name = pick(@names ? @names : sort keys %operations);
	my $commits = rand() > 0.15;
	my $aborts = !$commits || $name eq 'savepoint';
	my $table = pick(grep { !$aborts || $_ ne 'u' } table_names());

	return _operation($model, $name, $commits, $table,
		rand() < 0.08 ? $LARGE_ROWS : 1 + int(rand 60), $stock);
}

# One that makes files.  The given share of these is prepared before it ends.
sub operation_with_new_files
{
	my ($model, $stock, $prepared_share) = @_;
	my $operation = random_operation($model, $stock, qw(replace truncate empty savepoint drop_all), sort keys %rewrites);

	$operation->{prepared} = rand() < $prepared_share;
	return $operation;
}

# It pauses afterwards, so that a series of these always has a tail waiting.
sub tail_for_autovacuum
{
	my ($model, $stock) = @_;
	my $operation = _operation($model, 'leave_tail', 1, pick(table_names()), 20 + int(rand 200), $stock);

	push @{ $operation->{afterwards} }, 'SELECT FROM pg_sleep(0.3)';
	return $operation;
}

# A sequence that, run alone, takes every path by lookups and by a pass, and
# leaves work for autovacuum.
sub every_operation
{
	my ($model, $stock) = @_;
	my @sequence;

	for my $rows (20, $LARGE_ROWS)
	{
		for my $name (qw(trim truncate_in_place temporary empty empty copy refill drop))
		{
			push @sequence, _operation($model, $name, 1, 'a', $rows, $stock);
			$model = $sequence[-1]{model};
		}
	}
	return @sequence, tail_for_autovacuum($model, $stock);
}

1;
