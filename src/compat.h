/*
 * compat.h
 *		Every difference between the supported server versions.
 *
 * The rest of the code is written to the newest server's names, and this file
 * fills them in on the older ones.  An unknown major version is refused: the
 * fast paths depend on internals that have to be read again for each.
 */
#ifndef FASTDROP_COMPAT_H
#define FASTDROP_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "pg_fastdrop supports PostgreSQL 15 to 18"
#endif

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/md.h"
#include "storage/proc.h"
#include "storage/smgr.h"
#include "storage/sync.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "storage/aio.h"
#endif

/*
 * The first minor release whose mdtruncate() takes both the old and the new
 * size.  An earlier one would read our old size as the new one.
 */
#if PG_VERSION_NUM < 160000
#define OLDEST_SUPPORTED_RELEASE 150011
#elif PG_VERSION_NUM < 170000
#define OLDEST_SUPPORTED_RELEASE 160007
#elif PG_VERSION_NUM < 180000
#define OLDEST_SUPPORTED_RELEASE 170003
#else
#define OLDEST_SUPPORTED_RELEASE 180000
#endif

#if PG_VERSION_NUM < OLDEST_SUPPORTED_RELEASE
#error "pg_fastdrop needs the headers of PostgreSQL 15.11, 16.7, 17.3 or a later minor release"
#endif

/* Older minor releases lack these, and the library must load there to say so. */
#if PG_VERSION_NUM < 180000
#pragma weak smgrtruncate2
#pragma weak CheckRelationOidLockedByMe
#endif

/*
 * Relation files and buffer tags
 */
#if PG_VERSION_NUM < 160000
typedef RelFileNode RelFileLocator;
typedef RelFileNodeBackend RelFileLocatorBackend;
typedef Oid RelFileNumber;

#define RelFileLocatorEquals RelFileNodeEquals
#define rd_locator rd_node
#define rd_newRelfilelocatorSubid rd_newRelfilenodeSubid
#define smgr_rlocator smgr_rnode
#define xlocators xnodes
#define XACT_XINFO_HAS_RELFILELOCATORS XACT_XINFO_HAS_RELFILENODES
#define DropRelationsAllBuffers DropRelFileNodesAllBuffers

#define InitBufferTag(tag, locator, fork, block) INIT_BUFFERTAG(*(tag), *(locator), fork, block)
#define ClearBufferTag(tag) CLEAR_BUFFERTAG(*(tag))
#define BufferTagsEqual(a, b) BUFFERTAGS_EQUAL(*(a), *(b))
#define BufTagGetRelNumber(tag) ((tag)->rnode.relNode)
#define BufTagGetRelFileLocator(tag) ((tag)->rnode)
#define BufTagGetForkNum(tag) ((tag)->forkNum)

#define LocatorTablespace(locator) ((locator).spcNode)
#define LocatorDatabase(locator) ((locator).dbNode)
#define LocatorNumber(locator) ((locator).relNode)
#define LocatorField(holder) ((holder).rnode) /* of a FileTag or an xl_smgr_truncate */
#else
#define LocatorTablespace(locator) ((locator).spcOid)
#define LocatorDatabase(locator) ((locator).dbOid)
#define LocatorNumber(locator) ((locator).relNumber)
#define LocatorField(holder) ((holder).rlocator)
#endif

#if PG_VERSION_NUM < 170000
typedef BackendId ProcNumber;
#define INVALID_PROC_NUMBER InvalidBackendId
#define ProcNumberForTempRelations() BackendIdForTempRelations()
#define MyBackendIndex() (MyBackendId - 1)
#else
#define MyBackendIndex() MyProcNumber
#endif

/* Write the path of a fork's first segment to a buffer of MAXPGPATH bytes. */
static inline void
compat_fork_path(char *path, RelFileLocator locator, ProcNumber owner, ForkNumber fork)
{
#if PG_VERSION_NUM < 180000
	char *allocated = relpathbackend(locator, owner, fork);

	strlcpy(path, allocated, MAXPGPATH);
	pfree(allocated);
#else
	RelPathStr built = relpathbackend(locator, owner, fork);

	strlcpy(path, built.str, MAXPGPATH);
#endif
}

