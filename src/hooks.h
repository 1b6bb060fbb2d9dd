/*
 * hooks.h
 *		The server's hooks and callbacks, routed to the paths.
 */
#ifndef FASTDROP_HOOKS_H
#define FASTDROP_HOOKS_H

extern void hooks_install(void);
extern void hooks_install_utility(void);

#endif /* FASTDROP_HOOKS_H */
