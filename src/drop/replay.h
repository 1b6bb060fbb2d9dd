/*
 * replay.h
 *		Drops in crash recovery and on a standby.
 */
#ifndef FASTDROP_DROP_REPLAY_H
#define FASTDROP_DROP_REPLAY_H

extern void replay_install(void);

#endif /* FASTDROP_DROP_REPLAY_H */
