/*
 * sequence.c
 *		Restarting a sequence, and telling when that would change nothing.
 *
 * The caller holds the sequence's AccessExclusiveLock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"

#include "drop/drop.h"
#include "truncate/internal.h"

/* Each restart discards a sequence's relcache entry, which costs more to build than this read. */
static Buffer
read_sequence(const FormData_pg_class *sequence, ForkNumber fork)
{
	Relation rel;
	Buffer buffer;

	if (sequence->relpersistence != RELPERSISTENCE_TEMP)
		return ReadBufferWithoutRelcache(files_locator(sequence), fork, 0, RBM_NORMAL, NULL,
										 sequence->relpersistence == RELPERSISTENCE_PERMANENT);
	rel = relation_open(sequence->oid, NoLock);
	buffer = ReadBufferExtended(rel, fork, 0, RBM_NORMAL, NULL);
	relation_close(rel, NoLock);
	return buffer;
}

/* Unlike a table, a sequence is read by the server's TRUNCATE too, and damage is an error there. */
static bool
sequence_is_at(const FormData_pg_class *sequence, ForkNumber fork, int64 start)
{
	Buffer buffer = read_sequence(sequence, fork);
	Page page = BufferGetPage(buffer);
	bool result = false;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (PageGetMaxOffsetNumber(page) == FirstOffsetNumber)
	{
		HeapTupleData tuple = {
			.t_data = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, FirstOffsetNumber))};
		const FormData_pg_sequence_data *state = (Form_pg_sequence_data) GETSTRUCT(&tuple);

		result = state->last_value == start && !state->is_called && state->log_cnt == 0;
	}
	UnlockReleaseBuffer(buffer);
	return result;
}

/*
 * Is the sequence as ResetSequence() would leave it?  One that hands out values
 * in batches never is: only a new file makes the sessions forget theirs.
 */
bool
sequence_is_untouched(const FormData_pg_class *sequence)
{
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence->oid));
	FormData_pg_sequence options;

	Assert(CheckRelationOidLockedByMe(sequence->oid, AccessExclusiveLock, false));
	if (!HeapTupleIsValid(tuple))
		return false;
	memcpy(&options, GETSTRUCT(tuple), offsetof(FormData_pg_sequence, seqcycle));
	ReleaseSysCache(tuple);

	return options.seqcache == 1 && sequence_is_at(sequence, MAIN_FORKNUM, options.seqstart) &&
		   (sequence->relpersistence != RELPERSISTENCE_UNLOGGED ||
			sequence_is_at(sequence, INIT_FORKNUM, options.seqstart));
}

/* Have the server restart a sequence, in a new file. */
void
sequence_restart(Oid relid)
{
	ResetSequence(relid);
	drop_note_scheduled(2);
}
