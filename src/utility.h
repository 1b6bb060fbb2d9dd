/*
 * utility.h
 *		A utility statement on its way down the chain of hooks.
 */
#ifndef FASTDROP_UTILITY_H
#define FASTDROP_UTILITY_H

#include "tcop/utility.h"

/* The arguments of ProcessUtility(). */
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
} UtilityCall;

extern void utility_join_chain(ProcessUtility_hook_type hook);
extern void utility_pass_on(const UtilityCall *call);

#endif /* FASTDROP_UTILITY_H */
