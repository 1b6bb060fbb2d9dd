/*
 * tablespace.h
 *		Clearing our files out of a tablespace that is being dropped.
 */
#ifndef FASTDROP_DROP_TABLESPACE_H
#define FASTDROP_DROP_TABLESPACE_H

extern void tablespace_install(void);

#endif /* FASTDROP_DROP_TABLESPACE_H */
