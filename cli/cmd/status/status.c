/*
 * status.c
 *		The "status" command: is the extension working, is it worth it, and what
 *		should change?
 */
#include "postgres_fe.h"

#include "choose/leftover.h"
#include "cmd/commands.h"
#include "cmd/status/report.h"
#include "util/session.h"

static Settings settings = DEFAULT_SETTINGS;
static bool measure;

static ExitCode
run_status(void)
{
	static Findings findings;
	static AdviceList advice;
	Measurement measurement;
	Saving saving;
	StatusReport report = {.findings = &findings, .advice = &advice};
	static Database database = {.settings = &settings};
	PGconn *conn = session_open(&database);

	/* The counters are read first, since measuring adds to them. */
	findings_gather(conn, &findings);
	warn_of_pending_detaches(conn, NULL);
	if (measure)
	{
		measure_server(conn, &findings, &measurement);
		report.measurement = &measurement;
	}
	session_close(conn);
	report.database = database.name;

	if (estimate_saving(&findings, report.measurement, &saving))
		report.saving = &saving;
	advice_give(&findings, report.measurement, &advice);
	(settings.json ? status_print_json : status_print_text)(&report);
	return findings.working ? EXIT_DONE : EXIT_INCOMPLETE;
}

static const Option measure_table[] = {
	{"measure", NULL, set_flag, 0, "time a drop on this server, as it is now"},
	{0},
};

static const OptionGroup measure_options = {"Measuring", measure_table};

static const OptionUse options[] = {{&measure_options, &measure}, {0}};

const Command status_command = {"status", "show the state of the extension", &settings, options,
								run_status};
