/*
 * vacuum.h
 *		A VACUUM statement, as we understand it.
 */
#ifndef FASTDROP_VACUUM_H
#define FASTDROP_VACUUM_H

#include "paths/utility.h"

typedef struct Vacuum
{
	bool verbose;
	bool skip_locked;
	bool analyze;
	bool full;
	bool process_main;
	bool process_toast;
	bool only_database_stats;
	bool truncate;
	bool truncate_given;

	List *tables;  /* VacuumTables, in the server's order */
	List *refused; /* OIDs that a database-wide VACUUM must warn about */
	const char *doubt;
} Vacuum;

typedef struct VacuumTable
{
	VacuumRelation *for_server; /* NULL if it will find the table by an earlier one's name */
	Oid relid;
	int64 pages;
	bool trim_main;
	bool trim_toast;
	bool analyze;
	List *columns;
} VacuumTable;

extern void vacuum_install(void);
extern bool vacuum_statement(const UtilityCall *call);
extern bool vacuum_list_tables(Vacuum *vacuum, const VacuumStmt *stmt);

#endif /* FASTDROP_VACUUM_H */
