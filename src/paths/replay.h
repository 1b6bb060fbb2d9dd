/*
 * replay.h
 *		Drops in crash recovery and on a standby.
 */
#ifndef FASTDROP_PATHS_REPLAY_H
#define FASTDROP_PATHS_REPLAY_H

extern void replay_install(void);

#endif /* FASTDROP_PATHS_REPLAY_H */
