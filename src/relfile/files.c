/*
 * files.c
 *		Looking at and emptying relation files by name.
 *
 * The storage manager raises an error for a file that it cannot open, which
 * after the commit point is a PANIC.  These functions go to the file system
 * directly, and at worst warn.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catalog/pg_tablespace_d.h"
#include "storage/fd.h"

#include "relfile/relfile.h"

/* The files of a relation that is not a mapped catalog. */
RelFileLocator
files_locator(const FormData_pg_class *form)
{
	RelFileLocator locator;

	LocatorTablespace(locator) =
		OidIsValid(form->reltablespace) ? form->reltablespace : MyDatabaseTableSpace;

	/* Not relisshared, which the new heap in a rewrite of a shared catalog lacks. */
	LocatorDatabase(locator) =
		form->reltablespace == GLOBALTABLESPACE_OID ? InvalidOid : MyDatabaseId;
	LocatorNumber(locator) = form->relfilenode;
	return locator;
}

/* Write the path of a segment to a buffer of MAXPGPATH bytes. */
void
files_segment_path(char *path, RelFileLocator locator, ProcNumber owner, ForkNumber fork,
				   BlockNumber segment)
{
	compat_fork_path(path, locator, owner, fork);
	if (segment > 0)
	{
		size_t length = strlen(path);

		snprintf(path + length, MAXPGPATH - length, ".%u", segment);
	}
}

/*
 * Find a fork's size as mdnblocks() would, or InvalidBlockNumber if it has no
 * file.  Returns false if there is no telling.
 */
bool
files_fork_size(RelFileLocator locator, ProcNumber owner, ForkNumber fork, BlockNumber *nblocks)
{
	const off_t full_segment = (off_t) RELSEG_SIZE * BLCKSZ;

	*nblocks = InvalidBlockNumber;
	for (BlockNumber segment = 0; segment < MaxBlockNumber / RELSEG_SIZE; segment++)
	{
		char path[MAXPGPATH];
		struct stat status;

		files_segment_path(path, locator, owner, fork, segment);
		if (stat(path, &status) < 0)
			return errno == ENOENT;
		if (!S_ISREG(status.st_mode) || status.st_size > full_segment)
			return false;
		*nblocks = segment * RELSEG_SIZE + (BlockNumber) (status.st_size / BLCKSZ);
		if (status.st_size < full_segment)
			return true;
	}
	return false;
}

/* Would the storage manager succeed in opening each segment of a fork of this size? */
bool
files_can_open(RelFileLocator locator, ProcNumber owner, ForkNumber fork, BlockNumber nblocks)
{
	BlockNumber last = nblocks == 0 ? 0 : (nblocks - 1) / RELSEG_SIZE;

	for (BlockNumber segment = 0; segment <= last; segment++)
	{
		char path[MAXPGPATH];
		int fd;

		files_segment_path(path, locator, owner, fork, segment);
		fd = BasicOpenFile(path, O_RDWR | PG_BINARY);
		if (fd < 0)
			return false;
		close(fd);
	}
	return true;
}

/* Could there be a relation of this number that belongs to the owner? */
bool
files_may_exist(RelFileLocator locator, ProcNumber owner)
{
	char path[MAXPGPATH];

	/* No temporary relation is shared, and GetRelationPath() must not be asked for one. */
	if (LocatorTablespace(locator) == GLOBALTABLESPACE_OID && owner != INVALID_PROC_NUMBER)
		return false;

	files_segment_path(path, locator, owner, MAIN_FORKNUM, 0);
	return access(path, F_OK) == 0 || errno != ENOENT;
}

static void
tell_checkpointer(RelFileLocator locator, ForkNumber fork, BlockNumber segment,
				  SyncRequestType request)
{
	FileTag tag;

	/* The checkpointer hashes the tag, padding and all. */
	memset(&tag, 0, sizeof(tag));
	tag.handler = SYNC_HANDLER_MD;
	tag.forknum = fork;
	tag.segno = segment;
	LocatorField(tag) = locator;
	(void) RegisterSyncRequest(&tag, request, true);
}

/* Cancel a segment's pending fsync, before its name goes: one for a missing file is a PANIC. */
void
files_forget_sync(RelFileLocator locator, ForkNumber fork, BlockNumber segment)
{
	tell_checkpointer(locator, fork, segment, SYNC_FORGET_REQUEST);
}

/*
 * Have a permanent relation's placeholder unlinked at the end of the next
 * checkpoint to start.  That is the first segment of its main fork, which keeps
 * the file number from being reused.  Ask only once: a second request could
 * outlive the first and remove a new relation's file.
 */
void
files_request_final_unlink(RelFileLocator locator)
{
	tell_checkpointer(locator, MAIN_FORKNUM, 0, SYNC_UNLINK_REQUEST);
}

/*
 * mdunlink() less files_request_final_unlink(): empty a permanent relation's first
 * segment and remove its other files.  Its pages must be discarded already.
 */
void
files_remove_but_placeholder(RelFileLocator locator)
{
	for (BlockNumber segment = 0;; segment++)
	{
		char path[MAXPGPATH];
		bool missing = false;

		/* Truncating gives the space back even if another process has the file open. */
		files_segment_path(path, locator, INVALID_PROC_NUMBER, MAIN_FORKNUM, segment);
		if (pg_truncate(path, 0) < 0)
		{
			missing = errno == ENOENT;
			if (!missing)
				ereport(WARNING, (errcode_for_file_access(),
								  errmsg("could not truncate file \"%s\": %m", path)));
		}

		/*
		 * Unlike the server, cancel the placeholder's pending fsync too.  A page
		 * may have been written too late for the checkpoint that unlinks the
		 * file, and the next one would fail to find it.
		 */
		files_forget_sync(locator, MAIN_FORKNUM, segment);
		if (segment == 0)
			continue;
		if (missing)
			break;
		if (unlink(path) < 0)
		{
			ereport(WARNING,
					(errcode_for_file_access(), errmsg("could not remove file \"%s\": %m", path)));
			break;
		}
	}
	for (ForkNumber fork = MAIN_FORKNUM + 1; fork <= MAX_FORKNUM; fork++)
		mdunlink((RelFileLocatorBackend){locator, INVALID_PROC_NUMBER}, fork, false);
}

static bool
may_have_second_segment(RelFileLocator locator)
{
	char path[MAXPGPATH];

	files_segment_path(path, locator, INVALID_PROC_NUMBER, MAIN_FORKNUM, 1);
	return access(path, F_OK) == 0 || errno != ENOENT;
}

/*
 * mdunlink() for a relation whose forks have been sized by files_fork_size(),
 * less the system calls that could change nothing: those for a fork that has no
 * file, and the emptying of a placeholder that is empty.
 */
void
files_unlink_sized(RelFileLocator locator, ProcNumber owner, const BlockNumber *sizes)
{
	bool permanent = owner == INVALID_PROC_NUMBER;

	for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
	{
		if (!BlockNumberIsValid(sizes[fork]))
		{
			/* It may have been removed behind the server's back, with an fsync pending. */
			if (permanent)
				files_forget_sync(locator, fork, 0);
		}
		/* A truncation leaves empty segments behind, even after an empty first one. */
		else if (permanent && fork == MAIN_FORKNUM && sizes[fork] == 0 &&
				 !may_have_second_segment(locator))
			files_request_final_unlink(locator);
		else
			mdunlink((RelFileLocatorBackend){locator, owner}, fork, false);
	}
}