/* The server's own discard and truncate, in the form that a critical section may call. */
#if PG_VERSION_NUM < 180000
#define compat_smgrtruncate smgrtruncate2
#else
#define compat_smgrtruncate smgrtruncate
#endif

/*
 * Buffers
 */

/*
 * If an asynchronous read or write is attached to the buffer, wait for it and
 * return true.  Sleeping would not do: under io_uring it is the waiter that
 * collects the completion.
 */
static inline bool
compat_wait_for_async_io(BufferDesc *desc, bool local)
{
#if PG_VERSION_NUM >= 180000
	PgAioWaitRef io;

	if (local)
		io = desc->io_wref;
	else
	{
		uint32 state = LockBufHdr(desc);

		io = desc->io_wref;
		UnlockBufHdr(desc, state);
	}
	if (!pgaio_wref_valid(&io))
		return false;
	pgaio_wref_wait(&io);
	return true;
#else
	return false;
#endif
}

/*
 * Before 18 the table that maps tags to local buffers is private, so a
 * discarded page keeps its tag until the clock sweep comes by.  On 16 and 17
 * ExtendBufferedRelLocal() hands such a buffer out as a new page without
 * clearing it, so we must.
 */
#define LOCAL_DISCARD_ZEROES_PAGE (PG_VERSION_NUM >= 160000 && PG_VERSION_NUM < 180000)

/* Make an unpinned local buffer forget its page. */
static inline void
compat_invalidate_local_buffer(int index)
{
	BufferDesc *desc = &LocalBufferDescriptors[index];

#if PG_VERSION_NUM >= 180000
	InvalidateLocalBuffer(desc, true);
#else
	uint32 state = pg_atomic_read_u32(&desc->state);

#if LOCAL_DISCARD_ZEROES_PAGE
	if (LocalBufferBlockPointers[index] != NULL)
		memset(LocalBufferBlockPointers[index], 0, BLCKSZ);
#endif
	state &= ~(BUF_FLAG_MASK | BUF_USAGECOUNT_MASK);
	pg_atomic_unlocked_write_u32(&desc->state, state | BM_TAG_VALID);
#endif
}

/*
 * Reading a range of main-fork blocks forwards.  Where the server has no read
 * streams, the caller asks the kernel to read ahead.
 */
#define HAVE_READ_STREAMS (PG_VERSION_NUM >= 170000)

typedef struct BlockReader
{
	Relation rel;
	BufferAccessStrategy ring;
	BlockNumber next;
	BlockNumber end;
#if HAVE_READ_STREAMS
	ReadStream *stream;
#endif
} BlockReader;

#if HAVE_READ_STREAMS
static inline BlockNumber
compat_reader_supply(ReadStream *stream, void *arg, void *per_buffer_data)
{
	BlockReader *reader = arg;

	return reader->next < reader->end ? reader->next++ : InvalidBlockNumber;
}
#endif

static inline void
compat_reader_begin(BlockReader *reader, Relation rel, BufferAccessStrategy ring, BlockNumber first,
					BlockNumber end)
{
	*reader = (BlockReader){.rel = rel, .ring = ring, .next = first, .end = end};
#if HAVE_READ_STREAMS
	reader->stream = read_stream_begin_relation(READ_STREAM_MAINTENANCE | READ_STREAM_FULL, ring,
												rel, MAIN_FORKNUM, compat_reader_supply, reader, 0);
#endif
}

/* The next block, pinned.  Call it once for each block of the range. */
static inline Buffer
compat_reader_next(BlockReader *reader)
{
#if HAVE_READ_STREAMS
	return read_stream_next_buffer(reader->stream, NULL);
#else
	return ReadBufferExtended(reader->rel, MAIN_FORKNUM, reader->next++, RBM_NORMAL, reader->ring);
#endif
}

static inline void
compat_reader_end(BlockReader *reader)
{
#if HAVE_READ_STREAMS
	read_stream_end(reader->stream);
#endif
}

/*
 * VACUUM
 */

/* From 18, naming an inheritance parent names its children too. */
#define VACUUM_INCLUDES_CHILDREN (PG_VERSION_NUM >= 180000)

