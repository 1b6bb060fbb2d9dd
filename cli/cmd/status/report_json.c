/*
 * report_json.c
 *		The "status" command's report for programs.
 *
 * Every key is always there, and is null where we could not look.
 */
#include "postgres_fe.h"

#include "catalog/pg_type_d.h"

#include "report/json.h"
#include "cmd/status/report.h"

/* Writes a column under its own name.  Every type but text and boolean is a number. */
static void
json_field(const PGresult *result, int row, const char *name)
{
	const char *value = named_field(result, row, name);
	Oid type = value != NULL ? PQftype(result, PQfnumber(result, name)) : TEXTOID;

	if (type == TEXTOID)
		json_string(name, value);
	else if (type == BOOLOID)
		json_bool(name, value[0] == 't');
	else
		json_literal(name, value);
}

/* Opens an object or an array and returns true, or writes null. */
static bool
json_open_if(bool known, const char *key, char bracket)
{
	if (known)
		json_open(key, bracket);
	else
		json_literal(key, NULL);
	return known;
}

static void
json_row(const char *key, const PGresult *result, int row)
{
	if (!json_open_if(result != NULL, key, '{'))
		return;
	for (int column = 0; column < PQnfields(result); column++)
		json_field(result, row, PQfname(result, column));
	json_close('}');
}

static void
json_answer(const char *key, Answer answer)
{
	if (answer == ANSWER_UNKNOWN)
		json_literal(key, NULL);
	else
		json_bool(key, answer == ANSWER_YES);
}

static void
json_findings(const Findings *findings)
{
	json_bool("working", findings->working);
	json_bool("loaded", findings->loaded);
	json_answer("loaded_first", findings->listed_first);
	json_answer("release_checked", findings->release_checked);
	for (int column = 0; column < PQnfields(findings->server); column++)
		json_field(findings->server, 0, PQfname(findings->server, column));
	json_field(findings->status, 0, "library_version");
	json_string("passive_reason", findings->passive_reason);
	json_field(findings->status, 0, "worker_pid");

	json_open("settings", '{');
	for (int row = 0; row < PQntuples(findings->settings); row++)
		json_string(PQgetvalue(findings->settings, row, 0), PQgetvalue(findings->settings, row, 1));
	json_close('}');

	if (json_open_if(findings->paths != NULL, "paths", '['))
	{
		for (int row = 0; row < PQntuples(findings->paths); row++)
			json_row(NULL, findings->paths, row);
		json_close(']');
	}
	json_row("queue", findings->queue, 0);
}

static void
json_timings(const char *key, const Timings *timings)
{
	if (!json_open_if(timings->taken, key, '{'))
		return;
	json_decimal("rollback_ms", timings->rollback_ms);
	json_decimal("truncate_ms", timings->truncate_ms);
	json_close('}');
}

static void
json_measurement(const Measurement *measurement)
{
	json_timings("without_extension", &measurement->stock);
	json_timings("with_extension", &measurement->ours);
	json_decimal("floor_ms", measurement->floor_ms);
	if (measurement->stock.taken)
		json_decimal("pass_ms", measurement->pass_ms);
	else
		json_literal("pass_ms", NULL);
}

void
status_print_json(const StatusReport *report)
{
	json_begin_report("status");
	json_findings(report->findings);

	if (json_open_if(report->saving != NULL, "saved", '{'))
	{
		json_decimal("seconds", report->saving->seconds);
		json_count("passes", report->saving->passes);
		json_decimal("pass_ms", report->saving->pass_ms);
		json_bool("measured", report->saving->measured);
		json_string("since", report->saving->since);
		json_close('}');
	}
	if (json_open_if(report->measurement != NULL, "measure", '{'))
	{
		json_measurement(report->measurement);
		json_close('}');
	}

	json_open("advice", '[');
	for (uint32 i = 0; i < report->advice->count; i++)
	{
		json_open(NULL, '{');
		json_string("code", report->advice->items[i].code);
		json_string("text", report->advice->items[i].text);
		json_close('}');
	}
	json_close(']');
	json_close('}');
}
