# Helpers for the tests of DROP DATABASE under fastdrop.defer_databases.

package FastDrop::Database;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);

use FastDrop;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  new_database_node create_database hollow_databases waiting_name stray_folders
  take_database_counts
);
## use critic

# new_database_node(NAME, CONF) returns a node that defers, and has probes.
sub new_database_node
{
	my ($name, $conf) = @_;

	return new_node(
		$name,
		test_module => 1,
		conf        => "fastdrop.defer_databases = on\nautovacuum = off\nlog_checkpoints = on\n"
		  . "wal_retrieve_retry_interval = 20ms\n"
		  . ($conf // ''));
}

# create_database(NODE, NAME, CLAUSES) returns the new database's OID.
sub create_database
{
	my ($node, $name, $clauses) = @_;

	return sql($node,
		"CREATE DATABASE $name @{[ $clauses // '' ]}; SELECT oid FROM pg_database WHERE datname = '$name'");
}

# hollow_databases(NODE, OID...) makes databases named hollowOID that are only a row
# and an empty folder, which costs nothing.  It returns a DROP statement for each.
sub hollow_databases
{
	my ($node, @oids) = @_;

	mkdir $node->data_dir . "/base/$_" or croak "could not make a folder: $!" for @oids;
	sql(
		$node, qq{
		INSERT INTO pg_database
		SELECT (jsonb_populate_record(d, jsonb_build_object('oid', n, 'datname', 'hollow' || n))).*
		FROM pg_database d, unnest('{@{[ join ',', @oids ]}}'::int[]) n WHERE datname = 'postgres'});
	return map { "DROP DATABASE hollow$_;" } @oids;
}

sub waiting_name
{
	my ($node, $oid) = @_;

	return sql($node, "SELECT datname FROM pg_database WHERE oid = $oid");
}

# stray_folders(NODE) lists the OIDs that have a folder in base/ or a row, but not both.
sub stray_folders
{
	my ($node) = @_;

	return sql(
		$node, q{
		SELECT coalesce(folder, oid::text)
		FROM (SELECT f AS folder FROM pg_ls_dir('base') f WHERE f ~ '^\d+$') folders
		FULL JOIN pg_database ON folder = oid::text WHERE folder IS NULL OR oid IS NULL});
}

# take_database_counts(NODE) returns "DEFERRED/FALLBACKS REASON", and resets the counters.
sub take_database_counts
{
	my ($node) = @_;

	return sql(
		$node, q{
		SELECT concat_ws(' ', relations || '/' || fallbacks, last_fallback_reason)
		FROM fastdrop.stats WHERE path = 'database';
		SELECT fastdrop.reset_stats() \gset});
}

1;
