/*
 * backlog.c
 *		The files that have been set aside and are still to be freed.
 *
 * They lie in their tablespace's pgsql_tmp folder, which backups skip and the
 * server empties when it starts.  The folders are the only record: a file's name
 * says what it was, so a crash or a promotion has no list to lose.
 *
 * The invariant is that a file with one of our names belongs to no relation and
 * no process needs its contents.  So anyone may shrink or remove it at any time,
 * without a lock, and whoever needs the space does not wait for the reclaimer.
 * The exception is the relation that is being added, which listings leave out.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "catalog/pg_tablespace_d.h"
#include "common/file_utils.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/memutils.h"

#include "compat/process.h"
#include "deferred/backlog.h"
#include "probe.h"

#define BACKLOG_NAME "pg_fastdrop backlog"

/* Then come tablespace, database, file number, fork, segment and the time of the drop. */
#define NAME_FORMAT PG_TEMP_FILE_PREFIX "_fastdrop_%u_%u_%u_%d_%u_%lld"

/* A file system is nearly full when it has less than both of these free. */
#define NEARLY_FULL_SHARE 0.1
#define NEARLY_FULL_BYTES (16.0 * 1024 * 1024 * 1024)

#define BAR_POLL_MS 10

/* A Dropped of zeroes stands for none. */
typedef struct Backlog
{
	slock_t mutex;
	Dropped adding;	 /* by the worker or by replay, which never run together */
	Dropped current; /* what the reclaimer is shrinking */
	uint64 additions;
	int bars; /* DROP TABLESPACE commands in progress */
} Backlog;

static Backlog *backlog = NULL;

/* Reserve the shared memory of the backlog. */
void
backlog_shmem_request(void)
{
	RequestAddinShmemSpace(sizeof(Backlog));
}

/* Find or set up the shared memory of the backlog, under AddinShmemInitLock. */
void
backlog_shmem_init(void)
{
	bool found;

	backlog = ShmemInitStruct(BACKLOG_NAME, sizeof(Backlog), &found);
	if (found)
		return;
	memset(backlog, 0, sizeof(Backlog));
	SpinLockInit(&backlog->mutex);
}

static Backlog
read_state(void)
{
	Backlog copy;

	SpinLockAcquire(&backlog->mutex);
	copy = *backlog;
	SpinLockRelease(&backlog->mutex);
	return copy;
}

static bool
can_be_dropped(Oid tablespace)
{
	return tablespace != DEFAULTTABLESPACE_OID && tablespace != GLOBALTABLESPACE_OID;
}

/*
 * Announce that a relation's files are being set aside, until backlog_end_adding().
 * Returns false if its tablespace may be about to go, and so must stay empty.
 */
bool
backlog_begin_adding(const Dropped *dropped)
{
	Oid tablespace = LocatorTablespace(dropped->locator);
	char folder[MAXPGPATH];
	bool allowed;

	SpinLockAcquire(&backlog->mutex);
	allowed = backlog->bars == 0 || !can_be_dropped(tablespace);
	if (allowed)
		backlog->adding = *dropped;
	SpinLockRelease(&backlog->mutex);
	if (!allowed)
		return false;

	/* If this fails other than because it exists, so will the move. */
	TempTablespacePath(folder, tablespace);
	(void) MakePGDirectory(folder);
	return true;
}

/* Write the place for one of a relation's files to a buffer of MAXPGPATH bytes. */
void
backlog_path(char *path, const Dropped *dropped, ForkNumber fork, BlockNumber segment)
{
	RelFileLocator locator = dropped->locator;
	size_t length;

	TempTablespacePath(path, LocatorTablespace(locator));
	length = strlen(path);
	snprintf(path + length, MAXPGPATH - length, "/" NAME_FORMAT, LocatorTablespace(locator),
			 LocatorDatabase(locator), LocatorNumber(locator), (int) fork, segment,
			 (long long) dropped->at);
}

/* Let listings show the files that were added since backlog_begin_adding(). */
void
backlog_end_adding(void)
{
	SpinLockAcquire(&backlog->mutex);
	backlog->adding = (Dropped){0};
	backlog->additions++;
	SpinLockRelease(&backlog->mutex);
}

