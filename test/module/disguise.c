/*
 * disguise.c
 *		Makes the server look like one that the extension must treat with care.
 *
 * Preload this library before the extension, and set fastdrop_disguise.as to:
 *
 *	old-release		the server reports a version below any that is supported
 *	other-locks		the first buffer mapping lock goes by its neighbour's name
 *
 * With "citus", this library insists as Citus does that no other has set a
 * utility hook, and tells the client of each TRUNCATE and VACUUM that it sees.
 * Preload it through a link named citus.
 */
#include "postgres.h"

#include "commands/explain.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/planner.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "tcop/utility.h"
#include "utils/guc_tables.h"

#include "disguise.h"

#if PG_VERSION_NUM < 190000
#define INT_SETTING(generic) ((struct config_int *) (generic))
#else
#define INT_SETTING(generic) (&(generic)->_int)
#endif

static shmem_startup_hook_type prev_shmem_startup = NULL;

/* The setting's range admits only the true value, so write to its variable. */
static void
report_old_release(void)
{
	int count;
#if PG_VERSION_NUM < 160000
	struct config_generic **settings = get_guc_variables();

	count = GetNumConfigOptions();
#else
	struct config_generic **settings = get_guc_variables(&count);
#endif

	for (int i = 0; i < count; i++)
	{
		if (strcmp(settings[i]->name, "server_version_num") == 0)
			*INT_SETTING(settings[i])->variable = PG_VERSION_NUM / 10000 * 10000 - 1;
	}
}

static void
rename_mapping_lock(void)
{
	LWLockPadded *first = &MainLWLockArray[BUFFER_MAPPING_LWLOCK_OFFSET];

	if (prev_shmem_startup != NULL)
		prev_shmem_startup();
	first->lock.tranche = first[-1].lock.tranche;
}

static void
announce_statement(PlannedStmt *pstmt, const char *query, bool read_only_tree,
				   ProcessUtilityContext context, ParamListInfo params,
				   QueryEnvironment *environment, DestReceiver *dest, QueryCompletion *completion)
{
	if (IsA(pstmt->utilityStmt, TruncateStmt))
		elog(NOTICE, "citus sees TRUNCATE");
	else if (IsA(pstmt->utilityStmt, VacuumStmt))
		elog(NOTICE, "citus sees VACUUM with %d options",
			 list_length(((VacuumStmt *) pstmt->utilityStmt)->options));
	standard_ProcessUtility(pstmt, query, read_only_tree, context, params, environment, dest,
							completion);
}

void
disguise_install(void)
{
	const char *disguise = GetConfigOption("fastdrop_disguise.as", true, false);

	if (disguise == NULL || !process_shared_preload_libraries_in_progress)
		return;
	if (strcmp(disguise, "old-release") == 0)
		report_old_release();
	else if (strcmp(disguise, "citus") == 0)
	{
		if (planner_hook != NULL || ProcessUtility_hook != NULL || ExecutorStart_hook != NULL ||
			ExecutorRun_hook != NULL || ExplainOneQuery_hook != NULL)
			elog(ERROR, "citus must be loaded first");
		ProcessUtility_hook = announce_statement;
	}
	else if (strcmp(disguise, "other-locks") == 0)
	{
		prev_shmem_startup = shmem_startup_hook;
		shmem_startup_hook = rename_mapping_lock;
	}
}
