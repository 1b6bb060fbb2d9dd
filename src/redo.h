/*
 * redo.h
 *		The server's redo functions that we replace.
 */
#ifndef FASTDROP_REDO_H
#define FASTDROP_REDO_H

extern void redo_install(void);

#endif /* FASTDROP_REDO_H */
