/*
 * vacuum.h
 *		VACUUM and autovacuum, with our trim in place of their truncation.
 */
#ifndef FASTDROP_VACUUM_VACUUM_H
#define FASTDROP_VACUUM_VACUUM_H

#include "access/xact.h"

#include "utility.h"

extern void vacuum_transaction_event(XactEvent event);
extern bool vacuum_statement(const UtilityCall *call);

#endif /* FASTDROP_VACUUM_VACUUM_H */
