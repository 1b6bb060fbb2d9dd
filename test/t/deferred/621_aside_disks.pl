# On a disk that is nearly full no drop is deferred, and files that wait are freed
# at full speed.  They are freed in place if pgsql_tmp is on another disk.

use strict;
use warnings;

use FastDrop::SmallDisk qw(small_disk);

use FastDrop;
use FastDrop::Aside;
use FastDrop::Drop;
use FastDrop::Worker;
use Test::More;

# At this rate a large table's files wait for weeks.
my @nodes = my ($primary, $standby) = new_pair('fastdrop.free_rate = 1kB');
my $disk = small_disk();

sub freed_in_place
{
	my ($reason, %options) = @_;
	my $file = big_table('t', %options);

	nearly_fill_disk() if $options{full};
	reset_stats($_) for @nodes;
	drop_aside('t');
	for my $node (@nodes)
	{
		like(take_counts($node), qr/deferred: .*fallbacks=1 .$reason/, $node->name . ": $reason");
		is(join(' ', on_disk($node, $file) || (), aside_files($node)), '', '... so it is freed in place');
	}
	return;
}

# Leave so little free that the disk stays nearly full when one node has freed a table.
sub nearly_fill_disk
{
	system qq{cat /dev/zero >>"$disk/filler" 2>/dev/null};
	truncate "$disk/filler", (-s "$disk/filler") - 128 * 1024 or die "could not cut the filler: $!\n";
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
for my $node (@nodes)
{
	nearly_fill_disk();
	await_sql($node, 'count(*) = 1 FROM fastdrop.pending');
	is(sql($node, 'SELECT spcid FROM fastdrop.pending'),
		1663, $node->name . ': those on a disk that fills up are hurried');
	sql($node, 'SELECT fastdrop.drain()');
}
unlink "$disk/filler" or die "could not remove the filler: $!\n";
freed_in_place('the file system is nearly full', tablespace => 'small', full => 1);

# A worker that would admit the drop and then do nothing must not be asked.
make_table($primary, 'here');
my $file = make_table($primary, 'there', tablespace => 'small');
nearly_fill_disk();
hold_worker($primary);
sql($primary, 'DROP TABLE here, there');
is(on_disk($primary, $file), $EMPTIED, 'the space is free when the DROP returns');
is( take_counts($primary),
	'drop: relations=2 by_lookup=1; deferred: fallbacks=1 (the file system is nearly full)',
	'... as counted');
release_worker($primary);

stop_and_check_log($_) for reverse @nodes;
done_testing();
