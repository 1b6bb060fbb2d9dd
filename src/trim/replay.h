/*
 * replay.h
 *		Replaying the many truncations of one trim.
 */
#ifndef FASTDROP_TRIM_REPLAY_H
#define FASTDROP_TRIM_REPLAY_H

#include "compat/files.h"

extern void trim_redo_storage(XLogReaderState *record, RedoFunction server_redo);

#endif /* FASTDROP_TRIM_REPLAY_H */
