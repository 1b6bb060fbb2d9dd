# A trim that waits behind CREATE INDEX CONCURRENTLY does not deadlock with it.

use strict;
use warnings;

use FastDrop;
use FastDrop::Trim;
use Test::More;

my $node = FastDrop::Trim::trim_node('main');
my $writer = $node->background_psql('postgres');

FastDrop::Trim::make_tail($node, 't', 3, 20);
$writer->query_safe('BEGIN; LOCK t IN ROW EXCLUSIVE MODE');
my $build = $node->background_psql('postgres');
$build->query_until(qr/started/, "\\echo started\nCREATE INDEX CONCURRENTLY i ON t (id);\n");
await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'virtualxid')});
my $trim = $node->background_psql('postgres');
$trim->query_until(qr/started/, "\\echo started\nCALL fastdrop.trim_report('t');\n");
await_sql($node, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'relation')});
$writer->quit;

is($build->query_safe(q{SELECT indisvalid FROM pg_index WHERE indexrelid = 'i'::regclass}),
	't', 'the index is built');
like($trim->query_safe('SELECT'), qr/^23\|3\|/, 'and the table is trimmed');
$_->quit for $build, $trim;

done_testing();
