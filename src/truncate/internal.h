/*
 * internal.h
 *		What the files of this folder share.  README.md defines the words.
 */
#ifndef FASTDROP_TRUNCATE_INTERNAL_H
#define FASTDROP_TRUNCATE_INTERNAL_H

#include "compat/truncate.h"
#include "relfile/relfile.h"
#include "truncate/truncate.h"

/* Why a table was left to the server, as fastdrop.stats shows it. */
#define REASON_FOREIGN_TABLE "the statement has a foreign table"
#define REASON_CATALOG "a table is a system catalog"
#define REASON_PART_LOCKED "another session has locked an index or a TOAST table"
#define REASON_OLD_PART "not every file is new in this subtransaction"
#define REASON_OUTER_FILES "an empty table has files from an outer subtransaction"
#define REASON_INSIDE_ALTER "the TRUNCATE is part of an ALTER TABLE"
#define REASON_OLD_SNAPSHOT "old_snapshot_threshold is set"
#define REASON_USED_FILES "an empty table has files that are not as good as new"
#define REASON_INDEX_UNKNOWN "an empty table has an index that is not known to be empty"
#define REASON_INDEX_UNUSABLE "an empty table has an index that is not usable by all"
#define REASON_INDEX_IN_USE "an empty table has an index that is in use"
#define REASON_INDEX_FUNCTION "an empty table has an index that calls a user's function"
#define REASON_INDEX_COLLATION "an empty table has an index whose collation has changed"
#define REASON_WRITTEN_LATER "the transaction went on to write to an empty table"

/* targets.c */

typedef struct Targets
{
	List *tables; /* open and locked, without duplicates, in the server's order */
	List *relids; /* the same, as OIDs */
	List *logged; /* the OIDs that logical decoding must hear of */
	HTAB *seen;
	List *sequences; /* the OIDs of those to restart */
	List *owners;	 /* for each of those, the OID of its table */
	bool has_foreign_table;
	bool has_triggers;
} Targets;

extern void targets_open(Targets *targets, const List *names);
extern void targets_follow_keys(Targets *targets, DropBehavior behavior);
extern void targets_lock_sequences(Targets *targets);
extern void targets_close(Targets *targets);

/* empty.c */
extern int empty_keep_table(Relation table, bool inside_alter_table);
extern bool empty_keep_sequence(Oid relid, Oid owner);

/* kept.c */
extern void kept_add_table(Relation table, int nparts);
extern void kept_add_sequence(Oid relid, Oid owner);
extern void kept_uncount(Oid relid);
extern bool kept_any(void);
extern bool kept_has_old_files(Oid relid);
extern bool kept_before_subtransaction(Oid relid);
extern List *kept_tables(void);
extern void kept_before_write(Oid relid, char relkind, bool try_again);

/* parts.c */
extern List *parts_try_open(Relation table, LOCKMODE mode);
extern void parts_close(List *parts, LOCKMODE release);
extern void parts_renew(Relation table);
extern bool part_has_estimates(Relation part);
extern void part_refresh_row(Relation part);

/* sequence.c */
extern bool sequence_is_untouched(const FormData_pg_class *sequence);
extern void sequence_restart(Oid relid);

/* Does the file go away if this subtransaction rolls back?  The server's own test. */
static inline bool
has_new_file(Relation rel)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	return rel->rd_createSubid == current || rel->rd_newRelfilelocatorSubid == current;
}

/* Does it go away if the whole transaction does? */
static inline bool
has_file_from_this_transaction(Relation rel)
{
	return rel->rd_createSubid != InvalidSubTransactionId ||
		   rel->rd_firstRelfilelocatorSubid != InvalidSubTransactionId;
}

#endif /* FASTDROP_TRUNCATE_INTERNAL_H */
