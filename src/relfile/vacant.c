/*
 * vacant.c
 *		Proving that a relation's files hold nothing.
 *
 * A relation is "vacant" if its files are as good as those that TRUNCATE would
 * make.  Each is judged by itself: an empty heap says nothing of its indexes,
 * which can be stale, bloated or cut short by an error.
 *
 * TRUNCATE is also the remedy for damaged files, so a file that is missing or
 * unreadable must not raise an error here.  It is merely not vacant.  The caller
 * holds the table's AccessExclusiveLock.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/ginblock.h"
#include "access/gist_private.h"
#include "access/nbtree.h"
#include "access/spgist_private.h"
#include "catalog/pg_am.h"
#include "common/hashfn.h"
#include "storage/fd.h"

#include "buffers/buffers.h"
#include "compat/truncate.h"
#include "relfile/relfile.h"

#define MAX_INDEX_PAGES (SPGIST_LAST_FIXED_BLKNO + 1)

/* The files that passed are forgotten at this many, which take about 10MB. */
#define REMEMBERED_BTREES 262144

/* What an index's build leaves when there are no rows. */
typedef struct EmptyIndex
{
	Oid access_method;
	BlockNumber nblocks;
	BlockNumber first_root; /* from this block on, pages can hold entries */
} EmptyIndex;

/*
 * B-tree has a test of its own.  Hash is missing because its size follows the
 * table's statistics, and BRIN because an empty one still holds a summary.
 */
static const EmptyIndex empty_indexes[] = {
	{GIN_AM_OID, GIN_ROOT_BLKNO + 1, GIN_ROOT_BLKNO},
	{GIST_AM_OID, GIST_ROOT_BLKNO + 1, GIST_ROOT_BLKNO},
	{SPGIST_AM_OID, SPGIST_LAST_FIXED_BLKNO + 1, SPGIST_ROOT_BLKNO},
};

/* Is this a heap with no blocks?  One that was emptied outside the server can have some cached. */
bool
vacant_heap(Relation heap)
{
	PageRanges range = {.locator = heap->rd_locator};
	DiscardBatch batch = {.rels = &range, .nrels = 1, .sized = true};
	BlockNumber nblocks;

	for (ForkNumber fork = MAIN_FORKNUM + 1; fork <= MAX_FORKNUM; fork++)
		range.first[fork] = InvalidBlockNumber;
	return is_plain_heap(heap) && RelationGetSmgr(heap)->smgr_which == 0 &&
		   files_fork_size(heap->rd_locator, heap->rd_backend, MAIN_FORKNUM, &nblocks) &&
		   nblocks == 0 && (RelationUsesLocalBuffers(heap) || discard_check_sizes(&batch) == NULL);
}

/*
 * Read a fork from disk, and say whether it is exactly nblocks sound pages.
 * There must be room for one page more: asking for it tells us the size.
 */
static bool
read_whole_file(Relation rel, ForkNumber fork, PGAlignedBlock *pages, BlockNumber nblocks)
{
	char path[MAXPGPATH];
	int fd;
	bool sound;

	compat_fork_path(path, rel->rd_locator, rel->rd_backend, fork);
	fd = BasicOpenFile(path, O_RDONLY | PG_BINARY);
	if (fd < 0)
		return false;
	sound = read(fd, pages, (size_t) nblocks * BLCKSZ + 1) == (ssize_t) nblocks * BLCKSZ;
	close(fd);

	for (BlockNumber block = 0; sound && block < nblocks; block++)
		sound = compat_page_is_verified(pages[block].data, block);
	return sound;
}

/* Copy a page as the pool has it, which may be newer than the file, and let it go. */
static void
take_copy(Buffer buffer, PGAlignedBlock *copy)
{
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(copy->data, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);
}

/*
 * A B-tree gets its root in a second block, so its size proves it empty.  We read
 * the metapage only to rule out damage, which is costly enough that we remember the
 * files that passed until they change.
 */
