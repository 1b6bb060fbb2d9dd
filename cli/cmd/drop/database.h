/*
 * database.h
 *		"drop --kind database": a sweep of whole databases.
 *
 * Databases depend on nothing and cannot be dropped in a transaction, so a sweep
 * has no plan and no batches.  It is a list, and one statement for each entry.
 */
#ifndef DROP_DATABASE_H
#define DROP_DATABASE_H

#include "choose/listfile.h"
#include "pipeline/pipeline.h"

/* Stands for "database" in ChoiceSettings.relkinds.  No relation has this kind. */
#define KIND_DATABASE "D"

/* Of a row of pg_database: has it been dropped under fastdrop.defer_databases? */
#define SQL_DATABASE_IS_MARKED                                                                     \
	" (datconnlimit = -2 AND datname ~ ('^pg_fastdrop_dropped_' || oid || '_[0-9]+$')) "

/* A database that was chosen. */
typedef struct Swept
{
	Oid oid;
	Oid owner;
	const char *name;
	const char *quoted_name;
	int64 bytes; /* -1 unless measured */
	int sessions;
	const char *slots; /* the names of its replication slots, which go with it, or NULL */
	int blocking_pid;  /* for REASON_BUSY, one of them; 0 if not known */
	Status status;
	Reason reason;
	const char *detail; /* why it stays */
} Swept;

typedef struct Sweep
{
	const PipelineSettings *settings;
	bool force;
	bool measured;
	DatabaseList connection; /* the one database that we work from */
	Swept *items;			 /* by name */
	uint32 count;
} Sweep;

/* database.c */
extern const OptionGroup database_options; /* --force, which fills a bool */
extern bool is_sweep_of_databases(const PipelineSettings *settings, bool force);
extern ExitCode sweep_databases(const PipelineSettings *settings, bool force);

/* database_choose.c */
extern void sweep_choose(Sweep *sweep, PGconn *conn, const NameList *list);

/* database_run.c */
extern void sweep_inspect(Sweep *sweep, PGconn *conn);
extern void sweep_run(Sweep *sweep);

/* database_report.c */
extern Totals sweep_add_up(const Sweep *sweep);
extern void sweep_print_obstacles(const Sweep *sweep);
extern void sweep_print_preview(FILE *out, const Sweep *sweep, const char *lead);
extern bool sweep_report(const Sweep *sweep, double seconds);

#endif /* DROP_DATABASE_H */
