/*
 * options.c
 *		The options that say how a plan is made and carried out.
 */
#include "postgres_fe.h"

#include "run/run.h"

#define FIELD(name) offsetof(PlanSettings, name)

static const Option run_table[] = {
	{"cascade", NULL, set_flag, FIELD(cascade), "also take objects that depend on the tables"},
	{"batch-size", "NUM", set_count, FIELD(batch_size),
	 "most tables in a transaction (default: by locks)", .minimum = 1},
	{"retry-time", "TIME", set_seconds, FIELD(retry_time_ms),
	 "how long to retry busy tables (default: 10s)"},
	{"no-detach", NULL, set_flag, FIELD(no_detach), "never detach a partition before dropping it"},
	{0},
};

const OptionGroup run_options = {"Dependents, batches and retries", run_table};