static bool
vacant_btree(Relation index, ForkNumber fork)
{
	static HTAB *passed = NULL;
	HASHCTL spec = {.keysize = sizeof(uint64), .entrysize = sizeof(uint64)};
	char path[MAXPGPATH];
	struct stat status;
	PGAlignedBlock pages[2];
	const BTMetaPageData *meta = BTPageGetMeta(pages[0].data);
	uint64 stamp;

	compat_fork_path(path, index->rd_locator, index->rd_backend, fork);
	if (stat(path, &status) < 0 || status.st_size != BLCKSZ)
		return false;
	stamp = hash_bytes_extended((const unsigned char *) &status.st_ctim, sizeof(status.st_ctim),
								status.st_ino);
	if (passed != NULL && hash_search(passed, &stamp, HASH_FIND, NULL) != NULL)
		return true;

	if (!read_whole_file(index, fork, pages, 1))
		return false;

	/* Some versions build an initial fork in the pool. */
	if (fork == INIT_FORKNUM && PageIsNew(pages[0].data))
		take_copy(ReadBufferExtended(index, fork, 0, RBM_NORMAL, NULL), &pages[0]);
	if (meta->btm_magic != BTREE_MAGIC || meta->btm_version != BTREE_VERSION ||
		meta->btm_root != P_NONE)
		return false;

	if (passed == NULL || hash_get_num_entries(passed) >= REMEMBERED_BTREES)
	{
		HTAB *full = passed;

		passed = hash_create("pg_fastdrop empty B-trees", 1024, &spec, HASH_ELEM | HASH_BLOBS);
		hash_destroy(full);
	}
	(void) hash_search(passed, &stamp, HASH_ENTER, NULL);
	return true;
}

/*
 * Built in place, an SP-GiST index inherits the session's hints of pages that are gone.
 * An insertion fails on those, unless another build comes first.
 */
static bool
spgist_has_hints(Page meta)
{
	for (int i = 0; i < SPGIST_CACHED_PAGES; i++)
	{
		if (SpGistPageGetMeta(meta)->lastUsedPages.cachedPage[i].blkno != InvalidBlockNumber)
			return true;
	}
	return false;
}

/* These keep their first entries in pages that they have from the start, so size proves nothing. */
static bool
roots_are_empty(Relation index, ForkNumber fork, const EmptyIndex *shape)
{
	PGAlignedBlock pages[MAX_INDEX_PAGES + 1];

	/* Reading a damaged page into the pool would raise an error. */
	if (!read_whole_file(index, fork, pages, shape->nblocks))
		return false;
	for (BlockNumber block = 0; block < shape->nblocks; block++)
	{
		Page page = pages[block].data;

		take_copy(ReadBufferExtended(index, fork, block, RBM_NORMAL, NULL), &pages[block]);
		if (PageIsNew(page) || (block >= shape->first_root && !PageIsEmpty(page)))
			return false;
	}
	return shape->access_method != SPGIST_AM_OID ||
		   !spgist_has_hints(pages[SPGIST_METAPAGE_BLKNO].data);
}

/* Does building such an index on an empty table always leave the same pages, with no entries? */
bool
vacant_form_is_fixed(Oid access_method)
{
	return access_method == BTREE_AM_OID || access_method == GIN_AM_OID ||
		   access_method == GIST_AM_OID;
}

static bool
index_fork_is_vacant(Relation index, ForkNumber fork, const EmptyIndex *shape)
{
	if (shape != NULL)
		return roots_are_empty(index, fork, shape);
	return index->rd_rel->relam == BTREE_AM_OID && vacant_btree(index, fork);
}

/* Does the index look as its build leaves it on an empty table?  If so, sets its size. */
bool
vacant_index(Relation index, BlockNumber *nblocks)
{
	const EmptyIndex *shape = NULL;

	for (size_t i = 0; i < lengthof(empty_indexes); i++)
	{
		if (empty_indexes[i].access_method == index->rd_rel->relam)
			shape = &empty_indexes[i];
	}
	*nblocks = shape != NULL ? shape->nblocks : 1;
	return RelationGetSmgr(index)->smgr_which == 0 &&
		   index_fork_is_vacant(index, MAIN_FORKNUM, shape) &&
		   (index->rd_rel->relpersistence != RELPERSISTENCE_UNLOGGED ||
			index_fork_is_vacant(index, INIT_FORKNUM, shape));
}
