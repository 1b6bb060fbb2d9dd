/*
 * heap_pages.c
 *		Puts a heap into states that SQL cannot reach at will, for the tests of trimming.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xloginsert.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(add_zero_pages);
PG_FUNCTION_INFO_V1(unmark_page);
PG_FUNCTION_INFO_V1(lock_for_vacuum);
PG_FUNCTION_INFO_V1(report_dead_rows);
PG_FUNCTION_INFO_V1(cost_delay_is_active);

/* What a bulk extension leaves behind. */
Datum
add_zero_pages(PG_FUNCTION_ARGS)
{
	Relation rel = table_open(PG_GETARG_OID(0), RowExclusiveLock);

	for (int i = 0; i < PG_GETARG_INT32(1); i++)
		ReleaseBuffer(ReadBuffer(rel, P_NEW));
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}

/* Make the visibility map stale: clear a page's all-visible flag and leave its bit. */
Datum
unmark_page(PG_FUNCTION_ARGS)
{
	Relation rel = table_open(PG_GETARG_OID(0), RowExclusiveLock);
	Buffer buffer = ReadBuffer(rel, PG_GETARG_INT32(1));

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	PageClearAllVisible(BufferGetPage(buffer));
	MarkBufferDirty(buffer);
	log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}

/* LOCK TABLE refuses a TOAST table. */
Datum
lock_for_vacuum(PG_FUNCTION_ARGS)
{
	table_close(table_open(PG_GETARG_OID(0), ShareUpdateExclusiveLock), NoLock);
	PG_RETURN_VOID();
}

/* Make autovacuum want a table, whatever its thresholds.  Takes effect when the session ends. */
Datum
report_dead_rows(PG_FUNCTION_ARGS)
{
	Relation rel = table_open(PG_GETARG_OID(0), AccessShareLock);

	pgstat_update_heap_dead_tuples(rel, -10 * 1000 * 1000);
	table_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}

Datum
cost_delay_is_active(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(VacuumCostActive);
}
