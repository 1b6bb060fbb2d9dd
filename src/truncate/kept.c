/*
 * kept.c
 *		The relations that kept their files in a TRUNCATE of this transaction.
 *
 * New files matter only to a transaction that goes on to write.  The rule: just
 * before a write to a kept relation, if it is still empty and not open, truncate
 * it for real with the server's functions.  That is always safe.  So is missing
 * the moment: a rollback then leaves dead rows or a gap in a sequence, as it does
 * after DELETE.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/memutils.h"

#include "ledger.h"
#include "truncate/internal.h"

typedef struct Kept
{
	Oid relid;
	SubTransactionId kept_in; /* the outermost that kept its files, or invalid */
	SubTransactionId last_kept_in;
	bool is_table;
	bool is_partition;
	bool is_due;	 /* has no write come since it was last kept? */
	int counted;	 /* see count_as() */
	List *sequences; /* the entries of a table's kept sequences, even if it was not kept itself */
} Kept;

static void undo_keeping(void *entry);

/* All that TRUNCATE remembers from one statement to the next. */
static struct
{
	HTAB *by_oid;		 /* of Kept, in the transaction's memory; NULL while there is none */
	Ledger kept;		 /* pointers to the entries whose kept_in is valid */
	bool partitions_due; /* false if no partition is_due */
	Counters counts;	 /* of the relations that have had no new files so far */
} transaction = {.kept = {.entry_size = sizeof(Kept *), .undo = undo_keeping}};

static Kept *
find(Oid relid)
{
	return transaction.by_oid ? hash_search(transaction.by_oid, &relid, HASH_FIND, NULL) : NULL;
}

static Kept *
find_or_add(Oid relid)
{
	HASHCTL spec = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Kept), .hcxt = TopTransactionContext};
	Kept *entry;
	bool found;

	if (transaction.by_oid == NULL)
		transaction.by_oid = hash_create("pg_fastdrop kept relations", 256, &spec,
										 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	entry = hash_search(transaction.by_oid, &relid, HASH_ENTER, &found);
	if (!found)
		*entry = (Kept){.relid = relid};
	return entry;
}

/* Set how many parts a relation adds to the counters: none once it has had new files. */
static void
count_as(Kept *entry, int nparts)
{
	transaction.counts.relations += nparts - entry->counted;
	if (entry->is_table)
		transaction.counts.skipped += (nparts > 0) - (entry->counted > 0);
	entry->counted = nparts;
}

static Kept *
keep(Oid relid, bool is_table, int nparts)
{
	Kept *entry = find_or_add(relid);

	Assert(CheckRelationOidLockedByMe(relid, AccessExclusiveLock, false));
	if (entry->kept_in == InvalidSubTransactionId)
	{
		*(Kept **) ledger_append(&transaction.kept) = entry;
		entry->kept_in = GetCurrentSubTransactionId();
	}
	entry->last_kept_in = GetCurrentSubTransactionId();
	entry->is_table = is_table;
	entry->is_due = true;
	count_as(entry, nparts);
	return entry;
}

static void
undo_keeping(void *entry)
{
	(*(Kept **) entry)->kept_in = InvalidSubTransactionId;
}

/* Note that a TRUNCATE left a table, which has this many parts, its old files. */
void
kept_add_table(Relation table, int nparts)
{
	Kept *entry = keep(RelationGetRelid(table), true, nparts);

	entry->is_partition = table->rd_rel->relispartition;
	transaction.partitions_due |= entry->is_partition;
}

/* Note that RESTART IDENTITY left a sequence of the table "owner" its file. */
void
kept_add_sequence(Oid relid, Oid owner)
{
	Kept *sequence = keep(relid, false, 1);
	Kept *table = find_or_add(owner);
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	table->sequences = list_append_unique_ptr(table->sequences, sequence);
	MemoryContextSwitchTo(caller);
}

/* Do not count a relation as kept, unless it is kept again. */
void
kept_uncount(Oid relid)
{
	Kept *entry = find(relid);

	if (entry != NULL)
		count_as(entry, 0);
}

/* Has this transaction kept any relation, other than in a subtransaction that failed? */
bool
kept_any(void)
{
	return transaction.kept.count > 0;
}

/* The OIDs of the kept tables, in the order of their TRUNCATE.  Some may have been dropped. */
List *
kept_tables(void)
{
	Kept *const *entries = transaction.kept.entries;
	List *relids = NIL;

	for (int i = 0; i < transaction.kept.count; i++)
	{
		if (entries[i]->is_table)
			relids = lappend_oid(relids, entries[i]->relid);
	}
	return relids;
}

