/*
 * relfile.h
 *		Sizing, unlinking and shortening the files of relations.
 *
 * A function that returns a string returns NULL on success, and otherwise the
 * reason why the relations must be left to the server.
 */
#ifndef FASTDROP_RELFILE_H
#define FASTDROP_RELFILE_H

#include "access/tableam.h"

#include "buffers/buffers.h"
#include "compat/files.h"
#include "stats.h"

/* files.c */

extern RelFileLocator files_locator(const FormData_pg_class *form);
extern void files_segment_path(char *path, RelFileLocator locator, ProcNumber owner,
							   ForkNumber fork, BlockNumber segment);
extern bool files_fork_size(RelFileLocator locator, ProcNumber owner, ForkNumber fork,
							BlockNumber *nblocks);
extern bool files_can_open(RelFileLocator locator, ProcNumber owner, ForkNumber fork,
						   BlockNumber nblocks);
extern bool files_may_exist(RelFileLocator locator, ProcNumber owner);
extern void files_forget_sync(RelFileLocator locator, ForkNumber fork, BlockNumber segment);
extern void files_request_final_unlink(RelFileLocator locator);
extern void files_remove_but_placeholder(RelFileLocator locator);
extern void files_unlink_sized(RelFileLocator locator, ProcNumber owner, const BlockNumber *sizes);

/* remove.c */

#define REASON_FOREIGN_STORAGE "a relation uses another storage manager"
#define REASON_NO_SIZE "could not find the size of a file"

extern const char *removal_begin(DiscardBatch *batch, const RelFileLocator *locators, int count,
								 bool local);
extern const char *removal_measure(DiscardBatch *batch);
extern bool removal_reaches_threshold(const DiscardBatch *batch);
extern const char *removal_discard(DiscardBatch *batch, Tally *tally);
extern void removal_close_files(const RelFileLocator *locators, int count, ProcNumber owner);
extern void removal_unlink(const DiscardBatch *batch);
extern void removal_end(DiscardBatch *batch);

/* shorten.c */

#define REASON_NOT_HEAP "a table uses another access method"

extern void truncate_relation(Relation rel, BlockNumber nblocks, Tally *tally);
extern void truncate_table(Relation table, bool toast_is_sound, Tally *tally);
extern bool truncate_would_keep_estimates(Relation rel, BlockNumber nblocks);

/* vacant.c */

extern bool vacant_heap(Relation heap);
extern bool vacant_index(Relation index, BlockNumber *nblocks);
extern bool vacant_form_is_fixed(Oid access_method);

/* Other table access methods lay out and truncate their storage in their own way. */
static inline bool
is_plain_heap(Relation rel)
{
	return rel->rd_tableam == GetHeapamTableAmRoutine();
}

#endif /* FASTDROP_RELFILE_H */
