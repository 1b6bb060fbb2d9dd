# pg_fastdrop drop --kind database.

use strict;
use warnings;

use FastDrop;
use FastDrop::Database;
use FastDrop::Probe qw(arm_probe disarm_probe wait_for_probe);
use FastDrop::Program;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(
	new_database_node('program', "fastdrop.defer_databases = off\nmax_prepared_transactions = 1\nwal_level = logical"));
my @kind = qw(--kind database);
my $log  = PostgreSQL::Test::Utils::tempdir() . '/log';

sub databases
{
	return sql($node, q{SELECT string_agg(datname, ' ' ORDER BY datname) FROM pg_database WHERE oid >= 16384});
}

sub chosen
{
	my @arguments = @_;

	return join ' ', sort keys %{ outcomes(program(qw(drop --dry-run --json), @kind, @arguments)) };
}

create_database($node, $_) for qw(home t_busy);
hollow_databases($node, 50_001 .. 50_008);
sql(
	$node, q{
	CREATE ROLE ci LOGIN;
	ALTER DATABASE hollow50001 RENAME TO t_1;
	ALTER DATABASE hollow50002 RENAME TO "t_2; ""x""";
	ALTER DATABASE hollow50003 RENAME TO "T-3";
	ALTER DATABASE hollow50004 RENAME TO """t_1""";
	ALTER DATABASE hollow50005 RENAME TO t_model;
	ALTER DATABASE t_model IS_TEMPLATE true;
	ALTER DATABASE t_1 OWNER TO ci});

is(chosen(qw(-d home -t * -T hollow* --exclude-database *1*)), '"T-3" "t_2; ""x""" t_busy',
	'wildcards pass over templates, postgres and our own');
is(chosen(qw(-d home -t postgres)), 'postgres', 'postgres can be named');
is(chosen(qw(--owner ci)),          't_1',      'by owner');
is(chosen('-d', 'home', '--query', q{SELECT datname FROM pg_database WHERE datname ~ '^(t_[1m]|p|home)'}),
	't_1', 'a query of names passes over the same');
is(chosen('--query', 'SELECT unnest(ARRAY[50003, 50003, NULL, 7])::oid', '--if-exists'), '"T-3"', 'a query of OIDs');
is(chosen(qw(-f - --if-exists), \qq{T-3\r\n\n "t_2; ""x""" \nT_1\n}), '"T-3" "t_2; ""x"""', 'a list');

my @drop = (qw(drop --yes), @kind);
refuses(qr/line 1: .*ambiguous.*line 2: .*does not exist.*line 3: .*is a template/s,
	@drop, qw(-f -), \qq{"t_1"\nmissing\nt_model\nT-3\n});
refuses(qr/postgres is the one that we are connected to/, @drop, qw(-t postgres));
refuses(qr/returned missing, which is not/,  @drop, '--query', q{SELECT 'missing'});
refuses(qr/must return one column/,          @drop, '--query', 'SELECT 50001');
refuses(qr/read-only/,                       @drop, '--query', 'DROP DATABASE t_1');
refuses(qr/"kepp" matches nothing/,          @drop, qw(-t t_* -T kepp --strict-names));
refuses(qr/no databases chosen/,             @drop);
refuses(qr/a bare name is ambiguous/,        @drop, qw(--owner ci home));
refuses(qr/--trash cannot be used/,          @drop, qw(-t t_1 --trash));
refuses(qr/cannot be combined/,              @drop, qw(-t t_1 --kind table));
refuses(qr/--force needs --kind database/,   qw(drop --yes -t t_1 --force));
refuses(qr/no terminal/,                     'drop', @kind, qw(-t t_1));
refuses(qr/3 databases, more than/,          @drop, qw(-t t_* --max-tables 2));
refuses(qr/more than --max-size/,            @drop, qw(-t t_* --max-size 1MB));
refuses(qr/do not own it.*require-complete/s, @drop, qw(-U ci -t t_* --require-complete));

sql($node, q{SELECT pg_create_logical_replication_slot('reader', 'pgoutput')}, 't_busy');
await_sql($node, q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = 't_busy')});
like(program(@drop, qw(-t t_busy))->{out}, qr/t_busy: has replication slots \(reader\)/, 'an idle slot is a use');

my $session = start_sql($node, { database => 't_busy' }, 'SELECT pg_sleep(600)');
await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')});
sql($node, q{BEGIN; PREPARE TRANSACTION 'p'}, 'home');
like(
	program(qw(drop --dry-run --force -t t_busy -t home), @kind)->{out},
	qr/t_busy \([\d.]+ MB\), ending 1 session, with .*\(reader\)\n.*home: has a prepared transaction\nWould drop 1 database /s,
	'the preview says what --force would do, and what it cannot');

my $run = drop_tables(@kind, qw(-t t_* --jobs 2 --log), $log);
is_deeply(
	[ $run->{exit}, outcomes($run) ],
	[ 2,            { t_1 => 'dropped', '"t_2; ""x"""' => 'dropped', t_busy => 'busy' } ],
	'one that is in use is busy');
is( join(' ', sort map { join '/', @{ decode_json($_) }{qw(type oid status)} } split /\n/, slurp_file($log)),
	'database/50001/dropped database/50002/dropped',
	'... and the log has the others');

# From here on drops are deferred.
local $ENV{PGOPTIONS} = '-c fastdrop.defer_databases=on';
arm_probe($node, 'database-before-lock');
is(drop_tables(@kind, qw(-t t_busy --force))->{exit}, 0, '--force drops it');
like(finish_sql($session), qr/terminating connection/, '... and ends its session');
is(chosen(qw(-t pg_*)), '', 'a database that waits for the worker is not chosen again');
disarm_probe($node, 'database-before-lock');

is_deeply(
	outcomes(
		drop_after(
			q{SET fastdrop.defer_databases = off;
			DROP DATABASE hollow50006; ALTER DATABASE hollow50007 RENAME TO hollow50006;
			ALTER DATABASE hollow50008 OWNER TO ci;
			SET fastdrop.defer_databases = on; DROP DATABASE "T-3"},
			@kind, qw(-t hollow* -t "T-3"))),
	{ hollow50006 => 'replaced', hollow50007 => 'renamed', hollow50008 => 'changed', '"T-3"' => 'absent' },
	'only what was previewed is dropped');

my $holder = hold(q{COMMENT ON DATABASE hollow50008 IS 'locked'});
is_deeply(outcomes(drop_tables(@kind, qw(-t hollow50008 --retry-time 0))), { hollow50008 => 'busy' }, 'a lock');
$run = start_program(@drop, qw(--json -t hollow50008 --retry-time 10min));
wait_for_lock();
release($holder);
is(finish_program($run)->{exit}, 0, '... is waited for again');

arm_probe($node, 'database-marked');
$run = start_program(@drop, qw(--json -t hollow* -t *t_1*));
wait_for_probe($node, 'database-marked');
$run->{harness}->signal('INT');
is_deeply([ values %{ outcomes(finish_program($run)) } ], [ ('interrupted') x 2 ], 'an interrupt stops the run');

sql($node, 'SELECT fastdrop.drain()');
is(databases(), '"t_1" hollow50006 home t_model', 'all others are still there');
stop_and_check_log($node);
done_testing();
