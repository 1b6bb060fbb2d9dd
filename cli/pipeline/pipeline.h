/*
 * pipeline.h
 *		The steps that commands which remove tables share: choose, plan, check, ask, run, report.
 */
#ifndef PIPELINE_H
#define PIPELINE_H

#include "pipeline/guards.h"
#include "report/work.h"
#include "run/action.h"

typedef struct PipelineSettings
{
	Settings common;
	ChoiceSettings choice;
	PlanSettings plan;
	GuardSettings guards;
} PipelineSettings;

#define DEFAULT_PIPELINE_SETTINGS                                                                  \
	{                                                                                              \
		.common = DEFAULT_SETTINGS, .plan = DEFAULT_PLAN_SETTINGS,                                 \
		.guards = DEFAULT_GUARD_SETTINGS                                                           \
	}

/* For a command's list of OptionUse: all that the pipeline reads, but for the choice. */
/* clang-format off */
#define PIPELINE_OPTIONS(settings) \
	{&all_options, &(settings).common}, \
	{&work_options, &(settings).common}, \
	{&run_options, &(settings).plan}, \
	{&consent_options, &(settings).guards}, \
	{&guard_options, &(settings).guards}, \
	{&verbosity_options, &(settings).common}
/* clang-format on */

typedef struct Pipeline
{
	const char *command; /* for the JSON */
	const PipelineSettings *settings;
	const Action *action;

	/*
	 * Optional.  Called before and after the run in each database that has something
	 * to do, so not in a dry run.  If "begin" returns false, having said why and stopped
	 * the targets with item_stop(), that database is left alone.
	 */
	bool (*begin)(Task *task);
	void (*end)(Task *task);

	/* Optional.  Adds to the report: keys if "json" is not NULL, or else lines. */
	ReportExtra report_extra;
} Pipeline;

extern ExitCode pipeline_run(const Pipeline *pipeline);

#endif /* PIPELINE_H */
