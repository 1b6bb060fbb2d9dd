/*
 * vacant.h
 *		Proving that a relation's files hold nothing.
 */
#ifndef FASTDROP_RELFILE_VACANT_H
#define FASTDROP_RELFILE_VACANT_H

#include "access/tableam.h"

#include "compat/files.h"

extern bool vacant_heap(Relation heap);
extern bool vacant_index(Relation index, BlockNumber *nblocks);
extern bool vacant_form_is_fixed(Oid access_method);

/* Other table access methods lay out and truncate their storage in their own way. */
static inline bool
is_plain_heap(Relation rel)
{
	return rel->rd_tableam == GetHeapamTableAmRoutine();
}

#endif /* FASTDROP_RELFILE_VACANT_H */
