/*
 * cli.h
 *		The command line, as parsed, and what all commands share.
 */
#ifndef CLI_H
#define CLI_H

#include "common/logging.h"
#include "fe_utils/connect_utils.h"
#include "fe_utils/simple_list.h"
#include "pqexpbuffer.h"

#define PROGRAM_NAME "pg_fastdrop"
#define MAX_JOBS 64

/* What "drop" takes for tables: ordinary, partitioned and foreign ones. */
#define TABLE_RELKINDS "rpf"

/* Scripts depend on these.  pg_fatal() exits with EXIT_CANNOT_RUN. */
typedef enum ExitCode
{
	EXIT_DONE = 0,
	EXIT_CANNOT_RUN = 1,
	EXIT_INCOMPLETE = 2
} ExitCode;

typedef struct Options
{
	ConnParams connection;

	SimpleStringList schemas;
	SimpleStringList tables;
	SimpleStringList excludes;
	const char *query;
	const char *list_file;
	bool if_exists;
	bool strict_names;
	SimpleStringList owners;
	SimpleStringList partitions_of;
	const char *older_than;
	const char *before;
	const char *relkinds; /* from --kind, as in pg_class; NULL without it */
	bool all;
	const char *maintenance_db;

	int max_tables; /* -1 for no limit */
	const char *max_size;
	bool require_complete;
	const char *log_file;

	bool drop_schema;
	bool cascade;
	bool no_detach;
	bool yes;
	bool dry_run;
	int jobs;
	int batch_size;
	int lock_timeout_ms;
	int retry_time_ms;

	bool measure;

	bool json;
	bool quiet;
	bool verbose;
} Options;

/* Written only while the command line is parsed. */
extern Options options;

extern ExitCode drop_command(void);
extern ExitCode trim_command(void);
extern ExitCode status_command(void);

#endif /* CLI_H */
