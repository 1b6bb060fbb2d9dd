/*
 * unseen.c
 *		What another library's C code can do behind our hooks' backs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "utils/builtins.h"

static void
run(text *statements)
{
	SPI_connect();
	if (SPI_execute(text_to_cstring(statements), false, 0) < 0)
		elog(ERROR, "could not run the statements");
	SPI_finish();
}

PG_FUNCTION_INFO_V1(write_unseen);

/* Run queries without the executor's hook, as if their rows were written directly. */
Datum
write_unseen(PG_FUNCTION_ARGS)
{
	ExecutorStart_hook_type hook = ExecutorStart_hook;

	ExecutorStart_hook = NULL;
	PG_TRY();
	{
		run(PG_GETARG_TEXT_PP(0));
	}
	PG_FINALLY();
	{
		ExecutorStart_hook = hook;
	}
	PG_END_TRY();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(in_subtransaction);

/* Run statements, which must not fail, in a subtransaction, and commit it or not. */
Datum
in_subtransaction(PG_FUNCTION_ARGS)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	run(PG_GETARG_TEXT_PP(0));
	if (PG_GETARG_BOOL(1))
		ReleaseCurrentSubTransaction();
	else
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	PG_RETURN_VOID();
}