/* How many relations have been added.  A listing is out of date once this has changed. */
uint64
backlog_additions(void)
{
	return read_state().additions;
}

/* Is this exactly a name that we would give to a file in this folder? */
static bool
parse_name(const char *path, Dropped *dropped)
{
	char rebuilt[MAXPGPATH];
	int fork;
	BlockNumber segment;
	long long at;

	/* NOLINTNEXTLINE(cert-err34-c): a number that is misread fails the comparison */
	if (sscanf(last_dir_separator(path) + 1, NAME_FORMAT, &LocatorTablespace(dropped->locator),
			   &LocatorDatabase(dropped->locator), &LocatorNumber(dropped->locator), &fork,
			   &segment, &at) != 6)
		return false;
	dropped->at = at;
	backlog_path(rebuilt, dropped, (ForkNumber) fork, segment);
	return strcmp(path, rebuilt) == 0;
}

/* Add a Remains for each of our files in the tablespace's folder. */
static List *
list_folder(List *files, Oid tablespace)
{
	char folder[MAXPGPATH];
	const struct dirent *entry;
	DIR *dir;

	TempTablespacePath(folder, tablespace);
	dir = AllocateDir(folder);
	if (dir == NULL && (errno == ENOENT || errno == ENOTDIR))
		return files;
	while ((entry = ReadDirExtended(dir, folder, LOG)) != NULL)
	{
		char path[MAXPGPATH];
		struct stat status;
		Dropped dropped;
		Backlog state;
		Remains *file;

		join_path_components(path, folder, entry->d_name);
		if (!parse_name(path, &dropped))
			continue;
		state = read_state();
		if (same_drop(&dropped, &state.adding) || lstat(path, &status) < 0 ||
			!S_ISREG(status.st_mode))
			continue;
		file = palloc(sizeof(Remains));
		*file = (Remains){dropped, status.st_size, list_make1(pstrdup(path))};
		files = lappend(files, file);
	}
	FreeDir(dir);
	return files;
}

static List *
list_all_folders(void)
{
	List *files = list_folder(NIL, DEFAULTTABLESPACE_OID);
	DIR *dir = AllocateDir("pg_tblspc");
	const struct dirent *entry;

	while ((entry = ReadDirExtended(dir, "pg_tblspc", LOG)) != NULL)
	{
		Oid tablespace = atooid(entry->d_name);

		if (OidIsValid(tablespace) && can_be_dropped(tablespace))
			files = list_folder(files, tablespace);
	}
	FreeDir(dir);
	return files;
}

static int
compare_drops(const ListCell *a, const ListCell *b)
{
	const Dropped *first = &((const Remains *) lfirst(a))->dropped;
	const Dropped *second = &((const Remains *) lfirst(b))->dropped;

	if (first->at != second->at)
		return first->at < second->at ? -1 : 1;
	return memcmp(&first->locator, &second->locator, sizeof(RelFileLocator));
}

/*
 * A Remains for each relation that has files in the tablespace, or in any for
 * InvalidOid, oldest first.  Call it in a memory context that will be reset.
 */
List *
backlog_list(Oid tablespace)
{
	List *files = OidIsValid(tablespace) ? list_folder(NIL, tablespace) : list_all_folders();
	List *relations = NIL;
	Remains *last = NULL;
	ListCell *cell;

	list_sort(files, compare_drops);
	foreach(cell, files)
	{
		Remains *file = lfirst(cell);

		if (last != NULL && same_drop(&last->dropped, &file->dropped))
		{
			last->bytes += file->bytes;
			last->paths = list_concat(last->paths, file->paths);
		}
		else
		{
			last = file;
			relations = lappend(relations, last);
		}
	}
	return relations;
}

/*
 * Is the tablespace's file system so full that nothing on it should wait to be
 * freed?  False if there is no telling.  This raises no error.
 */
