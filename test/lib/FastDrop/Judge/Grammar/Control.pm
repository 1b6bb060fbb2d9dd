# Rules for what surrounds a statement: transactions, savepoints, blocks, roles and settings.

package FastDrop::Judge::Grammar::Control;

use strict;
use warnings;

use FastDrop::Judge::Scope qw(chance maybe pick quote);

sub _begin
{
	my ($scope) = @_;

	return 'BEGIN READ ONLY' if chance(0.03);
	return 'BEGIN ' . $scope->taste('isolation', '', '', map { "ISOLATION LEVEL $_" } 'REPEATABLE READ', 'SERIALIZABLE');
}

sub _leave_savepoint
{
	my ($scope) = @_;
	my $name = pick($scope->{block}->savepoints) or return;

	return pick('RELEASE', 'ROLLBACK TO') . " $name";
}

sub _prepare_transaction
{
	my ($scope) = @_;
	my $round = $scope->{round};
	my $gid = 'gid' . ++$round->{last_gid};

	return if @{ $round->{gids} } >= 2;
	return "PREPARE TRANSACTION '$gid'", pick(qw(COMMIT ROLLBACK)) . " PREPARED '$gid'" if chance(0.6);
	push @{ $round->{gids} }, $gid;
	return "PREPARE TRANSACTION '$gid'";
}

sub _finish_prepared
{
	my ($scope) = @_;
	my $gid = shift @{ $scope->{round}{gids} } or return;

	return pick(qw(COMMIT ROLLBACK)) . " PREPARED '$gid'";
}

sub _do
{
	my (@statements) = @_;
	return 'DO $$ BEGIN ' . join('', map { "$_; " } @statements) . 'END $$';
}

# A few statements.  Our paths keep books on files, so these often give a table or
# an index a new one, and then write rows.
sub _work
{
	my ($scope) = @_;

	return $scope->nested(pick(1, 1, 2, 3)) if chance(0.35);
	return $scope->by_rule(pick('move', 'rewrite', 'reindex', 'truncate!')), $scope->nested(pick(0, 0, 0, 1)),
	  chance(0.8) ? $scope->by_rule(pick('insert!', 'insert!', 'copy')) : ();
}

sub _exception_block
{
	my ($scope) = @_;
	my @before = $scope->nested(pick(0, 0, 1));
	my @guarded = (_work($scope), chance(0.6) ? q{RAISE 'undo'} : ());

	return _do(@before, 'BEGIN NULL', @guarded, q{EXCEPTION WHEN OTHERS THEN RAISE NOTICE 'caught %', SQLSTATE},
		'END', $scope->nested(pick(0, 0, 1)));
}

# Work that is thrown away, which is where a path's books most easily go wrong.
sub _undone
{
	my ($scope) = @_;
	my ($start, $undo) = $scope->{block}->level ? ('SAVEPOINT trial', 'ROLLBACK TO trial') : ('BEGIN', 'ROLLBACK');

	return $start, _work($scope), $undo, chance(0.5) ? $scope->by_rule('check!') : ();
}

sub _as_role
{
	my ($scope) = @_;
	return 'SET ROLE ' . pick(qw(tenant tenant stranger)), $scope->statements(qw(anywhere)), 'RESET ROLE';
}

# A stock server takes these for settings that nothing reads.
sub _switch
{
	my ($scope) = @_;
	my ($name, $value) = @{ pick([ 'enabled', 'off' ], [ 'disabled_paths', quote(pick(@{ $scope->{round}{paths} })) ]) };

	return "SET fastdrop.$name = $value", $scope->nested(pick(1, 2)), "RESET fastdrop.$name";
}

sub rules
{
	return (
		'begin!' => [ 10, 'outside', \&_begin ],
		'commit!' => [ 7, 'inside', sub { 'COMMIT ' . maybe(0.1, 'AND CHAIN') } ],
		'rollback!' => [ 3, 'inside', sub { 'ROLLBACK ' . maybe(0.1, 'AND CHAIN') } ],
		'savepoint' => [ 5, 'inside', sub { 'SAVEPOINT level' . $_[0]{block}->level } ],
		'leave a savepoint!' => [ 5, 'inside', \&_leave_savepoint ],
		'undo!' => [ 5, 'top', \&_undone ],
		'prepare a transaction' => [ 2, 'inside', \&_prepare_transaction ],
		'finish a prepared transaction!' => [ 8, 'outside', \&_finish_prepared ],
		'exception block' => [ 3, 'top', \&_exception_block ],
		'block that commits' => [
			2, 'outside', sub { _do(map { (_work($_[0]), pick(qw(COMMIT COMMIT ROLLBACK))) } 1 .. 2) } ],
		'statements in one message' => [ 2, 'top', sub { join ' \; ', $_[0]->nested, _work($_[0]) } ],
		'statement in a query' => [ 1, 'top', sub { 'SELECT run(' . quote(($_[0]->nested)[0]) . ')' } ],
		'role' => [ 2, 'top', \&_as_role ],
		'vacuum without rights' => [
			0.5, 'outside', sub { ('SET ROLE tenant', 'VACUUM (ANALYZE, DISABLE_PAGE_SKIPPING) ' . join(', ', $_[0]->several, 'a'), 'RESET ROLE') } ],
		'replica role' => [
			0.5, 'top', sub { ('SET session_replication_role = replica', $_[0]->nested, 'RESET session_replication_role') } ],
		'switch' => [ 1, 'top', \&_switch ],
		'checkpoint' => [ 0.3, 'top', sub { 'CHECKPOINT' } ]);
}

1;
