# The torture of fastdrop.purge_orphans().
#
# One session purges again and again, with no age limit, while the clients create,
# rewrite and move tables, some in prepared transactions, and another session gives
# the mapped catalogs new files.  A round ends in a crash, in mid-purge or not, that
# leaves orphans for the next.  After every third round, from the first, the
# standby takes over.

use strict;
use warnings;

use FastDrop;
use FastDrop::Torture::Clients qw(new_clients settle_clients tables_are_intact);
use FastDrop::Torture::Run qw(deferring play_rounds tally await);
use FastDrop::Torture::Servers qw(first_primary standby_of halt boot promote retire catch_up pid_at);
use FastDrop::Torture::Session;
use FastDrop::Torture::Workload qw(pick pause_sql operation_with_new_files);
use List::Util qw(none sum0);
use Test::More;

my $SCRIPT_LENGTH = 200;
my $PURGE = q{CALL fastdrop.purge_orphans(older_than => '0')};
my @MOMENTS = qw(orphans-after-listing orphans-after-wait orphans-after-checkpoint);

# On any server a rewrite of a catalog can deadlock with anyone.  Its short lock_timeout makes it the loser.
my $primary = first_primary('deadlock_timeout = 1min');
my @clients = new_clients($primary);
my $standby = standby_of($primary, 1);

# The files of the transaction that the last crash cut short, as paths under a data directory.
my @litter;

sub repeated
{
	my ($name, $statement) = @_;

	return FastDrop::Torture::Session->repeated($primary, $name, 'postgres', 5 * $SCRIPT_LENGTH, $statement);
}

# Only the first client prepares transactions, since a purge refuses while there is one.
sub start_client
{
	my ($client) = @_;

	return $client->start($primary, $SCRIPT_LENGTH, \&operation_with_new_files, $client == $clients[0] ? 0.5 : 0);
}

sub start_catalog_work
{
	return repeated(
		'catalogs',
		sub {
			"SET lock_timeout = 100;\n" . pick((map { "REINDEX TABLE $_" } qw(pg_class pg_type pg_database pg_authid)),
				'REINDEX INDEX pg_attribute_relid_attnum_index', 'VACUUM FULL pg_shdescription', 'VACUUM FULL pg_database')
			  . ";\n\\echo ended :SQLSTATE\n" . pause_sql(0.2);
		});
}

sub litter_is_gone
{
	my ($node) = @_;

	return none { -s $node->data_dir . "/$_" || -e $node->data_dir . "/${_}_init" } @litter;
}

# Leave a transaction prepared, and one open that has made files of each kind and whose WAL is on disk.
sub start_littering
{
	my $session = FastDrop::Torture::Session->new(
		$primary, 'litter', 'dbname=postgres', q{
		BEGIN;
		CREATE TABLE in_doubt AS SELECT generate_series(1, 2000);
		PREPARE TRANSACTION 'COMMIT in_doubt';
		BEGIN;
		CREATE TABLE litter_plain AS SELECT generate_series(1, 2000);
		CREATE TABLE litter_moved TABLESPACE cramped AS SELECT generate_series(1, 2000);
		CREATE UNLOGGED TABLE litter_unlogged AS SELECT generate_series(1, 2000);
		SELECT 'litter', string_agg(pg_relation_filepath(oid), ' ') FROM pg_class WHERE relname LIKE 'litter%';
		SELECT 'flushed', pg_switch_wal();});

	await('the litter', sub { $session->output =~ /^flushed/m });
	@litter = split ' ', ($session->output =~ /^litter[|](.*)$/m)[0];
	return $session;
}

# Go on until the clients have done enough, several purges have succeeded, and the litter is gone.
sub work_beside
{
	my ($purger) = @_;
	my $goal = 30 + int rand 30;

	await(
		'the purges',
		sub {
			for my $client (grep { $_->has_ended } @clients)
			{
				$goal -= $client->progress;
				$client->stop($primary);
				settle_clients($primary, $client);
				start_client($client);
			}
			return sum0(map { $_->progress } @clients) >= $goal
			  && (() = $purger->output =~ /^ended 00000/mg) >= 3
			  && litter_is_gone($primary);
		});
	tally('checked', 'known orphans purged beside the work', scalar @litter);
	return;
}

