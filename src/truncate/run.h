/*
 * run.h
 *		Work that can be left out for as long as a transaction only truncates.
 */
#ifndef FASTDROP_TRUNCATE_RUN_H
#define FASTDROP_TRUNCATE_RUN_H

extern void run_begin(void);
extern bool run_is_open(void);
extern void run_put_off_restart(Oid sequence);
extern void run_put_off_tables(void);
extern void run_end(void);

extern void run_forget_since(SubTransactionId subid);
extern void run_forget_all(void);

#endif /* FASTDROP_TRUNCATE_RUN_H */
