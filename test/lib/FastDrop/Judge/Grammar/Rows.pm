# Rules that write rows and read them back.

package FastDrop::Judge::Grammar::Rows;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop::Judge::Scope qw(chance maybe pick);

our @EXPORT_OK = qw(copy_into);

sub _insert
{
	my ($scope) = @_;
	my $table = $scope->table or return;
	my ($first, $last) = $scope->ids;
	my $other = $scope->relative($table);
	my %values = (id => 'i', label => 'i');

	$values{ref} = "(SELECT min(id) FROM $other->{name})" if $other && chance(0.2);
	$values{body} = "CASE WHEN i % 50 = $first % 50 THEN wide(i) END" if $table->{has_body} && chance(0.4);

	# This fails at the last row, when the others have been written.
	$values{label} = "i / ($last - i)" if chance(0.05);

	my @columns = sort keys %values;

	return "INSERT INTO $table->{name} (" . join(', ', @columns) . ') SELECT ' . join(', ', @values{@columns})
	  . " FROM generate_series($first, $last) i " . maybe(0.1, 'ON CONFLICT DO NOTHING');
}

# copy_into(SCOPE, TABLE, CHANCE_OF_FREEZE)
sub copy_into
{
	my ($scope, $table, $freeze) = @_;
	my ($first, $last) = $scope->ids;
	my $options = '(FORMAT csv' . maybe($freeze, ', FREEZE') . ')';

	# Even compressed, this many zeros go to the TOAST table.
	return "COPY $table->{name} (id, body) FROM PROGRAM 'printf $first,%0200000d 0' $options"
	  if $table->{has_body} && chance(0.2);
	return "COPY $table->{name} (id) FROM PROGRAM 'seq $first $last' $options";
}

# Returns a rule's code from forms in which NAME stands for a table, and RECENT for one of the last IDs.
sub _on_table
{
	my (@forms) = @_;

	return sub {
		my ($scope) = @_;
		my $table = $scope->table or return;
		my $recent = $scope->{round}{next_id} - pick(3, 200);

		return pick(@forms) =~ s/NAME/$table->{name}/gr =~ s/RECENT/$recent/gr;
	};
}

sub _check
{
	my ($scope) = @_;
	my $table = $scope->table(sub { 1 }) or return;

	return map { "SELECT $_('$table->{name}')" } @{ pick(['contents'], ['sizes'], [qw(sizes contents)], [qw(contents sizes)]) };
}

sub rules
{
	return (
		'insert!' => [ 12, 'anywhere', \&_insert ],
		'copy' => [ 3, 'anywhere', sub { copy_into($_[0], $_[0]->table // (return), 0.1) } ],
		'delete' => [
			4, 'anywhere',
			_on_table('DELETE FROM NAME', 'DELETE FROM ONLY NAME WHERE id % 3 = 0', 'DELETE FROM NAME WHERE id > RECENT') ],
		'update' => [
			2, 'anywhere',
			_on_table(
				q{UPDATE NAME SET label = 'changed' WHERE id % 7 = 1},
				'UPDATE NAME SET id = id + 100000 WHERE id % 5 = 1',
				'MERGE INTO NAME USING (VALUES (RECENT)) v (i) ON id = i '
				  . 'WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (i)') ],
		'sequence' => [
			1, 'top',
			_on_table(
				q{SELECT nextval(pg_get_serial_sequence('NAME', 'n'))},
				q{SELECT currval(pg_get_serial_sequence('NAME', 'n'))},
				q{SELECT setval(pg_get_serial_sequence('NAME', 'n'), 7, false)}) ],
		'cursor' => [
			1, 'inside',
			sub {
				my $table = $_[0]->table or return;
				('DECLARE held CURSOR ' . maybe(0.3, 'WITH HOLD') . " FOR TABLE $table->{name}",
					'MOVE held', $_[0]->nested, 'CLOSE ALL');
			} ],
		'check!' => [ 9, 'top', \&_check ],
		'amcheck' => [ 1, 'top', _on_table(q{SELECT damage('NAME')}) ],
		'locks' => [ 2, 'inside', sub { 'SELECT locks()' } ],
		'lock' => [
			1, 'inside',
			_on_table(
				'SELECT count(*) FROM (SELECT FROM NAME FOR UPDATE) locked', 'LOCK NAME NOWAIT',
				map { "LOCK NAME IN $_ MODE" } 'ACCESS SHARE', 'ROW EXCLUSIVE', 'SHARE UPDATE EXCLUSIVE', 'SHARE',
				'ACCESS EXCLUSIVE') ]);
}

1;
