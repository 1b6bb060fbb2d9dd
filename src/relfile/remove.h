/*
 * remove.h
 *		Removing whole relations: their cached pages, then their files.
 *
 * A function that returns a string returns NULL on success, and otherwise the
 * reason why the relations must be left to the server.
 */
#ifndef FASTDROP_RELFILE_REMOVE_H
#define FASTDROP_RELFILE_REMOVE_H

#include "buffers/discard.h"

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

#endif /* FASTDROP_RELFILE_REMOVE_H */
