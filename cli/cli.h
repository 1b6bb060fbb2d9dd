/*
 * cli.h
 *		What all parts of the program share.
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

#endif /* CLI_H */
