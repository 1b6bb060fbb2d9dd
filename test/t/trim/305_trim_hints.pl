# What other sessions and the free space map remember of a tail must go with it.

use strict;
use warnings;

use FastDrop;
use FastDrop::Trim qw(trim_node make_tail wait_for_waiter);
use Test::More;

my $node = trim_node('main');
my $trim = q{CALL fastdrop.trim('t')};

# A session goes back to the page of its last insert.  Any change to the table's
# pg_class row would make it forget, so the row must stay as it is: an open
# transaction holds relfrozenxid, and a lock holds up the trim's page counts.
my ($holder, $writer) = map { $node->background_psql('postgres', on_error_stop => 0) } 1 .. 2;
make_tail($node, 't', 3, 20);
$holder->query_safe('BEGIN; SELECT pg_current_xact_id()');
sql($node, 'VACUUM (FREEZE, TRUNCATE false) t');
$writer->query_safe('BEGIN; INSERT INTO t SELECT generate_series(100, 110); ROLLBACK');
sql($node, 'VACUUM (FREEZE, INDEX_CLEANUP on, TRUNCATE false) t');

$holder->query_safe('LOCK pg_class IN SHARE MODE');
my $job = start_sql($node, $trim);
wait_for_waiter($node, 'pg_class');
is(sql($node, q{SELECT pages('t')}), 3, 'the tail is gone');
is(scalar $writer->query('INSERT INTO t VALUES (4) RETURNING ctid'),
	'(3,1)', 'a session that last wrote to the tail extends the table');
$_->quit for $holder, $writer;
like(finish_sql($job), qr/from 23 to 3 pages/, 'the trim ends');

# The top of the map holds the most free space on any page.
sql($node, 'CREATE EXTENSION pageinspect');
my $top = q{SELECT fsm_page_contents(get_raw_page('t', 'fsm', 0))};
make_tail($node, 't', 3, 20);
my $with_tail = sql($node, $top);
sql($node, 'SET fastdrop.enabled = off; VACUUM t');
my $stock = sql($node, $top);
isnt($stock, $with_tail, "the server's truncation changes the top of the map");
make_tail($node, 't', 3, 20);
sql($node, $trim);
is(sql($node, $top), $stock, 'a trim changes it in the same way');

my $stats = path_stats($node, 'trim');
is("$stats->{by_lookup} $stats->{fallbacks}", '2 0', 'neither trim left its cut to the server');

check_log($node);

done_testing();
