/*
 * buffers.h
 *		Buffer descriptors, on every supported server.  Only buffers/ includes this.
 */
#ifndef FASTDROP_COMPAT_BUFFERS_H
#define FASTDROP_COMPAT_BUFFERS_H

#include "access/transam.h"
#include "storage/buf_internals.h"
#include "utils/wait_event.h"

#include "compat/files.h"

#if PG_VERSION_NUM >= 180000
#include "storage/aio.h"
#endif

#if PG_VERSION_NUM < 160000
#define InitBufferTag(tag, locator, fork, block) INIT_BUFFERTAG(*(tag), *(locator), fork, block)
#define ClearBufferTag(tag) CLEAR_BUFFERTAG(*(tag))
#define BufferTagsEqual(a, b) BUFFERTAGS_EQUAL(*(a), *(b))
#define BufTagGetRelNumber(tag) ((tag)->rnode.relNode)
#define BufTagGetRelFileLocator(tag) ((tag)->rnode)
#define BufTagGetForkNum(tag) ((tag)->forkNum)
#endif

/* The OID that is handed out next, read without its lock. */
#if PG_VERSION_NUM >= 170000
#define compat_next_oid() (TransamVariables->nextOid)
#else
#define compat_next_oid() (ShmemVariableCache->nextOid)
#endif

/* The most blocks that the server adds to a fork in one go.  It tags their buffers first. */
#if PG_VERSION_NUM >= 160000
#define LARGEST_EXTENSION 64
#else
#define LARGEST_EXTENSION 1
#endif

/* From 19 a buffer's state has 64 bits, and some of them can change while its header is locked. */
#if PG_VERSION_NUM >= 190000
typedef uint64 BufferState;
#define compat_buffer_state(desc) pg_atomic_read_u64(&(desc)->state)
#else
typedef uint32 BufferState;
#define compat_buffer_state(desc) pg_atomic_read_u32(&(desc)->state)
#endif

/* Unlock a header, given what LockBufHdr() returned, and change its flags. */
static inline void
compat_unlock_header(BufferDesc *desc, BufferState state, BufferState set, BufferState clear)
{
#if PG_VERSION_NUM >= 190000
	(void) UnlockBufHdrExt(desc, state, set, clear, 0);
#else
	UnlockBufHdr(desc, (state | set) & ~clear);
#endif
}

/* 19 has no list of free buffers: the clock sweep finds them. */
static inline void
compat_free_buffer(BufferDesc *desc)
{
#if PG_VERSION_NUM < 190000
	StrategyFreeBuffer(desc);
#endif
}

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
		BufferState state = LockBufHdr(desc);

		io = desc->io_wref;
		compat_unlock_header(desc, state, 0, 0);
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

#endif /* FASTDROP_COMPAT_BUFFERS_H */
