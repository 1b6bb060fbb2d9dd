# Trimming beside a real autovacuum: handing a table over, and who gives way.

use strict;
use warnings;

use FastDrop;
use FastDrop::Trim qw(trim_node make_tail);
use Test::More;

my $node = trim_node('main',
	conf => "autovacuum = on\nautovacuum_naptime = 1\ndeadlock_timeout = 50ms");

# The way that the manual describes.
sql($node, q{
	CALL make('handed_over', 3, 100, toasted => true);
	ALTER TABLE handed_over SET (vacuum_truncate = off, toast.vacuum_truncate = off);
	ALTER TABLE handed_over RESET (autovacuum_enabled, toast.autovacuum_enabled)});
await_sql($node, q{
	count(*) = 2 FROM pg_stat_all_tables
	WHERE relid IN ('handed_over'::regclass, toast_of('handed_over')) AND autovacuum_count > 0});
my $sizes = q{SELECT pages('handed_over'), pages(toast_of('handed_over'))};
is(sql($node, $sizes), '103|103', 'autovacuum leaves the tails of a table that is handed over');
sql($node, q{CALL fastdrop.trim('handed_over')});
is(sql($node, "$sizes, trimmed()"), '3|3|2', 'and a trim gives them back');

# This autovacuum would outlast the test.
make_tail($node, 't', 2000, 200);
sql($node, q{
	DELETE FROM t WHERE id NOT IN (1, 2000);
	ALTER TABLE t SET (autovacuum_enabled = on,
		autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1)});
await_sql($node, q{EXISTS (SELECT FROM pg_stat_progress_vacuum WHERE relid = 't'::regclass)});

my $offset = -s $node->logfile;
is(run_sql($node, 'VACUUM (SKIP_LOCKED) t', q{SELECT pages('t')}) =~ s/.*\n//sr,
	2200, 'SKIP_LOCKED passes over a table that autovacuum holds');
ok(!$node->log_contains(qr/canceling autovacuum task/, $offset), 'and leaves autovacuum to it');

like(run_sql($node, q{CALL fastdrop.trim_report('t')}), qr/^2200\|2000\|/, 'a trim gets the table');
ok($node->log_contains(qr/canceling autovacuum task/, $offset), 'because autovacuum gives way');
is(sql($node, 'SELECT array_agg(id ORDER BY id) FROM t'), '{1,2000}', 'the rows are all there');

is(amcheck_all($node), '', 'amcheck finds nothing');
check_log($node, qr/skipping vacuum of "t" --- lock not available/);

done_testing();
