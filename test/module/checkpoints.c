/*
 * checkpoints.c
 *		Asks what the checkpointer asks before it completes a checkpoint.
 */
#include "postgres.h"

#include "fmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"

PG_FUNCTION_INFO_V1(fastdrop_test_checkpoint_holders);

/* The number of transactions that CreateCheckPoint() would wait for at its end. */
Datum
fastdrop_test_checkpoint_holders(PG_FUNCTION_ARGS)
{
	int count;

	pfree(GetVirtualXIDsDelayingChkpt(&count, DELAY_CHKPT_COMPLETE));
	PG_RETURN_INT32(count);
}

PG_FUNCTION_INFO_V1(fastdrop_test_checkpoint_start_holders);

/* The number of transactions that CreateCheckPoint() would wait for before it writes any page. */
Datum
fastdrop_test_checkpoint_start_holders(PG_FUNCTION_ARGS)
{
	int count;

	pfree(GetVirtualXIDsDelayingChkpt(&count, DELAY_CHKPT_START));
	PG_RETURN_INT32(count);
}
