# Rules that change a table: its files, indexes, keys, family, triggers and rights.

package FastDrop::Judge::Grammar::Alter;

use strict;
use warnings;

use FastDrop::Judge::Grammar::Create qw(bounds reference);
use FastDrop::Judge::Scope qw(chance maybe pick quote);

# contents(), in setup.sql, knows how to search each of these.
my @INDEXES = (
	'(id)', '(ref)', '(label)', '((id + 1))', 'USING hash ((id % 8))', 'USING brin ((id + 2))',
	'USING gin ((ARRAY[id % 8]))', 'USING gist (int4range(id, id + 1))', 'USING spgist (point(id, id))');

# Returns a rule's code from forms in which these words stand for something that fits:
#
#   NAME    a table         OTHER    another, temporary if that one is
#   INDEX_  an index of it  PARENT   its parent
#   COLUMNS of an index     SPACE_   the tablespace that it is not in
#   BOUNDS  a partition's
#
# A form may hold several statements, with semicolons between them.
sub _forms
{
	my (@forms) = @_;

	return sub {
		my ($scope) = @_;
		my $table = $scope->table or return;
		my $other = $scope->relative($table);
		my $form = pick(@forms);
		my %word = (
			NAME => $table->{name},
			OTHER => $other && $other->{name},
			PARENT => $table->{parent},
			INDEX_ => scalar pick(@{ $table->{indexes} }),
			SPACE_ => $table->{moved} ? 'pg_default' : 'elsewhere',
			BOUNDS => bounds(),
			COLUMNS => pick(@INDEXES));
		my $words = join '|', sort keys %word;

		return if grep { !$word{$_} } $form =~ /\b($words)\b/g;
		return split /; /, $form =~ s/\b($words)\b/$word{$1}/gr;
	};
}

sub _foreign_key
{
	my ($scope) = @_;
	my $target = $scope->table(sub { grep { /pkey/ } @{ $_->{keys} } }) or return;
	my $source = chance(0.85) && $scope->relative($target) || $target;

	return "ALTER TABLE $source->{name} ADD FOREIGN KEY (ref) " . reference($scope, $target->{name}) . ' '
	  . maybe(0.2, 'NOT VALID');
}

sub _alter_key
{
	my ($scope) = @_;
	my $table = $scope->table(sub { @{ $_->{keys} } }) or return;
	my $key = pick(@{ $table->{keys} });
	my @changes = ('DEFERRABLE INITIALLY DEFERRED', $scope->since(18) ? ('ENFORCED', 'NOT ENFORCED') : ());

	return "ALTER TABLE $table->{name} " . pick("DROP CONSTRAINT $key CASCADE",
		$key =~ /fkey/ ? ("VALIDATE CONSTRAINT $key", map { "ALTER CONSTRAINT $key $_" } @changes) : ());
}

sub _trigger
{
	my ($scope) = @_;
	my $table = $scope->table or return;
	my $action = 'EXECUTE FUNCTION react(' . maybe(0.6, quote(($scope->nested)[0])) . ')';

	# A trigger for each row fires for few, to keep the output short.
	return "CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON $table->{name} INITIALLY DEFERRED "
	  . "FOR EACH ROW WHEN (new.id % 100 < 2) $action"
	  if chance(0.2);
	return 'CREATE OR REPLACE TRIGGER ' . pick(qw(one two)) . ' ' . pick(qw(BEFORE AFTER)) . ' '
	  . pick(qw(TRUNCATE TRUNCATE TRUNCATE INSERT DELETE)) . " ON $table->{name} $action";
}

sub _refresh
{
	my ($scope) = @_;
	my $view = $scope->table(sub { $_->{kind} eq 'm' }) or return;

	return 'REFRESH MATERIALIZED VIEW ' . pick('%s', 'CONCURRENTLY %s', '%s WITH NO DATA') =~ s/%s/$view->{name}/r;
}

sub _rename
{
	my ($scope) = @_;
	my $table = $scope->table or return;
	my ($name) = $scope->free_names or return;

	return "ALTER TABLE $table->{name} RENAME TO $name";
}

