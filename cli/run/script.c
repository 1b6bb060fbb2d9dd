/*
 * script.c
 *		What actions share.  Every name in a statement is qualified, and was quoted by
 *		the server.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "plan/detach.h"
#include "run/action.h"
#include "util/jobs.h"

/*
 * Detaches the partitions that a foreign key refers to.  Those below one leave with it.
 * The server's search for referring rows obeys row security, unless that is off: then
 * a policy that would apply is an error.
 */
void
script_detaches(const Batch *batch, PQExpBuffer sql)
{
	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		foreach_member(item, batch->plan, batch->groups.values[i])
		{
			const Item *parent = partition_parent(batch->plan, item);

			if (item->status == STATUS_PLANNED && needs_detach(item) &&
				!(is_planned_target(parent) && parent->group == item->group))
				appendPQExpBuffer(
					sql,
					"SET LOCAL row_security = off; ALTER TABLE %s DETACH PARTITION %s;"
					" SET LOCAL row_security TO DEFAULT;",
					parent->name, item->name);
		}
	}
}

/* Appends text as an SQL literal.  A message of several statements cannot have parameters. */
void
script_literal(const Batch *batch, PQExpBuffer sql, const char *text)
{
	appendStringLiteralConn(sql, text, batch->conn);
}

/* Records that all went which the batch had claimed.  Call without the jobs' mutex. */
void
batch_accept_claims(Batch *batch)
{
	jobs_lock();
	for (uint32 i = 0; i < batch->claim_count; i++)
		if (batch_deletes(batch, batch->claims[i].node))
			vector_push(&batch->deleted, batch->claims[i].node);
	jobs_unlock();
}
