/*
 * replay.h
 *		Replaying the many truncations of one trim.
 */
#ifndef FASTDROP_TRIM_REPLAY_H
#define FASTDROP_TRIM_REPLAY_H

extern void vacuum_replay_install(void);

#endif /* FASTDROP_TRIM_REPLAY_H */
