/*
 * files.h
 *		Looking at and emptying relation files by name.
 */
#ifndef FASTDROP_RELFILE_FILES_H
#define FASTDROP_RELFILE_FILES_H

#include "compat/files.h"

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

#endif /* FASTDROP_RELFILE_FILES_H */
