/*
 * report.h
 *		The preview and the result of "restore".
 */
#ifndef RESTORE_REPORT_H
#define RESTORE_REPORT_H

#include "report/work.h"
#include "trash/restore/restore.h"

/* All of the command's work. */
typedef struct Restores
{
	const RestoreSettings *settings;
	DatabaseList databases;
	Restore *items; /* one for each of them */
	bool measured;
} Restores;

typedef struct RestoreTotals
{
	Totals totals;
	uint32 flaws; /* objects that stay or lack a tie, and damaged records */
} RestoreTotals;

extern RestoreTotals add_up_restores(const Restore *restores, int count);
extern void print_restore_preview(FILE *out, const Restores *all, const char *lead, uint32 limit);
extern void print_restore_result(const Restores *all, double seconds);

#endif /* RESTORE_REPORT_H */
