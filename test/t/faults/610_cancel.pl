# A cancel in any path has one of the two effects that it has on a stock server:
# it fails the statement, or it comes after the commit and does nothing.

use strict;
use warnings;

use FastDrop::Probe qw(disarm_probe wait_for_probe);
use FastDrop::Twins qw(new_twins start_script finish_script run_script path_ran);
use Test::More;

my ($stock, $ours) = new_twins();

my $table = 'CREATE TABLE t :columns; CALL fill(40);';
my $check = q{
	SELECT count(*), sum(n) FROM t;
	SET enable_seqscan = off;
	SELECT count(*) FROM t WHERE n > 0;
	SELECT pg_relation_size('t') / 8192;
	DROP TABLE t;};
my @drop = qw(drop-before-discard drop-before-unlink);
my @truncate = qw(truncate-before-wal truncate-before-discard truncate-before-cut);

# The cancel meets the statement in <<>>.  Where it is to fail, there is more to
# do after the last probe, so that the cancel cannot go unnoticed.
my @cases = (
	{ name => 'DROP', path => 'drop', moments => \@drop, script => "$table <<DROP TABLE t>>;" },
	{ name => 'ROLLBACK', path => 'drop', moments => \@drop, script => "BEGIN; $table <<ROLLBACK>>;" },
	{
		name => 'temporary DROP',
		path => 'temp',
		moments => \@drop,
		script => 'CREATE TEMP TABLE t :columns; CALL fill(40); <<DROP TABLE t>>;'
	},
	{
		name => 'deferred DROP',
		path => 'deferred',
		moments => [qw(deferred-admitted deferred-before-unlink deferred-after-unlink)],
		script => ":defer; $table <<DROP TABLE t>>; :drain;"
	},
	{
		name => 'TRUNCATE in place',
		path => 'truncate',
		fails => 1,
		moments => [ @truncate, 'truncate-before-index-build' ],
		script => "$table BEGIN; TRUNCATE t; CALL fill(9); TRUNCATE t; CALL fill(9);
			<<TRUNCATE t>>; COMMIT; $check"
	},
	{
		name => 'ON COMMIT DELETE ROWS',
		path => 'temp',
		fails => 1,
		moments => [ @truncate, 'truncate-before-index-build' ],
		script => "CREATE TEMP TABLE t :columns ON COMMIT DELETE ROWS;
			BEGIN; CALL fill(9); <<COMMIT>>;
			\\if :ours \\else \\\\ ROLLBACK; \\endif
			BEGIN; LOCK t; COMMIT; CALL fill(9); $check"
	},
	{
		name => 'VACUUM',
		path => 'trim',
		fails => 1,
		moments => [ qw(trim-after-scan trim-before-lock trim-locked trim-after-step), @truncate ],
		script => "$table DELETE FROM t WHERE n > 5; <<VACUUM t, pg_am>>;
			INSERT INTO t SELECT generate_series(101, 120); DELETE FROM t WHERE n > 100;
			VACUUM t; $check"
	});

# A stock server has no probes, so there a cancelled statement takes the place of ours.
sub stock_outcome
{
	my ($case) = @_;
	my $cancelled = 'SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(600)';

	return run_script($stock, $case->{script} =~ s/<<(.*?)>>/$case->{fails} ? $cancelled : $1/er);
}

sub our_outcome
{
	my ($case, $moment) = @_;

	unlink $ours->data_dir . "/reached.$moment";
	my $run = start_script($ours, $case->{script} =~ s/<<(.*?)>>/\n\\! echo pause >probe.$moment\n$1/r);

	kill 'INT', wait_for_probe($ours, $moment) or die "could not cancel: $!\n";
	disarm_probe($ours, $moment);
	return finish_script($run);
}

for my $case (@cases)
{
	my $expected = stock_outcome($case);

	for my $moment (@{ $case->{moments} })
	{
		is(our_outcome($case, $moment), $expected, "$case->{name}, cancelled at $moment");
		ok(path_ran($ours, $case->{path}), "path $case->{path} ran");
	}
}

done_testing();
