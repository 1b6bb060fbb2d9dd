/*
 * hooks.h
 *		The server's hooks and callbacks, routed to the paths.
 */
#ifndef FASTDROP_HOOKS_H
#define FASTDROP_HOOKS_H

#include "load_order.h"

extern void hooks_install(const LoadOrder *order);

#endif /* FASTDROP_HOOKS_H */
