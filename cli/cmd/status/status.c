/*
 * status.c
 *		The "status" command: is the extension working, is it worth it, and what
 *		should change?
 */
#include "postgres_fe.h"

#include "cli.h"
#include "util/session.h"
#include "cmd/status/report.h"

ExitCode
status_command(void)
{
	static Findings findings;
	static AdviceList advice;
	Measurement measurement;
	Saving saving;
	StatusReport report = {.findings = &findings, .advice = &advice};
	PGconn *conn = session_open();

	/* The counters are read first, since measuring adds to them. */
	findings_gather(conn, &findings);
	if (options.measure)
	{
		measure_server(conn, &findings, &measurement);
		report.measurement = &measurement;
	}
	session_close(conn);

	if (estimate_saving(&findings, report.measurement, &saving))
		report.saving = &saving;
	advice_give(&findings, &advice);
	(options.json ? status_print_json : status_print_text)(&report);
	return findings.working ? EXIT_DONE : EXIT_INCOMPLETE;
}
