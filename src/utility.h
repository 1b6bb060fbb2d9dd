/*
 * utility.h
 *		A utility statement on its way down the chain of hooks.
 */
#ifndef FASTDROP_UTILITY_H
#define FASTDROP_UTILITY_H

#include "tcop/utility.h"

/* The arguments of ProcessUtility(), and the hook that comes after ours. */
typedef struct UtilityCall
{
	PlannedStmt *pstmt;
	const char *query;
	bool read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo params;
	QueryEnvironment *environment;
	DestReceiver *dest;
	QueryCompletion *completion;
	ProcessUtility_hook_type next;
} UtilityCall;

/* Have the libraries that were loaded before us, and then the server, run the statement. */
static inline void
utility_pass_on(const UtilityCall *call)
{
	call->next(call->pstmt, call->query, call->read_only_tree, call->context, call->params,
			   call->environment, call->dest, call->completion);
}

#endif /* FASTDROP_UTILITY_H */
