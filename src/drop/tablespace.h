/*
 * tablespace.h
 *		Clearing our files out of a tablespace that is being dropped.
 */
#ifndef FASTDROP_DROP_TABLESPACE_H
#define FASTDROP_DROP_TABLESPACE_H

extern void drop_note_tablespace(Oid tablespace);
extern void drop_forget_tablespaces(void);
extern void drop_redo_tablespace(XLogReaderState *record, RedoFunction server_redo);

#endif /* FASTDROP_DROP_TABLESPACE_H */
