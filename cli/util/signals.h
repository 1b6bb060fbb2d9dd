/*
 * signals.h
 *		What Ctrl-C and its like do.
 */
#ifndef SIGNALS_H
#define SIGNALS_H

#include "libpq-fe.h"

extern void catch_signals(void);
extern void cancel_on_signal(PGconn *conn);
extern void send_cancel(PGcancel *cancel);
extern void changes_begin(void);
extern void guard_exit_code(bool on);
extern bool changes_have_begun(void);
extern bool interrupt_received(void);

#endif /* SIGNALS_H */
