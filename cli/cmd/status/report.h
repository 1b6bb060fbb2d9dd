/*
 * report.h
 *		The output of the "status" command.
 */
#ifndef STATUS_REPORT_H
#define STATUS_REPORT_H

#include "cmd/status/advice.h"
#include "cmd/status/measure.h"

typedef struct StatusReport
{
	const char *database;
	const Findings *findings;
	const AdviceList *advice;
	const Measurement *measurement; /* NULL without --measure */
	const Saving *saving;			/* NULL if the counters cannot be seen */
} StatusReport;

extern void status_print_json(const StatusReport *report);
extern void status_print_text(const StatusReport *report);

#endif /* STATUS_REPORT_H */
