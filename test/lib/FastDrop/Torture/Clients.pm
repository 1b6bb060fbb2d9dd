# The clients of a torture run taken together, and the check of a node against their models.

package FastDrop::Torture::Clients;

use strict;
use warnings;

use Exporter qw(import);
use FastDrop;
use FastDrop::Aside qw(aside_files);
use FastDrop::Torture::Client;
use FastDrop::Torture::Log qw(log_is_clean);
use FastDrop::Torture::Run qw(deferring tally);
use FastDrop::Torture::Workload qw(schema_sql contents_sql amcheck_sql);
use Test::More;

our @EXPORT_OK = qw(new_clients settle_clients tables_are_intact);

# Four clients, of which the last two have their tables in tablespace "cramped".
sub new_clients
{
	my ($node) = @_;

	sql($node, schema_sql());
	my @clients = map { FastDrop::Torture::Client->new($node, "client$_") } 1 .. 4;
	sql($node, join '', map { "ALTER ROLE client$_ SET default_tablespace = cramped;" } 3, 4);
	return @clients;
}

# settle_clients(NODE, CLIENT...) learns what each has committed, once its session has ended.
sub settle_clients
{
	my ($node, @clients) = @_;
	my %ledger = split /[|\n]/, sql($node, 'TABLE ledger');

	for my $client (@clients)
	{
		tally('checked', 'acknowledged transactions', $client->progress);
		$client->settle($ledger{ $client->name });
	}
	return;
}

# tables_are_intact(NODE, CLIENT...) tests just that, and the node's log.
sub tables_are_intact
{
	my ($node, @clients) = @_;
	my $name = $node->name;

	sql($node, 'SELECT fastdrop.drain()') if deferring();
	return is_deeply(
		[ sort split /\n/, sql($node, contents_sql()) ],
		[ sort map { $_->expected_contents } @clients ],
		"$name: the tables hold the committed rows and no others")
	  && is(sql($node, amcheck_sql()), '', "$name: amcheck finds nothing")
	  && is(join(' ', aside_files($node)), '', "$name: no file that was set aside is lost track of")
	  && log_is_clean($node);
}

1;
