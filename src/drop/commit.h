/*
 * commit.h
 *		Removing permanent and unlogged relations' files at the end of a transaction.
 */
#ifndef FASTDROP_DROP_COMMIT_H
#define FASTDROP_DROP_COMMIT_H

#define REASON_LONG_LIST "too many files are pending to take them over one by one"

extern void drop_note_scheduled(int entries);
extern int64 drop_list_length(void);
extern void drop_start_subxact(void);
extern void drop_forget_level(void);
extern void drop_finish_pending(bool is_commit, bool may_have_temp_entries);

#endif /* FASTDROP_DROP_COMMIT_H */