/* VACUUM's test of the current user's rights, without its warning. */
static inline bool
compat_may_vacuum(Oid relid, bool shared)
{
	Oid user = GetUserId();

#if PG_VERSION_NUM < 160000
	return (!shared && pg_database_ownercheck(MyDatabaseId, user)) ||
		   pg_class_ownercheck(relid, user);
#else
	if (!shared && object_ownercheck(DatabaseRelationId, MyDatabaseId, user))
		return true;
#if PG_VERSION_NUM < 170000
	return object_ownercheck(RelationRelationId, relid, user);
#else
	return pg_class_aclcheck(relid, user, ACL_MAINTAIN) == ACLCHECK_OK;
#endif
#endif
}

/* The same test, with the warning. */
#if PG_VERSION_NUM < 170000
#define vacuum_is_permitted_for_relation vacuum_is_relation_owner
#endif

/* Would a VACUUM with no TRUNCATE option truncate this relation? */
static inline bool
compat_vacuum_truncates(Relation rel)
{
	const StdRdOptions *options = (const StdRdOptions *) rel->rd_options;

#if PG_VERSION_NUM < 180000
	return options == NULL || options->vacuum_truncate;
#else
	return options != NULL && options->vacuum_truncate_set ? options->vacuum_truncate
														   : vacuum_truncate;
#endif
}

/* "Snapshot too old" is detected from page LSNs, so under it no page may be removed. */
static inline bool
compat_old_snapshots_need_pages(void)
{
#if PG_VERSION_NUM < 170000
	return old_snapshot_threshold >= 0;
#else
	return false;
#endif
}

static inline bool
compat_failsafe_applies(TransactionId relfrozenxid, MultiXactId relminmxid)
{
#if PG_VERSION_NUM < 160000
	return vacuum_xid_failsafe_check(relfrozenxid, relminmxid);
#else
	struct VacuumCutoffs cutoffs = {.relfrozenxid = relfrozenxid, .relminmxid = relminmxid};

	return vacuum_xid_failsafe_check(&cutoffs);
#endif
}

static inline void
compat_start_cost_delay(void)
{
	/* A parallel VACUUM that failed leaves this pointing into memory that is gone. */
	VacuumSharedCostBalance = NULL;
	VacuumCostBalance = 0;
#if PG_VERSION_NUM < 160000
	VacuumCostActive = VacuumCostDelay > 0;
#else
	VacuumUpdateCosts();
#endif
}

#if PG_VERSION_NUM < 180000
#define vacuum_delay_point(is_analyze) vacuum_delay_point()
#endif

/* Store a heap's page counts in pg_class, leaving all else as it is. */
static inline void
compat_update_page_counts(Relation rel, BlockNumber pages)
{
	BlockNumber visible;
	BlockNumber frozen;

	visibilitymap_count(rel, &visible, &frozen);
	visible = Min(visible, pages);

	/* Pages added since reltuples was counted hold rows that it does not include. */
	pages = Min(pages, (BlockNumber) rel->rd_rel->relpages);
#if PG_VERSION_NUM < 180000
	vac_update_relstats(rel, pages, rel->rd_rel->reltuples, visible, rel->rd_rel->relhasindex,
						InvalidTransactionId, InvalidMultiXactId, NULL, NULL, true);
#else
	vac_update_relstats(rel, pages, rel->rd_rel->reltuples, visible, Min(frozen, visible),
						rel->rd_rel->relhasindex, InvalidTransactionId, InvalidMultiXactId, NULL,
						NULL, true);
#endif
}

/*
 * Miscellany
 */

#if PG_VERSION_NUM < 170000
#define WaitEventExtensionNew(name) PG_WAIT_EXTENSION
#endif

static inline void
compat_disable_transaction_timeout(void)
{
#if PG_VERSION_NUM >= 170000
	SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

/* Memory for the "extra" of a setting's check hook; NULL if there is none. */
#if PG_VERSION_NUM < 160000
#define compat_guc_malloc(size) malloc(size)
#else
#define compat_guc_malloc(size) guc_malloc(LOG, size)
#endif

#endif /* FASTDROP_COMPAT_H */
