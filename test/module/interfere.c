/*
 * interfere.c
 *		Puts a server in states that SQL reaches only by chance.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "fmgr.h"
#include "utils/resowner.h"

#include "compat/buffers.h"
#include "probe.h"

#if PG_VERSION_NUM < 170000
#define TransamVariables ShmemVariableCache
#endif

PG_FUNCTION_INFO_V1(fastdrop_test_hold_buffer);
PG_FUNCTION_INFO_V1(fastdrop_test_keep_pin);
PG_FUNCTION_INFO_V1(fastdrop_test_read_block);
PG_FUNCTION_INFO_V1(fastdrop_test_set_next_oid);

static void
set_io_in_progress(BufferDesc *desc, bool in_progress)
{
	BufferState state = LockBufHdr(desc);

	compat_unlock_header(desc, state, in_progress ? BM_IO_IN_PROGRESS : 0,
						 in_progress ? 0 : BM_IO_IN_PROGRESS);
	ConditionVariableBroadcast(BufferDescriptorGetIOCV(desc));
}

/*
 * Pin a relation's first page with no lock on the relation, as the background
 * writer does, while at the probe "buffer-held".  With a true second argument
 * the page also appears to be under I/O.
 */
Datum
fastdrop_test_hold_buffer(PG_FUNCTION_ARGS)
{
	const ProbeHook *hook = (ProbeHook *) find_rendezvous_variable(PROBE_RENDEZVOUS_NAME);
	Relation rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Buffer buffer = ReadBuffer(rel, 0);

	relation_close(rel, AccessShareLock);
	set_io_in_progress(GetBufferDescriptor(buffer - 1), PG_GETARG_BOOL(1));
	(*hook)("buffer-held");
	set_io_in_progress(GetBufferDescriptor(buffer - 1), false);
	ReleaseBuffer(buffer);
	PG_RETURN_VOID();
}

/* Pin a relation's first page until the transaction ends, without keeping the relation open. */
Datum
fastdrop_test_keep_pin(PG_FUNCTION_ARGS)
{
	Relation rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	ResourceOwner statement_owner = CurrentResourceOwner;

	CurrentResourceOwner = TopTransactionResourceOwner;
	(void) ReadBuffer(rel, 0);
	CurrentResourceOwner = statement_owner;
	relation_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}

/*
 * Read any block of any fork.  Past the end that fails, and leaves a tag in the
 * pool just as a failed extension does.
 */
Datum
fastdrop_test_read_block(PG_FUNCTION_ARGS)
{
	Relation rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	ForkNumber fork = forkname_to_number(PG_GETARG_CSTRING(1));

	ReleaseBuffer(ReadBufferExtended(rel, fork, PG_GETARG_INT32(2), RBM_NORMAL, NULL));
	relation_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}

/* Move the counter of OIDs and file numbers, as if it had wrapped around. */
Datum
fastdrop_test_set_next_oid(PG_FUNCTION_ARGS)
{
	LWLockAcquire(OidGenLock, LW_EXCLUSIVE);
	TransamVariables->nextOid = PG_GETARG_OID(0);
	TransamVariables->oidCount = 0;
	LWLockRelease(OidGenLock);
	PG_RETURN_VOID();
}
