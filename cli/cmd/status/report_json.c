/*
 * report_json.c
 *		The "status" command's report for programs.
 *
 * Every key is always there, and is null where we could not look.
 */
#include "postgres_fe.h"

#include "catalog/pg_type_d.h"

#include "cmd/status/report.h"
#include "report/json.h"

/* Writes a column under its own name.  Every type but text and boolean is a number. */
static void
json_field(Json *json, const PGresult *result, int row, const char *name)
{
	const char *value = named_field(result, row, name);
	Oid type = value != NULL ? PQftype(result, PQfnumber(result, name)) : TEXTOID;

	if (type == TEXTOID)
		json_string(json, name, value);
	else if (type == BOOLOID)
		json_bool(json, name, value[0] == 't');
	else
		json_literal(json, name, value);
}

/* Opens an object or an array and returns true, or writes null. */
static bool
json_open_if(Json *json, bool known, const char *key, char bracket)
{
	if (known)
		json_open(json, key, bracket);
	else
		json_literal(json, key, NULL);
	return known;
}

static void
json_row(Json *json, const char *key, const PGresult *result, int row)
{
	if (!json_open_if(json, result != NULL, key, '{'))
		return;
	for (int column = 0; column < PQnfields(result); column++)
		json_field(json, result, row, PQfname(result, column));
	json_close(json, '}');
}

static void
json_rows(Json *json, const char *key, const PGresult *result)
{
	if (!json_open_if(json, result != NULL, key, '['))
		return;
	for (int row = 0; row < PQntuples(result); row++)
		json_row(json, NULL, result, row);
	json_close(json, ']');
}

static void
json_answer(Json *json, const char *key, Answer answer)
{
	if (answer == ANSWER_UNKNOWN)
		json_literal(json, key, NULL);
	else
		json_bool(json, key, answer == ANSWER_YES);
}

static void
json_findings(Json *json, const Findings *findings)
{
	json_bool(json, "working", findings->working);
	json_bool(json, "loaded", findings->loaded);
	json_answer(json, "loaded_first", findings->listed_first);
	json_answer(json, "release_checked", findings->release_checked);
	for (int column = 0; column < PQnfields(findings->server); column++)
		json_field(json, findings->server, 0, PQfname(findings->server, column));
	json_field(json, findings->status, 0, "library_version");
	json_string(json, "passive_reason", findings->passive_reason);
	json_field(json, findings->status, 0, "worker_pid");

	json_open(json, "settings", '{');
	for (int row = 0; row < PQntuples(findings->settings); row++)
		json_string(json, PQgetvalue(findings->settings, row, 0),
					PQgetvalue(findings->settings, row, 1));
	json_close(json, '}');

	json_rows(json, "paths", findings->paths);
	json_rows(json, "pending_detaches", findings->pending_detaches);
	json_row(json, "queue", findings->queue, 0);
}

static void
json_timings(Json *json, const char *key, const Timings *timings)
{
	if (!json_open_if(json, timings->taken, key, '{'))
		return;
	json_decimal(json, "rollback_ms", timings->rollback_ms);
	json_decimal(json, "truncate_ms", timings->truncate_ms);
	json_close(json, '}');
}

static void
json_measurement(Json *json, const Measurement *measurement)
{
	json_timings(json, "without_extension", &measurement->stock);
	json_timings(json, "with_extension", &measurement->ours);
	json_decimal(json, "floor_ms", measurement->floor_ms);
	if (measurement->stock.taken)
	{
		json_decimal(json, "pass_ms", measurement->pass_ms);
		json_decimal(json, "saving_ms", measurement->saving_ms);
	}
	else
	{
		json_literal(json, "pass_ms", NULL);
		json_literal(json, "saving_ms", NULL);
	}
}

void
status_print_json(const StatusReport *report)
{
	Json document;
	Json *json = &document;

	json_begin_report(json, "status", report->database);
	json_findings(json, report->findings);

	if (json_open_if(json, report->saving != NULL, "saved", '{'))
	{
		json_decimal(json, "seconds", report->saving->seconds);
		json_count(json, "passes", report->saving->passes);
		json_decimal(json, "pass_ms", report->saving->pass_ms);
		json_bool(json, "measured", report->saving->measured);
		json_string(json, "since", report->saving->since);
		json_close(json, '}');
	}
	if (json_open_if(json, report->measurement != NULL, "measure", '{'))
	{
		json_measurement(json, report->measurement);
		json_close(json, '}');
	}

	json_open(json, "advice", '[');
	for (uint32 i = 0; i < report->advice->count; i++)
	{
		json_open(json, NULL, '{');
		json_string(json, "code", report->advice->items[i].code);
		json_string(json, "text", report->advice->items[i].text);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}
