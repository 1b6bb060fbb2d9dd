/*
 * utility.c
 *		A utility statement on its way down the chain of hooks.
 */
#include "postgres.h"

#include "utility.h"

static ProcessUtility_hook_type next_in_chain = NULL;

void
utility_join_chain(ProcessUtility_hook_type hook)
{
	next_in_chain = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = hook;
}

/* Have the libraries that were loaded before us, and then the server, run the statement. */
void
utility_pass_on(const UtilityCall *call)
{
	next_in_chain(call->pstmt, call->query, call->read_only_tree, call->context, call->params,
				  call->environment, call->dest, call->completion);
}