sub rules
{
	return (
		'move' => [ 3, 'anywhere', _forms(('ALTER TABLE NAME SET TABLESPACE SPACE_') x 3, 'ALTER INDEX INDEX_ SET TABLESPACE SPACE_') ],
		'rewrite' => [
			3, 'anywhere',
			_forms(
				'ALTER TABLE NAME ALTER ref TYPE int USING ref + 0',
				'ALTER TABLE NAME ADD extra int DEFAULT sign(random() + 1); ALTER TABLE NAME DROP extra',
				'ALTER TABLE NAME SET LOGGED',
				'ALTER TABLE NAME SET UNLOGGED',
				'CLUSTER NAME USING INDEX_') ],
		'alter without a rewrite' => [
			2, 'anywhere',
			_forms(
				'ALTER TABLE NAME ALTER label TYPE varchar(10)',
				'ALTER TABLE NAME ALTER id TYPE int',
				'ALTER TABLE NAME ALTER id TYPE int, ADD extra missing',
				'ALTER TABLE NAME ADD IF NOT EXISTS body text',
				'ALTER TABLE NAME DROP IF EXISTS body',
				'ALTER TABLE NAME SET ACCESS METHOD heap',
				'ALTER TABLE NAME SET (toast.vacuum_truncate = off)',
				'ALTER TABLE NAME REPLICA IDENTITY FULL') ],
		'rename' => [ 1, 'anywhere', \&_rename ],
		'index' => [
			3, 'anywhere',
			_forms(('CREATE INDEX ON NAME COLUMNS') x 4, 'CREATE UNIQUE INDEX ON NAME (label)', 'DROP INDEX INDEX_') ],
		'reindex' => [
			2, 'anywhere', _forms('REINDEX TABLE NAME', 'REINDEX INDEX INDEX_', 'REINDEX (TABLESPACE SPACE_) TABLE NAME') ],
		'concurrently' => [
			3, 'outside',
			_forms(
				'CREATE INDEX CONCURRENTLY ON NAME COLUMNS',
				'CREATE UNIQUE INDEX CONCURRENTLY ON NAME ((id % 2))',
				'DROP INDEX CONCURRENTLY INDEX_',
				'REINDEX TABLE CONCURRENTLY NAME',
				'REINDEX INDEX CONCURRENTLY INDEX_',
				'ALTER TABLE PARENT DETACH PARTITION NAME CONCURRENTLY') ],
		'analyze' => [ 2, 'anywhere', _forms('ANALYZE NAME', 'ANALYZE NAME, OTHER') ],
		'foreign key' => [ 3, 'anywhere', \&_foreign_key ],
		'alter a key' => [ 1, 'anywhere', \&_alter_key ],
		'family' => [
			2, 'anywhere',
			_forms(
				'ALTER TABLE OTHER ATTACH PARTITION NAME BOUNDS',
				'ALTER TABLE PARENT DETACH PARTITION NAME',
				'ALTER TABLE NAME INHERIT OTHER',
				'ALTER TABLE NAME NO INHERIT PARENT') ],
		'trigger' => [ 2, 'top', \&_trigger ],
		'switch triggers' => [
			1, 'anywhere',
			_forms(
				'ALTER TABLE NAME DISABLE TRIGGER USER', 'ALTER TABLE NAME ENABLE TRIGGER ALL',
				'DROP TRIGGER IF EXISTS one ON NAME', 'SET CONSTRAINTS ALL IMMEDIATE') ],
		'event trigger' => [
			0.5, 'outside',
			_forms(map { "DROP EVENT TRIGGER IF EXISTS watch; CREATE EVENT TRIGGER watch ON $_ EXECUTE FUNCTION announce()" }
				  qw(ddl_command_end sql_drop table_rewrite)) ],
		'rights' => [
			2, 'outside',
			_forms('GRANT ALL ON NAME TO tenant', 'GRANT TRUNCATE ON NAME TO PUBLIC', 'REVOKE TRUNCATE ON NAME FROM tenant') ],
		'owner' => [
			1, 'anywhere',
			_forms(
				'ALTER TABLE NAME OWNER TO tenant', 'ALTER TABLE NAME OWNER TO stranger',
				'ALTER TABLE NAME ENABLE ROW LEVEL SECURITY') ],
		'refresh' => [ 2, 'anywhere', \&_refresh ]);
}

1;
