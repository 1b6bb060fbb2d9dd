/*
 * renew.h
 *		Giving relations new files and new catalog rows, which a rollback takes away.
 */
#ifndef FASTDROP_RELFILE_RENEW_H
#define FASTDROP_RELFILE_RENEW_H

#include "catalog/indexing.h"

#include "compat/truncate.h"

/* What pg_class tells the planner about a relation. */
typedef struct Estimates
{
	int32 pages;
	float4 tuples;
	int32 all_visible;
	int32 all_frozen;
} Estimates;

/* Keeps pg_class open for a series of rows.  It starts as all zeroes. */
typedef struct RowWriter
{
	Relation catalog;
	CatalogIndexState indexes;
	MultiXactId oldest_multi;
} RowWriter;

extern List *parts_open(Relation table);
extern void parts_close(List *parts);

extern int renew_table(Relation table);
extern void renew_file(Relation rel);
extern void renew_catalog_row(RowWriter *writer, Oid relid, Estimates estimates);
extern void renew_close_writer(RowWriter *writer);

static inline Estimates
estimates_of(Relation rel)
{
	return (Estimates){rel->rd_rel->relpages, rel->rd_rel->reltuples, rel->rd_rel->relallvisible,
					   ClassAllFrozen(rel->rd_rel)};
}

/* Those of a relation that has just been given a new file. */
static inline Estimates
estimates_unknown(void)
{
	return (Estimates){.tuples = -1};
}

static inline bool
estimates_equal(Estimates a, Estimates b)
{
	return a.pages == b.pages && a.tuples == b.tuples && a.all_visible == b.all_visible &&
		   a.all_frozen == b.all_frozen;
}

/* Does the file go away if this subtransaction rolls back?  The server's own test. */
static inline bool
has_new_file(Relation rel)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	return rel->rd_createSubid == current || rel->rd_newRelfilelocatorSubid == current;
}

static inline bool
has_file_from_this_transaction(Relation rel)
{
	return rel->rd_createSubid != InvalidSubTransactionId ||
		   rel->rd_firstRelfilelocatorSubid != InvalidSubTransactionId;
}

#endif /* FASTDROP_RELFILE_RENEW_H */
