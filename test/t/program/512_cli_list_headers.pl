# pg_fastdrop drop --from-file: a list is what its header says.

use strict;
use warnings;

use FastDrop;
use FastDrop::Program;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = use_node(new_node('list_headers', stock => 1));

sql($node, q{
	CREATE TABLE orders (id int); CREATE INDEX by_id ON orders (id); CREATE VIEW report AS TABLE orders;
	CREATE TABLE search_index (); CREATE TABLE index (); CREATE TABLE a ()});
sql($node, 'CREATE TABLE a (); CREATE TABLE index ()', 'template1');

my @drop = qw(drop --dry-run --json --if-exists -f -);

sub chosen
{
	my ($list, @arguments) = @_;
	my $run = program(@drop, @arguments, \$list);

	return $run->{json} ? join(' ', sort keys %{ outcomes($run) }) : $run->{err};
}

sub psql
{
	my ($command) = @_;

	return (run_command([ qw(psql -Xq -d), $node->connstr('postgres'), '-c', $command ]))[0] . "\n";
}

for my $report (
	'TABLE pg_stat_user_indexes',
	q{SELECT * FROM pg_indexes WHERE schemaname = 'public'},
	q{SELECT relid::regclass AS table, indexrelid::regclass AS "Unused index", schemaname FROM pg_stat_user_indexes})
{
	my $list = psql($report);

	refuses('a list of indexes; to drop those, give --kind index', @drop, \$list);
	is(chosen($list, qw(--kind index)), 'public.by_id', "--kind index reads $report");
}
is(chosen(psql('\di'), qw(--kind index)), 'public.by_id', 'and \di');
is(chosen("indexname\nby_id\n", qw(--kind index)), 'public.by_id', 'and a column by itself');
is(chosen(psql(q{SELECT schemaname, viewname, viewowner FROM pg_views WHERE viewname = 'report'}), qw(--kind view)),
	'public.report', '--kind view reads a list of views');
refuses('give --kind index alone', @drop, '--kind', 'table,index', \"schema,table,index\npublic,orders,by_id\n");
refuses('a list of indexes', @drop, '--kind', 'table,index', \"schema,table,indexdef\npublic,orders,x\n");
refuses("a list of $_->[0]", @drop, \"table_schema,table_name,$_->[1]\npublic,orders,x\n")
  for [qw(constraints constraint_name)], [qw(columns column_name)], [qw(partitions partition)],
  [qw(indexes indexdef)], [qw(indexes unused_indexes)], [qw(constraints pg_get_constraintdef)];
refuses('a list of columns', @drop, qw(--kind view), \"schema,view,column\npublic,report,id\n");

is(chosen("search_index\na\n"), 'public.a public.search_index', 'a name that only looks like a heading');
is(chosen("public,index\npublic,a\n"), 'public.a public.index', 'also in two columns');
is(chosen("schema,table,index_size,relhasindex\npublic,a,0,f\n"), 'public.a', 'figures about indexes are no list of them');
is(chosen(psql(q{SELECT * FROM information_schema.tables WHERE table_name = 'a'})), 'public.a', 'the standard list of tables');
is(chosen("name,indexdef\npublic.by_id,x\n", qw(--kind index)), 'public.by_id', 'a definition is no name');

my $databases = "database,schema,table\npostgres,public,a\ntemplate1,public,index\n";
refuses('line 3: .* is for database "template1", and this is "postgres"', @drop, \$databases);
is(chosen("database,table\npostgres,a\n"), 'public.a', 'a list for this database');
is( join(' ', map { "$_->{database}:$_->{name}" } @{ program(@drop, '--all', \$databases)->{json}{objects} }),
	'postgres:public.a template1:public.index', 'with --all, each row counts in its own database');
refuses('names database "template1", in which', @drop, qw(--all --exclude-database template1), \$databases);

my $decided = ",schema,table,decision\n1,public,a,KEEP\n";
my $ignored = qr/: number 1 [(]no heading[)], decision/;
like(program(qw(drop --dry-run -f -), \$decided)->{out}, $ignored, 'the preview names the ignored columns');
my $run = drop_tables(qw(--quiet -f -), \$decided);
like($run->{err}, qr/warning: .*$ignored/, 'so does a warning');
like($run->{json}{warnings}[0], $ignored, 'and the JSON');

done_testing();
