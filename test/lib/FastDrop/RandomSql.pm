# Random SQL over permanent, unlogged and temporary tables.
#
# The generator tracks which tables exist through savepoints and rollbacks, so
# that most statements succeed.  It need not be right: a statement that fails
# must fail in the same way on both servers.  Call srand() first.

package FastDrop::RandomSql;

use strict;
use warnings;

my %create = (
	perm  => 'CREATE TABLE %s %s',
	unlog => 'CREATE UNLOGGED TABLE %s %s',
	keep  => 'CREATE TEMP TABLE %s %s',
	empty => 'CREATE TEMP TABLE %s %s ON COMMIT DELETE ROWS',
	once  => 'CREATE TEMP TABLE %s %s ON COMMIT DROP');
my @names = map { ("${_}1", "${_}2", "${_}3") } sort keys %create;

# The functions that the scripts call.
sub setup
{
	return q{
		CREATE FUNCTION wide(id int) RETURNS text RETURN
			(SELECT string_agg(encode(sha256((id + i)::text::bytea), 'hex'), '')
			 FROM generate_series(1, 60) i);
		CREATE FUNCTION digest(name regclass) RETURNS text LANGUAGE plpgsql
		SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
		DECLARE
			heap text;
			index text;
		BEGIN
			EXECUTE format('SELECT (count(*), sum(hashtext(t::text))) FROM %s t
							TABLESAMPLE system (100)', name) INTO heap;
			EXECUTE format('SELECT (count(*), sum(id)) FROM %s WHERE id > 0', name) INTO index;
			RETURN concat_ws(' ', name, heap, index);
		END $$;};
}

# A query for the contents of every table that the scripts have made.
sub contents
{
	return q{
		SELECT digest(oid) FROM pg_class
		WHERE relkind = 'r' AND relname ~ '^[a-z]+\d$' AND pg_table_is_visible(oid)
		ORDER BY relname;};
}

sub new
{
	my ($class) = @_;

	# "saved" has the set of tables at BEGIN and at each savepoint.
	return bless { tables => {}, saved => [], next_id => 1, width => 10 }, $class;
}

sub _pick
{
	my (@choices) = @_;

	return $choices[ int rand @choices ];
}

# Mostly the table last used, since a second TRUNCATE of it is done in place.
sub _table
{
	my ($self) = @_;

	$self->{recent} = _pick(sort keys %{ $self->{tables} })
	  if rand() < 0.4 || !$self->{tables}{ $self->{recent} // '' };
	return $self->{recent};
}

sub _ids
{
	my ($self) = @_;
	my $first = $self->{next_id};

	$self->{next_id} += _pick(1, 1, 5, 5, 60, 400, 1500);
	return ($first, $self->{next_id} - 1);
}

sub _create
{
	my ($self) = @_;
	my $name = _pick(grep { !$self->{tables}{$_} } @names) // return $self->_drop;

	$self->{tables}{$name} = 1;
	$self->{recent} = $name;
	return sprintf(
		"$create{ $name =~ s/\d//r };", $name,
		_pick(
			'(id int PRIMARY KEY, label varchar(10) UNIQUE, body text)',
			'(id int PRIMARY KEY, label varchar(10), body text) WITH (fillfactor = 10)',
			'(id int, label varchar(10), body text)'));
}

sub _drop
{
	my ($self) = @_;
	my $name = $self->_table;

	delete $self->{tables}{$name};
	return "DROP TABLE $name;";
}

sub _insert
{
	my ($self) = @_;

	return sprintf
	  q{INSERT INTO %s SELECT i, i, CASE WHEN i %% 50 = 0 THEN wide(i) END FROM generate_series(%d, %d) i;},
	  $self->_table, $self->_ids;
}

sub _copy
{
	my ($self) = @_;

	return sprintf q{\\copy %s (id) FROM PROGRAM 'seq %d %d'}, $self->_table, $self->_ids;
}

sub _change
{
	my ($self) = @_;

	return sprintf _pick(
		'DELETE FROM %s;',
		'DELETE FROM %s WHERE id %% 3 = 0;',
		'DELETE FROM %s WHERE id > ' . ($self->{next_id} - 800) . ';',
		q{UPDATE %s SET body = 'changed' WHERE id %% 7 = 0;}),
	  $self->_table;
}

sub _truncate
{
	my ($self) = @_;
	my @list = map { $self->_table } 1 .. _pick(1, 1, 1, 2, 3);

	return sprintf q{TRUNCATE %s %s; SELECT pg_relation_size('%s');},
	  join(', ', @list), _pick(('') x 6, 'CASCADE', 'RESTART IDENTITY'), $list[0];
}

sub _alter
{
	my ($self) = @_;
	my $name = $self->_table;

	return _pick(
		"ALTER TABLE $name ALTER label TYPE varchar(" . ++$self->{width} . ');',
		"ALTER TABLE $name ALTER id TYPE int USING id + 0;",
		"ALTER TABLE $name ADD extra int; ALTER TABLE $name DROP extra;",
		"CREATE INDEX IF NOT EXISTS ${name}_more ON $name USING "
		  . _pick(qw(btree hash brin)) . ' (id);',
		"DROP INDEX IF EXISTS ${name}_more;",
		"REINDEX TABLE $name;",
		"ANALYZE $name;");
}

sub _check
{
	my ($self) = @_;

	return sprintf q{SELECT digest('%s');}, $self->_table;
}

sub _vacuum
{
	my ($self) = @_;

	return $self->_check if @{ $self->{saved} };
	return sprintf 'VACUUM %s %s;', _pick('', '', '', 'FREEZE', 'ANALYZE', 'FULL'), $self->_table;
}

sub _begin
{
	my ($self) = @_;
	my $depth = push @{ $self->{saved} }, { %{ $self->{tables} } };

	return $depth == 1 ? 'BEGIN;' : "SAVEPOINT level$depth;";
}

sub _commit
{
	my ($self) = @_;
	my $depth = @{ $self->{saved} } or return $self->_begin;

	pop @{ $self->{saved} };
	return $depth == 1 ? 'COMMIT;' : "RELEASE level$depth;";
}

sub _rollback
{
	my ($self) = @_;
	my $depth = @{ $self->{saved} } or return '';

	$self->{tables} = pop @{ $self->{saved} };
	return $depth == 1 ? 'ROLLBACK;' : "ROLLBACK TO level$depth; RELEASE level$depth;";
}

sub _fail
{
	my ($self) = @_;
	my $name = $self->_table;

	return _pick(
		"TRUNCATE $name, missing;",
		"DROP TABLE $name, missing;",
		"INSERT INTO $name SELECT -i, NULL, wide(i / (40 - i)) FROM generate_series(1, 40) i;",
		"ALTER TABLE $name ALTER label TYPE varchar(99999), ADD extra missing;",
		"DO \$\$ BEGIN TRUNCATE $name; TRUNCATE $name; DROP TABLE $name; RAISE 'no'; END \$\$;",
		"DO \$\$ DECLARE c CURSOR FOR TABLE $name; BEGIN OPEN c; TRUNCATE $name; END \$\$;"
	) . ' ' . $self->_rollback;
}

# A stock server takes this for a setting that nothing reads.
sub _switch
{
	return _pick(
		('SET fastdrop.enabled = on; SET fastdrop.disabled_paths = \'\';') x 4,
		'SET fastdrop.enabled = off;',
		"SET fastdrop.disabled_paths = '" . _pick(qw(drop truncate temp trim)) . "';");
}

my @actions = (
	(\&_create) x 8, (\&_drop) x 3, (\&_insert) x 10, (\&_copy) x 3,
	(\&_change) x 5, (\&_truncate) x 12, (\&_alter) x 4, (\&_check) x 8,
	(\&_vacuum) x 5, (\&_begin) x 5, (\&_commit) x 8, (\&_rollback) x 2,
	(\&_fail) x 2, (\&_switch) x 2);

sub _forget
{
	my ($self, $pattern) = @_;

	delete @{ $self->{tables} }{ grep { /$pattern/ } @names };
	return;
}

# session(STEPS) returns the script of one session.  It ends outside any transaction.
sub session
{
	my ($self, $steps) = @_;
	my @lines;

	while ($steps-- > 0 || @{ $self->{saved} })
	{
		my $action =
		    $steps < 0             ? \&_commit
		  : !%{ $self->{tables} } ? \&_create
		  :                          _pick(@actions);

		push @lines, $self->$action;
		next if @{ $self->{saved} };
		$self->_forget(qr/^once/);
		next if rand() > 0.02;
		push @lines, 'DISCARD TEMP;';
		$self->_forget(qr/^(?:keep|empty)/);
	}
	$self->_forget(qr/^(?:keep|empty)/);
	return join "\n", @lines, contents();
}

1;
