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
	{"always-detach", NULL, set_flag, FIELD(always_detach),
	 "detach concurrently even from an idle parent"},
	{0},
};

static void
check_run_options(const void *argument)
{
	const PlanSettings *settings = argument;

	if (settings->always_detach && settings->no_detach)
		usage_error("--always-detach and --no-detach cannot be used together");
	if (settings->always_detach && settings->retry_time_ms == 0)
		usage_error("--always-detach needs a --retry-time above 0, within which to detach");
}

const OptionGroup run_options = {"Dependents, batches and retries", run_table, check_run_options};
