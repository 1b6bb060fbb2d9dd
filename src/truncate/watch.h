/*
 * watch.h
 *		Watching for whatever needs the new files that a TRUNCATE did not make.
 */
#ifndef FASTDROP_TRUNCATE_WATCH_H
#define FASTDROP_TRUNCATE_WATCH_H

#include "nodes/nodes.h"

extern void watch_install(void);
extern bool watch_can_follow(const Node *statement);
extern void watch_before_truncate(bool inside_unwatched);
extern const char *watch_blind_spot(void);
extern void watch_before_utility(const Node *statement);

#endif /* FASTDROP_TRUNCATE_WATCH_H */
