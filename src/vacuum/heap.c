/*
 * heap.c
 *		Trimming the heap that the server has just vacuumed.
 *
 * vacuum_rel() gives each heap a transaction, for VACUUM and autovacuum alike.
 * Just before its commit the heap is vacuumed, the server's lock is still held
 * and the process is still marked as a VACUUM.  A trim at that moment leaves no
 * gap in the lock, and waits for nothing that the server's truncation would not.
 *
 * Whenever the server would have been willing to truncate and we do not trim, a
 * fallback is counted.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/lsyscache.h"

#include "relfile/relfile.h"
#include "stats.h"
#include "trim/trim.h"
#include "vacuum/ahead.h"
#include "vacuum/heap.h"

#define REASON_OTHER_LOCKS "the table that was vacuumed could not be told from its locks"
#define REASON_OLD_SNAPSHOTS "old_snapshot_threshold is enabled"
#define REASON_MASK_LOST "a table's cache entry was rebuilt before it was vacuumed"

/*
 * Open the relation whose vacuum is about to commit, for RelationClose().
 * Returns NULL if the server skipped it, for then it has released the lock.
 * If it is the turn of a TOAST table, the owner is still locked as well.
 */
Relation
vacuum_heap_open(FastPath path, bool toast_turn)
{
	List *locked = locks_held_for_vacuum();
	int owners = toast_turn ? 1 : 0;

	Assert((MyProc->statusFlags & PROC_IN_VACUUM) != 0);

	if (list_length(locked) <= owners)
		return NULL;
	if (list_length(locked) > owners + 1)
	{
		count_fallback(path, REASON_OTHER_LOCKS);
		return NULL;
	}
	if (toast_turn && get_rel_relkind(linitial_oid(locked)) != RELKIND_TOASTVALUE)
		return RelationIdGetRelation(lsecond_oid(locked));
	return RelationIdGetRelation(linitial_oid(locked));
}

/* Why the tail of a heap that may be truncated is not ours to cut, or NULL. */
static const char *
find_doubt(const VacuumRules *rules, MaskFate mask)
{
	if (compat_old_snapshots_need_pages())
		return REASON_OLD_SNAPSHOTS;
	if (rules->option_added || mask == MASK_HELD)
		return NULL;
	if (mask == MASK_NONE)
		return rules->unmasked_reason;

	/*
	 * The mask went before or after the server looked.  Asking for the exclusive
	 * lock gives the transaction an ID, so that tells which, if it matters.
	 */
	return TransactionIdIsValid(GetTopTransactionIdIfAny()) ? REASON_MASK_LOST : NULL;
}

/*
 * Trim the heap that vacuum_heap_open() found, if the server would have
 * truncated it.  Returns whether *result was filled in.
 */
bool
vacuum_heap_trim(Relation rel, const VacuumRules *rules, TrimResult *result)
{
	TrimOptions options = {.path = rules->path, .in_vacuum = true};
	MaskFate mask;
	const char *doubt;

	if (!is_plain_heap(rel))
	{
		count_fallback(rules->path, REASON_NOT_HEAP);
		return false;
	}

	mask = ahead_unmask(rel);
	options.skipped_to = ahead_skipped_to(rel);
	if (ahead_failsafe_was_used(rel) || !(rules->forced || compat_vacuum_truncates(rel)))
		return false;
	doubt = find_doubt(rules, mask);
	if (doubt != NULL)
	{
		count_fallback(rules->path, doubt);
		return false;
	}

	trim_heap(rel, &options, result);

	/* With wal_level = minimal there is no such ID, and the server may have been there first. */
	if (mask == MASK_LOST && !XLogStandbyInfoActive() && result->empty_pages == 0)
		count_fallback(rules->path, REASON_MASK_LOST);
	return true;
}
