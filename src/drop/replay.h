/*
 * replay.h
 *		Drops in crash recovery and on a standby.
 */
#ifndef FASTDROP_DROP_REPLAY_H
#define FASTDROP_DROP_REPLAY_H

#include "compat/files.h"

extern void drop_redo_transaction(XLogReaderState *record, RedoFunction server_redo);

#endif /* FASTDROP_DROP_REPLAY_H */
