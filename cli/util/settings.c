/*
 * settings.c
 *		Holds the options, and their defaults.  main.c fills them in.
 */
#include "postgres_fe.h"

#include "cli.h"

Options options = {
	.max_tables = -1,
	.jobs = 1,
	.batch_size = PG_INT32_MAX,
	.lock_timeout_ms = 100,
	.retry_time_ms = 10000,
};