# A purge must spare the files of the transactions that recovery has found prepared.
sub end_prepared_transactions
{
	for my $name (split /\n/, sql($primary, 'SELECT gid FROM pg_prepared_xacts'))
	{
		like(run_sql($primary, $PURGE), qr/because .*prepared/, 'a purge refuses beside a prepared transaction');
		sql($primary, ($name =~ s/ .*//r) . " PREPARED '$name'");
		tally('checked', 'transactions found prepared');
		is(sql($primary, 'SELECT count(*) FROM in_doubt; DROP TABLE in_doubt'), 2000, 'and spares its table')
		  if $name =~ /in_doubt/;
	}
	return;
}

# The relations, catalogs among them, that lack their file.
sub lost_files
{
	my ($node) = @_;

	return join ' ', grep { !-e $node->data_dir . "/$_" } split /\n/,
	  sql($node, q{SELECT f FROM pg_class, pg_relation_filepath(oid) f WHERE f IS NOT NULL AND relpersistence = 'p'});
}

sub node_is_intact
{
	my ($node) = @_;

	return is(lost_files($node), '', $node->name . ': every relation has its file')
	  && tables_are_intact($node, @clients);
}

sub play_round
{
	my ($round) = @_;
	my ($moment, $commit_journal) = (pick(@MOMENTS, undef), rand() < 0.5);
	my $catalogs = start_catalog_work();
	my $purger = repeated('purger', sub { "$PURGE;\n\\echo ended :SQLSTATE\n" . pause_sql(0.02) });

	start_client($_) for @clients;
	work_beside($purger);
	my $held = $moment && pid_at($primary, $moment, 1);
	my $litterer = start_littering();

	halt($primary, $commit_journal);
	tally('crashed', $held ? "at $moment" : 'anywhere');
	$_->finish for $catalogs, $purger, $litterer;
	boot($primary);

	my @outcomes = $purger->output =~ /^ended (\w+)/mg;
	tally('purges', { '00000' => 'succeeded', '55006' => 'refused' }->{$_} // "ended with $_") for @outcomes;
	tally('checked', 'orphans that the purges named', scalar(() = $purger->output =~ m{\b(?:base|global|pg_tblspc)/}g));
	tally('checked', 'rewrites of mapped catalogs', scalar(() = $catalogs->output =~ /^ended 00000/mg));
	is(join(' ', grep { !/^(?:00000|55006)$/ } @outcomes), '', 'a purge succeeds or refuses') or return 0;

	end_prepared_transactions();
	settle_clients($primary, @clients);
	$_->recover for @clients;

	# A standby keeps the locks of crashed transactions until it is told which are running.
	sql($primary, 'CHECKPOINT');
	catch_up($primary, $standby);
	return 0 if !node_is_intact($primary) || !node_is_intact($standby);

	if ($round % 3 == 1)
	{
		$primary = promote($standby, $primary);
		$standby = standby_of($primary, 1);
	}
	return 1;
}

# The files of the database and of the shared catalogs that no relation owns, found without the extension.
sub orphans_left
{
	my ($node) = @_;
	my %shared = map { $_ => 1 } split /\n/, sql($node, 'SELECT pg_relation_filenode(oid) FROM pg_class WHERE relisshared');

	return join ' ', orphan_files($node), grep { m{/(\d+)[^/]*$} && !$shared{$1} } glob '"' . $node->data_dir . '/global/*"';
}

# The first checkpoint after a promotion may write to an orphan, which a purge then passes over.
sub purge_all
{
	my ($node) = @_;

	sql($node, "CHECKPOINT; $PURGE" . (deferring() ? '; SELECT fastdrop.drain()' : ''));
	is(orphans_left($node), '', $node->name . ': no orphan is left');
	is(amcheck_all($node), '', $node->name . ': the catalogs are intact');
	node_is_intact($node);
	return;
}

play_rounds(\&play_round);

purge_all($primary);
catch_up($primary, $standby);
sql($standby, 'SELECT fastdrop.drain()');
ok(litter_is_gone($standby), "the primary's purge reaches the standby");

# A standby keeps the files of an abort whose record the crash lost.
$primary = promote($standby, $primary);
purge_all($primary);
retire($primary);
done_testing();
