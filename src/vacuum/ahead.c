/*
 * ahead.c
 *		What we do about a heap before the server opens it to vacuum it.
 *
 * To "mask" a heap is to set vacuum_truncate = off in this process's relation
 * cache, where vacuum_rel() looks it up.  Nothing is stored, and no other process
 * can tell.  If the entry is rebuilt the mask is gone and the server truncates,
 * which is slow but right.  A mask never outlives the vacuum that it was for.
 *
 * We also note the heap's age, which is gone once it has been vacuumed, and from
 * which alone we can tell on version 15 whether the failsafe forbade truncation.
 * Likewise we note which pages the vacuum will skip; see skips.c.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/reloptions.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "compat/vacuum.h"
#include "probe.h"
#include "relfile/relfile.h"
#include "vacuum/ahead.h"

/* Stands in for rd_options, and is freed by the cache like them.  Its size gives it away. */
typedef struct Mask
{
	StdRdOptions options;
	bool had_options;
	StdRdOptions original;
} Mask;

typedef struct Expected
{
	Oid relid; /* the key */
	TransactionId frozen_xid;
	MultiXactId min_multixact;
	BlockNumber skipped_to;
	bool masked;
	Relation nailed; /* its entry, if that is one which the cache never rebuilds */
} Expected;

static HTAB *expected = NULL;

static bool
is_masked(Relation rel)
{
	return rel->rd_options != NULL && VARSIZE(rel->rd_options) == sizeof(Mask);
}

static void
put_mask_on(Relation rel)
{
	const bytea *options = rel->rd_options != NULL
							   ? rel->rd_options
							   : heap_reloptions(rel->rd_rel->relkind, (Datum) 0, false);
	Mask *mask = MemoryContextAlloc(CacheMemoryContext, sizeof(Mask));

	mask->options = mask->original = *(const StdRdOptions *) options;
	mask->had_options = rel->rd_options != NULL;
	compat_forbid_truncation(&mask->options);
	SET_VARSIZE(mask, sizeof(Mask));
	if (mask->had_options)
		pfree(rel->rd_options);
	rel->rd_options = (bytea *) mask;
}

/* Returns whether it was still on. */
static bool
take_mask_off(Relation rel)
{
	Mask *mask = (Mask *) rel->rd_options;

	if (!is_masked(rel))
		return false;
	mask->options = mask->original;
	if (!mask->had_options)
	{
		rel->rd_options = NULL;
		pfree(mask);
	}
	return true;
}

/* Waits for nothing: whoever keeps even readers out will have the entry rebuilt anyway. */
static void
visit_heap(Expected *heap, bool mask, Skipping skipping)
{
	Relation rel;

	if (!ConditionalLockRelationOid(heap->relid, AccessShareLock))
		return;
	rel = try_relation_open(heap->relid, NoLock);
	if (rel != NULL)
	{
		if (is_plain_heap(rel))
			heap->skipped_to = skips_forecast(rel, skipping);
		if (mask && is_plain_heap(rel) && compat_vacuum_truncates(rel))
		{
			heap->masked = true;
			heap->nailed = rel->rd_isnailed ? rel : NULL;
			put_mask_on(rel);
		}
		relation_close(rel, NoLock);
	}
	UnlockRelationOid(heap->relid, AccessShareLock);
	if (mask)
		probe("vacuum-after-mask");
}

static Expected *
find_expected(Oid relid)
{
	return expected != NULL ? hash_search(expected, &relid, HASH_FIND, NULL) : NULL;
}

/* Note a relation that the server may be about to vacuum, and mask it if asked to. */
void
ahead_prepare(const Target *target, bool mask, Skipping skipping)
{
	Expected *heap;

	if (!RELKIND_HAS_TABLE_AM(target->relkind) || target->other_temp ||
		find_expected(target->relid) != NULL)
		return;
	if (expected == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Expected)};

		expected = hash_create("pg_fastdrop vacuum", 16, &control, HASH_ELEM | HASH_BLOBS);
	}

	heap = hash_search(expected, &target->relid, HASH_ENTER, NULL);
	*heap = (Expected){.relid = target->relid,
					   .frozen_xid = target->frozen_xid,
					   .min_multixact = target->min_multixact};
	if (target->visible_pages < SHORTEST_SKIP)
		skipping = SKIP_NOTHING;
	if (mask || skipping != SKIP_NOTHING)
		visit_heap(heap, mask, skipping);
}

/* Give a heap that has been vacuumed its own options back, and say what became of its mask. */
MaskFate
ahead_unmask(Relation rel)
{
	Expected *heap = find_expected(RelationGetRelid(rel));

	if (heap == NULL || !heap->masked)
		return MASK_NONE;
	heap->masked = false;
	return take_mask_off(rel) ? MASK_HELD : MASK_LOST;
}

/* What skips_forecast() said of a heap before its vacuum, or 0. */
BlockNumber
ahead_skipped_to(Relation rel)
{
	const Expected *heap = find_expected(RelationGetRelid(rel));

	return heap != NULL ? heap->skipped_to : 0;
}

/*
 * Did the failsafe forbid truncation in the heap's vacuum that just ended?  This
 * forgets the heap, so ahead_unmask() and ahead_skipped_to() must come first.
 */
bool
ahead_failsafe_was_used(Relation rel)
{
	Expected *heap = find_expected(RelationGetRelid(rel));
	bool used;

	if (heap == NULL)
		return compat_failsafe_was_used(rel->rd_rel->relfrozenxid, rel->rd_rel->relminmxid);
	Assert(!heap->masked);
	used = compat_failsafe_was_used(heap->frozen_xid, heap->min_multixact);
	(void) hash_search(expected, &heap->relid, HASH_REMOVE, NULL);
	return used;
}

/* Remove the masks that are left.  This reads no catalog, so it is safe during an abort. */
void
ahead_forget_all(void)
{
	HASH_SEQ_STATUS scan;
	const Expected *heap;

	if (expected == NULL)
		return;
	hash_seq_init(&scan, expected);
	while ((heap = hash_seq_search(&scan)) != NULL)
	{
		if (heap->masked && heap->nailed != NULL)
			(void) take_mask_off(heap->nailed);
		else if (heap->masked)
			RelationCacheInvalidateEntry(heap->relid);
	}
	hash_destroy(expected);
	expected = NULL;
}
