/*
 * pg_fastdrop.c
 *		Loading the library, and checking the server that it is loaded into.
 *
 * The fast paths reach into the server's buffer pool and storage manager.  On a
 * server where we cannot be sure of those, we say why and stay passive: the
 * views and settings exist, and all work is the server's.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "compat/process.h"
#include "deferred/deferred.h"
#include "hooks.h"
#include "load_order.h"
#include "probe.h"

PG_MODULE_MAGIC_EXT(.name = "pg_fastdrop", .version = FASTDROP_VERSION);

PGDLLEXPORT void _PG_init(void);
PG_FUNCTION_INFO_V1(fastdrop_status);

ProbeHook *fastdrop_probe_hook = NULL;

static void
check_server(void)
{
	/* The magic block vouches only for the major version. */
	int running = pg_strtoint32(GetConfigOption("server_version_num", false, false));

	if (running < OLDEST_SUPPORTED_RELEASE)
		settings_stay_passive("it needs PostgreSQL 15.11, 16.7, 17.3 or a later minor release");
	else if (IsBinaryUpgrade)
		settings_stay_passive("the server is in binary upgrade mode");
}

static void
say_what_is_lost(const LoadOrder *order)
{
	ereport(
		LOG,
		(errmsg("pg_fastdrop leaves TRUNCATE statements and ON COMMIT DELETE ROWS to the server"),
		 order->with_citus
			 ? errdetail("Only the first library can take these over, and Citus must be that one.")
			 : errhint("List pg_fastdrop first in \"shared_preload_libraries\".")));
}

/* Define the settings, check the server, and install the hooks and workers. */
void
_PG_init(void)
{
	LoadOrder order;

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

	check_server();
	hooks_install(&order);
	if (fastdrop_passive_reason != NULL)
		return;
	if (!order.first)
		say_what_is_lost(&order);
	deferred_install();
}

/* Return the version, why we are passive, whether we are first, and the worker's PID. */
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
