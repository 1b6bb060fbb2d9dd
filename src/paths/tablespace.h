/*
 * tablespace.h
 *		Clearing our files out of a tablespace that is being dropped.
 */
#ifndef FASTDROP_PATHS_TABLESPACE_H
#define FASTDROP_PATHS_TABLESPACE_H

extern void tablespace_install(void);

#endif /* FASTDROP_PATHS_TABLESPACE_H */
