# Helpers that the TAP tests share.  They hand out plain
# PostgreSQL::Test::Cluster nodes and use only what version 15 of that module
# has, so that one test drives every supported server.
#
# Functions that query take the database as an optional last argument.

package FastDrop;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use File::Basename qw(dirname);
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

## no critic (ProhibitAutomaticExportation)
our @EXPORT = qw(
  new_node new_standby path_stats reset_stats stale_buffers orphan_files
  amcheck_all crash_restart sql start_sql finish_sql run_sql await_sql
  log_size check_log stop_and_check_log
);
## use critic

my $preload_conf = slurp_file(dirname(__FILE__) . '/../fastdrop.conf');

# What check_log() objects to.  Errors are part of many tests, unless they are
# about storage.
my $trouble = join '|',
  qr/TRAP:|PANIC:|WARNING: |terminated by signal/,
  qr/left behind|\bleak(?:ed)?\b|not closed|could not (?:open|write|fsync)/,
  qr/ (?:ERROR|FATAL): .*(?:file "|(?<!transaction )block|page)/;

# Copying the cluster that INITDB_TEMPLATE names is much faster than initdb.
# The server's module does that by itself only from version 17, so for older
# ones the copy takes the place of its call of initdb.
sub _init
{
	my ($node, @arguments) = @_;
	my $run = \&PostgreSQL::Test::Utils::system_or_bail;
	my $template = @arguments ? undef : $ENV{INITDB_TEMPLATE};

	no warnings 'redefine';    ## no critic (ProhibitNoWarnings)
	local *PostgreSQL::Test::Utils::system_or_bail = sub {
		return $run->($template && $_[0] eq 'initdb' ? ('cp', '-RPp', $template, $node->data_dir) : @_);
	};
	$node->init(allows_streaming => 1, @arguments);
	return;
}

# The last value of a setting wins, so these also override a primary's.
sub _configure
{
	my ($node, %options) = @_;
	my @libraries = (
		$options{stock}       ? ()              : 'pg_fastdrop',
		$options{test_module} ? 'fastdrop_test' : ());

	$node->append_conf('postgresql.conf', $preload_conf) if !$options{stock};
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '" . join(',', @libraries) . "'");
	$node->append_conf('postgresql.conf', $options{conf}) if $options{conf};
	return;
}

# new_node(NAME, OPTION => VALUE, ...) returns a running primary that allows
# streaming.  It preloads the extension, has fastdrop.verify on, and has run
# CREATE EXTENSION in database postgres.
#
#   stock => 1         without the extension
#   test_module => 1   also preload fastdrop_test
#   conf => TEXT       more lines for postgresql.conf
#   init => [...]      more arguments for the node's init method
#   start => 0         leave it stopped, with no extension created
sub new_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	_init($node, @{ $options{init} // [] });

	# allows_streaming shrinks the pool to 1MB, where lookups would rarely pay.
	$node->append_conf('postgresql.conf',
		"shared_buffers = 128MB\nmax_connections = 30\nwal_log_hints = off\nwal_keep_size = 256MB");
	_configure($node, %options);
	return $node if !($options{start} // 1);

	$node->start;
	sql($node, 'CREATE EXTENSION pg_fastdrop') if !$options{stock};
	return $node;
}

# new_standby(PRIMARY, NAME, OPTION => VALUE, ...) returns a running streaming
# standby.  It takes stock, test_module, conf and start as new_node does, and
# inherits the primary's other settings.
sub new_standby
{
	my ($primary, $name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$primary->backup("for_$name");
	$node->init_from_backup($primary, "for_$name", has_streaming => 1);
	_configure($node, %options);
	$node->start if $options{start} // 1;
	return $node;
}

# sql(NODE, TEXT) runs a psql script and returns its rows.  An error ends the test.
sub sql
{
	my ($node, $text, $database) = @_;

	return $node->safe_psql($database // 'postgres', $text);
}

# start_sql(NODE, STATEMENT...) returns a job without waiting.  The statements are
# sent one by one in a new session, which goes on after errors.  A hash among
# them, { database => NAME }, says where.
sub start_sql
{
	my ($node, @arguments) = @_;
	my %options = map { %{$_} } grep { ref } @arguments;
	my $job = { node => $node, output => '' };

	$job->{run} = IPC::Run::start(
		[
			$node->installed_command('psql'), '-XAtq',
			'-d', $node->connstr($options{database} // 'postgres'),
			map { ('-c', $_) } grep { !ref } @arguments
		],
		'<', \undef, '>&', \$job->{output},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return $job;
}

# finish_sql(JOB) waits, and returns rows and messages in their order, without
# the last newline.
sub finish_sql
{
	my ($job) = @_;

	$job->{run}->finish;
	return $job->{output} =~ s/\n\z//r;
}

# run_sql(NODE, STATEMENT...) is start_sql() and finish_sql() in one.
sub run_sql
{
	my ($node, @arguments) = @_;

	return finish_sql(start_sql($node, @arguments));
}

# path_stats(NODE, PATH) returns a row of fastdrop.stats as a hash reference.
# A null is the empty string.
sub path_stats
{
	my ($node, $path, $database) = @_;
	my $literal = $path =~ s/'/''/gr;
	my $row = $node->safe_psql(
		$database // 'postgres', qq{
		SELECT key, value FROM fastdrop.stats s, json_each_text(to_json(s))
		WHERE s.path = '$literal'});

	croak "fastdrop.stats has no path \"$path\"" if $row eq '';
	return { map { split /[|]/, $_, 2 } split /\n/, $row };
}

sub reset_stats
{
	my ($node, $database) = @_;

	$node->safe_psql($database // 'postgres', 'SELECT fastdrop.reset_stats()');
	return;
}

# A standby cannot create an extension: call the function on its primary first.
sub _need_extension
{
	my ($node, $name, $database) = @_;

	$node->safe_psql($database, "CREATE EXTENSION $name")
	  if !$node->safe_psql($database,
		"SELECT 1 FROM pg_extension WHERE extname = '$name'");
	return;
}

# stale_buffers(NODE) counts the database's shared buffers that belong to no
# relation.  Uncommitted and deferred work counts too, so let it finish first.
# A standby needs pg_buffercache to have been created on its primary.
sub stale_buffers
{
	my ($node, $database) = @_;

	$database //= 'postgres';
	_need_extension($node, 'pg_buffercache', $database);
	return $node->safe_psql(
		$database, q{
		SELECT count(*) FROM pg_buffercache b JOIN pg_database d ON d.oid = b.reldatabase
		WHERE d.datname = current_database()
		  AND NOT EXISTS (SELECT FROM pg_class c
						  WHERE pg_relation_filenode(c.oid) = b.relfilenode)});
}

# orphan_files(NODE) lists the database's relation files, in every tablespace,
# that belong to no relation, as paths under the data directory.  It first
# requests a checkpoint, since the server keeps a dropped relation's emptied
# first segment until then.  In scalar context it returns their number.
sub orphan_files
{
	my ($node, $database) = @_;

	$database //= 'postgres';
	my ($oid, @filenodes) = split /\n/, $node->safe_psql(
		$database, q{
		CHECKPOINT;
		SELECT oid FROM pg_database WHERE datname = current_database();
		SELECT f FROM pg_class, pg_relation_filenode(oid) f WHERE f IS NOT NULL});
	my %known = map { $_ => 1 } @filenodes;
	my $data = $node->data_dir;
	my @orphans =
	  sort map { substr $_, length($data) + 1 }
	  grep { m{/(?:t\d+_)?(\d+)(?:_[a-z]+)?(?:[.]\d+)?$} && !$known{$1} }
	  glob qq{"$data/base/$oid/*" "$data/pg_tblspc/*/*/$oid/*"};

	return @orphans;
}

# amcheck_all(NODE) checks every table and B-tree of the database.  It returns
# what it found wrong: the empty string if nothing.  A standby needs amcheck to
# have been created on its primary.
sub amcheck_all
{
	my ($node, $database) = @_;

	$database //= 'postgres';
	_need_extension($node, 'amcheck', $database);
	my $readable = q{
		(relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery())};
	my ($status, $stdout, $stderr) = $node->psql(
		$database, qq{
		SELECT r.oid::regclass, v.*
		FROM (SELECT oid FROM pg_class
			  WHERE relkind IN ('r', 'm', 't') AND $readable OFFSET 0) r,
			 verify_heapam(r.oid) v;
		SELECT count(bt_index_check(c.oid, true)) AS checked
		FROM pg_class c JOIN pg_am a ON a.oid = relam JOIN pg_index ON indexrelid = c.oid
		WHERE relkind = 'i' AND amname = 'btree' AND indisvalid AND $readable \\gset
	});
	return $status == 0 ? $stdout : "$stdout$stderr";
}

# await_sql(NODE, CONDITION) polls until an SQL expression is true.
sub await_sql
{
	my ($node, $condition) = @_;

	$node->poll_query_until('postgres', "SELECT $condition")
	  or croak "timed out waiting for $condition";
	return;
}

# crash_restart(NODE) stops without a checkpoint and waits for crash recovery.
sub crash_restart
{
	my ($node) = @_;

	$node->stop('immediate');
	$node->start;
	return;
}

# log_size(NODE) returns an offset for check_log() or the node's wait_for_log.
sub log_size
{
	my ($node) = @_;

	return -s $node->logfile;
}

# check_log(NODE, ALLOWED, OFFSET) tests that no line of the log shows trouble,
# except those that match the pattern ALLOWED.  The last two are optional.
sub check_log
{
	my ($node, $allowed, $offset) = @_;
	my @lines = grep { /$trouble/ } split /\n/, slurp_file($node->logfile, $offset);

	@lines = grep { !/$allowed/ } @lines if $allowed;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	return is(join("\n", @lines), '', 'the log of ' . $node->name . ' shows no trouble');
}

# stop_and_check_log(NODE, ALLOWED) first shuts down, which takes a checkpoint.
sub stop_and_check_log
{
	my ($node, $allowed) = @_;

	$node->stop;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	return check_log($node, $allowed);
}

1;
