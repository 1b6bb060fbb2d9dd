/*
 * kept.c
 *		The tables that kept their files in a TRUNCATE of this transaction.
 *
 * On the stock server such a table would now have files that a rollback removes.
 * That matters only if the transaction goes on to use it, and then we make them,
 * as copies of the old ones.  empty_watch.c says when.
 *
 * A file that outlives a rollback is never marked as new, and a table's parts
 * get their new files together.  The server looks only at the heap before it
 * cuts all of them, and a crash would leave an old index without its metapage.
 *
 * A "level" is a subtransaction together with its committed children.  The files
 * are normally made at the level that truncated the table, and before it has
 * rows.  Another library's C code can write to a table or start a subtransaction
 * unseen, so neither is relied on.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/memutils.h"

#include "drop/drop.h"
#include "relfile/renew.h"
#include "truncate/kept.h"
#include "truncate/running.h"

typedef struct KeptTable
{
	Oid relid;
	SubTransactionId kept_in;
	bool is_partition;
} KeptTable;

static HTAB *kept = NULL;
static int partitions_kept = 0;

static KeptTable *
find(Oid relid)
{
	return kept == NULL ? NULL : hash_search(kept, &relid, HASH_FIND, NULL);
}

static void
forget(const KeptTable *entry)
{
	partitions_kept -= entry->is_partition;
	(void) hash_search(kept, &entry->relid, HASH_REMOVE, NULL);
}

/* IDs only rise, so a higher one that was not rolled back is a committed child's. */
static bool
is_of_this_level(const KeptTable *entry)
{
	return entry->kept_in >= GetCurrentSubTransactionId();
}

bool
kept_any(void)
{
	return kept != NULL && hash_get_num_entries(kept) > 0;
}

bool
kept_at_any_level(Relation table)
{
	return find(RelationGetRelid(table)) != NULL;
}

/* Would the stock server regard the table's files as new in this subtransaction? */
bool
kept_at_this_level(Relation table)
{
	const KeptTable *entry = find(RelationGetRelid(table));

	return entry != NULL && is_of_this_level(entry);
}

void
kept_remember(Relation table)
{
	KeptTable entry = {RelationGetRelid(table), GetCurrentSubTransactionId(),
					   table->rd_rel->relispartition};

	Assert(!kept_at_any_level(table));
	if (kept == NULL)
	{
		HASHCTL spec = {
			.keysize = sizeof(Oid), .entrysize = sizeof(KeptTable), .hcxt = TopTransactionContext};

		kept = hash_create("pg_fastdrop kept tables", 256, &spec,
						   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	*(KeptTable *) hash_search(kept, &entry.relid, HASH_ENTER, NULL) = entry;
	partitions_kept += entry.is_partition;
}

static void
renew_parts(Relation table, bool mark_as_new)
{
	SubTransactionId current = GetCurrentSubTransactionId();
	List *parts = parts_open(table);
	ListCell *cell;

	foreach(cell, parts)
	{
		Relation part = lfirst(cell);

		if (has_new_file(part))
			continue;

		/* A file that a committed child gave it lacks only the mark. */
		if (part->rd_firstRelfilelocatorSubid != current)
		{
			renew_file(part);
			drop_note_scheduled(2);
		}

		/*
		 * Below the level that truncated the table, COPY FREEZE must be refused and
		 * TRUNCATE must not work in place.  The server allows this mark to be lost.
		 */
		part->rd_newRelfilelocatorSubid = mark_as_new ? current : InvalidSubTransactionId;
	}
	parts_close(parts);
}

/* Returns whether the table is now as the stock server would have it, and will stay so. */
static bool
renew_entry(const KeptTable *entry)
{
	Relation table = try_relation_open(entry->relid, NoLock);
	bool is_due = is_of_this_level(entry);

	if (table == NULL)
		return is_due;

	/* A file cannot be replaced under a scan. */
	if (running_table_has_other_use(table))
		is_due = false;
	else if (is_due || has_new_file(table))
		renew_parts(table, true);
	else if (!has_file_from_this_transaction(table))
		renew_parts(table, false);
	relation_close(table, NoLock);
	return is_due;
}

/* If the table kept its files, give it new ones. */
void
kept_renew(Oid relid)
{
	const KeptTable *entry = find(relid);

	if (entry != NULL && renew_entry(entry))
		forget(entry);
}

/* Make sure that no file which a rollback would bring back is cut. */
void
kept_before_emptying_in_place(Relation table)
{
	const KeptTable *entry = find(RelationGetRelid(table));

	if (entry == NULL)
		return;
	renew_parts(table, true);
	if (is_of_this_level(entry))
		forget(entry);
}

static void
renew_many(bool only_partitions)
{
	HASH_SEQ_STATUS scan;
	const KeptTable *entry;

	hash_seq_init(&scan, kept);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if ((entry->is_partition || !only_partitions) && renew_entry(entry))
			forget(entry);
	}
}

void
kept_renew_all(void)
{
	if (kept_any())
		renew_many(false);
}

void
kept_renew_partitions(void)
{
	if (partitions_kept > 0)
		renew_many(true);
}

/* After the rollback of a subtransaction. */
void
kept_forget_since(SubTransactionId subid)
{
	HASH_SEQ_STATUS scan;
	const KeptTable *entry;

	if (!kept_any())
		return;
	hash_seq_init(&scan, kept);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->kept_in >= subid)
			forget(entry);
	}
}

/* The memory goes with the transaction. */
void
kept_forget_all(void)
{
	kept = NULL;
	partitions_kept = 0;
}
