/*
 * settings.h
 *		How a plan is made and carried out.  run/options.c has the options.
 */
#ifndef PLAN_SETTINGS_H
#define PLAN_SETTINGS_H

#include "plan/graph.h"

typedef struct PlanSettings
{
	bool cascade;
	bool no_detach;
	bool always_detach;
	bool mends; /* the action runs Item.mend; otherwise what needs that stays */
	int batch_size;
	int retry_time_ms;

	/* Optional.  Changes the graph before anything is planned on it. */
	void (*amend_graph)(Graph *graph, PGconn *conn);
} PlanSettings;

#define DEFAULT_PLAN_SETTINGS                                                                      \
	{                                                                                              \
		.batch_size = PG_INT32_MAX, .retry_time_ms = 10000                                         \
	}

#endif /* PLAN_SETTINGS_H */
