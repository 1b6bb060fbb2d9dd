/*
 * pg_fastdrop.c
 *		Load-time checks, shared memory and the installation of the hooks.
 *
 * The fast paths reach into the server's buffer pool and storage manager.  On a
 * server where we cannot be sure of those, we say why and stay passive: the
 * views and settings exist, and all work is the server's.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "storage/ipc.h"
#include "utils/builtins.h"

#include "buffers/buffers.h"
#include "compat/process.h"
#include "deferred/deferred.h"
#include "hooks.h"
#include "load_order.h"
#include "probe.h"
#include "redo.h"
#include "trim/trim.h"

PG_MODULE_MAGIC_EXT(.name = "pg_fastdrop", .version = FASTDROP_VERSION);

PGDLLEXPORT void _PG_init(void);
PG_FUNCTION_INFO_V1(fastdrop_status);

ProbeHook *fastdrop_probe_hook = NULL;

static LoadOrder order;
static shmem_request_hook_type prev_shmem_request = NULL;
static shmem_startup_hook_type prev_shmem_startup = NULL;

static void
stay_passive(const char *reason)
{
	fastdrop_passive_reason = reason;
	ereport(LOG, (errmsg("pg_fastdrop is passive because %s", reason)));
}

static void
check_server(void)
{
	/* The magic block vouches only for the major version. */
	int running = pg_strtoint32(GetConfigOption("server_version_num", false, false));

	if (running < OLDEST_SUPPORTED_RELEASE)
		stay_passive("it needs PostgreSQL 15.11, 16.7, 17.3 or a later minor release");
	else if (IsBinaryUpgrade)
		stay_passive("the server is in binary upgrade mode");
}

static void
say_what_is_lost(void)
{
	ereport(
		LOG,
		(errmsg("pg_fastdrop leaves TRUNCATE statements and ON COMMIT DELETE ROWS to the server"),
		 order.with_citus
			 ? errdetail("Only the first library can take these over, and Citus must be that one.")
			 : errhint("List pg_fastdrop first in \"shared_preload_libraries\".")));
}

static void
request_shmem(void)
{
	if (prev_shmem_request != NULL)
		prev_shmem_request();

	/* This is the first call that we get once every library is loaded. */
	if (order.before_citus && fastdrop_passive_reason == NULL)
		hooks_install_utility();

	RequestAddinShmemSpace(stats_shmem_size());
	RequestAddinShmemSpace(progress_shmem_size());
	discard_shmem_request();
	deferred_shmem_request();
}

static void
start_shmem(void)
{
	if (prev_shmem_startup != NULL)
		prev_shmem_startup();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	stats_shmem_init();
	progress_shmem_init();
	discard_shmem_init();
	deferred_shmem_init();
	LWLockRelease(AddinShmemInitLock);

	if (fastdrop_passive_reason == NULL && !discard_layout_is_known())
		stay_passive(
			"the server's buffer locks are not laid out as in the headers that it was built with");
}

void
_PG_init(void)
{
	/* Loading it later is harmless, and its SQL functions then say what to set. */
	if (!process_shared_preload_libraries_in_progress)
		return;

	paths_define_settings();
	deferred_define_settings();
	settings_define();
	fastdrop_probe_hook = (ProbeHook *) find_rendezvous_variable(PROBE_RENDEZVOUS_NAME);
	order = load_order_find();
	fastdrop_library_path = order.own_path;
	fastdrop_loaded_first = order.first;

	prev_shmem_request = shmem_request_hook;
	shmem_request_hook = request_shmem;
	prev_shmem_startup = shmem_startup_hook;
	shmem_startup_hook = start_shmem;

	check_server();
	if (fastdrop_passive_reason != NULL)
		return;
	if (!order.first)
		say_what_is_lost();

	hooks_install();
	redo_install();
	if (!order.before_citus)
		hooks_install_utility();
	deferred_install();
}

Datum
fastdrop_status(PG_FUNCTION_ARGS)
{
	TupleDesc columns;
	Datum values[4];
	bool nulls[lengthof(values)] = {false};
	int worker_pid;

	require_preloaded();
	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");

	worker_pid = deferred_worker_pid();
	values[0] = CStringGetTextDatum(FASTDROP_VERSION);
	nulls[1] = fastdrop_passive_reason == NULL;
	values[1] = nulls[1] ? (Datum) 0 : CStringGetTextDatum(fastdrop_passive_reason);
	values[2] = BoolGetDatum(fastdrop_loaded_first);
	nulls[3] = worker_pid == 0;
	values[3] = Int32GetDatum(worker_pid);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(columns, values, nulls)));
}
