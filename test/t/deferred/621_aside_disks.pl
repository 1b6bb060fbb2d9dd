# Files are freed at full speed on a disk that is nearly full, and in place if
# pgsql_tmp is on another disk.

use strict;
use warnings;

use FastDrop::SmallDisk qw(small_disk);

use FastDrop;
use FastDrop::Aside;
use FastDrop::Drop;
use PostgreSQL::Test::Utils;
use Test::More;

# At this rate a large table's files wait for weeks.
my @nodes = my ($primary, $standby) = new_pair('fastdrop.free_rate = 1kB');
my $disk = small_disk();

sub freed_in_place
{
	my ($reason, %options) = @_;
	my $file = big_table('t', %options);

	reset_stats($_) for @nodes;
	drop_aside('t');
	for my $node (@nodes)
	{
		like(take_counts($node), qr/deferred: relations=1 .*fallbacks=1 .$reason/, $node->name . ": $reason");
		is(join(' ', on_disk($node, $file) || (), aside_files($node)), '', '... so it is freed in place');
	}
	return;
}

# Move a folder that holds no file to the small disk, and leave a link.
sub relocate
{
	my ($folder, $name) = @_;

	rmdir $folder;
	mkdir "$disk/$name" or die "could not create $name: $!\n";
	symlink "$disk/$name", $folder or die "could not link $folder: $!\n";
	return;
}

replay(q{CREATE TABLESPACE small LOCATION ''});
for my $node (@nodes)
{
	relocate($node->data_dir . '/base/pgsql_tmp', $node->name . '_tmp');
	relocate(glob($node->data_dir . '/pg_tblspc/*/*'), $node->name);
}
freed_in_place('a file could not be set aside');
unlink $_->data_dir . '/base/pgsql_tmp' for @nodes;

# The smaller table, which is ahead, is on a disk that has room.
big_table('there', tablespace => 'small');
make_table($primary, 'here', rows => 100_000);
drop_aside('there', 'here');
is(sql($_, 'SELECT count(*) FROM fastdrop.pending'), 2, $_->name . ': with room, files wait') for @nodes;
append_to_file("$disk/filler", 'x' x (7400 * 1024));
for my $node (@nodes)
{
	await_sql($node, 'count(*) = 1 FROM fastdrop.pending');
	is(sql($node, 'SELECT spcid FROM fastdrop.pending'),
		1663, $node->name . ': those on a disk that fills up are hurried');
	sql($node, 'SELECT fastdrop.drain()');
}
freed_in_place('the file system is nearly full', tablespace => 'small');

stop_and_check_log($_) for reverse @nodes;
done_testing();
