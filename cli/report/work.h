/*
 * work.h
 *		The plans of a command, and the reports on them.
 */
#ifndef WORK_H
#define WORK_H

#include "choose/choose.h"
#include "plan/item.h"
#include "report/json.h"
#include "report/wording.h"

/* The work in one database. */
typedef struct Task
{
	Database *database;
	Choice choice;
	Plan plan;
} Task;

/* All of the command's work.  There are several tasks only with --all. */
typedef struct Work
{
	const char *command;
	const Wording *words;
	const Settings *settings;
	DatabaseList databases;
	Task *tasks; /* one for each of them */
	int count;
	bool measured; /* items have their sizes */
} Work;

typedef struct Totals
{
	uint32 by_status[STATUS_COUNT];
	uint32 tables; /* among the planned or dropped */
	uint32 others;
	uint32 chosen_others; /* those of them that --kind chose */
	int64 bytes;		  /* of tables and others */
	uint32 transactions;
} Totals;

/* Adds a command's own part to the report: keys if "json" is not NULL, or else lines. */
typedef void (*ReportExtra)(const Work *work, Json *json);

static inline uint32
count_remaining(const Totals *totals)
{
	return totals->by_status[STATUS_SKIPPED] + totals->by_status[STATUS_FAILED];
}

/* listing.c */
extern void count_item(Totals *totals, const Item *item);
extern Totals add_up(const Task *tasks, int count);
extern bool is_worth_showing(const Work *work, const Task *task);
extern const char *reason_word(Reason reason);
extern const char *explain(const Plan *plan, const Item *item);
extern void print_section(FILE *out, const Plan *plan, const char *heading, Status status,
						  const char *origin, uint32 limit);
extern void print_amount(FILE *out, const char *verb, const Totals *totals, bool with_size);

/* cautions.c */
extern void print_cautions(FILE *out, const Plan *plan, uint32 limit);

/* preview.c */
extern void print_obstacles(const Work *work);
extern void print_preview(FILE *out, const Work *work, const char *lead, uint32 limit);

/* result.c */
extern const char *status_word(const Wording *wording, Status status);
extern bool report_result(const Work *work, double seconds, ReportExtra extra);

/* The "limit" of a listing that leaves nothing out. */
#define ALL_ITEMS PG_UINT32_MAX

#endif /* WORK_H */
