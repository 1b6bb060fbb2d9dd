/*
 * process.h
 *		Loading, settings, other processes and waits, on every supported server.
 */
#ifndef FASTDROP_COMPAT_PROCESS_H
#define FASTDROP_COMPAT_PROCESS_H

#include "access/xlog.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/sinvaladt.h"
#include "utils/guc.h"
#include "utils/wait_event.h"

#include "compat/version.h"

#if PG_VERSION_NUM < 180000
#define PG_MODULE_MAGIC_EXT(...) PG_MODULE_MAGIC
#endif

#if PG_VERSION_NUM < 170000
#define WaitEventExtensionNew(name) PG_WAIT_EXTENSION
#endif

#if PG_VERSION_NUM < 190000
#define CHECKPOINT_FAST CHECKPOINT_IMMEDIATE
#endif

/* The process that runs a virtual transaction, for a message.  0 if it has gone. */
static inline int
compat_pid_of_transaction(VirtualTransactionId transaction)
{
#if PG_VERSION_NUM < 170000
	const PGPROC *process = BackendIdGetProc(transaction.backendId);
#else
	const PGPROC *process = ProcNumberGetProc(transaction.procNumber);
#endif

	return process != NULL ? process->pid : 0;
}

static inline void
compat_disable_transaction_timeout(void)
{
#if PG_VERSION_NUM >= 170000
	SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

/* Memory for the "extra" of a setting's check hook; NULL if there is none. */
#if PG_VERSION_NUM < 160000
#define compat_guc_malloc(size) malloc(size)
#else
#define compat_guc_malloc(size) guc_malloc(LOG, size)
#endif

#endif /* FASTDROP_COMPAT_PROCESS_H */
