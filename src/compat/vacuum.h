/*
 * vacuum.h
 *		VACUUM and reading a heap, on every supported server.
 */
#ifndef FASTDROP_COMPAT_VACUUM_H
#define FASTDROP_COMPAT_VACUUM_H

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "catalog/pg_database.h"
#include "commands/vacuum.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"

#include "compat/files.h"

#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#endif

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

#endif /* FASTDROP_COMPAT_VACUUM_H */
