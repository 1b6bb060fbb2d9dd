/*
 * drop.h
 *		Removing this session's temporary relations' files at commit.
 */
#ifndef FASTDROP_TEMP_DROP_H
#define FASTDROP_TEMP_DROP_H

#include "utils/relcache.h"

#include "statement.h"

extern void temp_drop_note_create(Relation rel);
extern void temp_drop_note_drop(Oid relid);
extern void temp_drop_note_truncate(Oid relid, Statement *statement);
extern void temp_drop_after_truncate(Statement *statement);
extern void temp_drop_forget_since(SubTransactionId subid);
extern void temp_drop_finish_pending(void);

#endif /* FASTDROP_TEMP_DROP_H */