bool
backlog_disk_is_nearly_full(Oid tablespace)
{
	char folder[MAXPGPATH];
	struct statvfs disk;
	double available;
	double used;

	/* The folder that holds the databases' folders.  pgsql_tmp itself may not exist yet. */
	TempTablespacePath(folder, tablespace);
	get_parent_directory(folder);
	if (statvfs(folder, &disk) < 0)
		return false;

	/* Blocks that are reserved for others count as neither. */
	available = (double) disk.f_bavail * (double) disk.f_frsize;
	used = (double) (disk.f_blocks - disk.f_bfree) * (double) disk.f_frsize;
	return available < Min(NEARLY_FULL_SHARE * (available + used), NEARLY_FULL_BYTES);
}

/* Someone else may be freeing the same file, so a missing one is no failure. */
static bool
succeeded(int result, const char *path)
{
	if (result < 0 && errno != ENOENT)
		ereport(WARNING, (errcode_for_file_access(),
						  errmsg("could not free dropped file \"%s\": %m", path)));
	return result == 0;
}

/* Free about "limit" bytes of a file and add them to *freed.  Returns whether more is left. */
static bool
shrink_file(const char *path, int64 limit, int64 *freed)
{
	struct stat status;

	if (!succeeded(lstat(path, &status), path))
		return false;

	/* A crash in mid-move leaves a second name for a file that recovery may be writing to. */
	if (S_ISREG(status.st_mode) && status.st_nlink == 1 && status.st_size > 0)
	{
		/* The file system would have to write out a block that is cut in two. */
		off_t size = status.st_size > limit ? (status.st_size - limit) / BLCKSZ * BLCKSZ : 0;

		/* Even the last piece is cut off, since another process may have the file open. */
		probe("reclaim-before-cut");
		if (succeeded(pg_truncate(path, size), path))
		{
			*freed += status.st_size - size;
			if (size > 0)
				return true;
		}
	}
	probe("reclaim-before-unlink");
	(void) succeeded(unlink(path), path);
	return false;
}

/* Free about "limit" bytes of a relation, and return how many.  It is gone when it has no paths. */
int64
backlog_shrink(Remains *remains, int64 limit)
{
	int64 freed = 0;

	Assert(limit > 0);

	while (remains->paths != NIL && freed < limit)
	{
		CHECK_FOR_INTERRUPTS();
		if (!shrink_file(llast(remains->paths), limit - freed, &freed))
			remains->paths = list_delete_last(remains->paths);
	}
	return freed;
}

/* Free a tablespace's files, or for InvalidOid all, at full speed. */
void
backlog_free_now(Oid tablespace)
{
	MemoryContext listing =
		AllocSetContextCreate(CurrentMemoryContext, BACKLOG_NAME, ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(listing);
	List *relations = backlog_list(tablespace);
	ListCell *cell;

	foreach(cell, relations)
		(void) backlog_shrink(lfirst(cell), PG_INT64_MAX);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(listing);
}

/* Publish which relation the reclaimer is shrinking, or NULL for none. */
void
backlog_set_current(const Dropped *dropped)
{
	SpinLockAcquire(&backlog->mutex);
	backlog->current = dropped != NULL ? *dropped : (Dropped){0};
	SpinLockRelease(&backlog->mutex);
}

/* The relation that the reclaimer is shrinking; zeroes if there is none. */
Dropped
backlog_current(void)
{
	return read_state().current;
}

/*
 * Once this returns no file is added in a tablespace that can be dropped, until
 * backlog_unbar_tablespaces().  That must be called even if this raises an error.
 */
void
backlog_bar_tablespaces(void)
{
	SpinLockAcquire(&backlog->mutex);
	backlog->bars++;
	SpinLockRelease(&backlog->mutex);

	for (;;)
	{
		Oid tablespace = LocatorTablespace(read_state().adding.locator);

		if (!OidIsValid(tablespace) || !can_be_dropped(tablespace))
			break;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, BAR_POLL_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* Undo one call of backlog_bar_tablespaces(). */
void
backlog_unbar_tablespaces(void)
{
	SpinLockAcquire(&backlog->mutex);
	backlog->bars--;
	SpinLockRelease(&backlog->mutex);
}
