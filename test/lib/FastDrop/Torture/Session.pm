# A psql that runs a script in the background until its server crashes.
#
# It never ends by itself, so its backend is always there to be killed.  It
# waits between statements, where it holds up no one who waits for transactions.

package FastDrop::Torture::Session;

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;

# Errors do not stop a script unless it sets ON_ERROR_STOP.
sub new
{
	my ($class, $node, $name, $connection, $script) = @_;
	my $stem = $node->logfile =~ s/[.]log\z/_$name/r;

	# Named so as to be kept with the servers' logs.
	my ($in, $out, $err) = map { "$stem.$_.log" } qw(in out err);

	unlink $in, $out, $err;
	append_to_file($in, "\\echo connected\n$script\n"
		  . "RESET statement_timeout;\nSELECT WHERE false \\watch 0.1\n");
	my $process = IPC::Run::start(
		[ 'psql', '-XAtq', '-f', $in, '-d', $node->connstr . " application_name=torture $connection" ],
		'<', '/dev/null', '>', $out, '2>', $err);

	return bless { process => $process, out => $out, err => $err }, $class;
}

# repeated(NODE, NAME, DATABASE, COUNT, CODE) runs so many statements from CODE.
sub repeated
{
	my ($class, $node, $name, $database, $count, $statement) = @_;

	return $class->new($node, $name, "dbname=$database", join '', map { $statement->() . ";\n" } 1 .. $count);
}

sub output
{
	my ($self) = @_;
	return slurp_file($self->{out});
}

sub errors
{
	my ($self) = @_;
	return slurp_file($self->{err});
}

sub finish
{
	my ($self) = @_;

	$self->{process}->finish if !$self->{finished}++;
	return;
}

1;
