/*
 * aside.c
 *		Moving a dropped relation's files out of the way, to be freed later.
 *
 * A rename takes the same time at any size.  The invariant is that after each
 * one, what is left of a fork is its first few segments, none missing.  That is
 * what mdunlink() expects, so after a failure or a crash the ordinary removal
 * finds all the rest.
 *
 * This runs after the commit point, and raises no error.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "access/xlogutils.h"
#include "storage/fd.h"

#include "deferred/backlog.h"
#include "deferred/launch.h"
#include "probe.h"
#include "relfile/relfile.h"

#define REASON_INCONSISTENT "recovery has not reached a consistent state"
#define REASON_NO_RECLAIMER "the reclaimer is not running"
#define REASON_BARRED "a tablespace is being dropped"
#define REASON_NOT_MOVED "a file could not be set aside"

/* Counts the empty segments too that a truncation leaves at the end. */
static BlockNumber
count_segments(RelFileLocator locator, ForkNumber fork)
{
	for (BlockNumber segment = 0;; segment++)
	{
		char path[MAXPGPATH];

		files_segment_path(path, locator, INVALID_PROC_NUMBER, fork, segment);
		if (access(path, F_OK) < 0)
			return segment;
	}
}

/*
 * Give the file its new name, and put an empty one under the old.  That name
 * keeps the file number from being reused, so it must exist at every moment.
 */
static bool
swap_for_empty(const Dropped *dropped, const char *from, const char *to)
{
	char empty[MAXPGPATH];
	bool swapped = false;
	int fd;

	if (link(from, to) < 0)
		return false;
	probe("aside-linked");

	/* It is made under a name of ours, so that a crash leaves nothing unknown. */
	backlog_path(empty, dropped, InvalidForkNumber, 0);
	fd = BasicOpenFile(empty, O_WRONLY | O_CREAT | O_EXCL | PG_BINARY);
	if (fd >= 0)
	{
		close(fd);
		probe("aside-before-swap");
		swapped = rename(empty, from) == 0;
		if (!swapped)
			(void) unlink(empty);
	}
	if (!swapped)
		(void) unlink(to);
	return swapped;
}

static bool
move_segment(const Dropped *dropped, ForkNumber fork, BlockNumber segment, bool keep_name)
{
	char from[MAXPGPATH];
	char to[MAXPGPATH];
	struct stat status;

	/* Only a plain file that has one name and can be cut is sure to give its space back later. */
	files_segment_path(from, dropped->locator, INVALID_PROC_NUMBER, fork, segment);
	if (lstat(from, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
		(status.st_mode & S_IWUSR) == 0)
		return false;
	if (segment == 0 && status.st_size == 0)
		return true;

	files_forget_sync(dropped->locator, fork, segment);
	backlog_path(to, dropped, fork, segment);
	if (keep_name ? !swap_for_empty(dropped, from, to) : rename(from, to) < 0)
		return false;
	probe("aside-moved");
	return true;
}

static bool
move_fork(const Dropped *dropped, ForkNumber fork, bool keep_placeholder)
{
	for (BlockNumber left = count_segments(dropped->locator, fork); left > 0; left--)
	{
		if (!move_segment(dropped, fork, left - 1,
						  keep_placeholder && fork == MAIN_FORKNUM && left == 1))
			return false;
	}
	return true;
}

/* NULL if what is set aside now will be freed in time, and otherwise why not. */
static const char *
check_reclaimer(void)
{
	LaunchResult reclaimer = launch_if_needed(WORKER_RECLAIMER);

	/*
	 * Until it is consistent, replay may make dropped files anew, each at full size
	 * from one record, on a disk that already holds what came after them.  Crash
	 * recovery never is, but some releases from 18 on let it inherit the flag from
	 * a postmaster that was once a standby's.
	 */
	if (InRecovery && !(InArchiveRecovery && reachedConsistency))
		return REASON_INCONSISTENT;

	if (reclaimer == LAUNCH_NO_SLOT)
		return REASON_NO_SLOT " for the reclaimer";
	if (reclaimer == LAUNCH_LONG_PATH)
		return REASON_LONG_PATH;

	/* In recovery the postmaster may be starting no workers.  Otherwise it has started us. */
	if (reclaimer == LAUNCH_DOWN || (reclaimer == LAUNCH_STARTING && InRecovery))
		return REASON_NO_RECLAIMER;
	return NULL;
}

/*
 * Set aside the files of a permanent relation whose pages have been discarded.
 * The caller then removes whatever is left in the ordinary way.  Returns NULL if
 * that holds no data, and otherwise why it does.
 */
const char *
aside_move(const Dropped *dropped, bool keep_placeholder)
{
	const char *refusal = check_reclaimer();

	Assert(!INTERRUPTS_CAN_BE_PROCESSED());
	Assert(InRecovery || (MyProc->delayChkptFlags & DELAY_CHKPT_COMPLETE) != 0);

	if (refusal != NULL)
		return refusal;
	if (!backlog_begin_adding(dropped))
		return REASON_BARRED;

	if (backlog_disk_is_nearly_full(LocatorTablespace(dropped->locator)))
		refusal = REASON_NEARLY_FULL;
	else
	{
		probe("aside-before-move");
		for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
		{
			if (!move_fork(dropped, fork, keep_placeholder))
				refusal = REASON_NOT_MOVED;
		}
	}
	backlog_end_adding();
	launch_wake(WORKER_RECLAIMER);
	return refusal;
}
