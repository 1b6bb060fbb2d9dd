# Logical replication carries our TRUNCATE, and its workers take our drop path.

use strict;
use warnings;

use FastDrop;
use FastDrop::Neighbours qw(workload_sql paths_that_ran check_health);
use Test::More;

my $publisher = new_node('publisher', conf => "wal_level = logical\nautovacuum = off");
my %subscribers = (
	ours => new_node('ours', conf => 'autovacuum = off'),
	stock => new_node('stock', stock => 1));
my $contents = 'SELECT count(*), sum(n) FROM kept UNION ALL SELECT count(*), sum(n) FROM reloaded';

sql($_, workload_sql()) for $publisher, values %subscribers;
sql($publisher, 'CREATE PUBLICATION tables FOR TABLE kept, reloaded');
for my $name (sort keys %subscribers)
{
	my $connection = $publisher->connstr . ' dbname=postgres';

	sql(
		$subscribers{$name}, qq{
		UPDATE kept SET n = -n;
		UPDATE reloaded SET n = -n;
		CREATE SUBSCRIPTION $name CONNECTION '$connection' PUBLICATION tables
			WITH (copy_data = false)});
}

reset_stats($_) for $publisher, $subscribers{ours};
sql($publisher, workload_sql());
is(paths_that_ran($publisher), 'drop temp trim truncate', 'our paths ran on the publisher');

for my $name (sort keys %subscribers)
{
	$publisher->wait_for_catchup($name);
	is(sql($subscribers{$name}, $contents),
		"10|55\n7|28", "subscriber \"$name\" has the publisher's rows");
}
ok( $subscribers{ours}->poll_query_until('postgres',
		q{SELECT relations > 0 FROM fastdrop.stats WHERE path = 'drop'}),
	'the apply worker takes our path');
check_health($publisher, 'publisher');
check_health($subscribers{ours}, 'subscriber');

done_testing();