/* Open a kept relation, unless it has been dropped or has new files by now. */
static Relation
open_if_old(const Kept *entry)
{
	Relation rel;

	if (entry == NULL || entry->kept_in == InvalidSubTransactionId)
		return NULL;
	rel = try_relation_open(entry->relid, NoLock);
	if (rel == NULL || !has_file_from_this_transaction(rel))
		return rel;
	relation_close(rel, NoLock);
	return NULL;
}

/* Does the table have old files, where the server's TRUNCATE would have left it new ones? */
bool
kept_has_old_files(Oid relid)
{
	const Kept *entry = find(relid);
	Relation table = open_if_old(entry);

	if (table != NULL)
		relation_close(table, NoLock);
	return table != NULL && entry->is_table;
}

/* Does the table have old files, which it last kept before this subtransaction began? */
bool
kept_before_subtransaction(Oid relid)
{
	return kept_has_old_files(relid) && find(relid)->last_kept_in < GetCurrentSubTransactionId();
}

/* Truncate a table for real, if that loses nothing and need not wait for a part. */
static bool
renew_table(Relation table)
{
	List *parts;

	if (part_has_estimates(table) || !vacant_heap(table))
		return false;
	parts = parts_try_open(table, AccessExclusiveLock);
	if (parts == NIL)
		return false;
	parts_close(parts, NoLock);
	parts_renew(table);
	count_fallback(PATH_EMPTY, REASON_WRITTEN_LATER);
	return true;
}

/*
 * The same for a sequence.  Rolling back a later subtransaction must not undo
 * nextval(), so none may make the file.  IDs only rise, so a kept_in that is higher
 * than the current one is a committed child's.
 */
static bool
renew_sequence(Relation sequence, SubTransactionId kept_in)
{
	if (kept_in < GetCurrentSubTransactionId() || !sequence_is_untouched(sequence->rd_rel))
		return false;
	sequence_restart(RelationGetRelid(sequence));
	return true;
}

/* Apply the rule to one relation, and then to its sequences. */
static void
renew(Kept *entry, bool try_again)
{
	Relation rel = entry->is_due || try_again ? open_if_old(entry) : NULL;
	ListCell *cell;

	entry->is_due = false;
	if (rel != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (rel->rd_refcnt == 1 &&
			(entry->is_table ? renew_table(rel) : renew_sequence(rel, entry->kept_in)))
			count_as(entry, 0);
		relation_close(rel, NoLock);
	}
	foreach(cell, entry->sequences)
		renew(lfirst(cell), try_again);
}

/*
 * Apply the rule before a write to a relation, which need not be kept.  Only the
 * first write after a TRUNCATE has an effect, unless try_again is set: a series of
 * savepoints that are rolled back must not make files in each.
 */
void
kept_before_write(Oid relid, char relkind, bool try_again)
{
	Kept *entry = find(relid);

	/*
	 * An index build, which is a restricted operation, cannot start another.  And a
	 * query that locks or writes rows of pg_class must not have them replaced under it.
	 */
	if (IsInParallelMode() || InSecurityRestrictedOperation() ||
		CheckRelationOidLockedByMe(RelationRelationId, RowShareLock, true))
		return;
	if (entry != NULL)
		renew(entry, try_again);

	/* Rows are routed to partitions with no hook. */
	if (relkind == RELKIND_PARTITIONED_TABLE && transaction.partitions_due)
	{
		transaction.partitions_due = false;
		for (int i = 0; i < transaction.kept.count; i++)
		{
			entry = ((Kept **) transaction.kept.entries)[i];
			if (entry->is_partition)
				renew(entry, false);
		}
	}
}

/* Forget what a subtransaction kept, as it is rolled back. */
void
truncate_undo_since(SubTransactionId subid)
{
	ledger_undo_since(&transaction.kept, subid);
}

/*
 * Called at commit, abort and PREPARE, and raises no error.  Only now is it known
 * which relations did without new files, so here they are counted.
 */
void
truncate_end_transaction(void)
{
	Tally tally;

	if (likely(transaction.by_oid == NULL))
		return;
	tally_begin(&tally);
	tally.counts = transaction.counts;
	tally_publish(&tally, PATH_EMPTY);

	transaction.by_oid = NULL;
	transaction.counts = (Counters){0};
	transaction.partitions_due = false;
	ledger_clear(&transaction.kept);
}
